"""The things that the map knows as wholes: those that the detector has named, and those that move."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass, field
from typing import Sequence

import numpy as np

from onboard.geo.frames import wrap_rad
from onboard.geo.vectors import (
    LEVEL,
    Array,
    Vector,
    bearing_of,
    length,
    level_length,
    vector,
)
from onboard.vision.depth.movers import Mover
from onboard.vision.depth.range_image import RangeImage

OBSTACLE_LIMIT = 100
UNNAMED = "obstacle"
_KEPT_WITHIN_M = 120.0
_PREDICTED_S = 4.0
_NEAR_M, _AWAITED_NEAR_S = 8.0, 9.0
_DETECTED_WITHIN_S = 0.3
_MOST_EVIDENCE = 20
_CONFIRMED_EVIDENCE = 4  # frames
_MOVER_SMOOTHING = 0.3
_KEPT_RADIUS_SHARE = 0.99  # from one frame to the next
_MOVER_HEIGHT_MARGIN_M = 4.0  # only a part of it has features
_MISS_WEIGHT = 3
_PLAIN_VIEW_RAD = math.radians(38)
_ACROSS, _UPWARDS = np.linspace(-0.7, 0.7, 3)[:, None, None], np.linspace(-0.7, 0.7, 7)[:, None]


@dataclass
class TrackedObstacle:
    """Upright and round, from its lowest point to its highest."""

    label: str
    score: float
    position_m: Vector  # its middle, when it was last seen
    radius_m: float
    half_height_m: float
    range_sigma_m: float
    seen_s: float
    velocity_mps: Vector = field(default_factory=vector)
    track_id: int | None = None
    has_surfaces: bool = False  # they are in the map, so this is only their name
    id: int = 0
    evidence: int = 1

    @property
    def moves(self) -> bool:
        return bool(self.velocity_mps.any())

    def position_at(self, at_s: float) -> Vector:
        return self.position_m + self.velocity_mps * min(at_s - self.seen_s, _PREDICTED_S)


class TrackedObstacles:
    def __init__(self) -> None:
        self._all: list[TrackedObstacle] = []
        self._ids = itertools.count(1)
        self._updated_s = 0.0  # Only a frame can miss a thing. Waiting for a late one must not.

    @property
    def confirmed(self) -> list[TrackedObstacle]:
        """The nearest come first."""
        return [each for each in self._all if each.evidence >= _CONFIRMED_EVIDENCE or each.has_surfaces]

    @property
    def any_moves(self) -> bool:
        return any(each.moves for each in self.confirmed)

    @property
    def in_the_way(self) -> list[TrackedObstacle]:
        """Those that the map's surfaces do not already stand for."""
        return [
            each
            for each in self.confirmed
            if each.moves or (not each.has_surfaces and self._updated_s - each.seen_s < _DETECTED_WITHIN_S)
        ]

    def update(self, ranges: RangeImage, named: Sequence[TrackedObstacle], movers: Sequence[Mover]) -> None:
        now_s, unseen, seen = ranges.captured_s, self._all.copy(), []
        self._updated_s = now_s
        for fresh in (*named, *(_from_depth(each, now_s) for each in movers)):
            index = _match(fresh, unseen, ranges.position_m)
            old = None if index is None else unseen.pop(index)
            fresh.id = old.id if old else next(self._ids)
            seen.append(_continued(fresh, old) if old else fresh)
        for old in unseen:
            if old.track_id is None:
                # An aircraft that has stopped for a moving thing cannot measure it, and must go on expecting it.
                old.evidence -= old.evidence < _CONFIRMED_EVIDENCE
            elif _is_in_plain_view(old, ranges) or _is_seen_through(old, ranges):
                old.evidence -= 1 if old.moves else _MISS_WEIGHT
        unseen = [old for old in unseen if old.evidence > 0 and not _has_moved_on(old, ranges)]
        by_range = sorted((length(each.position_m - ranges.position_m), each.id, each) for each in seen + unseen)
        self._all = [each for range_m, _, each in by_range[:OBSTACLE_LIMIT] if range_m < _KEPT_WITHIN_M]


def _has_moved_on(obstacle: TrackedObstacle, ranges: RangeImage) -> bool:
    """One that passes close by fills the picture of an aircraft that waits for it, and cannot be measured then."""
    if not obstacle.moves:
        return False
    gap_m = level_length(obstacle.position_at(ranges.captured_s) - ranges.position_m) - obstacle.radius_m
    return ranges.captured_s - obstacle.seen_s > (_AWAITED_NEAR_S if gap_m < _NEAR_M else _PREDICTED_S)


def _from_depth(mover: Mover, now_s: float) -> TrackedObstacle:
    half_height_m = mover.half_height_m + _MOVER_HEIGHT_MARGIN_M
    return TrackedObstacle(
        UNNAMED, 1.0, mover.position_m, mover.radius_m, half_height_m, mover.range_sigma_m, now_s, mover.velocity_mps
    )


def _match(fresh: TrackedObstacle, known: Sequence[TrackedObstacle], camera_m: Vector) -> int | None:
    """Which of the known things this one is. Each is sure of its bearing, and less so of its range."""
    offset_m = (fresh.position_m - camera_m) * LEVEL
    range_m = max(length(offset_m), 0.1)
    best, least = None, 1.0
    for index, old in enumerate(known):
        if fresh.track_id is not None and old.track_id == fresh.track_id:
            return index
        if (old.track_id is None) == (fresh.track_id is None):
            gap_m = old.position_at(fresh.seen_s) - fresh.position_m
            along_m = gap_m @ offset_m / range_m
            across_m = math.sqrt(max(level_length(gap_m) ** 2 - along_m**2, 0))
            size_m = 1.5 + max(fresh.radius_m, old.radius_m)
            mismatch = math.hypot(along_m / (size_m + 0.3 * range_m), across_m / size_m)
            best, least = (index, mismatch) if mismatch < least else (best, least)
    return best


def _continued(fresh: TrackedObstacle, old: TrackedObstacle) -> TrackedObstacle:
    fresh.evidence = min(old.evidence + 1, _MOST_EVIDENCE)
    if fresh.track_id is None:
        # The detector's tracks are filtered already.
        expected_m = old.position_at(fresh.seen_s)
        fresh.position_m = expected_m + _MOVER_SMOOTHING * (fresh.position_m - expected_m)
        fresh.velocity_mps = old.velocity_mps + _MOVER_SMOOTHING * (fresh.velocity_mps - old.velocity_mps)
        # As it leaves the picture, less and less of it is seen.
        fresh.radius_m = max(fresh.radius_m, _KEPT_RADIUS_SHARE * old.radius_m)
    return fresh


def _is_in_plain_view(obstacle: TrackedObstacle, ranges: RangeImage) -> bool:
    """A detector that misses a thing at the picture's edge, or one that fills the picture, proves nothing."""
    offset_m = obstacle.position_at(ranges.captured_s) - ranges.position_m
    is_ahead = abs(wrap_rad(bearing_of(offset_m) - ranges.heading_rad)) < _PLAIN_VIEW_RAD
    return is_ahead and (obstacle.moves or level_length(offset_m) > 3 * obstacle.radius_m)


def _is_seen_through(obstacle: TrackedObstacle, ranges: RangeImage) -> bool:
    """Whether the frame shows free space in all of the place where it should be."""
    north_m, east_m, _ = offset_m = obstacle.position_m - ranges.position_m
    across = vector(-east_m, north_m) / max(level_length(offset_m), 0.1)
    outline_m = _ACROSS * obstacle.radius_m * across + _UPWARDS * vector(down=obstacle.half_height_m)
    cells, ranges_m = ranges.look_at(obstacle.position_m + outline_m)
    shown = ranges.in_view[cells]
    beyond_m = ranges_m + obstacle.radius_m + 2 * obstacle.range_sigma_m
    return bool(shown.mean() > 0.3 and (ranges.free_m[cells] > beyond_m)[shown].all())


def clearances_m(
    obstacles: Sequence[TrackedObstacle], points_m: Array, now_s: float = 0.0, ahead_s: Array | float = 0.0
) -> Array:
    """From each point, reached `ahead_s` from now, to each of these obstacles. They are along the first axis."""
    least_m = np.full((len(obstacles), *points_m.shape[:-1]), np.inf)
    north_m, east_m, down_m = np.moveaxis(points_m, -1, 0)
    for index, each in enumerate(obstacles):
        middle_m, speed_mps = each.position_at(now_s), length(each.velocity_mps)
        above_m = np.maximum(np.abs(down_m - middle_m[2]) - each.half_height_m, 0)
        # A moving thing may also stop, so it is in the way both where it is and where it is going.
        for moved_s in (0.0, ahead_s) if speed_mps else (0.0,):
            centre_north_m, centre_east_m = (middle_m[axis] + each.velocity_mps[axis] * moved_s for axis in (0, 1))
            stray_m = 0.25 * speed_mps * moved_s
            beside_m = np.sqrt((north_m - centre_north_m) ** 2 + (east_m - centre_east_m) ** 2)
            beside_m -= each.radius_m + stray_m
            outside_m = np.sqrt(np.maximum(beside_m, 0) ** 2 + above_m**2)
            least_m[index] = np.minimum(least_m[index], np.where(above_m > 0, outside_m, beside_m))
    return least_m
