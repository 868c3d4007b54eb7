"""The space that the camera has seen to be free, kept as the range images that showed it."""

from __future__ import annotations

import math

import cv2
import numpy as np

from onboard.geo.frames import wrap_rad
from onboard.geo.vectors import Array, length, lengths
from onboard.vision.depth.range_image import CELL_RAD, COLUMNS, ROWS, SHAPE, RangeImage, cells_of

RECENT_S = 3.0
# What an old view showed may never be seen from nearer by, so its errors in range and tilt are not corrected.
_OLD_SHARE, _OLD_WITHIN_M = 0.8, 35.0
_VIEWS = 28
_APART_M, _APART_RAD = 3.0, math.radians(20)
_BLANK_MARGIN_M, _BLANK_MARGIN_RAD = 1.5, math.radians(35)
_MARGIN = np.ones((3, 3), np.uint8)  # a path has width, so the edge of what was seen does not count


class FreeSpace:
    def __init__(self) -> None:
        self._free_m = np.zeros((_VIEWS, *SHAPE), np.float32)
        self._beyond_m = np.zeros((_VIEWS, *SHAPE), np.float32)
        self._positions_m = np.zeros((_VIEWS, 3), np.float32)
        self._headings_rad = np.zeros(_VIEWS, np.float32)
        self._captured_s = np.full(_VIEWS, -math.inf)
        self._slot = 0
        self._first: RangeImage | None = None  # of those that have taken the newest slot

    def update(self, ranges: RangeImage, trusted_m: float) -> None:
        """A new view replaces the last one, until the aircraft has moved or turned enough to keep both."""
        first = self._first
        if (
            first is None
            or length(ranges.position_m - first.position_m) > _APART_M
            or abs(wrap_rad(ranges.heading_rad - first.heading_rad)) > _APART_RAD
        ):
            self._slot, self._first = (self._slot + 1) % _VIEWS, ranges
        slot = self._slot
        self._free_m[slot] = np.minimum(cv2.erode(ranges.free_m, _MARGIN), trusted_m)
        self._beyond_m[slot] = _clear_of_blank_m(ranges.blank)
        self._positions_m[slot], self._headings_rad[slot] = ranges.position_m, ranges.heading_rad
        self._captured_s[slot] = ranges.captured_s

    def seen_free_s(self, points_m: Array, since_s: float = -math.inf) -> Array:
        """When each point was last seen to be free, or -inf. Older views than `since_s` are not searched."""
        views = np.flatnonzero(self._captured_s > since_s)[:, None]
        # With north, east and down each in one piece of memory, this takes half the time.
        parts_m = np.ascontiguousarray(points_m.reshape(-1, 3).T, np.float32)
        offsets_m = (parts_m[:, None] - self._positions_m.T[:, views]).transpose(1, 2, 0)
        (rows, columns), ranges_m = cells_of(offsets_m, self._headings_rad[views]), lengths(offsets_m)
        cells = (views * ROWS + rows) * COLUMNS + columns
        free_m, beyond_m = self._free_m.take(cells), self._beyond_m.take(cells)
        is_old = self._captured_s[views] < self._captured_s.max() - RECENT_S
        reach_m = np.where(is_old, np.minimum(_OLD_SHARE * free_m, _OLD_WITHIN_M), free_m)
        free = (ranges_m < reach_m) & (ranges_m >= beyond_m)
        seen_s = np.where(free, self._captured_s[views], -math.inf).max(axis=0, initial=-math.inf)
        return np.asarray(seen_s.reshape(points_m.shape[:-1]))


def _clear_of_blank_m(blank: Array) -> Array:
    """From what range on each direction is clear of whatever a blank area may hide. The map has no surface there."""
    angles_rad = cv2.distanceTransform((~blank).astype(np.uint8), cv2.DIST_L2, 3) * np.float32(CELL_RAD)
    return np.where(angles_rad < _BLANK_MARGIN_RAD, _BLANK_MARGIN_M / np.maximum(angles_rad, CELL_RAD), 0)
