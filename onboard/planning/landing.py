"""Where the ground is at a landing place, whether something stands on it, and where else to land."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from onboard.geo.vectors import UP, Array, Vector, at_height, directions, lengths
from onboard.planning.go_around import GoAround
from onboard.planning.leg import FINAL_HEIGHT_M, Leg
from onboard.planning.surroundings import FENCE_KEEP_OUT_M, Surroundings

SEARCH_RADIUS_M = 24.0
_WAIT_S = 8.0  # for the operator to choose otherwise, before landing beside a blocked place
_SEARCH_EVERY_S = 2.0
_GROUND_RADIUS_M = 10.0
_ROUGHNESS_M = 1.3
_STEEPEST_SLOPE = math.tan(math.radians(25))
_LEAST_SPREAD_M = 3.5  # a flat patch that is smaller may be a tree's crown
_ROOM_M, _EASY_ROOM_M = 1.6, 3.5
_FEWEST_POINTS = 10
_SEEN_ABOVE_M = 2.5 * directions(np.arange(6) * math.tau / 6) + FINAL_HEIGHT_M * UP
_OFFSETS_M = np.concatenate(
    [radius_m * directions(np.arange(12) * math.tau / 12) for radius_m in np.arange(3, SEARCH_RADIUS_M + 1, 3)]
)


class LandingPlace:
    """Where one landing will touch down."""

    def __init__(self) -> None:
        self.ground_m: Vector | None = None  # None while the place is blocked
        self.other_place_m: Vector | None = None
        self._blocked_s = 0.0
        self._go_around: GoAround | None = None

    def review(self, around: Surroundings, planned_m: Vector, elapsed_s: float, no_way: bool) -> bool:
        """Returns whether the aircraft is to head somewhere else from now on."""
        place_m = planned_m if self.other_place_m is None else self.other_place_m
        is_leaving = self._go_around is not None and self._go_around.is_outbound
        self.ground_m = None if no_way or is_leaving else ground_at(around, place_m)
        self._blocked_s += elapsed_s * (self.ground_m is None)
        if self._blocked_s <= _WAIT_S:
            return False
        self._blocked_s -= _SEARCH_EVERY_S
        other_m = self._search(around, place_m)
        if other_m is not None:
            self.ground_m = self.other_place_m = other_m
            self._go_around = None
        elif self._go_around is None:
            self._go_around = GoAround(around, at_height(place_m, _ground_near(around, place_m)[1][2]))
        else:
            return self._go_around.turns(around, no_way)
        return True

    def _search(self, around: Surroundings, place_m: Vector) -> Vector | None:
        if self._go_around is None:
            return other_place(around, place_m)
        if not self._go_around.approaches:
            return None  # People expect it at the planned place, and the second look may show that to be free.
        near_m = other_place(around, place_m)
        return other_place(around, self._go_around.outer_m) if near_m is None else near_m

    def leg(self, landing: Leg) -> Leg | None:
        """What to fly now. None: wait."""
        if self.ground_m is not None:
            return self.descent(landing)
        return self._go_around.leg(landing) if self._go_around else None

    def descent(self, leg: Leg) -> Leg:
        """The landing leg, ending above the ground that is really there. One that begins lower does not climb."""
        if self.ground_m is None:
            return leg
        begins_m = self.ground_m[2] - leg.start_m[2]
        above_m = begins_m if 1 < begins_m < FINAL_HEIGHT_M else FINAL_HEIGHT_M
        return replace(leg, end_m=self.ground_m + above_m * UP)


def ground_at(around: Surroundings, place_m: Vector) -> Vector | None:
    """The point on the ground at this place, or None if something stands there."""
    offsets_m, plane = _ground_near(around, place_m)
    ground_m = at_height(place_m, plane[2])
    room_m = min(_room_m(offsets_m, plane, around.motion.height_m), around.map.fire_clearance_m(ground_m[None])[0])
    return ground_m if room_m > _ROOM_M else None


def other_place(around: Surroundings, place_m: Vector) -> Vector | None:
    """The nearest open ground that the camera has seen."""
    places_m = at_height(place_m, 0) + _OFFSETS_M
    points_m = around.map.occupied.around(place_m, SEARCH_RADIUS_M + _GROUND_RADIUS_M)
    places_m = places_m[around.map.fire_clearance_m(places_m) > _EASY_ROOM_M]
    for other_m in places_m[around.fence.level_clearance_m(places_m) > 2 * FENCE_KEEP_OUT_M]:
        offsets_m = points_m - other_m
        distances_m = lengths(offsets_m[:, :2])
        close_m = -offsets_m[distances_m < _EASY_ROOM_M, 2]
        if len(close_m) >= 4 and np.ptp(close_m) < 2 * _ROUGHNESS_M:
            offsets_m = offsets_m[distances_m < _GROUND_RADIUS_M]
            plane = _ground_plane(offsets_m)
            if plane is not None and _room_m(offsets_m, plane, math.inf) > _EASY_ROOM_M:
                # The far side of a thing is not in the map, but the space behind it was not seen either.
                ground_m = at_height(other_m, plane[2])
                if np.isfinite(around.map.free.seen_free_s(ground_m + _SEEN_ABOVE_M)).all():
                    return ground_m
    return None


def _ground_near(around: Surroundings, place_m: Vector) -> tuple[Array, Array]:
    """The map's points as seen from the place, and the ground's plane. Unseen ground is level with home."""
    offsets_m = around.map.occupied.around(place_m, _GROUND_RADIUS_M) - at_height(place_m, 0)
    plane = _ground_plane(offsets_m)
    return offsets_m, np.zeros(3) if plane is None else plane


def _ground_plane(offsets_m: Array) -> Array | None:
    """The slopes northwards and eastwards, and the height, of the plane that the lowest points lie on."""
    if len(offsets_m) < _FEWEST_POINTS:
        return None
    plane = np.array([0, 0, np.percentile(-offsets_m[:, 2], 10)])
    for _ in range(4):
        ground_m = offsets_m[np.abs(_heights_above_m(offsets_m, plane)) < _ROUGHNESS_M]
        if len(ground_m) < _FEWEST_POINTS:
            return None
        terms = np.column_stack([ground_m[:, :2], np.ones(len(ground_m))])
        plane = np.linalg.solve(terms.T @ terms + np.diag([20.0, 20.0, 0]), terms.T @ -ground_m[:, 2])
    is_wide = math.sqrt(ground_m[:, :2].var(axis=0).sum()) > _LEAST_SPREAD_M
    return plane if is_wide and math.hypot(*plane[:2]) < _STEEPEST_SLOPE else None


def _heights_above_m(offsets_m: Array, plane: Array) -> Array:
    return np.asarray(-offsets_m[:, 2] - offsets_m[:, :2] @ plane[:2] - plane[2])


def _room_m(offsets_m: Array, plane: Array, below_m: float) -> float:
    """The level distance to what stands above the ground. One or two stray points are no obstacle."""
    standing = (_heights_above_m(offsets_m, plane) > _ROUGHNESS_M) & (-offsets_m[:, 2] < below_m + 1)
    distances_m = np.sort(lengths(offsets_m[standing, :2]))
    return float(distances_m[2]) if len(distances_m) > 2 else math.inf
