"""What can be grabbed on the map, and what lies under the pointer."""

from typing import NamedTuple

import numpy as np
import shapely
from PySide6.QtCore import QPointF

from app.maps.mercator import Points, to_world
from app.mission.editing import selection
from app.mission.editing.selection import RIM, Element, Kind, Vertex
from app.mission.plan import Pattern
from ui.widgets.map.plan_layer import PlanLayer
from ui.widgets.map.viewport import Viewport

REACH_PX = 11
_SHORTEST_SPLIT_PX = 56


class Handle(NamedTuple):
    vertex: Vertex
    point: QPointF
    inserts: bool = False
    """Grabbing it adds a waypoint before this entry, or a corner before this one."""


def _nearest(points: Points, to: QPointF) -> int | None:
    if not len(points):
        return None
    distances_px = np.hypot(points[:, 0] - to.x(), points[:, 1] - to.y())
    index = int(distances_px.argmin())
    return index if distances_px[index] <= REACH_PX else None


def _distances_px(starts: Points, ends: Points, to: QPointF) -> Points:
    steps, offsets = ends - starts, to.toTuple() - starts
    along = ((offsets * steps).sum(axis=1) / np.maximum((steps * steps).sum(axis=1), 1e-9)).clip(0, 1)
    return np.asarray(np.hypot(*(offsets - steps * along[:, None]).T))


class Handles:
    def __init__(self, layer: PlanLayer, view: Viewport, selection: tuple[Element, ...]) -> None:
        self._layer, self._view, self._selection = layer, view, selection

    def world_of(self, vertex: Vertex) -> Points:
        """The layer's own row for the vertex. Writing to it moves the point on the screen alone."""
        layer, (kind, place) = self._layer, vertex.element
        if vertex.ring == RIM:
            return np.empty((0, 2))
        if kind == Kind.ENTRY and place not in layer.designs:
            row = int(np.searchsorted(layer.numbers, layer.plan.first_numbers[place]))
            return layer.world[row : row + 1]
        if kind in (Kind.RALLY, Kind.HOME):
            return layer.home if kind == Kind.HOME else layer.rally[place : place + 1]
        return self._rings(vertex.element)[vertex.ring][vertex.corner : vertex.corner + 1]

    def _rings(self, element: Element) -> list[Points]:
        if element.kind == Kind.ZONE:
            return [self._layer.zones[element.place]]
        return self._layer.designs.get(element.place, []) if element.kind == Kind.ENTRY else []

    def of_selected_shape(self) -> list[Handle]:
        handles: list[Handle] = []
        for element in self._selection if len(self._selection) == 1 else ():
            value = selection.value_of(self._layer.plan, element)
            for ring, world in enumerate(self._rings(element)):
                points = self._view.to_screen(world)
                following = np.roll(points, -1, axis=0)
                middles = (points + following) / 2
                splits = (np.hypot(*(following - points).T) > _SHORTEST_SPLIT_PX) & self._view.shows(middles)
                splits[-1] &= selection.is_closed(value)
                for corner in np.flatnonzero(self._view.shows(points))[:300].tolist():
                    handles.append(Handle(Vertex(element, ring, corner), QPointF(*points[corner])))
                for corner in np.flatnonzero(splits).tolist():
                    handles.append(Handle(Vertex(element, ring, corner + 1), QPointF(*middles[corner]), True))
            if (radius_m := selection.radius_of(value)) is not None:
                centre = selection.rings_of(value)[0][0]
                handles.append(
                    Handle(
                        Vertex(element, RIM),
                        self._view.point(centre) + QPointF(radius_m * self._view.px_per_m(centre), 0),
                    )
                )
        return handles

    def _legs(self) -> tuple[Points, Points, Points]:
        """Starts, ends and the item number that each leads to."""
        layer = self._layer
        points = self._view.to_screen(layer.world[layer.on_path])
        return points[:-1], points[1:], layer.numbers[layer.on_path][1:].astype(float)

    def on_legs(self, most: int = 60) -> list[Handle]:
        starts, ends, numbers = self._legs()
        middles = (starts + ends) / 2
        legs = np.flatnonzero((np.hypot(*(ends - starts).T) > _SHORTEST_SPLIT_PX) & self._view.shows(middles))
        # Legs inside a pattern belong to the pattern.
        legs = legs[np.isin(numbers[legs], self._layer.first_numbers)]
        if len(legs) > most:
            return []
        entry_index = self._layer.plan.entry_index
        return [
            Handle(Vertex(Element(Kind.ENTRY, entry_index(int(numbers[leg])))), QPointF(*middles[leg]), True)
            for leg in legs
        ]

    def at(self, point: QPointF) -> Handle | None:
        layer, view = self._layer, self._view
        shape = self.of_selected_shape()
        if (found := _nearest(np.array([handle.point.toTuple() for handle in shape]), point)) is not None:
            return shape[found]
        loose = np.flatnonzero(layer.is_loose)
        for kind, world in (
            (Kind.ENTRY, layer.world[loose]),
            (Kind.RALLY, layer.rally),
            (Kind.HOME, layer.home if layer.plan.home else layer.home[:0]),
        ):
            points = view.to_screen(world)
            if (found := _nearest(points, point)) is not None:
                place = layer.plan.entry_index(int(layer.numbers[loose[found]])) if kind == Kind.ENTRY else found
                return Handle(Vertex(Element(kind, place)), QPointF(*points[found]))
        return next((handle for handle in self.on_legs() if (handle.point - point).manhattanLength() <= REACH_PX), None)

    def leg_at(self, point: QPointF) -> int | None:
        """The number of the item that the leg under the point leads to."""
        starts, ends, numbers = self._legs()
        distances_px = _distances_px(starts, ends, point)
        return int(numbers[distances_px.argmin()]) if len(numbers) and distances_px.min() <= REACH_PX / 2 else None

    def shape_at(self, point: QPointF) -> Element | None:
        """Lines first, then the smallest area around the point. An inclusion zone is picked only by its edge."""
        plan, spot = self._layer.plan, shapely.Point(point.x(), point.y())
        if (number := self.leg_at(point)) is not None:
            return Element(Kind.ENTRY, plan.entry_index(number))
        shapes = [Element(Kind.ZONE, place) for place in range(len(plan.zones))]
        around = []
        for element in (*shapes, *(Element(Kind.ENTRY, place) for place in self._layer.designs)):
            value = selection.value_of(plan, element)
            outline = selection.rings_of(value)[0]
            points = self._view.to_screen(to_world(outline))
            if (radius_m := selection.radius_of(value)) is not None:
                area = shapely.Point(points[0]).buffer(radius_m * self._view.px_per_m(outline[0]))
            else:
                area = shapely.Polygon(points) if selection.is_closed(value) else shapely.LineString(points).buffer(1)
            if area.boundary.distance(spot) <= REACH_PX / 2:
                return element
            if (isinstance(value, Pattern) or not getattr(value, "inclusion", True)) and area.contains(spot):
                around.append((area.area, element))
        return min(around)[1] if around else None
