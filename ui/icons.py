"""Icons from qtawesome's Material Design font. Importing qtawesome itself would add a fifth to the window's start."""

import json
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QFont, QFontDatabase, QIcon, QPainter, QPixmap

_SIDE_PX = 64
# These read in both themes.
_PLAIN, _CHOSEN, _DISABLED = "#7f8c9d", "#2b8fe0", "#667f8c9d"


@cache
def _font_and_codes() -> tuple[QFont, dict[str, str]]:
    package = find_spec("qtawesome")
    assert package and package.origin
    folder = Path(package.origin).with_name("fonts")
    number = QFontDatabase.addApplicationFont(str(next(folder.glob("materialdesignicons6-*.ttf"))))
    font = QFont(QFontDatabase.applicationFontFamilies(number)[0])
    font.setPixelSize(_SIDE_PX * 7 // 8)
    return font, json.loads(next(folder.glob("materialdesignicons6-*.json")).read_bytes())


def _picture(name: str, color: str) -> QPixmap:
    font, codes = _font_and_codes()
    picture = QPixmap(_SIDE_PX, _SIDE_PX)
    picture.fill(Qt.GlobalColor.transparent)
    with QPainter(picture) as painter:
        painter.setFont(font)
        painter.setPen(QColor(color))
        painter.drawText(picture.rect(), Qt.AlignmentFlag.AlignCenter, chr(int(codes[name], 16)))
    return picture


@cache
def icon(name: str, color: str = _PLAIN) -> QIcon:
    """`name` is as in "play" or "map-marker-path"."""
    made = QIcon(_picture(name, color))
    chosen = _picture(name, _CHOSEN if color == _PLAIN else color)
    made.addPixmap(chosen, state=QIcon.State.On)
    made.addPixmap(chosen, QIcon.Mode.Selected)
    made.addPixmap(_picture(name, _DISABLED), QIcon.Mode.Disabled)
    return made
