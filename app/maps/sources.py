"""Where map tiles come from: OpenStreetMap, any XYZ address, or an MBTiles file."""

import os
from pathlib import Path

from app.folders import config_dir
from app.maps.mbtiles import MbTiles
from app.maps.settings import read_settings, write_settings
from app.maps.tiles import TileSource

OPENSTREETMAP = "https://tile.openstreetmap.org/{z}/{x}/{y}.png"
NO_TILES = "none"


def open_source(address: str) -> TileSource | None:
    """None for `none`: the map is then a plain grid."""
    address = address.strip()
    if address.lower() == NO_TILES:
        return None
    if address.lower().startswith(("http://", "https://")):
        from app.maps.web_tiles import WebTiles

        return WebTiles(address)
    return MbTiles(Path(address).expanduser())


def chosen_address() -> str:
    return os.environ.get("EMBERWING_TILES") or str(
        read_settings(config_dir() / "map.json").get("tiles", OPENSTREETMAP)
    )


def choose_address(address: str) -> None:
    write_settings(config_dir() / "map.json", {"tiles": address})
