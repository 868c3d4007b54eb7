"""The flight that a plan describes, with its jumps followed: where, how high, how far and how long."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from pyproj import Geod

from app.maps.mercator import Points
from app.mission.plan import Plan
from app.mission.profile import Profile
from onboard.autopilots.base import FenceLimits, MissionRules, RallyRules
from onboard.geo.frames import GeoPoint
from onboard.geo.terrain import Terrain
from onboard.mission.altitudes import Altitudes, is_above_terrain
from onboard.mission.interpreter import Action, interpret

_INSTRUCTION_LIMIT = 50_000
_EARTH = Geod(ellps="WGS84")
# ArduCopter's defaults.
_LANDING_MPS, _LANDING_FROM_M, _ACCELERATION_MPS2 = 0.5, 10.0, 2.5
_FOLLOWING_SHARE = 0.8  # of the climb and descent rates; the rest is for catching up
_RETURN_HOVER_S, _TOUCH_DOWN_S = 5.0, 8.0


class Limits(NamedTuple):
    speed_mps: float = 10.0
    """Until the mission sets one."""
    ceiling_m: float = 120.0
    """Above the ground where that is known, and otherwise above home."""
    endurance_min: float = 20.0
    """What a full battery gives, with the reserve already taken off."""
    charge: float = 1.0
    return_height_m: float = 15.0
    fence_is_off: bool = False
    fence: FenceLimits = FenceLimits()
    """What the aircraft's parameters add to the plan's zones."""
    aircraft: GeoPoint | None = None
    """Its home, where that is not at the plan's field."""
    rules: MissionRules = MissionRules()
    is_steered: bool = False
    """The Jetson will fly it, and not the autopilot."""
    climb_mps: float = 2.5
    descent_mps: float = 1.5
    rally: RallyRules = RallyRules()
    terrain: Terrain | None = None
    return_slope: float = math.inf
    """A return climbs at most this much for each metre of its way."""


@dataclass(frozen=True)
class FlightEstimate:
    """A row for each corner of the path, starting at home. Leg n ends at row n."""

    numbers: NDArray[np.intp]
    """The item that leads to each corner."""
    positions: Points
    heights_m: Points
    """Above home; NaN for a height above sea level while home's is not known."""
    distances_m: Points
    times_s: Points
    last_number: int
    """The item at which the flight ends, or from which it goes on for ever."""
    is_endless: bool
    altitudes: Altitudes
    follows_terrain: NDArray[np.bool_]
    """For each corner: the autopilot itself follows the ground on the way to it."""
    speeds_mps: Points

    @cached_property
    def profile(self) -> Profile | None:
        """None where none of the ground is known."""
        if len(self.positions) < 2 or self.altitudes.terrain is None:
            return None
        profile = Profile(self.positions, self.heights_m, self.distances_m, self.follows_terrain, self.altitudes)
        return profile if profile.is_known.any() else None

    def highest_speeds_mps(self, limits: Limits) -> Points:
        """For each corner: the speed at which the autopilot can follow the ground to it. Infinite where it need not.

        ArduCopter does not look ahead. It falls behind a slope, and slows down only once it is 5 m off.
        """
        speeds_mps = np.full(len(self.numbers), math.inf)
        if (profile := self.profile) is not None and self.follows_terrain.any():
            steps_m, corners = np.diff(profile.distances_m), profile.corners[1:]
            slopes = np.nan_to_num(np.diff(profile.ground_m)) / np.maximum(steps_m, 1)
            steepness = np.maximum(slopes / limits.climb_mps, -slopes / limits.descent_mps)
            np.minimum.at(speeds_mps, corners, _FOLLOWING_SHARE / np.maximum(steepness, 1e-9))
        return np.where(self.follows_terrain, np.maximum(np.floor(speeds_mps * 10) / 10, 0.5), math.inf)

    @property
    def distance_m(self) -> float:
        return float(self.distances_m[-1]) if len(self.distances_m) else 0.0

    @property
    def duration_s(self) -> float:
        return float(self.times_s[-1]) if len(self.times_s) else 0.0


def estimate(plan: Plan, limits: Limits) -> FlightEstimate:
    home = position = plan.start or GeoPoint(0.0, 0.0)
    height_m, last_number, is_endless = 0.0, 0, False
    # Number, latitude, longitude, height, speed on the way, seconds spent there.
    rows = [[0, *position, 0.0, limits.speed_mps, 0.0]]
    altitudes, following = plan.altitudes(limits.terrain), []
    for each in interpret(plan.items, limits.rules, altitudes):
        number, speed_mps = each.number, each.speeds.level_mps or limits.speed_mps
        last_number = number
        if each.action is Action.RETURN:
            height_m = max(height_m, limits.return_height_m)
            rows.append([number, *position, height_m, speed_mps, 0.0])
            position = home
            rows.append([number, *position, height_m, speed_mps, _RETURN_HOVER_S])
        elif each.item.is_destination:
            if is_above_terrain(each.item):
                following.append(len(rows))
                if each.height_m is None and each.position:
                    height_m += float(np.nan_to_num(np.diff(altitudes.ground_m([position, each.position]))[0]))
            position, height_m = each.position or position, height_m if each.height_m is None else each.height_m
            rows.append([number, *position, height_m, speed_mps, 0.0])
        is_endless = each.repeats_for_ever or each.hold_s == math.inf or each.sequence >= _INSTRUCTION_LIMIT
        if is_endless:
            break
        rows[-1][5] += each.hold_s
        if each.action in (Action.LAND, Action.RETURN):
            ground_m = 0.0 if position == home else float(np.nan_to_num(altitudes.ground_m(position)[0]))
            rows.append([number, *position, ground_m, speed_mps, landing_s(height_m - ground_m, limits)])
            height_m = ground_m
        elif each.action is Action.CIRCLE and each.item.param1 > 0:
            rows[-1][5] += each.item.param1 * max(18.0, math.tau * abs(each.item.param3) / speed_mps)
    table = np.array(rows if plan.start else [], dtype=float).reshape(-1, 6)
    distances_m, times_s = _distances_and_times(table, limits)
    numbers, follows = table[:, 0].astype(np.intp), np.isin(np.arange(len(table)), following)
    return FlightEstimate(
        numbers,
        table[:, 1:3],
        table[:, 3],
        distances_m,
        times_s,
        last_number,
        is_endless,
        altitudes,
        follows,
        table[:, 4],
    )


def landing_s(height_m: float, limits: Limits) -> float:
    """What a landing takes beyond a descent from this height above the ground."""
    slow_m = height_m if height_m < _LANDING_FROM_M else _LANDING_FROM_M
    return max(slow_m, 0) * (1 / _LANDING_MPS - 1 / limits.descent_mps) + _TOUCH_DOWN_S


def _distances_and_times(table: Points, limits: Limits) -> tuple[Points, Points]:
    if len(table) < 2:
        return np.zeros(len(table)), np.zeros(len(table))
    _, lat_deg, lon_deg, heights_m, speeds_mps, holds_s = table.T
    headings_deg, _, lengths_m = _EARTH.inv(lon_deg[:-1], lat_deg[:-1], lon_deg[1:], lat_deg[1:])
    speeds_mps = speeds_mps[1:]
    # Each corner costs a share of a full stop and start, by how sharp it is.
    sharpness = np.abs(np.sin(np.radians(np.diff(headings_deg)) / 2))
    stops = (lengths_m[:-1] < 0.1) | (lengths_m[1:] < 0.1) | (holds_s[1:-1] > 0)
    corners = np.concatenate([[1], np.where(stops, 1, sharpness), [1]])
    peaks_mps = np.minimum(speeds_mps, np.sqrt(lengths_m * _ACCELERATION_MPS2))
    level_s = lengths_m / speeds_mps + (corners[:-1] + corners[1:]) / 2 * peaks_mps / _ACCELERATION_MPS2 * (
        2 - peaks_mps / speeds_mps
    )
    rises_m = np.nan_to_num(np.diff(heights_m))
    legs_s = np.maximum(level_s, np.maximum(rises_m / limits.climb_mps, -rises_m / limits.descent_mps)) + holds_s[1:]
    return np.concatenate([[0], np.cumsum(lengths_m)]), np.concatenate([[0], np.cumsum(legs_s)])


def format_duration(duration_s: float) -> str:
    minutes, seconds = divmod(round(duration_s), 60)
    return f"{minutes} min {seconds:02} s" if minutes < 100 else f"{minutes // 60} h {minutes % 60:02} min"
