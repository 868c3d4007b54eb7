"""What a file would change, shown before any of it is written."""

from collections.abc import Callable
from functools import cache

from PySide6.QtWidgets import QCheckBox, QDialog, QHBoxLayout, QTreeWidget, QTreeWidgetItem, QVBoxLayout, QWidget

from app.parameters.files import format_value
from app.parameters.restore import Comparison
from ui.widgets.basics import PlainLabel, button


class RestoreDialog(QDialog):
    def __init__(
        self,
        parent: QWidget,
        file_name: str,
        found: Comparison,
        notes: tuple[str, ...],
        restore: Callable[[bool, bool, bool], None],
    ) -> None:
        """`restore(calibration, force, may_reboot)` is called if the operator agrees."""
        super().__init__(parent)
        self.setWindowTitle("Compare and restore")
        self.resize(680, 520)
        groups = (
            (found.changes, ""),
            (found.calibration, "calibration"),
            (found.bookkeeping, "the autopilot's own; never restored"),
        )
        spelled = cache(format_value)
        rows = [[name, spelled(old), spelled(new), note] for each, note in groups for name, old, new in each]
        rows += [[name, "", spelled(new), "not on the aircraft now"] for name, new in found.unknown.items()]
        self.rows = QTreeWidget()
        self.rows.setRootIsDecorated(False)
        self.rows.setUniformRowHeights(True)
        self.rows.setHeaderLabels(["Name", "Aircraft", "File", "Note"])
        self.rows.setColumnWidth(0, 180)
        self.rows.addTopLevelItems([QTreeWidgetItem(row) for row in rows])
        self.calibration = QCheckBox(
            f"Restore the {len(found.calibration)} calibration values too (same airframe only)"
        )
        self.calibration.setEnabled(bool(found.calibration))
        force = QCheckBox("Write values outside the published ranges too")
        may_reboot = QCheckBox("Reboot after each pass, for parameters that appear only then")

        def accept() -> None:
            restore(self.calibration.isChecked(), force.isChecked(), may_reboot.isChecked())
            self.accept()

        self.restore_button = button("Restore", accept, primary=True)
        self.restore_button.setEnabled(bool(found.changes))
        self.calibration.toggled.connect(lambda on: self.restore_button.setEnabled(on or bool(found.changes)))
        buttons = QHBoxLayout()
        buttons.addStretch()
        buttons.addWidget(button("Close", self.reject))
        buttons.addWidget(self.restore_button)
        summary = f"{file_name}: {len(rows)} differ from the aircraft, and {found.same} are the same."
        column = QVBoxLayout(self)
        for widget in (
            PlainLabel("\n".join((summary, *notes)), wrap=True),
            self.rows,
            self.calibration,
            force,
            may_reboot,
        ):
            column.addWidget(widget)
        column.addLayout(buttons)
