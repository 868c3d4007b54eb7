"""Writes live video beside the link's recording, on its own thread, so that a slow disk delays no picture."""

import math
import queue
import threading
from pathlib import Path
from typing import NamedTuple

import av

from app.link.status import LinkStatus
from app.video.recording import next_video_path
from app.video.sources import EncodedFrame
from onboard.errors import EmberwingError, describe
from onboard.video.writer import VideoWriter

_RECORD_AGAIN_S = 10.0
_MAX_UNWRITTEN_FRAMES = 300


class _Unwritten(NamedTuple):
    frame: EncodedFrame
    at_s: float
    link: LinkStatus
    system: int | None


class VideoRecorder:
    def __init__(self) -> None:
        self.problem: str | None = None
        self._unwritten: queue.Queue[_Unwritten | None] = queue.Queue()
        self._thread = threading.Thread(target=self._record, name="video recorder", daemon=True)
        self._thread.start()

    def add(self, frame: EncodedFrame, at_s: float, link: LinkStatus, system: int | None) -> None:
        if self._unwritten.qsize() < _MAX_UNWRITTEN_FRAMES:
            self._unwritten.put(_Unwritten(frame, at_s, link, system))

    def close(self) -> None:
        self._unwritten.put(None)
        self._thread.join(timeout=2)

    def _record(self) -> None:
        writer: VideoWriter | None = None
        recorded: tuple[str | None, int | None] = (None, None)
        retry_s = math.inf
        while (item := self._unwritten.get()) is not None:
            frame, at_s, link, system = item
            try:
                if (link.recording, system) != recorded or at_s >= retry_s:
                    if not frame.is_keyframe:
                        continue
                    if writer is not None:
                        writer.close()
                    writer, recorded, retry_s = None, (link.recording, system), math.inf
                    if link.recording is not None:
                        if frame.codec not in ("h264", "hevc"):
                            raise EmberwingError(f"only H.264 and H.265 are recorded, and this is {frame.codec}")
                        path = next_video_path(Path(link.recording))
                        writer = VideoWriter(path, at_s, at_s + link.wall_offset_s, frame.codec, system)
                    self.problem = None
                if writer is not None:
                    writer.write(frame.data, at_s, frame.is_keyframe)
            except (OSError, EmberwingError, av.FFmpegError) as error:
                self.problem = f"Video recording stopped: {describe(error)}"
                if writer is not None:
                    writer.close()
                writer, retry_s = None, at_s + _RECORD_AGAIN_S
        if writer is not None:
            writer.close()
