"""A plain, searchable table of text: events, parameters, mission items and logs to choose from."""

import bisect
from collections.abc import Sequence
from typing import Any, NamedTuple

from PySide6.QtCore import QAbstractTableModel, QModelIndex, Qt, Signal
from PySide6.QtGui import QShortcut
from PySide6.QtWidgets import QHeaderView, QLineEdit, QVBoxLayout, QWidget

from ui.theme import colors
from ui.widgets.basics import plain_tip
from ui.widgets.table import ROOT, Index, Table


class Row(NamedTuple):
    cells: Sequence[str]
    # What the row stands for, such as its time.
    value: Any = None
    # The name of a theme colour.
    tone: str = "text"


class _Model(QAbstractTableModel):
    def __init__(self, headings: Sequence[str]) -> None:
        super().__init__()
        self._headings = headings
        self.rows: list[Row] = []

    def rowCount(self, parent: Index = ROOT) -> int:
        return 0 if parent.isValid() else len(self.rows)

    def columnCount(self, parent: Index = ROOT) -> int:
        return len(self._headings)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        return self._headings[section] if role == Qt.ItemDataRole.DisplayRole else None

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        row = self.rows[index.row()]
        if role == Qt.ItemDataRole.DisplayRole:
            return row.cells[index.column()]
        if role == Qt.ItemDataRole.ToolTipRole:
            return plain_tip("   ".join(row.cells))
        return getattr(colors(), row.tone) if role == Qt.ItemDataRole.ForegroundRole else None


class RowList(QWidget):
    picked = Signal(object)
    """A click or Enter on a row that has a value."""

    def __init__(self, columns: dict[str, int], empty: str, search: str = "") -> None:
        """`columns` gives each heading's width; the one of width 0 takes what is left."""
        super().__init__()
        self._all: list[Row] = []
        self.empty_text = empty
        self._model = _Model(list(columns))
        self.search = QLineEdit(placeholderText=search, clearButtonEnabled=True)
        self.search.textChanged.connect(self._filter)
        self.view = Table(self._model)
        header = self.view.horizontalHeader()
        for at, width_px in enumerate(columns.values()):
            header.resizeSection(at, width_px)
            header.setSectionResizeMode(
                at, QHeaderView.ResizeMode.Interactive if width_px else QHeaderView.ResizeMode.Stretch
            )
        self.view.clicked.connect(self._pick)
        QShortcut(Qt.Key.Key_Return, self.view, self._pick_current, context=Qt.ShortcutContext.WidgetShortcut)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 6, 0, 0)
        column.addWidget(self.search)
        column.addWidget(self.view, 1)
        self.show_rows([])

    @property
    def rows(self) -> list[Row]:
        return self._model.rows

    @property
    def current(self) -> Any:
        selected = self.view.selectionModel().selectedRows()
        return self.rows[selected[0].row()].value if selected else None

    def show_rows(self, rows: list[Row]) -> None:
        self._all = rows
        if not rows:
            self.search.clear()
        self.search.setVisible(bool(rows and self.search.placeholderText()))
        self.view.horizontalHeader().setVisible(bool(rows))
        self._filter()

    def say_when_empty(self, text: str) -> None:
        self.empty_text = text
        self.view.say_when_empty("Nothing matches the search." if self._all else text)

    def follow(self, time_s: float) -> None:
        """Marks the latest row so far, in a list whose values are rising times."""
        at = bisect.bisect_right(self.rows, time_s, key=lambda row: row.value) - 1
        if at < 0:
            self.view.clearSelection()
        elif self.current != self.rows[at].value and self.isVisible():
            self.view.selectRow(at)

    def _filter(self) -> None:
        wanted = self.search.text().lower().strip()
        self._model.beginResetModel()
        self._model.rows = [row for row in self._all if wanted in " ".join(row.cells).lower()] if wanted else self._all
        self._model.endResetModel()
        self.say_when_empty(self.empty_text)

    def _pick_current(self) -> None:
        self._pick(self.view.currentIndex())

    def _pick(self, index: QModelIndex) -> None:
        if index.isValid() and (value := self.rows[index.row()].value) is not None:
            self.picked.emit(value)
