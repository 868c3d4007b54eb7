"""Joins what the detector has boxed with what depth from motion has measured inside each box.

A thing that stands still is ranged better by its surfaces, and its box only names them. A thing that moves is
ranged wrongly by its surfaces, or not at all, so its box has to do.
"""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Sequence

import numpy as np

from onboard.geo.frames import wrap_rad
from onboard.geo.vectors import (
    Array,
    Vector,
    at_height,
    bearing_of,
    directions,
    lengths,
    level_length,
    quantile,
    vector,
)
from onboard.mapping.tracked import TrackedObstacle
from onboard.vision.depth.movers import Mover
from onboard.vision.depth.range_image import BEARINGS_RAD, CELL_RAD, ELEVATIONS_RAD, SHAPE, RangeImage
from onboard.vision.tracking.track import Extent, TrackedObject, is_solid

_FILLED_SHARE = 0.85  # of its box
_COVERED_SHARE, _ENOUGH_CELLS = 0.15, 12
_AGREEING_SHARE = 0.25
_WORST_SIGMA_SHARE, _WORST_SIGMA_M = 0.3, 3.0
_SEEN_THROUGH_SHARE = 0.5
_THIN_RADIUS_M = 0.4


def named_obstacles(ranges: RangeImage, objects: Sequence[TrackedObject]) -> list[TrackedObstacle]:
    """One for each box that can be believed."""
    if not objects:
        return []
    cells, _ = ranges.look_at(ranges.surface_m)
    surface_m = np.full(SHAPE, math.inf)
    surface_m[cells] = lengths((ranges.surface_m - ranges.position_m)[:, :2])
    obstacles = []
    for seen in objects:
        if not (seen.confirmed and seen.range_m and seen.range_sigma_m):
            continue
        obstacle, inside = _outline(seen, seen.range_m, ranges)
        near_m, doubt_m = seen.range_m - obstacle.radius_m / 2, _AGREEING_SHARE * seen.range_m + 2 * seen.range_sigma_m
        found_m = surface_m[inside & np.isfinite(surface_m)]
        is_covered = len(found_m) >= max(min(_COVERED_SHARE * inside.sum(), _ENOUGH_CELLS), 1)
        measured_m = quantile(found_m, 0.35) if is_covered else math.inf
        agrees = abs(measured_m - near_m) < doubt_m
        # The surfaces of a thing that moves away seem further off than it is, by more than its box can be wrong.
        stands = not obstacle.moves or (agrees and measured_m <= near_m + 2 * seen.range_sigma_m)
        if is_covered and stands and not _is_thin(obstacle, seen.range_m):
            if agrees:
                obstacle, _ = _outline(seen, seen.range_m * measured_m / near_m, ranges)
            obstacles.append(replace(obstacle, velocity_mps=vector(), has_surfaces=True))
        elif seen.range_sigma_m < max(_WORST_SIGMA_SHARE * seen.range_m, _WORST_SIGMA_M):
            # A wrong name gives a wrong size, and so a wrong range. Something that moves can seem far away, though.
            may_seem_far = obstacle.moves and seen.on_ground
            if may_seem_far or not is_seen_through(seen, ranges):
                obstacles.append(obstacle)
    return obstacles


def solid_movers(ranges: RangeImage, objects: Sequence[TrackedObject], movers: Sequence[Mover]) -> list[Mover]:
    """Flames and smoke move in the picture too, and would pass for something that crosses close by."""
    burning = [each.extent for each in objects if each.confirmed and each.extent and not is_solid(each.label)]
    return [each for each in movers if not any(_is_inside(each.position_m - ranges.position_m, box) for box in burning)]


def _is_inside(offset_m: Vector, extent: Extent) -> bool:
    is_across = 0 < wrap_rad(bearing_of(offset_m) - extent.left_rad) < extent.right_rad - extent.left_rad
    return is_across and extent.bottom_slope < -offset_m[2] / level_length(offset_m) < extent.top_slope


def is_seen_through(seen: TrackedObject, ranges: RangeImage) -> bool:
    """Whether most of its box is free to beyond the range that it is said to be at."""
    assert seen.range_m is not None
    obstacle, inside = _outline(seen, seen.range_m, ranges)
    if _is_thin(obstacle, seen.range_m):
        return False
    free_m = ranges.free_m[inside] * np.cos(ELEVATIONS_RAD[inside.nonzero()[0]])
    return bool(free_m.size and (free_m > seen.range_m + (seen.range_sigma_m or 0.0)).mean() >= _SEEN_THROUGH_SHARE)


def _is_thin(obstacle: TrackedObstacle, range_m: float) -> bool:
    """What is behind a thin thing shows in the same cells, so they can neither stand for it nor disprove it."""
    return obstacle.radius_m < min(_THIN_RADIUS_M, range_m * CELL_RAD)


def _outline(seen: TrackedObject, range_m: float, ranges: RangeImage) -> tuple[TrackedObstacle, Array]:
    """The thing at this range, and the cells that its box covers."""
    assert seen.extent is not None
    left_rad, right_rad, bottom_slope, top_slope = seen.extent
    bearing_rad, half_rad = (left_rad + right_rad) / 2, _FILLED_SHARE * (right_rad - left_rad) / 2
    slope, half_slope = (top_slope + bottom_slope) / 2, (top_slope - bottom_slope) / 2
    across = np.abs(BEARINGS_RAD - wrap_rad(bearing_rad - ranges.heading_rad)) <= max(half_rad, CELL_RAD / 2)
    upwards = np.abs(np.tan(ELEVATIONS_RAD) - slope) <= max(_FILLED_SHARE * half_slope, CELL_RAD)
    obstacle = TrackedObstacle(
        seen.label,
        seen.score,
        at_height(ranges.position_m + directions(bearing_rad) * range_m, slope * range_m - ranges.position_m[2]),
        range_m * math.sin(half_rad),
        range_m * half_slope,
        seen.range_sigma_m or 0.0,
        ranges.captured_s,
        vector(*seen.velocity_mps),
        seen.track_id,
    )
    return obstacle, upwards[:, None] & across
