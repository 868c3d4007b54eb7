"""Backs away from a surface before a wait. A hovering aircraft drifts with its estimate, and cannot see that."""

from __future__ import annotations

from collections import deque

import numpy as np

from onboard.geo.vectors import Vector, length
from onboard.planning.planner import CREEP_MPS
from onboard.planning.surroundings import KEEP_OUT_M, Surroundings

_TOO_NEAR_M, _ROOM_M, _LEAST_GAIN_M = 3.5, 5.0, 1.0
_STRIDE_M, _STRIDES = 0.5, 24
_KEPT_S = 20.0  # things move into space that was free
_AT_REST_MPS = 0.5


class Retreat:
    """It goes only where the aircraft has just flown, because the camera does not look that way."""

    def __init__(self) -> None:
        self._track: deque[tuple[float, Vector]] = deque(maxlen=_STRIDES)  # when and where, the newest first
        self._way_m: list[Vector] = []
        self._stepped_s = 0.0

    def cancel(self) -> None:
        self._way_m = []

    def velocity_mps(self, around: Surroundings, waits: bool) -> Vector | None:
        """None unless it is backing away. It carries on even if the view clears."""
        now_s, position_m = around.now_s, around.motion.position_m
        if now_s - self._stepped_s > 0.5:  # Someone else has flown the aircraft since.
            self._track.clear()
            self.cancel()
        self._stepped_s = now_s
        if waits and not self._way_m and length(around.motion.velocity_mps) < _AT_REST_MPS:
            self._way_m = self._way_back_m(around)
        while self._way_m and length(self._way_m[0] - position_m) < _STRIDE_M:
            del self._way_m[0]
        if self._way_m and _has_other_trouble(around, self._way_m[0]):
            self.cancel()
        if self._way_m:
            self._track.clear()
            offset_m = self._way_m[0] - position_m
            return np.asarray(offset_m * CREEP_MPS / length(offset_m))
        if not self._track or length(self._track[0][1] - position_m) > _STRIDE_M:
            self._track.appendleft((now_s, position_m))
        return None

    def _way_back_m(self, around: Surroundings) -> list[Vector]:
        """To the first place that has room, or else to the one with the most."""
        track_m = [place_m for flown_s, place_m in self._track if around.now_s - flown_s < _KEPT_S]
        rooms_m = around.map.occupied.clearance_m(np.array([around.motion.position_m, *track_m]))
        best = int(np.minimum(rooms_m, _ROOM_M).argmax())
        return track_m[:best] if rooms_m[0] < min(_TOO_NEAR_M, rooms_m[best] - _LEAST_GAIN_M) else []


def _has_other_trouble(around: Surroundings, aim_m: Vector) -> bool:
    """The planner dodges what moves, and keeps out of fires. The surfaces on the way have been passed already."""
    here_m, there_m = around.clearances_m(np.array([around.motion.position_m, aim_m]))[1:].T
    return around.map.tracked.any_moves or bool((there_m < np.minimum(here_m, KEEP_OUT_M)).any())
