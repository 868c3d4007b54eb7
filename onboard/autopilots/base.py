"""All in which autopilots differ. The defaults follow the MAVLink guide, for one that we can watch but not fly."""

from __future__ import annotations

import math
import re
from typing import Mapping, NamedTuple

from onboard.autopilots.firmware import Firmware
from onboard.dialect import mav

SETPOINT_TIMEOUT_S = 0.5
Values = Mapping[str, float]  # parameters by name


class RallyRules(NamedTuple):
    reach_m: float = math.inf
    includes_home: bool = True
    height_is_ground: bool = False  # otherwise a point's height is that of the flight to it


BASIC_FENCE_QUANTITIES = ("fence_on", "fence_kinds", "fence_radius_m", "fence_ceiling_m")  # older firmware has no more
FENCE_QUANTITIES = ("fence_on_in_flight", "fence_floor_m", *BASIC_FENCE_QUANTITIES)


class FenceLimits(NamedTuple):
    """What the parameters add to the fence's zones."""

    enabled: bool = False
    zones_enabled: bool = False
    radius_m: float = math.inf
    ceiling_m: float = math.inf
    floor_m: float = -math.inf

    def __str__(self) -> str:
        """Empty where there is none of the three."""
        limits = (("radius", self.radius_m), ("ceiling", self.ceiling_m), ("floor", self.floor_m))
        return ", ".join(f"{name} {limit_m:g} m" for name, limit_m in limits if math.isfinite(limit_m))


class MissionRules(NamedTuple):
    """The defaults are ArduCopter's, with its default parameters."""

    takes_off_after_landing: bool = False
    takes_off_after_return: bool = True
    restores_default_speed: bool = False  # on a speed that is not above zero; otherwise that item does nothing
    has_vertical_speeds: bool = True  # otherwise a speed of any type is the level one


def stored_fields(commands_by_rule: Mapping[str, tuple[int, ...]]) -> dict[int, str]:
    """What an autopilot keeps of each command's seven parameters. Other commands come back as they were sent.

    A letter each: a float, an integer, - for nothing, a boolean, a sign, centimetres, turns, a radius or a yaw.
    """
    return {command: rule for rule, commands in commands_by_rule.items() for command in commands}


class Autopilot:
    name = "an unknown autopilot"
    family = "This autopilot"  # the subject of a sentence about it

    modes: Mapping[str, int] = {}  # each one's `custom_mode`
    mission_mode = guided_mode = hold_mode = ""
    return_mode, land_mode = "RTL", "LAND"
    arming_mode = ""  # arms without a transmitter, and keeps the aircraft on the ground

    # Each quantity under its names, the oldest first, with the factor to SI units. A vehicle has one name at most.
    parameter_names: Mapping[str, Mapping[str, float]] = {}
    station_parameter_names: Mapping[str, Mapping[str, float]] = {}  # the same, for what the Jetson need not read
    safety_parameter_names: tuple[str, ...] = ()  # those that `missing_safety` looks at

    # The link
    packs_parameters_bytewise = True  # an integer's bytes are copied into the float field; otherwise it is converted
    saves_parameters_within_s = 0.0  # which a reboot must wait for
    # Those that its hash of the whole set leaves out, because it changes them itself. None if it has no such hash.
    volatile_parameters: re.Pattern[str] | None = None
    descriptions_file = ""  # where its firmware keeps the parameters' descriptions, for MAVFTP
    accepts_signing_key = False
    rc_overrides_feed_link_failsafe = False  # as the station's heartbeat does
    status_rates_hz: Mapping[int, float] = {mav.MAVLINK_MSG_ID_ESTIMATOR_STATUS: 1.0}  # beside the common messages
    first_log_number, log_suffix = 0, ".bin"
    has_motor_range_parameters = False  # that say which pulses are idle and full throttle

    # Missions
    mission_start_also_arms = False
    most_jump_repeats = -1  # for ever
    takes_off_only_first = False  # refuses a take-off item after a waypoint, but climbs to any item from the ground
    keeps_home_in_mission = False  # as item 0
    has_mission_files = False  # over MAVFTP
    writes_fence_files_since = Firmware(0, 0)  # before, a fence or rally file is taken for the mission
    has_new_region_items_since = Firmware(0, 0)  # before, DO_SET_ROI does the work of both of them
    mission_download_window = 1  # how many items may be asked for at once
    waits_for_mission_ack = False  # and begins no other transfer until it has come
    refused_commands: tuple[int, ...] = ()
    takes_terrain_heights = True
    commands_needing_position: tuple[int, ...] = ()  # for which 0, 0 does not mean "here"
    stores_items_packed = False  # which keeps no NaN, no autocontinue flag, and a frame only with a height
    stored_fields: Mapping[int, str] = {}

    # Guidance
    setpoints_before_guided_s = 0.0  # how long they must flow before the guided mode is accepted
    holds_in_failsafe_without_setpoints = False  # that failsafe ends once they flow again
    takes_off_on_setpoint = False  # otherwise on a command, which any setpoint would end
    heartbeat_rate_is_fixed = False
    rewinds_mission_on_disarm = False
    unwanted_companion_streams: tuple[int, ...] = ()
    camera_is_own_component = False
    region_height_is_above_sea = False  # in a command, which has no frame; otherwise it is above home

    def mode_name(self, custom_mode: int) -> str:
        return next((name for name, number in self.modes.items() if number == custom_mode), f"MODE {custom_mode}")

    def set_mode_params(self, name: str) -> tuple[float, ...]:
        return mav.MAV_MODE_FLAG_CUSTOM_MODE_ENABLED, self.modes[name]

    def descriptions_urls(self, firmware: Firmware) -> list[str]:
        """Where the parameters' descriptions may be published, the best first."""
        return []

    def quantities(self, values: Values) -> dict[str, float]:
        """In SI units. Zero means "off" or "use the default" in all of them, so it is left out."""
        return {
            quantity: values[name] * factor
            for quantity, names in {**self.parameter_names, **self.station_parameter_names}.items()
            for name, factor in names.items()
            if 0 < values.get(name, 0) < math.inf
        }

    def names_of(self, *quantities: str) -> list[str]:
        names = {**self.parameter_names, **self.station_parameter_names}
        return [name for quantity in quantities for name in names.get(quantity, ())]

    def spellings(self, quantity: str, value: float) -> dict[str, float]:
        """The quantity under each of its names, in that name's unit. Units smaller than SI's are stored whole."""
        names = self.parameter_names[quantity].items()
        return {name: value / factor if factor >= 1 else round(value / factor) for name, factor in names}

    def missing_safety(self, values: Values) -> dict[str, float]:
        """The parameters that must change, and to what, so that the aircraft stops if the Jetson's setpoints do."""
        return {}

    def rally_rules(self, values: Values) -> RallyRules:
        return RallyRules()

    def return_changes(self, values: Values, height_m: float, distance_m: float) -> dict[str, float]:
        """The parameters that must change, and to what, for a return from this far away to fly this high."""
        known, changes = self.quantities(values), {}
        if known.get("return_height_m", 0.0) < height_m:
            spellings = self.spellings("return_height_m", height_m)
            changes = {name: value for name, value in spellings.items() if name in values}
        if "return_cone" in known and self.cone_height_m(known["return_cone"], distance_m) < height_m:
            changes.update(self.spellings("return_cone", 0.0))
        return changes

    def cone_height_m(self, cone: float, distance_m: float) -> float:
        """The least height to which the parameter "return_cone" may limit a return from this far away."""
        return 0.0

    def return_slope(self, values: Values) -> float:
        """A return climbs at most this much for each metre of its way. PX4's cone ends a few metres from home."""
        return math.inf

    def fence_limits(self, values: Values) -> FenceLimits:
        return FenceLimits()

    def mission_rules(self, values: Values) -> MissionRules:
        return MissionRules()
