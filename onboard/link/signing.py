"""MAVLink 2 signatures."""

from __future__ import annotations

import hashlib
import hmac
import time
from typing import Callable

from onboard.link.frames import SIGNED_FLAG, V2_MARKER, checksum, frame_source

KEY_BYTES = 32
_EPOCH_2015_S = 1420070400
_TICKS_PER_S = 100_000
_NEW_STREAM_TOLERANCE_TICKS = 60 * _TICKS_PER_S


def is_signed(frame: bytes) -> bool:
    return frame[0] == V2_MARKER and bool(frame[2] & SIGNED_FLAG)


class Signer:
    """Signs outgoing frames and judges incoming ones.

    Timestamps follow the wall clock and every good signature heard, so they rise across restarts even on a Jetson
    whose clock is unset.
    """

    def __init__(self, key: bytes, link_id: int = 0, wall_clock: Callable[[], float] = time.time) -> None:
        self._key = key
        self._link_id = link_id
        self._wall_clock = wall_clock
        self._stream_timestamps: dict[tuple[int, int, int], int] = {}
        self.timestamp = 0

    @property
    def clock_timestamp(self) -> int:
        return int((self._wall_clock() - _EPOCH_2015_S) * _TICKS_PER_S)

    def next_timestamp(self) -> int:
        self.timestamp = max(self.timestamp + 1, self.clock_timestamp)
        return self.timestamp

    def keep_up_with(self, frame: bytes) -> None:
        timestamp = int.from_bytes(frame[-12:-6], "little")
        if timestamp > self.timestamp and self.has_signed(frame):
            self.timestamp = timestamp

    def sign(self, frame: bytes) -> bytes:
        """Takes an unsigned frame. MAVLink 1 has no signatures, and passes unchanged."""
        if frame[0] != V2_MARKER:
            return frame
        body = frame[:2] + bytes([frame[2] | SIGNED_FLAG]) + frame[3:-2]
        stamped = body + checksum(body) + bytes([self._link_id]) + self.next_timestamp().to_bytes(6, "little")
        return stamped + self._digest(stamped)

    def has_signed(self, frame: bytes) -> bool:
        """Whether this key made the signature, however long ago."""
        return is_signed(frame) and hmac.compare_digest(self._digest(frame[:-6]), frame[-6:])

    def accepts(self, frame: bytes) -> bool:
        """False for a frame that is unsigned, forged or replayed."""
        if not self.has_signed(frame):
            return False
        stream = (*frame_source(frame), frame[-13])
        timestamp = int.from_bytes(frame[-12:-6], "little")
        if timestamp <= self._stream_timestamps.get(stream, self.next_timestamp() - _NEW_STREAM_TOLERANCE_TICKS):
            return False
        self._stream_timestamps[stream] = timestamp
        self.timestamp = max(self.timestamp, timestamp)
        return True

    def _digest(self, data: bytes) -> bytes:
        return hashlib.sha256(self._key + data).digest()[:6]
