"""The aircraft at the cursor: video, instruments, map, fire readings and the operator's last command."""

import bisect
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import QRectF, Qt, Signal
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QVBoxLayout, QWidget

from app.fire.status import FIRE_SEEN
from app.logs.analysis.events import Event
from app.logs.analysis.logged_flight import metres_from_start
from app.logs.replay.playback import Moment
from app.logs.replay.video import Clip, LogVideo
from app.logs.review import Review
from app.scene.replay import at_moment, whole_flight
from app.scene.scene import Scene
from app.video.picture import Picture
from onboard.errors import EmberwingError
from onboard.geo.frames import GeoPoint, LocalFrame
from ui.logs.playhead import Playhead
from ui.session import Session
from ui.theme import colors
from ui.units import units
from ui.widgets.basics import ElidedLabel, tell
from ui.widgets.map import MapView
from ui.widgets.map.view_3d import View3D
from ui.widgets.painting import draw_text
from ui.widgets.video import VideoView

_BANNER_PX = 22


class _ReplayFrame(QWidget):
    """Sets the recorded picture and instruments apart from a live aircraft's."""

    def __init__(self, video: VideoView) -> None:
        super().__init__()
        column = QVBoxLayout(self)
        column.setContentsMargins(3, _BANNER_PX, 3, 3)
        column.addWidget(video)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), colors().accent)
            banner = QRectF(0, 0, self.width(), _BANNER_PX)
            draw_text(painter, banner, "REPLAY OF A LOG · NOT LIVE", colors().on_accent, 12, bold=True)


class Cockpit(QWidget):
    incident_chosen = Signal(int)
    _decoded = Signal()

    def __init__(self, session: Session, playhead: Playhead) -> None:
        super().__init__()
        self._session, self._playhead = session, playhead
        self._review: Review | None = None
        self._commands: list[Event] = []
        self.moment: Moment | None = None
        # The video belongs to this one thread, so a seek never holds up the window.
        self._decoder = ThreadPoolExecutor(1)
        self._log_video: LogVideo | None = None
        self._decoding: Future[Picture | None] | None = None
        self._decoding_s: float | None = None

        self.video = VideoView()
        self.video.remember_choice(session)
        self.map = MapView()
        self.view_3d, self._flight = View3D(self.map), Scene()
        self.status, self.jetson, self.fire, self.command = labels = [ElidedLabel() for _ in range(4)]
        self.setMinimumWidth(280)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(4)
        column.addWidget(_ReplayFrame(self.video), 5)
        for label in labels:
            column.addWidget(label)
        column.addWidget(self.map, 5)
        self._decoded.connect(self._show_decoded, Qt.ConnectionType.QueuedConnection)
        playhead.moved.connect(self._show_time)
        self.map.clicked.connect(self._seek_to_place)

    def show_review(self, review: Review) -> None:
        self._review, self._commands = review, [event for event in review.events if event.kind == "operator"]
        self.command.setVisible(bool(self._commands))
        self.jetson.setVisible(review.replay.has_jetson)
        self.fire.setVisible(review.presets["Fire"] != [] or bool(review.flight.incidents))
        self.video.show_picture(None)
        self._flight = whole_flight(review)
        self.map.set_aircraft(None)
        self.map.set_home(None)
        self.map.set_plan(replace(self._flight.plan, home=None))
        self.map.set_track(self._flight.track.points[:, :2])
        self.map.fit()
        if self._log_video:
            self._decoder.submit(self._log_video.close)
        self._log_video, self._decoding = LogVideo(review.flight.log), None
        adding = self._decoder.submit(self._log_video.add_beside, review.path)
        self._session.watch_future(adding, self._tell_first, partial(tell, self))

    def _tell_first(self, problems: list[EmberwingError]) -> None:
        if problems:
            tell(self, str(problems[0]))

    def add_video(self, path: Path) -> None:
        def show(clip: Clip) -> None:
            outside = not clip.span.start_s <= self._playhead.time_s <= clip.span.end_s
            self._playhead.seek(clip.span.start_s if outside else self._playhead.time_s)

        if self._log_video:
            self._session.watch_future(self._decoder.submit(self._log_video.add, path), show, partial(tell, self))

    def shut_down(self) -> None:
        if self._log_video:
            self._decoder.submit(self._log_video.close)
        self._log_video = None
        self._decoder.shutdown()

    def _show_time(self, time_s: float) -> None:
        review = self._review
        if review is None:
            return
        self.moment = moment = review.replay.at(time_s)
        state = moment.state
        self.video.show_state(state, time_s)
        self._decode()
        self.status.setText(_status_text(moment))
        self.jetson.setText(f"Jetson: {moment.avoidance.label(time_s)}")
        self.fire.show_text(_fire_text(moment), "danger" * (moment.fire.label(time_s) in ("alarm", FIRE_SEEN)))
        latest = bisect.bisect_right(self._commands, time_s, key=lambda event: event.time_s) - 1
        command = self._commands[latest] if latest >= 0 else None
        self.command.setText(
            f"Operator at {command.time_s:.0f} s: {command.text}" if command else "Operator: nothing yet"
        )

        scene = at_moment(self._flight, review, moment)
        self.map.show_scene(scene)
        self.view_3d.show_scene(scene)
        number = review.current_item
        flown = int(number.held_at(time_s)) if number and time_s >= number.time_s[0] else None
        self.map.set_current_item(next((at for at, step in enumerate(review.mission, 1) if step.number == flown), None))

    def _decode(self) -> None:
        """One picture at a time; the next is for wherever the cursor is by then."""
        if self._log_video and self._decoding is None:
            self._decoding_s = self._playhead.time_s
            self._decoding = self._decoder.submit(self._log_video.picture_at, self._decoding_s)
            self._decoding.add_done_callback(lambda _: self._decoded.emit())

    def _show_decoded(self) -> None:
        if self._decoding is None or not self._decoding.done():
            return
        done, self._decoding = self._decoding, None
        note = "No video at this time" if self._log_video and self._log_video.clips else ""
        self.video.show_picture(done.result(), note=note)
        if self._decoding_s != self._playhead.time_s:
            self._decode()

    def _seek_to_place(self, place: GeoPoint) -> None:
        point, incidents = self.map.viewport.point(place), self.moment.fire.incidents if self.moment else ()
        if hit := next((each for each in incidents if self.map.is_on(each.position, point)), None):
            self.incident_chosen.emit(hit.number)
        elif self._review and (track := self._review.flight.track):
            offsets_m = metres_from_start(track) - LocalFrame(GeoPoint(*track.values[0, :2])).to_north_east(place)
            self._playhead.seek(float(track.time_s[(offsets_m**2).sum(axis=1).argmin()]))


def _status_text(moment: Moment) -> str:
    parts = ["was armed" if moment.armed else "was disarmed", moment.mode]
    gps, battery = moment.state.gps, moment.state.battery
    if gps and gps.is_fresh(moment.time_s):
        parts.append(f"GPS {gps.value.satellites}" if gps.value.fix_type >= 3 else "no GPS fix")
    if battery and battery.is_fresh(moment.time_s) and battery.value.voltage_v:
        parts.append(f"{battery.value.voltage_v:.1f} V")
    return " · ".join(filter(None, parts))


def _fire_text(moment: Moment) -> str:
    text, report = f"Fire: {moment.fire.headline(moment.time_s).replace(':', ',')}", moment.fire.report
    if report is None or moment.fire.lost(moment.time_s):
        return text
    air = "" if report.temperature_c is None else f" · {units().temperature.text(report.temperature_c, 1)}"
    if moment.fire.explanation(moment.time_s):
        text += " · the gas has passed" if moment.fire.unacknowledged else " · no gas yet"
    return f"{text} · gas risk {report.risk:.0%} · {report.mq3_adc}/{report.mq8_adc}{air}"
