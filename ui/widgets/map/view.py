"""The map with a flight on it: plan, track, aircraft, home and markers."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QBrush, QPainter, QPen, QResizeEvent
from PySide6.QtWidgets import QWidget

from app.maps.mercator import Points, to_world
from app.mission.plan import Plan
from app.scene.scene import Marker, Scene
from app.vehicle.state import VehicleState
from onboard.autopilots.base import FenceLimits
from onboard.geo.frames import GeoPoint
from ui.theme import faded
from ui.units import in_chosen_units
from ui.widgets.map.controls import MapControls
from ui.widgets.map.palette import Palette
from ui.widgets.map.plan_layer import PlanLayer
from ui.widgets.map.strokes import circle, draw_area, draw_path, spread_out, to_polygon
from ui.widgets.map.surface import MapSurface
from ui.widgets.map.symbols import (
    AIRCRAFT_RADIUS_PX,
    Caption,
    draw_aircraft,
    draw_captions,
    draw_home,
    draw_label,
    draw_marker,
    marker_color,
)
from ui.widgets.painting import WRAPPED, draw_text

_ABOVE_SCALE_PX, _MARKER_RADIUS_PX = 44, 8
_MOST_MARKERS, _MOST_SYMBOLS, _MOST_LABELS = 300, 40, 12
_STREET_ZOOM, _REGION_ZOOM = 17.0, 4.0


class MapView(MapSurface):
    """Every setter is cheap when nothing has changed, so screens can call them on each refresh.

    Until the user moves it, the map keeps the plan, the track and the aircraft in view by itself.
    """

    def __init__(self, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.layer = PlanLayer(Plan())
        self.selected_numbers: Sequence[int] = ()
        self.frames_itself = True
        self.aircraft_name = ""
        self._current: int | None = None
        self._track: Points = np.empty((0, 2))
        self._aircraft: tuple[GeoPoint, float, bool] | None = None
        self._home: GeoPoint | None = None
        self.geofence: tuple[GeoPoint | None, FenceLimits] = (None, FenceLimits())
        self._markers: dict[str, tuple[tuple[Marker, ...], Points]] = {}
        self.controls = MapControls(self)
        self.controls.fit_asked.connect(self.fit)
        self.controls.position_typed.connect(self.centre_on)
        self.controls.follow_button.toggled.connect(self._keep_in_view)
        self.moved_by_user.connect(self._let_go)

    def set_plan(self, plan: Plan | None) -> None:
        if plan is not self.layer.plan and not (plan is None and self.layer.plan.is_empty):
            self.layer = PlanLayer(plan or Plan())
            self.grid_anchor = self._home or self.grid_anchor or self.layer.plan.start
            self._reframe()

    def set_current_item(self, number: int | None) -> None:
        """Counted from 1: see `onboard.link.missions.protocol.item_number`."""
        if number != self._current:
            self._current = number
            self.update()

    def set_track(self, positions: ArrayLike) -> None:
        """GeoPoints, or an array with rows of latitude and longitude."""
        world = to_world(positions)
        self._track = world[np.isfinite(world).all(axis=1)]
        self._reframe()

    def show_track(self, world: Points) -> None:
        """A track that grows, already in world coordinates. It does not move the view."""
        if world is not self._track:
            self._track = world
            self.update()

    def set_aircraft(self, position: GeoPoint | None, heading_deg: float = 0.0, stale: bool = False) -> None:
        aircraft = None if position is None else (position, heading_deg, stale)
        if aircraft != self._aircraft:
            self._aircraft = aircraft
            self._keep_in_view()

    def show_vehicle(self, state: VehicleState, now_s: float) -> None:
        """The aircraft and its home."""
        self.show_scene(Scene().with_vehicle(state, now_s))

    def show_scene(self, scene: Scene) -> None:
        """The plan and the track, which seldom change, have setters of their own."""
        if (aircraft := scene.aircraft) is None:
            self.set_aircraft(None)
        else:
            self.set_aircraft(aircraft.position, aircraft.heading_deg, aircraft.is_stale)
        self.set_home(scene.home)
        for group, markers in scene.markers.items():
            self.set_markers(group, markers)

    def set_home(self, position: GeoPoint | None) -> None:
        if position != self._home:
            self._home = self.grid_anchor = position
            self._reframe()

    def set_geofence(self, centre: GeoPoint | None, limits: FenceLimits) -> None:
        """The limits that the aircraft's parameters set. The zones come with the plan."""
        if (centre, limits) != self.geofence:
            self.geofence = centre, limits
            self.update()

    def set_markers(self, group: str, markers: Sequence[Marker]) -> None:
        """Replaces the group's markers."""
        if tuple(markers) != self._markers.get(group, ((),))[0]:
            self._markers[group] = (tuple(markers), to_world([marker.position for marker in markers]))
            self.update()

    @property
    def markers(self) -> list[Marker]:
        return [marker for markers, _ in self._markers.values() for marker in markers]

    def follow(self, on: bool = True) -> None:
        """Keep the aircraft in the middle, until the user pans."""
        self.controls.follow_button.setChecked(on)

    def fit(self) -> None:
        self.follow(False)
        self.frames_itself = True
        self._reframe()

    def centre_on(self, position: GeoPoint, zoom: float | None = None) -> None:
        self._let_go()
        self._centre(position, zoom)

    def bring_into_view(self, positions: Sequence[GeoPoint], covered_px: int = 0) -> None:
        """With the aircraft, and above what covers the map's foot. A map that shows them well stays as it is."""
        if not positions:
            return
        view = replace(self.viewport, width=self.width(), height=self.height())
        world = to_world([*positions, *([self._aircraft[0]] if self._aircraft else [])])
        fitted = replace(view, height=max(view.height - covered_px, view.height // 2)).fitted(world)
        is_shown = view.shows(view.to_screen(world), -15).all() and view.zoom > min(fitted.zoom, _STREET_ZOOM) - 1
        if covered_px or not is_shown:
            self._let_go()
            self.look(replace(fitted, height=view.height).moved(QPointF(0, (fitted.height - view.height) / 2)))

    def is_on(self, position: GeoPoint | None, point: QPointF) -> bool:
        """Whether a click hits the marker at this position."""
        return (
            position is not None and (self.viewport.point(position) - point).manhattanLength() < 2 * _MARKER_RADIUS_PX
        )

    def zoom_by(self, levels: float, about: QPointF | None = None) -> None:
        self.frames_itself = False
        super().zoom_by(levels, None if self.controls.follow_button.isChecked() else about)

    def extent(self) -> Points:
        places = [self._home, self._aircraft[0] if self._aircraft else None]
        return np.vstack([self.layer.extent(), self._track, to_world([place for place in places if place])])

    def _centre(self, position: GeoPoint, zoom: float | None = None) -> None:
        zoom = zoom or (self.viewport.zoom if self.viewport.zoom > 10 else _STREET_ZOOM)
        self.look(replace(self.viewport.centred_on(position), zoom=zoom))

    def _let_go(self) -> None:
        self.frames_itself = False
        self.follow(False)

    def _reframe(self) -> None:
        if self.frames_itself and len(extent := self.extent()):
            self.look(replace(self.viewport, width=self.width(), height=self.height()).fitted(extent))
        if self._aircraft and self.controls.follow_button.isChecked():
            self._centre(self._aircraft[0])
        self.update()

    def _keep_in_view(self) -> None:
        if self._aircraft is not None:
            position = self._aircraft[0]
            if self.controls.follow_button.isChecked():
                self._centre(position)
            elif self.viewport.zoom < 3 or not self.viewport.shows(self.viewport.to_screen(to_world(position)), -15)[0]:
                self._reframe()
        self.update()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self.controls.place()
        self._reframe()

    def paint_contents(self, painter: QPainter, colors: Palette) -> None:
        view = self.viewport
        if view.zoom < _REGION_ZOOM and not len(self.extent()):
            note = "There is no position yet. Use the magnifier to go to a place."
            draw_text(painter, QRectF(self.rect()).adjusted(50, 0, -50, 0), note, colors.muted, align=WRAPPED)
        self._paint_geofence(painter, colors)
        groups = [(markers, view.to_screen(world)) for markers, world in self._markers.values() if markers]
        # Obstacles lie under the route, and a fire over it.
        labels = [
            draw_label(painter, at + QPointF(radius_px + 2, 0), text, colors)
            for markers, points in groups
            if markers[0].kind == "obstacle"
            for at, radius_px, text in self._paint_markers(painter, colors, markers, points)
        ]
        for marker in self.markers:
            if marker.outline:
                color, ring = marker_color(marker.kind, colors), view.to_screen(to_world(marker.outline))
                draw_area(painter, view, [ring], color, QBrush(faded(color, 46)), dashed=marker.kind == "gas")
        draw_path(painter, view, view.to_screen(self._track), colors.track, 2)
        self.layer.paint_route(painter, view, colors, self._current)
        self.paint_ways(painter, colors)
        self.layer.paint_places(painter, view, colors, self._current, self.selected_numbers)
        if self._home is not None:
            draw_home(painter, view.point(self._home), colors)
        captions: list[Caption] = []
        for markers, points in sorted(groups, key=lambda group: bool(group[0][0].outline)):
            if markers[0].kind != "obstacle":
                captions = self._paint_markers(painter, colors, markers, points) + captions
        captions = self.paint_company(painter, colors) + captions
        if self._aircraft is not None:
            position, heading_deg, stale = self._aircraft
            draw_aircraft(painter, at := view.point(position), heading_deg, stale, colors)
            words = ", ".join(filter(None, (self.aircraft_name, "last known" * stale)))
            captions.insert(0, Caption(at, AIRCRAFT_RADIUS_PX, words))
        room = QRectF(self.rect()).adjusted(0, 0, -self.controls.width(), 0)
        in_view = [each for each in captions if self.rect().contains(each.at.toPoint())]
        draw_captions(painter, in_view, room, labels, colors)

    def paint_ways(self, painter: QPainter, colors: Palette) -> None:
        """What lies over the route, and under its pins."""

    def paint_company(self, painter: QPainter, colors: Palette) -> list[Caption]:
        """What lies over the markers, and under the aircraft."""
        return []

    def _paint_geofence(self, painter: QPainter, colors: Palette) -> None:
        (centre, limits), view = self.geofence, self.viewport
        if centre is not None and math.isfinite(limits.radius_m):
            ring = circle(view.to_screen(to_world(centre))[0], limits.radius_m * view.px_per_m(centre))
            draw_area(painter, view, [ring], colors.warning, None, dashed=True)
        if words := str(limits):
            # In a corner, because the circle is often out of view, and a ceiling has no place on a map.
            draw_label(
                painter, QPointF(8, self.height() - _ABOVE_SCALE_PX), in_chosen_units(f"Geofence: {words}"), colors
            )

    def _paint_markers(
        self, painter: QPainter, colors: Palette, markers: Sequence[Marker], points: Points
    ) -> list[Caption]:
        shown = spread_out(points, self.viewport, 6).tolist()
        if len(shown) > _MOST_SYMBOLS and markers[0].kind == "obstacle":
            # So many symbols would run together and hide the ground.
            painter.setPen(QPen(faded(colors.warning, 190), 4, c=Qt.PenCapStyle.SquareCap))
            painter.drawPoints(to_polygon(points[shown].round()))
            return []
        shown, captions = shown[-_MOST_MARKERS:], []
        for index in shown:
            marker, at = markers[index], QPointF(*points[index])
            radius_px = min(marker.radius_m * self.viewport.px_per_m(marker.position), 2000)
            if radius_px > 7:
                color = marker_color(marker.kind, colors)
                painter.setPen(QPen(faded(color, 178), 1))
                painter.setBrush(faded(color, 46))
                painter.drawEllipse(at, radius_px, radius_px)
            draw_marker(painter, at, marker.kind, colors)
            is_named = marker.label and len(shown) <= _MOST_LABELS
            if is_named and (marker.kind != "obstacle" or _has_room_for_label(points[shown] - points[index])):
                captions.append(Caption(at, _MARKER_RADIUS_PX, marker.label))
        return captions


def _has_room_for_label(offsets_px: Points) -> bool:
    across_px, down_px = offsets_px.T
    return not ((across_px > 0) & (across_px < 75) & (abs(down_px) < 15)).any()
