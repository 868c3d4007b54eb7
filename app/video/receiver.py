"""Live video: receives, decodes and records on its own threads, and keeps only the newest picture."""

import math
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from app.link.status import LinkStatus
from app.vehicle.vehicle import Vehicle
from app.video.origins import Origins
from app.video.sources import Sender, source_for
from onboard.errors import EmberwingError

if TYPE_CHECKING:
    from app.video.picture import Picture
    from app.video.recorder import VideoRecorder

_RETRY_S = 1.0
_SENDER_GONE_S = 0.5


class VideoReceiver:
    def __init__(
        self,
        url: str,
        on_picture: Callable[[], None] = lambda: None,
        link: Callable[[], LinkStatus] = LinkStatus,
        origins: Origins | None = None,
        watched: Callable[[], Vehicle | None] = lambda: None,
    ) -> None:
        """Only the `watched` aircraft's video is decoded. It is recorded beside the .tlog that `link` names."""
        self.source = source_for(url)
        self.origins, self._watched = origins or Origins(), watched
        self._latest: tuple[Picture, Sender] | None = None
        self.withheld_s = -math.inf
        """When a frame last came that is not the watched aircraft's."""
        self.problem: str | None = None
        self.received = 0
        self._on_picture, self._link = on_picture, link
        self._closing = threading.Event()
        self._tried = threading.Event()
        self._recorder: VideoRecorder | None = None
        self._receiver = threading.Thread(target=self._receive, name="video", daemon=True)
        self._receiver.start()
        self._tried.wait()

    @property
    def latest(self) -> "Picture | None":
        """None from the moment that another aircraft is watched."""
        latest = self._latest
        return latest[0] if latest and self.origins.is_from(latest[1], self._watched()) else None

    @property
    def recording_problem(self) -> str | None:
        return self._recorder.problem if self._recorder else None

    def close(self) -> None:
        self._closing.set()
        self._receiver.join(timeout=0.5)
        if self._recorder:
            self._recorder.close()

    def _receive(self) -> None:
        while not self._closing.is_set():
            try:
                self._play()
            except EmberwingError as error:
                self.problem = str(error)
                self._tried.set()
                self._closing.wait(_RETRY_S)

    def _play(self) -> None:
        decoder, played, played_s = None, None, -math.inf
        for frame in self.source.frames():
            self._tried.set()
            if self._closing.is_set():
                return
            if frame is None:
                continue
            now_s, link, watched = time.monotonic(), self._link(), self._watched()
            self.origins.update(frame)
            if not self.origins.is_from(frame.sender, watched):
                self.withheld_s = now_s
                continue
            if decoder is None or frame.sender != played:
                if played and now_s - played_s < _SENDER_GONE_S and self.origins.is_from(played, watched):
                    continue
                # FFmpeg takes long to load, so the window starts without it.
                from app.video.picture import PictureDecoder
                from app.video.recorder import VideoRecorder

                decoder, self._recorder = PictureDecoder(frame.codec), self._recorder or VideoRecorder()
            played, played_s = frame.sender, now_s
            for picture in decoder.decode(frame.data, now_s):
                self._latest, self.problem = (picture, frame.sender), None
                self.received += 1
                self._on_picture()
            if self._recorder:
                origin = self.origins.of(frame.sender)
                self._recorder.add(frame, now_s, link, origin.system if origin else None)
