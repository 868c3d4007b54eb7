"""The menu that chooses where the map's tiles come from."""

from PySide6.QtWidgets import QInputDialog, QMenu

from app.maps.sources import NO_TILES, OPENSTREETMAP, choose_address, chosen_address
from onboard.errors import EmberwingError
from ui.widgets.basics import pick_file, show_dialog, tell
from ui.widgets.map.surface import MapSurface


class SourceMenu(QMenu):
    def __init__(self, surface: MapSurface) -> None:
        super().__init__(surface)
        self._surface = surface
        self.addAction("OpenStreetMap", lambda: self.choose(OPENSTREETMAP))
        self.addAction("Another tile server…", self._ask_address)
        self.addAction(
            "An MBTiles file…",
            lambda: pick_file(surface, "Offline map", "MBTiles (*.mbtiles)", lambda path: self.choose(str(path))),
        )
        self.addAction("Grid only", lambda: self.choose(NO_TILES))

    def choose(self, address: str) -> None:
        try:
            self._surface.set_tiles(address)
            choose_address(address)
        except EmberwingError as error:
            tell(self._surface, str(error))

    def _ask_address(self) -> None:
        dialog = QInputDialog(self._surface)
        dialog.setWindowTitle("Tile server")
        dialog.setLabelText("Its address, with {z}, {x} and {y}, as in https://example.org/{z}/{x}/{y}.png")
        dialog.setTextValue(address if (address := chosen_address()).startswith("http") else "")
        dialog.textValueSelected.connect(self.choose)
        show_dialog(dialog)
