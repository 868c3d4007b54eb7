"""Ranges long level edges. A feature on one follows the background, which makes the edge seem far away."""

from __future__ import annotations

import math
from typing import NamedTuple, Sequence

import numpy as np

from onboard.geo.vectors import Array, Vector, lengths
from onboard.vision.camera.lens import Lens
from onboard.vision.depth.bundle import Keyframe
from onboard.vision.depth.level_edges import STRIP_WIDTH, STRIPS, Edges, level_axes, level_rays
from onboard.vision.depth.surfaces import Measurements

_FEWEST_FRAMES = 4
_INVERSE_RANGES = 0.9 * np.linspace(0, 1, 80) ** 2  # each of them is tried
_FURTHEST_M = 35.0
_UNMATCHED_PX = 2.0
_WORST_MISFIT_PX2, _CLEARLY_WORSE_PX2 = 0.8, 0.7
_MUCH_FURTHER = 1.7
_LEAST_MOVE_PX = 2.5
_AT_LEVEL_PX, _SAME_EDGE_PX = 8.0, 5.0
_LEAST_GROWTH_PX, _WORST_WIDTH_PX = 1.0, 0.6
_BEYOND_M = np.outer(np.arange(0.5, 6, 0.5), (0, 1, 0))
_FEWEST_STRIPS, _IN_LINE_PX, _SAME_RANGE_SHARE = 4, 4.0, 0.3
_UNBROKEN_PX, _NEXT_STRIP_KEY = 1.5, 2e5
_ACROSS_STRIP = np.linspace(-0.4, 0.4, 5) * STRIP_WIDTH
_SIGMA_SHARE = 0.1
_KEPT_S, _KEPT_WITHIN_M = 8.0, 1.2  # of the aircraft's height
_SAME_DIRECTION_COSINE = math.cos(math.radians(4))


class _InStrips(NamedTuple):
    strips: Array  # counted from the middle one
    down_px: Array  # below the level
    keys: Array  # near each other only for like edges in one strip


class EdgeRanger:
    """What was ranged at our height is kept a while. Otherwise the background would disprove it in a poor frame."""

    def __init__(self) -> None:
        self._edges: dict[float, Edges] = {}  # by the time of each frame in the window
        self._points_m, self._ranged_s = np.zeros((0, 3)), np.zeros(0)

    def update(self, frames: Sequence[Keyframe], edges: Edges, lens: Lens, position_m: Vector) -> Measurements:
        now_s = frames[-1].time_s
        self._edges = {**{each.time_s: self._edges[each.time_s] for each in frames[:-1]}, now_s: edges}
        ranged_m = _range_edges(frames, list(self._edges.values()), lens)
        is_level = np.abs(ranged_m[:, 2]) < _KEPT_WITHIN_M
        self._remember(ranged_m[is_level], position_m, now_s)
        offsets_m = np.concatenate([self._points_m - position_m, ranged_m[~is_level]])
        inverse_range, still = 1 / lengths(offsets_m), np.ones(len(offsets_m), bool)
        rays = offsets_m * inverse_range[:, None]
        return Measurements(rays, inverse_range, _SIGMA_SHARE * inverse_range, still, young=~still)

    def _remember(self, new_m: Array, position_m: Vector, now_s: float) -> None:
        old_m = self._points_m - position_m
        new_ranges_m, old_ranges_m = lengths(new_m), lengths(old_m)[:, None]
        is_same = old_m @ new_m.T > _SAME_DIRECTION_COSINE * old_ranges_m * new_ranges_m
        is_replaced = (is_same & (new_ranges_m < _MUCH_FURTHER * old_ranges_m)).any(axis=1)
        kept = ~is_replaced & (np.abs(now_s - self._ranged_s) < _KEPT_S)
        self._points_m = np.concatenate([self._points_m[kept], position_m + new_m])
        self._ranged_s = np.append(self._ranged_s[kept], np.full(len(new_m), now_s))


def _range_edges(frames: Sequence[Keyframe], edges: Sequence[Edges], lens: Lens) -> Array:
    """Points along the newest frame's edges, where their range is clear. They are offsets from its camera."""
    level_to_ned = level_axes(frames[-1])
    if len(frames) < _FEWEST_FRAMES:
        return np.zeros((0, 3))
    *earlier, newest = (_in_strips(*each, level_to_ned, lens) for each in zip(frames, edges))
    travels_m = np.array([frames[-1].position_m - each.position_m for each in frames[:-1]]) @ level_to_ned
    by_shift = _of_long_edges(newest, _by_shift(newest, earlier, travels_m, lens))
    # Carrying on a range by shift would spread the false ones that real streets give.
    by_growth = _carried_on(newest, _of_long_edges(newest, _by_growth(newest, earlier, travels_m)))
    points_m = []
    for inverse_range in by_shift, by_growth:
        ranged = np.flatnonzero(inverse_range)
        points_m.append(_along(newest.strips[ranged], newest.down_px[ranged] / lens.fy_px, inverse_range[ranged]))
    return np.asarray(np.concatenate(points_m) @ level_to_ned.T)


def _by_shift(newest: _InStrips, earlier: Sequence[_InStrips], travels_m: Array, lens: Lens) -> Array:
    """The inverse range that explains how each edge has moved up or down, or 0 if none clearly does."""
    _, down_px, keys = (each[:, None] for each in newest)
    misfit_px2, moved_px = np.zeros((2, len(keys), len(_INVERSE_RANGES)))
    for (ahead_m, _, down_m), known in zip(travels_m, earlier):
        growth = np.maximum(1 + _INVERSE_RANGES * ahead_m, 0.1)
        shifts_px = (down_px + _INVERSE_RANGES * down_m * lens.fy_px) / growth - down_px
        misfit_px2 += np.minimum(_to_nearest(keys + shifts_px, known.keys) ** 2, _UNMATCHED_PX**2) / len(earlier)
        moved_px = np.maximum(moved_px, np.abs(shifts_px))
    best = np.arange(len(keys)), misfit_px2.argmin(axis=1)
    inverse_range = _INVERSE_RANGES[best[1]]
    further_px2 = np.where(inverse_range[:, None] >= _INVERSE_RANGES * _MUCH_FURTHER, misfit_px2, np.inf).min(axis=1)
    is_clear = (misfit_px2[best] < _WORST_MISFIT_PX2) & (further_px2 > misfit_px2[best] + _CLEARLY_WORSE_PX2)
    return np.asarray(inverse_range * (is_clear & (moved_px[best] > _LEAST_MOVE_PX)))


def _by_growth(newest: _InStrips, earlier: Sequence[_InStrips], travels_m: Array) -> Array:
    """The same from how the band between two edges has widened. Dead ahead, the edges themselves hardly move."""
    order = np.lexsort((newest.down_px, newest.strips))
    bands = np.array([order[:-1], order[1:]])
    upper_px, lower_px = newest.down_px[bands]
    # Only at the level: a stripe on the ground widens twice as fast, and would seem to float at half its range.
    is_band = np.equal(*newest.strips[bands]) & (upper_px < _AT_LEVEL_PX) & (lower_px > -_AT_LEVEL_PX)
    bands, width_px = bands[:, is_band], (lower_px - upper_px)[is_band]
    shifts_px = np.array([_to_nearest(newest.keys[bands], known.keys) for known in earlier])
    shifts_px = shifts_px.clip(-_SAME_EDGE_PX, _SAME_EDGE_PX)
    earlier_px, ahead_m = np.maximum(width_px + shifts_px[:, 1] - shifts_px[:, 0], 1), travels_m[:, 0]
    fitted = ahead_m @ (width_px / earlier_px - 1) / (ahead_m @ ahead_m + 1e-6)
    fitted_px = width_px / np.maximum(1 + ahead_m[:, None] * fitted, 0.1)
    is_clear = (np.abs(shifts_px).max(axis=(0, 1)) < _SAME_EDGE_PX) & (width_px - fitted_px[0] > _LEAST_GROWTH_PX)
    is_clear &= np.abs(earlier_px - fitted_px).max(axis=0) < _WORST_WIDTH_PX
    inverse_range = np.zeros(len(order))
    inverse_range[bands[:, is_clear]] = fitted[is_clear]
    return inverse_range


def _of_long_edges(edges: _InStrips, inverse_range: Array) -> Array:
    near = np.flatnonzero(inverse_range > 1 / _FURTHEST_M)
    is_long = np.zeros(len(inverse_range), bool)
    is_long[near] = _is_long(edges.strips[near], edges.down_px[near], inverse_range[near])
    return np.where(is_long, inverse_range, 0.0)


def _carried_on(edges: _InStrips, inverse_range: Array) -> Array:
    """An edge does not end where the background spoils its range. The aircraft would try to pass there."""
    for _ in range(STRIPS - _FEWEST_STRIPS):
        ranged = np.flatnonzero(inverse_range)
        follows = np.abs(np.abs(edges.keys[:, None] - edges.keys[ranged]) - _NEXT_STRIP_KEY) < _UNBROKEN_PX
        beside = (follows * inverse_range[ranged]).max(axis=1, initial=0)
        inverse_range = np.where(inverse_range > 0, inverse_range, beside)
    return inverse_range


def _along(strips: Array, slopes: Array, inverse_range: Array) -> Array:
    """Points across each edge's strip. One that leaves the outermost strip is taken to go on, and not to end there."""
    rays = level_rays(strips[:, None] * STRIP_WIDTH + _ACROSS_STRIP, slopes[:, None])
    inside_m = rays / inverse_range[:, None, None]
    goes_on = np.abs(strips) >= STRIPS // 2
    beyond_m = inside_m[goes_on].mean(axis=1, keepdims=True) + np.sign(strips[goes_on, None, None]) * _BEYOND_M
    return np.concatenate([inside_m.reshape(-1, 3), beyond_m.reshape(-1, 3)])


def _in_strips(frame: Keyframe, edges: Edges, level_to_ned: Array, lens: Lens) -> _InStrips:
    ahead, right, down = (edges.rays @ (frame.camera_to_ned.T @ level_to_ned)).T
    ahead = np.maximum(ahead, 0.1)
    strips, down_px = np.round(right / ahead / STRIP_WIDTH), down / ahead * lens.fy_px
    return _InStrips(strips, down_px, (strips + edges.is_brighter_below / 2) * _NEXT_STRIP_KEY + down_px)


def _to_nearest(values: Array, known: Array) -> Array:
    """The signed distance from each value to the nearest known one."""
    known = np.sort(np.append(known, (-math.inf, math.inf)))
    after = np.searchsorted(known, values)
    up, down = known[after] - values, known[after - 1] - values
    return np.asarray(np.where(up < -down, up, down))


def _is_long(strips: Array, down_px: Array, inverse_range: Array) -> Array:
    """Stripes on the ground match each other by chance, but not at one range across several strips."""
    follows = (strips[:, None] == strips + 1) & (np.abs(down_px[:, None] - down_px) < _IN_LINE_PX)
    follows &= np.abs(np.log(inverse_range[:, None] / inverse_range)) < _SAME_RANGE_SHARE
    on_left = on_right = np.zeros(len(strips), int)
    for _ in range(_FEWEST_STRIPS - 1):
        on_left = (follows * (on_left + 1)).max(axis=1, initial=0)
        on_right = (follows.T * (on_right + 1)).max(axis=1, initial=0)
    return np.asarray(on_left + 1 + on_right >= _FEWEST_STRIPS)
