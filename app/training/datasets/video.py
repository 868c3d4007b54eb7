"""Every frame of a picture, a folder of pictures or a clip, and annotated copies of them."""

from __future__ import annotations

import contextlib
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import numpy as np

from app.training.datasets.pictures import (
    OUTPUT_MARK,
    Picture,
    encode_picture,
    is_picture,
    list_files,
    make_output_folder,
    read_header,
    read_picture,
)
from onboard.errors import EmberwingError
from onboard.files import refuse_replacing, write_atomically

_READ_AHEAD = 3
_CLIP_SUFFIXES = (".mp4", ".mkv", ".mov")
_TICKS_PER_S = 90_000


class SourceFrame(NamedTuple):
    source: Path
    number: int
    time_s: float | None  # in a clip
    picture: Picture
    done: float


class FrameSource:
    def __init__(self, path: Path) -> None:
        if not path.exists():
            raise EmberwingError(f"{path} does not exist")
        self.path = path
        self.is_clip = not path.is_dir() and not is_picture(path)
        self.skipped: list[str] = []  # why, for each of a folder's pictures that could not be read
        self._files = [file for file in list_files(path) if is_picture(file)] if path.is_dir() else [path]
        if not self._files:
            raise EmberwingError(f"{path} holds no pictures")

    def __iter__(self) -> Iterator[SourceFrame]:
        """Decodes on another thread, while the caller works on the frame before."""
        frames = self._clip() if self.is_clip else self._pictures()
        with ThreadPoolExecutor(1) as reader:
            coming: deque[Future[SourceFrame | None]] = deque()
            while True:
                while len(coming) < _READ_AHEAD:
                    coming.append(reader.submit(lambda: next(frames, None)))
                if (frame := coming.popleft().result()) is None:
                    return
                yield frame

    def _pictures(self) -> Iterator[SourceFrame]:
        for number, file in enumerate(self._files):
            try:
                read_header(file)  # refuses an oversized picture before it is decoded
                yield SourceFrame(file, number, None, read_picture(file), number / len(self._files))
            except EmberwingError as error:
                if file == self.path:
                    raise
                self.skipped.append(str(error))

    def _clip(self) -> Iterator[SourceFrame]:
        import av

        number = -1
        try:
            # A playlist may name other files and hosts; only this file is read.
            with self.path.open("rb") as file, av.open(file, "r", options={"protocol_whitelist": "none"}) as clip:
                # FFmpeg will draw a text file as if it were video.
                streams = [stream for stream in clip.streams.video if stream.codec_context.name != "ansi"]
                duration_s = (clip.duration or 0) / av.time_base
                for number, frame in enumerate(clip.decode(streams[0]) if streams else ()):
                    # A phone stores its frames sideways, and says so.
                    picture = np.ascontiguousarray(np.rot90(frame.to_ndarray(format="bgr24"), frame.rotation // 90))
                    time_s = number / float(streams[0].guessed_rate or 25) if frame.pts is None else frame.time
                    done = min(1.0, time_s / duration_s) if duration_s else 0.0
                    yield SourceFrame(self.path, number, time_s, picture.astype(np.uint8, copy=False), done)
        except av.FFmpegError as error:
            if number >= 0:
                raise EmberwingError(f"{self.path} is damaged after frame {number}: {error.strerror}") from error
        if number < 0:
            raise EmberwingError(f"{self.path} is not a readable picture or clip")

    @contextlib.contextmanager
    def copier(self, out: Path) -> Iterator[Callable[[SourceFrame], None]]:
        """Gives `write(frame)`, which adds to a copy of the same kind at `out`."""
        refuse_replacing(self.path, out)
        if self.is_clip:
            with clip_writer(out) as write:
                yield write
            return
        if self.path.is_dir() and not (out / OUTPUT_MARK).exists():
            make_output_folder(out)
            (out / OUTPUT_MARK).touch()

        def write_picture(frame: SourceFrame) -> None:
            target = out / frame.source.relative_to(self.path) if self.path.is_dir() else out
            target.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(target, encode_picture(frame.picture, target))

        yield write_picture


@contextlib.contextmanager
def clip_writer(out: Path) -> Iterator[Callable[[SourceFrame], None]]:
    import av

    if out.suffix.lower() not in _CLIP_SUFFIXES:
        raise EmberwingError(f"The copy of a clip must end in {', '.join(_CLIP_SUFFIXES)}, which {out} does not")
    scratch = out.with_name(f".partial-{out.name}")
    try:
        with av.open(str(scratch.resolve()), "w") as clip:
            stream = clip.add_stream("libx264", options={"preset": "veryfast", "tune": "zerolatency"})
            stream.codec_context.time_base = Fraction(1, _TICKS_PER_S)
            last_tick = -1

            def write(frame: SourceFrame) -> None:
                nonlocal last_tick
                if last_tick < 0:
                    stream.height, stream.width = (side + side % 2 for side in frame.picture.shape[:2])
                converted = av.VideoFrame.from_ndarray(frame.picture, format="bgr24")
                converted.pts = last_tick = max(last_tick + 1, round((frame.time_s or 0) * _TICKS_PER_S))
                converted.time_base = Fraction(1, _TICKS_PER_S)
                clip.mux(stream.encode(converted))

            yield write
            clip.mux(stream.encode())
        scratch.replace(out)
    except av.FFmpegError as error:
        raise EmberwingError(f"Cannot write {out}: {error.strerror}") from error
    finally:
        scratch.unlink(missing_ok=True)
