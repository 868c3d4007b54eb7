"""What the aircraft should do this instant."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any, Callable, Sequence

from onboard.dialect import mav
from onboard.errors import EmberwingError
from onboard.geo.vectors import bearing_of, length, level_length, vector
from onboard.guidance import authority
from onboard.guidance.airframe import Airframe
from onboard.guidance.airframe_reader import AirframeReader
from onboard.guidance.authority import Authority, Inputs
from onboard.guidance.executor import MissionExecutor
from onboard.guidance.flight_area import FlightArea
from onboard.guidance.flight_record import Progress
from onboard.guidance.parameters import ParameterServer
from onboard.guidance.route import LiftOff, Route, Step, Touchdown, Wait
from onboard.guidance.settings import GuidanceSettings
from onboard.guidance.telemetry import Telemetry
from onboard.guidance.watchdog import Observation, Watchdog
from onboard.link.commands import command, set_mode
from onboard.link.endpoint import Endpoint
from onboard.link.jobs import Channel, Job, Procedure
from onboard.link.missions.items import MissionItem
from onboard.mapping.obstacle_map import ObstacleMap
from onboard.mapping.tracked import TrackedObstacle
from onboard.mission.fence import Fence
from onboard.mission.items import pass_on
from onboard.planning.leg import Leg
from onboard.planning.navigator import Hindrance, Navigator, Setpoint
from onboard.planning.planner import Goal, brake, choose_velocity
from onboard.planning.surroundings import Surroundings
from onboard.reports.health import CameraStatus, GuidanceState, ModelStatus, Reason

RETURN_WHEN_BLOCKED_S = 45.0
_RECOVERY_S = 1.0  # of usable input, before flying on after a fault
_AIRBORNE_M = 2.0
_LIFT_OFF_S = 15.0
_STEPS_PER_TICK = 10
_LONGEST_STEP_S = 0.25  # a pause does not count as waiting
_TOUCHDOWN_MPS = 0.5
_UNDER_WAY_MPS = 0.5

_FAULTS = {
    CameraStatus.LOST: Reason.CAMERA_LOST,
    CameraStatus.FROZEN: Reason.CAMERA_FROZEN,
    CameraStatus.BLACK: Reason.CAMERA_BLACK,
    CameraStatus.LATE: Reason.CAMERA_LATE,
}
_NOT_IN_COMMAND = {
    Authority.AUTOPILOT_LANDING: (GuidanceState.LANDING, Reason.NONE),
    Authority.LANDED: (GuidanceState.FINISHED, Reason.NONE),
    Authority.PILOT_HAS_CONTROL: (GuidanceState.PILOT_HAS_CONTROL, Reason.MODE_CHANGED),
    Authority.COMMAND_FAILED: (GuidanceState.PILOT_HAS_CONTROL, Reason.COMMAND_FAILED),
}


class Pilot:
    """Each step gathers the inputs, lets `authority.update` decide, and acts on that. It never arms.

    Its attributes are for others to read, never to write.
    """

    def __init__(
        self,
        endpoint: Endpoint,
        telemetry: Telemetry,
        parameters: ParameterServer,
        airframe_reader: AirframeReader,
        unfit: Reason,
        say: Callable[[str], None],
    ) -> None:
        """`unfit` is why this camera and model may never steer, if there is a reason."""
        self.authority = Authority.STANDING_BY
        self.state, self.reason = GuidanceState.WATCHING, Reason.NONE  # what the ground is told
        self.intent = Setpoint()  # what it commands, or would
        self.flight: MissionExecutor | None = None
        self.area: FlightArea | None = None
        self.watchdog = Watchdog()
        self.map = ObstacleMap()
        self._endpoint, self._telemetry, self._unfit, self._say = endpoint, telemetry, unfit, say
        self._parameters, self._airframe_reader = parameters, airframe_reader
        self._blocked_s = 0.0
        self._navigator = Navigator()
        self._limits = self.airframe.limits
        self._job: Job[Any] | None = None  # our own command to the autopilot: a take-off or a mode change
        self._fault, self._fault_s = Reason.NONE, -math.inf
        self._lifting_s: float | None = None
        self._flown_s = 0.0
        self._was_armed = False
        self._inherited: Progress | None = None
        self._shown_item = 0

    @property
    def settings(self) -> GuidanceSettings:
        return self._parameters.settings

    @property
    def airframe(self) -> Airframe:
        return self._airframe_reader.airframe

    @property
    def progress(self) -> Progress | None:
        """Where Resume would carry on."""
        return self.flight.progress if self.flight else self._inherited

    @property
    def is_avoiding(self) -> bool:
        """Whether it steers on fresh pictures at this moment."""
        return self.authority is Authority.STEERING and self.state is not GuidanceState.LANDING

    @property
    def decision(self) -> str:
        """One line for the recording."""
        speed_mps, bearing_rad = level_length(self.intent.velocity_mps), bearing_of(self.intent.velocity_mps)
        line = f"{self.state.label}: {speed_mps:.1f} m/s to {math.degrees(bearing_rad) % 360:.0f}°"
        return f"{line}; {self.reason.text}" if self.reason else line

    def see(self, observation: Observation, now_s: float) -> None:
        self.watchdog.end_frame(observation, now_s)
        if observation.is_usable and observation.depth is not None:
            named = [each for each in observation.objects if each.label not in self.settings.ignored_classes]
            self.map.update(observation.depth, named, self.settings.sight_range_m)

    def keep_out_of(self, fires: Sequence[TrackedObstacle]) -> None:
        self.map.fires = fires

    def objection(self, now_s: float) -> Reason:
        """Why it could not fly now."""
        camera, model = self.watchdog.status(now_s)
        checks = (
            (not self._telemetry.is_alive(now_s), Reason.NO_AUTOPILOT),
            (self._unfit is not Reason.NONE, self._unfit),
            (not self.airframe.stops_without_us, Reason.AUTOPILOT_NOT_SET_UP),
            (camera is not CameraStatus.OK, _FAULTS.get(camera, Reason.NONE)),
            (model is ModelStatus.SLOW, Reason.DETECTOR_SLOW),
            (model is ModelStatus.FAILED, Reason.DETECTOR_FAILED),
            (not self._telemetry.has_attitude(now_s), Reason.ATTITUDE_STALE),
            (not self._telemetry.has_position(now_s), Reason.POSITION_STALE),
        )
        return next((reason for applies, reason in checks if applies), Reason.NONE)

    def find_armed(self, progress: Progress | None) -> None:
        """The program has started during a flight, of which an earlier one may have left its progress."""
        self.authority, self._was_armed, self._inherited = Authority.RESTARTED, True, progress

    def take_command(self, flight: MissionExecutor, area: FlightArea, now_s: float) -> None:
        """The autopilot is already in its guided mode."""
        self._cancel_job()
        if not self.authority.in_command:
            # ArduCopter, too, reads its limits only as the mode begins.
            self._limits = self.airframe.limits
        self.flight, self.area, self._lifting_s, self._fault_s = flight, area, None, -math.inf
        self._shown_item, self._blocked_s = 0, 0.0
        self._navigator.begin_leg()
        self._update_authority(now_s, engage=True)

    def step(self, now_s: float, preparing: bool) -> Setpoint | None:
        """The setpoint to send, if any. `preparing` says that a command from the operator is being checked."""
        objection = self.objection(now_s)
        if objection is not Reason.NONE:
            self._fault, self._fault_s = objection, now_s
        self._update_authority(now_s)
        around = self._surroundings(now_s)
        if not self.authority.in_command:
            self.state, self.reason = self._state_out_of_command(objection, preparing)
            self.intent = _advice(around)
            return Setpoint() if preparing and self._endpoint.autopilot.setpoints_before_guided_s else None
        if self.authority is Authority.STEERING and self.flight and around:
            setpoint = self._fly(self.flight, around)
        else:
            setpoint = self._brake(around)
        self.intent = setpoint or Setpoint()
        return setpoint

    def _update_authority(self, now_s: float, engage: bool = False) -> None:
        telemetry, autopilot = self._telemetry, self._endpoint.autopilot
        step = self.flight.step if self.flight else None
        failure = self._command_failure(now_s)
        inputs = Inputs(
            engage=engage,
            arming_changed=telemetry.armed != self._was_armed,
            in_guided_mode=telemetry.mode == autopilot.guided_mode,
            in_land_mode=telemetry.mode == autopilot.land_mode,
            steering_on=self.settings.steering,
            at_final_landing=step is not None and step.action == Touchdown(ends_flight=True),
            command_failed=bool(failure),
            input_fault=now_s - self._fault_s < _RECOVERY_S,
        )
        self.authority, request_hold = authority.update(self.authority, inputs)
        if inputs.arming_changed:
            self._was_armed, self.flight, self.area, self._inherited = telemetry.armed, None, None, None
            # Whoever carried the aircraft out has walked away since.
            self.map = ObstacleMap()
        if inputs.arming_changed or not inputs.in_guided_mode:
            self._cancel_job()
        if request_hold:
            self._say(failure)
            self._run(lambda channel: set_mode(channel, channel.autopilot.hold_mode))

    def _command_failure(self, now_s: float) -> str:
        if self._job and self._job.done and self._job.future.exception():
            return str(self._job.future.exception())
        if self._lifting_s is not None and now_s - self._lifting_s > _LIFT_OFF_S:
            return "the aircraft did not leave the ground"
        return ""

    def _state_out_of_command(self, objection: Reason, preparing: bool) -> tuple[GuidanceState, Reason]:
        if not self.settings.steering:
            return GuidanceState.WATCHING, objection
        if preparing:
            return GuidanceState.STARTING, objection
        return _NOT_IN_COMMAND.get(self.authority, (GuidanceState.READY, objection))

    def _run(self, procedure: Callable[[Channel], Procedure[Any]]) -> None:
        self._cancel_job()
        self._job = self._endpoint.run("Guidance", procedure)

    def _cancel_job(self) -> None:
        if self._job:
            self._job.cancel()
        self._job = None

    def _surroundings(self, now_s: float) -> Surroundings | None:
        motion = self._telemetry.motion_at(now_s)
        if motion is None:
            return None
        limits = self._limits if self.authority.in_command else self.airframe.limits
        fence = self.area.fence if self.area else Fence()
        return Surroundings(now_s, motion, self.map, fence, limits, self.settings.sight_range_m)

    def _brake(self, around: Surroundings | None) -> Setpoint:
        self.state, self.reason, self._lifting_s = GuidanceState.BRAKING, self._fault, None
        return Setpoint(brake(around, self.intent.velocity_mps)) if around else Setpoint()

    def _fly(self, flight: MissionExecutor, around: Surroundings) -> Setpoint | None:
        elapsed_s, self._flown_s = min(around.now_s - self._flown_s, _LONGEST_STEP_S), around.now_s
        last_reason, self.reason = self.reason, Reason.NONE
        for _ in range(_STEPS_PER_TICK):
            step = flight.step
            if step is None or not self._is_done(step, flight, around):
                break
            flight.advance(around.motion)
            self._blocked_s = 0.0
            self._navigator.begin_leg()
        step = flight.step
        action = step.action if step else None
        flight.wait(elapsed_s)
        if isinstance(action, LiftOff):
            self.state = GuidanceState.TAKING_OFF
            return self._lift_off(action, around.now_s)
        if isinstance(action, Touchdown):
            self.state = GuidanceState.LANDING
            return self._touch_down(action)
        if step and isinstance(action, Leg):
            self.state = GuidanceState.RETURNING if step.homeward else GuidanceState.FLYING
            self._show_item(step.item)
            leg = self._capped(action, flight)
        else:
            self.state = GuidanceState.HOLDING if step else GuidanceState.FINISHED
            if self._telemetry.landed:
                return Setpoint(vector(down=_TOUCHDOWN_MPS))
            leg = self._capped(flight.spot, None)
        setpoint = self._navigator.steer(around, leg)
        self._report_hindrance(last_reason)
        if self.state is GuidanceState.BLOCKED:
            self._blocked_s += elapsed_s
        elif length(around.motion.velocity_mps) > _UNDER_WAY_MPS:  # Only trying again does not start the wait afresh.
            self._blocked_s = 0.0
        if step and self.area and self._blocked_s > RETURN_WHEN_BLOCKED_S and not step.homeward:
            self._return_home(self.area, around)
        return setpoint

    def _report_hindrance(self, last_reason: Reason) -> None:
        hindrance = self._navigator.hindrance
        if hindrance is Hindrance.NO_WAY:
            self.state, self.reason = GuidanceState.BLOCKED, Reason.NO_WAY_THROUGH
        elif hindrance is Hindrance.LANDING_PLACE_BLOCKED:
            self.state, self.reason = GuidanceState.BLOCKED, Reason.LANDING_PLACE_BLOCKED
        elif hindrance is Hindrance.POOR_VISIBILITY:
            cause = self.watchdog.newest.poor_visibility
            # Glare is still the cause while the camera has turned away from it.
            self.reason = last_reason if last_reason is Reason.GLARE and cause is Reason.LOW_CONTRAST else cause
        elif self._navigator.lands_elsewhere:
            self.reason = Reason.LANDING_ELSEWHERE

    def _return_home(self, area: FlightArea, around: Surroundings) -> None:
        """Hovering on would end with an empty battery."""
        self._say("The way stays blocked, so the aircraft returns.")
        steps = Route(area, around.motion.position_m, around.motion.yaw_rad).homeward()
        self.flight, self._blocked_s = MissionExecutor(steps, Progress(None), around.motion), 0.0
        self._navigator.begin_leg()

    def _show_item(self, number: int) -> None:
        """Whoever then switches to the autopilot's own mission mode carries on from here, and not from the start."""
        target = self._endpoint.target
        if target and number not in (0, self._shown_item) and self._endpoint.autopilot.rewinds_mission_on_disarm:
            self._shown_item = number
            self._endpoint.send(mav.MAVLink_mission_set_current_message(*target, number))

    def _capped(self, leg: Leg, flight: MissionExecutor | None) -> Leg:
        cap_mps = self.settings.speed_cap_mps
        return replace(
            leg,
            speed_mps=min(leg.speed_mps, cap_mps),
            end_speed_mps=min(flight.end_speed_mps(self._limits), cap_mps) if flight else 0.0,
            climb_mps=min(leg.climb_mps, cap_mps),
            descent_mps=min(leg.descent_mps, cap_mps),
        )

    def _is_done(self, step: Step, flight: MissionExecutor, around: Surroundings) -> bool:
        action = step.action
        if isinstance(action, Leg) and action.for_s is not None:
            return not flight.waited_s < action.for_s
        if isinstance(action, Leg):
            # Ground that is higher than home ends a descent early.
            touched = action.lands and bool(self._telemetry.landed)
            return touched or self._navigator.has_arrived(around, self._capped(action, flight))
        if isinstance(action, Wait):
            return flight.waited_s >= action.duration_s
        if isinstance(action, LiftOff):
            done = not self._telemetry.landed and around.motion.height_m > min(_AIRBORNE_M, action.height_m - 0.5)
            if done:
                self._cancel_job()
                self._lifting_s = None
            return done
        if isinstance(action, Touchdown):
            return not action.ends_flight and bool(self._telemetry.landed)
        if isinstance(action, MissionItem):
            self._endpoint.run(action.name, lambda channel: self._pass_on(channel, step.item, action))
        return True

    def _lift_off(self, action: LiftOff, now_s: float) -> Setpoint | None:
        if self._lifting_s is None:
            self._lifting_s = now_s
            self._cancel_job()
            if self._telemetry.landed and not self._endpoint.autopilot.takes_off_on_setpoint:
                takeoff = (mav.MAV_CMD_NAV_TAKEOFF, 0, 0, 0, 0, 0, 0, action.height_m)
                self._run(lambda channel: command(channel, *takeoff, what="Take-off"))
        # A setpoint would end the autopilot's own take-off.
        return None if self._job else Setpoint(vector(down=-1.0))

    def _touch_down(self, action: Touchdown) -> Setpoint:
        if not action.ends_flight:
            # The autopilot's own landing would disarm, and guidance never arms.
            return Setpoint(vector(down=_TOUCHDOWN_MPS))
        if self._job is None:
            self._run(lambda channel: set_mode(channel, channel.autopilot.land_mode))
        return Setpoint()

    def _pass_on(self, channel: Channel, number: int, item: MissionItem) -> Procedure[None]:
        try:
            yield from pass_on(channel, number, item, self._telemetry.home_amsl_m)
        except EmberwingError as error:
            self._say(str(error))


def _advice(around: Surroundings | None) -> Setpoint:
    """What guidance would make of the present velocity, for the operator to see while it only watches."""
    if around is None or (speed_mps := around.motion.ground_speed_mps) <= 0.5:
        return Setpoint()
    velocity_mps = around.motion.velocity_mps
    return Setpoint(choose_velocity(around, Goal(bearing_of(velocity_mps), 0.0, speed_mps), velocity_mps).velocity_mps)
