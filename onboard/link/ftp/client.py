"""A MAVFTP client for a slow, lossy radio: read a file, write a file, ask for a file's CRC.

Autopilots answer requests in order, so a reply shows at once that every earlier request without one is lost.
That keeps the radio full with no timeouts, in a window that fits its buffer.
"""

from __future__ import annotations

import itertools
import random
from collections import deque
from dataclasses import replace
from typing import Callable, TypeVar

from onboard.dialect import Message, mav
from onboard.errors import EmberwingError
from onboard.link.ftp.packets import BLOCK_BYTES, Opcode, Packet, Refusal
from onboard.link.jobs import Channel, Procedure, has_waited, is_reply, pause

FILE_LIMIT_BYTES = 4 * 1024 * 1024
FIRST_ANSWER_S = 2.5
STALL_S = 10.0
# On a slow link, the time for this many replies is allowed as well.
_STALL_BLOCKS = 20
# ArduPilot queues five requests, and five full replies leave a radio's buffer room for telemetry.
_WINDOW = 5
_WINDOW_S = 0.7
_STRAGGLERS_S = 0.5
# A kill waits for the block that the radio is sending, so a slow link gets small ones.
_BLOCK_S = 0.28
_FRAME_OVERHEAD_BYTES = 27
_ITEM_BYTES = 38
# ArduPilot rejects a mission with a missing block only if that blanks a whole item.
_LEAST_BLOCK_BYTES = 2 * _ITEM_BYTES
# ArduPilot frees another station's session after 3 s in which it has sent no MAVFTP reply, to us included.
_SESSION_EXPIRY_S = 3.2
# Long enough for another station to read all the parameters on a bad radio.
_BUSY_S = 20.0
_ATTEMPTS = 3
# Numbers run on across transfers, so that a late reply is never taken for a new one.
_sequences = itertools.count(random.randrange(0xFFFF))

_Result = TypeVar("_Result")


class FtpError(EmberwingError):
    """A transfer failed."""


class FtpUnavailableError(FtpError):
    """The autopilot has no MAVFTP or will not open this file. Nothing on it was changed."""


class _SessionLostError(FtpError):
    pass


def read_file(
    channel: Channel, path: str, label: str = "Reading", limit_bytes: int = FILE_LIMIT_BYTES
) -> Procedure[bytes]:
    """Return the file's bytes. The size that ArduPilot announces is a guess, so this reads until the end."""

    def attempt() -> Procedure[bytes]:
        opened = yield from _open(channel, Opcode.OPEN_READ, path)
        reader = _Reader(opened.session, int.from_bytes(opened.data[:4], "little"), limit_bytes)
        try:
            yield from _pump(channel, reader, label)
        finally:
            _abandon(channel, opened.session)
        return reader.contents()

    return (yield from _retrying(channel, attempt))


def write_file(channel: Channel, path: str, data: bytes, label: str = "Writing") -> Procedure[None]:
    """Write and close the file. ArduPilot acknowledges the close even if it rejects the contents: check them."""

    def attempt() -> Procedure[None]:
        opened = yield from _open(channel, Opcode.CREATE, path)
        try:
            yield from _pump(channel, _Writer(opened.session, data, channel), label)
        except BaseException:
            _abandon(channel, opened.session)
            raise
        if (yield from _ask(channel, _request(Opcode.TERMINATE, opened.session), STALL_S)) is None:
            raise FtpError(f"The autopilot did not confirm closing {path}.")

    yield from _retrying(channel, attempt)


def file_crc32(channel: Channel, path: str, timeout_s: float = STALL_S) -> Procedure[int]:
    """The autopilot's checksum of a file, to compare with `packets.crc32`."""
    reply = yield from _ask(channel, _request(Opcode.CRC32, _session(channel), path.encode()), timeout_s)
    if reply is None:
        raise FtpError(f"The autopilot did not answer the request for the checksum of {path}.")
    if reply.refusal is not None:
        raise FtpUnavailableError(f"The autopilot gives no checksum for {path}: {_reason(reply)}.")
    return int.from_bytes(reply.data[:4], "little")


def _retrying(channel: Channel, attempt: Callable[[], Procedure[_Result]]) -> Procedure[_Result]:
    try:
        return (yield from attempt())
    except _SessionLostError as error:
        failure: FtpError = error
    for _ in range(_ATTEMPTS - 1):
        # A network can reorder, and a late request to close the last file would close the next one too.
        yield from pause(channel, channel.backlog_s + _STRAGGLERS_S)
        try:
            return (yield from attempt())
        except (_SessionLostError, FtpUnavailableError) as error:
            failure = error
    raise FtpError(str(failure))


def _session(channel: Channel) -> int:
    """Always the same, since only the session that left a file open can close it; and no other station's."""
    return channel.address.component ^ 0x80


def _request(opcode: Opcode, session: int, data: bytes = b"", offset: int = 0) -> Packet:
    size = BLOCK_BYTES if opcode == Opcode.READ else len(data)
    return Packet(next(_sequences) % 0xFFFF, session, opcode, size, offset=offset, data=data)


def _reason(reply: Packet) -> str:
    names = {refusal.value: refusal.name.lower().replace("_", " ") for refusal in Refusal}
    return names.get(reply.refusal or 0, f"error {reply.refusal}")


def _next_reply(channel: Channel, deadline_s: float) -> Procedure[Packet | None]:
    while True:
        message = yield deadline_s
        if message is None:
            return None
        if (reply := _as_reply(channel, message)) is not None or channel.now_s >= deadline_s:
            return reply


def _as_reply(channel: Channel, message: Message | None) -> Packet | None:
    if isinstance(message, mav.MAVLink_file_transfer_protocol_message) and is_reply(channel, message):
        return Packet.from_payload(bytes(message.payload))
    return None


def _ask(channel: Channel, request: Packet, timeout_s: float) -> Procedure[Packet | None]:
    """Repeat a short request briskly. The autopilot knows a repeat by its number, and only replays its answer."""
    sent_s = channel.now_s + channel.backlog_s
    interval_s = 0.06
    while not has_waited(channel, sent_s, timeout_s + channel.congestion_s):
        channel.send(request.to_message(channel.target), bulk=True)
        repeat_s = channel.now_s + max(channel.backlog_s, interval_s) + channel.congestion_s
        interval_s = min(interval_s * 1.1, 0.25)
        while (reply := (yield from _next_reply(channel, repeat_s))) is not None:
            if reply.sequence == request.sequence + 1 and reply.answers == request.opcode:
                return reply
    return None


def _open(channel: Channel, opcode: Opcode, path: str) -> Procedure[Packet]:
    give_up_s, closings = channel.now_s + _BUSY_S, 0
    while True:
        reply = yield from _ask(channel, _request(opcode, _session(channel), path.encode()), FIRST_ANSWER_S)
        if reply is None:
            raise FtpUnavailableError("The autopilot does not answer MAVFTP.")
        if reply.refusal is None:
            return reply
        if reply.refusal in (Refusal.FAILED, Refusal.NO_FREE_SESSION) and (closings := closings + 1) < _ATTEMPTS:
            yield from _ask(channel, _request(Opcode.TERMINATE, _session(channel)), FIRST_ANSWER_S)
        elif reply.refusal == Refusal.INVALID_SESSION and channel.now_s < give_up_s:
            channel.progress("Waiting for another station's transfer")
            yield from pause(channel, _SESSION_EXPIRY_S)
        else:
            raise FtpUnavailableError(f"The autopilot will not open {path}: {_reason(reply)}.")


def _abandon(channel: Channel, session: int) -> None:
    """Close without waiting. Should every copy be lost, the next open closes the file."""
    request = _request(Opcode.TERMINATE, session)
    for _ in range(3):
        channel.send(request.to_message(channel.target))


class _Transfer:
    """Which blocks of a file are still to be moved."""

    def __init__(self, session: int, block_count: int) -> None:
        self.session = session
        self.block_count = block_count
        self.moved: dict[int, bytes] = {}

    @property
    def fraction(self) -> float:
        return len(self.moved) / max(self.block_count, 1)

    def wants(self, block: int) -> bool:
        return block < self.block_count and block not in self.moved

    def request(self, block: int) -> Packet:
        raise NotImplementedError

    def take(self, block: int, reply: Packet) -> None:
        if reply.refusal in (Refusal.FILE_NOT_FOUND, Refusal.INVALID_SESSION, Refusal.FAILED):
            raise _SessionLostError("The autopilot closed the file during the transfer. Is another station using it?")
        if reply.refusal is not None:
            raise FtpError(f"The autopilot stopped the transfer: {_reason(reply)}.")
        self.moved[block] = reply.data


class _Reader(_Transfer):
    def __init__(self, session: int, announced_bytes: int, limit_bytes: int) -> None:
        super().__init__(session, limit_bytes // BLOCK_BYTES + 1)
        self._announced_blocks = announced_bytes // BLOCK_BYTES + 1
        self._limit_bytes = limit_bytes
        self._ended = False

    @property
    def fraction(self) -> float:
        return min(len(self.moved) / max(min(self.block_count, self._announced_blocks), 1), 1.0)

    def request(self, block: int) -> Packet:
        return _request(Opcode.READ, self.session, offset=block * BLOCK_BYTES)

    def take(self, block: int, reply: Packet) -> None:
        if reply.refusal == Refusal.END_OF_FILE:
            self._end_at(block)
            return
        super().take(block, reply)
        if len(reply.data) < BLOCK_BYTES:
            self._end_at(block + 1)

    def _end_at(self, block_count: int) -> None:
        self._ended = True
        self.block_count = block_count
        self.moved = {block: data for block, data in self.moved.items() if block < block_count}

    def contents(self) -> bytes:
        if not self._ended:
            raise FtpError(f"The file on the autopilot is larger than the limit of {self._limit_bytes:,} bytes.")
        return b"".join(self.moved[block] for block in range(self.block_count))


class _Writer(_Transfer):
    """Cuts each block when it is first sent, to the size that the link then allows."""

    def __init__(self, session: int, data: bytes, channel: Channel) -> None:
        super().__init__(session, 1 if data else 0)
        self._data, self._channel = data, channel
        self._starts = [0]

    @property
    def fraction(self) -> float:
        return super().fraction * self._starts[-1] / len(self._data)

    def request(self, block: int) -> Packet:
        if block == len(self._starts) - 1:
            self._cut_block()
        start, end = self._starts[block : block + 2]
        return _request(Opcode.WRITE, self.session, self._data[start:end], start)

    def _cut_block(self) -> None:
        start = self._starts[-1]
        size = left_bytes = len(self._data) - start
        allowed_bytes = int(min(self._channel.uplink_bytes_per_s * _BLOCK_S - _FRAME_OVERHEAD_BYTES, BLOCK_BYTES))
        if left_bytes > allowed_bytes and left_bytes >= 2 * _LEAST_BLOCK_BYTES:
            most = min(max(allowed_bytes, _LEAST_BLOCK_BYTES), left_bytes - _LEAST_BLOCK_BYTES)
            sizes = range(max(most - _ITEM_BYTES, _LEAST_BLOCK_BYTES), most + 1)
            size = min(sizes, key=lambda each: _frame_bytes(self._data[start : start + each]) / each)
            self.block_count += 1
        self._starts.append(start + size)


def _frame_bytes(block: bytes) -> int:
    """MAVLink 2 leaves out the zeros at a frame's end, and most mission items have a long run of them."""
    return len(block.rstrip(b"\0")) + _FRAME_OVERHEAD_BYTES


class _Window:
    """Decides which block to send next, and when."""

    def __init__(self, transfer: _Transfer, channel: Channel) -> None:
        self._transfer, self._channel = transfer, channel
        self._in_flight: dict[int, int] = {}
        self._sent: dict[int, int] = {}
        self._lost: deque[int] = deque()
        self._fresh = 0
        self._reply_gap_s = 0.13
        self._heard_s = self._sent_s = channel.now_s
        self._sent_in_silence = 0
        self._losses = 0

    @property
    def lossy(self) -> bool:
        return self._losses > 0.08 * len(self._sent)

    @property
    def reminders(self) -> int:
        """After each written block. Above these shares of loss, one more costs less than the blocks that it saves."""
        return self.lossy + (self._losses > 0.25 * len(self._sent))

    @property
    def due_s(self) -> float:
        """At once while the window has room. Otherwise silence means that the radio has nothing left to carry."""
        has_work = bool(self._lost) or self._fresh < self._transfer.block_count or self._losses > 0
        if not self._in_flight or (has_work and len(self._in_flight) < self._size + self.lossy):
            return self._sent_s
        patience = 1.3 + 0.15 * max(self._sent_in_silence - 6, 0)
        silence_s = min(max(patience * self._reply_gap_s, 0.05), 1.0) + self._channel.congestion_s
        return max(self._heard_s, self._sent_s) + max(silence_s, 2 * self.reply_s)

    @property
    def reply_s(self) -> float:
        """One reply's time on a slow downlink. Otherwise zero."""
        data_bytes = BLOCK_BYTES if isinstance(self._transfer, _Reader) else 0
        return (data_bytes + _FRAME_OVERHEAD_BYTES) / self._channel.downlink_bytes_per_s

    @property
    def _size(self) -> int:
        """Telemetry and the kill's confirmation wait behind the replies."""
        return max(round(_WINDOW_S / max(self.reply_s, _WINDOW_S / _WINDOW)), 2)

    def next_request(self, now_s: float) -> Packet:
        block = self._choose_block()
        request = self._transfer.request(block)
        self._sent[request.sequence] = self._in_flight[request.sequence] = block
        self._sent_s = now_s
        self._sent_in_silence += 1
        return request

    def _choose_block(self) -> int:
        while self._lost:
            block = self._lost.popleft()
            if self._transfer.wants(block) and block not in self._in_flight.values():
                return block
        if self._fresh < self._transfer.block_count:
            self._fresh += 1
            return self._fresh - 1
        # Nothing new is left, so the idle radio carries spare copies of what is still unanswered.
        waiting = [block for block in self._in_flight.values() if self._transfer.wants(block)]
        return min(waiting, key=waiting.count)

    def take(self, reply: Packet, now_s: float) -> None:
        sequence = reply.sequence - 1
        block = self._sent.get(sequence)
        if block is None:
            return
        delivered = reply.answers != Opcode.NONE
        if sequence in self._in_flight:
            if sequence == next(iter(self._in_flight)):
                gap_s = min(now_s - self._heard_s, 2 * self._reply_gap_s + 0.05)
                self._reply_gap_s += 0.2 * (gap_s - self._reply_gap_s)
            for earlier in list(self._in_flight):
                earlier_block = self._in_flight.pop(earlier)
                if earlier != sequence or not delivered:
                    self._lost.append(earlier_block)
                    self._losses += 1
                if earlier == sequence:
                    break
            self._heard_s = now_s
            self._sent_in_silence = 0
        if delivered and self._transfer.wants(block):
            self._transfer.take(block, reply)


def _pump(channel: Channel, transfer: _Transfer, label: str) -> Procedure[None]:
    window = _Window(transfer, channel)
    progress_s = channel.now_s
    while len(transfer.moved) < transfer.block_count:
        if has_waited(channel, progress_s, STALL_S + _STALL_BLOCKS * window.reply_s + channel.congestion_s):
            raise FtpError(f"The transfer made no progress for {STALL_S:.0f} s.")
        # Each block is chosen as late as can be, with the newest word on what was lost.
        send_s = max(window.due_s, channel.now_s + channel.backlog_s - 0.02)
        if send_s <= channel.now_s + 0.001:
            request = window.next_request(channel.now_s)
            channel.send(request.to_message(channel.target), bulk=True)
            for _ in range(window.reminders if request.opcode == Opcode.WRITE else 0):
                # The same number again makes the autopilot replay its answer, for 18 bytes instead of a whole block.
                reminder = replace(request, opcode=Opcode.NONE, size=0, offset=0, data=b"")
                channel.send(reminder.to_message(channel.target), bulk=True)
            continue
        # Any message may bring a new measure of the link, and so another time to send.
        if (reply := _as_reply(channel, (yield send_s))) is not None:
            moved = len(transfer.moved)
            window.take(reply, channel.now_s)
            if len(transfer.moved) != moved:
                progress_s = channel.now_s
                channel.progress(label, transfer.fraction)
