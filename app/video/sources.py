"""Where live video comes from. A source gives encoded frames, and None whenever it has waited a while."""

import socket
import time
from collections.abc import Iterator
from typing import NamedTuple, Protocol
from urllib.parse import urlsplit

from app.rate_limiter import RateLimiter
from onboard.errors import EmberwingError
from onboard.video.rtp import Depacketizer, is_keyframe, is_video

LIMIT_MBIT_PER_S = 100
MOST_SENDERS = 32
_WAIT_S = 0.2
_FORGET_SENDER_S = 2.0
_RTSP_TIMEOUT_S = 3.0


class Sender(NamedTuple):
    host: str
    port: int


class EncodedFrame(NamedTuple):
    data: bytes
    is_keyframe: bool
    codec: str = "h264"
    sender: Sender = Sender("", 0)


class Source(Protocol):
    url: str
    """Without any password."""
    address: str
    """In full, and the same however it was spelt."""

    def frames(self) -> Iterator[EncodedFrame | None]:
        """Raises EmberwingError when the source fails. It may then be called again."""


def source_for(url: str) -> Source:
    try:
        parts = urlsplit(url if "://" in url else f"udp://{url}")
        if parts.scheme in ("udp", "rtp") and parts.port is not None:
            return RtpSource(parts.hostname or "0.0.0.0", parts.port)
        if parts.scheme in ("rtsp", "rtsps") and parts.hostname:
            return RtspSource(url, parts._replace(netloc=parts.netloc.rpartition("@")[2], query="").geturl())
    except ValueError:
        pass
    raise EmberwingError(
        "That is not a video address. Write it as udp://0.0.0.0:5600, rtp://HOST:PORT or rtsp://HOST/PATH"
    )


class RtpSource:
    def __init__(self, host: str, port: int) -> None:
        self.host, self.port = host, port
        self.url = self.address = f"udp://{host}:{port}"

    def frames(self) -> Iterator[EncodedFrame | None]:
        with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as network:
            network.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 20)
            network.settimeout(_WAIT_S)
            try:
                network.bind((self.host, self.port))
            except OSError as error:
                raise EmberwingError(f"Cannot listen for video on {self.url}: {error.strerror}") from error
            self.port = network.getsockname()[1]
            self.url = f"udp://{self.host}:{self.port}"
            yield from self._listen(network)

    def _listen(self, network: socket.socket) -> Iterator[EncodedFrame | None]:
        """Several aircraft may send to one port."""
        streams: dict[Sender, tuple[Depacketizer, RateLimiter]] = {}
        heard_s: dict[Sender, float] = {}
        while True:
            yield None
            try:
                packet, source = network.recvfrom(65536)
            except (TimeoutError, ConnectionError):
                continue
            now_s, sender = time.monotonic(), Sender(*source)
            if not is_video(packet):
                continue
            if sender not in streams:
                streams = {each: kept for each, kept in streams.items() if now_s - heard_s[each] < _FORGET_SENDER_S}
                heard_s = {each: heard_s[each] for each in streams}
                if len(streams) >= MOST_SENDERS:
                    continue
                streams[sender] = Depacketizer(), RateLimiter(LIMIT_MBIT_PER_S * 1e6 / 8)
            (depacketizer, rate_limiter), heard_s[sender] = streams[sender], now_s
            if rate_limiter.admits(len(packet), now_s):
                yield from (EncodedFrame(unit, is_keyframe(unit), sender=sender) for unit in depacketizer.feed(packet))
            elif all(each == sender or now_s - at_s > _FORGET_SENDER_S for each, at_s in heard_s.items()):
                raise EmberwingError(f"The video on {self.url} is above the limit of {LIMIT_MBIT_PER_S} Mbit/s")


class RtspSource:
    def __init__(self, address: str, url: str) -> None:
        self.address, self.url = address, url

    def frames(self) -> Iterator[EncodedFrame | None]:
        yield None
        import av  # The window starts without it.

        options = {"fflags": "nobuffer", "analyzeduration": "200000", "max_delay": "50000"}
        try:
            with av.open(self.address, options=options, timeout=_RTSP_TIMEOUT_S) as container:
                if not container.streams.video:
                    raise EmberwingError(f"{self.url} has no video")
                stream = container.streams.video[0]
                codec = stream.codec_context
                # Many cameras describe their stream only when it is opened.
                description = (codec.extradata or b"") if codec.name in ("h264", "hevc") else b""
                for packet in container.demux(stream):
                    if packet.size:
                        data = (description if packet.is_keyframe else b"") + bytes(packet)
                        yield EncodedFrame(data, packet.is_keyframe, codec.name)
        except av.FFmpegError as error:
            raise EmberwingError(f"No video from {self.url}: {error.strerror}") from error
        raise EmberwingError(f"{self.url} has ended")
