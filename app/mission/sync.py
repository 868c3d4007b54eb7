"""What the aircraft holds, as far as the station has seen it."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from enum import Enum
from typing import NamedTuple

from app.mission.diversion import without_diversion
from app.mission.known import KnownPlans, name_of
from app.mission.plan import Plan, home_item
from app.mission.unverified import UnverifiedParts
from app.vehicle.alerts import Severity
from app.vehicle.vehicle import Listener, Vehicle
from onboard.autopilots.base import Autopilot
from onboard.dialect import Message, mav, source_of
from onboard.errors import EmberwingError
from onboard.geo.frames import GeoPoint
from onboard.link.jobs import Channel, Job, Procedure
from onboard.link.missions import protocol as missions
from onboard.link.missions.items import MissionItem, Part
from onboard.link.missions.storage import as_stored, first_difference, item_number, refusal, to_autopilot
from onboard.link.missions.transfer import Transfers
from onboard.mission.altitudes import is_above_terrain
from onboard.mission.zones import BrokenFenceError, zones_of

_LOOK_S, _POLL_S = 0.5, 0.02
_RETRY_S = 10.0
_AUDIT_S = 20.0
# Without checksums an audit reads every item, which fills the radio and keeps PX4 from other transfers.
_FULL_AUDIT_S = 60.0
_BETWEEN_BEATS_S = 3.0


class Match(Enum):
    NO_AIRCRAFT = "No aircraft"
    NOT_READ = "Aircraft not read yet"
    SENDING = "Uploading"
    UNKNOWN = "Aircraft's mission unknown"
    DIFFERS = "Differs from aircraft"
    MATCHES = "Matches aircraft"


class Comparison(NamedTuple):
    match: Match
    detail: str = ""


class Replacement(NamedTuple):
    """A plan on the aircraft that the operator has not seen."""

    plan: Plan
    name: str

    def __str__(self) -> str:
        return (
            "The aircraft's mission, fence or rally points were changed by another station, or this is another "
            f"aircraft. It now holds a mission of {len(self.plan.items)} items, named {self.name}."
        )


class MissionReplacedError(EmberwingError):
    def __init__(self, command: str, replacement: Replacement) -> None:
        super().__init__(f"{command} was refused. {replacement}")
        self.replacement = replacement


def difference(plan: Plan, held: Plan, autopilot: Autopilot, parts: Iterable[Part] = tuple(Part)) -> str | None:
    for part in parts:
        if found := first_difference(plan.parts[part], held.parts[part], autopilot):
            return f"{part.label.capitalize()}: {found}"
    return next(iter(plan.problems), None)


class MissionSync(Listener):
    def __init__(self, vehicle: Vehicle) -> None:
        super().__init__(vehicle)
        self.unverified = UnverifiedParts()
        self.terrain_warning: str | None = None
        """Of the last upload."""
        self.known = KnownPlans()
        self._watching = False
        self.replacement: Replacement | None = None
        """It holds Start and Resume back, until it is downloaded or accepted."""
        self.held: Plan | None = None
        """The same object until it changes. None until all three parts have been read or verified."""
        self._stored: dict[Part, Sequence[MissionItem]] = {}
        self._upload: Job[None] | None = None
        self._reading: Job[Plan] | None = None
        self._use_ftp = self._checksums_work = True
        self._next_look_s = self._next_retry_s = self._next_audit_s = -math.inf
        # When the last successful reading or upload began, and when there was last a reason to doubt it.
        self._checked_s = self._doubted_s = -math.inf
        self._total: int | None = None
        self._ids: bytes | None = None
        self._compared: tuple[Plan, Plan, Comparison] | None = None

    def keep_off_disk(self) -> None:
        """For a simulated aircraft, which must leave no trace for a real one with the same system id."""
        self.unverified.on_disk = self.known.on_disk = False

    def watch(self) -> None:
        """From now on, read the aircraft on connecting, and again whenever it may have changed."""
        self._watching = True

    @property
    def start_blocker(self) -> str | None:
        """Why a mission must not be started."""
        if self.is_uploading:
            return "A mission is being uploaded. Wait until that has finished."
        target = self.vehicle.target
        parts = self.unverified.of(target.system) if target else []
        if not parts:
            return None
        return (
            f"The aircraft's {parts[0].label} {'are' if parts[0] == Part.RALLY else 'is'} unknown, because an upload "
            "did not succeed. Upload again, or download to see what the aircraft holds."
        )

    @property
    def is_uploading(self) -> bool:
        return self._upload is not None and not self._upload.done

    @property
    def current_number(self) -> int | None:
        """The item being flown, counted from 1."""
        current = self.vehicle.state.mission_item
        return (item_number(current.value, self.vehicle.autopilot) or None) if current else None

    @property
    def aircraft_home(self) -> MissionItem | None:
        home = self.vehicle.state.latest(mav.MAVLink_home_position_message)
        if home is None:
            return None
        return home_item(GeoPoint.from_e7(home.value.latitude, home.value.longitude), home.value.altitude / 1000)

    def presumed_plan(self) -> Plan | None:
        """Without asking the aircraft: the mission that it last held, if it now reports as many items."""
        current, system = self.vehicle.state.latest(mav.MAVLink_mission_current_message), self.vehicle.system
        if current is None or system is None or not current.value.total:
            return None
        items = self.known.of(system).get(Part.MISSION, ())
        return Plan(tuple(items)) if len(items) == current.value.total else None

    def compare(self, plan: Plan) -> Comparison:
        held = self.held
        if self.vehicle.target is None:
            return Comparison(Match.NO_AIRCRAFT)
        if self.is_uploading:
            return Comparison(Match.SENDING)
        if blocker := self.start_blocker:
            return Comparison(Match.UNKNOWN, blocker)
        if held is None:
            return Comparison(Match.NOT_READ)
        if self._compared is None or self._compared[0] is not plan or self._compared[1] is not held:
            found = difference(plan, without_diversion(held), self.vehicle.autopilot)
            self._compared = (plan, held, Comparison(Match.DIFFERS, found) if found else Comparison(Match.MATCHES))
        return self._compared[2]

    def upload(self, plan: Plan, parts: Iterable[Part] = tuple(Part), holds_the_rest: bool = False) -> Job[None]:
        """The job succeeds only once the aircraft is seen to hold these parts of the plan.

        Raises EmberwingError at once, with the aircraft untouched, for a plan that cannot be sent.
        `holds_the_rest` says that the plan's other parts are those that the aircraft is known to hold.
        """
        target, autopilot = self.vehicle.target, self.vehicle.autopilot
        if target is None:
            raise EmberwingError("No aircraft is connected.")
        if self.is_uploading:
            raise EmberwingError("An upload is already running.")
        wanted = {part: plan.parts[part] for part in parts}
        home = self.aircraft_home or plan.home
        if Part.MISSION in wanted:
            plan.require_complete()
            for number, item in enumerate(plan.items, 1):
                if reason := refusal(item, autopilot):
                    raise EmberwingError(f"Item {number} cannot be uploaded: {reason}.")
        for part, items in wanted.items():
            to_autopilot(items, part, autopilot, home)
        stored = {part: [as_stored(item, autopilot) for item in items] for part, items in wanted.items()}

        terrain = None
        if any(map(is_above_terrain, wanted.get(Part.MISSION, ()))):
            # Only this needs the planning libraries.
            from app.mission.terrain_upload import TerrainUpload, UnsafeTerrainError

            terrain = TerrainUpload(replace(plan, home=home), self.vehicle)

        def verified(part: Part) -> None:
            self._stored[part] = stored[part]
            self.unverified.remove(target.system, part)

        def procedure(channel: Channel) -> Procedure[None]:
            self.held = self.replacement = self.terrain_warning = None
            for part in wanted:
                self._stored.pop(part, None)
            # MAVFTP may only have been busy with another station, so each upload tries it again.
            transfers, began_s = Transfers(channel), channel.now_s
            try:
                yield from transfers.store(wanted, home, verified)
            except EmberwingError as error:
                unknown = ", ".join(part.label for part in wanted if part not in self._stored)
                raise EmberwingError(f"{str(error).rstrip('.')}. Now unknown on the aircraft: {unknown}.") from error
            self.held = plan if holds_the_rest or len(wanted) == len(Part) else None
            self._use_ftp, self._checksums_work = transfers.use_ftp, True
            self._checked(began_s, channel.now_s)
            if terrain is not None:
                try:
                    self.terrain_warning = yield from terrain.load(channel)
                except UnsafeTerrainError:
                    self.unverified.add(target.system, [Part.MISSION], self.vehicle.state.is_armed)
                    raise

        if self._reading is not None:
            self._reading.cancel()
        self.unverified.add(target.system, wanted, self.vehicle.state.is_armed)
        self.known.remember(target.system, wanted)
        self.vehicle.note(f"Upload of {len(plan.items)} mission items")
        self._upload = self.vehicle.run("Uploading the mission", procedure, transfer=True)
        return self._upload

    def download(self, shown: Iterable[Part] = Part) -> Job[Plan]:
        """Reads all three parts, without any diversion. Those `shown` to the operator are then known again."""

        def procedure(channel: Channel) -> Procedure[Plan]:
            plan = yield from self._read(channel)
            if not self.is_uploading and (parts := {part: plan.parts[part] for part in shown}):
                for part in parts:
                    self.unverified.remove(channel.target.system, part)
                self.known.remember(channel.target.system, parts)
                self._compare_with_known(channel, plan)
            plan = without_diversion(plan)
            return _without_headings(plan) if channel.autopilot.stores_items_packed else plan

        if self._reading is not None:
            self._reading.cancel()
        return self.vehicle.run("Downloading the mission", procedure, transfer=True)

    def accept(self, replacement: Replacement) -> None:
        """The operator's choice to fly it. Should the aircraft hold yet another plan by now, that is not accepted."""
        assert self.vehicle.system is not None
        self.known.remember(self.vehicle.system, replacement.plan.parts)
        self.vehicle.note(f"Mission {replacement.name} accepted by the operator")
        if self.replacement is not None and self.replacement.name == replacement.name:
            self.replacement = None

    def confirm(self, channel: Channel, command: str, accepted_name: str | None = None) -> Procedure[None]:
        """Before a mission is flown: raises unless the aircraft holds a plan that the operator has seen or names."""
        held = self.held
        if held is None or self._has_checksums or self._is_doubted or self._may_have_changed_unseen:
            if self._reading is not None:
                self._reading.cancel()
            # As a transfer of its own, since ArduPilot serves one MAVFTP file at a time.
            self._reading = reading = self.vehicle.run("Reading the aircraft's mission", self._audit, transfer=True)
            while not reading.done:
                yield channel.now_s + _POLL_S
            held = reading.result()
        self._compare_with_known(channel, held)
        if self.replacement is not None and self.replacement.name == (accepted_name or "").strip().lower():
            self.accept(self.replacement)
        if self.replacement is not None:
            raise MissionReplacedError(command, self.replacement)

    def _compare_with_known(self, channel: Channel, held: Plan) -> None:
        """A part that no program on this computer has seen before has replaced nothing."""
        known = self.known.of(channel.target.system)
        if unseen := {part: items for part, items in held.parts.items() if part not in known}:
            self.known.remember(channel.target.system, unseen)
        differs = any(first_difference(items, held.parts[part], channel.autopilot) for part, items in known.items())
        self.replacement = Replacement(held, name_of(held)) if differs and held.items else None

    @property
    def _has_checksums(self) -> bool:
        return self._use_ftp and self._checksums_work

    @property
    def _is_doubted(self) -> bool:
        return self._doubted_s > self._checked_s

    @property
    def _may_have_changed_unseen(self) -> bool:
        return not self._ids and self.vehicle.link.other_stations.anyone_heard_s > self._checked_s - _BETWEEN_BEATS_S

    def _checked(self, began_s: float, now_s: float) -> None:
        self._checked_s, self._next_retry_s = began_s, now_s
        self._next_audit_s = now_s + (_AUDIT_S if self._has_checksums else _FULL_AUDIT_S)

    def _read(self, channel: Channel) -> Procedure[Plan]:
        transfers, began_s = Transfers(channel, self._use_ftp), channel.now_s
        parts = {}
        for part in Part:
            parts[part] = tuple((yield from transfers.fetch(part)))
        home = self.aircraft_home
        if home is None and channel.autopilot.keeps_home_in_mission:
            home = yield from missions.read_home(channel)
        try:
            zones_of(parts[Part.FENCE])
        except BrokenFenceError as error:
            raise EmberwingError(f"The aircraft holds a broken fence. {error}") from error
        plan = Plan(
            parts[Part.MISSION], home if home and home.has_position else None, parts[Part.FENCE], parts[Part.RALLY]
        )
        self._use_ftp, self._stored = transfers.use_ftp, dict(parts)
        old = self.held
        if old is None or difference(old, plan, channel.autopilot):
            self.held = plan
        self._compare_with_known(channel, plan)
        self._checked(began_s, channel.now_s)
        return plan

    def _audit(self, channel: Channel) -> Procedure[Plan]:
        """Another station may have changed the aircraft. Checksums show that for a few bytes."""
        held, transfers, began_s = self.held, Transfers(channel, self._use_ftp), channel.now_s
        stored = dict(self._stored)
        if held is None and len(known := self.known.of(channel.target.system)) == len(Part):
            # Most often the aircraft holds what it was last seen to hold, and then nothing needs reading.
            stored = {part: [as_stored(item, channel.autopilot) for item in items] for part, items in known.items()}
            mission, fence, rally = (tuple(known[part]) for part in Part)
            held = Plan(mission, self.aircraft_home, fence, rally)
        if held is None or not (transfers.use_ftp and self._checksums_work):
            return (yield from self._read(channel))
        for part, items in stored.items():
            if not (yield from transfers.checksum_matches(part, items) if items else _is_empty(channel, part)):
                plan = yield from self._read(channel)
                self._checksums_work = self._stored != stored
                return plan
        self.held, self._stored = held, stored
        self._compare_with_known(channel, held)
        self._checked(began_s, channel.now_s)
        return held

    def _recheck_soon(self) -> None:
        self._doubted_s, self._next_retry_s = self.vehicle.now_s, -math.inf

    def on_reboot(self) -> None:
        self._recheck_soon()

    def on_message(self, message: Message, now_s: float) -> None:
        if isinstance(message, mav.MAVLink_mission_current_message) and source_of(message) == self.vehicle.target:
            total, ids = 0 if message.total == 0xFFFF else message.total, _list_ids(message)
            if self._total not in (None, total) and self.held is not None and total != len(self.held.items):
                self.held = None
                self._recheck_soon()
            elif self._ids not in (None, ids) and not self.is_uploading:
                self._recheck_soon()
            self._total, self._ids = total, ids

    def tick(self, now_s: float) -> None:
        if not self._watching or self.vehicle.target is None or now_s < self._next_look_s:
            return
        self._next_look_s = now_s + _LOOK_S
        blocker = self.start_blocker
        if blocker and not self.is_uploading:
            self.vehicle.alerts.set("mission unknown", Severity.WARNING, blocker)
            self.held = None
        else:
            self.vehicle.alerts.clear("mission unknown")
        if self.replacement is not None and not blocker:
            text = f"{self.replacement} Download it in Plan, and look at it before you fly it."
            self.vehicle.alerts.set("mission replaced", Severity.WARNING, text)
        else:
            self.vehicle.alerts.clear("mission replaced")
        if blocker:
            return
        if not self.vehicle.is_alive:
            self._recheck_soon()
        elif (self._reading is None or self._reading.done) and self._is_due(now_s):
            self._next_retry_s = self._next_audit_s = now_s + _RETRY_S
            self._reading = self.vehicle.run("Reading the aircraft's mission", self._audit, transfer=True)

    def _is_due(self, now_s: float) -> bool:
        if self.held is None or self._is_doubted:
            return now_s >= self._next_retry_s
        # In flight the radio is spared: MAVFTP slows the telemetry.
        either = all if self.vehicle.state.is_armed else any
        return now_s >= self._next_audit_s and either((self._has_checksums, self._may_have_changed_unseen))


def _list_ids(current: Message) -> bytes:
    """PX4 ends MISSION_CURRENT with a checksum of each list, in fields that pymavlink's dialect lacks. Else empty."""
    frame, header_bytes, known_bytes = current.get_msgbuf(), 10, 6
    return bytes(frame[header_bytes + known_bytes : header_bytes + frame[1]]).rstrip(b"\0") if frame else b""


def _is_empty(channel: Channel, part: Part) -> Procedure[bool]:
    try:
        return (yield from missions.count(channel, part)) == 0
    except missions.PartUnsupportedError:
        return True


def _without_headings(plan: Plan) -> Plan:
    """ArduPilot keeps none. It reports 0 in their place, or 1 for a landing."""
    headed = (mav.MAV_CMD_NAV_WAYPOINT, mav.MAV_CMD_NAV_TAKEOFF, mav.MAV_CMD_NAV_LAND)
    items = (
        item._replace(param4=math.nan) if item.command in headed and item.param4 >= 0 else item for item in plan.items
    )
    return replace(plan, entries=tuple(items))
