"""What stands on the map: numbered pins, the aircraft, markers. Each kind has a shape of its own, not only a colour."""

import textwrap
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFontMetricsF, QImage, QPainter, QPen, QPolygonF

from app.scene.scene import MarkerKind
from ui.theme import faded, font
from ui.widgets.map.palette import Palette

AIRCRAFT_RADIUS_PX = 19
_SCALE_BAR_PX, _MOST_CREDIT_LINES, _LABEL_PX = 130, 8, 19


def _outline(*corners: tuple[float, float]) -> QPolygonF:
    return QPolygonF([QPointF(*corner) for corner in corners])


_AIRCRAFT = _outline((0, -15), (11, 12), (0, 6), (-11, 12))
_SMALL_AIRCRAFT = _outline((0, -12), (9, 10), (0, 5), (-9, 10))
_HALF_AEROPLANE = ((2, -12), (2, -4), (13, 2), (13, 5), (2, 3), (2, 9), (5, 11), (5, 13))
_AEROPLANE = _outline((0, -14), *_HALF_AEROPLANE, *((-x, y) for x, y in reversed(_HALF_AEROPLANE)))
_HOUSE = _outline((0, -11), (11, -1), (8, -1), (8, 9), (-8, 9), (-8, -1), (-11, -1))
_MARKER_SHAPES = {
    "obstacle": _outline((0, -7), (7, 6), (-7, 6)),
    "fire": _outline((1, -14), (4, -6), (8, -1), (9, 5), (5, 10), (-5, 10), (-9, 5), (-8, -2), (-5, -7), (-3, -3)),
    "gas": _outline((0, -6), (5, -3), (5, 3), (0, 6), (-5, 3), (-5, -3)),
    "landmark": _outline((0, -8), (8, 0), (0, 8), (-8, 0)),
    "note": _outline((-5, -5), (5, -5), (5, 5), (-5, 5)),
}


@lru_cache(maxsize=2048)
def _badge(text: str, fill: int, ink: int, edge: int, pixel_ratio: float, radius_px: float) -> QImage:
    lettering = font(11, bold=radius_px > 5)
    width, height = max(QFontMetricsF(lettering).horizontalAdvance(text) + 12, 22), 22 if radius_px > 5 else _LABEL_PX
    image = QImage(round(width * pixel_ratio), round(height * pixel_ratio), QImage.Format.Format_ARGB32_Premultiplied)
    image.setDevicePixelRatio(pixel_ratio)
    image.fill(Qt.GlobalColor.transparent)
    with QPainter(image) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        box = QRectF(0, 0, width, height).adjusted(1, 1, -1, -1)
        painter.setPen(QPen(QColor.fromRgba(edge), 1.5))
        painter.setBrush(QColor.fromRgba(fill))
        painter.drawRoundedRect(box, radius_px, radius_px)
        painter.setFont(lettering)
        painter.setPen(QColor.fromRgba(ink))
        painter.drawText(box, Qt.AlignmentFlag.AlignCenter, text)
    return image


def draw_pin(painter: QPainter, at: QPointF, text: str, fill: QColor, colors: Palette, square: bool = False) -> None:
    ink = colors.ground.rgba()
    image = _badge(text, fill.rgba(), ink, ink, painter.device().devicePixelRatioF(), 5.5 if square else 10)
    size = image.deviceIndependentSize()
    painter.drawImage(QPointF(round(at.x() - size.width() / 2), round(at.y() - size.height() / 2)), image)


def draw_label(painter: QPainter, at: QPointF, text: str, colors: Palette, right_aligned: bool = False) -> QRectF:
    """`at` is the middle of the label's left edge, or of its right one. Returns what the label covers."""
    image = _label_image(painter, text, colors)
    size = image.deviceIndependentSize()
    corner = QPointF(round(at.x() - size.width() * right_aligned), round(at.y() - size.height() / 2))
    painter.drawImage(corner, image)
    return QRectF(corner, size)


def _label_image(painter: QPainter, text: str, colors: Palette) -> QImage:
    fill = faded(colors.ground, 209).rgba()
    return _badge(text[:120], fill, colors.text.rgba(), 0, painter.device().devicePixelRatioF(), 4)


class Caption(NamedTuple):
    """The name of a symbol."""

    at: QPointF
    radius_px: float
    text: str


def place_captions(
    captions: Sequence[Caption], widths_px: Sequence[float], room: QRectF, labels: Sequence[QRectF]
) -> list[QRectF]:
    """Each beside its symbol, on the side where it covers least. The first have the first choice."""
    taken = [QRectF(at.x() - radius, at.y() - radius, 2 * radius, 2 * radius) for at, radius, _ in captions]
    for (at, radius_px, _), width_px in zip(captions, widths_px, strict=True):
        across_px, down_px = radius_px + 2 + width_px / 2, radius_px + 2 + _LABEL_PX / 2
        middle = QRectF(at.x() - width_px / 2, at.y() - _LABEL_PX / 2, width_px, _LABEL_PX)
        sides = [middle.translated(*step) for step in ((across_px, 0), (-across_px, 0), (0, -down_px), (0, down_px))]
        taken.append(
            min(sides, key=lambda side: (not room.contains(side), sum(map(side.intersects, (*taken, *labels)))))
        )
    return taken[len(captions) :]


def draw_captions(
    painter: QPainter, captions: Sequence[Caption], room: QRectF, labels: Sequence[QRectF], colors: Palette
) -> None:
    """`labels` have been drawn already."""
    images = [_label_image(painter, each.text, colors) for each in captions]
    places = place_captions(captions, [image.deviceIndependentSize().width() for image in images], room, labels)
    for caption, image, place in zip(captions, images, places, strict=True):
        if caption.text:
            painter.drawImage(place.topLeft().toPoint(), image)


def draw_credit(painter: QPainter, right_px: float, bottom_px: float, text: str, colors: Palette) -> float:
    """In as many lines as it needs, because a provider's credit must not be cut off. Returns the free height above."""
    lines = textwrap.wrap(text, min(max(int(right_px - _SCALE_BAR_PX) // 6, 30), 120))[:_MOST_CREDIT_LINES]
    for line in reversed(lines):
        draw_label(painter, QPointF(right_px - 4, bottom_px - 13), line, colors, right_aligned=True)
        bottom_px -= 19
    return bottom_px


def _draw_shape(
    painter: QPainter, at: QPointF, shape: QPolygonF, fill: QColor, edge: QColor, turn_deg: float = 0
) -> None:
    painter.save()
    painter.translate(at)
    painter.rotate(turn_deg)
    painter.setPen(QPen(edge, 1.5, j=Qt.PenJoinStyle.RoundJoin))
    painter.setBrush(fill)
    painter.drawPolygon(shape)
    painter.restore()


def draw_aircraft(painter: QPainter, at: QPointF, heading_deg: float, stale: bool, colors: Palette) -> None:
    """Its colour and its ring are its own, so that it is found at once among waypoints and other aircraft."""
    painter.setPen(QPen(colors.muted if stale else colors.aircraft, 2))
    painter.setBrush(faded(colors.ground, 110))
    painter.drawEllipse(at, AIRCRAFT_RADIUS_PX, AIRCRAFT_RADIUS_PX)
    fill, edge = (faded(colors.ground, 128), colors.muted) if stale else (colors.aircraft, colors.ground)
    _draw_shape(painter, at, _AIRCRAFT, fill, edge, heading_deg)


def draw_other_aircraft(painter: QPainter, at: QPointF, heading_deg: float, stale: bool, colors: Palette) -> None:
    fill, edge = (faded(colors.ground, 128), colors.muted) if stale else (colors.muted, colors.ground)
    _draw_shape(painter, at, _SMALL_AIRCRAFT, fill, edge, heading_deg)


def draw_traffic(painter: QPainter, at: QPointF, heading_deg: float, is_close: bool, colors: Palette) -> None:
    fill, edge = (colors.danger, colors.ground) if is_close else (colors.ground, colors.text)
    _draw_shape(painter, at, _AEROPLANE, fill, edge, heading_deg)


def draw_home(painter: QPainter, at: QPointF, colors: Palette, planned: bool = False) -> None:
    _draw_shape(painter, at, _HOUSE, *((colors.ground, colors.home) if planned else (colors.home, colors.ground)))
    painter.setFont(font(11, bold=True))
    painter.setPen(colors.home if planned else colors.ground)
    painter.drawText(QRectF(at.x() - 8, at.y() - 6, 16, 15), Qt.AlignmentFlag.AlignCenter, "H")


def marker_color(kind: MarkerKind, colors: Palette) -> QColor:
    return {"obstacle": colors.warning, "landmark": colors.home, "note": colors.text}.get(kind, colors.danger)


def draw_marker(painter: QPainter, at: QPointF, kind: MarkerKind, colors: Palette) -> None:
    _draw_shape(painter, at, _MARKER_SHAPES[kind], marker_color(kind, colors), colors.ground)
