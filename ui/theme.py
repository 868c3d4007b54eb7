"""The dark and daylight themes. Widgets ask `colors()` each time they paint, so a change needs no restart."""

import tomllib
from dataclasses import dataclass
from functools import cache
from string import Template
from typing import Any, cast

from PySide6.QtGui import QColor, QFont, QPalette
from PySide6.QtWidgets import QApplication, QWidget

import resources

FONT_PX = 13


@dataclass(frozen=True)
class Colors:
    is_dark: bool
    window: QColor
    panel: QColor
    raised: QColor
    field: QColor
    button: QColor
    border: QColor
    outline: QColor
    """Of what can be pressed or typed in."""
    text: QColor
    muted: QColor
    stale: QColor
    accent: QColor
    on_accent: QColor
    good: QColor
    warning: QColor
    warning_fill: QColor
    """An amber that is dark enough to read on white is brown, so a warning that must be seen lies on this."""
    on_warning: QColor
    danger: QColor
    """For fills. As text, use `danger_text`."""
    danger_text: QColor
    on_danger: QColor
    series: tuple[QColor, ...]


_name = "dark"
_is_applied = False


@cache
def _tokens(name: str) -> dict[str, Any]:
    return cast(dict[str, Any], tomllib.loads((resources.FOLDER / "themes.toml").read_text(encoding="utf-8"))[name])


@cache
def _colors(name: str) -> Colors:
    single = {token: QColor(value) for token, value in _tokens(name).items() if token != "series"}
    return Colors(is_dark=name == "dark", series=tuple(map(QColor, _tokens(name)["series"])), **single)


def colors() -> Colors:
    return _colors(_name)


def faded(color: QColor, alpha: int) -> QColor:
    return QColor(color.red(), color.green(), color.blue(), alpha)


@cache
def font(size_px: int = FONT_PX, bold: bool = False) -> QFont:
    """Shared: do not change it."""
    made = QFont(QApplication.font())
    made.setPixelSize(size_px)
    made.setBold(bold)
    return made


def apply_theme(name: str) -> None:
    """`name` is "dark" or "daylight". Widgets then get a PaletteChange event."""
    global _name, _is_applied
    application = cast(QApplication, QApplication.instance())
    if name == _name and _is_applied:
        return
    _name = name
    c, role = colors(), QPalette.ColorRole
    palette = QPalette(c.raised, c.window)
    for color, roles in (
        (c.text, (role.WindowText, role.Text, role.ButtonText, role.ToolTipText)),
        (c.panel, (role.Base,)),
        (c.raised, (role.AlternateBase, role.ToolTipBase)),
        (c.muted, (role.PlaceholderText,)),
        (c.accent, (role.Highlight, role.Link, role.Accent)),
        (c.on_accent, (role.HighlightedText,)),
    ):
        for each in roles:
            palette.setColor(each, color)
    for each in (role.WindowText, role.Text, role.ButtonText):
        palette.setColor(QPalette.ColorGroup.Disabled, each, c.stale)
    if not _is_applied:
        _is_applied = True
        application.setStyle("Fusion")
        application.setFont(font())
    application.setPalette(palette)


def apply_style_sheet(widget: QWidget) -> None:
    """Gives it and its children the theme's style sheet."""
    template = Template((resources.FOLDER / "style.qss").read_text(encoding="utf-8"))
    widget.setStyleSheet(template.substitute(_tokens(_name), folder=resources.FOLDER.as_posix()))
