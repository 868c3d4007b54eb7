"""The form for whatever is selected, or for the plan's limits when nothing is."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from PySide6.QtCore import QSize
from PySide6.QtWidgets import QFrame, QGridLayout, QLineEdit, QScrollArea, QWidget

from app.mission.checks.conditions import save_limits
from app.mission.commands import Field, title_of
from app.mission.editing import edits, selection
from app.mission.editing.properties import Property, properties_of
from app.mission.editing.selection import Kind, Value
from app.mission.figures import describe, figures_of
from app.mission.patterns.cameras import save_camera
from app.mission.patterns.shapes import Photographed
from app.mission.plan import Pattern
from onboard.errors import EmberwingError
from onboard.mission.zones import Zone
from ui.plan.editor import Editor
from ui.plan.inputs import ChoiceBox, NumberBox, input_for
from ui.units import area_text, in_chosen_units
from ui.widgets.basics import Panel, PlainLabel, button

_LIMITS = (
    Field("ceiling_m", "Ceiling", "m", 0, 1, 10_000),
    Field("endurance_min", "Battery lasts", "min", 0, 1, 1000),
    Field("speed_mps", "Usual speed", "m/s", 0, 0.5, 60),
)
_TALLEST_FORM_PX = 200


class _FormArea(QScrollArea):
    """As tall as its form, where there is room."""

    def sizeHint(self) -> QSize:
        form = self.widget()
        return QSize(0, min(form.sizeHint().height(), _TALLEST_FORM_PX) if form else 0)

    def minimumSizeHint(self) -> QSize:
        return self.sizeHint().boundedTo(QSize(0, 60))


class Inspector(Panel):
    def __init__(self, editor: Editor) -> None:
        super().__init__(margin_px=8)
        self._editor = editor
        self._shape: object = None
        self.inputs: dict[str, NumberBox | ChoiceBox] = {}
        self._properties: list[Property] = []
        self._title, self._note = PlainLabel(tone="heading"), PlainLabel(tone="muted", wrap=True)
        self._scroll = _FormArea(widgetResizable=True)
        self._scroll.setFrameShape(QFrame.Shape.NoFrame)
        self._scroll.viewport().setAutoFillBackground(False)
        self.generate_button = button("Generate its waypoints", lambda: editor.change_selected(_regenerated))
        self.camera_name = QLineEdit(placeholderText="To keep this camera, type a name and press Enter")
        self.camera_name.setAccessibleName("Camera name")
        self.camera_name.returnPressed.connect(self._save_camera)
        for widget in (self._title, self._scroll, self.camera_name, self._note, self.generate_button):
            self.body.addWidget(widget)
        editor.changed.connect(self._follow_preview)
        editor.selected.connect(self.refresh)
        editor.analysed.connect(self._show_note)
        self.refresh()

    def _follow_preview(self) -> None:
        """Every other change is followed by `selected`."""
        if self._editor.is_previewing:
            self.refresh()

    def refresh(self) -> None:
        editor = self._editor
        values = [selection.value_of(editor.plan, element) for element in editor.selection]
        self._properties = (
            properties_of(editor.plan, {element.kind for element in editor.selection}, values) if values else []
        )
        rows = (
            [(each.field, each.options) for each in self._properties] if values else [(field, ()) for field in _LIMITS]
        )
        # The boxes are kept while they fit, so that the cursor stays where it is.
        if (shape := [(field.attribute, field.label, tuple(options)) for field, options in rows]) != self._shape:
            self._shape = shape
            self._build(rows, self._change if values else self._change_limit)
        for each in self._properties:
            self.inputs[each.field.label].show_values(
                [read for value in values if (read := each.read(value)) is not None]
            )
        for field in () if values else _LIMITS:
            self.inputs[field.label].show_values([getattr(editor.limits, field.attribute)])
        self._title.setText(self._heading(values))
        self._show_note()

    def _pattern(self) -> Pattern | None:
        editor = self._editor
        entry = editor.plan.entries[editor.selected_entries[0]] if editor.selected_entries else None
        return entry if len(editor.selection) == 1 and isinstance(entry, Pattern) else None

    def _show_note(self) -> None:
        pattern = self._pattern()
        design = pattern.design if pattern else None
        self.camera_name.setVisible(isinstance(design, Photographed) and design.camera.name == "Custom")
        self._note.show_text(
            self._describe(pattern) if pattern else "", "warning" if pattern and pattern.problem else "muted"
        )
        self._note.setVisible(pattern is not None)
        self.generate_button.setVisible(bool(pattern and pattern.problem and pattern.design))

    def _describe(self, pattern: Pattern) -> str:
        if pattern.problem:
            return pattern.problem
        editor, design = self._editor, pattern.design
        words = f"{sum(item.is_destination for item in pattern.items)} waypoints"
        if pattern.source is not None and "TransectStyleComplexItem" in pattern.source:
            words += " as stored in the file" + ", until you change a setting" * (design is not None)
        figures = figures_of(editor.plan, editor.selected_entries[0], editor.flown_limits.speed_mps)
        if figures and isinstance(design, Photographed):
            words += ", " + in_chosen_units(
                describe(design, figures, area_text(figures.area_m2) if figures.area_m2 else "")
            )
        return words

    def _save_camera(self) -> None:
        if (pattern := self._pattern()) and isinstance(pattern.design, Photographed):
            try:
                camera = save_camera(self.camera_name.text(), pattern.design.camera)
            except EmberwingError as error:
                self._editor.told.emit(str(error), "warning")
                return
            self.camera_name.clear()
            self._editor.change_selected(lambda _: selection.redesigned(pattern, camera=camera))
            self._editor.told.emit(f"The camera is saved as {camera.name}.", "good")

    def _build(
        self, rows: Sequence[tuple[Field, Sequence[tuple[Any, str]]]], change: Callable[[int, Any], None]
    ) -> None:
        for box in self.inputs.values():
            box.blockSignals(True)
        form = QWidget()
        grid = QGridLayout(form)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setVerticalSpacing(4)
        self.inputs = {}
        cell = 0
        for index, (field, options) in enumerate(rows):
            box = self.inputs[field.label] = input_for(field, options)
            box.entered.connect(partial(change, index))
            box.refused.connect(lambda text: self._editor.told.emit(text, "warning"))
            row, column = cell // 2, cell % 2 * 2
            if field.attribute == "frame":
                # It reads on from the height beside it: "30 m above home".
                grid.addWidget(box, row, column, 1, 2)
            else:
                is_wide = field.attribute in ("camera", "command") and column == 0
                grid.addWidget(PlainLabel(field.label, "muted"), row, column)
                grid.addWidget(box, row, column + 1, 1, 3 if is_wide else 1)
                cell += is_wide
            cell += 1
        for column in (1, 3):
            grid.setColumnStretch(column, 1)
        # One of the old boxes may be in the middle of its own signal.
        if (old := self._scroll.takeWidget()) is not None:
            old.deleteLater()
        self._scroll.setWidget(form)
        form.setAutoFillBackground(False)
        self._scroll.updateGeometry()

    def _change(self, index: int, new: object) -> None:
        self._editor.change_selected(self._properties[index].applied(new))

    def _change_limit(self, index: int, new: Any) -> None:
        editor = self._editor
        editor.limits = editor.limits._replace(**{_LIMITS[index].attribute: new})
        editor.analyse_soon()
        try:
            save_limits(editor.limits)
        except EmberwingError as error:
            editor.told.emit(str(error), "warning")

    def _heading(self, values: Sequence[Value]) -> str:
        if len(values) != 1:
            return f"{len(values)} selected" if values else "Limits for the checks"
        (kind, place), value = self._editor.selection[0], values[0]
        if isinstance(value, Zone):
            return f"{value.title} {place + 1}"
        if kind == Kind.ENTRY:
            return f"{edits.numbers_text(self._editor.plan, place)}  {title_of(value)}"
        return f"Rally point {place + 1}" if kind == Kind.RALLY else "Planned home"


def _regenerated(value: Value) -> Value:
    return selection.redesigned(value) if isinstance(value, Pattern) else value
