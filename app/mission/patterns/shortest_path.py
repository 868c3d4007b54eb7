"""Shortest paths that stay inside a polygon with holes."""

import heapq

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from app.maps.mercator import Points

_WIDENING, _FEW_CORNERS = 2, 200


class PathFinder:
    """Paths stay in `allowed`, and bend only at corners of `inner`, which lies a margin inside it."""

    def __init__(self, allowed: BaseGeometry, inner: BaseGeometry) -> None:
        self._allowed = allowed
        shapely.prepare(allowed)
        self._corners, self._edges = _inward_corners(inner)
        self._visible: dict[int, tuple[NDArray[np.bool_], NDArray[np.bool_]]] = {}

    def allows(self, point: Points) -> bool:
        return bool(shapely.intersects_xy(self._allowed, *point))

    def is_clear(self, starts: Points, ends: Points) -> NDArray[np.bool_]:
        lines = shapely.linestrings(np.stack(np.broadcast_arrays(starts, ends), axis=-2))
        return np.asarray(shapely.covers(self._allowed, lines))

    def bends(self, start: Points, end: Points) -> Points | None:
        """The corners to pass between two points, or None if there is no way."""
        if self.is_clear(start, end):
            return np.empty((0, 2))
        # No path through a corner is shorter than this. Most detours are short, so far corners are tried last.
        through_m = np.hypot(*(self._corners - start).T) + np.hypot(*(self._corners - end).T)
        longest_m = _WIDENING * float(np.hypot(*(end - start)))
        while len(through_m) > _FEW_CORNERS and 0 < longest_m < through_m.max():
            if (found := self._search(start, end, np.flatnonzero(through_m <= longest_m), longest_m)) is not None:
                return found
            longest_m *= _WIDENING
        return self._search(start, end, np.arange(len(through_m)), np.inf)

    def _search(self, start: Points, end: Points, near: NDArray[np.intp], longest_m: float) -> Points | None:
        corners = self._corners
        remaining_m = np.hypot(*(corners - end).T)
        best_m = np.full(len(corners), np.inf)
        # Each entry is a leg whose clearance is tested only when it is the most promising one.
        queue: list[tuple[float, float, int, int]] = []
        came_from: dict[int, int] = {}

        def offer(source: int, origin: Points, so_far_m: float) -> None:
            targets = near[np.isinf(best_m[near])]
            targets = targets if source < 0 else self._touching(source, targets)
            reached_m = so_far_m + np.hypot(*(corners[targets] - origin).T)
            for entry in zip(
                (reached_m + remaining_m[targets]).tolist(), reached_m.tolist(), targets.tolist(), strict=True
            ):
                heapq.heappush(queue, (*entry, source))

        offer(-1, start, 0.0)
        while queue:
            least_m, reached_m, corner, source = heapq.heappop(queue)
            if least_m > longest_m:
                break
            if corner in came_from or (source < 0 and not self.is_clear(start, corners[corner])):
                continue
            came_from[corner], best_m[corner] = source, reached_m
            if self.is_clear(corners[corner], end):
                path = [corner]
                while came_from[path[-1]] >= 0:
                    path.append(came_from[path[-1]])
                return np.asarray(corners[path[::-1]])
            offer(corner, corners[corner], reached_m)
        return None

    def _touching(self, source: int, targets: NDArray[np.intp]) -> NDArray[np.intp]:
        """A shortest path only grazes a corner, which leaves few legs to test."""
        if source not in self._visible:
            self._visible[source] = np.zeros(len(self._corners), bool), np.zeros(len(self._corners), bool)
        (tested, visible), origin = self._visible[source], self._corners[source]
        if len(new := targets[~tested[targets]]):
            tested[new] = True
            legs = self._corners[new] - origin
            new = new[_grazes(legs, self._edges[new]) & _grazes(legs, self._edges[source : source + 1])]
            visible[new] = self.is_clear(origin, self._corners[new]) if len(new) else False
        return np.asarray(targets[visible[targets]])


def _cross(first: Points, second: Points) -> Points:
    return np.asarray(first[..., 0] * second[..., 1] - first[..., 1] * second[..., 0])


def _grazes(legs: Points, edges: Points) -> NDArray[np.bool_]:
    return np.asarray(_cross(legs, edges[:, 0]) * _cross(legs, edges[:, 1]) >= -1e-6)


def _inward_corners(shape: BaseGeometry) -> tuple[Points, Points]:
    """The corners that jut into the shape, and the directions of the two edges that leave each."""
    corners, edges = [np.empty((0, 2))], [np.empty((0, 2, 2))]
    for part in shapely.get_parts(shape):
        if part.is_empty:
            continue
        for ring in shapely.get_rings(shapely.geometry.polygon.orient(part)):
            points = shapely.get_coordinates(ring)[:-1]
            sides = np.stack([np.roll(points, 1, axis=0) - points, np.roll(points, -1, axis=0) - points], axis=1)
            jutting = _cross(sides[:, 0], sides[:, 1]) > 0
            corners.append(points[jutting])
            edges.append(sides[jutting] / np.linalg.norm(sides[jutting], axis=2, keepdims=True))
    return np.concatenate(corners), np.concatenate(edges)
