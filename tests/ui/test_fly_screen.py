import contextlib
from itertools import combinations

import numpy as np
import pytest
from PySide6.QtCore import QPointF, QRectF, Qt, QUrl
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QPushButton

from app.mission.known import KnownPlans
from app.mission.plan import Plan
from onboard.dialect import Address, mav
from onboard.geo.frames import GeoPoint, LocalFrame
from onboard.link.frames import Encoder, decode
from onboard.link.missions.items import Part, waypoint
from onboard.video.overlay import Overlay
from onboard.video.sender import VideoSender
from tests.support.gestures import click, hold
from ui.shell.link_dialog import LinkDialog
from ui.shell.manual import Manual
from ui.widgets.basics import ask
from ui.widgets.map.symbols import Caption, place_captions

FIELD = LocalFrame(GeoPoint(47, 8))


def fly_past(station, system, north_m, percent=80):
    for message in (
        mav.MAVLink_heartbeat_message(2, 3, 129, 3, 4, 3),
        mav.MAVLink_global_position_int_message(0, *FIELD.to_geo(north_m, 0).to_e7(), 0, 20_000, 0, 0, 0, 0),
        mav.MAVLink_sys_status_message(0, 0, 0, 0, 12_000, 100, percent, 0, 0, 0, 0, 0, 0),
    ):
        station.receive(Encoder(Address(system, 1)).encode(message), station.link.now_s)


@pytest.fixture
def fly(window):
    return window.screens["Fly"]


def test_the_first_launch_offers_a_link_a_log_and_the_manual(window, fly, qtbot):
    assert fly.welcome.isVisible() and not (fly.video.isVisible() or fly.radar.isVisible() or fly.fire.isVisible())
    window.activateWindow()
    qtbot.waitUntil(window.isActiveWindow)
    QTest.keyClick(window.windowHandle(), Qt.Key.Key_F1)
    assert "Preflight" in window.findChild(Manual).text.toPlainText()
    click(qtbot, fly.welcome.connect_button)
    assert window.findChild(LinkDialog).isVisible()
    click(qtbot, fly.welcome.log_button)
    qtbot.waitUntil(lambda: "Logs" in window.screens, timeout=60_000)


def test_a_link_in_the_manual_leads_to_its_heading(window):
    manual = window.show_manual()
    manual.text.setSource(QUrl("operating.md#several-aircraft"))
    assert manual.text.textCursor().block().text() == "Several aircraft"
    assert 0 <= manual.text.cursorRect().top() < 100 and manual.pages.currentItem().text() == "Operating"


def test_every_aircraft_is_drawn_and_sounds_by_name_and_one_click_selects(window, fly, qtbot):
    station = window.session.station
    for north_m in (0, 10):
        fly_past(station, 1, north_m)
        fly_past(station, 2, 48 + north_m, percent=9)
    station.step(2.0)
    qtbot.waitUntil(lambda: len(fly.fleet.buttons) == len(fly.map.others) == 2)
    assert "choose" in window.kill_button.hint
    assert "Vehicle 2: Battery critical" in [alert.spoken for alert in station.alerts.standing]
    assert [len(each.trip.track) for each in station.vehicles.values()] == [2, 2]

    click(qtbot, fly.fleet.buttons[station.vehicles[1]])
    station.step(2.1)
    qtbot.waitUntil(lambda: window.kill_button.text() == "KILL VEHICLE 1" and len(fly.map.others) == 1)
    place = fly.map.viewport.point(FIELD.to_geo(58, 0)).toPoint()
    qtbot.mouseClick(fly.map, Qt.MouseButton.LeftButton, pos=place)
    station.step(2.2)
    qtbot.waitUntil(lambda: window.strip.chips[0].text == "Vehicle 2")


def test_among_several_aircraft_a_camera_is_shown_only_for_the_one_that_it_is_given_to(window, fly, qtbot):
    session, station = window.session, window.session.station
    fly_past(station, 1, 0)
    fly_past(station, 2, 48)
    station.select_now(2)
    session.open_video("udp://127.0.0.1:0")
    with contextlib.closing(VideoSender(session.video.source.url)) as camera:

        def while_filming(condition):
            image = np.zeros((48, 64, 3), np.uint8)
            qtbot.waitUntil(lambda: camera.send(image, Overlay()) or condition(), timeout=30_000)

        while_filming(lambda: "If that is Vehicle 2" in fly.video.note and fly.video.picture is None)
        dialog = window.show_link_dialog()
        dialog.video.setText("udp://127.0.0.1:0")
        click(qtbot, dialog.video_button)
        while_filming(lambda: fly.video.picture is not None)
        station.select_now(1)
        while_filming(lambda: "No video arrives from Vehicle 1" in fly.video.note and fly.video.picture is None)


def test_without_video_the_map_gets_most_of_the_room(window, fly, qtbot):
    fly_past(window.session.station, 1, 0)
    qtbot.waitUntil(lambda: fly.video.isVisible() and fly.map.width() > 1.7 * fly.video.width())
    click(qtbot, fly.swap_button)
    qtbot.waitUntil(lambda: fly.map.width() > 1.7 * fly.video.width())


def test_the_names_of_neighbours_cover_neither_them_nor_each_other():
    captions = [Caption(QPointF(*at), 12, "Vehicle") for at in ((200, 200), (160, 205), (202, 198), (395, 50))]
    room = QRectF(0, 0, 400, 400)
    places = place_captions(captions, [90] * 4, room, [])
    assert all(map(room.contains, places)) and not any(a.intersects(b) for a, b in combinations(places, 2))
    assert not any(place.contains(each.at) for place in places for each in captions)


def test_a_fires_caption_leaves_an_obstacles_label_readable():
    label = QRectF(220, 140, 50, 18)
    (place,) = place_captions([Caption(QPointF(200, 150), 9, "Fire 1")], [90], QRectF(0, 0, 400, 300), [label])
    assert not place.intersects(label)


def test_fit_holds_while_the_aircraft_flies_on_and_its_position_can_be_copied(window, fly, qtbot):
    station, view = window.session.station, fly.map
    fly_past(station, 1, 0)
    station.step(2.0)
    station.vehicle.mission.held = Plan((waypoint(FIELD.to_geo(0, 0), 20), waypoint(FIELD.to_geo(3000, 0), 20)))
    qtbot.waitUntil(view.controls.follow_button.isChecked)
    click(qtbot, view.controls.fit_button)
    fly_past(station, 1, 5)
    view.refresh()
    assert view.rect().contains(view.viewport.point(FIELD.to_geo(3000, 0)).toPoint())
    click(qtbot, fly.readouts.position)
    assert QApplication.clipboard().text() == "47.000045, 8.000000"


def test_the_question_about_an_unsaved_plan_can_save_it(window, qtbot, tmp_path):
    screen = window.show_screen("Plan")
    screen.editor.apply(lambda _: Plan((waypoint(FIELD.origin, 20),)))
    screen.editor.path = tmp_path / "kept.plan"
    screen.files.new()
    click(qtbot, screen.findChild(QPushButton, "save"))
    assert '"command": 16' in (tmp_path / "kept.plan").read_text() and screen.editor.plan.is_empty


def test_two_aircraft_with_one_id_on_two_links_have_their_own_names_alarms_and_kills(window, fly, qtbot):
    first, second = window.session.station, window.session.stations.add()
    for station, percent in ((first, 80), (second, 9)):
        fly_past(station, 1, percent, percent)
        station.step(2.0)
    qtbot.waitUntil(lambda: "Vehicle 1B: Battery critical" in window.status_line.label.text())
    qtbot.waitUntil(lambda: len(fly.fleet.buttons) == 2 and fly.map.others == [second.vehicle])
    assert window.kill_button.text() == "KILL VEHICLE 1"
    click(qtbot, fly.fleet.buttons[second.vehicle])
    hold(qtbot, window.kill_button)
    assert [each.is_killing for each in (first, second)] == [False, True] and "Vehicle 1B" in window.kill_button.hint
    dialog = window.show_link_dialog()
    click(qtbot, dialog.remove_button)
    click(qtbot, dialog.findChild(QPushButton, "yes"))
    assert window.session.vehicles == [first.vehicle] == [window.session.vehicle]


def test_an_aircraft_that_was_never_selected_has_its_known_plan_drawn_if_it_reports_as_many_items(window, fly):
    station, route = window.session.station, [waypoint(FIELD.to_geo(north_m, 0), 20) for north_m in (100, 200)]
    for system, total in ((1, 2), (2, 3)):
        KnownPlans().remember(system, {Part.MISSION: route})
        fly_past(station, system, 0)
        current = mav.MAVLink_mission_current_message(1, total)
        station.receive(Encoder(Address(system, 1)).encode(current), station.link.now_s)
    sent = [decode(frame).get_type() for frame in station.step(6.0)]
    fly.map.refresh()
    assert [len(fly.map.route_of(each)) for each in station.vehicles.values()] == [2, 0]
    assert set(sent) <= {"HEARTBEAT"}


def test_a_change_of_theme_reaches_hidden_screens_and_open_dialogs(window, fly, qtbot):
    window.show_screen("Params")
    parts = fly, window.screens["Params"], window.show_link_dialog(), window.status_line
    dark = fly.styleSheet()
    assert dark and {each.styleSheet() for each in parts} == {dark}
    assert all(each.icon().isNull() for each in ask(window, "Close?", "Yes", print).buttons())
    window.session.toggle_theme()
    qtbot.waitUntil(lambda: all(each.styleSheet() not in ("", dark) for each in parts))
    window.session.toggle_theme()
