"""Points on the surfaces that the camera has measured. They are kept until it sees through them."""

from __future__ import annotations

import cv2
import numpy as np

from onboard.geo.vectors import Array, Vector, lengths
from onboard.vision.depth.neighbours import PointTree
from onboard.vision.depth.range_image import SHAPE, RangeImage

VOXEL_M = 0.5
POINT_LIMIT = 9000
_KEPT_WITHIN_M = 100.0
_DRIFT_MPS = 0.1  # of our own position, which makes an old measurement less sure
_SAME_SURFACE_SHARE, _SAME_SURFACE_M = 0.12, 0.4
# Each frame that shows a point adds one to its evidence, and each that contradicts it takes away more.
_MOST_EVIDENCE = 12
_CONFIRMED_EVIDENCE = 2
_MISS_WEIGHT = 3
_OUTDATED_SHARE = 0.07
_REACHED_SHARE = 0.9  # of a point's range; a view that is free so far should have shown it
_CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))


class OccupiedSpace:
    def __init__(self) -> None:
        self._points_m = np.zeros((0, 3), np.float32)
        self._sigma_m = np.zeros(0, np.float32)
        self._evidence: Array = np.zeros(0, np.float32)
        self._updated_s = 0.0
        self.points_m: Array = self._points_m  # those that more than one frame has shown
        self._tree: PointTree | None = None

    def update(self, ranges: RangeImage) -> None:
        elapsed_s, self._updated_s = min(ranges.captured_s - self._updated_s, 1.0), ranges.captured_s
        old_sigma_m = self._sigma_m + np.float32(_DRIFT_MPS * max(elapsed_s, 0))
        old_cells, old_m = ranges.look_at(self._points_m)
        new_cells, new_m = ranges.look_at(ranges.surface_m)
        measured_m, measured_sigma_m = np.full((2, *SHAPE), np.nan, np.float32)
        measured_m[new_cells], measured_sigma_m[new_cells] = new_m, ranges.surface_sigma_m

        # A new measurement of the same surface takes over the evidence for it.
        tolerance_m = _SAME_SURFACE_M + _SAME_SURFACE_SHARE * old_m
        same = np.abs(measured_m[old_cells] - old_m) < tolerance_m
        replaced = same & (measured_sigma_m[old_cells] < old_sigma_m)
        # From nearer by, a rough old point gives way to whatever is measured in its direction now.
        outdated = (old_sigma_m > _OUTDATED_SHARE * old_m) & (ranges.free_m[old_cells] > 0) & ~same
        seen_through = ranges.free_m[old_cells] > old_m + tolerance_m
        # The two count separately, so a rough point that is also seen through goes twice as fast.
        evidence = self._evidence - _MISS_WEIGHT * np.add(seen_through, outdated, dtype=np.float32)
        evidence -= (ranges.free_m[old_cells] > _REACHED_SHARE * old_m) & ~same
        inherited = _evidence_near(old_cells, old_m, evidence, new_cells, new_m)

        kept = ~replaced & (evidence > 0)
        points_m = np.concatenate([ranges.surface_m.astype(np.float32), self._points_m[kept]])
        sigma_m = np.concatenate([ranges.surface_sigma_m.astype(np.float32), old_sigma_m[kept]])
        evidence = np.concatenate([np.minimum(inherited + 1, _MOST_EVIDENCE), evidence[kept]])
        ranges_m = np.concatenate([new_m, old_m[kept]])

        chosen = _one_in_each_voxel(points_m, evidence)
        reach_m = _KEPT_WITHIN_M
        if len(chosen) > POINT_LIMIT:
            reach_m = min(reach_m, np.partition(ranges_m[chosen], POINT_LIMIT)[POINT_LIMIT])
        chosen = chosen[ranges_m[chosen] < reach_m]
        self._points_m, self._sigma_m, self._evidence = points_m[chosen], sigma_m[chosen], evidence[chosen]
        self.points_m, self._tree = self._points_m[self._evidence >= _CONFIRMED_EVIDENCE], None

    def assume(self, points_m: Array, sigma_m: float) -> None:
        """Adds points that were not measured. They count from the next frame, and go as any others do."""
        self._points_m = np.concatenate([self._points_m, points_m.astype(np.float32)])
        self._sigma_m = np.append(self._sigma_m, np.full(len(points_m), sigma_m, np.float32))
        self._evidence = np.append(self._evidence, np.full(len(points_m), 2 * _CONFIRMED_EVIDENCE, np.float32))

    @property
    def certain_m(self) -> Array:
        """The points that many frames have shown."""
        return np.asarray(self._points_m[self._evidence >= _MOST_EVIDENCE / 2])

    def clearance_m(self, points_m: Array) -> Array:
        """From each point to the nearest surface."""
        if not len(self.points_m) or not points_m.size:
            return np.full(points_m.shape[:-1], np.inf)
        self._tree = self._tree or PointTree(self.points_m)
        return self._tree.distances(points_m)

    def around(self, point_m: Vector, radius_m: float) -> Array:
        """The points within this level distance, at any height."""
        return np.asarray(self.points_m[lengths(self.points_m[:, :2] - point_m[:2]) < radius_m])


def _evidence_near(
    old_cells: tuple[Array, Array], old_m: Array, evidence: Array, new_cells: tuple[Array, Array], new_m: Array
) -> Array:
    """For each new point, the most evidence that a point has in about its direction and at about its range."""

    def shell(ranges_m: Array) -> Array:
        return np.asarray((np.log1p(ranges_m) / _SAME_SURFACE_SHARE).clip(0, 39).astype(np.intp))

    grid: Array = np.zeros((*SHAPE, 41), np.uint8)
    order = np.argsort(evidence.clip(0).astype(np.uint8), kind="stable")
    grid[old_cells[0][order], old_cells[1][order], shell(old_m)[order]] = evidence[order].clip(0)
    grid = cv2.dilate(grid, _CROSS)
    shells = shell(new_m)
    return np.asarray(np.max([grid[(*new_cells, shells + step)] for step in (-1, 0, 1)], axis=0), np.float32)


def _one_in_each_voxel(points_m: Array, evidence: Array) -> Array:
    """The index of the point with the most evidence in each; of equals, the first."""
    voxels = np.floor(points_m / VOXEL_M).astype(np.int64) & 0x3FF
    keys = voxels[:, 0] << 20 | voxels[:, 1] << 10 | voxels[:, 2]
    ranked = np.sort(keys << 24 | (_MOST_EVIDENCE - evidence).astype(np.int64) << 18 | np.arange(len(keys)))
    return np.asarray(ranked[np.diff(ranked >> 24, prepend=-1) > 0] & 0x3FFFF)
