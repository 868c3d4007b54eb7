"""Height along the flight and the ground below it, under its distance and time."""

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from app.maps.mercator import Points
from app.maps.terrain.model import terrain_model
from app.mission.checks.terrain import LEAST_CLEARANCE_M
from app.mission.estimate import format_duration
from app.mission.profile import Profile
from ui.plan.editor import Editor
from ui.theme import colors, faded, font
from ui.units import distance_text, units
from ui.widgets.basics import plain_tip
from ui.widgets.map.palette import palette
from ui.widgets.map.strokes import draw_path, to_polygon
from ui.widgets.map.symbols import draw_label
from ui.widgets.map.viewport import Viewport

_LEFT_PX, _RIGHT_PX, _TOP_PX, _BOTTOM_PX = 48, 10, 8, 6
_LEVEL_PX, _HILLY_PX = 72, 112
_GROUND = QColor("#8b7355")


def flight_summary(editor: Editor) -> str:
    flight, length = editor.flight, units().length
    if not editor.plan.items:
        return "No mission yet"
    share = flight.duration_s / (60 * editor.flown_limits.endurance_min)
    over = "over " * flight.is_endless
    figures = [
        f"{len(editor.plan.items):,} items",
        over + distance_text(flight.distance_m),
        over + format_duration(flight.duration_s),
        f"{share:.0%} of a battery",
    ]
    if (profile := flight.profile) is not None and len(clearances_m := profile.cruise_clearances_m):
        figures.append(f"{length.number(clearances_m.min(), 0)} to {length.text(clearances_m.max())} above the ground")
    elif np.isfinite(flight.heights_m).any():
        figures.append(f"up to {length.text(float(np.nanmax(flight.heights_m)))}")
    return "   ·   ".join(figures)


class HeightProfile(QWidget):
    def __init__(self, editor: Editor) -> None:
        super().__init__()
        self._editor = editor
        self.setFixedHeight(_LEVEL_PX)
        editor.analysed.connect(self._show_flight)
        editor.selected.connect(self.update)

    def _show_flight(self) -> None:
        is_level = self._editor.flight.profile is None
        self.setFixedHeight(_LEVEL_PX if is_level else _HILLY_PX)
        ground = "The ground is not known" if is_level else terrain_model().credit
        self.setToolTip(plain_tip(f"Height above home along the flight. {ground}."))
        self.update()

    def _range_m(self) -> tuple[float, float]:
        flight = self._editor.flight
        along = (flight.profile.ground_m, flight.profile.heights_m) if flight.profile else ()
        heights_m = np.nan_to_num(np.concatenate([flight.heights_m, *along]))
        return float(heights_m.min(initial=0)), float(heights_m.max(initial=10))

    def _y(self, heights_m: Points) -> Points:
        low, high = self._range_m()
        return np.asarray(np.interp(heights_m, (low, high), (self.height() - _BOTTOM_PX, _TOP_PX)))

    def _points(self) -> Points:
        flight = self._editor.flight
        return np.column_stack([self._x(flight.distances_m), self._y(np.nan_to_num(flight.heights_m))])

    def _x(self, distances_m: Points) -> Points:
        return _LEFT_PX + distances_m / max(self._editor.flight.distance_m, 1) * (self.width() - _LEFT_PX - _RIGHT_PX)

    def _paint_ground(self, painter: QPainter, profile: Profile) -> Points:
        """Each column of pixels shows the worst that lies in it. Returns the flight's line."""
        x, theme = self._x(profile.distances_m), colors()
        firsts = np.flatnonzero(np.diff(x.astype(int), prepend=-1))
        columns = np.append(x[firsts].astype(int), self.width() - _RIGHT_PX + 1)
        is_low = profile.is_cruising & (profile.clearances_m < LEAST_CLEARANCE_M)
        tops = self._y(np.fmax.reduceat(profile.ground_m, firsts))
        low, hidden = (np.logical_or.reduceat(each, firsts) for each in (is_low, profile.is_hidden))
        for left, width, top, too_low, is_hidden in zip(columns, np.diff(columns), tops, low, hidden, strict=False):
            if np.isfinite(top):
                ground = QRectF(left, top, width, self.height() - top)
                painter.fillRect(ground, theme.danger_text if too_low else faded(_GROUND, 190))
            if is_hidden:
                painter.fillRect(QRectF(left, self.height() - 4, width, 4), theme.warning)
        if hidden.any():
            at = QPointF(min(int(columns[hidden.argmax()]), self.width() - 110), self.height() - 16)
            draw_label(painter, at, "radio shadow", palette())
        if not self._editor.flight.follows_terrain.any():
            return self._points()
        return np.column_stack([x, self._y(np.nan_to_num(profile.heights_m))])[:: len(x) // 2000 + 1]

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if len(points := self._points()):
            self._editor.select_number(
                int(self._editor.flight.numbers[np.hypot(*(points - event.position().toTuple()).T).argmin()])
            )

    def paintEvent(self, event: QPaintEvent) -> None:
        editor, theme, points = self._editor, colors(), self._points()
        limits, top_m = editor.flown_limits, self._range_m()[1]
        profile, bottom_m = editor.flight.profile, self._range_m()[0]
        ceiling_m = limits.ceiling_m if profile is None else np.inf
        crossed_m = [m for m in (min(ceiling_m, limits.fence.ceiling_m), limits.fence.floor_m) if 0 < m <= top_m]
        ground = float(self._y(np.zeros(1))[0])
        with QPainter(self) as painter:
            painter.setFont(font(11))
            lines = {0.0: theme.muted, top_m: theme.muted} | dict.fromkeys(crossed_m, theme.warning)
            line = points if profile is None else self._paint_ground(painter, profile)
            labelled: list[float] = []
            for height_m, color in (lines | {bottom_m: theme.muted}).items():
                y = float(self._y(np.array([height_m]))[0])
                painter.setPen(QPen(faded(color, 120), 1, Qt.PenStyle.DashLine if height_m else Qt.PenStyle.SolidLine))
                painter.drawLine(QLineF(_LEFT_PX, y, self.width() - _RIGHT_PX, y))
                painter.setPen(color)
                right = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
                if all(abs(y - other) > 11 for other in labelled):
                    painter.drawText(0, round(y) - 8, _LEFT_PX - 6, 16, right, units().length.text(height_m))
                    labelled.append(y)
            if len(points) < 2:
                return
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(faded(theme.accent, 45 if profile is None else 0))
            outline = points[:: len(points) // 400 + 1]
            painter.drawPolygon(
                to_polygon(np.vstack([(points[0, 0], ground), outline, points[-1], (points[-1, 0], ground)]))
            )
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            draw_path(painter, Viewport(width=self.width(), height=self.height()), line, theme.accent, 2)
            chosen = [editor.plan.first_numbers[place] for place in editor.selected_entries[:100]]
            painter.setPen(QPen(theme.panel, 1.5))
            painter.setBrush(theme.text)
            for point in points[np.isin(editor.flight.numbers, chosen)][:100].tolist():
                painter.drawEllipse(QPointF(*point), 4.5, 4.5)
