"""The Logs screen: choose or drop a log, review it, export it."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import QTimer
from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QComboBox, QHBoxLayout, QMenu, QPushButton, QStackedWidget, QVBoxLayout, QWidget

from app.logs.export.formats import ExportFormat
from app.logs.export.jobs import write_fire_report_of
from app.logs.review import PackedReview, discard, export_file, new_scratch_file, pack_review
from app.workers import Worker
from onboard.errors import EmberwingError
from ui.icons import icon
from ui.logs.geotagging import GeotagPage
from ui.logs.library import Library
from ui.logs.review_page import ReviewPage
from ui.session import Session
from ui.widgets.activity import Activity
from ui.widgets.basics import PlainLabel, button, pick_file

_LOGS = "Flight logs (*.tlog *.bin *.BIN *.log *.ulg);;All files (*)"
_VIDEO_SUFFIX = ".ts"
_EXPORTS = {
    "Report (HTML)": None,
    "Tables (Parquet)": ExportFormat.PARQUET,
    "Tables (CSV)": ExportFormat.CSV,
    "Track and fires (KML)": ExportFormat.KML,
    "Track and fires (GPX)": ExportFormat.GPX,
    "Track, detections and fires (GeoJSON)": ExportFormat.GEOJSON,
}


class LogsScreen(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._system: int | None = None
        self.setAcceptDrops(True)
        self.library = Library(session)
        self.library.chosen.connect(self.open_log)
        self.page = ReviewPage(session)
        self._pages = QStackedWidget()
        self._pages.addWidget(self.library)
        self._pages.addWidget(self.page)
        self.geotagging = GeotagPage(session)
        self.geotagging.plan_offered.connect(session.plan_offered)
        self._pages.addWidget(self.geotagging)

        self.flights_button = button("Flights", self._switch_page, "format-list-bulleted")
        self.open_button = button("Open…", lambda: pick_file(self, "Open a log", _LOGS, self.open_log), "folder-open")
        self.video_button = button("Add video…", self._pick_video, "video-plus")
        self.video_button.setToolTip("A clip from the Jetson's own recording")
        self.geotag_button = button("Geotag…", self._show_geotagging, "image-marker-outline")
        self.export_button = QPushButton(icon("export"), "Export")
        self.export_menu = QMenu(self)
        for text, form in _EXPORTS.items():
            self.export_menu.addAction(text, partial(self._pick_export, form))
        self.export_menu.addAction("Fire report (HTML)", self._pick_fire_report)
        self.page.incidents.report_asked.connect(self._pick_fire_report)
        self.export_button.setMenu(self.export_menu)
        self.vehicle_box = QComboBox()
        self.vehicle_box.activated.connect(self._pick_vehicle)
        self.title = PlainLabel(tone="heading")
        self.title.setMaximumWidth(380)
        self.progress = Activity(session)

        bar = QHBoxLayout()
        buttons = (self.flights_button, self.open_button, self.video_button, self.geotag_button, self.export_button)
        for widget in (*buttons, self.vehicle_box, self.title, self.progress):
            bar.addWidget(widget, widget is self.progress)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.addLayout(bar)
        column.addWidget(self._pages, 1)
        self._show_page(self.library)

    def open_log(self, path: Path, system: int | None = None, videos: tuple[Path, ...] = ()) -> None:
        try:
            scratch = new_scratch_file()
        except EmberwingError as error:
            self.progress.say(str(error), "warning")
            return

        def opened(packed: PackedReview) -> str:
            review, self._system = packed.unpack(), system
            log = review.flight.log
            self.title.setText(path.name)
            self.vehicle_box.clear()
            for number in log.systems:
                self.vehicle_box.addItem(f"Vehicle {number}", number)
            self.vehicle_box.setCurrentIndex(self.vehicle_box.findData(log.vehicle and log.vehicle[0]))
            self.page.show_review(review)
            # Filling the page and painting it are two short pauses for a live flight, rather than one long one.
            QTimer.singleShot(20, self, lambda: self._show_page(self.page))
            for video in videos:
                self.page.cockpit.add_video(video)
            return ""

        self.progress.cancel()
        job = Worker(pack_review, path, scratch, system, name=f"Opening {path.name}")
        self.progress.follow(job, opened, finally_=partial(discard, scratch))

    def export_to(self, to: Path, form: ExportFormat | None) -> None:
        if self.page.review:
            self.progress.cancel()
            job = Worker(export_file, self.page.review.path, to, form, self._system, name="Exporting")
            self.progress.follow(job, lambda written: written.text)

    def write_fire_report(self, to: Path) -> None:
        if self.page.review:
            self.progress.cancel()
            job = Worker(write_fire_report_of, self.page.review.path, to, self._system, name="Writing the fire report")
            self.progress.follow(job, lambda path: f"Wrote {path}")

    def _pick_fire_report(self) -> None:
        if self.page.review:
            name = f"{self.page.review.path.stem}-fire.html"
            pick_file(self, "Save the fire report", "Web page (*.html)", self.write_fire_report, name)

    def shut_down(self) -> None:
        self.progress.cancel()
        self.geotagging.progress.cancel()
        self.library.shut_down()
        self.page.shut_down()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        event.setAccepted(any(url.isLocalFile() for url in event.mimeData().urls()))

    def dropEvent(self, event: QDropEvent) -> None:
        paths = [Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()]
        videos = tuple(path for path in paths if path.suffix.lower() == _VIDEO_SUFFIX)
        # A clip's notes lie beside it, and are often dragged along.
        logs = [path for path in paths if path not in videos and not (videos and path.suffix == ".json")]
        if logs:
            self.open_log(logs[0], videos=videos)
        elif self.page.review is None:
            self.progress.say("Open the flight's log first, then add its video.", "warning")
        else:
            for video in videos:
                self.page.cockpit.add_video(video)

    def _switch_page(self) -> None:
        self._show_page(self.library if self._pages.currentWidget() is self.page else self.page)

    def _show_geotagging(self) -> None:
        if self.page.review:
            self.geotagging.show_review(self.page.review)
            self._show_page(self.geotagging)

    def _show_page(self, page: QWidget) -> None:
        self._pages.setCurrentWidget(page)
        reviewing = page is self.page
        self.flights_button.setText("Flights" if reviewing else "Back to the log")
        self.flights_button.setVisible(self.page.review is not None)
        for widget in (self.video_button, self.geotag_button, self.export_button):
            widget.setVisible(reviewing)
        self.title.setVisible(page is not self.library)
        self.vehicle_box.setVisible(reviewing and self.vehicle_box.count() > 1)

    def _pick_vehicle(self) -> None:
        if self.page.review:
            self.open_log(self.page.review.path, self.vehicle_box.currentData())

    def _pick_video(self) -> None:
        pick_file(self, "Add a recorded video", f"Recorded video (*{_VIDEO_SUFFIX})", self.page.cockpit.add_video)

    def _pick_export(self, form: ExportFormat | None) -> None:
        if self.page.review is None:
            return
        stem = self.page.review.path.stem
        if form is None:
            pick_file(self, "Save the report", "Web page (*.html)", lambda to: self.export_to(to, None), f"{stem}.html")
        else:
            # Dozens of tables get a folder of their own.
            inner = stem if form in (ExportFormat.PARQUET, ExportFormat.CSV) else ""
            pick_file(self, "Export to a folder", "", lambda to: self.export_to(to / inner, form), folder=True)
