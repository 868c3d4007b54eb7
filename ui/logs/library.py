"""Where a log is chosen: the station's recordings, and the logs on the autopilot."""

import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QHBoxLayout, QSpinBox, QWidget

from app.folders import free_recording_bytes, recordings_dir
from app.logs.download import LogEntry, download_log, list_logs
from app.logs.recordings import OldVideo, old_video, recorded_flights
from app.operations.station import Drone
from app.workers import Worker
from ui.logs.rows import Row, RowList
from ui.session import Session
from ui.widgets.activity import Activity
from ui.widgets.basics import Panel, PlainLabel, ask, button, row_of

_NOTHING_RECORDED = "Nothing is recorded yet. The station records whenever it is connected to an aircraft."


def _megabytes(size_bytes: int) -> str:
    return f"{size_bytes / 1e6:,.2f} MB"


def _recording_rows() -> list[Row]:
    def when(unix_s: float) -> str:
        return time.strftime("%Y-%m-%d %H:%M", time.localtime(unix_s))

    return [
        Row(
            (when(each.modified_unix_s), each.path.name, _megabytes(each.size_bytes), "yes" * each.has_video), each.path
        )
        for each in recorded_flights()
    ]


class DownloadPanel(Panel):
    downloaded = Signal(object)

    def __init__(self, session: Session) -> None:
        super().__init__("On the autopilot")
        self._session = session
        self.logs = RowList({"Log": 50, "Date (UTC)": 0, "Size": 100}, "")
        self.list_button = button("List logs", self._list, "refresh")
        self.download_button = button("Download", self._download, "download", primary=True)
        self.progress = Activity(session)
        self.body.addWidget(self.logs, 1)
        self.body.addWidget(self.progress)
        self.body.addLayout(row_of(self.list_button, self.download_button, stretch=True))
        session.refreshed.connect(self._refresh)
        session.vehicle_changed.connect(self._forget)
        self._refresh()

    def _refresh(self) -> None:
        station = self._session.station
        ready = station.vehicle.is_alive and not station.vehicle.state.is_armed
        self.logs.say_when_empty(
            "Its own logs hold far more than telemetry does.\nUSB is many times faster than the radio."
            if ready
            else "Disarm to download its logs."
            if station.vehicle.is_alive
            else "Connect to an aircraft to download its logs."
        )
        self.list_button.setEnabled(ready and not self.progress.is_busy)
        self.download_button.setEnabled(self.list_button.isEnabled() and self.logs.current is not None)

    def _list(self) -> None:
        self.progress.run("Listing logs", list_logs, partial(self._show, self._session.vehicle))

    def _forget(self) -> None:
        self.logs.show_rows([])
        self._refresh()

    def _show(self, vehicle: Drone, entries: list[LogEntry]) -> str:
        self._session.require_selected(vehicle, "Listing logs")
        rows = [Row((str(each.number), each.when or "unknown", _megabytes(each.size_bytes)), each) for each in entries]
        self.logs.show_rows(rows[::-1])
        self.logs.view.selectRow(0)
        return "" if entries else "The autopilot holds no logs."

    def _download(self) -> None:
        number = self.logs.current.number
        job = self._session.vehicle.run(
            "Downloading", lambda channel: download_log(channel, number, recordings_dir()), transfer=True
        )
        self.progress.follow(job, self._done, "What arrived is kept.")

    def _done(self, path: Path) -> str:
        self.downloaded.emit(path)
        return f"Saved as {path.name}"


class Library(QWidget):
    chosen = Signal(object)

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._lister = ThreadPoolExecutor(1, "recordings")
        self.recordings = RowList(
            {"Recorded": 150, "File": 0, "Size": 100, "Video": 60},
            "",
            "Search recordings",
        )
        self.recordings.picked.connect(self.chosen)
        self.download = DownloadPanel(session)
        self.download.downloaded.connect(self._downloaded)
        self.video_age = QSpinBox(prefix="older than ", suffix=" days", maximum=3650, value=30)
        self.clear_button = button("Delete video…", self._ask_to_clear, "delete")
        self.disk_note = PlainLabel(tone="muted")
        recorded = Panel("Recorded flights")
        recorded.body.addWidget(self.recordings, 1)
        recorded.body.addWidget(PlainLabel("Or drop any log here: .tlog, .bin, .log or .ulg.", "muted"))
        recorded.body.addLayout(row_of(self.clear_button, self.video_age, self.disk_note, stretch=True))
        row = QHBoxLayout(self)
        row.setContentsMargins(0, 0, 0, 0)
        row.addWidget(recorded, 3)
        row.addWidget(self.download, 2)

    def shut_down(self) -> None:
        self._lister.shutdown()

    def showEvent(self, event: QShowEvent) -> None:
        self._list_recordings()

    def _ask_to_clear(self) -> None:
        video = old_video(self.video_age.value())
        if video.paths:
            names = "\n".join(path.name for path in video.paths)
            ask(self, video.question, "Delete video", lambda: self._clear(video), names)
        else:
            self._list_recordings(f"No video is {self.video_age.text()}. ")

    def _clear(self, video: OldVideo) -> None:
        # Some disks take seconds to delete gigabytes, and the window holds the kill.
        self._session.watch(
            Worker(video.delete, name="Deleting video"),
            lambda _: self._list_recordings(f"Deleted {video.amount}. "),
            lambda problem: self._list_recordings(f"{problem} "),
        )

    def _list_recordings(self, news: str = "") -> None:
        def show(found: tuple[list[Row], int]) -> None:
            rows, free_bytes = found
            self.recordings.say_when_empty(_NOTHING_RECORDED)
            self.recordings.show_rows(rows)
            self.disk_note.setText(f"{news}The disk has {free_bytes / 1e9:,.1f} GB free.")

        def complain(problem: str) -> None:
            self.recordings.show_rows([])
            self.recordings.say_when_empty(problem)

        # A full folder or a slow disk must not hold the window.
        listing = self._lister.submit(lambda: (_recording_rows(), free_recording_bytes()))
        self._session.watch_future(listing, show, complain)

    def _downloaded(self, path: Path) -> None:
        # It must not replace a log that was opened in the meantime.
        if self.isVisible():
            self.chosen.emit(path)
