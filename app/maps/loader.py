"""Loads the tiles that a map wants, on threads, so that the map never waits for a disk or a server."""

import threading
import time
from collections.abc import Callable, Iterable

from app.maps.tiles import Tile, TileSource

# OpenStreetMap's policy frowns on many connections.
_CONNECTIONS = 2
_RETRY_S = 15.0
_ANCESTOR_LEVELS = 8


class TileLoader:
    """`deliver(tile, picture)` is called on a loader thread. Threads run only while there is work."""

    def __init__(self, source: TileSource, deliver: Callable[[Tile, bytes], None]) -> None:
        self.source = source
        self.problem: str | None = None
        self._deliver = deliver
        self._lock = threading.Lock()
        self._to_read: list[Tile] = []
        self._to_refresh: list[Tile] = []
        self._wanted: list[Tile] = []
        self._read: set[Tile] = set()
        self._found: set[Tile] = set()
        self._refreshed: set[Tile] = set()
        self._readers = self._fetchers = 0
        self._offline_until_s = 0.0

    def want(self, tiles: Iterable[Tile]) -> None:
        """Replaces the earlier wishes, so nothing is fetched that has left the screen. The first comes first."""
        with self._lock:
            self._wanted = list(tiles)
            self._to_read = [tile for tile in reversed(self._wanted) if tile not in self._read]
            online = time.monotonic() >= self._offline_until_s
            self._to_refresh = [tile for tile in reversed(self._wanted) if online and tile not in self._refreshed]
            if self._to_read and not self._readers:
                self._readers = 1
                threading.Thread(target=self._read_stored, name="tile reader", daemon=True).start()
            while self._fetchers < min(_CONNECTIONS, len(self._to_refresh)):
                self._fetchers += 1
                threading.Thread(target=self._fetch, name="tile fetcher", daemon=True).start()

    def forget(self, tile: Tile) -> None:
        """The map has dropped this picture, and will need it delivered again."""
        with self._lock:
            for known in (self._read, self._found, self._refreshed):
                known.discard(tile)

    def close(self) -> None:
        self._deliver = lambda tile, picture: None
        self.want(())

    def _read_stored(self) -> None:
        while True:
            with self._lock:
                if not self._to_read:
                    self._readers = 0
                    return
                tile = self._to_read.pop()
                self._read.add(tile)
            # A coarser stored tile stands in for a missing one.
            for levels in range(min(_ANCESTOR_LEVELS, tile.zoom) + 1):
                candidate = tile.ancestor(levels)
                if candidate in self._found:
                    break
                picture = self.source.stored(candidate)
                if picture and candidate not in self._found:
                    self._found.add(candidate)
                    self._deliver(candidate, picture)
                    break

    def _fetch(self) -> None:
        while True:
            with self._lock:
                if not self._to_refresh:
                    self._fetchers -= 1
                    return
                tile = self._to_refresh.pop()
                self._refreshed.add(tile)
            try:
                picture = self.source.refresh(tile)
            except OSError as error:
                with self._lock:
                    self.problem = str(getattr(error, "reason", error))
                    self._offline_until_s = time.monotonic() + _RETRY_S
                    self._refreshed.discard(tile)
                    self._to_refresh = []
                continue
            if picture:
                self.problem = None
                self._found.add(tile)
                self._deliver(tile, picture)
