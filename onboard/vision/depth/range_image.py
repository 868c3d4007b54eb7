"""What one frame measured in each direction around the aircraft."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from onboard.geo.vectors import Array, Vector, directions, lengths, vector
from onboard.vision.depth.calibration import rotation

FURTHEST_M = 150.0
CELL_RAD = math.radians(2)
ROWS, COLUMNS = 70, 64
SHAPE = ROWS, COLUMNS
# Rows run from low to high. The cells at the border stay unknown, and stand for every direction beyond it.
ELEVATIONS_RAD = (np.arange(ROWS) - (ROWS - 1) / 2) * CELL_RAD
BEARINGS_RAD = (np.arange(COLUMNS) - (COLUMNS - 1) / 2) * CELL_RAD
_FACING_NORTH = directions(BEARINGS_RAD, ELEVATIONS_RAD[:, None])


def cells_of(offsets_m: Array, heading_rad: Array | float) -> tuple[Array, Array]:
    """The row and the column of each offset from the camera."""
    north, east, down = offsets_m[..., 0], offsets_m[..., 1], offsets_m[..., 2]
    cos, sin = np.cos(heading_rad).astype(offsets_m.dtype), np.sin(heading_rad).astype(offsets_m.dtype)
    bearing_rad = np.arctan2(east * cos - north * sin, north * cos + east * sin)
    elevation_rad = np.arctan2(-down, np.sqrt(north * north + east * east))
    rows, columns = elevation_rad / CELL_RAD + ROWS / 2, bearing_rad / CELL_RAD + COLUMNS / 2
    return rows.clip(0, ROWS - 1).astype(np.intp), columns.clip(0, COLUMNS - 1).astype(np.intp)


def cell_directions(heading_rad: float) -> Array:
    return np.asarray(_FACING_NORTH @ rotation(vector(down=heading_rad)).T)


@dataclass(frozen=True)
class RangeImage:
    """A grid of bearings about the camera's heading, and of elevations above the level."""

    captured_s: float
    position_m: Vector
    heading_rad: float
    free_m: Array  # how far each direction was seen to be free; 0 where nothing is known
    blank: Array  # it is plain and has no range: a wall or fog could be at any distance
    measurable: Array  # it has features or is sky, so a little movement would measure it
    in_view: Array
    surface_m: Array  # points on surfaces, at most one in each direction
    surface_sigma_m: Array  # the error in the range to each

    def look_at(self, points_m: Array) -> tuple[tuple[Array, Array], Array]:
        """The cell of each point, and the range to it."""
        offsets_m = points_m - self.position_m.astype(points_m.dtype)
        return cells_of(offsets_m, self.heading_rad), lengths(offsets_m)
