"""The boxes in which a property is typed or chosen."""

import math
import re
from collections.abc import Sequence
from typing import Any

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeyEvent, QPainter, QPaintEvent, QWheelEvent
from PySide6.QtWidgets import QComboBox, QLineEdit, QWidget

from app.mission.commands import Field
from onboard.errors import EmberwingError
from ui.theme import colors
from ui.units import IMPERIAL, METRIC, Unit, units

_MIXED = "various"


def spelled(field: Field, value: float, unit: Unit) -> str:
    if math.isnan(value):
        return ""
    decimals = (
        7 if field.attribute in ("lat_deg", "lon_deg") else {"m": 2, "m/s": 2, "ft": 1, "mph": 1}.get(unit.name, 4)
    )
    return f"{unit.shown(value):z.{decimals}f}".rstrip("0").rstrip(".")


def parse_number(field: Field, text: str, unit: Unit) -> float:
    """In the field's own unit. The text is in `unit`, unless it ends in the name of the other system's."""
    typed = text.strip().replace("\N{MINUS SIGN}", "-")
    if not typed and field.blank:
        return math.nan
    named = (system.for_metric(field.unit) for system in (METRIC, IMPERIAL))
    unit = next((each for each in named if each.name and typed.lower().endswith(each.name.lower())), unit)
    typed = typed.lower().removesuffix(unit.name.lower()).strip()
    if field.unit == "m" and re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", typed):
        raise EmberwingError(
            f"{field.label}: type {typed.replace(',', '')} or {typed.replace(',', '.')}, whichever you mean."
        )
    try:
        value = unit.metric(float(typed.replace(",", ".")))
    except ValueError:
        raise EmberwingError(f"{field.label}: {text[:30]!r} is not a number.") from None
    low, high = (spelled(field, limit, unit) for limit in (field.low, field.high))
    # A limit can be typed as it is shown, though that is rounded.
    value = {low: field.low, high: field.high}.get(typed, value)
    if not field.low <= value <= field.high or (field.is_whole and value % 1):
        limits = f"{low} to {high} {unit.name}".strip()
        raise EmberwingError(f"{field.label} must be a {'whole ' * field.is_whole}number from {limits}.")
    return value


class NumberBox(QLineEdit):
    """Emits only what the user changed, so that a value that is merely shown is never rounded."""

    entered = Signal(object)
    refused = Signal(str)

    def __init__(self, field: Field, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.setAccessibleName(field.label)
        self._field, self._unit = field, units().for_metric(field.unit)
        self._shown = ""
        self.editingFinished.connect(self.commit)

    def show_values(self, values: Sequence[float]) -> None:
        self._unit = units().for_metric(self._field.unit)
        distinct = set(values)
        numbers = [value for value in distinct if not math.isnan(value)]
        # If the least and the greatest read the same, so do all between them.
        ends = [min(numbers), max(numbers)] if numbers else []
        texts = {spelled(self._field, value, self._unit) for value in (*ends, *distinct.difference(numbers))}
        self._shown = next(iter(texts)) if len(texts) == 1 else ""
        self.setPlaceholderText(self._field.blank if len(texts) == 1 else _MIXED)
        self.setTextMargins(0, 0, self.fontMetrics().horizontalAdvance(self._unit.name) + 2, 0)
        self.setText(self._shown)
        self.setCursorPosition(0)

    def commit(self) -> None:
        if self.text() == self._shown:
            return
        try:
            value = parse_number(self._field, self.text(), self._unit)
        except EmberwingError as error:
            self.setText(self._shown)
            self.refused.emit(str(error))
        else:
            self._shown = spelled(self._field, value, self._unit)
            self.setText(self._shown)
            self.entered.emit(value)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        direction = {Qt.Key.Key_Up: 1, Qt.Key.Key_Down: -1}.get(Qt.Key(event.key()))
        if direction and self._shown:
            step = (
                1e-5 if self._field.attribute in ("lat_deg", "lon_deg") else 0.1 if self._field.unit == "cm/px" else 1
            )
            self.setText(f"{float(self._shown) + direction * step:.10g}")
            self.commit()
        else:
            super().keyPressEvent(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        with QPainter(self) as painter:
            painter.setPen(colors().muted)
            right = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
            painter.drawText(self.rect().adjusted(0, 0, -6, 0), right, self._unit.name)


class ChoiceBox(QComboBox):
    entered = Signal(object)
    refused = Signal(str)

    def __init__(self, field: Field, options: Sequence[tuple[Any, str]], parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.setAccessibleName(field.label)
        self._values = [value for value, _ in options]
        self.addItems([text for _, text in options])
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setMinimumContentsLength(4)
        self.setMaxVisibleItems(20)
        self.view().setMinimumWidth(self.view().sizeHintForColumn(0) + 24)
        self.activated.connect(lambda index: self.entered.emit(self._values[index]))

    def show_values(self, values: Sequence[Any]) -> None:
        same = len(set(values)) == 1
        is_offered = same and values[0] in self._values
        # Qt makes room for the placeholder even while it is not shown.
        self.setPlaceholderText("" if is_offered else f"{values[0]}" if same else _MIXED)
        self.setCurrentIndex(self._values.index(values[0]) if is_offered else -1)

    def wheelEvent(self, event: QWheelEvent) -> None:
        """Scrolling the form must not change a command."""
        event.ignore()


def input_for(field: Field, options: Sequence[tuple[Any, str]], parent: QWidget | None = None) -> NumberBox | ChoiceBox:
    return ChoiceBox(field, options, parent) if options else NumberBox(field, parent)
