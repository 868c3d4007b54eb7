"""The Setup screen. Each page is built, and its module imported, when it is first opened."""

import importlib

from PySide6.QtCore import QSize
from PySide6.QtWidgets import QHBoxLayout, QListWidget, QListWidgetItem, QScrollArea, QStackedWidget, QWidget

from ui.icons import icon
from ui.session import Session

_PAGES = {
    "Preflight": ("clipboard-check-outline", "preflight_panel", "PreflightPanel"),
    "Companion": ("chip", "link_pages", "CompanionPage"),
    "Failsafes": ("shield-alert-outline", "flight_pages", "FailsafesPage"),
    "ESC rate": ("fan", "flight_pages", "EscRatePage"),
    "UART": ("serial-port", "link_pages", "UartPage"),
    "Signing": ("key-outline", "link_pages", "SigningPage"),
    "Avoidance": ("radar", "avoidance_page", "AvoidancePage"),
    "Fire node": ("fire", "fire_page", "FirePage"),
    "Training": ("brain", "training_page", "TrainingPage"),
}


class SetupScreen(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.pages: dict[str, QScrollArea] = {}
        self._stack = QStackedWidget()
        self.index = QListWidget()
        self.index.setObjectName("pages")
        self.setFocusProxy(self.index)
        self.index.setFixedWidth(160)
        self.index.setIconSize(QSize(20, 20))
        for title, (icon_name, _, _) in _PAGES.items():
            item = QListWidgetItem(icon(icon_name), title)
            item.setSizeHint(QSize(0, 36))
            self.index.addItem(item)
        self.index.currentTextChanged.connect(self.open_page)
        row = QHBoxLayout(self)
        row.setContentsMargins(0, 0, 0, 0)
        row.addWidget(self.index)
        row.addWidget(self._stack, 1)
        self.open_page("Preflight")

    def open_page(self, title: str) -> QWidget:
        if title not in self.pages:
            _, module, kind = _PAGES[title]
            frame = QScrollArea(widgetResizable=True)
            frame.setFrameShape(QScrollArea.Shape.NoFrame)
            frame.setWidget(getattr(importlib.import_module(f"ui.setup.{module}"), kind)(self._session))
            self._stack.addWidget(frame)
            self.pages[title] = frame
        self.index.setCurrentRow(list(_PAGES).index(title))
        self._stack.setCurrentWidget(self.pages[title])
        page = self.pages[title].widget()
        assert page is not None
        return page
