"""Between positions and a flat frame in metres (x east, y north), many points at a time."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import shapely
from numpy.typing import ArrayLike
from shapely.geometry.base import BaseGeometry

from app.maps.mercator import Points
from onboard.errors import EmberwingError
from onboard.geo.frames import GeoPoint, LocalFrame

Ring = tuple[GeoPoint, ...]


class Area(NamedTuple):
    outline: Ring
    holes: tuple[Ring, ...] = ()


class Plane:
    def __init__(self, origin: GeoPoint) -> None:
        frame = LocalFrame(origin)
        self._origin = np.array(origin, dtype=float)
        self._m_per_deg = np.array([frame.north_m_per_deg, frame.east_m_per_deg])

    def to_xy(self, positions: ArrayLike) -> Points:
        """From rows of latitude and longitude."""
        offsets = np.asarray(positions, dtype=float).reshape(-1, 2) - self._origin
        offsets[:, 1] = wrap_longitude(offsets[:, 1])
        return np.asarray((offsets * self._m_per_deg)[:, ::-1])

    def to_degrees(self, points: ArrayLike) -> Points:
        degrees = np.asarray(points, dtype=float).reshape(-1, 2)[:, ::-1] / self._m_per_deg + self._origin
        degrees[:, 1] = wrap_longitude(degrees[:, 1])
        return np.asarray(degrees)

    def to_geo(self, points: ArrayLike) -> list[GeoPoint]:
        return [GeoPoint(*row) for row in self.to_degrees(points).round(7).tolist()]

    def polygon(self, outline: Sequence[GeoPoint], holes: Sequence[Sequence[GeoPoint]] = ()) -> BaseGeometry:
        """Holes may overlap each other and the edge."""
        shapes = []
        for ring in (outline, *holes):
            if len(set(ring)) < 3:
                raise EmberwingError("An area needs at least three corners.")
            shapes.append(shapely.Polygon(self.to_xy(ring)))
            if not shapes[-1].is_valid:
                raise EmberwingError("The area's edge crosses itself. Move or remove a corner.")
        return shapes[0].difference(shapely.union_all(shapes[1:])) if holes else shapes[0]


def wrap_longitude(degrees: Points) -> Points:
    return np.asarray(degrees - 360 * np.round(degrees / 360))


def checked_position(lat_deg: float, lon_deg: float) -> GeoPoint:
    if not abs(lat_deg) <= 90:
        raise EmberwingError(f"latitude {lat_deg:.10g} is not between -90 and 90")
    if not abs(lon_deg) <= 180:
        raise EmberwingError(f"longitude {lon_deg:.10g} is not between -180 and 180")
    return GeoPoint(float(lat_deg), float(lon_deg))
