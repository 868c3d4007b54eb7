"""The ground of the 3D view: a rectangle of map tiles, its heights, and the picture that is draped over them."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
from PIL import Image

from app.maps.loader import TileLoader
from app.maps.mercator import Points, to_position, to_positions, to_world, world_width_m
from app.maps.mosaic import tile_image
from app.maps.overlays import shading
from app.maps.tiles import TILE_SIDE_PX, Tile, TileSource
from onboard.mission.altitudes import Altitudes

MESH_LINES = 81
_SHADE_LINES = 4 * (MESH_LINES - 1) + 1
_TILES_ACROSS, _DEEPEST_ZOOM, _LEAST_ZOOM = 3, 17, 3
_BARE_GROUND = (126, 138, 116, 255)


class Area(NamedTuple):
    """A square of tiles."""

    corner: Tile
    across: int

    @classmethod
    def around(cls, positions: Points) -> "Area":
        world = to_world(positions)
        world[:, 0] -= np.round(world[:, 0] - world[0, 0])
        low, high = world.min(axis=0), world.max(axis=0)
        zoom = math.floor(math.log2(_TILES_ACROSS / max((high - low).max(), 1e-9)))
        zoom, across = min(max(zoom, _LEAST_ZOOM), _DEEPEST_ZOOM), _TILES_ACROSS + 2
        x, y = np.round((low + high) / 2 * 2**zoom - across / 2).astype(int).tolist()
        return cls(Tile(zoom, x % 2**zoom, min(max(y, 0), 2**zoom - across)), across)

    def positions(self, lines: int) -> Points:
        """Of a square grid, row by row from the north-west."""
        shares, tiles = np.linspace(0, self.across, lines), 2**self.corner.zoom
        x, y = np.meshgrid((self.corner.x + shares) / tiles, (self.corner.y + shares) / tiles)
        return to_positions(x.ravel(), y.ravel())

    @property
    def side_m(self) -> float:
        tiles = 1 << self.corner.zoom
        return world_width_m(to_position(0, (self.corner.y + self.across / 2) / tiles)) * self.across / tiles


class Landscape:
    """The tiles arrive on threads. `revision` rises with each."""

    def __init__(self, area: Area, sources: list[TileSource]) -> None:
        self.area, self.revision = area, 0
        self._pictures: list[dict[Tile, bytes]] = [{} for _ in sources]
        self._loaders = [TileLoader(source, partial(self._keep, layer)) for layer, source in enumerate(sources)]
        for loader in self._loaders:
            loader.want(self._tiles(min(area.corner.zoom, loader.source.max_zoom)))

    def _tiles(self, zoom: int) -> list[Tile]:
        (deepest, left, top), steps = self.area.corner, range(self.area.across)
        tiles = (Tile(deepest, (left + x) % 2**deepest, top + y) for y in steps for x in steps)
        return list(dict.fromkeys(tile.ancestor(deepest - zoom) for tile in tiles))

    def _keep(self, layer: int, tile: Tile, picture: bytes) -> None:
        self._pictures[layer][tile] = picture
        self.revision += 1

    def close(self) -> None:
        for loader in self._loaders:
            loader.close()

    @property
    def credit(self) -> str:
        shown = zip(self._loaders, self._pictures, strict=True)
        return " · ".join(loader.source.attribution for loader, pictures in shown if pictures)

    def heights_m(self, altitudes: Altitudes) -> Points:
        """Above home, at four times the mesh's resolution."""
        return altitudes.ground_m(self.area.positions(_SHADE_LINES)).reshape(_SHADE_LINES, _SHADE_LINES)

    def drape(self, heights_m: Points) -> Image.Image:
        side_px = self.area.across * TILE_SIDE_PX
        drape = Image.new("RGBA", (side_px, side_px), _BARE_GROUND)
        for pictures in self._pictures:
            for index, tile in enumerate(self._tiles(self.area.corner.zoom)):
                if part := tile_image(tile, pictures.get):
                    row, column = divmod(index, self.area.across)
                    drape.alpha_composite(part, (column * TILE_SIDE_PX, row * TILE_SIDE_PX))
        shade = Image.fromarray(shading(heights_m, self.area.side_m / (_SHADE_LINES - 1)))
        drape.alpha_composite(shade.resize(drape.size, Image.Resampling.BILINEAR))
        return drape
