"""What a plan is checked against: the operator's limits, and what a connected aircraft adds to them."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from app.folders import config_dir
from app.maps.settings import read_settings, write_settings
from app.maps.terrain.model import terrain_model
from app.mission.estimate import Limits
from app.mission.plan import Plan
from app.vehicle.avoidance import AvoidanceStatus
from onboard.autopilots.base import BASIC_FENCE_QUANTITIES, FENCE_QUANTITIES, Autopilot
from onboard.autopilots.kinds import ARDUCOPTER
from onboard.dialect import mav
from onboard.geo.frames import distance_m
from onboard.link.commands import command_long
from onboard.link.jobs import Channel, Procedure, is_reply
from onboard.link.missions.items import MissionItem
from onboard.link.parameters.protocol import read_parameters
from onboard.link.parameters.values import decode_value

OWN_LIMITS = ("speed_mps", "ceiling_m", "endurance_min")
_RETURN = ("return_height_m", "return_cone", "return_type", "rally_reach_m", "rally_includes_home")
_SPEEDS = ("cruise_mps", "climb_mps", "descent_mps")
_QUANTITIES = (*_SPEEDS, *_RETURN, "mission_options", *FENCE_QUANTITIES)
SAME_FIELD_M = 2000
_ASKING_S = 0.5
_JETSON_REPORTS_S = 1.5


class Aircraft(NamedTuple):
    home: MissionItem | None = None
    battery_percent: int | None = None
    parameters: Mapping[str, float] = {}
    autopilot: Autopilot = ARDUCOPTER
    is_steered: bool = False


def saved_limits(waits: bool = True) -> Limits:
    """`waits` is whether a look-up of the terrain may wait for the disk and the network."""
    saved = read_settings(config_dir() / "planning.json")
    own = {name: saved[name] for name in OWN_LIMITS if isinstance(saved.get(name), int | float) and saved[name] > 0}
    return Limits(**own)._replace(terrain=terrain_model() if waits else terrain_model().at_hand)


def save_limits(limits: Limits) -> None:
    write_settings(config_dir() / "planning.json", {name: getattr(limits, name) for name in OWN_LIMITS})


def as_flown_by(aircraft: Aircraft, plan: Plan, limits: Limits) -> tuple[Plan, Limits]:
    """The plan from the aircraft's real home, under its real speed, geofence and charge."""
    autopilot, values = aircraft.autopilot, aircraft.parameters
    known, fence = autopilot.quantities(values), autopilot.fence_limits(values)
    returns_level = any(values.get(name) == 0 for name in autopilot.names_of("return_height_m"))
    limits = limits._replace(
        speed_mps=known.get("cruise_mps", limits.speed_mps),
        return_height_m=0.0 if returns_level else known.get("return_height_m", limits.return_height_m),
        return_slope=autopilot.return_slope(values),
        climb_mps=known.get("climb_mps", limits.climb_mps),
        descent_mps=known.get("descent_mps", limits.descent_mps),
        rally=autopilot.rally_rules(values) if values else limits.rally,
        fence=fence,
        charge=1 if aircraft.battery_percent is None else aircraft.battery_percent / 100,
        fence_is_off=not fence.zones_enabled and any(name in values for name in autopilot.names_of("fence_on")),
        rules=autopilot.mission_rules(values),
        is_steered=aircraft.is_steered,
    )
    home = aircraft.home.position if aircraft.home else None
    if home is None or plan.start is None:
        return plan, limits
    if distance_m(home, plan.start) > SAME_FIELD_M:
        return plan, limits._replace(aircraft=home)
    return replace(plan, home=aircraft.home), limits


def parameter_names(autopilot: Autopilot) -> list[str]:
    """Those that the checks look at. A vehicle lacks some, but always has the last."""
    return autopilot.names_of(*_QUANTITIES)


def ask_briefly(channel: Channel, avoidance: AvoidanceStatus) -> Procedure[dict[str, float]]:
    """For a command with no telemetry: asks for home, battery and the parameters, and insists on the geofence."""
    autopilot = channel.autopilot
    for message_id in (mav.MAVLINK_MSG_ID_HOME_POSITION, mav.MAVLINK_MSG_ID_SYS_STATUS):
        channel.send(command_long(channel.target, mav.MAV_CMD_REQUEST_MESSAGE, message_id))
    names = [*autopilot.safety_parameter_names, *parameter_names(autopilot)]
    for name in names:
        channel.send(mav.MAVLink_param_request_read_message(*channel.target, name.encode(), -1))
    values: dict[str, float] = {}
    deadline_s = channel.now_s + _ASKING_S + channel.backlog_s
    while channel.now_s < deadline_s and names and names[-1] not in values:
        message = yield deadline_s
        if isinstance(message, mav.MAVLink_param_value_message) and is_reply(channel, message):
            parameter = decode_value(message, autopilot.packs_parameters_bytewise)
            values.update({parameter.name: parameter.value} if parameter else {})
    # A lost answer must not hide the geofence.
    if missing := [name for name in autopilot.names_of(*BASIC_FENCE_QUANTITIES) if name not in values]:
        values |= {name: each.value for name, each in (yield from read_parameters(channel, missing)).items()}
    # Only an aircraft that is set up for steering is worth the wait for its Jetson.
    deadline_s = channel.now_s + _JETSON_REPORTS_S
    while channel.now_s < deadline_s and avoidance.health is None and not autopilot.missing_safety(values):
        yield deadline_s
    return values
