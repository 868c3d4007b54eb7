"""The station's side of onboard avoidance: what the Jetson reports, the alerts that follow, and its settings."""

from dataclasses import dataclass, replace
from typing import Any

from app.vehicle.alerts import Severity, sentence
from app.vehicle.state import Reading, VehicleState
from app.vehicle.vehicle import Listener, Vehicle
from onboard.dialect import COMPANION, Message, mav
from onboard.errors import EmberwingError
from onboard.geo.frames import GeoPoint, distance_m
from onboard.guidance.settings import GuidanceSettings, parameter_limits
from onboard.link.jobs import Channel, Procedure
from onboard.link.parameters.protocol import list_parameters, write_parameters
from onboard.link.parameters.values import Parameter
from onboard.reports.detections import UNREMEMBERED, DetectionReport
from onboard.reports.health import POOR_VISIBILITY, CameraStatus, GuidanceState, Health, ModelStatus, Reason
from onboard.reports.health import VERSION as HEALTH_VERSION
from onboard.reports.model import ModelReport, ModelReportReader
from onboard.reports.tunnel import ReportKind, version_of

MAPPED_LIMIT = 500
_MAPPED_WITHIN_M = 80.0  # further off, ranges are too rough for a pin
_REPORTS_WITHIN_S = 2.0
_RETRACTED_WITHIN_S = 10.0
_SAME_OBSTACLE_M = 2.0
_DISAGREEMENT_M = 8.0
_DISAGREEING_S = 1.0  # one wrong match of landmarks is over sooner
_REPORT_WAIT_S = 30.0
_OLDER_JETSON = "The Jetson's program is old, and sees only what its model names. Install this release on the Jetson."
_NEWER_JETSON = "The Jetson's program is newer than this station, which cannot read its reports. Update the station."
CAMERA_FAULTS = {
    CameraStatus.LOST: "The camera sends no picture.",
    CameraStatus.FROZEN: "The camera's picture is frozen.",
    CameraStatus.BLACK: "The camera's picture is black.",
    CameraStatus.LATE: "The camera's pictures arrive too late.",
}
MODEL_FAULTS = {
    ModelStatus.SLOW: "The Jetson's obstacle detector is too slow.",
    ModelStatus.FAILED: "The Jetson's obstacle detector has failed.",
}


@dataclass(frozen=True)
class MappedObstacle:
    label: str
    position: GeoPoint
    radius_m: float
    seen_s: float


class AvoidanceStatus:
    """Fed by a live station or by replay. One thread updates; any reads, because values are replaced whole."""

    def __init__(self) -> None:
        self.health: Reading[Health] | None = None
        self.detections: Reading[DetectionReport] | None = None
        self.model: ModelReport | None = None
        self.obstacles: tuple[MappedObstacle, ...] = ()
        self._mapped: dict[int, MappedObstacle] = {}
        self._model_reader = ModelReportReader()

    def update(self, message: Message, at_s: float) -> None:
        if not isinstance(message, mav.MAVLink_tunnel_message) or message.get_srcComponent() != COMPANION:
            return
        if health := Health.from_message(message):
            self.health = Reading(health, at_s)
            self.model = None if health.model is ModelStatus.MISSING else self.model
        elif report := DetectionReport.from_message(message):
            self.detections = Reading(report, at_s)
            self._map(report, at_s)
        else:
            self.model = self._model_reader.read(message) or self.model

    def fresh_health(self, now_s: float) -> Health | None:
        health = self.health
        return health.value if health and health.is_fresh(now_s) else None

    def is_steering(self, now_s: float) -> bool:
        """Whether steering is turned on, whoever is in command."""
        health = self.fresh_health(now_s)
        return health is not None and health.steering

    def in_force(self, now_s: float) -> bool:
        health = self.fresh_health(now_s)
        return health is not None and health.avoiding

    def label(self, now_s: float) -> str:
        """A few words for the top strip."""
        health = self.fresh_health(now_s)
        if health is None:
            return "Jetson lost" if self.health else "no Jetson"
        if health.state in (GuidanceState.BLOCKED, GuidanceState.BRAKING):
            return health.state.label
        if health.avoiding:
            if health.reason in POOR_VISIBILITY:
                return "poor visibility"
            return "named things only" if health.is_outdated else f"avoiding {health.loop_hz:.0f} Hz"
        return "not avoiding" if health.steering else "watch only"

    def fix_gap_m(self, state: VehicleState, now_s: float) -> float | None:
        """From the landmarks' fix to the autopilot's position."""
        health, position = self.fresh_health(now_s), state.position
        if health is None or health.landmark_fix is None or position is None:
            return None
        return distance_m(health.landmark_fix.position, position.value.point)

    def _map(self, report: DetectionReport, at_s: float) -> None:
        if report.origin is None:
            return
        # What the Jetson would have listed and has just dropped while facing it was a false alarm.
        listed, origin = {each.id for each in report.obstacles}, report.origin
        self._mapped = {
            identity: old
            for identity, old in self._mapped.items()
            if identity in listed
            or identity & UNREMEMBERED
            or at_s - old.seen_s > _RETRACTED_WITHIN_S
            or distance_m(old.position, origin) > report.complete_within_m
            or not report.faces(old.position)
        }
        for obstacle in report.obstacles:
            position = report.position_of(obstacle)
            if position is None or (obstacle.range_m or 0) > _MAPPED_WITHIN_M:
                continue
            if self._mapped.pop(obstacle.id, None) is None:
                reach_m = _SAME_OBSTACLE_M + obstacle.radius_m
                self._mapped = {
                    identity: old
                    for identity, old in self._mapped.items()
                    if old.label != obstacle.label or distance_m(old.position, position) > reach_m
                }
            self._mapped[obstacle.id] = MappedObstacle(obstacle.label, position, obstacle.radius_m, at_s)
        self._mapped = dict(list(self._mapped.items())[-MAPPED_LIMIT:])
        self.obstacles = tuple(self._mapped.values())


class Avoidance(Listener):
    def __init__(self, vehicle: Vehicle) -> None:
        super().__init__(vehicle)
        self.status = AvoidanceStatus()
        self.settings: GuidanceSettings | None = None  # as last read back
        self._disagreed_s: float | None = None
        self._link_lost_s = float("-inf")

    @property
    def is_jetson_lost(self) -> bool:
        """The autopilot is heard and the Jetson is not. While the whole link is down, nothing is known of it."""
        health, vehicle, now_s = self.status.health, self.vehicle, self.vehicle.now_s
        if health is None or health.is_fresh(now_s) or not vehicle.is_alive:
            return False
        autopilot_heard_s = now_s - vehicle.state.silence_s(now_s)
        return autopilot_heard_s - max(health.at_s, self._link_lost_s) > _REPORTS_WITHIN_S

    @property
    def may_be_steering(self) -> bool:
        """By its last report, unless the Jetson is known to be lost."""
        return bool(self.status.health and self.status.health.value.steering) and not self.is_jetson_lost

    def on_message(self, message: Message, now_s: float) -> None:
        self.status.update(message, now_s)
        version = version_of(message, ReportKind.HEALTH) if message.get_srcComponent() == COMPANION else 0
        if version == HEALTH_VERSION:
            self.vehicle.alerts.clear("jetson release")
        elif version:
            text = _OLDER_JETSON if version < HEALTH_VERSION else _NEWER_JETSON
            self.vehicle.alerts.set("jetson release", Severity.WARNING, text)

    def tick(self, now_s: float) -> None:
        alerts, state = self.vehicle.alerts, self.vehicle.state
        health = self.status.fresh_health(now_s)
        if not self.vehicle.is_alive:
            self._link_lost_s = now_s
        if self.status.health and self.is_jetson_lost:
            steered = self.status.health.value.steering and state.is_armed
            severity = Severity.DANGER if steered else Severity.WARNING
            text = "The Jetson is not heard any more. Nothing avoids obstacles."
            alerts.set("jetson", severity, text, "Avoidance lost" if steered else None)
        elif health is not None:
            alerts.clear("jetson", "The Jetson is heard again.")

        if health and (trouble := _trouble(health)):
            alerts.set("guidance", *trouble)
        else:
            alerts.clear("guidance")
        self._compare_with_gps(now_s)

    def _compare_with_gps(self, now_s: float) -> None:
        alerts, state, report = self.vehicle.alerts, self.vehicle.state, self.status.health
        gap_m, position = self.status.fix_gap_m(state, now_s), state.position
        if gap_m is None or report is None or report.value.landmark_fix is None or position is None:
            if not state.is_armed:
                self._disagreed_s = None
                alerts.clear("landmarks")
            return
        # The two readings are up to a second apart.
        allowed_m = _DISAGREEMENT_M + 3 * report.value.landmark_fix.sigma_m + position.value.ground_speed_mps
        if gap_m <= allowed_m:
            self._disagreed_s = None
            if gap_m < allowed_m / 2:
                alerts.clear("landmarks", "The position from the landmarks agrees with GPS again.")
        elif self._disagreed_s is None:
            self._disagreed_s = report.at_s
        elif report.at_s - self._disagreed_s >= _DISAGREEING_S:
            text = f"The landmarks and GPS disagree by {gap_m:.0f} m. The GPS position may be wrong."
            alerts.set("landmarks", Severity.WARNING, text)

    def read_settings(self, channel: Channel) -> Procedure[GuidanceSettings]:
        values, classes = yield from self._read_values(channel)
        self.settings = GuidanceSettings.from_parameters(values, classes)
        return self.settings

    def change_settings(self, channel: Channel, **changes: Any) -> Procedure[GuidanceSettings]:
        """Takes fields of GuidanceSettings, and returns what the Jetson then holds."""
        if changes.get("steering") is False:
            # This must not wait for anything else.
            yield from _write(channel, {"STEERING": 0.0})
        values, classes = yield from self._read_values(channel)
        wanted = replace(GuidanceSettings.from_parameters(values, classes), **changes).to_parameters(classes)
        limits = parameter_limits(classes)
        differing = {
            name: value for name, value in wanted.items() if limits[name].field in changes and value != values[name]
        }
        # Steering comes on last, under the new cap.
        yield from _write(channel, {name: value for name, value in differing.items() if name != "STEERING"})
        yield from _write(channel, {name: value for name, value in differing.items() if name == "STEERING"})
        for name, value in differing.items():
            self.vehicle.note(f"Jetson {name}: {values[name]:g} -> {value:g}")
        self.settings = GuidanceSettings.from_parameters({**values, **differing}, classes)
        return self.settings

    def _read_values(self, channel: Channel) -> Procedure[tuple[dict[str, float], tuple[str, ...]]]:
        began_s = channel.now_s
        while (health := self.status.fresh_health(channel.now_s)) is None or (
            health.model is not ModelStatus.MISSING and self.status.model is None
        ):
            if channel.now_s - began_s > (_REPORT_WAIT_S if health else 5.0):
                raise EmberwingError("The Jetson does not answer. Is emberwing-onboard running?")
            channel.progress("Waiting for the Jetson")
            yield channel.now_s + 0.5
        values = {each.name: each.value for each in (yield from list_parameters(channel, COMPANION))}
        classes = self.status.model.classes if self.status.model else ()
        if set(values) != set(parameter_limits(classes)):
            raise EmberwingError("The Jetson runs another release of Emberwing. Install the same release on both.")
        return values, classes


def _write(channel: Channel, values: dict[str, float]) -> Procedure[None]:
    held = yield from write_parameters(channel, [Parameter(name, value) for name, value in values.items()], COMPANION)
    for name, value in values.items():
        if name not in held or held[name].value != value:
            raise EmberwingError(f"The Jetson did not confirm {name} = {value:g}")


def _trouble(health: Health) -> tuple[Severity, str, str | None] | None:
    reason = sentence(health.reason.text) if health.reason.text else ""
    if health.state is GuidanceState.BRAKING:
        return Severity.DANGER, f"The Jetson is stopping the aircraft. {reason}", "Braking"
    if health.state is GuidanceState.BLOCKED:
        if health.reason is Reason.LANDING_PLACE_BLOCKED:
            text = "Something stands on the landing place. The aircraft waits, then flies around to find open ground."
            return Severity.DANGER, text, "Landing place blocked"
        text = "No way through was found. The aircraft hovers, and will return if the way stays blocked."
        return Severity.DANGER, text, "No way through"
    if health.reason is Reason.LANDING_ELSEWHERE:
        text = "The landing place is blocked, so the aircraft lands on open ground beside it. Keep people clear."
        return Severity.DANGER, text, "Landing elsewhere"
    if health.reason in POOR_VISIBILITY:
        return Severity.WARNING, f"The aircraft slows down or waits, because {health.reason.text}.", "Poor visibility"
    if health.state is GuidanceState.PILOT_HAS_CONTROL:
        return Severity.WARNING, f"The Jetson is not steering, so nothing avoids obstacles. {reason}", None
    if health.restarted and health.steering and health.reason is Reason.NONE:
        advice = "Use Resume to fly on with avoidance." if health.flight_was_steered else "Use Start to let it steer."
        return Severity.DANGER, f"The Jetson has restarted and does not steer. {advice}", "Jetson restarted"
    if health.steering and health.reason is not Reason.NONE:
        return Severity.WARNING, f"The Jetson cannot steer. {reason}", None
    fault = CAMERA_FAULTS.get(health.camera) or MODEL_FAULTS.get(health.model)
    return (Severity.WARNING, fault, None) if fault else None
