"""Repeats each fire that the camera has found until the ground has it, and latches it until it is acknowledged."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace

from onboard.dialect import Message
from onboard.geo.frames import distance_m
from onboard.geo.place import Place
from onboard.reports.chunks import Chunk, split
from onboard.reports.downlink import Downlink
from onboard.reports.sightings import Sighting, SightingCommand, SightingCommandKind, WatchReport, sighting_id
from onboard.reports.tunnel import ReportKind
from onboard.runtime.fire_watch import FireFindings, FoundFire
from onboard.vision.fire.tracker import MOST_FIRES

# Eight tries in 2 s: at 30 % loss, one alarm in 15,000 is later.
URGENT_REPEAT_S = 0.25
_NEWS_REPEAT_S = 1.0
# For a station that starts, or starts again, during the flight.
_LATCHED_REPEAT_S, _REMINDER_S = 4.0, 20.0
_STILL_SEEN_S = 5.0
_STATUS_EVERY_S, _CHANGE_GAP_S = 2.0, 0.5
_IN_VIEW_S, _STOPPED_S = 1.5, 5.0
# Half of the Jetson's share of the radio, so that detections still get through.
_CHUNK_EVERY_S = 0.4
_TRANSFER_ENDS_S = 4.0
_LAST_REVISION, _LAST_PHOTOGRAPH = 0xFFFF, 0xFF


@dataclass
class _Alarm:
    found: FoundFire
    sighting: Sighting
    revised_s: float  # when the fire was last seen, as of this revision
    received: int = 0  # the latest revision that the station has
    sent_s: float = -math.inf
    photograph: bytes | None = None  # the one that the sighting names
    asked_s: float = -math.inf
    chunks: list[Chunk] = field(default_factory=list)

    @property
    def repeat_s(self) -> float:
        if not self.received:
            return URGENT_REPEAT_S
        if self.received < self.sighting.revision:
            return _NEWS_REPEAT_S
        return _LATCHED_REPEAT_S if self.sighting.latched else _REMINDER_S

    def revise(self, sighting: Sighting) -> None:
        self.sighting = replace(sighting, revision=min(self.sighting.revision + 1, _LAST_REVISION))
        self.revised_s = self.found.seen_s


class FireAlarms:
    def __init__(self, downlink: Downlink) -> None:
        self.has_model = False
        self._downlink = downlink
        self._alarms: dict[int, _Alarm] = {}
        self._status: WatchReport | None = None
        self._looked_s: float | None = None
        self._detected_s = self._status_s = self._sent_s = self._chunk_s = -math.inf

    def update(self, findings: FireFindings, now_s: float) -> None:
        self._looked_s = now_s
        self._detected_s = now_s if findings.detections else self._detected_s
        for found in findings.fires:
            identity = sighting_id(findings.run, found.serial)
            alarm = self._alarms.setdefault(identity, _Alarm(found, Sighting(identity, 0, None), -math.inf))
            alarm.found = found
        for identity in list(self._alarms)[:-MOST_FIRES]:
            del self._alarms[identity]

    def on_command(self, command: SightingCommand, now_s: float) -> None:
        alarm = self._alarms.get(command.id)
        if alarm is None:
            return
        if command.kind is SightingCommandKind.RECEIVED:
            alarm.received = max(alarm.received, command.number)
        elif command.kind is SightingCommandKind.ACKNOWLEDGE:
            if alarm.sighting.latched:
                alarm.revise(replace(alarm.sighting, latched=False))
            alarm.sent_s = -math.inf
        elif alarm.photograph and command.number == alarm.sighting.photograph:
            for other in self._alarms.values():
                other.chunks = []
            chunks = split(command.id, command.number, alarm.photograph)
            alarm.chunks = [each for each in chunks if not command.held_chunks >> each.position & 1]
            alarm.asked_s = now_s

    def tick(self, now_s: float, throttled: bool) -> None:
        """While `throttled`, the station needs the radio for a transfer of its own."""
        slowdown = self._downlink.slowdown
        if now_s - self._sent_s >= URGENT_REPEAT_S * slowdown - 1e-6 and (message := self._due_sighting(now_s)):
            self._sent_s = now_s
            self._downlink.send(message)
        self._tell_status(now_s)
        if not throttled and now_s - self._chunk_s >= _CHUNK_EVERY_S * slowdown and self._downlink.is_idle(now_s):
            for alarm in (each for each in self._alarms.values() if each.chunks):
                self._chunk_s = alarm.asked_s = now_s
                self._downlink.send(alarm.chunks.pop(0).to_message(ReportKind.PHOTOGRAPH))

    def _due_sighting(self, now_s: float) -> Message | None:
        for alarm in self._alarms.values():
            _bring_up_to_date(alarm, now_s)
        due = (each for each in self._alarms.values() if now_s - each.sent_s >= each.repeat_s - 1e-6)
        first = min(due, key=lambda each: (each.repeat_s, each.sent_s), default=None)
        if first is None:
            return None
        first.sent_s, found = now_s, first.found
        return replace(first.sighting, age_s=now_s - found.first_s, unseen_s=now_s - found.seen_s).to_message()

    def _tell_status(self, now_s: float) -> None:
        self._looked_s = now_s if self._looked_s is None else self._looked_s
        if not self.has_model or now_s - self._status_s < _CHANGE_GAP_S:
            return
        latched = sum(each.sighting.latched for each in self._alarms.values())
        in_view = any(now_s - each.found.seen_s < _IN_VIEW_S for each in self._alarms.values())
        detects = now_s - self._detected_s < _IN_VIEW_S
        status = WatchReport(now_s - self._looked_s < _STOPPED_S, detects, in_view, latched)
        if status != self._status or now_s - self._status_s >= _STATUS_EVERY_S:
            self._status, self._status_s = status, now_s
            self._downlink.send(status.to_message())


def _bring_up_to_date(alarm: _Alarm, now_s: float) -> None:
    found, old = alarm.found, alarm.sighting
    # A photograph that is on its way is finished first, or an approach would never deliver any.
    is_free = now_s - alarm.asked_s > _TRANSFER_ENDS_S and old.photograph < _LAST_PHOTOGRAPH
    has_photograph = is_free and found.photograph is not alarm.photograph
    is_news = (found.flames, found.smoke, found.same_as) != (old.flames, old.smoke, old.same_as)
    if (
        has_photograph
        or is_news
        or _has_moved(old.place, found.place)
        or found.seen_s - alarm.revised_s > _STILL_SEEN_S
    ):
        if has_photograph:
            alarm.photograph, alarm.chunks = found.photograph, []
        news = replace(old, place=found.place, flames=found.flames, smoke=found.smoke, score=found.score)
        alarm.revise(replace(news, same_as=found.same_as, photograph=old.photograph + has_photograph))


def _has_moved(old: Place | None, new: Place | None) -> bool:
    if old is None or new is None:
        return old is not new
    return distance_m(old.point, new.point) + abs(old.major_m - new.major_m) > 0.3 + 0.05 * new.major_m
