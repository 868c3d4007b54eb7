"""Web Mercator. The world is the unit square, with y running south."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from onboard.geo.frames import GeoPoint, LocalFrame

Points = NDArray[np.float64]
"""On a flat map, one in each row."""

_EDGE_DEG = 85.05112878


def to_world(positions: ArrayLike) -> Points:
    """From rows of latitude and longitude."""
    degrees = np.asarray(positions, dtype=float).reshape(-1, 2)
    latitude_rad = np.radians(degrees[:, 0].clip(-_EDGE_DEG, _EDGE_DEG))
    return np.column_stack([degrees[:, 1] / 360 + 0.5, 0.5 - np.arcsinh(np.tan(latitude_rad)) / math.tau])


def to_position(x: float, y: float) -> GeoPoint:
    return GeoPoint(*to_positions(np.array([x]), np.array([y]))[0].tolist())


def to_positions(x: NDArray[np.float64], y: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.column_stack([np.degrees(np.arctan(np.sinh((0.5 - y.clip(0, 1)) * math.tau))), x % 1 * 360 - 180])


def world_width_m(position: GeoPoint) -> float:
    return 360 * LocalFrame(position).east_m_per_deg
