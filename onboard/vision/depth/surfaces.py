"""From scattered features to a range image: surfaces, the space that is free before them, plain walls, and the sky."""

from __future__ import annotations

from typing import NamedTuple

import cv2
import numpy as np

from onboard.geo.vectors import Array, Vector, directions, lengths
from onboard.vision.depth.neighbours import PointTree
from onboard.vision.depth.range_image import (
    CELL_RAD,
    ELEVATIONS_RAD,
    FURTHEST_M,
    ROWS,
    SHAPE,
    RangeImage,
    cell_directions,
    cells_of,
)

SURFACES_WITHIN_M = 80.0
WORST_SIGMA_SHARE = 0.22  # of a range, for its feature to count as a surface
_LEAST_SIGMA_SHARE = 0.05  # for the errors that all of a feature's observations share
_NEARER = 0.95
_FREE_SIGMAS = 2.0
_SEEMS_NEAR_SIGMAS = 1.5
_USELESS_BOUND_M = 6.0
_SUPPORT_RAD = np.radians([7, 7, 10])  # it reaches further up and down, as poles and trunks do
_SUPPORT_SHARE = 0.18
_SAME_SURFACE_SHARE = 0.33
_WIDEST_GAP_M, _WIDEST_PLAIN_GAP_M = 2.0, 12.0
_NEIGHBOURHOOD = np.ones((5, 5), np.uint8)
_SMALL_GAP, _SMALL_GAPS_WITHIN_M = np.ones((3, 3), np.uint8), 16.0
_INFERRED_SIGMA_SHARE = 0.1
_WALL_REACH = np.ones((1, 9), np.uint8)
_WALL_BELOW_M, _LOWEST_WALL_M = 4.0, 3.5
_CREEP_MARGIN = np.ones((15, 15), np.uint8)
_HORIZON = ROWS // 2
_SLOPES = np.tan(ELEVATIONS_RAD).repeat(SHAPE[1])  # by flat index
_LEVEL_SHARE = np.cos(ELEVATIONS_RAD)[:, None]


class Measurements(NamedTuple):
    """One row for each feature."""

    direction: Array
    inverse_range: Array
    sigma: Array
    still: Array  # it fits a world in which nothing moves
    young: Array  # it has been followed over only a short baseline


class Appearance(NamedTuple):
    """One entry for each cell of a range image."""

    in_view: Array
    plain: Array
    bright: Array  # enough to be sky
    saturated: Array


def build_range_image(
    captured_s: float, position_m: Vector, heading_rad: float, measured: Measurements, looks: Appearance
) -> RangeImage:
    all_cells = cells_of(measured.direction, heading_rad)
    direction, inverse_range, sigma, rows, columns = (each[measured.still] for each in (*measured[:3], *all_cells))
    solid = (sigma < WORST_SIGMA_SHARE * inverse_range) & (inverse_range > 1 / SURFACES_WITHIN_M)
    solid[solid] = _has_support(direction[solid], inverse_range[solid])
    bound_m = 1 / np.maximum(np.maximum(inverse_range, 0) + _FREE_SIGMAS * sigma, 1 / FURTHEST_M)
    telling = solid | (bound_m > _USELESS_BOUND_M)
    # A young feature's bound is short for want of parallax. Unless it seems near, the older ones around it know better.
    premature = measured.young[measured.still] & (inverse_range < _SEEMS_NEAR_SIGMAS * sigma)

    # Ranges are level from here on, so that an upright surface has one range in all of its column.
    (free_m, settled_m, surface_m), sigma_share = np.full((3, *SHAPE), np.inf), np.zeros(SHAPE)
    rays = cell_directions(heading_rad)
    level = np.hypot(direction[:, 0], direction[:, 1])
    far_to_near = np.argsort(-bound_m)
    for cells_m, counted in ((free_m, telling), (settled_m, telling & ~premature)):
        chosen = far_to_near[counted[far_to_near]]
        cells_m[rows[chosen], columns[chosen]] = (bound_m * level)[chosen]
    chosen = far_to_near[solid[far_to_near]]
    cells = rows[chosen], columns[chosen]
    surface_m[cells], rays[cells] = level[chosen] / inverse_range[chosen], direction[chosen]
    sigma_share[cells] = np.hypot(sigma[chosen] / inverse_range[chosen], _LEAST_SIGMA_SHARE)

    plain = looks.plain & looks.in_view
    across_horizon = _run_across_horizon(plain)
    # Something in front of a wall hides the horizon in a few columns, and the wall goes on above that.
    beside_wall = cv2.dilate(across_horizon.astype(np.uint8), _WALL_REACH) > 0
    sky = plain & looks.bright & ~beside_wall & (ELEVATIONS_RAD > 0)[:, None] & np.isinf(free_m)
    sky &= looks.in_view[_HORIZON - 1]  # without the horizon, a wall cannot be told from the sky
    free_m[sky] = settled_m[sky] = FURTHEST_M
    nearest = _nearest_known(np.isfinite(free_m))
    inferred_m = _infer_surfaces(surface_m, nearest, plain & ~sky & (across_horizon | (ELEVATIONS_RAD < 0)[:, None]))
    inferred = looks.in_view & (inferred_m * (1 + _SAME_SURFACE_SHARE) < surface_m)
    rays[inferred] = _in_line(rays, np.isfinite(surface_m), inferred)
    surface_m[inferred], sigma_share[inferred] = inferred_m[inferred], _INFERRED_SIGMA_SHARE
    # The background shows through a fence or a hedge, but a gap of a cell or two is no way through it.
    closed_m = 1 / np.maximum(cv2.morphologyEx(1 / surface_m, cv2.MORPH_CLOSE, _SMALL_GAP), 1e-9)
    closed = looks.in_view & (closed_m * (1 + _SAME_SURFACE_SHARE) < surface_m) & (closed_m < _SMALL_GAPS_WITHIN_M)
    surface_m[closed], sigma_share[closed] = closed_m[closed], _INFERRED_SIGMA_SHARE

    free_m = np.maximum(
        _infer_free(free_m, nearest, sky, plain),
        _infer_free(settled_m, _nearest_known(np.isfinite(settled_m)), sky, plain),
    )
    free_m = np.minimum(free_m, surface_m) / _LEVEL_SHARE * looks.in_view
    # Glare can wash out a near thing and leave the ground behind it in view, so it is not free up to a foot.
    free_m[plain & looks.saturated & ~sky] = 0
    free_m[_is_moving(all_cells, measured.still)] = 0
    found = np.isfinite(surface_m)
    # A feature on an outline follows the background a little, which makes it seem further away.
    ranges_m = surface_m[found] / np.hypot(rays[found, 0], rays[found, 1]) * _NEARER
    has_feature = np.zeros(SHAPE, np.uint8)
    has_feature[all_cells] = 1
    near_feature = cv2.dilate(has_feature, _NEIGHBOURHOOD) > 0
    blank = cv2.morphologyEx((plain & (free_m == 0)).astype(np.uint8), cv2.MORPH_OPEN, _NEIGHBOURHOOD) > 0
    near_blank = cv2.dilate(blank.astype(np.uint8), _CREEP_MARGIN) > 0
    return RangeImage(
        captured_s,
        position_m,
        heading_rad,
        free_m.astype(np.float32),
        blank=blank,
        measurable=looks.in_view & ~across_horizon & ~near_blank & (sky | near_feature),
        in_view=looks.in_view,
        surface_m=position_m + rays[found] * ranges_m[:, None],
        surface_sigma_m=sigma_share[found] * ranges_m,
    )


def _has_support(direction: Array, inverse_range: Array) -> Array:
    """A feature that is alone at its range is a tracking error more often than a thing."""
    if len(direction) < 3:
        return np.zeros(len(direction), bool)
    places = np.column_stack([direction / _SUPPORT_RAD, np.log(inverse_range) / _SUPPORT_SHARE])
    return np.asarray(PointTree(places).distances(places, rank=3) < 1)


def _is_moving(cells: tuple[Array, Array], still: Array) -> Array:
    """Where most features fit no range, something moves, and its range is unknown."""
    votes = np.zeros(SHAPE, np.float32)
    np.add.at(votes, cells, np.where(still, -1, 1))
    return np.asarray(cv2.boxFilter(votes, -1, (3, 3), normalize=False) > 1.5)


def _run_across_horizon(plain: Array) -> Array:
    """The sky ends at the horizon and level ground begins there, so what is plain on both sides stands upright."""
    above = np.logical_and.accumulate(plain[_HORIZON:], axis=0)
    below = np.logical_and.accumulate(plain[_HORIZON - 1 :: -1], axis=0)[::-1]
    return np.asarray(np.concatenate([below, above]) & above[0] & below[-1])


class _Nearest(NamedTuple):
    """For each cell, the flat index of the nearest known one below it and above it, or else of its column's end."""

    known: Array
    below: Array
    above: Array
    rows_to_below: Array
    rows_to_above: Array


def _nearest_known(known: Array) -> _Nearest:
    index, width = np.arange(known.size).reshape(known.shape), known.shape[1]
    below = np.maximum.accumulate(np.where(known, index, index[0]), axis=0)
    above = np.minimum.accumulate(np.where(known, index, index[-1])[::-1], axis=0)[::-1]
    return _Nearest(known, below, above, (index - below) / width, (above - index) / width)


def _between(nearest: _Nearest, surface_m: Array, widest_m: Array | float) -> Array:
    """Joins two surfaces in one column, where their ranges are alike and nothing was seen between them."""
    first_m, second_m = surface_m.take(nearest.below), surface_m.take(nearest.above)
    to_first, to_second = nearest.rows_to_below, nearest.rows_to_above
    nearer_m, gap = np.minimum(first_m, second_m), np.maximum(to_first + to_second, 1)
    joined = np.maximum(first_m, second_m) < nearer_m * (1 + _SAME_SURFACE_SHARE)
    joined &= gap * CELL_RAD * nearer_m < widest_m
    return np.asarray(np.where(joined, gap / np.maximum(to_second / first_m + to_first / second_m, 1e-9), np.inf))


def _in_line(rays: Array, measured: Array, wanted: Array) -> Array:
    """Directions in line with the measured ones below and above. The middle of a cell can be beside a thin trunk."""
    nearest = _nearest_known(measured)
    ends = rays.reshape(-1, 3)[np.array([nearest.below[wanted], nearest.above[wanted]])]
    north, east = (ends[..., :2] / lengths(ends[..., :2])[..., None]).sum(axis=0).T
    return directions(np.arctan2(east, north), ELEVATIONS_RAD[wanted.nonzero()[0]])


def _infer_surfaces(surface_m: Array, nearest: _Nearest, blank: Array) -> Array:
    """`blank` is what is plain and is not sky."""
    # A wide gap that is not plain would have had features, had there been a surface in it.
    widest_m = np.where(blank, _WIDEST_PLAIN_GAP_M, _WIDEST_GAP_M)
    in_rows_m = _between(_nearest_known(nearest.known.T), surface_m.T, widest_m.T).T
    inferred_m = np.where(nearest.known, np.inf, np.minimum(_between(nearest, surface_m, widest_m), in_rows_m))
    return np.asarray(np.minimum(inferred_m, _plain_walls(nearest, surface_m, blank)))


def _plain_walls(nearest: _Nearest, surface_m: Array, blank: Array) -> Array:
    """A plain stretch is taken to rise from its foot, if it would then reach nearly to the aircraft's height."""
    outline = _nearest_known(~blank)
    foot_slope, low_slope, top_slope = map(_SLOPES.take, (nearest.below, outline.below, outline.above))
    # The feature may lie on the ground a little before the wall.
    foot_m = surface_m.take(nearest.below) * np.clip(foot_slope / np.minimum(low_slope, -0.01), 1, 1.25)
    with np.errstate(invalid="ignore"):
        is_high = (top_slope * foot_m > -_WALL_BELOW_M) & ((top_slope - low_slope) * foot_m > _LOWEST_WALL_M)
    stands = blank & (nearest.rows_to_below <= outline.rows_to_below + 2) & (is_high | _run_across_horizon(blank))
    wall_m = np.where(stands, foot_m, np.inf)
    # Some columns have no feature at their foot.
    has_foot = np.isfinite(wall_m)
    if has_foot.any():
        beside_m = _between(_nearest_known((has_foot | ~blank).T), wall_m.T, _WIDEST_PLAIN_GAP_M).T
        wall_m = np.where(has_foot, wall_m, beside_m)
    # Its outline lies in the cells that its edge makes look textured, and is as high as its top.
    wall_m[1:] = np.minimum(wall_m[1:], wall_m[:-1])
    return np.asarray(wall_m)


def _infer_free(free_m: Array, nearest: _Nearest, sky: Array, plain: Array) -> Array:
    """A direction without a feature is free as far as those around it, and unknown where there are none."""
    known = nearest.known
    around_m = cv2.erode(np.where(sky, np.inf, free_m), _NEIGHBOURHOOD, borderType=cv2.BORDER_REPLICATE)
    below_m, above_m = free_m.take(nearest.below), free_m.take(nearest.above)
    between_m = np.where(np.isfinite(below_m), np.minimum(below_m, above_m), np.inf)
    # Many features on a plain thing's outline follow the background, so the nearest of those beside it counts.
    beside_m = cv2.erode(np.where(plain & ~known, between_m, np.inf), _WALL_REACH, borderType=cv2.BORDER_REPLICATE)
    guessed_m = np.where(plain, np.where(np.isfinite(between_m), beside_m, np.inf), around_m)
    return np.asarray(np.where(known, free_m, np.where(np.isfinite(guessed_m), guessed_m, 0)))
