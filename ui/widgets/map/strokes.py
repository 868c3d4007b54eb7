"""Lines and shapes that stay quick to paint however many there are, and however far they reach off the screen."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QLineF, Qt
from PySide6.QtGui import QBrush, QColor, QPainter, QPainterPath, QPen, QPolygonF
from shiboken6 import Shiboken

from app.maps.mercator import Points
from ui.widgets.map.viewport import Viewport

# Qt strokes a wide smooth line about fifty times slower than a hairline.
_WIDE_BUDGET_PX = 12_000
_WIDE_SEGMENT_COST_PX = 30
_DOUBLED_BUDGET_PX = 150_000
_MARGIN_PX = 10


def to_polygon(points: Points) -> QPolygonF:
    polygon = QPolygonF()
    if len(points):
        # A QPolygonF is an array of x, y doubles, so numpy can fill it in one copy.
        polygon.resize(len(points))
        memory: Any = Shiboken.VoidPtr(polygon.data(), len(points) * 16, True)  # type: ignore[call-arg, arg-type]
        np.frombuffer(memory, np.float64).reshape(-1, 2)[:] = points
    return polygon


def clip_segments(starts: Points, ends: Points, view: Viewport) -> Points:
    """The visible pieces, as rows of x1, y1, x2, y2."""
    steps = ends - starts
    enter, leave = np.zeros(len(starts)), np.ones(len(starts))
    for axis, size_px in enumerate((view.width, view.height)):
        step = np.where(steps[:, axis] == 0, 1e-9, steps[:, axis])
        near, far = (-_MARGIN_PX - starts[:, axis]) / step, (size_px + _MARGIN_PX - starts[:, axis]) / step
        enter, leave = np.maximum(enter, np.minimum(near, far)), np.minimum(leave, np.maximum(near, far))
    seen = np.flatnonzero(enter < leave)
    starts, steps = starts[seen], steps[seen]
    return np.hstack([starts + steps * enter[seen, None], starts + steps * leave[seen, None]])


def draw_path(
    painter: QPainter,
    view: Viewport,
    points: Points,
    color: QColor,
    width_px: float = 2.5,
    casing: QColor | None = None,
    style: Qt.PenStyle = Qt.PenStyle.SolidLine,
) -> Points:
    """Returns the visible pieces if they were few enough to be drawn in full detail."""
    if len(points) > 500:
        cells = np.floor(points / 3)
        moves = (cells[1:, 0] != cells[:-1, 0]) | (cells[1:, 1] != cells[:-1, 1])
        moves[-1] = True
        points = points[np.concatenate([[True], moves])]
    pieces = clip_segments(points[:-1], points[1:], view)
    length_px = np.abs(pieces[:, 2:] - pieces[:, :2]).sum()
    if length_px + _WIDE_SEGMENT_COST_PX * len(pieces) <= _WIDE_BUDGET_PX:
        lines = [QLineF(*piece) for piece in pieces.tolist()]
        if casing is not None:
            painter.setPen(QPen(casing, width_px + 2.5))
            painter.drawLines(lines)
        painter.setPen(QPen(color, width_px, style))
        painter.drawLines(lines)
        return pieces
    polygon = to_polygon(points)
    painter.save()
    painter.setRenderHint(QPainter.RenderHint.Antialiasing, bool(length_px <= _DOUBLED_BUDGET_PX / 3))
    painter.setPen(QPen(color, 0))
    painter.drawPolyline(polygon)
    if length_px <= _DOUBLED_BUDGET_PX:
        for step in ((1, 0), (-1, 1)):
            painter.translate(*step)
            painter.drawPolyline(polygon)
    painter.restore()
    return pieces[:0]


def circle(centre: Points, radius_px: float) -> Points:
    angles = np.linspace(0, 2 * np.pi, int(min(max(4 * radius_px**0.5, 24), 720)), endpoint=False)
    return np.asarray(centre + radius_px * np.column_stack([np.cos(angles), np.sin(angles)]))


def draw_area(
    painter: QPainter, view: Viewport, rings: list[Points], color: QColor, fill: QBrush | None, dashed: bool = False
) -> None:
    """The first ring is the outline, and the others are holes."""
    if fill is not None:
        import shapely  # The window starts without it.

        path = QPainterPath()
        for ring in rings:
            if len(ring) >= 3:
                box = (-_MARGIN_PX, -_MARGIN_PX, view.width + _MARGIN_PX, view.height + _MARGIN_PX)
                visible = shapely.intersection(shapely.make_valid(shapely.Polygon(ring)), shapely.box(*box))
                for edge in shapely.get_rings(shapely.get_parts(shapely.get_parts(visible))):
                    path.addPolygon(to_polygon(shapely.get_coordinates(edge)))
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
        painter.fillPath(path, fill)
        painter.restore()
    for ring in rings:
        style = Qt.PenStyle.DashLine if dashed else Qt.PenStyle.SolidLine
        draw_path(painter, view, np.vstack([ring, ring[:1]]), color, 2, style=style)


def spread_out(points: Points, view: Viewport, cell_px: float) -> NDArray[np.intp]:
    """The indices of the visible points, keeping only the first in each cell."""
    visible = np.flatnonzero(view.shows(points))
    # Cells are counted from the first point, so that the choice holds still while the map pans.
    cells = np.floor((points[visible] - points[:1]) / cell_px + 0.5).astype(np.int64)
    return np.asarray(visible[np.sort(np.unique(cells[:, 0] * 100_003 + cells[:, 1], return_index=True)[1])])
