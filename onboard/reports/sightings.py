"""What the Jetson says of the fires that its camera finds, and what the station answers."""

from __future__ import annotations

import math
import struct
from dataclasses import dataclass
from enum import IntEnum

from onboard.dialect import Address, Message
from onboard.geo.frames import GeoPoint
from onboard.geo.place import Place
from onboard.reports.tunnel import ReportKind, clamp_int, unwrap, wrap

VERSION = 1

# Every body starts with a tag. Commands have theirs in SightingCommandKind.
_SIGHTING_TAG = 1
_WATCH_TAG = 2
_SIGHTING = struct.Struct("<BIHBBBHHHiihHHB")
_WATCH = struct.Struct("<BBB")
_COMMAND = struct.Struct("<BIHQ")
_FLAMES, _SMOKE, _LATCHED, _PLACED = 1, 2, 4, 8
_WORKING, _DETECTS, _IN_VIEW = 1, 2, 4
_NO_ALTITUDE = -0x8000
_SERIAL_BITS = 16
RUNS = 1 << 16


def sighting_id(run: int, serial: int) -> int:
    """`run` changes whenever the Jetson forgets its fires, as at each start. `serial` counts its fires from 1."""
    return run << _SERIAL_BITS | serial


@dataclass(frozen=True)
class Sighting:
    """All that the camera knows of one fire. Each revision replaces the one before it."""

    id: int
    revision: int
    place: Place | None
    flames: bool = False
    smoke: bool = False
    score: float = 0.0
    age_s: float = 0.0  # since it was first seen
    unseen_s: float = 0.0  # since it was last seen
    latched: bool = True  # not acknowledged yet
    photograph: int = 0  # the number of its best one; 0 if there is none
    same_as: int = 0  # the serial of an earlier fire that this one has turned out to be

    @property
    def run(self) -> int:
        return self.id >> _SERIAL_BITS

    def to_message(self) -> Message:
        place = self.place or Place(GeoPoint(0.0, 0.0), 0.0, 0.0)
        altitude_m = place.altitude_amsl_m
        body = _SIGHTING.pack(
            _SIGHTING_TAG,
            self.id,
            self.revision,
            self.flames * _FLAMES | self.smoke * _SMOKE | self.latched * _LATCHED | bool(self.place) * _PLACED,
            clamp_int(self.score * 100, 0, 100),
            self.photograph,
            self.same_as,
            clamp_int(self.age_s, 0, 0xFFFF),
            clamp_int(self.unseen_s, 0, 0xFFFF),
            *place.point.to_e7(),
            _NO_ALTITUDE if altitude_m is None else clamp_int(altitude_m, _NO_ALTITUDE, 0x7FFF),
            clamp_int(place.major_m * 10, 1, 0xFFFF),
            clamp_int(place.minor_m * 10, 1, 0xFFFF),
            clamp_int(math.degrees(place.direction_rad) % 180, 0, 180),
        )
        return wrap(ReportKind.SIGHTING, VERSION, body)

    @classmethod
    def from_message(cls, message: Message) -> Sighting | None:
        values = _unpack(message, _SIGHTING)
        if values is None or values[0] != _SIGHTING_TAG:
            return None
        identity, revision, flags, score, photograph, same_as, age_s, unseen_s = values[1:9]
        lat, lon, altitude_m, major_dm, minor_dm, direction_deg = values[9:]
        place = None
        if flags & _PLACED and abs(lat) < 90e7 and abs(lon) <= 180e7:
            shape = major_dm / 10, minor_dm / 10, math.radians(direction_deg)
            place = Place(GeoPoint.from_e7(lat, lon), *shape, None if altitude_m == _NO_ALTITUDE else altitude_m)
        return cls(
            identity, revision, place, bool(flags & _FLAMES), bool(flags & _SMOKE), min(score, 100) / 100,
            age_s, unseen_s, bool(flags & _LATCHED), photograph, same_as,
        )  # fmt: skip


@dataclass(frozen=True)
class WatchReport:
    """Sent for as long as the Jetson has a model that knows fire or smoke."""

    working: bool  # the model has looked at a usable frame lately
    detects: bool  # it finds fire or smoke now, whether or not that is enough for an alarm
    in_view: bool  # it sees a fire that it has reported
    latched: int = 0  # how many fires are not acknowledged yet

    def to_message(self) -> Message:
        flags = self.working * _WORKING | self.detects * _DETECTS | self.in_view * _IN_VIEW
        body = _WATCH.pack(_WATCH_TAG, flags, min(self.latched, 0xFF))
        return wrap(ReportKind.SIGHTING, VERSION, body)

    @classmethod
    def from_message(cls, message: Message) -> WatchReport | None:
        values = _unpack(message, _WATCH)
        if values is None or values[0] != _WATCH_TAG:
            return None
        _, flags, latched = values
        return cls(bool(flags & _WORKING), bool(flags & _DETECTS), bool(flags & _IN_VIEW), latched)


class SightingCommandKind(IntEnum):
    RECEIVED = 3  # number: the revision that the station has
    ACKNOWLEDGE = 4
    SEND_PHOTOGRAPH = 5  # number: the photograph's


@dataclass(frozen=True)
class SightingCommand:
    kind: SightingCommandKind
    id: int
    number: int = 0
    held_chunks: int = 0  # a bit for each chunk of the photograph that the station has already

    def to_message(self, target: Address) -> Message:
        message = wrap(ReportKind.SIGHTING, VERSION, _COMMAND.pack(self.kind, self.id, self.number, self.held_chunks))
        message.target_system, message.target_component = target.system, target.component  # type: ignore[attr-defined]
        return message

    @classmethod
    def from_message(cls, message: Message) -> SightingCommand | None:
        values = _unpack(message, _COMMAND)
        if values is None or values[0] not in list(SightingCommandKind):
            return None
        return cls(SightingCommandKind(values[0]), *values[1:])


def _unpack(message: Message, layout: struct.Struct) -> tuple[int, ...] | None:
    body = unwrap(message, ReportKind.SIGHTING, VERSION)
    return layout.unpack(body) if body is not None and len(body) == layout.size else None
