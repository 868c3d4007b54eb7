"""The way around or over what a roll-out is too short to pass: a breadth-first search through the map."""

from __future__ import annotations

import itertools
import math

import cv2
import numpy as np

from onboard.geo.vectors import Array, Vector, bearing_of, directions, lengths, level_length
from onboard.planning.surroundings import FENCE_KEEP_OUT_M, LEAVING_SLOPE, Surroundings

CORRIDOR_M = 60.0  # how far from its leg the aircraft may stray
HIGHEST_ABOVE_LEG_M = 26.0
_HIGHEST_M = 120.0  # the legal ceiling in most countries
_CELL_M = np.array([1.5, 1.5, 2.0])
_BEHIND_M, _AHEAD_M = 54.0, 54.0
_LAYERS_BELOW = 2
_LOOK_AHEAD_CELLS = 16
_MOST_WAVES = 220
_CELLS_AROUND = np.ones((3, 3), np.uint8)
_CELLS_BESIDE = np.mgrid[-1:2, -2:3, -2:3].reshape(3, -1).T
_ROOM_M = 2.2


class _Grid:
    """Layers, rows along the leg, and columns. It is fixed to the goal, so that one search agrees with the next."""

    def __init__(self, position_m: Vector, leg_start_m: Vector, goal_m: Vector) -> None:
        bearing_rad = bearing_of(goal_m - leg_start_m) if level_length(goal_m - leg_start_m) > 1 else 0.0
        self._goal_m = goal_m
        self._axes = np.vstack([directions([bearing_rad, bearing_rad + math.pi / 2]), [0, 0, -1]])
        along_m, aside_m, above_m = self._axes @ (position_m - goal_m)
        width_m = max(CORRIDOR_M, abs(aside_m) + 3 * _CELL_M[1])
        top_m = max(above_m + _CELL_M[2], max(goal_m[2] - leg_start_m[2], 0) + HIGHEST_ABOVE_LEG_M)
        # Far above its goal, the aircraft is led to the lowest of the layers near it.
        bottom_m = max(min(above_m, 0), above_m - HIGHEST_ABOVE_LEG_M) - (_LAYERS_BELOW + 1) * _CELL_M[2]
        top_m = min(top_m, above_m + HIGHEST_ABOVE_LEG_M) + _CELL_M[2]
        self._first = np.round(np.array([along_m - _BEHIND_M, -width_m, bottom_m]) / _CELL_M)
        rows, columns, layers = np.round(np.array([along_m + _AHEAD_M, width_m, top_m]) / _CELL_M) - self._first + 1
        self.shape = int(layers), int(rows), int(columns)

    def cells_of(self, points_m: Array) -> Array:
        cells = np.round((points_m - self._goal_m) @ self._axes.T / _CELL_M) - self._first
        return np.asarray(cells[..., [2, 0, 1]], np.intp)

    def points_of(self, cells: Array) -> Array:
        return np.asarray(self._goal_m + (cells[..., [1, 2, 0]] + self._first) * _CELL_M @ self._axes)

    def layer_m(self, layer: int) -> Array:
        rows, columns = np.indices(self.shape[1:])
        return self.points_of(np.stack([np.full_like(rows, layer), rows, columns], axis=-1))


def find_detour(around: Surroundings, leg_start_m: Vector, goal_m: Vector, arrival_m: float) -> Vector | None:
    """The next point to fly at on the way to the goal, or None if there is no way. Unknown space counts as a way."""
    position_m = around.motion.position_m
    grid = _Grid(position_m, leg_start_m, goal_m)
    start, goal = grid.cells_of(np.array([position_m, goal_m]))
    passable = _passable(around, grid, start, goal)
    path = _search(passable, _arrival_cells(grid.shape, goal, arrival_m) & passable, tuple(start))
    if path is None:
        return None
    ahead_m = grid.points_of(np.array(path[1 : _LOOK_AHEAD_CELLS + 1] or path))
    lines_m = position_m + (ahead_m[:, None] - position_m) * np.linspace(0, 1, 20)[:, None]
    clearances_m = around.clearances_m(lines_m)
    first_m, last_m = clearances_m[..., :1], clearances_m[..., -1:]
    needed_m = np.minimum(_room_needed_m(first_m - 0.05, lines_m - position_m), last_m - 0.2)
    in_sight = np.flatnonzero((clearances_m >= needed_m).all(axis=(0, 2)))
    return np.asarray(ahead_m[in_sight.max(initial=0)])


def _room_needed_m(present_m: Array, offsets_m: Array) -> Array:
    """At each offset from the aircraft. A way from too near a surface must gain room, or it would lead along it."""
    return np.asarray(np.minimum(present_m + LEAVING_SLOPE * lengths(offsets_m), _ROOM_M))


def _passable(around: Surroundings, grid: _Grid, start: Array, goal: Array) -> Array:
    occupied = np.zeros(grid.shape, np.uint8)
    cells = grid.cells_of(around.map.occupied.points_m)
    occupied[tuple(cells[((cells >= 0) & (cells < grid.shape)).all(axis=1)].T)] = 1
    near = np.array([cv2.dilate(layer, _CELLS_AROUND) for layer in occupied], bool)
    passable = ~near
    passable[1:] &= ~near[:-1]
    passable[:-1] &= ~near[1:]
    # A top at eye level has no parallax, so a climb goes further above it.
    passable[start[0] + 1 :] &= ~near[start[0] - 1 : -2]
    # The aircraft may be nearer to something than a path should go, and must be able to leave.
    beside, position_m = start + _CELLS_BESIDE, around.motion.position_m
    beside_m = np.vstack([position_m, grid.points_of(beside)])
    clearances_m = around.map.occupied.clearance_m(beside_m)
    needed_m = _room_needed_m(clearances_m[0], beside_m - position_m)
    passable[tuple(beside.T)] |= (clearances_m > needed_m)[1:]
    passable[tuple(start)] = True

    level_m = grid.layer_m(start[0])
    passable &= around.fence.level_clearance_m(level_m) > min(
        FENCE_KEEP_OUT_M, around.fence.clearance_at_m(level_m[start[1], start[2]]) - 0.01
    )
    heights_m = around.motion.height_m + (np.arange(grid.shape[0]) - start[0]) * _CELL_M[2]
    for fire in around.map.fires_near(level_m):
        to_edge_m = lengths((level_m - fire.position_m)[..., :2]) - fire.radius_m
        layers = abs(heights_m + fire.position_m[2]) < fire.half_height_m + _CELL_M[2]
        # From inside, every way that leads no deeper is open.
        passable[layers] &= to_edge_m > min(2 * _CELL_M[0], to_edge_m[start[1], start[2]] - 0.01)
    ceiling_m = min(around.fence.ceiling_m - FENCE_KEEP_OUT_M, max(_HIGHEST_M, -grid.points_of(goal)[2]))
    passable[heights_m > max(ceiling_m, around.motion.height_m)] = False
    # Below the leg there may be ground that the camera has not seen, so only what it has seen is a way.
    for layer in range(1, max(min(start[0], goal[0]), _LAYERS_BELOW + 1)):
        passable[layer] &= layer >= start[0] or around.map.is_in_free_view(grid.layer_m(layer))
    passable[[0, -1]] = passable[:, [0, -1]] = passable[:, :, [0, -1]] = False
    return passable


def _arrival_cells(shape: tuple[int, int, int], goal: Array, arrival_m: float) -> Array:
    arrived = np.zeros(shape, bool)
    layer = int(np.clip(goal[0], _LAYERS_BELOW + 1, shape[0] - 2))
    if goal[1] > shape[1] - 2:
        arrived[layer:, -2] = True
    else:
        rows, columns = np.ogrid[: shape[1], : shape[2]]
        arrived[layer] = np.hypot(rows - goal[1], columns - goal[2]) * _CELL_M[0] <= max(arrival_m, _CELL_M[0])
    return arrived


def _search(passable: Array, arrived: Array, start: tuple[int, ...]) -> list[tuple[int, ...]] | None:
    """A wave spreads from the goal until it meets the start. It climbs at half the pace, so that around comes first."""
    shape = passable.shape
    open_cells, reached = passable.ravel(), arrived.ravel().copy()
    waves = np.zeros(reached.size, np.uint8)  # how many have passed each cell: the most at the goal
    here, count = np.ravel_multi_index(start, shape), 0
    for wave in range(_MOST_WAVES):
        waves += reached.view(np.uint8)
        if reached[here]:
            break
        before = reached.copy()
        for stride in (1, shape[2]) if wave % 2 else (1, shape[2], shape[1] * shape[2]):
            # Every third wave goes on from its own first step, so that it spreads as an octagon.
            source = reached.copy() & open_cells if wave % 3 == 0 and stride == shape[2] else before
            reached[stride:] |= source[:-stride]
            reached[:-stride] |= source[stride:]
        reached &= open_cells
        if wave % 8 == 0 and count == (count := int(np.count_nonzero(reached))):
            return None
    else:
        return None

    moves = np.array([move for move in itertools.product((0, -1, 1), repeat=3) if not (move[0] and any(move[1:]))])
    by_cell, path = waves.reshape(shape), [start]
    while not arrived[path[-1]] and len(path) <= _LOOK_AHEAD_CELLS:
        neighbours = path[-1] + moves
        gains = (by_cell[tuple(neighbours.T)].astype(float) - by_cell[path[-1]]) / (lengths(moves * (2, 1, 1)) + 1e-6)
        path.append(tuple(neighbours[gains.argmax()]))
    return path
