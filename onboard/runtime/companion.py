"""The Jetson as a MAVLink component, without I/O: messages, observations and the time go in, frames come out."""

from __future__ import annotations

import logging
import math

from onboard.autopilots.kinds import autopilot_of, is_armed, is_autopilot_heartbeat
from onboard.dialect import COMPANION, Address, Message, is_addressed_to, mav, source_of
from onboard.errors import EmberwingError
from onboard.geo.geolocation import Ground
from onboard.guidance.airframe_reader import AirframeReader
from onboard.guidance.authority import Authority
from onboard.guidance.commands import COMMANDS, CommandHandler
from onboard.guidance.flight_record import FlightRecord
from onboard.guidance.parameters import ParameterServer
from onboard.guidance.pilot import Pilot
from onboard.guidance.return_guard import ReturnGuard
from onboard.guidance.settings import GuidanceSettings
from onboard.guidance.streams import keep_rates, poll_heartbeat
from onboard.guidance.telemetry import Telemetry
from onboard.guidance.terrain_grid import TerrainGrid
from onboard.guidance.watchdog import Observation
from onboard.link.endpoint import Endpoint
from onboard.link.frames import Encoder
from onboard.link.throttle import THROTTLE_S, is_throttle_request, requested_limit
from onboard.mission.altitudes import Altitudes
from onboard.planning.navigator import Setpoint
from onboard.reports.downlink import Downlink
from onboard.reports.health import Health, ModelStatus, Reason
from onboard.reports.model import ModelReport
from onboard.reports.sightings import SightingCommand
from onboard.runtime.fire_alarms import FireAlarms
from onboard.runtime.fire_watch import FireFindings, Site
from onboard.runtime.reporter import Reporter
from onboard.vision.detection.fire_classes import is_fire_class

PERIOD_S = 0.05
# While frames flow, each one brings a setpoint. The timer waits this much longer, so as not to double them.
_FRAME_SLACK_S = 0.02
_UART_BYTES_PER_S = 9000.0
_ROLL_CALL_S = 0.9  # it ends with the second heartbeat
_TIMESYNC_EVERY_S = 0.5
_FIX_FRESH_S = 1.0
_FIRST_FRAME_S = 2.0
_VELOCITY_ONLY = 0b1101_1100_0111
_NO_YAW, _NO_YAW_RATE = mav.POSITION_TARGET_TYPEMASK_YAW_IGNORE, mav.POSITION_TARGET_TYPEMASK_YAW_RATE_IGNORE
_COMMANDS = (mav.MAVLink_command_long_message, mav.MAVLink_command_int_message)

_log = logging.getLogger(__name__)


class Companion:
    def __init__(
        self,
        settings: GuidanceSettings,
        model: ModelReport | None,
        calibrated: bool,
        file_source: bool = False,
        system: int | None = None,
        record: FlightRecord = FlightRecord(),  # noqa: B008 - immutable
    ) -> None:
        """It joins the system of the one autopilot that it hears, unless `system` names one.

        `record` is what the program that ran before this one has left.
        """
        self.endpoint = Endpoint(Address(system or 1, COMPANION), _UART_BYTES_PER_S)
        self.downlink = Downlink(self.endpoint)
        self.telemetry = Telemetry()
        self.parameters = ParameterServer(settings, model.classes if model else ())
        unfitness = (
            (file_source, Reason.FILE_SOURCE),
            (not calibrated, Reason.NOT_CALIBRATED),
        )
        unfit = next((reason for applies, reason in unfitness if applies), Reason.NONE)
        self._airframe_reader = AirframeReader()
        self.pilot = Pilot(
            self.endpoint, self.telemetry, self.parameters, self._airframe_reader, unfit, self.downlink.say
        )
        self._commands = CommandHandler(self.endpoint, self.telemetry, self.pilot, self._airframe_reader, self.downlink)
        self._return_guard = ReturnGuard(self.telemetry, self.pilot, self._airframe_reader, record, self.downlink.say)
        self._inherited = record
        self._reporter = Reporter(self.downlink, self.parameters, model)
        self.fire_alarms = FireAlarms(self.downlink)
        self.fire_alarms.has_model = any(map(is_fire_class, model.classes if model else ()))
        self._terrain: TerrainGrid | None = None
        self._has_model, self._calibrated, self._file_source = bool(model), calibrated, file_source
        self._system = system
        self._autopilots: set[int] = set()
        self._roll_call_ends_s = self._health_from_s = math.inf
        self._steer_due_s = self._beat_due_s = self._sync_due_s = -math.inf
        self._frame_s, self._has_steered = -math.inf, False

    def on_message(self, message: Message, now_s: float) -> None:
        endpoint = self.endpoint
        if isinstance(message, mav.MAVLink_heartbeat_message) and is_autopilot_heartbeat(message):
            self._on_autopilot(message, now_s)
        if source_of(message) == endpoint.target:
            self.telemetry.update(message, now_s)
            endpoint.receive(message, now_s)
        # Only what names the Jetson: a broadcast command or parameter is for the autopilot.
        elif getattr(message, "target_component", 0) == COMPANION and is_addressed_to(message, endpoint.address):
            self._on_request(message, now_s)

    def is_foreign(self, message: Message) -> bool:
        """Whether it comes from another aircraft, whose broadcasts the autopilot forwards from the radio."""
        system, target = message.get_srcSystem(), self.endpoint.target
        return target is not None and system != target.system and system in self._autopilots

    def see(self, observation: Observation, now_s: float) -> list[bytes]:
        """The setpoint that this frame leads to. Write it at once, and then call `step`, which does what can wait."""
        self.pilot.see(observation, now_s)
        on_rate = now_s - self._frame_s < PERIOD_S + _FRAME_SLACK_S + 0.01
        self._frame_s = now_s
        return self._steer(now_s, _FRAME_SLACK_S if on_rate else 0.0)

    @property
    def site(self) -> Site:
        """What it takes to put a line of sight on the map. Any thread may use it."""
        frame, home = self.telemetry.frame, self.telemetry.home
        if frame is None or home is None:
            return Site()
        terrain = self._terrain if self._terrain and self._terrain.frame is frame else None
        altitudes = Altitudes(self.telemetry.home_amsl_m, home, terrain)
        return Site(Ground(altitudes.ground_m, frame, home), self.telemetry.home_amsl_m)

    def see_fires(self, findings: FireFindings, now_s: float) -> None:
        self.fire_alarms.update(findings, now_s)
        ignored = self.pilot.settings.ignored_classes
        self.pilot.keep_out_of([part for fire in findings.fires if fire.labels - ignored for part in fire.keep_out])
        frame, home = self.telemetry.frame, self.telemetry.home
        if findings.ground_wanted_m and frame and home:
            if self._terrain is None or self._terrain.frame is not frame:
                self._terrain = TerrainGrid(self.endpoint, frame)
            # The terrain is anchored at home.
            self._terrain.ask([self.telemetry.place(home), *findings.ground_wanted_m])

    def _steer(self, now_s: float, slack_s: float) -> list[bytes]:
        self.endpoint.now_s, self._steer_due_s, self._has_steered = now_s, now_s + PERIOD_S + slack_s, True
        setpoint, target = self.pilot.step(now_s, self._commands.preparing), self.endpoint.target
        if setpoint is None or target is None:
            return []
        return [self.endpoint.encode_ahead(_setpoint_message(setpoint, target, now_s), now_s)]

    def step(self, now_s: float) -> list[bytes]:
        """The frames to write now. Among them is a setpoint, if no frame has brought one in time."""
        self.endpoint.now_s = now_s
        frames = self._steer(now_s, 0.0) if now_s >= self._steer_due_s - 1e-6 else []
        if self._has_steered:
            self._has_steered = False
            # A camera that has yet to give its first picture is not lost.
            self._health_from_s = min(
                self._health_from_s, self._frame_s if self._frame_s > 0 else now_s + _FIRST_FRAME_S
            )
            if now_s >= self._health_from_s:
                self._reporter.tell_health(self.health(now_s), now_s)
        self._commands.tick(now_s)
        if now_s >= self._beat_due_s:
            self._beat_due_s = now_s + 1.0
            self.downlink.send(self._heartbeat())
        if now_s >= self._sync_due_s and self.endpoint.target and self.downlink.is_idle(now_s):
            # The autopilot passes this on to the radio too. Sent only when idle, it leaves at once, as its stamp says.
            self._sync_due_s = now_s + _TIMESYNC_EVERY_S * self.downlink.slowdown
            self.downlink.send(self.telemetry.clock.question(now_s))
        self.fire_alarms.tick(now_s, throttled=now_s < self._reporter.throttled_until_s)
        self._reporter.fill_spare_room(self.pilot, self.telemetry, now_s)
        return frames + self.endpoint.step(now_s) + self.downlink.step(now_s)

    @property
    def next_due_s(self) -> float:
        return min(self._steer_due_s, self.endpoint.next_due_s)

    @property
    def record(self) -> FlightRecord:
        if self.endpoint.target is None:
            return self._inherited
        steering = self.telemetry.armed and self.pilot.settings.steering
        return FlightRecord(steering, self.pilot.progress, self._return_guard.height_m, self._return_guard.changed)

    def health(self, now_s: float) -> Health:
        pilot, watchdog = self.pilot, self.pilot.watchdog
        camera, model = watchdog.status(now_s)
        intent, step = pilot.intent, pilot.flight.step if pilot.flight else None
        return Health(
            pilot.state,
            pilot.reason,
            camera,
            model if self._has_model else ModelStatus.MISSING,
            steering=pilot.settings.steering,
            avoiding=pilot.is_avoiding,
            calibrated=self._calibrated,
            autopilot_ready=pilot.airframe.stops_without_us,
            file_source=self._file_source,
            flight_was_steered=pilot.progress is not None,
            restarted=pilot.authority is Authority.RESTARTED,
            loop_hz=watchdog.loop_hz(now_s),
            latency_s=watchdog.latency_s,
            item=step.item if step else 0,
            velocity_ned_mps=tuple(intent.velocity_mps.tolist()),
            speed_cap_mps=pilot.settings.speed_cap_mps,
            tallest_obstacle_m=pilot.settings.tallest_obstacle_m,
            landmark_fix=watchdog.newest.landmark_fix if now_s - watchdog.newest.captured_s < _FIX_FRESH_S else None,
        )

    def _on_autopilot(self, beat: mav.MAVLink_heartbeat_message, now_s: float) -> None:
        endpoint, source = self.endpoint, source_of(beat)
        is_new = source.system not in self._autopilots
        self._autopilots.add(source.system)
        if endpoint.target is None:
            if is_new and len(self._autopilots) > 1 and self._system is None:
                _log.error("Several autopilots are heard. Name this aircraft's with the setting `system`")
            self._roll_call_ends_s = min(self._roll_call_ends_s, now_s + _ROLL_CALL_S)
            alone = self._system is None and len(self._autopilots) == 1 and now_s >= self._roll_call_ends_s
            if alone or source.system == self._system:
                endpoint.target, endpoint.address = source, Address(source.system, COMPANION)
                endpoint.encoder = Encoder(endpoint.address)
                endpoint.run("Message rates", lambda channel: keep_rates(channel, self.telemetry))
                endpoint.run("Mode watch", poll_heartbeat)
                endpoint.run("Airframe", self._airframe_reader.read)
                endpoint.run("Safety settings", self._airframe_reader.watch_safety)
                endpoint.run("Return height", self._return_guard.run)
                if is_armed(beat):
                    self.pilot.find_armed(self._inherited.progress)
                    if self._inherited.steering:
                        self.parameters.turn_steering_on()
        if source == endpoint.target:
            endpoint.autopilot = autopilot_of(beat)

    def _on_request(self, message: Message, now_s: float) -> None:
        if is_throttle_request(message):
            self._reporter.throttled_until_s = now_s + THROTTLE_S * (not self.telemetry.armed)
        elif (bytes_per_s := requested_limit(message)) is not None:
            self.downlink.limit(bytes_per_s, now_s)
        elif about_fire := SightingCommand.from_message(message):
            self.fire_alarms.on_command(about_fire, now_s)
        elif not isinstance(message, _COMMANDS):
            try:
                self.parameters.on_message(message)
            except EmberwingError as error:
                self.downlink.say(str(error))
        elif message.command in COMMANDS:
            self._commands.on_command(message, now_s)
        else:
            wants_beat = (message.command, message.param1) == (
                mav.MAV_CMD_REQUEST_MESSAGE,
                mav.MAVLINK_MSG_ID_HEARTBEAT,
            )
            result = mav.MAV_RESULT_ACCEPTED if wants_beat else mav.MAV_RESULT_UNSUPPORTED
            self.downlink.send(mav.MAVLink_command_ack_message(message.command, result, 0, 0, *source_of(message)))
            if wants_beat:
                self.downlink.send(self._heartbeat())

    @staticmethod
    def _heartbeat() -> Message:
        kind = mav.MAV_TYPE_ONBOARD_CONTROLLER
        return mav.MAVLink_heartbeat_message(kind, mav.MAV_AUTOPILOT_INVALID, 0, 0, mav.MAV_STATE_ACTIVE, 3)


def _setpoint_message(setpoint: Setpoint, target: Address, now_s: float) -> Message:
    north_mps, east_mps, down_mps = setpoint.velocity_mps.tolist()
    # Without a yaw, ArduCopter would turn to face its drift. A yaw rate of zero holds the heading.
    ignored = _VELOCITY_ONLY & ~(_NO_YAW_RATE if setpoint.yaw_rad is None else _NO_YAW)
    return mav.MAVLink_set_position_target_local_ned_message(
        int(now_s * 1000) % 2**32, *target, mav.MAV_FRAME_LOCAL_NED, ignored,
        0, 0, 0, north_mps, east_mps, down_mps, 0, 0, 0, setpoint.yaw_rad or 0.0, 0,
    )  # fmt: skip
