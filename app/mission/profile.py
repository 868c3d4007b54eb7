"""The ground under a flight, and what lies between each point of the flight and home."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from app.maps.mercator import Points
from app.mission.geometry import Plane
from onboard.geo.frames import GeoPoint
from onboard.geo.terrain import sample_legs
from onboard.mission.altitudes import Altitudes

_STEP_M = 10.0
_MOST_SAMPLES = 500_000
_RAY_STEP_M = 20.0
_MOST_RAY_SAMPLES = 100_000
_ANTENNA_M = 2.0
# Four thirds of the real one: the air bends a radio wave a little around the earth.
_RADIO_EARTH_RADIUS_M = 8.5e6


class Rays(NamedTuple):
    """The ground along lines that spread from one place. Each point of a flight is given the nearest line."""

    ranges_m: Points
    ground_m: Points
    """A row for each line, and a column for each range."""
    point_ranges_m: Points
    point_cells: NDArray[np.intp]

    def highest(self, values: Points) -> Points:
        """For each point, the largest of these values between it and the place. Unknown ground is left out."""
        return np.asarray(np.fmax.accumulate(values, axis=1).take(self.point_cells))


def rays_from(place: GeoPoint, positions: Points, altitudes: Altitudes) -> Rays:
    plane = Plane(place)
    east_m, north_m = plane.to_xy(positions).T
    ranges_m, bearings_rad = np.sqrt(east_m**2 + north_m**2), np.arctan2(east_m, north_m) + math.pi
    reach_m, step_m = float(ranges_m.max(initial=_RAY_STEP_M)), _RAY_STEP_M
    while True:
        between_rad = min(step_m / reach_m, 0.05)
        sectors = (bearings_rad / between_rad + 0.5).astype(np.intp)
        is_used, count = np.bincount(sectors, minlength=1) > 0, int(reach_m / step_m) + 1
        excess = is_used.sum() * count / _MOST_RAY_SAMPLES
        if excess <= 1:
            break
        step_m *= 1.05 * math.sqrt(excess)
    along_m, lines_rad = np.arange(count, dtype=np.float64) * step_m, np.flatnonzero(is_used) * between_rad - math.pi
    points = np.array([np.outer(part(lines_rad), along_m).ravel() for part in (np.sin, np.cos)]).T
    cells = (np.cumsum(is_used) - 1)[sectors] * count + (ranges_m / step_m).astype(np.intp)
    return Rays(along_m, altitudes.ground_m(plane.to_degrees(points)).reshape(-1, count), ranges_m, cells)


class Profile:
    """A row for every 10 m of the flight, and for both ends of every leg. Heights are above home."""

    def __init__(
        self, corners: Points, heights_m: Points, distances_m: Points, follows: NDArray[np.bool_], altitudes: Altitudes
    ) -> None:
        """`follows` marks the corners to which the autopilot itself follows the ground."""
        self.altitudes = altitudes
        lengths_m = np.diff(distances_m)
        legs, shares, self.positions = sample_legs(corners, lengths_m, max(_STEP_M, distances_m[-1] / _MOST_SAMPLES))
        self.corners = legs + 1
        """The corner at which each row's leg ends."""
        self.distances_m: Points = distances_m[legs] + shares * lengths_m[legs]
        self.ground_m = altitudes.ground_m(self.positions)
        self.heights_m: Points = heights_m[legs] + shares * np.diff(heights_m)[legs]
        if follows.any():
            above_m = heights_m - altitudes.ground_m(corners)
            followed_m = self.ground_m + above_m[legs] + shares * np.diff(above_m)[legs]
            self.heights_m = np.where(follows[legs + 1] & np.isfinite(followed_m), followed_m, self.heights_m)
        self.clearances_m: Points = self.heights_m - self.ground_m
        self.is_known: NDArray[np.bool_] = np.isfinite(self.ground_m)
        self.is_cruising: NDArray[np.bool_] = (lengths_m > 0)[legs]
        """Not going straight up or down, as at a take-off or a landing."""

    @property
    def cruise_clearances_m(self) -> Points:
        return self.clearances_m[self.is_cruising & np.isfinite(self.clearances_m)]

    @cached_property
    def rays_from_home(self) -> Rays:
        """For the rows whose ground is known."""
        assert self.altitudes.home is not None
        return rays_from(self.altitudes.home, self.positions[self.is_known], self.altitudes)

    @cached_property
    def is_hidden(self) -> NDArray[np.bool_]:
        """Where the ground stands between the aircraft and an antenna at home."""
        rays, hidden = self.rays_from_home, np.zeros(len(self.ground_m), bool)
        antenna_m = float(np.fmax(self.ground_m[0], 0)) + _ANTENNA_M

        def slopes(heights_m: Points, ranges_m: Points) -> Points:
            return (heights_m - antenna_m) / np.maximum(ranges_m, 1) - ranges_m / (2 * _RADIO_EARTH_RADIUS_M)

        # A flight through the ground is another finding.
        above_m = np.maximum(self.heights_m, self.ground_m + _ANTENNA_M)[self.is_known]
        hidden[self.is_known] = slopes(above_m, rays.point_ranges_m) < rays.highest(
            slopes(rays.ground_m, rays.ranges_m)
        )
        return hidden
