"""Points and directions in metres north, east and down. An array of several has one in each row."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Array = NDArray[Any]
else:
    Array = np.ndarray  # numpy on Python 3.8 cannot subscript it

Vector = Array
LEVEL = np.array([1.0, 1.0, 0.0])
UP = np.array([0.0, 0.0, -1.0])


def vector(north: float = 0.0, east: float = 0.0, down: float = 0.0) -> Vector:
    return np.array([north, east, down], dtype=np.float64)


def length(one: Vector) -> float:
    return math.hypot(*one.tolist())


def level_length(one: Vector) -> float:
    return math.hypot(one[0], one[1])


def lengths(many: Array) -> Array:
    return np.asarray(np.sqrt(np.einsum("...i,...i->...", many, many)))


def bearing_of(one: Vector) -> float:
    """In radians, clockwise from north."""
    return math.atan2(one[1], one[0])


def directions(bearings_rad: ArrayLike, elevations_rad: ArrayLike = 0.0) -> Array:
    """Unit vectors. A positive elevation points up."""
    level = np.cos(elevations_rad)
    parts = np.cos(bearings_rad) * level, np.sin(bearings_rad) * level, -np.sin(elevations_rad)
    return np.stack(np.broadcast_arrays(*parts), axis=-1)


def at_height(point_m: Vector, height_m: float) -> Vector:
    return vector(point_m[0], point_m[1], -height_m)


def distances_to_segment_m(points_m: Array, start_m: Vector, end_m: Vector) -> Array:
    line_m = end_m - start_m
    share = np.clip((points_m - start_m) @ line_m / (line_m @ line_m + 1e-9), 0, 1)
    return lengths(points_m - start_m - share[..., None] * line_m)


def quantile(values: Array, share: float) -> float:
    """The value that this share of them lie below. numpy's own takes several times as long, which a frame feels."""
    rank = round(share * (values.size - 1))
    return float(np.partition(values, rank, axis=None)[rank])


def clamp(value: float, lowest: float, highest: float) -> float:
    return min(max(value, lowest), highest)
