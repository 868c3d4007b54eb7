"""A map tile, and what every source of them offers."""

from typing import NamedTuple, Protocol

TILE_LIMIT_BYTES = 2 * 2**20


class Tile(NamedTuple):
    zoom: int
    x: int
    y: int

    def ancestor(self, levels: int) -> "Tile":
        return Tile(self.zoom - levels, self.x >> levels, self.y >> levels)


class TileSource(Protocol):
    attribution: str
    max_zoom: int

    def stored(self, tile: Tile) -> bytes | None:
        """The picture, however old, without using the network."""

    def refresh(self, tile: Tile) -> bytes | None:
        """A newer picture, if one is due and to be had. Raises OSError when the network fails."""
