"""A hovering camera measures nothing, so a second look at a landing place means flying out and approaching again."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from onboard.geo.vectors import UP, Vector, bearing_of, directions, level_length
from onboard.planning.leg import Leg
from onboard.planning.surroundings import FENCE_KEEP_OUT_M, Surroundings

_HEIGHT_M, _SPEED_MPS = 10.0, 5.0
# It takes the furthest that the fence allows, because from nearby the ground is below the picture.
_OUT_M = np.array([45.0, 30.0, 20.0])
_IN_M, _THERE_M = 10.0, 5.0
_LEG_S = 30.0  # a turning point may lie inside a hill
_NEXT_SIDE_RAD = math.radians(100)


class GoAround:
    """Out from the place and back towards it, each time on another side."""

    def __init__(self, around: Surroundings, ground_m: Vector) -> None:
        self.approaches = 0  # that were flown to their end
        self.is_outbound = True
        self._above_m = ground_m + _HEIGHT_M * UP
        self._bearing_rad = bearing_of(around.motion.position_m - ground_m)
        self.outer_m = self._outer_point_m(around)
        self._begin_leg(around, self.outer_m)

    def leg(self, landing: Leg) -> Leg:
        speed_mps = min(landing.speed_mps, _SPEED_MPS)
        return replace(landing, start_m=self._start_m, end_m=self._end_m, speed_mps=speed_mps, lands=False)

    def turns(self, around: Surroundings, no_way: bool) -> bool:
        """Moves on to the next leg if this one is over, and returns whether it did."""
        is_there = level_length(self._end_m - around.motion.position_m) < _THERE_M
        if not (is_there or no_way or around.now_s - self._began_s > _LEG_S):
            return False
        self.is_outbound = not self.is_outbound
        if self.is_outbound:
            self.approaches += 1
            self._bearing_rad += _NEXT_SIDE_RAD
            self.outer_m = self._outer_point_m(around)
        inner_m = self._above_m + _IN_M * directions(self._bearing_rad)
        self._begin_leg(around, self.outer_m if self.is_outbound else inner_m)
        return True

    def _begin_leg(self, around: Surroundings, end_m: Vector) -> None:
        self._start_m, self._end_m, self._began_s = around.motion.position_m, end_m, around.now_s

    def _outer_point_m(self, around: Surroundings) -> Vector:
        points_m = self._above_m + _OUT_M[:, None] * directions(self._bearing_rad)
        allowed = around.fence.level_clearance_m(points_m) > 2 * FENCE_KEEP_OUT_M
        return np.asarray(points_m[allowed.argmax()] if allowed.any() else self._above_m)
