"""Ranges long level edges near the aircraft's height, such as those of a beam or a wire.

A feature on such an edge follows the background, which makes the edge seem far away. So the picture is averaged along
the level, in strips. That leaves only such edges, even faint ones, and each is ranged by how it moves up or down.
"""

from __future__ import annotations

import math
from typing import NamedTuple, Sequence

import cv2
import numpy as np

from onboard.geo.vectors import Array, Vector, bearing_of, lengths, vector
from onboard.vision.camera.lens import Lens
from onboard.vision.depth.bundle import Keyframe
from onboard.vision.depth.calibration import rotation
from onboard.vision.depth.features import Picture
from onboard.vision.depth.surfaces import Measurements

_STRIPS, _STRIP_WIDTH = 7, 0.16  # as the tangent of an angle
_SAMPLES, _ROWS = 16, 192  # of a strip; its rows are a pixel apart
_LEAST_STEP = 4.0  # grey levels, over two rows
_LEAST_AGREEMENT = 0.7  # of the samples in a row, on which side is brighter
_FEWEST_FRAMES = 4
_INVERSE_RANGES = 0.9 * np.linspace(0, 1, 80) ** 2  # each of them is tried
_FURTHEST_M = 35.0
_UNMATCHED_PX = 2.0
_WORST_MISFIT_PX2, _CLEARLY_WORSE_PX2 = 0.8, 0.7
_MUCH_FURTHER = 1.7
_LEAST_MOVE_PX = 2.5
_FEWEST_STRIPS, _IN_LINE_PX, _SAME_RANGE_SHARE = 4, 4.0, 0.3
_ACROSS_STRIP = np.linspace(-0.4, 0.4, 5) * _STRIP_WIDTH
_SIGMA_SHARE = 0.1
_KEPT_S = 4.0
_SAME_DIRECTION_COSINE = math.cos(math.radians(4))


def _interpolation(count: int, knots: int) -> Array:
    """The matrix that fills in `count` values between evenly spaced knots."""
    places = np.linspace(0, knots - 1, count)[:, None]
    return np.asarray(np.maximum(1 - np.abs(places - np.arange(knots)), 0), np.float32)


# The lens is worked out at only a few places, which is ten times faster.
_ROW_KNOTS, _COLUMN_KNOTS = np.linspace(-0.5, 0.5, 7), np.linspace(-0.5, 0.5, 15)
_TO_ROWS, _TO_COLUMNS = _interpolation(_ROWS, len(_ROW_KNOTS)), _interpolation(_STRIPS * _SAMPLES, len(_COLUMN_KNOTS))


class Edges(NamedTuple):
    """Those of one frame. An edge appears once in each strip that it crosses."""

    rays: Array  # in the camera's axes, as a global shutter would have seen them
    is_brighter_below: Array


class LevelEdges:
    """What was ranged is kept for a few seconds. Otherwise the background would disprove it in the next poor frame."""

    def __init__(self) -> None:
        self._edges: dict[float, Edges] = {}  # by the time of each frame in the window
        self._points_m, self._ranged_s = np.zeros((0, 3)), np.zeros(0)

    def update(self, frames: Sequence[Keyframe], edges: Edges, lens: Lens, position_m: Vector) -> Measurements:
        now_s = frames[-1].time_s
        self._edges = {**{each.time_s: self._edges[each.time_s] for each in frames[:-1]}, now_s: edges}
        new_m, old_m = _range_edges(frames, list(self._edges.values()), lens), self._points_m - position_m
        new_ranges_m, old_ranges_m = lengths(new_m), lengths(old_m)[:, None]
        is_same = old_m @ new_m.T > _SAME_DIRECTION_COSINE * old_ranges_m * new_ranges_m
        is_replaced = (is_same & (new_ranges_m < _MUCH_FURTHER * old_ranges_m)).any(axis=1)
        kept = ~is_replaced & (np.abs(now_s - self._ranged_s) < _KEPT_S)
        offsets_m = np.concatenate([old_m[kept], new_m])
        self._points_m = position_m + offsets_m
        self._ranged_s = np.append(self._ranged_s[kept], np.full(len(new_m), now_s))
        inverse_range, still = 1 / lengths(offsets_m), np.ones(len(offsets_m), bool)
        rays = offsets_m * inverse_range[:, None]
        return Measurements(rays, inverse_range, _SIGMA_SHARE * inverse_range, still, young=~still)


def find_edges(picture: Picture, lens: Lens, frame: Keyframe, readout_s: float, covered: Array) -> Edges:
    level_to_camera = frame.camera_to_ned.T @ _level_to_ned(frame)
    right, down = np.meshgrid(_COLUMN_KNOTS * _STRIPS * _STRIP_WIDTH, _ROW_KNOTS * (_ROWS - 1) / lens.fy_px)
    rays = _level_rays(right, down) @ level_to_camera.T
    later_s = readout_s * rays[..., 1:2] / np.maximum(rays[..., 2:], 0.1)
    rays -= later_s * np.cross(frame.odometry.turn_rate_rad_per_s @ frame.camera_to_ned, rays)
    pixels = _TO_ROWS @ np.array(lens.pixels_of(*np.moveaxis(rays, -1, 0)), np.float32) @ _TO_COLUMNS.T
    level = cv2.remap(picture.detail, pixels[0], pixels[1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)

    steps = cv2.Sobel(level, cv2.CV_32F, 0, 1, ksize=1)
    step, unsigned = (cv2.resize(each, (_STRIPS, _ROWS), interpolation=cv2.INTER_AREA) for each in (steps, abs(steps)))
    size = np.abs(step)
    is_peak = (size[1:-1] > size[:-2]) & (size[1:-1] >= size[2:])
    rows, strips = (is_peak & (size > np.maximum(_LEAST_STEP, _LEAST_AGREEMENT * unsigned))[1:-1]).nonzero()
    middles = pixels[:, rows + 1, strips * _SAMPLES + _SAMPLES // 2].T
    shown = picture.contains(middles) & ~covered[picture.cells_of(middles)]
    rows, strips = rows[shown] + 1, strips[shown]
    above, peak, below = (size[rows + offset, strips] for offset in (-1, 0, 1))
    down_px = rows + (above - below) / (2 * (above - 2 * peak + below)) - (_ROWS - 1) / 2
    rays = _level_rays((strips - _STRIPS // 2) * _STRIP_WIDTH, down_px / lens.fy_px)
    return Edges(rays @ level_to_camera.T, step[rows, strips] > 0)


def _range_edges(frames: Sequence[Keyframe], edges: Sequence[Edges], lens: Lens) -> Array:
    """Points along the newest frame's edges, where their range is clear. They are offsets from its camera."""
    level_to_ned = _level_to_ned(frames[-1])
    if len(frames) < _FEWEST_FRAMES:
        return np.zeros((0, 3))
    *earlier, (strips, down_px, keys) = (_in_strips(*each, level_to_ned, lens) for each in zip(frames, edges))
    misfit_px2, moved_px = np.zeros((2, len(strips), len(_INVERSE_RANGES)))
    for frame, (_, _, known) in zip(frames, earlier):
        ahead_m, _, down_m = (frames[-1].position_m - frame.position_m) @ level_to_ned
        growth = np.maximum(1 + _INVERSE_RANGES * ahead_m, 0.1)
        shifts_px = (down_px[:, None] + _INVERSE_RANGES * down_m * lens.fy_px) / growth - down_px[:, None]
        misfit_px2 += np.minimum(_to_nearest(keys[:, None] + shifts_px, known), _UNMATCHED_PX) ** 2 / len(earlier)
        moved_px = np.maximum(moved_px, np.abs(shifts_px))

    best = np.arange(len(strips)), misfit_px2.argmin(axis=1)
    inverse_range = _INVERSE_RANGES[best[1]]
    further_px2 = np.where(inverse_range[:, None] >= _INVERSE_RANGES * _MUCH_FURTHER, misfit_px2, np.inf).min(axis=1)
    is_clear = (misfit_px2[best] < _WORST_MISFIT_PX2) & (further_px2 > misfit_px2[best] + _CLEARLY_WORSE_PX2)
    is_clear &= (moved_px[best] > _LEAST_MOVE_PX) & (inverse_range > 1 / _FURTHEST_M)
    is_clear[is_clear] = _is_long(strips[is_clear], down_px[is_clear], inverse_range[is_clear])
    right = strips[is_clear, None] * _STRIP_WIDTH + _ACROSS_STRIP
    rays = _level_rays(right, down_px[is_clear, None] / lens.fy_px)
    return np.asarray((rays / inverse_range[is_clear, None, None]).reshape(-1, 3) @ level_to_ned.T)


def _level_to_ned(frame: Keyframe) -> Array:
    """Level axes are ahead of the camera, to its right, and down."""
    return rotation(vector(down=bearing_of(frame.camera_to_ned[:, 2])))


def _level_rays(right: Array, down: Array) -> Array:
    return np.stack(np.broadcast_arrays(1.0, right, down), axis=-1)


def _in_strips(frame: Keyframe, edges: Edges, level_to_ned: Array, lens: Lens) -> tuple[Array, Array, Array]:
    """Each edge's strip from the middle, its pixels below the level, and a key in which only like edges are near."""
    ahead, right, down = (edges.rays @ (frame.camera_to_ned.T @ level_to_ned)).T
    ahead = np.maximum(ahead, 0.1)
    strips, down_px = np.round(right / ahead / _STRIP_WIDTH), down / ahead * lens.fy_px
    return strips, down_px, (2 * strips + edges.is_brighter_below) * 1e5 + down_px


def _to_nearest(values: Array, known: Array) -> Array:
    known = np.sort(np.append(known, (-math.inf, math.inf)))
    after = np.searchsorted(known, values)
    return np.asarray(np.minimum(known[after] - values, values - known[after - 1]))


def _is_long(strips: Array, down_px: Array, inverse_range: Array) -> Array:
    """Stripes on the ground match each other by chance, but not at one range across several strips."""
    follows = (strips[:, None] == strips + 1) & (np.abs(down_px[:, None] - down_px) < _IN_LINE_PX)
    follows &= np.abs(np.log(inverse_range[:, None] / inverse_range)) < _SAME_RANGE_SHARE
    on_left = on_right = np.zeros(len(strips), int)
    for _ in range(_FEWEST_STRIPS - 1):
        on_left = (follows * (on_left + 1)).max(axis=1, initial=0)
        on_right = (follows.T * (on_right + 1)).max(axis=1, initial=0)
    return np.asarray(on_left + 1 + on_right >= _FEWEST_STRIPS)
