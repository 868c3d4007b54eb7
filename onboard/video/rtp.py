"""H.264 over RTP (RFC 6184), as ordinary cameras send it and other ground stations play it."""

from __future__ import annotations

import secrets
import struct

START_CODE = b"\x00\x00\x00\x01"
MAX_PAYLOAD_BYTES = 1200
MAX_FRAME_BYTES = 4 * 2**20
_HEADER = struct.Struct(">BBHII")
_VERSION_2, _MARKER, _PAYLOAD_TYPE = 0x80, 0x80, 96
_CLOCK_HZ = 90_000
_IDR, _STAP_A, _FU_A = 5, 24, 28
_FIRST, _LAST = 0x80, 0x40
_LATE_PACKETS = 64


def split_nals(access_unit: bytes) -> list[bytes]:
    return [nal for part in access_unit.split(START_CODE[1:])[1:] if (nal := part.rstrip(b"\0"))]


def join_nals(nals: list[bytes]) -> bytes:
    return b"".join(START_CODE + nal for nal in nals)


def is_keyframe(access_unit: bytes) -> bool:
    return any(nal[0] & 0x1F == _IDR for nal in split_nals(access_unit))


def is_video(packet: bytes) -> bool:
    """Lower payload types are RTCP and fixed formats, never H.264."""
    return len(packet) > _HEADER.size and packet[0] & 0xC0 == _VERSION_2 and packet[1] & 0x7F >= _PAYLOAD_TYPE


class Packetizer:
    def __init__(self) -> None:
        self._sequence = 0
        self._source = secrets.randbits(32)

    def packets(self, nals: list[bytes], time_s: float) -> list[bytes]:
        payloads = [payload for nal in nals for payload in _fragments(nal)]
        timestamp = round(time_s * _CLOCK_HZ) % 2**32
        packets = []
        for number, payload in enumerate(payloads, 1):
            kind = _PAYLOAD_TYPE | (_MARKER if number == len(payloads) else 0)
            packets.append(_HEADER.pack(_VERSION_2, kind, self._sequence, timestamp, self._source) + payload)
            self._sequence = (self._sequence + 1) % 65536
        return packets


def _fragments(nal: bytes) -> list[bytes]:
    if len(nal) <= MAX_PAYLOAD_BYTES:
        return [nal]
    starts = range(1, len(nal), MAX_PAYLOAD_BYTES - 2)
    return [
        bytes([nal[0] & 0xE0 | _FU_A, nal[0] & 0x1F | _FIRST * (start == 1) | _LAST * (start == starts[-1])])
        + nal[start : start + starts.step]
        for start in starts
    ]


class Depacketizer:
    """Gives each frame as soon as its last packet is in. What is lost is left out, for the decoder to conceal."""

    def __init__(self) -> None:
        self._nals: list[bytes] = []
        self._fragment: bytearray | None = None
        self._size_bytes = 0
        self._previous = (0, 0, -1)

    def feed(self, packet: bytes) -> list[bytes]:
        if not is_video(packet):
            return []
        flags, kind, sequence, timestamp, source = _HEADER.unpack_from(packet)
        last_sequence, last_timestamp, last_source = self._previous
        if source == last_source and (last_sequence - sequence) % 65536 < _LATE_PACKETS:
            return []
        self._previous = (sequence, timestamp, source)
        frames = self._finish() if (timestamp, source) != (last_timestamp, last_source) else []
        if (sequence - last_sequence) % 65536 != 1:
            self._fragment = None
        self._size_bytes += len(packet)
        if self._size_bytes <= MAX_FRAME_BYTES:
            self._add(_payload(packet, flags))
        return frames + self._finish() if kind & _MARKER else frames

    def _add(self, payload: bytes) -> None:
        if len(payload) < 2:
            return
        kind = payload[0] & 0x1F
        if kind == _FU_A:
            if payload[1] & _FIRST:
                self._fragment = bytearray([payload[0] & 0xE0 | payload[1] & 0x1F])
            if self._fragment is not None:
                self._fragment += payload[2:]
                if payload[1] & _LAST:
                    self._nals.append(bytes(self._fragment))
                    self._fragment = None
        elif kind == _STAP_A:
            start = 3
            while start < len(payload):
                end = start + int.from_bytes(payload[start - 2 : start], "big")
                self._nals.append(payload[start:end])
                start = end + 2
        else:
            self._nals.append(payload)

    def _finish(self) -> list[bytes]:
        nals = self._nals if self._size_bytes <= MAX_FRAME_BYTES else []
        self._nals, self._fragment, self._size_bytes = [], None, 0
        return [join_nals(nals)] if nals else []


def _payload(packet: bytes, flags: int) -> bytes:
    start = _HEADER.size + 4 * (flags & 0x0F)
    if flags & 0x10:  # A header extension.
        start += 4 + 4 * int.from_bytes(packet[start + 2 : start + 4], "big")
    return packet[start : len(packet) - packet[-1] if flags & 0x20 else len(packet)]
