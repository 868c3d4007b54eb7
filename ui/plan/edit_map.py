"""The map as an editor: click to add, drag to move, draw areas."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt, QTimer, Signal
from PySide6.QtGui import QContextMenuEvent, QKeyEvent, QMouseEvent, QPainter, QPen
from PySide6.QtWidgets import QMenu

from app.maps.mercator import Points, to_world
from app.mission.editing import additions, edits, selection
from app.mission.editing.selection import RIM, Element, Kind, Vertex
from app.mission.plan import Pattern, Plan
from onboard.dialect import mav
from onboard.errors import EmberwingError
from onboard.geo.frames import GeoPoint, distance_m
from ui.plan import tools
from ui.plan.editor import Editor
from ui.plan.handles import REACH_PX, Handle, Handles
from ui.plan.tools import SEARCH, SELECT, WAYPOINT, Tool
from ui.units import units
from ui.widgets.map import MapView
from ui.widgets.map.palette import Palette
from ui.widgets.map.plan_layer import PlanLayer
from ui.widgets.map.strokes import circle, draw_path
from ui.widgets.map.surface import DRAG_START_PX
from ui.widgets.map.symbols import draw_label

# Up to this size, patterns, figures and checks follow a drag. Beyond it they wait for the drop.
_LIVE_ITEMS = 600
_LOWEST_DRAWING_ZOOM = 10
_LEAST_POINTS = {"point": 1, "circle": 2, "line": 2, "polygon": 3}


@dataclass
class _Drag:
    vertex: Vertex
    base: Plan
    """With the new point in it, if the drag inserted one."""
    pressed_at: QPointF
    handle_at: QPointF
    position: GeoPoint | None = None

    def result(self) -> Plan:
        return selection.with_corners(self.base, self.vertex, 1, self.position) if self.position else self.base


class EditMap(MapView):
    tool_changed = Signal()

    def __init__(self, editor: Editor) -> None:
        super().__init__()
        self._editor = editor
        self.tool = WAYPOINT
        self._sketch: list[GeoPoint] = []
        self._drag: _Drag | None = None
        self._preview = QTimer(self, singleShot=True, interval=40)
        self._preview.timeout.connect(self._show_preview)
        editor.changed.connect(self._follow_plan)
        editor.selected.connect(self._follow_selection)
        self.use_tool(WAYPOINT)

    @property
    def handles(self) -> Handles:
        return Handles(self.layer, self.viewport, self._editor.selection)

    def use_tool(self, tool: Tool) -> None:
        self.tool, self._sketch = tool, []
        self.say(tool.hint)
        self.tool_changed.emit()
        self.update()

    def _follow_plan(self) -> None:
        self.set_plan(self._editor.plan)
        if self._drag is not None and not self._editor.is_previewing:
            # Undo or a download came in the middle of the drag.
            self._drag = None

    def _follow_selection(self) -> None:
        self.selected_numbers = [self._editor.plan.first_numbers[place] for place in self._editor.selected_entries]
        self.update()

    def show_selection(self, number: int | None = None) -> None:
        """Pans only if the item is off the screen."""
        rows = np.isin(self.layer.numbers, self.selected_numbers[:1] if number is None else number)
        for item_number in self.layer.numbers[rows].tolist():
            position = self.layer.plan.items[item_number - 1].position
            if position and not self.viewport.shows(self.viewport.to_screen(to_world(position)), -10)[0]:
                self.centre_on(position, self.viewport.zoom)

    def _position(self, point: QPointF) -> GeoPoint:
        return GeoPoint(*(round(degrees, 7) for degrees in self.viewport.position(point)))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        # From here on the map must hold still under the pointer.
        self.frames_itself = False
        can_grab = event.button() == Qt.MouseButton.LeftButton and self.tool in (SELECT, WAYPOINT)
        handle = self.handles.at(event.position()) if can_grab else None
        if handle is None:
            super().mousePressEvent(event)
        elif event.modifiers() & (Qt.KeyboardModifier.ControlModifier | Qt.KeyboardModifier.ShiftModifier):
            self._editor.select({handle.vertex.element} ^ set(self._editor.selection))
        else:
            self._grab(handle, event.position())

    def _grab(self, handle: Handle, pressed_at: QPointF) -> None:
        editor, vertex, base = self._editor, handle.vertex, self._editor.plan
        if handle.inserts:
            position = self._position(handle.point)
            try:
                if vertex.corner:
                    base = selection.with_corners(base, vertex, 0, position)
                else:
                    base = additions.item_at(base, vertex.element.place, mav.MAV_CMD_NAV_WAYPOINT, position).plan
            except EmberwingError as error:
                editor.told.emit(str(error), "warning")
                return
            editor.preview(base)
        editor.select([vertex.element])
        self._drag = _Drag(vertex, base, pressed_at, handle.point)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        drag = self._drag
        if drag is None:
            super().mouseMoveEvent(event)
            if event.buttons() == Qt.MouseButton.NoButton:
                over_handle = self.tool in (SELECT, WAYPOINT) and self.handles.at(event.position()) is not None
                idle = Qt.CursorShape.ArrowCursor if self.tool is SELECT else Qt.CursorShape.CrossCursor
                self.setCursor(Qt.CursorShape.OpenHandCursor if over_handle else idle)
            return
        step = event.position() - drag.pressed_at
        if drag.position is not None or step.manhattanLength() > DRAG_START_PX:
            self.cursor_point = drag.handle_at + step
            drag.position = self._position(self.cursor_point)
            self.handles.world_of(drag.vertex)[:] = to_world(drag.position)
            self.update()
            if len(self._editor.plan.items) <= _LIVE_ITEMS and not self._preview.isActive():
                self._preview.start()

    def _show_preview(self) -> None:
        if self._drag is not None:
            try:
                self._editor.preview(self._drag.result())
            except EmberwingError as error:
                self._editor.told.emit(str(error), "warning")

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        drag, self._drag = self._drag, None
        if drag is None:
            super().mouseReleaseEvent(event)
        elif drag.position is not None or self._editor.is_previewing:
            layer = self.layer
            self._editor.apply(lambda _: drag.result())
            if self.layer is layer:
                # Nothing changed, but the drag has moved the layer's own point.
                self.layer = PlanLayer(self._editor.plan)
                self.update()

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        """Its first click has already placed the point."""
        if self._sketch and (self.viewport.point(self._sketch[-1]) - event.position()).manhattanLength() > REACH_PX:
            self.mousePressEvent(event)
        elif len(self._sketch) >= _LEAST_POINTS[self.tool.shape]:
            self._finish()

    def click(self, point: QPointF) -> None:
        tool, position = self.tool, self._position(point)
        if tool is SELECT:
            element = self.handles.shape_at(point)
            self._editor.select([] if element is None else [element])
        elif self.viewport.zoom < _LOWEST_DRAWING_ZOOM:
            self.zoom_by(3, point)
            self._editor.told.emit("Zoom in to your field first, or go to a position with the magnifier.", "muted")
        elif tool is WAYPOINT and (place := self._place_on_leg(point)) is not None:
            tools.insert_waypoint(self._editor, place, position)
        elif len(self._sketch) >= 3 and (self.viewport.point(self._sketch[0]) - point).manhattanLength() <= REACH_PX:
            self._finish()
        else:
            if position not in self._sketch:
                self._sketch.append(self._marker_near(point) or position if tool is SEARCH else position)
            if tool.shape in ("point", "circle") and len(self._sketch) == _LEAST_POINTS[tool.shape]:
                self._finish()

    def _place_on_leg(self, point: QPointF) -> int | None:
        number, plan = self.handles.leg_at(point), self._editor.plan
        return plan.entry_index(number) if number is not None and number in plan.first_numbers else None

    def _marker_near(self, point: QPointF) -> GeoPoint | None:
        gaps_px = {
            marker.position: (self.viewport.point(marker.position) - point).manhattanLength() for marker in self.markers
        }
        nearest = min(gaps_px, key=gaps_px.__getitem__, default=None)
        return nearest if nearest and gaps_px[nearest] <= 2 * REACH_PX else None

    def _finish(self) -> None:
        tool, before = self.tool, self._editor.plan
        tool.finish(self._editor, tuple(self._sketch))
        # A shape that was refused stays on the map, to be put right.
        if self._editor.plan is not before or tool.shape in ("point", "circle"):
            self.use_tool(WAYPOINT if tool is WAYPOINT else SELECT)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key = event.key()
        if key == Qt.Key.Key_Escape:
            if self.tool is SELECT:
                self._editor.select(())
            self.use_tool(SELECT)
        elif key in (Qt.Key.Key_Return, Qt.Key.Key_Enter) and len(self._sketch) >= _LEAST_POINTS[self.tool.shape]:
            self._finish()
        elif key == Qt.Key.Key_Backspace and self._sketch:
            self._sketch.pop()
            self.update()
        else:
            super().keyPressEvent(event)

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        for text, action in self._offers(QPointF(event.pos())).items():
            menu.addAction(text, action)
        menu.popup(event.globalPos())

    def _offers(self, point: QPointF) -> dict[str, Callable[[], object]]:
        editor, position, handle = (
            self._editor,
            self._marker_near(point) or self._position(point),
            self.handles.at(point),
        )
        element = handle.vertex.element if handle and not handle.inserts else self.handles.shape_at(point)
        offers: dict[str, Callable[[], object]] = {}
        if (place := self._place_on_leg(point)) is not None:
            offers["Insert a waypoint here"] = lambda: tools.insert_waypoint(editor, place, position)
        offers["Search around here"] = lambda: SEARCH.finish(editor, (position,))
        offers["Look at this point"] = lambda: tools.add_item(editor, mav.MAV_CMD_DO_SET_ROI_LOCATION, position)
        offers["Land here"] = lambda: tools.add_item(editor, mav.MAV_CMD_NAV_LAND, position)
        if element is not None:
            editor.select([element])
            value = selection.value_of(editor.plan, element)
            if (
                handle
                and not handle.inserts
                and handle.vertex.ring != RIM
                and len(selection.rings_of(value)[handle.vertex.ring]) > 1
            ):
                offers["Remove this corner"] = lambda: editor.apply(
                    lambda plan: selection.with_corners(plan, handle.vertex, 1)
                )
            if isinstance(value, Pattern) and value.items:
                offers["Turn into plain waypoints"] = lambda: editor.apply(
                    lambda plan: edits.with_items_before(plan, {}, split=[element.place]),
                    [Element(Kind.ENTRY, element.place)],
                )
            offers["Delete"] = editor.delete_selected
        return offers

    def extent(self) -> Points:
        # The aircraft may be on a bench far from the field.
        own = self.layer.extent()
        return own if len(own) else super().extent()

    def paint_contents(self, painter: QPainter, colors: Palette) -> None:
        super().paint_contents(painter, colors)
        if self.tool in (SELECT, WAYPOINT):
            handles = self.handles
            for handle in (*(() if self._drag else handles.on_legs()), *handles.of_selected_shape()):
                _draw_handle(painter, handle.point, colors, handle.inserts)
        if self._sketch:
            self._paint_sketch(painter, colors)

    def _paint_sketch(self, painter: QPainter, colors: Palette) -> None:
        view, cursor = self.viewport, self.cursor_point
        corners = view.to_screen(to_world(self._sketch))
        path = np.vstack([corners, cursor.toTuple()]) if cursor else corners
        if self.tool.shape == "circle":
            path = circle(path[0], float(np.hypot(*(path[-1] - path[0]))))
        draw_path(
            painter,
            view,
            path if self.tool.shape == "line" else np.vstack([path, path[:1]]),
            colors.current,
            2,
            style=Qt.PenStyle.DashLine,
        )
        for corner in corners.tolist():
            _draw_handle(painter, QPointF(*corner), colors, False)
        if cursor:
            draw_label(
                painter,
                cursor + QPointF(14, -14),
                units().length.text(distance_m(self._sketch[-1], view.position(cursor))),
                colors,
            )


def _draw_handle(painter: QPainter, at: QPointF, colors: Palette, inserts: bool) -> None:
    painter.setPen(QPen(colors.muted if inserts else colors.ground, 1.2))
    painter.setBrush(colors.ground if inserts else colors.current)
    if inserts:
        painter.drawEllipse(at, 6.5, 6.5)
        painter.setPen(QPen(colors.text, 1.3))
        painter.drawLines([QLineF(at - arm, at + arm) for arm in (QPointF(3, 0), QPointF(0, 3))])
    else:
        painter.drawRect(QRectF(at.x() - 5, at.y() - 5, 10, 10))
