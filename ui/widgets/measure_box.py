"""A number that is shown and typed in the operator's units, and read in metric ones."""

from PySide6.QtWidgets import QDoubleSpinBox

from ui.units import units


class MeasureBox(QDoubleSpinBox):
    """Until it is edited it gives back exactly what it was given, however that was rounded for showing."""

    def __init__(self, metric_unit: str, lowest: float, highest: float, decimals: int = 1, at_lowest: str = "") -> None:
        """`at_lowest` is a word to show in place of the lowest value."""
        super().__init__(decimals=decimals)
        self._metric_unit, self._lowest, self._highest = metric_unit, lowest, highest
        self._unit = units().for_metric(metric_unit)
        self._metric, self._at_lowest = lowest, at_lowest
        self.valueChanged.connect(self._edited)
        self.follow_units()

    @property
    def metric_value(self) -> float:
        return self._metric

    def show_metric(self, value: float) -> None:
        self.setValue(self._unit.shown(value))
        self._metric = value

    def follow_units(self) -> None:
        value, self._unit = self._metric, units().for_metric(self._metric_unit)
        self.setSuffix(f" {self._unit.name}".replace(" °", "°").rstrip())
        if self._at_lowest:
            self.setSpecialValueText(self._at_lowest + f" ({self._unit.name})" * bool(self._unit.name))
        self.setRange(self._unit.shown(self._lowest), self._unit.shown(self._highest))
        self.show_metric(value)

    def _edited(self, shown: float) -> None:
        self._metric = min(max(round(self._unit.metric(shown), 2), self._lowest), self._highest)
