"""Which part of the world is on the screen."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QPointF

from app.maps import mercator
from app.maps.mercator import Points
from onboard.geo.frames import GeoPoint

TILE_PX = 256
MIN_ZOOM, MAX_ZOOM = 2.0, 22.0
_CLOSEST_FIT_ZOOM = 18.5


@dataclass(frozen=True)
class Viewport:
    x: float = 0.5
    y: float = 0.42
    zoom: float = MIN_ZOOM
    width: int = 1
    height: int = 1

    @property
    def world_px(self) -> float:
        return float(TILE_PX * 2**self.zoom)

    @property
    def centre(self) -> GeoPoint:
        return mercator.to_position(self.x, self.y)

    def px_per_m(self, position: GeoPoint) -> float:
        return self.world_px / max(mercator.world_width_m(position), 1.0)

    def to_screen(self, world: Points) -> Points:
        offsets = world - (self.x, self.y)
        # The nearest copy of the world, so that a plan can straddle the date line.
        offsets[:, 0] -= np.round(offsets[:, 0])
        return np.asarray(offsets * self.world_px + (self.width / 2, self.height / 2))

    def point(self, position: GeoPoint) -> QPointF:
        return QPointF(*self.to_screen(mercator.to_world(position))[0])

    def position(self, point: QPointF) -> GeoPoint:
        return mercator.to_position(
            self.x + (point.x() - self.width / 2) / self.world_px,
            self.y + (point.y() - self.height / 2) / self.world_px,
        )

    def shows(self, points: Points, margin_px: float = 20) -> NDArray[np.bool_]:
        x, y = points.T
        return np.asarray(
            (x > -margin_px) & (x < self.width + margin_px) & (y > -margin_px) & (y < self.height + margin_px)
        )

    def moved(self, by: QPointF) -> "Viewport":
        return replace(
            self, x=(self.x - by.x() / self.world_px) % 1, y=min(max(self.y - by.y() / self.world_px, 0.0), 1.0)
        )

    def zoomed(self, zoom: float, about: QPointF) -> "Viewport":
        """What lies under `about` stays there."""
        offset = about - QPointF(self.width / 2, self.height / 2)
        return replace(self.moved(-offset), zoom=min(max(zoom, MIN_ZOOM), MAX_ZOOM)).moved(offset)

    def centred_on(self, position: GeoPoint) -> "Viewport":
        x, y = mercator.to_world(position)[0].tolist()
        return replace(self, x=x, y=y)

    def fitted(self, world: Points) -> "Viewport":
        world = world.copy()
        world[:, 0] -= np.round(world[:, 0] - world[0, 0])
        low, high = world.min(axis=0), world.max(axis=0)
        room_px = np.maximum(np.array([self.width, self.height]) * 0.9 - 70, 20)
        zoom = math.log2((room_px / np.maximum(high - low, 1e-12)).min() / TILE_PX)
        x, y = ((low + high) / 2).tolist()
        return replace(self, x=x % 1, y=y, zoom=min(max(zoom, MIN_ZOOM), _CLOSEST_FIT_ZOOM))
