"""The Fly screen's map: the selected aircraft in full, the others, and crewed traffic."""

import cmath
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtCore import QPointF, Qt, Signal
from PySide6.QtGui import QColor, QPainter, QPen

from app.maps.mercator import Points, to_world
from app.mission.diversion import rest_of_diversion, without_diversion
from app.mission.plan import Plan
from app.operations.flight_data import current_item, geofence
from app.operations.station import Drone
from app.scene.incidents import incident_markers
from app.vehicle.traffic import Contact
from onboard.geo.frames import GeoPoint
from ui.session import Session
from ui.theme import faded
from ui.units import units
from ui.widgets.map import MapView, Marker
from ui.widgets.map.palette import Palette
from ui.widgets.map.strokes import draw_path
from ui.widgets.map.symbols import Caption, draw_other_aircraft, draw_traffic

if TYPE_CHECKING:
    from app.operations.change_review import Change

_FLYING_ZOOM = 17.3
_HIT_PX, _PIN_PX = 16, 11
_EDGE_PX = 22
_PRESUME_EVERY_S = 5.0


class _Lines:
    """One aircraft's track and route in world coordinates. Only what is new is converted."""

    def __init__(self) -> None:
        self.track: Points = np.empty((0, 2))
        self.route: Points = np.empty((0, 2))
        self._source: list[GeoPoint] = []
        self._plan: Plan | None = None
        self._presumed_s = -math.inf

    def follow(self, vehicle: Drone) -> None:
        if (source := vehicle.trip.track) is not self._source:
            self._source, self.track = source, self.track[:0]
        if new := source[len(self.track) :]:
            self.track = np.vstack([self.track, to_world(new)])
        plan = vehicle.mission.held if vehicle.target else self._plan
        # One that was never selected may be somebody else's, and reading its mission would slow its telemetry.
        if vehicle.target is None and vehicle.now_s >= self._presumed_s + _PRESUME_EVERY_S:
            plan, self._presumed_s = vehicle.mission.presumed_plan(), vehicle.now_s
        if plan is not self._plan:
            items, self._plan = without_diversion(plan).items if plan else (), plan
            self.route = to_world([item.position for item in items if item.is_destination and item.position])


class FlightMap(MapView):
    chosen = Signal(object, object)
    """The GeoPoint of a click, and the number of the waypoint under it, if there is one."""
    incident_chosen = Signal(object, object)
    """The Drone that found the Incident that was clicked, and that Incident."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._vehicle: Drone | None = None
        self._lines: dict[Drone, _Lines] = {}
        self._has_closed_in = False
        self.others: list[Drone] = []
        self.traffic: list[Contact] = []
        self.preview: Change | None = None
        self._held: Plan | None = None
        self._diversion: Points = np.empty((0, 2))

    def route_of(self, vehicle: Drone) -> Points:
        return self._lines[vehicle].route

    def show_preview(self, change: "Change | None") -> None:
        self.preview = change
        self.update()

    def refresh(self) -> None:
        vehicle, everyone = self._session.vehicle, self._session.vehicles
        state, now_s = vehicle.state, vehicle.now_s
        self._lines = {each: self._lines.get(each) or _Lines() for each in (vehicle, *everyone)}
        for each, lines in self._lines.items():
            lines.follow(each)
        had_company = bool(self.others or self.traffic)
        self.others = [each for each in everyone if each is not vehicle and each.state.position]
        self.traffic = _traffic_of(everyone)
        self.aircraft_name = vehicle.name if self.others else ""
        self.show_track(self._lines[vehicle].track)
        self.show_vehicle(state, now_s)
        self._show_plan(vehicle)
        self.set_geofence(state.home.value if state.home else None, geofence(vehicle))
        self.set_current_item(current_item(vehicle))
        self._show_markers(vehicle, everyone)
        self._frame(vehicle)
        if had_company or self.others or self.traffic:
            self.update()

    def _show_plan(self, vehicle: Drone) -> None:
        """During an upload the same aircraft keeps its old plan on the map."""
        held, position = vehicle.mission.held, vehicle.state.position
        if held is not self._held and not (vehicle is self._vehicle and vehicle.mission.is_uploading):
            self._held = held
            self.set_plan(held and without_diversion(held))
        rest = rest_of_diversion(held.items, current_item(vehicle)) if held and vehicle.state.is_armed else ()
        places = [item.position for item in rest if item.is_destination and item.position]
        self._diversion = to_world([position.value.point, *places] if position and places else [])

    def _frame(self, vehicle: Drone) -> None:
        """On the ground the map shows the whole plan. Unless the operator has moved it, it closes in once to fly."""
        if vehicle is not self._vehicle:
            self._vehicle = vehicle
            if self.frames_itself or not self.others:
                self.fit()
        position, is_armed = vehicle.state.position, vehicle.state.is_armed
        if position and is_armed and not self._has_closed_in and self.frames_itself and not self.others:
            self.centre_on(position.value.point, _FLYING_ZOOM)
            self.follow()
        self._has_closed_in = is_armed and position is not None

    def _show_markers(self, vehicle: Drone, everyone: list[Drone]) -> None:
        status = vehicle.avoidance.status
        obstacles = [Marker(each.position, each.label, "obstacle", each.radius_m) for each in status.obstacles]
        self.set_markers("obstacles", obstacles)
        health = status.fresh_health(vehicle.now_s)
        fix = health.landmark_fix if health else None
        self.set_markers("fix", [Marker(fix.position, "landmark fix", "landmark", fix.sigma_m)] if fix else [])
        fires, impacts = [], []
        for each in everyone or [vehicle]:
            name = f"{each.name}: " * (len(everyone) > 1)
            fires += incident_markers(each.fire.status.incidents, name)
            impacts += [Marker(each.trip.impact, f"{name}Likely point of impact", "note")] if each.trip.impact else []
        self.set_markers("fire", fires)
        self.set_markers("impact", impacts)

    def extent(self) -> Points:
        places = [position.value.point for each in self.others if (position := each.state.position)]
        return np.vstack([super().extent(), to_world(places)])

    def click(self, point: QPointF) -> None:
        away_px = {
            each: (self.viewport.point(position.value.point) - point).manhattanLength()
            for each in (self._session.vehicle, *self.others)
            if (position := each.state.position)
        }
        nearest = min(away_px, key=away_px.__getitem__, default=None)
        incidents = ((each, found) for each in self._lines for found in each.fire.status.incidents)
        if nearest and nearest in self.others and away_px[nearest] < _HIT_PX:
            self._session.select(nearest)
        elif hit := next((pair for pair in incidents if self.is_on(pair[1].position, point)), None):
            self.incident_chosen.emit(*hit)
        else:
            pins_px = np.hypot(*(self.viewport.to_screen(self.layer.world) - point.toTuple()).T)
            is_on_pin = len(pins_px) and pins_px.min() < _PIN_PX
            number = int(self.layer.numbers[pins_px.argmin()]) if is_on_pin else None
            self.chosen.emit(self.viewport.position(point), number)

    def paint_contents(self, painter: QPainter, colors: Palette) -> None:
        view = self.viewport
        for each in self.others:
            route, track = view.to_screen(self.route_of(each)), view.to_screen(self._lines[each].track)
            draw_path(painter, view, route, colors.plan, 1, style=Qt.PenStyle.DashLine)
            draw_path(painter, view, track, faded(colors.track, 150), 1)
        super().paint_contents(painter, colors)

    def paint_ways(self, painter: QPainter, colors: Palette) -> None:
        self._paint_way(painter, colors, self._diversion, colors.current, Qt.PenStyle.SolidLine)
        if self.preview:
            color = colors.danger if self.preview.objections else colors.home
            # The ring is where the change leads to, although the check goes on to the mission's next item.
            added = [item.position for item in self.preview.route.items if item.is_destination and item.position]
            self._paint_way(painter, colors, to_world(self.preview.path), color, Qt.PenStyle.DashLine, added[-1:])

    def paint_company(self, painter: QPainter, colors: Palette) -> list[Caption]:
        view, own, captions = self.viewport, self._session.vehicle.state.position, []
        for each in self.others:
            if position := each.state.position:
                at, is_stale = view.point(position.value.point), not position.is_fresh(each.now_s)
                draw_other_aircraft(painter, at, position.value.heading_deg or 0, is_stale, colors)
                height = "last known" if is_stale else units().length.text(position.value.height_m)
                captions.append(Caption(at, 11, f"{each.name}, {height}"))
        for contact in self.traffic:
            at, words = view.point(contact.position), contact.name
            if contact.is_close:
                # It is near long before it is in view, so it waits at the edge, in its direction.
                middle = QPointF(self.width() / 2, self.height() / 2)
                away = at - middle
                beyond = max(abs(away.x()) / (middle.x() - 3 * _EDGE_PX), abs(away.y()) / (middle.y() - _EDGE_PX), 1)
                at = middle + away / beyond
            if own and contact.altitude_m is not None:
                above_m = round(contact.altitude_m - own.value.altitude_amsl_m, -1)
                words += f", {units().length.text(abs(above_m))} {'above' if above_m > 0 else 'below'}"
            if self.rect().contains(at.toPoint()):
                draw_traffic(painter, at, math.degrees(cmath.phase(contact.velocity_mps)), contact.is_close, colors)
                captions.append(Caption(at, 13, words))
        return captions

    def _paint_way(
        self,
        painter: QPainter,
        colors: Palette,
        world: Points,
        color: QColor,
        style: Qt.PenStyle,
        goal: Sequence[GeoPoint] = (),
    ) -> None:
        if len(world):
            points = self.viewport.to_screen(world)
            draw_path(painter, self.viewport, points, color, 3, faded(colors.ground, 153), style)
            painter.setPen(QPen(color, 2.5))
            painter.setBrush(Qt.BrushStyle.NoBrush)
            painter.drawEllipse(self.viewport.point(goal[0]) if goal else QPointF(*points[-1]), 14, 14)


def _traffic_of(vehicles: list[Drone]) -> list[Contact]:
    """Once each, however many receivers hear it."""
    heard = [entry for each in vehicles for entry in each.traffic.contacts.items()]
    return list(dict(sorted(heard, key=lambda entry: (entry[1].is_close, entry[1].at_s))).values())
