"""The autopilot's fence, as a distance to keep."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from onboard.geo.vectors import Array, Vector, lengths


@dataclass(frozen=True, eq=False)
class Circle:
    centre_m: Vector
    radius_m: float
    inclusion: bool

    def depth_m(self, points_m: Array) -> Array:
        return np.asarray(self.radius_m - lengths(points_m[..., :2] - self.centre_m[:2]))


@dataclass(frozen=True, eq=False)
class Polygon:
    corners_m: tuple[Vector, ...]
    inclusion: bool

    def depth_m(self, points_m: Array) -> Array:
        """How far inside each point is; negative outside."""
        squared_m2 = np.full(points_m.shape[:-1], math.inf)
        inside = np.zeros(points_m.shape[:-1], dtype=bool)
        for index, end_m in enumerate(self.corners_m):
            start_m = self.corners_m[index - 1]
            north_m, east_m = points_m[..., 0] - start_m[0], points_m[..., 1] - start_m[1]
            side_north_m, side_east_m = end_m[:2] - start_m[:2]
            along = (north_m * side_north_m + east_m * side_east_m) / (side_north_m**2 + side_east_m**2 + 1e-9)
            along = along.clip(0, 1)
            gap_m2 = (north_m - along * side_north_m) ** 2 + (east_m - along * side_east_m) ** 2
            squared_m2 = np.minimum(squared_m2, gap_m2)
            straddles = (east_m < 0) != (east_m < side_east_m)
            inside ^= straddles & ((side_north_m * east_m > side_east_m * north_m) == (side_east_m > 0))
        return np.asarray(np.where(inside, 1, -1) * np.sqrt(squared_m2))


@dataclass(frozen=True)
class Fence:
    zones: tuple[Circle | Polygon, ...] = ()
    ceiling_m: float = math.inf  # above home

    def level_clearance_m(self, points_m: Array) -> Array:
        """From each point to the nearest place where it may not be; negative there. Every inclusion zone applies."""
        clearance_m = np.full(points_m.shape[:-1], math.inf)
        for zone in self.zones:
            depth_m = zone.depth_m(points_m)
            clearance_m = np.minimum(clearance_m, depth_m if zone.inclusion else -depth_m)
        return clearance_m

    def clearances_m(self, points_m: Array) -> Array:
        """To the zones, and to the ceiling."""
        return np.array([self.level_clearance_m(points_m), self.ceiling_m + points_m[..., 2]])

    def clearance_at_m(self, point_m: Vector) -> float:
        """Without regard to the ceiling."""
        return float(self.level_clearance_m(point_m[None])[0])
