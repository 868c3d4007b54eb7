"""Small parts for every screen. No dialog here is modal, so the kill stays in reach."""

import html
from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import (
    QDialog,
    QFileDialog,
    QFrame,
    QHBoxLayout,
    QLabel,
    QMessageBox,
    QPushButton,
    QSizePolicy,
    QVBoxLayout,
    QWidget,
)

from ui.icons import icon
from ui.theme import apply_style_sheet

_CLEAR_OF_KILL_PX = 90


def restyle(widget: QWidget, name: str, value: object) -> None:
    """Sets a property that the style sheet goes by."""
    if value != widget.property(name):
        widget.setProperty(name, value)
        widget.style().unpolish(widget)
        widget.style().polish(widget)


class PlainLabel(QLabel):
    """Never reads its text as markup. Tones: muted, good, warning, danger, heading, title."""

    def __init__(self, text: str = "", tone: str = "", wrap: bool = False) -> None:
        super().__init__()
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setWordWrap(wrap)
        self.setProperty("tone", tone)
        self.setText(text)

    def show_text(self, text: str, tone: str = "") -> None:
        self.setText(text)
        restyle(self, "tone", tone)


class ElidedLabel(PlainLabel):
    """One line that takes what room is left, and ends in … where that is too little."""

    def __init__(self, tone: str = "") -> None:
        super().__init__(tone=tone)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)

    def paintEvent(self, event: QPaintEvent) -> None:
        room = self.contentsRect().adjusted(max(self.indent(), 0), 0, 0, 0)
        text = self.fontMetrics().elidedText(self.text(), Qt.TextElideMode.ElideRight, room.width())
        with QPainter(self) as painter:
            painter.drawText(room, self.alignment(), text)


def plain_tip(text: str) -> str:
    """For setToolTip, which would otherwise guess that text is markup."""
    return f"<p style='white-space:pre-wrap'>{html.escape(text)}</p>" if text else ""


class Panel(QFrame):
    """A card with an optional heading. Add to `body`."""

    def __init__(self, title: str = "", margin_px: int = 10) -> None:
        super().__init__()
        self.body = QVBoxLayout(self)
        self.body.setContentsMargins(margin_px, margin_px, margin_px, margin_px)
        self.body.setSpacing(6)
        if title:
            self.body.addWidget(PlainLabel(title, "heading"))


def button(text: str, on_click: Callable[[], object], icon_name: str = "", primary: bool = False) -> QPushButton:
    made = QPushButton(text)
    made.setProperty("primary", primary)
    made.setAutoDefault(False)
    if icon_name:
        made.setIcon(icon(icon_name))
    made.clicked.connect(lambda: on_click())
    return made


def row_of(*widgets: QWidget, spacing_px: int = 6, stretch: bool = False) -> QHBoxLayout:
    """With `stretch`, the widgets keep to the left."""
    row = QHBoxLayout()
    row.setContentsMargins(0, 0, 0, 0)
    row.setSpacing(spacing_px)
    for widget in widgets:
        row.addWidget(widget)
    if stretch:
        row.addStretch()
    return row


def _style(dialog: QDialog) -> None:
    """The window itself has no style sheet to pass on."""
    if (parent := dialog.parentWidget()) and parent.parentWidget() is None and not dialog.styleSheet():
        apply_style_sheet(dialog)


def show_dialog(dialog: QDialog) -> None:
    dialog.setWindowModality(Qt.WindowModality.NonModal)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    _style(dialog)
    parent = dialog.parentWidget()
    if parent and not dialog.isVisible() and dialog.testAttribute(Qt.WidgetAttribute.WA_Resized):
        # A large one would lie over the kill on a small display.
        room = parent.window().geometry().adjusted(0, _CLEAR_OF_KILL_PX, 0, 0)
        place = QRect(room.topLeft(), dialog.size().boundedTo(room.size()))
        place.moveCenter(room.center())
        dialog.setGeometry(place)
    dialog.show()
    dialog.raise_()


def _message_box(parent: QWidget, text: str, details: str) -> QMessageBox:
    box = QMessageBox(parent)
    _style(box)  # before it has buttons, which would otherwise get Qt's icons
    box.setOption(QMessageBox.Option.DontUseNativeDialog)
    box.setWindowTitle("Emberwing")
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setText(text)
    if details:
        box.setDetailedText(details)
    return box


def tell(parent: QWidget, text: str, details: str = "") -> QMessageBox:
    box = _message_box(parent, text, details)
    box.addButton(QMessageBox.StandardButton.Ok)
    show_dialog(box)
    return box


def ask(parent: QWidget, question: str, yes_text: str, on_yes: Callable[[], object], details: str = "") -> QMessageBox:
    """Enter and Escape both cancel."""
    box = _message_box(parent, question, details)
    yes = box.addButton(yes_text, QMessageBox.ButtonRole.AcceptRole)
    yes.setObjectName("yes")
    yes.clicked.connect(lambda: on_yes())
    box.setDefaultButton(box.addButton(QMessageBox.StandardButton.Cancel))
    show_dialog(box)
    return box


def pick_file(
    parent: QWidget,
    title: str,
    filters: str,
    on_picked: Callable[[Path], object],
    save_as: str | None = None,
    folder: bool = False,
    start: Path | None = None,
) -> QFileDialog:
    """`filters` as in "Plans (*.plan);;All files (*)". `save_as` suggests a name, and makes it a save dialog."""
    dialog = QFileDialog(parent, title, str(start or ""), filters)
    # A native dialog would take the keyboard, and the kill's keys with it.
    dialog.setOption(QFileDialog.Option.DontUseNativeDialog)
    if save_as is None:
        dialog.setFileMode(QFileDialog.FileMode.Directory if folder else QFileDialog.FileMode.ExistingFile)
    else:
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.setOption(QFileDialog.Option.DontConfirmOverwrite)  # Qt's own question is modal.
        dialog.setDefaultSuffix(Path(save_as).suffix)
        dialog.selectFile(save_as)
        dialog.filterSelected.connect(
            lambda chosen: dialog.setDefaultSuffix(chosen.partition("*")[2].strip(")").partition(" ")[0])
        )

    def picked(name: str) -> None:
        path = Path(name)
        if save_as is not None and path.exists():
            ask(parent, f"{path.name} exists. Replace it?", "Replace", lambda: on_picked(path))
        else:
            on_picked(path)

    dialog.fileSelected.connect(picked)
    dialog.resize(820, 500)
    show_dialog(dialog)
    return dialog
