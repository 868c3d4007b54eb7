"""Remembers across commands and restarts that an upload began and was never seen to succeed."""

import contextlib
from collections.abc import Iterable
from pathlib import Path

from app.folders import data_dir
from onboard.errors import EmberwingError
from onboard.files import write_atomically
from onboard.link.missions.items import Part


class UnverifiedParts:
    """One file for each vehicle and part. It is written before the upload, so a crash leaves it too."""

    def __init__(self) -> None:
        self.on_disk = True
        self._in_memory: set[tuple[int, Part]] = set()

    def _path(self, system: int, part: Part) -> Path:
        return data_dir() / f"unverified-{part.name.lower()}-{system}.json"

    def of(self, system: int) -> list[Part]:
        on_disk = [part for part in Part if self.on_disk and self._path(system, part).exists()]
        return [part for part in Part if part in on_disk or (system, part) in self._in_memory]

    def add(self, system: int, parts: Iterable[Part], is_flying: bool) -> None:
        """A full disk must not stop a change of course. This program then goes by its memory."""
        for part in parts:
            if not self.on_disk:
                self._in_memory.add((system, part))
                continue
            try:
                write_atomically(self._path(system, part), b'{"version": 1}\n')
            except EmberwingError:
                if not is_flying:
                    raise
                self._in_memory.add((system, part))

    def remove(self, system: int, part: Part) -> None:
        self._in_memory.discard((system, part))
        if self.on_disk:
            with contextlib.suppress(FileNotFoundError):
                self._path(system, part).unlink()
