"""The look that every table shares: whole rows, no grid, and words in place of an empty table."""

from PySide6.QtCore import QAbstractItemModel, QItemSelectionModel, QModelIndex, QPersistentModelIndex, QRectF, Qt
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QTableView

from ui.theme import colors
from ui.widgets.painting import WRAPPED, draw_text

Index = QModelIndex | QPersistentModelIndex
ROOT = QModelIndex()


class Table(QTableView):
    def __init__(self, model: QAbstractItemModel, empty_text: str = "") -> None:
        super().__init__(showGrid=False, wordWrap=False)
        self.empty_text = empty_text
        self.setModel(model)
        self.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QTableView.SelectionMode.SingleSelection)
        self.setTabKeyNavigation(False)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(24)
        self.horizontalHeader().setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)
        self.horizontalHeader().setHighlightSections(False)
        self.horizontalHeader().setSectionsClickable(False)
        # With the table's own, each paint of the header would ask every row whether it is selected.
        self.horizontalHeader().setSelectionModel(QItemSelectionModel(model, self))

    def say_when_empty(self, text: str) -> None:
        if text != self.empty_text:
            self.empty_text = text
            self.viewport().update()

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        if not self.model().rowCount():
            with QPainter(self.viewport()) as painter:
                room = QRectF(self.viewport().rect()).adjusted(20, 0, -20, 0)
                draw_text(painter, room, self.empty_text, colors().muted, align=WRAPPED)
