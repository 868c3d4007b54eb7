"""A climb or descent that is steeper than the camera can see is flown in a zigzag, at a slope that it does see."""

from __future__ import annotations

import math

import numpy as np

from onboard.geo.vectors import Vector, at_height, clamp, directions, length, level_length, vector
from onboard.planning.surroundings import Surroundings

_EDGE_RAD = math.radians(4)  # the picture's very edge has no features
_SHALLOWEST_RAD = math.radians(6)
_SEEN_AHEAD_M, _SPARE_BELOW_M = 4.0, 3.0
_OVERHEAD_M = 3.0
_SHORTEST_M, _LONGEST_M = 10.0, 30.0
_OTHER_WAY_RAD = math.radians(100)
_TURNS_RAD = np.radians([0, 45, -45, 90, -90, 135, -135, 180])
_ROOM_M = 4.0


class Zigzag:
    def __init__(self) -> None:
        self._turning_point_m: Vector | None = None
        self._bearing_rad = 0.0

    @property
    def is_outbound(self) -> bool:
        return self._turning_point_m is not None

    def aim_m(self, around: Surroundings, target_m: Vector, stalled: bool) -> Vector | None:
        """Where to fly first, or None if the camera has seen the straight way to the target."""
        position_m = around.motion.position_m
        offset_m = target_m - position_m
        rise_m, level_m = -offset_m[2], level_length(offset_m)
        lowest_rad, highest_rad = around.map.elevations_in_view_rad()
        slope = math.tan(max((highest_rad if rise_m > 0 else -lowest_rad) - _EDGE_RAD, _SHALLOWEST_RAD))
        if abs(rise_m) < 1.0 + level_m * slope or (not self.is_outbound and _is_seen(around, offset_m)):
            self._turning_point_m = None
            return None

        if self._turning_point_m is not None and level_length(self._turning_point_m - position_m) < _OVERHEAD_M:
            self._turning_point_m = None
        elif stalled or (level_m < _OVERHEAD_M and not self.is_outbound):
            wanted_rad = self._bearing_rad + _OTHER_WAY_RAD if stalled else around.motion.yaw_rad
            out_m = clamp(abs(rise_m) / slope / 2 + _OVERHEAD_M, _SHORTEST_M, _LONGEST_M)
            self._bearing_rad = _roomy_bearing_rad(around, target_m, wanted_rad, out_m)
            self._turning_point_m = target_m + directions(self._bearing_rad) * out_m
        aim_m = target_m if self._turning_point_m is None else self._turning_point_m
        change_m = min(level_length(aim_m - position_m) * slope, abs(rise_m))
        return at_height(aim_m, around.motion.height_m + math.copysign(change_m, rise_m))


def _roomy_bearing_rad(around: Surroundings, target_m: Vector, wanted_rad: float, out_m: float) -> float:
    """The nearest to the wanted one that has room, or else the one with the most. The way back is the same."""
    bearings_rad, steps_m = wanted_rad + _TURNS_RAD, np.arange(_OVERHEAD_M, out_m)[:, None, None]
    # At every height on the way, because the thin top of a tree can stand well above its highest mapped point.
    height_m, rise_m = around.motion.height_m, -target_m[2] - around.motion.height_m
    changes_m = np.arange(0, max(abs(rise_m) - _ROOM_M, 1), _ROOM_M / 2) * np.sign(rise_m)
    middles_m = np.array([at_height(target_m, height_m + change_m) for change_m in changes_m])
    lines_m = (middles_m[:, None, None] + steps_m * directions(bearings_rad)).reshape(-1, len(bearings_rad), 3)
    room_m = np.minimum(around.clearances_m(lines_m).min(axis=1), _ROOM_M)
    return float(bearings_rad[room_m.sum(axis=0).argmax()])


def _is_seen(around: Surroundings, offset_m: Vector) -> bool:
    distance_m = length(offset_m)
    needed_m = min(distance_m, _SEEN_AHEAD_M)
    starts_m = [around.motion.position_m]
    if offset_m[2] > max(level_length(offset_m), _SEEN_AHEAD_M + _SPARE_BELOW_M):
        # A dive would end at the lowest place that was seen from afar, where the thin top of a tree can hide.
        starts_m.append(starts_m[0] + vector(down=_SPARE_BELOW_M))
    frees = (around.map.free_distances(each, offset_m[None] / distance_m, needed_m, around.now_s) for each in starts_m)
    return all(free.remembered_m[0] >= needed_m - 0.01 for free in frees)
