"""Where a log is chosen: the station's recordings, and the logs on the autopilot."""

from datetime import datetime
from pathlib import Path
from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QHBoxLayout, QProgressBar, QWidget

from app.folders import recordings_dir
from app.logs.download import LogEntry, download_log, list_logs
from app.logs.recordings import recorded_flights
from onboard.errors import EmberwingError
from onboard.link.jobs import Job
from ui.logs.rows import Row, RowList
from ui.session import Session
from ui.widgets.basics import Panel, PlainLabel, button


def _megabytes(size_bytes: int) -> str:
    return f"{size_bytes / 1e6:,.2f} MB"


class JobBar(QWidget):
    """A job's progress and its Cancel, or how the last one ended."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.job: Job[Any] | None = None
        self.text = PlainLabel(wrap=True)
        self.bar = QProgressBar(textVisible=False)
        self.bar.setFixedSize(140, 10)
        self.cancel_button = button("Cancel", self.cancel)
        row = QHBoxLayout(self)
        row.setContentsMargins(0, 0, 0, 0)
        for widget in (self.text, self.bar, self.cancel_button):
            row.addWidget(widget, widget is self.text)
        self.say("")
        session.refreshed.connect(self._refresh)

    def follow(self, job: Job[Any]) -> None:
        self.job = job
        self.bar.show()
        self.cancel_button.show()
        self._refresh()

    def say(self, text: str, tone: str = "") -> None:
        self.job = None
        self.bar.hide()
        self.cancel_button.hide()
        self.text.show_text(text, tone)

    def cancel(self) -> None:
        if self.job:
            self.job.cancel()

    def _refresh(self) -> None:
        if self.job:
            text, fraction = self.job.progress
            self.text.show_text(text, "muted")
            self.bar.setRange(0, 0 if fraction is None else 1000)
            self.bar.setValue(round(1000 * (fraction or 0)))


class DownloadPanel(Panel):
    downloaded = Signal(object)

    def __init__(self, session: Session) -> None:
        super().__init__("On the autopilot")
        self._session = session
        self.logs = RowList({"Log": 50, "Date (UTC)": 0, "Size": 100}, "")
        self.list_button = button("List logs", self._list, "refresh")
        self.download_button = button("Download", self._download, "download", primary=True)
        self.progress = JobBar(session)
        buttons = QHBoxLayout()
        buttons.addWidget(self.list_button)
        buttons.addWidget(self.download_button)
        buttons.addStretch()
        self.body.addWidget(self.logs, 1)
        self.body.addWidget(self.progress)
        self.body.addLayout(buttons)
        session.refreshed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        station = self._session.station
        ready = station.is_alive and not station.state.is_armed
        self.logs.empty.setText(
            "Its own logs hold far more than telemetry does.\nUSB is many times faster than the radio."
            if ready
            else "Disarm to download its logs."
            if station.is_alive
            else "Connect to an aircraft to download its logs."
        )
        self.list_button.setEnabled(ready and self.progress.job is None)
        self.download_button.setEnabled(self.list_button.isEnabled() and self.logs.current is not None)

    def _list(self) -> None:
        job = self._session.station.run("Listing logs", list_logs, transfer=True)
        self.progress.follow(self._session.watch(job, self._show, self._failed))

    def _show(self, entries: list[LogEntry]) -> None:
        self.progress.say("" if entries else "The autopilot holds no logs.")
        rows = [Row((str(each.number), each.when or "unknown", _megabytes(each.size_bytes)), each) for each in entries]
        self.logs.show_rows(rows[::-1])
        self.logs.view.selectRow(0)

    def _download(self) -> None:
        number = self.logs.current.number
        job = self._session.station.run(
            "Downloading", lambda channel: download_log(channel, number, recordings_dir()), transfer=True
        )
        self.progress.follow(
            self._session.watch(job, self._done, lambda why: self._failed(f"{why}\nWhat arrived is kept."))
        )

    def _done(self, path: Path) -> None:
        self.progress.say(f"Saved as {path.name}", "good")
        self.downloaded.emit(path)

    def _failed(self, problem: str) -> None:
        self.progress.say(problem, "warning")


class Library(QWidget):
    chosen = Signal(object)

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.recordings = RowList(
            {"Recorded": 150, "File": 0, "Size": 100, "Video": 60},
            "Nothing is recorded yet. The station records whenever it is connected to an aircraft.",
            "Search recordings",
        )
        self.recordings.picked.connect(self.chosen)
        self.download = DownloadPanel(session)
        self.download.downloaded.connect(self._downloaded)
        recorded = Panel("Recorded flights")
        recorded.body.addWidget(self.recordings, 1)
        recorded.body.addWidget(PlainLabel("Or drop any log here: .tlog, .bin, .log or .ulg.", "muted"))
        row = QHBoxLayout(self)
        row.setContentsMargins(0, 0, 0, 0)
        row.addWidget(recorded, 3)
        row.addWidget(self.download, 2)

    def showEvent(self, event: QShowEvent) -> None:
        try:
            found = recorded_flights()
        except (EmberwingError, OSError) as error:
            found = []
            self.recordings.empty.setText(str(error))
        self.recordings.show_rows(
            [
                Row(
                    (
                        f"{datetime.fromtimestamp(each.modified_unix_s):%Y-%m-%d %H:%M}",
                        each.path.name,
                        _megabytes(each.size_bytes),
                        "yes" * each.has_video,
                    ),
                    each.path,
                )
                for each in found
            ]
        )

    def _downloaded(self, path: Path) -> None:
        # It must not replace a log that was opened in the meantime.
        if self.isVisible():
            self.chosen.emit(path)
