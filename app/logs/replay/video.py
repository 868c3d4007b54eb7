"""Recorded video, lined up with a log's time."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from app.logs.analysis.events import numbers
from app.logs.analysis.series import Span
from app.logs.analysis.signals import Quantity, find
from app.logs.model import Log
from app.video.picture import Picture
from app.video.recording import VideoRecording, videos_beside
from onboard.errors import EmberwingError

_FRAMES_COMPARED = 24
# A busy radio delays telemetry by up to a second, and a slow log misses the peaks between its samples.
_NEAR_S, _NEAR_DEG, _MOST_DIFFERING = 1.0, 3.0, 0.25


class Clip(NamedTuple):
    recording: VideoRecording
    span: Span


class Boot(NamedTuple):
    """A stretch of the log, and the log's time at which the autopilot had started."""

    span: Span
    booted_s: float


def boots(log: Log) -> list[Boot]:
    if log.format != "tlog":
        return [Boot(Span(*log.span_s), 0.0)]
    stamped = (numbers(log, name, "time_boot_ms") for name in ("ATTITUDE", "GLOBAL_POSITION_INT", "SYSTEM_TIME"))
    table = next((table for table in stamped if table), None)
    if table is None:
        return []
    since_boot_s = table["time_boot_ms"] / 1000
    reboots = np.flatnonzero(np.diff(since_boot_s) < -2) + 1
    # The frames that came fastest tell the offset best.
    return [
        Boot(Span(float(time_s[0]), float(time_s[-1])), float(np.percentile(time_s - running_s, 5)))
        for time_s, running_s in zip(np.split(table.time_s, reboots), np.split(since_boot_s, reboots), strict=True)
    ]


class LogVideo:
    """Use it from one thread at a time."""

    def __init__(self, log: Log) -> None:
        self._log = log
        self.clips: list[Clip] = []

    def add_beside(self, log_path: Path) -> list[EmberwingError]:
        """The station's own recordings, which share the .tlog's clock. Another aircraft's are left out.

        Returns why any of them could not be used.
        """
        problems = []
        for path in videos_beside(log_path):
            try:
                with VideoRecording(path) as recording:
                    system = recording.system
                if system is None or self._log.vehicle is None or system == self._log.vehicle[0]:
                    self.add(path, trust_date=True)
            except EmberwingError as error:
                problems.append(error)
        return problems

    def add(self, path: Path, trust_date: bool = False) -> Clip:
        """A Jetson's date may be unset, so the autopilot's clock, which each frame carries, is tried first."""
        recording = VideoRecording(path)
        by_date, by_boot = self._starts_by_date(recording), self._starts_by_boot(recording)
        problem = "was not recorded during this log, by the autopilot's clock or by its date"
        for starts in (by_date, by_boot) if trust_date else (by_boot, by_date):
            overlaps = [
                (Span(max(start_s, within.start_s), min(start_s + recording.duration_s, within.end_s)), start_s)
                for start_s, within in starts
            ]
            for overlap, start_s in sorted(overlaps, key=lambda each: -each[0].duration_s):
                if overlap.duration_s < 0:
                    break
                if trust_date or not self._flew_otherwise(recording, start_s, overlap):
                    self.clips.insert(0, Clip(recording, Span(start_s, start_s + recording.duration_s)))
                    return self.clips[0]
                problem = "is from another flight: the attitude in its frames differs from the attitude in this log"
        recording.close()
        raise EmberwingError(f"{path.name} {problem}.")

    def _flew_otherwise(self, recording: VideoRecording, start_s: float, overlap: Span) -> bool:
        """The autopilot's clock starts at every boot, so the attitude that each frame carries has to agree too."""
        logged = next(iter(find(self._log, Quantity.ATTITUDE)), None)
        differing = []
        for time_s in np.linspace(*overlap, _FRAMES_COMPARED).tolist() if logged else ():
            picture = recording.picture_at(time_s - start_s)
            if logged and picture and picture.overlay and picture.overlay.attitude_deg:
                near = logged.between(start_s + picture.at_s - _NEAR_S, start_s + picture.at_s + _NEAR_S)
                if len(near) > 1:
                    # Unwrapped, so that samples on both sides of the opposite heading do not seem to enclose it.
                    errors_deg = np.unwrap((near - picture.overlay.attitude_deg + 180) % 360 - 180, period=360, axis=0)
                    outside_deg = np.maximum(errors_deg.min(axis=0), -errors_deg.max(axis=0))
                    differing.append(outside_deg.max() > _NEAR_DEG)
        return sum(differing) > _MOST_DIFFERING * len(differing)

    def _starts_by_date(self, recording: VideoRecording) -> list[tuple[float, Span]]:
        if recording.start_unix_s is None:
            return []
        ends_s = [*(anchor.from_s for anchor in self._log.utc[1:]), self._log.span_s[1]]
        return [
            (recording.start_unix_s - anchor.offset_s, Span(anchor.from_s, end_s))
            for anchor, end_s in zip(self._log.utc, ends_s, strict=False)
        ]

    def _starts_by_boot(self, recording: VideoRecording) -> list[tuple[float, Span]]:
        start_s = recording.start_autopilot_s
        return [] if start_s is None else [(boot.booted_s + start_s, boot.span) for boot in boots(self._log)]

    def picture_at(self, time_s: float) -> Picture | None:
        """From the clip that was added last, where they overlap."""
        pictures = (clip.recording.picture_at(time_s - clip.span.start_s) for clip in self.clips)
        return next((picture for picture in pictures if picture), None)

    def close(self) -> None:
        while self.clips:
            self.clips.pop().recording.close()
