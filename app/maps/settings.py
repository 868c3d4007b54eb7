"""Small versioned JSON files of preferences. One that is missing or damaged gives the defaults."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from onboard.errors import EmberwingError
from onboard.files import read_limited, write_atomically

_VERSION = 1


def read_settings(path: Path) -> dict[str, Any]:
    try:
        return {**json.loads(read_limited(path, 2**16))}
    except (EmberwingError, ValueError, TypeError):
        return {}


def write_settings(path: Path, values: Mapping[str, Any]) -> None:
    text = json.dumps({**read_settings(path), **values, "version": _VERSION}, indent=2)
    write_atomically(path, text.encode(), private=True)  # A tile server's address may hold its key.
