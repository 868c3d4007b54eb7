"""All that planning knows at one moment."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from onboard.geo.vectors import Array, Vector, length
from onboard.mapping.obstacle_map import ObstacleMap
from onboard.mission.fence import Fence
from onboard.planning.motion import AccelerationLimits, Motion

KEEP_OUT_M = 1.5  # from an obstacle's surface to the aircraft's centre, at a crawl
FENCE_KEEP_OUT_M = 2.5
LEAVING_SLOPE = 0.4  # the room that a way from too near a surface must gain, for each metre


class Surroundings(NamedTuple):
    now_s: float
    motion: Motion
    map: ObstacleMap
    fence: Fence
    limits: AccelerationLimits
    sight_range_m: float

    def clearances_m(self, points_m: Array, ahead_s: Array | float = 0.0) -> Array:
        """To the surfaces, and then to each other obstacle. The fence counts as one that stands a little inside it.

        They are kept apart, because being inside the keep-out of one is no reason to come near another.
        """
        fence_m = self.fence.clearances_m(points_m) - (FENCE_KEEP_OUT_M - KEEP_OUT_M)
        return np.concatenate([self.map.clearances_m(points_m, self.now_s, ahead_s), fence_m])

    def is_open(self, aim_m: Vector) -> bool:
        """Whether the straight line to this point keeps out of everything, or at least gets no nearer than now."""
        position_m = self.motion.position_m
        clearances_m = self.clearances_m(np.linspace(position_m, aim_m, 2 + min(int(length(aim_m - position_m)), 60)))
        return bool((clearances_m >= np.minimum(KEEP_OUT_M + 0.8, clearances_m[:, :1] - 0.1)).all())
