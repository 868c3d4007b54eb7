"""Geotagging a flight's photographs, and the map of what they cover."""

from pathlib import Path

import numpy as np
from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QBrush, QPainter, QPen, QShowEvent
from PySide6.QtWidgets import QComboBox, QFrame, QHBoxLayout, QLineEdit, QScrollArea, QWidget

from app.logs.geotagging import Result, geotag, parse_pair
from app.logs.review import Review
from app.maps.mercator import Points, to_world
from app.mission.patterns.cameras import all_cameras
from app.workers import Worker
from onboard.errors import EmberwingError
from ui.session import Session
from ui.theme import faded
from ui.widgets.activity import Activity
from ui.widgets.basics import Panel, PlainLabel, button, pick_file, row_of
from ui.widgets.map import MapView
from ui.widgets.map.palette import Palette
from ui.widgets.map.strokes import draw_area, spread_out, to_polygon

_SIDE_PX, _DOT_PX = 380, 3
_MOST_FOOTPRINTS, _TRACK_POINTS = 1500, 5000


class CoverageMap(MapView):
    def __init__(self) -> None:
        super().__init__()
        self._footprints: Points = np.empty((0, 2))
        self._tagged = self._missed = self._footprints
        self._gaps: list[list[Points]] = []

    def show_result(self, result: Result | None) -> None:
        coverage = result.coverage if result else None
        self._tagged = to_world([(each.lat_deg, each.lon_deg) for each in result.tagged] if result else [])
        self._missed = to_world(result.missed if result else [])
        self._footprints = to_world(coverage.footprints.reshape(-1, 2) if coverage else [])
        self._gaps = [list(map(to_world, (outline, *holes))) for outline, holes in (coverage.gaps if coverage else ())]
        self.fit()

    def extent(self) -> Points:
        return np.vstack([super().extent(), self._footprints, *(rings[0] for rings in self._gaps)])

    def paint_contents(self, painter: QPainter, colors: Palette) -> None:
        view = self.viewport
        quads = view.to_screen(self._footprints).reshape(-1, 4, 2)
        quads = quads[((quads.max(axis=1) > 0) & (quads.min(axis=1) < (view.width, view.height))).all(axis=1)]
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
        painter.setPen(QPen(faded(colors.home, 70), 0))
        painter.setBrush(faded(colors.home, 12))
        for quad in quads[:: len(quads) // _MOST_FOOTPRINTS + 1]:
            painter.drawPolygon(to_polygon(quad))
        painter.restore()
        for rings in self._gaps:
            hatching = QBrush(colors.warning, Qt.BrushStyle.BDiagPattern)
            draw_area(painter, view, list(map(view.to_screen, rings)), colors.warning, hatching)
        super().paint_contents(painter, colors)
        for world, color, fill in (
            (self._tagged, colors.home, colors.home),
            (self._missed, colors.warning, colors.ground),
        ):
            points = view.to_screen(world)
            painter.setPen(QPen(color, 1.5))
            painter.setBrush(fill)
            for x, y in points[spread_out(points, view, 2 * _DOT_PX)].tolist():
                painter.drawEllipse(round(x) - _DOT_PX, round(y) - _DOT_PX, 2 * _DOT_PX, 2 * _DOT_PX)


class GeotagPage(QWidget):
    plan_offered = Signal(object)

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._review: Review | None = None
        self.result: Result | None = None
        self._suggested = ""
        self.map = CoverageMap()
        self.pictures = QLineEdit(placeholderText="The folder from the camera's card")
        self.copies = QLineEdit(placeholderText="A new folder")
        self.pictures.textChanged.connect(self._suggest_copies)
        self.pair = QLineEdit(placeholderText="If asked for: photograph=event, as DSC0001.JPG=1")
        self.pair.setAccessibleName("Known pair")
        self.pictures.textChanged.connect(self.pair.clear)
        self.camera = QComboBox()
        self.tag_button = button("Tag the copies", self._tag, primary=True)
        self.gaps_button = button("Plan a flight over the gaps", self._offer_plan, "vector-polygon")
        self.progress = Activity(session)
        self.report = PlainLabel(wrap=True)

        side = Panel("Geotag photographs")
        side.setFixedWidth(_SIDE_PX)
        for label, box in (("Photographs", self.pictures), ("Tagged copies", self.copies)):
            box.setAccessibleName(label)
            side.body.addWidget(PlainLabel(label, "muted"))
            side.body.addLayout(row_of(box, self._browse_button(label, box)))
        self._legend = PlainLabel(
            "Each outline is a photograph's footprint. A filled dot is a tagged photograph, a ring is a camera event "
            "without one, and gaps are hatched.",
            "muted",
            wrap=True,
        )
        for label, field in (("Camera", self.camera), ("Known pair", self.pair)):
            side.body.addWidget(PlainLabel(label, "muted"))
            side.body.addWidget(field)
        for widget in (self.tag_button, self.progress):
            side.body.addWidget(widget)
        self.report.setAlignment(Qt.AlignmentFlag.AlignTop)
        report_area = QScrollArea(widgetResizable=True)
        report_area.setFrameShape(QFrame.Shape.NoFrame)
        report_area.setWidget(self.report)
        self.report.setAutoFillBackground(False)
        report_area.viewport().setAutoFillBackground(False)
        side.body.addWidget(report_area, 1)
        side.body.addWidget(self.gaps_button)
        side.body.addWidget(self._legend)
        row = QHBoxLayout(self)
        row.setContentsMargins(0, 0, 0, 0)
        row.addWidget(side)
        row.addWidget(self.map, 1)

    def show_review(self, review: Review) -> None:
        if review is not self._review:
            self._review, track = review, review.flight.track
            self.progress.cancel()
            self.pair.clear()
            self.progress.say("The originals are never changed.", "muted")
            self.map.set_track(track.values[:: len(track.values) // _TRACK_POINTS + 1, :2] if track else [])
            self._show_result(None)

    def showEvent(self, event: QShowEvent) -> None:
        chosen = self.camera.currentText()
        self.camera.clear()
        self.camera.addItem("As the photographs say")
        for name, camera in all_cameras().items():
            self.camera.addItem(camera.name, name)
        self.camera.setCurrentText(chosen)

    def _browse_button(self, title: str, box: QLineEdit) -> QWidget:
        return button("Choose…", lambda: pick_file(self, title, "", lambda path: box.setText(str(path)), folder=True))

    def _suggest_copies(self, pictures: str) -> None:
        if self.copies.text() in ("", self._suggested):
            self._suggested = str(Path(pictures, "geotagged")) if pictures else ""
            self.copies.setText(self._suggested)

    def _tag(self) -> None:
        if self._review is None or self.progress.is_busy:
            return
        if not (self.pictures.text() and self.copies.text()):
            self.progress.say("Choose the folder of photographs, and a folder for the copies.", "warning")
            return
        try:
            pair = parse_pair(self.pair.text())
        except EmberwingError as error:
            self.progress.say(str(error), "warning")
            return
        folders = (Path(box.text()).expanduser() for box in (self.pictures, self.copies))
        vehicle, camera = self._review.flight.log.vehicle, all_cameras().get(self.camera.currentData())
        self._show_result(None)
        job = Worker(geotag, self._review.path, *folders, vehicle and vehicle[0], camera, pair, name="Geotagging")
        self.progress.follow(job, self._show_result)

    def _show_result(self, result: Result | None) -> str:
        self.result = result
        headline, *details = result.summary if result else [""]
        self.report.setText("\n\n".join(details))
        self.gaps_button.setVisible(bool(result and result.gap_mission))
        self._legend.setVisible(result is not None)
        self.map.show_result(result)
        return headline

    def _offer_plan(self) -> None:
        if self.result:
            self.plan_offered.emit(self.result.gap_mission)
