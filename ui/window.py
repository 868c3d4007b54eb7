"""The main window: the top strip and the kill, the rail of screens, and whichever screen is open."""

import contextlib
import gc
import importlib
import os
import signal
import sys
import threading
from collections.abc import Callable
from functools import partial
from typing import Any

from PySide6.QtCore import QByteArray, QSize, Qt, QTimer, Signal
from PySide6.QtGui import QCloseEvent, QIcon, QKeySequence, QShortcut
from PySide6.QtWidgets import (
    QApplication,
    QDialog,
    QFrame,
    QGridLayout,
    QHBoxLayout,
    QMessageBox,
    QSizePolicy,
    QSplitter,
    QStackedWidget,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

import resources
from app.operations.station import Station
from app.operations.summary import summarise
from onboard.errors import EmberwingError
from onboard.link.ports import find_serial_ports
from ui.icons import icon
from ui.session import Session
from ui.shell.status_line import StatusLine
from ui.shell.strip import Strip
from ui.theme import apply_style_sheet, font
from ui.widgets.basics import ask, show_dialog
from ui.widgets.kill_button import KillButton

# Each is imported and built when it is first opened.
SCREENS = {
    "Fly": ("ui.fly.screen", "FlyScreen", "quadcopter"),
    "Plan": ("ui.plan.screen", "PlanScreen", "map-marker-path"),
    "Params": ("ui.parameters.screen", "ParametersScreen", "tune-variant"),
    "Logs": ("ui.logs.screen", "LogsScreen", "chart-line"),
    "Setup": ("ui.setup.screen", "SetupScreen", "wrench-outline"),
}
# `np.unique` and `decode_text` would import these on the window's thread.
_LOADED_AT_FIRST_USE = ("numpy.ma", "bs4.dammit")
_GAP_PX = 6
_BETWEEN_STEPS_MS, _RESTYLE_EVERY_MS = 5, 50
_LOAD_LATER_MS = 1000
_TITLE_BAR_PX = 40


class MainWindow(QWidget):
    _loaded = Signal(str)

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.setWindowTitle("Emberwing")
        self.setWindowIcon(QIcon(str(resources.FOLDER / "emberwing.svg")))
        self.session = session
        self.screens: dict[str, QWidget] = {}
        self.strip, self.kill_button = Strip(), KillButton(session.stations)
        self.status_line = StatusLine(session.stations)
        self._stack = QStackedWidget()
        self._tabs: dict[str, QToolButton] = {}
        self._wanted = "Fly"
        self._loaded.connect(self._build_then_show)
        self._may_close = False

        top = QHBoxLayout()
        top.addWidget(self.strip, 1)
        top.addSpacing(24)
        top.addWidget(self.kill_button)
        grid = QGridLayout(self)
        grid.setContentsMargins(_GAP_PX, _GAP_PX, _GAP_PX, _GAP_PX)
        grid.setSpacing(_GAP_PX)
        # No screen may push the kill off a small display.
        grid.setSizeConstraint(QGridLayout.SizeConstraint.SetNoConstraint)
        self.setMinimumSize(940, 520)
        self._stack.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        grid.addLayout(top, 0, 0, 1, 2)
        grid.addWidget(self._make_rail(), 1, 0)
        grid.addWidget(self._stack, 1, 1)
        grid.addWidget(self.status_line, 2, 0, 1, 2)
        grid.setRowStretch(1, 1)

        QShortcut(QKeySequence("Ctrl+Q"), self, self.close)
        QShortcut(
            QKeySequence("F11"), self, lambda: self.setWindowState(self.windowState() ^ Qt.WindowState.WindowFullScreen)
        )
        self._style_frame()
        self.resize(1366, 768)
        self.restoreGeometry(self._saved("window"))
        self.show_screen("Fly")
        session.refreshed.connect(self._refresh)
        session.vehicle_changed.connect(self._close_questions)
        session.theme_changed.connect(self._show_theme)
        session.units_changed.connect(self._show_units)
        session.plan_offered.connect(self._show_plan)
        session.incident_asked.connect(self._show_incident)
        self.status_line.picked.connect(session.show_subject)
        self.strip.picked.connect(self._pick_chip)
        session.link_asked.connect(self.show_link_dialog)
        session.log_asked.connect(partial(self._load_then_show, "Logs"))
        self._show_units()
        self._refresh()

    def _make_rail(self) -> QFrame:
        rail = QFrame()
        rail.setObjectName("rail")
        column = QVBoxLayout(rail)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(2)

        def add(text: str, icon_name: str, keys: str, action: Callable[[], object]) -> QToolButton:
            made = QToolButton()
            made.setText(text)
            made.setToolTip(f"{text} ({keys})")
            made.setFocusPolicy(Qt.FocusPolicy.NoFocus)
            made.setIconSize(QSize(22, 22))
            made.setIcon(icon(icon_name))
            made.setFont(font(11))
            made.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextUnderIcon)
            made.setFixedWidth(62)
            made.setMaximumHeight(56)
            made.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Expanding)
            made.clicked.connect(lambda: action())
            QShortcut(QKeySequence(keys), self, action)
            column.addWidget(made, 1)
            return made

        for number, (name, (_, _, icon_name)) in enumerate(SCREENS.items(), 1):
            self._tabs[name] = add(name, icon_name, f"Ctrl+{number}", partial(self._load_then_show, name))
            self._tabs[name].setCheckable(True)
            self._tabs[name].setAutoExclusive(True)
        column.addStretch()
        add("Link", "radio-tower", "Ctrl+L", self.show_link_dialog)
        add("Inspect", "format-list-text", "Ctrl+I", self.show_inspector)
        self._units_button = add("Units", "ruler", "Ctrl+U", self.session.toggle_units)
        add("Help", "help-circle-outline", "F1", self.show_manual)
        add("Theme", "theme-light-dark", "Ctrl+D", self.session.toggle_theme)
        return rail

    def _load_then_show(self, name: str) -> None:
        """A screen's libraries can take a second to load, and the kill cannot wait for that."""
        self._wanted = name
        if name in self.screens:
            self.show_screen(name)
            return

        def load() -> None:
            _load(*_LOADED_AT_FIRST_USE, SCREENS[name][0])
            with contextlib.suppress(RuntimeError):  # The window has closed.
                self._loaded.emit(name)

        threading.Thread(target=load, name=name, daemon=True).start()

    def _build_then_show(self, name: str) -> None:
        """In two steps, so that the window takes input between them."""
        self._build(name)
        QTimer.singleShot(_BETWEEN_STEPS_MS, self, lambda: name == self._wanted and self.show_screen(name))

    def _build(self, name: str) -> None:
        if name not in self.screens:
            module, kind, _ = SCREENS[name]
            screen = self.screens[name] = getattr(importlib.import_module(module), kind)(self.session)
            self._stack.addWidget(screen)
            for key, splitter in self._splitters(name).items():
                splitter.restoreState(self._saved(key))

    def show_screen(self, name: str) -> QWidget:
        self._build(name)
        if not self.screens[name].styleSheet():
            apply_style_sheet(self.screens[name])
        self._stack.setCurrentWidget(self.screens[name])
        self.screens[name].setFocus()  # Otherwise its first button has the focus, and a stray Space presses that.
        self._tabs[name].setChecked(True)
        return self.screens[name]

    def _show_plan(self, plan: object) -> None:
        screen: Any = self.show_screen("Plan")
        screen.files.take_new(plan)

    def _pick_chip(self, name: str) -> None:
        if name == "fire" and self.session.vehicle.fire.status.incidents:
            self._show_incident(self.session.vehicle, None)

    def _show_incident(self, finder: object, number: int | None) -> None:
        self._wanted = "Fly"
        screen: Any = self.show_screen("Fly")
        screen.show_incident(finder, number)

    def show_link_dialog(self) -> QWidget:
        from ui.shell.link_dialog import LinkDialog

        dialog = self.findChild(LinkDialog) or LinkDialog(self, self.session)
        show_dialog(dialog)
        return dialog

    def show_manual(self) -> QWidget:
        from ui.shell.manual import Manual

        dialog = self.findChild(Manual) or Manual(self)
        show_dialog(dialog)
        return dialog

    def show_inspector(self) -> QWidget:
        from ui.shell.inspector import Inspector

        dialog = self.findChild(Inspector) or Inspector(self, self.session)
        show_dialog(dialog)
        return dialog

    def _style_frame(self) -> None:
        for child in self.children():
            if isinstance(child, QWidget) and child is not self._stack:
                apply_style_sheet(child)

    def _show_theme(self) -> None:
        """Part by part. With one style sheet on the window, every screen would be restyled in one long pause."""
        self._style_frame()
        for turn, screen in enumerate(sorted(self.screens.values(), key=QWidget.isHidden)):
            QTimer.singleShot(_BETWEEN_STEPS_MS + turn * _RESTYLE_EVERY_MS, screen, partial(apply_style_sheet, screen))

    def _show_units(self) -> None:
        self._units_button.setText("Feet" if self.session.preferences.imperial else "Metres")
        self.update()

    def _splitters(self, screen: str) -> dict[str, QSplitter]:
        return {f"{screen}/{n}": each for n, each in enumerate(self.screens[screen].findChildren(QSplitter))}

    def _saved(self, key: str) -> QByteArray:
        return QByteArray.fromHex(str(self.session.preferences.layout.get(key, "")).encode())

    def _close_questions(self) -> None:
        """A question about one vehicle must not be answered for another."""
        for dialog in {*self._stack.findChildren(QDialog), *self.findChildren(QMessageBox)}:
            dialog.close()

    def _refresh(self) -> None:
        self.strip.show_chips(summarise(self.session.station))
        self.kill_button.refresh()
        self.status_line.refresh()

    def closeEvent(self, event: QCloseEvent) -> None:
        if any(each.is_any_armed or each.is_killing for each in self.session.stations.all) and not self._may_close:
            event.ignore()
            question = (
                "An aircraft is armed. If you close this window, you lose the kill button, "
                "and the aircraft may start its ground-link failsafe."
            )
            ask(self, question, "Close anyway", self.shut_down)
            return
        layout = self.session.preferences.layout
        layout["window"] = bytes(self.saveGeometry().data()).hex()
        for name, screen in self.screens.items():
            layout.update({key: bytes(each.saveState().data()).hex() for key, each in self._splitters(name).items()})
            if hasattr(screen, "shut_down"):
                screen.shut_down()
        event.accept()

    def shut_down(self) -> None:
        """Closes without asking."""
        self._may_close = True
        self.close()


def _load(*modules: str) -> None:
    for module in modules:
        importlib.import_module(module)
    gc.freeze()  # Otherwise every full collection scans what they made, and pauses the window for 50 ms.


def load_what_flight_needs() -> None:
    """Not before the first paint, and not in flight: the first Resume runs on the thread that carries the kill."""
    _load("app.video.recorder", "app.fire.placing", "app.operations.change_review")


def run_window(set_up: Callable[[Session], object], station: Station | None = None, offer_links: bool = False) -> None:
    """Opens the window and returns when it has closed. `set_up` connects the session first."""
    if sys.platform == "linux" and not any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"))):
        raise EmberwingError(
            "There is no display to open the window on. `emberwing --help` lists what works without one"
        )
    application = QApplication.instance() or QApplication(["emberwing"])
    QApplication.setDesktopFileName("emberwing")
    with contextlib.closing(Session(station)) as session:
        set_up(session)
        window = MainWindow(session)
        # A signal can land in the middle of a paint, so the window closes afterwards.
        signal.signal(signal.SIGINT, lambda *_: QTimer.singleShot(0, window.close))
        signal.signal(signal.SIGTERM, lambda *_: QTimer.singleShot(0, window.shut_down))
        # On a laptop the title bar would push the status line off the screen.
        is_cramped = window.screen().availableGeometry().height() < window.height() + _TITLE_BAR_PX
        if is_cramped and not window.isFullScreen():
            window.showMaximized()
        else:
            window.show()
        if offer_links and find_serial_ports():
            window.show_link_dialog()
        QTimer.singleShot(_LOAD_LATER_MS, threading.Thread(target=load_what_flight_needs, daemon=True).start)
        # Scanning what start-up made would pause the window for tens of milliseconds.
        gc.freeze()
        gc.enable()
        application.exec()
