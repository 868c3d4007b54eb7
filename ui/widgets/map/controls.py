"""The buttons that float on the map, and the box for going to a typed position."""

from collections.abc import Callable

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtWidgets import QFrame, QLineEdit, QToolButton, QVBoxLayout

from app.maps.positions import parse_position
from onboard.errors import EmberwingError
from ui.icons import icon
from ui.widgets.map.source_menu import SourceMenu
from ui.widgets.map.surface import MapSurface

_MARGIN_PX, _BUTTON_PX, _CREDIT_PX = 8, 28, 16
_HINT = "Latitude, longitude"


class MapControls(QFrame):
    fit_asked = Signal()
    position_typed = Signal(object)

    def __init__(self, surface: MapSurface) -> None:
        super().__init__(surface)
        self.setObjectName("panel")
        # A click between the buttons is no click on the map.
        self.setAttribute(Qt.WidgetAttribute.WA_NoMousePropagation)
        self._surface = surface
        self._column = QVBoxLayout(self)
        self._column.setContentsMargins(1, 1, 1, 1)
        self._column.setSpacing(0)
        self.add_button("plus", "Zoom in", lambda: surface.zoom_by(1))
        self.add_button("minus", "Zoom out", lambda: surface.zoom_by(-1))
        self.fit_button = self.add_button("fit-to-screen-outline", "Show everything", self.fit_asked.emit)
        self.follow_button = self.add_button("crosshairs-gps", "Follow the aircraft")
        self.follow_button.setCheckable(True)
        self.go_button = self.add_button("magnify", "Go to a position", self._toggle_box)
        self.source_menu = SourceMenu(surface)
        source_button = self.add_button("layers-outline", "Choose the map")
        source_button.setMenu(self.source_menu)
        source_button.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        self.position_box = QLineEdit(surface, placeholderText=_HINT)
        self.position_box.hide()
        self.position_box.returnPressed.connect(self._go)

    def add_button(self, icon_name: str, tip: str, action: Callable[[], object] | None = None) -> QToolButton:
        button = QToolButton(self)
        button.setToolTip(tip)
        button.setAccessibleName(tip)
        button.setFixedSize(_BUTTON_PX, _BUTTON_PX)
        button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        button.setCursor(Qt.CursorShape.ArrowCursor)
        if action is not None:
            button.clicked.connect(lambda: action())
        button.setIcon(icon(icon_name))
        button.setIconSize(QSize(18, 18))
        self._column.addWidget(button)
        return button

    def place(self) -> None:
        is_low = self._surface.height() < _BUTTON_PX * self._column.count() + 2 * _MARGIN_PX + _CREDIT_PX
        self._column.setDirection(QVBoxLayout.Direction.LeftToRight if is_low else QVBoxLayout.Direction.TopToBottom)
        self.adjustSize()
        self.move(self._surface.width() - self.width() - _MARGIN_PX, _MARGIN_PX)
        right, top = (self.geometry().right(), self.geometry().bottom() + 4) if is_low else (self.x() - 4, _MARGIN_PX)
        box_px = min(260, right - _MARGIN_PX)
        self.position_box.setGeometry(right - box_px, top, box_px, _BUTTON_PX)

    def _toggle_box(self) -> None:
        self.position_box.setVisible(self.position_box.isHidden())
        self.position_box.setFocus()
        self.position_box.selectAll()

    def _go(self) -> None:
        try:
            position = parse_position(self.position_box.text())
        except EmberwingError as error:
            self._surface.say(str(error))
            return
        self.position_box.hide()
        self._surface.say("")
        self.position_typed.emit(position)
