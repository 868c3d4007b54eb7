"""Picks corners and edges in a picture, and follows them into the next with Lucas-Kanade optical flow."""

from __future__ import annotations

import math

import cv2
import numpy as np

from onboard.geo.vectors import Array, quantile

_CELLS_ACROSS, _BLOCK = 80, 3
_WINDOW_PX = 8, 6  # OpenCV takes eight columns in one instruction, so seven would take twice as long
_PYRAMID_LEVELS = 2
_STOP = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 12, 0.03)
_WORST_MISMATCH = 1.6  # between a patch and its match, as a share of the patch's own contrast
_BORDER_PX = 4
_BACKGROUND_PX = 31
_LEAST_CONTRAST = 1.6  # grey levels for each pixel
_NOISE_CONTRAST = 0.09  # for each grey level of grain; white noise alone has less at 999 pixels in 1,000
_CORNERNESS = 6.0
_EDGE_WORTH = 0.03  # beside a corner of the same contrast
# A change of exposure multiplies brightness. After this curve it mostly adds to it, and the addition is removed.
_CURVE = (255 * np.log1p(np.arange(256) / 48) / math.log1p(255 / 48)).round().astype(np.uint8)


class Picture:
    """One frame, prepared for tracking. The maps of its texture have half its size."""

    def __init__(self, image: Array) -> None:
        self._image = image
        curved = cv2.LUT(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), _CURVE)
        self.detail = cv2.addWeighted(curved, 1.0, cv2.blur(curved, (_BACKGROUND_PX, _BACKGROUND_PX)), -0.8, 100)
        self.brightness = cv2.pyrDown(curved)
        across = cv2.Sobel(self.brightness, cv2.CV_32F, 1, 0, scale=1 / 8)
        down = cv2.Sobel(self.brightness, cv2.CV_32F, 0, 1, scale=1 / 8)
        self._tensor = [cv2.blur(product, (3, 3)) for product in (across * across, across * down, down * down)]
        self.contrast = cv2.sqrt(np.abs(self._tensor[0] + self._tensor[2]))
        # The plainest parts of a picture show the camera's noise, unless all of it has texture.
        plainest = min(max(2.2 * quantile(self.contrast[::8, ::8], 0.1), _LEAST_CONTRAST), 2 * _LEAST_CONTRAST)
        # In poor light, noise would give a plain wall features with any range. It is finer than real texture.
        grain = cv2.blur(cv2.pyrDown(cv2.convertScaleAbs(cv2.Sobel(curved, cv2.CV_16S, 2, 2))), (9, 9))
        self.least_contrast = np.maximum(grain * np.float32(_NOISE_CONTRAST), np.float32(plainest))
        self.cell_px = 2 * max(round(image.shape[1] / _CELLS_ACROSS / 2), 2)

    def colours_at(self, x_px: Array, y_px: Array) -> Array:
        return cv2.LUT(cv2.remap(self._image, x_px, y_px, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE), _CURVE)

    def cells_of(self, pixels: Array) -> tuple[Array, Array]:
        """Rows and columns."""
        rows, columns = self.grid_shape
        cells = (pixels / self.cell_px).clip(0, (columns - 1, rows - 1)).astype(np.intp)
        return cells[:, 1], cells[:, 0]

    @property
    def grid_shape(self) -> tuple[int, int]:
        rows, columns = (side // self.cell_px for side in self.detail.shape)
        return rows, columns

    def find_features(self, known: Array, important: Array) -> Array:
        """The best pixel of each cell that has texture and no known feature.

        Outside the `important` cells, one feature in each block of them is enough.
        """
        xx, xy, yy = self._tensor
        energy = xx + yy
        score = (xx * yy - xy * xy) / (energy + 1e-3) + _EDGE_WORTH * energy
        score[self.contrast < self.least_contrast] = 0
        (rows, columns), side = self.grid_shape, self.cell_px // 2
        cropped = score[: rows * side, : columns * side]
        best = cv2.dilate(cropped, np.ones((side, side), np.uint8), anchor=(0, 0))[::side, ::side]
        taken = np.zeros(self.grid_shape, np.uint8)
        taken[self.cells_of(known)] = 1
        wanted = (
            (best > 0) & (taken == 0) & (important | ((best == _block_maximum(best)) & (_block_maximum(taken) == 0)))
        )
        row, column = np.nonzero(wanted)
        inside = (
            cropped.reshape(rows, side, columns, side)[row, :, column].reshape(len(row), side * side).argmax(axis=1)
        )
        found = 2 * np.column_stack([column * side + inside % side, row * side + inside // side])
        return np.asarray(found[self.contains(found)], np.float32)

    def cell_centres(self) -> Array:
        rows, columns = np.indices(self.grid_shape)
        return np.asarray((np.column_stack([columns.ravel(), rows.ravel()]) + 0.5) * self.cell_px)

    def contains(self, pixels: Array) -> Array:
        limits = np.array(self.detail.shape[::-1]) - _BORDER_PX
        return np.asarray(((pixels >= _BORDER_PX - 1) & (pixels < limits)).all(axis=1))

    def sharpest_directions(self, pixels: Array) -> tuple[Array, Array]:
        """The angle across each feature's edge, and how well it is located along the edge: 1 for a corner, or 0."""
        xx, xy, yy = (self._at(part, pixels) for part in self._tensor)
        spread = np.hypot(xx - yy, 2 * xy)
        weakest = (xx + yy - spread) / 2 - self._at(self.least_contrast, pixels) ** 2 / 6
        return np.arctan2(2 * xy, xx - yy) / 2, np.sqrt(
            np.clip(_CORNERNESS * weakest / (xx + yy + spread + 1e-3), 1e-3, 1)
        )

    def follow(self, earlier: Picture, pixels: Array, expected: Array) -> tuple[Array, Array]:
        """Where the earlier picture's features are in this one, and which of them were found."""
        if not len(pixels):
            return pixels, np.zeros(0, bool)
        found, status, mismatch = cv2.calcOpticalFlowPyrLK(
            earlier.detail,
            self.detail,
            pixels,
            expected.astype(np.float32),
            winSize=_WINDOW_PX,
            maxLevel=_PYRAMID_LEVELS,
            criteria=_STOP,
            flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
            minEigThreshold=1e-6,
        )
        good = (status.ravel() == 1) & self.contains(found)
        found[~good] = 0
        contrast, least = self._at(self.contrast, found), self._at(self.least_contrast, found)
        good &= (contrast > 0.7 * least) & (mismatch.ravel() < 3 + _WORST_MISMATCH * contrast)
        return found, good

    @staticmethod
    def _at(half_size: Array, pixels: Array) -> Array:
        columns, rows = (pixels / 2 + 0.5).astype(np.intp).T
        return np.asarray(half_size[rows, columns])


def _block_maximum(cells: Array) -> Array:
    """For each cell, the largest value in its block."""
    kernel = np.ones((_BLOCK, _BLOCK), np.uint8)
    blocks = cv2.dilate(cells, kernel, anchor=(0, 0))[::_BLOCK, ::_BLOCK]
    return np.asarray(blocks.repeat(_BLOCK, axis=0).repeat(_BLOCK, axis=1)[: cells.shape[0], : cells.shape[1]])
