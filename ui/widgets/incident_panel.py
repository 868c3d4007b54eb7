"""One incident, or the point that was just clicked in the video: where it is, and what can be done with it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QGuiApplication, QImage
from PySide6.QtWidgets import QComboBox, QLineEdit, QMessageBox, QSizePolicy, QVBoxLayout, QWidget

from app.fire.handover import accuracy_text, wind_text
from app.fire.incidents import Incident
from app.fire.notes import NAME_LIMIT, Click, Mark
from app.fire.placing import Pixel, Placement, click_on, place_clicks, place_next, snapshot
from app.maps.positions import position_texts
from app.maps.terrain.model import terrain_model
from app.scene.scene import Marker
from app.vehicle.ground import altitudes_for
from app.vehicle.state import VehicleState
from app.video.picture import Picture
from onboard.errors import EmberwingError
from onboard.geo.frames import GeoPoint
from ui.units import in_chosen_units
from ui.widgets.basics import ElidedLabel, Panel, PlainLabel, ask, button, row_of
from ui.widgets.incident_pictures import Thumbnail, qr_image

_PICTURE_PX = 112
_FORMATS = 4
_LARGEST_SHOWN_M = 300.0  # to show all of a larger area, the map would lose the flight
_REFINE_HINT = "Now click the same point in the video, from elsewhere."


class _Draft(NamedTuple):
    """A point that has been placed, and is not marked yet."""

    placement: Placement
    photograph: bytes
    state: VehicleState
    terrain_revision: int


class IncidentPanel(Panel):
    marked = Signal(object)
    """A Mark that is new, changed or removed."""
    report_asked = Signal()
    located = Signal(object)
    """The positions of what has just been opened or clicked, for the map to show."""

    def __init__(self) -> None:
        super().__init__(margin_px=6)
        self.body.setSpacing(3)
        self._incidents: Sequence[Incident] = ()
        self._draft: _Draft | None = None
        self._number: int | None = None
        self._awaited_mark: int | None = None
        self._message = "", ""
        self._shown: object = None
        self._pictured: tuple[bytes | None, GeoPoint | None] | None = None

        self.choice = QComboBox(sizeAdjustPolicy=QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.choice.setMaximumWidth(170)
        self.choice.activated.connect(lambda: self.open(self.choice.currentData()))
        self.heading, self.note = ElidedLabel(), PlainLabel(wrap=True)
        self.close_button = button("", self.dismiss, "close")
        self.close_button.setAccessibleName("Close")
        self.photograph, self.qr = Thumbnail("Photograph", "No photograph"), Thumbnail("QR code", is_code=True)
        self.photograph.setFixedSize(_PICTURE_PX * 4 // 3, _PICTURE_PX)
        self.qr.setFixedSize(_PICTURE_PX, _PICTURE_PX)
        self.positions = [button("", partial(self._copy, row), "content-copy") for row in range(_FORMATS)]
        self.name = QLineEdit(placeholderText="Name", maxLength=NAME_LIMIT)
        self.name.setMinimumWidth(60)
        self.name.editingFinished.connect(self._rename)
        self.mark_fire = button("Mark fire", partial(self._mark, True), primary=True)
        self.mark_point = button("Mark point", partial(self._mark, False))
        self.behind = button("Ground behind", self._take_ground)
        self.behind.setToolTip("Place it on the ground behind the obstacle")
        self.refine = button("Refine", lambda: self.say(_REFINE_HINT * self.refine.isChecked()))
        self.refine.setCheckable(True)
        self.remove = button("Remove", self._ask_to_remove)
        self.report = button("Report…", self.report_asked.emit)

        top = row_of(self.choice, self.heading, self.close_button)
        top.setStretch(1, 1)
        formats = QVBoxLayout()
        formats.setSpacing(2)
        for each in self.positions:
            each.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Expanding)
            each.setStyleSheet("text-align: left; padding: 0 6px")
            formats.addWidget(each)
        middle = row_of(self.photograph, self.qr)
        middle.insertLayout(1, formats, 1)
        self.details = QWidget()
        self.details.setLayout(middle)
        actions = self.mark_fire, self.mark_point, self.behind, self.refine, self.remove, self.report
        self.actions_row = row_of(self.name, *actions)
        self.actions_row.insertStretch(1)
        for each in (*actions, self.close_button):
            each.setStyleSheet("padding: 4px 8px")
        for widget in (*actions, *self.positions, self.close_button, self.choice):
            widget.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.body.addLayout(top)
        self.body.addWidget(self.details)
        self.body.addWidget(self.note)
        self.body.addLayout(self.actions_row)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
        self.hide()

    @property
    def incident(self) -> Incident | None:
        return next((each for each in self._incidents if each.number == self._number), None)

    @property
    def draft_markers(self) -> list[Marker]:
        place = self._draft and self._draft.placement.place
        return [Marker(place.point, "Clicked point", "note", outline=place.outline())] if place else []

    def show_incidents(self, incidents: Sequence[Incident]) -> None:
        """Call it on each refresh."""
        before, self._incidents = self.incident, incidents
        if awaited := next((each for each in incidents for mark in each.marks if mark.id == self._awaited_mark), None):
            self._number, self._awaited_mark, self._draft = awaited.number, None, None
        elif before and self.incident is None:
            # It has been joined to another, or removed.
            self._number = None
            self.hide()
        if (draft := self._draft) and draft.terrain_revision != terrain_model().revision:
            self._place_again(draft, draft.placement.clicks)
        self._refresh()

    def open(self, number: int | None = None) -> None:
        """Without a number: the newest incident that waits to be acknowledged, or else the newest."""
        newest = max(self._incidents, key=lambda each: (not each.acknowledged, each.number), default=None)
        chosen = next((each for each in self._incidents if each.number == number), newest)
        if chosen is not None:
            self._begin(chosen.number, None)
            is_vague = (chosen.uncertainty_m or 0) > _LARGEST_SHOWN_M
            self.located.emit([chosen.position] if is_vague else chosen.outline)

    def dismiss(self) -> None:
        for question in self.findChildren(QMessageBox):  # It must not be answered for another flight.
            question.close()
        self._begin(None, None)

    def say(self, text: str, tone: str = "") -> None:
        self._message = text, tone
        self._refresh()

    def take_click(self, picture: Picture, pixel: Pixel, state: VehicleState, unix_s: float) -> None:
        incident, earlier = self.incident, self._draft.placement.clicks if self._draft else ()
        mark = incident.marks[0] if incident and incident.marks and self.refine.isChecked() else None
        try:
            click, altitudes = click_on(picture, pixel, unix_s), altitudes_for(state)
            if self.refine.isChecked():
                placement = place_clicks([*(mark.clicks if mark else earlier), click], altitudes)
            else:
                placement = place_next(earlier, click, altitudes)
        except EmberwingError as error:
            self.show()
            self.say(str(error), "warning")
            return
        photograph = snapshot(picture, pixel)
        if mark:
            self.refine.setChecked(False)
            self.say(placement.text)
            self.marked.emit(replace(mark, place=placement.place, clicks=placement.clicks, photograph=photograph))
        else:
            self._begin(None, _Draft(placement, photograph, state, terrain_model().revision))
            self.located.emit([placement.place.point])

    def _begin(self, number: int | None, draft: _Draft | None) -> None:
        if not (draft and self._draft):
            self.name.clearFocus()  # A name that was typed goes to the incident that it was typed for.
            self.name.setText("")
        self._number, self._draft, self._awaited_mark, self._message, self._shown = number, draft, None, ("", ""), None
        self.refine.setChecked(False)
        self.setVisible(number is not None or draft is not None)
        self._refresh()

    def _place_again(self, draft: _Draft, clicks: Sequence[Click]) -> None:
        self._draft = draft = draft._replace(terrain_revision=terrain_model().revision)
        try:
            self._draft = draft._replace(placement=place_clicks(clicks, altitudes_for(draft.state)))
        except EmberwingError as error:
            self.say(str(error), "warning")

    def _take_ground(self) -> None:
        if draft := self._draft:
            self._place_again(draft, [click._replace(range_m=0.0) for click in draft.placement.clicks])
            self._refresh()

    def _mark(self, is_fire: bool) -> None:
        if (draft := self._draft) and self._awaited_mark is None:
            place, clicks, _ = draft.placement
            mark = Mark(place, is_fire, self.name.text().strip(), draft.photograph, clicks=clicks)
            self._awaited_mark = mark.id
            self.name.clearFocus()
            self.marked.emit(mark)

    def mark_failed(self, reason: str) -> None:
        self._awaited_mark = None
        self.say(reason, "warning")

    def _rename(self) -> None:
        incident, name = self.incident, self.name.text().strip()
        if incident and incident.marks and self.name.isModified() and name != incident.marks[0].name:
            self.name.setModified(False)
            self.marked.emit(replace(incident.marks[0], name=name))

    def _ask_to_remove(self) -> None:
        if incident := self.incident:
            question = f"Remove your mark of {incident.name}, with its snapshot?"
            ask(self, question, "Remove", partial(self._remove, incident))

    def _remove(self, incident: Incident) -> None:
        for mark in incident.marks:
            self.marked.emit(mark.removal())

    def _copy(self, row: int) -> None:
        QGuiApplication.clipboard().setText(text := self.positions[row].text())
        self.say(f"Copied {text}", "good")

    def _refresh(self) -> None:
        incident, draft = self.incident, self._draft
        names = [(each.number, each.name) for each in self._incidents]
        shown = incident, draft and draft.placement, names, self._message, in_chosen_units("1 m")
        if self.isHidden() or shown == self._shown:
            return
        self._shown = shown
        if names != [(self.choice.itemData(row), self.choice.itemText(row)) for row in range(self.choice.count())]:
            self.choice.clear()
            for number, name in names:
                self.choice.addItem(name, number)
        self.choice.setCurrentIndex(self.choice.findData(self._number))
        is_marked = bool(incident and incident.marks)
        for widget, is_shown in (
            (self.choice, incident),
            (self.name, draft or is_marked),
            (self.mark_fire, draft),
            (self.mark_point, draft),
            (self.behind, draft and draft.placement.is_on_obstacle),
            (self.refine, draft or is_marked),
            (self.remove, is_marked),
            (self.report, incident),
        ):
            widget.setVisible(bool(is_shown))
        if incident:
            if incident.marks and not self.name.isModified():
                self.name.setText(incident.marks[0].name)
            heading = f"{incident.evidence.capitalize()}."
            heading += f" Within {incident.place.major_m:.0f} m." if incident.place else ""
            wind = f" The wind was {wind_text(incident.wind_mps)}." * (incident.wind_mps is not None)
            self._show_words(heading, "danger" * (not incident.acknowledged), accuracy_text(incident) + wind)
            self._show_place(incident.photograph, incident.position)
        elif draft:
            heading = f"The point that you clicked is within {draft.placement.place.major_m:.0f} m of here."
            self._show_words(heading, "", draft.placement.text)
            self._show_place(draft.photograph, draft.placement.place.point)
        else:
            self._show_words("That point cannot be placed.", "", "")
            self._show_place(None, None)

    def _show_words(self, heading: str, tone: str, note: str) -> None:
        message, message_tone = self._message
        self.heading.show_text(in_chosen_units(heading), tone)
        self.note.show_text(in_chosen_units(message or note), message_tone if message else "muted")

    def _show_place(self, photograph: bytes | None, position: GeoPoint | None) -> None:
        if (photograph, position) == self._pictured:
            return
        self._pictured = photograph, position
        self.photograph.show_image(QImage.fromData(photograph or b""))
        self.qr.show_image(qr_image(position) if position else QImage())
        texts = list(position_texts(position).items()) if position else []
        for row, each in enumerate(self.positions):
            label, text = texts[row] if row < len(texts) else ("", "")
            each.setVisible(bool(text))
            each.setText(text)
            each.setToolTip(f"{label}. Click to copy it.")
