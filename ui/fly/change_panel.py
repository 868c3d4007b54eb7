"""A change of course: chosen on the map or in this panel, previewed, checked, and confirmed by a hold."""

import dataclasses
import time
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QCheckBox, QComboBox, QSpinBox, QWidget

from app.mission.changes import (
    LIMITS,
    FireOrbit,
    GoTo,
    Orbit,
    Rejoin,
    Request,
    SetHeight,
    SetSpeed,
    Skip,
    TakeOff,
    safe_height_m,
    safe_radius_m,
)
from app.mission.diversion import own_count
from app.operations.flight_data import current_item
from app.operations.station import Drone
from app.vehicle.ground import altitudes_for
from onboard.errors import EmberwingError, describe
from onboard.geo.frames import GeoPoint
from onboard.geo.place import Place
from ui.session import Session
from ui.units import in_chosen_units
from ui.widgets.basics import Panel, PlainLabel, button, row_of
from ui.widgets.hold_button import HoldButton
from ui.widgets.measure_box import MeasureBox

if TYPE_CHECKING:
    from app.operations.change_review import Change

HOLD_MS = 800
_IN_THE_AIR: dict[str, type[Request]] = {
    "Go to a point": GoTo,
    "Orbit a point": Orbit,
    "Change height": SetHeight,
    "Change speed": SetSpeed,
    "Skip to an item": Skip,
    "Back to the mission": Rejoin,
}
_ON_THE_GROUND: dict[str, type[Request]] = {
    "Take off and hover": TakeOff,
    "Continue the mission": Rejoin,
    "Start from an item": Skip,
}
_CAPTIONS = {"height_m": "Height", "speed_mps": "Speed", "radius_m": "Radius", "turns": "Turns", "number": "Item"}
_CHECK_EVERY_S = 1.0
_TAKE_OFF_M, _RADIUS_M, _SPEED_MPS = 10.0, 20.0, 5.0


class ChangePanel(Panel):
    confirmed = Signal(object, object)
    """The Drone, and the Change that the operator has seen."""
    previewed = Signal(object)
    """A Change, or None."""

    def __init__(self, session: Session) -> None:
        super().__init__(margin_px=8)
        self._session, self._vehicle = session, session.vehicle
        self._is_airborne = False
        self._position: GeoPoint | None = None
        self._fire: dict[str, object] = {}
        self.change: Change | None = None
        self._checker = ThreadPoolExecutor(1)
        self._checking: tuple[Request, Future[Change]] | None = None
        self._checked_s = 0.0
        self._offered: object = None
        self.kind = QComboBox()
        self.measures = {name: MeasureBox(*LIMITS[name][1:]) for name in ("height_m", "speed_mps", "radius_m")}
        self.counts = {"turns": QSpinBox(minimum=1, maximum=int(LIMITS["turns"][3])), "number": QSpinBox(minimum=1)}
        self._captions = {name: PlainLabel(caption, "muted") for name, caption in _CAPTIONS.items()}
        self.summary, self.findings = PlainLabel(wrap=True), PlainLabel(wrap=True)
        self.anyway = QCheckBox("Fly in spite of this")
        self.go = HoldButton("Fly", HOLD_MS)
        self.go.setFixedSize(130, 40)
        self.cancel = button("Cancel", self.dismiss)
        self.cancel.setFixedHeight(40)
        self.go.held.connect(self._confirm)
        self.kind.currentIndexChanged.connect(self._show_fields)
        for box in self.measures.values():
            session.units_changed.connect(box.follow_units)

        fields = (widget for name, field in self._fields.items() for widget in (self._captions[name], field))
        foot = row_of(self.kind, self.anyway, stretch=True)
        foot.addWidget(self.cancel)
        foot.addWidget(self.go)
        self.body.addLayout(row_of(*fields, stretch=True))
        self.body.addWidget(self.summary)
        self.body.addWidget(self.findings)
        self.body.addLayout(foot)
        # It lies on the map, and a click on it is no click on the map.
        self.setAttribute(Qt.WidgetAttribute.WA_NoMousePropagation)
        self.hide()

    @property
    def _fields(self) -> dict[str, QWidget]:
        return {**self.measures, **self.counts}

    def offer(self, kind: type[Request] | None = None, number: int | None = None) -> None:
        """Opens the panel, with the aircraft's present figures."""
        vehicle = self._vehicle = self._session.vehicle
        self._is_airborne, held = vehicle.state.is_airborne(vehicle.now_s), vehicle.mission.held
        kinds, position = _IN_THE_AIR if self._is_airborne else _ON_THE_GROUND, vehicle.state.position
        here = position.value if position and self._is_airborne else None
        self.measures["height_m"].show_metric(round(here.height_m) if here else _TAKE_OFF_M)
        self.measures["speed_mps"].show_metric(max(round(here.ground_speed_mps) if here else 0, _SPEED_MPS))
        self.measures["radius_m"].show_metric(_RADIUS_M)
        self.counts["number"].setMaximum(max(own_count(held.items) if held else 1, 1))
        self.counts["number"].setValue(number or (current_item(vehicle) or 0) + 1)
        # A check that is left over may be minutes old, or of another aircraft.
        self._position = self._checking = None
        self.kind.clear()
        for text, each in kinds.items():
            self.kind.addItem(text, each)
        self.kind.setCurrentIndex(max(self.kind.findData(kind), 0))
        self._show_change(None, "")
        self.show()
        self.refresh()

    def offer_fire_orbit(self, fire: Place, wind_mps: complex | None) -> None:
        self.offer()
        if self._is_airborne and (position := self._vehicle.state.position):
            radius_m, self._fire = safe_radius_m(fire), {"fire": fire, "wind_mps": wind_mps}
            altitudes = altitudes_for(self._vehicle.state)
            self.measures["height_m"].show_metric(safe_height_m(fire, radius_m, position.value.height_m, altitudes))
            self.measures["radius_m"].show_metric(radius_m)
            self.measures["speed_mps"].show_metric(_SPEED_MPS)
            self.counts["turns"].setValue(1)
            self.kind.addItem(FireOrbit.name, FireOrbit)
            self.kind.setCurrentIndex(self.kind.count() - 1)
            self._show_change(None, "")
            self.refresh()

    def confirm_fire_orbit(self) -> bool:
        """For a hold elsewhere. What the checks object to can be accepted only in this panel."""
        change = self.change
        if change and isinstance(change.request, FireOrbit) and not change.objections and self.go.isEnabled():
            self._confirm()
        return self.isHidden()

    @property
    def wants_a_point(self) -> bool:
        return self.isVisible() and self.kind.currentData() in (GoTo, Orbit)

    def take_click(self, position: GeoPoint, number: int | None) -> None:
        """`number` is that of a waypoint under the click."""
        vehicle, kind = self._session.vehicle, self.kind.currentData() if self.isVisible() else None
        if number and kind is Skip:
            self.counts["number"].setValue(number)
        elif not (vehicle.is_alive and vehicle.state.is_airborne(vehicle.now_s)):
            return
        elif number and kind is None:
            self.offer(Skip, number)
        else:
            if kind not in (GoTo, Orbit):
                self.offer(GoTo)
            self._position = position
        self.refresh()

    def dismiss(self) -> None:
        self.hide()
        self._show_change(None, "")

    def shut_down(self) -> None:
        self._checker.shutdown(cancel_futures=True)

    def refresh(self) -> None:
        vehicle = self._session.vehicle
        is_airborne = vehicle.state.is_airborne(vehicle.now_s)
        if self.isVisible() and (vehicle is not self._vehicle or is_airborne != self._is_airborne):
            self.dismiss()
        if not self.isVisible():
            self._offer_to_continue(vehicle)
            return
        try:
            request = self._request()
        except EmberwingError as error:
            self._show_change(None, str(error))
            return
        if self.change and self.change.request != request:
            self._show_change(None, "Checking…")
        self._keep_checked(vehicle, request)
        is_accepted = self.change is not None and (not self.change.objections or self.anyway.isChecked())
        self.go.hint = "hold" if vehicle.state.is_armed else "arm first"
        self.go.setEnabled(is_accepted and vehicle.is_alive and vehicle.state.is_armed)
        self.go.update()

    def _offer_to_continue(self, vehicle: Drone) -> None:
        """Once for each unfinished flight, and before the motors run. After a fall, the map must show where to look."""
        is_ready = vehicle.is_alive and not vehicle.state.is_armed and vehicle.trip.has_landed
        if is_ready and (held := vehicle.mission.held):
            left = vehicle.progress.of(held.items)
            if left and left.has_work_left and (vehicle, left) != self._offered:
                self._offered = vehicle, left
                self.offer(Rejoin)

    def _request(self) -> Request:
        kind: type[Request] = self.kind.currentData()
        values: dict[str, Any] = {name: box.metric_value for name, box in self.measures.items()}
        values |= {name: box.value() for name, box in self.counts.items()} | {"position": self._position} | self._fire
        if kind in (GoTo, Orbit) and self._position is None:
            raise EmberwingError("Click the point on the map.")
        return kind(**{field.name: values[field.name] for field in dataclasses.fields(kind)})

    def _keep_checked(self, vehicle: Drone, request: Request) -> None:
        """The aircraft flies on meanwhile, so the check is repeated."""
        if self._checking and self._checking[1].done():
            (checked, future), self._checking, self._checked_s = self._checking, None, time.monotonic()
            if checked != request:
                self._checked_s = 0.0
            elif error := future.exception():
                self._show_change(None, describe(error))
            else:
                self._show_change(future.result(), future.result().route.summary)
        is_due = time.monotonic() - self._checked_s > _CHECK_EVERY_S or self.summary.text() in ("", "Checking…")
        if self._checking is None and is_due:
            self._checking = request, self._checker.submit(_review, vehicle, request)

    def _show_fields(self) -> None:
        kind = self.kind.currentData()
        used = {field.name for field in dataclasses.fields(kind)} if kind else set()
        for name, field in self._fields.items():
            field.setVisible(name in used)
            self._captions[name].setVisible(name in used)

    def _show_change(self, change: "Change | None", words: str) -> None:
        if _kinds(change) != _kinds(self.change):
            self.anyway.setChecked(False)
        self.change = change
        self.summary.setText(in_chosen_units(words))
        found = sorted(change.findings, key=lambda each: not each.is_error) if change else []
        # One of each kind first, since each kind that is shown can be accepted.
        lines = [f"▲ {each}" for each in {each.check: each for each in reversed(found)}.values()][::-1]
        lines += [f"There are {len(found)} findings in all."] * (len(found) > len(lines))
        lines += [change.note or "The checks find nothing."] if change and (change.note or not found) else []
        self.findings.show_text(in_chosen_units("\n".join(lines)), "caution" if found else "muted")
        self.findings.setMargin(4 if found else 0)
        self.anyway.setVisible(bool(_kinds(change)))
        if change is None:
            self.go.setEnabled(False)
        self.previewed.emit(change)

    def _confirm(self) -> None:
        change = self.change
        if change and self._vehicle is self._session.vehicle and change.request == self._request():
            self.dismiss()
            self.confirmed.emit(self._vehicle, change)


def _review(vehicle: Drone, request: Request) -> "Change":
    from app.operations.change_review import review_change

    return review_change(vehicle, request)


def _kinds(change: "Change | None") -> set[str]:
    return {finding.check for finding in change.objections} if change else set()
