"""A plan, laid out once in world coordinates and painted at any zoom."""

from collections.abc import Collection
from itertools import chain

import numpy as np
from PySide6.QtCore import QLineF, QPointF, Qt
from PySide6.QtGui import QBrush, QPainter, QPen

from app.maps.mercator import Points, to_world
from app.mission.plan import Pattern, Plan
from onboard.dialect import mav
from onboard.link.missions.storage import HOME_PLACEHOLDER
from onboard.mission.splines import curves
from ui.theme import faded
from ui.widgets.map.palette import Palette
from ui.widgets.map.strokes import circle, draw_area, draw_path, spread_out, to_polygon
from ui.widgets.map.symbols import draw_home, draw_pin
from ui.widgets.map.viewport import Viewport

_MOST_PINS, _MOST_DOTS = 250, 1500
_PIN_PREFIXES = {mav.MAV_CMD_NAV_TAKEOFF: "↑", mav.MAV_CMD_NAV_LAND: "↓"}
_DASHED = Qt.PenStyle.DashLine


class PlanLayer:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        items = plan.items
        located = [(number, item) for number, item in enumerate(items, 1) if item.has_position]
        self.numbers = np.array([number for number, _ in located], dtype=np.intp)
        self.world = to_world(np.fromiter(chain.from_iterable(item[6:8] for _, item in located), float))
        self.on_path = np.flatnonzero([item.is_destination for _, item in located])
        self.first_numbers = np.array(plan.first_numbers)
        in_pattern = np.repeat([isinstance(entry, Pattern) for entry in plan.entries], np.diff(self.first_numbers))
        self.is_loose = ~in_pattern.astype(bool)[self.numbers - 1]
        self.home = to_world(plan.start) if plan.start else self.world[:0]
        self.rally = to_world([item[6:8] for item in plan.rally])
        self.zones = [to_world(zone.points) for zone in plan.zones]
        self.designs = {
            index: [to_world(ring) for ring in (entry.design.points, *getattr(entry.design, "holes", ()))]
            for index, entry in enumerate(plan.entries)
            if isinstance(entry, Pattern) and entry.design is not None
        }
        flown = [item for _, item in located if item.is_destination]
        has_curves = len(flown) <= _MOST_PINS and any(item.command == mav.MAV_CMD_NAV_SPLINE_WAYPOINT for item in flown)
        self._curved_items = [HOME_PLACEHOLDER, *flown] if has_curves else []
        self._detours = [
            (number, item.param1 if item.command == mav.MAV_CMD_DO_JUMP else None)
            for number, item in enumerate(items, 1)
            if item.command in (mav.MAV_CMD_DO_JUMP, mav.MAV_CMD_NAV_RETURN_TO_LAUNCH)
        ][:100]

    def extent(self) -> Points:
        """Everything that fitting the plan must show."""
        whole_world = Viewport(zoom=0)
        rims = [
            circle(points[0], zone.radius_m * whole_world.px_per_m(zone.points[0]) / whole_world.world_px)
            for zone, points in zip(self.plan.zones, self.zones, strict=True)
            if zone.radius_m is not None
        ]
        return np.vstack([self.world, self.home, self.rally, *self.zones, *rims, *chain(*self.designs.values())])

    def paint_route(self, painter: QPainter, view: Viewport, colors: Palette, current: int | None) -> None:
        self._paint_areas(painter, view, colors)
        points, home = view.to_screen(self.world), view.to_screen(self.home)
        path, path_numbers = points[self.on_path], self.numbers[self.on_path]
        pieces = draw_path(
            painter, view, self._with_curves(np.vstack([home, path])), colors.plan, casing=faded(colors.ground, 153)
        )
        _paint_arrows(painter, view, pieces, colors)
        for number, target in self._detours:
            before = path[path_numbers < number][-1:]
            after = home if target is None else path[path_numbers >= target][:1]
            draw_path(painter, view, np.vstack([before, after]), faded(colors.plan, 204), 1.6, style=_DASHED)
        if current is not None:
            leg = np.vstack([home, path[path_numbers < current][-1:]])[-1:], path[path_numbers == current]
            draw_path(painter, view, np.vstack(leg), colors.current, 3.5)

    def paint_places(
        self, painter: QPainter, view: Viewport, colors: Palette, current: int | None, selected: Collection[int] = ()
    ) -> None:
        points, home = view.to_screen(self.world), view.to_screen(self.home)
        if self.plan.home is not None and len(home):
            draw_home(painter, QPointF(*home[0]), colors, planned=True)
        for index, point in enumerate(view.to_screen(self.rally)[:_MOST_PINS].tolist(), 1):
            draw_pin(painter, QPointF(*point), f"R{index}", colors.home, colors, square=True)
        self._paint_pins(painter, view, colors, points, [*selected] if current is None else [current, *selected])

    def _with_curves(self, path: Points) -> Points:
        if not self._curved_items:
            return path
        bends = curves(path, self._curved_items[-len(path) :])
        return np.vstack([bends.get(index, path[index : index + 1]) for index in range(len(path))])

    def _paint_areas(self, painter: QPainter, view: Viewport, colors: Palette) -> None:
        for zone, world in zip(self.plan.zones, self.zones, strict=True):
            ring = view.to_screen(world)
            if zone.radius_m is not None:
                ring = circle(ring[0], zone.radius_m * view.px_per_m(zone.points[0]))
            if zone.inclusion:
                draw_area(painter, view, [ring], colors.warning, None, dashed=True)
            else:
                hatching = QBrush(faded(colors.danger, 140), Qt.BrushStyle.BDiagPattern)
                draw_area(painter, view, [ring], colors.danger, hatching)
        for index, rings in self.designs.items():
            screen = [view.to_screen(ring) for ring in rings]
            design = getattr(self.plan.entries[index], "design", None)
            if design and design.outline_radius_m:
                screen = [circle(screen[0][0], design.outline_radius_m * view.px_per_m(design.points[0]))]
            if design and (design.is_polygon or design.outline_radius_m):
                draw_area(painter, view, screen, faded(colors.home, 204), QBrush(faded(colors.home, 26)))
            else:
                draw_path(painter, view, screen[0], faded(colors.home, 204), 2)

    def _paint_pins(
        self, painter: QPainter, view: Viewport, colors: Palette, points: Points, marked: list[int]
    ) -> None:
        loose = np.flatnonzero(self.is_loose)
        dots = points[view.shows(points)]
        pins = loose[spread_out(points[loose], view, 16)] if len(dots) <= _MOST_DOTS else loose
        if len(pins) > _MOST_PINS:
            pins = loose[[0, -1]]
        painter.save()
        # Thousands of dots would only hide the lines.
        if len(dots) <= _MOST_DOTS:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing, len(dots) <= 200)
            cap = Qt.PenCapStyle.RoundCap if len(dots) <= 200 else Qt.PenCapStyle.SquareCap
            painter.setPen(QPen(colors.plan, 6 if len(dots) <= 200 else 4, c=cap))
            painter.drawPoints(to_polygon(dots))
        painter.restore()
        highlighted = np.flatnonzero(np.isin(self.numbers, np.array(marked, int)) & view.shows(points))[:_MOST_PINS]
        for indices, color in ((pins[::-1], colors.plan), (highlighted, colors.current)):
            for number, point in zip(self.numbers[indices].tolist(), points[indices].tolist(), strict=True):
                item = self.plan.items[number - 1]
                text = f"{_PIN_PREFIXES.get(item.command, '')}{number}"
                draw_pin(painter, QPointF(*point), text, color, colors, square=not item.is_destination)


def _paint_arrows(painter: QPainter, view: Viewport, pieces: Points, colors: Palette) -> None:
    steps = pieces[:, 2:] - pieces[:, :2]
    lengths = np.hypot(*steps.T)
    long = lengths > 70
    tips, along = pieces[long, :2] + steps[long] * 0.35, steps[long] / lengths[long, None]
    # Side by side on a survey's close lines, arrows would only blur into a band.
    apart = spread_out(tips, view, 28)
    tips, along = tips[apart], along[apart]
    across = along[:, ::-1] * (1, -1)
    barbs = np.vstack([np.hstack([tips, tips - 7 * along + side * 4.5 * across]) for side in (1, -1)])
    painter.setPen(QPen(colors.plan, 2))
    painter.drawLines([QLineF(*barb) for barb in barbs.tolist()])
