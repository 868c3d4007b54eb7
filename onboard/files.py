"""Reading within a limit, and writing so that a crash leaves the old file or the new one."""

from __future__ import annotations

import codecs
import contextlib
import os
import secrets
import shutil
from pathlib import Path

from onboard.errors import EmberwingError

_EMPTY_FILES = (b"", codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


def read_limited(path: Path, limit_bytes: int) -> bytes:
    try:
        with open(path, "rb") as file:
            too_large = os.fstat(file.fileno()).st_size > limit_bytes
            # Pipes and devices report no size, so the read is bounded too.
            data = b"" if too_large else file.read(limit_bytes + 1)
    except OSError as error:
        raise EmberwingError(f"Cannot read {path}: {error.strerror}") from error
    if too_large or len(data) > limit_bytes:
        raise EmberwingError(f"{path} is larger than the limit of {limit_bytes / 2**20:.3g} MiB")
    return data


def decode_text(data: bytes) -> str:
    """The text of any file: by its byte order mark, else as UTF-8, else as its XML declares, else as Windows-1252."""
    from bs4.dammit import EncodingDetector, UnicodeDammit  # 50 ms, which the kill must not wait for

    if data in _EMPTY_FILES:
        return ""  # The library takes an empty result for a failure, and logs a warning.
    # Latin-1 takes every byte, so the library never goes on to guess.
    encodings = ["utf-8", EncodingDetector.find_declared_encoding(data) or "utf-8", "windows-1252", "latin-1"]
    # Some programs declare UTF-16 whatever they write. Real UTF-16 is found by its byte order mark.
    return UnicodeDammit(data, user_encodings=encodings, exclude_encodings=["utf-16"]).unicode_markup or ""


def read_text(path: Path, limit_bytes: int) -> str:
    return decode_text(read_limited(path, limit_bytes))


def refuse_replacing(source: Path, output: Path) -> None:
    if output.exists() and source.exists() and output.samefile(source):
        raise EmberwingError(f"The output would replace {source}, which it is made from. Choose another name.")


def write_atomically(path: Path, data: bytes, *, private: bool = False) -> None:
    """`private` keeps the file from other users, for keys."""
    target = Path(os.path.realpath(path))
    scratch = target.with_name(f".{target.name}.{secrets.token_hex(4)}")
    try:
        if Path(path).exists() and not Path(path).is_file():
            # Renaming over a device such as /dev/stdout would replace it.
            Path(path).write_bytes(data)
            return
        with open(scratch, "xb", opener=lambda name, flags: os.open(name, flags, 0o600 if private else 0o666)) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if target.exists() and not private:
            shutil.copymode(target, scratch)
        os.replace(scratch, target)
    except OSError as error:
        with contextlib.suppress(OSError):
            scratch.unlink()
        raise EmberwingError(f"Cannot write {path}: {error.strerror}") from error
