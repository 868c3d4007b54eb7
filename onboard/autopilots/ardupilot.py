"""ArduPilot, and its copter firmware."""

from __future__ import annotations

import math
from typing import Mapping

from onboard.autopilots.base import (
    SETPOINT_TIMEOUT_S,
    Autopilot,
    FenceLimits,
    MissionRules,
    RallyRules,
    Values,
    stored_fields,
)
from onboard.autopilots.firmware import UNKNOWN_FIRMWARE, Firmware
from onboard.dialect import mav

_PUBLISHED = "https://autotest.ardupilot.org/Parameters"
_NO_VELOCITY_CONTROL = 1 << 5  # of GUID_OPTIONS: level velocity setpoints are ignored
_CONTINUE_AFTER_LANDING = 1 << 2  # of MIS_OPTIONS
_DEFAULT_CONE_SLOPE, _LEAST_CONE_SLOPE = 3.0, 0.5  # a lower RTL_CONE_SLOPE is ignored
_FENCE_CEILING, _FENCE_CIRCLE, _FENCE_ZONES, _FENCE_FLOOR = 1, 2, 4, 8  # of FENCE_TYPE
_STORED_FIELDS = stored_fields(
    {
        "i---ffc": (16, 22, 30, 82, 85, 92, 179, 195, 201),
        "--i-ffc": (17,),
        "t-rbffc": (18,),
        "i-sbffc": (19,),
        "i--sffc": (21,),
        "-i-bffc": (31,),
        "----ffc": (84, 188, 189, 191),
        "c---ffc": (94,),
        "-------": (20,),
        "i------": (193, 194, 197, 207, 208, 210, 212, 215, 216, 600, 2001, 2500, 2501, 3000),
        "f------": (112, 114),
        "ii-----": (177, 181, 183, 211, 218, 601),
        "if-----": (531, 532),
        "iif----": (182,),
        "iii----": (534,),
        "iff----": (178,),
        "iiif---": (184,),
        "fiii---": (93,),
        "ffii---": (115,),
        "f-i----": (206,),
        "fff---2": (205,),
        "iiiiii-": (203,),
        "iiiiiif": (202,),
        "ifff---": (217, 222),
        "ifii---": (2000,),
        "iiff---": (42600,),
        "iiiii-i": (1000,),
        "i---ff-": (5001, 5002),
        "f---ff-": (5003, 5004),
        "----ff-": (5000,),
        "----ffi": (5100,),
    }
)


class ArduPilot(Autopilot):
    """Planes, rovers and subs number their modes differently: Copter's RTL is a plane's FBWB."""

    name = "an ArduPilot that is no copter"
    family = "ArduPilot"

    packs_parameters_bytewise = False
    accepts_signing_key = True
    rc_overrides_feed_link_failsafe = True
    status_rates_hz: Mapping[int, float] = {
        mav.MAVLINK_MSG_ID_EKF_STATUS_REPORT: 1.0,
        mav.MAVLINK_MSG_ID_RAW_IMU: 1.0,
        mav.MAVLINK_MSG_ID_WIND: 0.2,
    }
    first_log_number = 1
    has_motor_range_parameters = True

    keeps_home_in_mission = True
    has_mission_files = True
    writes_fence_files_since = Firmware(4, 5)
    has_new_region_items_since = Firmware(4, 7, is_release=False)
    mission_download_window = 8
    refused_commands = (mav.MAV_CMD_SET_CAMERA_MODE, 196, 214, 260, 1001, 4501)
    stores_items_packed = True
    stored_fields = _STORED_FIELDS


class ArduCopter(ArduPilot):
    name = "ArduCopter"

    modes: Mapping[str, int] = {
        entry.name[len("COPTER_MODE_") :]: number
        for number, entry in mav.enums["COPTER_MODE"].items()
        if not entry.name.endswith("ENUM_END")
    }
    mission_mode, guided_mode, hold_mode, arming_mode = "AUTO", "GUIDED", "BRAKE", "GUIDED"

    # Version 4.7 renames some and changes their units.
    parameter_names: Mapping[str, Mapping[str, float]] = {
        "accel_mps2": {"WPNAV_ACCEL": 0.01, "WP_ACC": 1},
        "jerk_mps3": {"PSC_JERK_XY": 1, "PSC_NE_JERK": 1},
        "lean_deg": {"ANGLE_MAX": 0.01, "ATC_ANGLE_MAX": 1},
        "cruise_mps": {"WPNAV_SPEED": 0.01, "WP_SPD": 1},
        "climb_mps": {"WPNAV_SPEED_UP": 0.01, "WP_SPD_UP": 1},
        "descent_mps": {"WPNAV_SPEED_DN": 0.01, "WP_SPD_DN": 1},
        "mission_options": {"MIS_OPTIONS": 1},
        "return_mps": {"RTL_SPEED": 0.01, "RTL_SPEED_MS": 1},
        "return_height_m": {"RTL_ALT": 0.01, "RTL_ALT_M": 1},
        "return_cone": {"RTL_CONE_SLOPE": 1},
        "rally_reach_m": {"RALLY_LIMIT_KM": 1000},
        "rally_includes_home": {"RALLY_INCL_HOME": 1},
        "fence_on": {"FENCE_ENABLE": 1},
        "fence_on_in_flight": {"FENCE_AUTOENABLE": 1},
        "fence_floor_m": {"FENCE_ALT_MIN": 1},
        "fence_kinds": {"FENCE_TYPE": 1},
        "fence_radius_m": {"FENCE_RADIUS": 1},
        "fence_ceiling_m": {"FENCE_ALT_MAX": 1},
    }
    station_parameter_names: Mapping[str, Mapping[str, float]] = {
        "return_hover_s": {"RTL_LOIT_TIME": 0.001},
        "landing_mps": {"LAND_SPEED": 0.01, "LAND_SPD_MS": 1},
        "landing_from_m": {"LAND_ALT_LOW": 0.01, "LAND_ALT_LOW_M": 1},
        "capacity_mah": {"BATT_CAPACITY": 1},
        "reserve_mah": {"BATT_LOW_MAH": 1},
    }
    safety_parameter_names = ("GUID_TIMEOUT", "GUID_OPTIONS")

    rewinds_mission_on_disarm = True

    def descriptions_urls(self, firmware: Firmware) -> list[str]:
        """Not every patch release has its own. Only a build that is no release may be newer than them all."""
        newest = [f"{_PUBLISHED}/ArduCopter/apm.pdef.json"]
        if firmware == UNKNOWN_FIRMWARE:
            return newest
        versions = (Firmware(firmware.major, firmware.minor, patch) for patch in range(firmware.patch, -1, -1))
        releases = [f"{_PUBLISHED}/versioned/Copter/stable-{version}/apm.pdef.xml" for version in versions]
        return releases if firmware.is_release else releases + newest

    def missing_safety(self, values: Values) -> dict[str, float]:
        changes: dict[str, float] = {}
        if not values.get("GUID_TIMEOUT", math.inf) <= SETPOINT_TIMEOUT_S:
            changes["GUID_TIMEOUT"] = SETPOINT_TIMEOUT_S
        if int(values.get("GUID_OPTIONS", 0)) & _NO_VELOCITY_CONTROL:
            changes["GUID_OPTIONS"] = int(values["GUID_OPTIONS"]) & ~_NO_VELOCITY_CONTROL
        return changes

    def rally_rules(self, values: Values) -> RallyRules:
        known = self.quantities(values)
        return RallyRules(known.get("rally_reach_m", math.inf), "rally_includes_home" in known)

    def cone_height_m(self, cone: float, distance_m: float) -> float:
        return cone * distance_m if cone >= _LEAST_CONE_SLOPE else math.inf

    def return_slope(self, values: Values) -> float:
        return self.cone_height_m(values.get("RTL_CONE_SLOPE", _DEFAULT_CONE_SLOPE), 1.0)

    def fence_limits(self, values: Values) -> FenceLimits:
        known = self.quantities(values)
        enabled = "fence_on" in known or "fence_on_in_flight" in known
        kinds = int(known.get("fence_kinds", 0)) if enabled else 0
        return FenceLimits(
            enabled=enabled,
            zones_enabled=bool(kinds & _FENCE_ZONES),
            radius_m=known.get("fence_radius_m", math.inf) if kinds & _FENCE_CIRCLE else math.inf,
            ceiling_m=known.get("fence_ceiling_m", math.inf) if kinds & _FENCE_CEILING else math.inf,
            # Not from `known`, because a floor is usually below home.
            floor_m=values.get("FENCE_ALT_MIN", -math.inf) if kinds & _FENCE_FLOOR else -math.inf,
        )

    def mission_rules(self, values: Values) -> MissionRules:
        options = int(self.quantities(values).get("mission_options", 0))
        return MissionRules(takes_off_after_landing=bool(options & _CONTINUE_AFTER_LANDING))
