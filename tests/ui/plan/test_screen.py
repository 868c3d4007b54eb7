import json
import subprocess
import sys

import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QContextMenuEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QLineEdit, QMenu, QMessageBox

from app.mission.files import open_plan, save_plan
from app.mission.patterns.cameras import parse_camera
from onboard.link.missions.items import MissionItem
from tests.conftest import ROOT
from tests.support.gestures import click
from tests.support.log_samples import recorded_flight
from tests.support.plan_gestures import Hands
from tests.support.plan_rig import session_on
from tests.support.plans import ZONES, at, flight, held_exactly, jump, metres, scattered
from tests.support.rig import Rig
from ui.plan.screen import PlanScreen
from ui.widgets.map import Marker

SQUARE = ((100, 0), (100, 100), (0, 100))


@pytest.fixture
def open_screen(qtbot):
    screens = []

    def make(session, plan=None):
        screen = PlanScreen(session)
        screens.append(screen)
        screen.resize(1280, 680)
        screen.show()
        qtbot.waitExposed(screen)
        if plan is not None:
            screen.editor.load(plan, None)
        screen.map.centre_on(at(50, 50), 17.5)
        return Hands(screen)

    yield make
    for screen in screens:
        screen.shut_down()
        screen.deleteLater()


def places(plan):
    return [tuple(round(value / 10) * 10 for value in metres(item)) for item in plan.items if item.has_position]


def findings(hands):
    hands.screen.editor.analyse()
    return [hands.screen.findings.list.item(row).text() for row in range(hands.screen.findings.list.count())]


def test_click_drag_insert_reorder_undo_and_redo(session, open_screen, qtbot):
    hands = open_screen(session)
    hands.click((0, 0), *SQUARE)
    assert [item.command for item in hands.plan.items] == [22, 16, 16, 16, 20]
    qtbot.waitUntil(
        lambda: "5 items" in hands.screen.summary.text() and 395 < hands.screen.editor.flight.distance_m < 405
    )
    history = [hands.plan]
    hands.drag((100, 100), (120, 140))
    assert places(hands.plan) == [(0, 0), (100, 0), (120, 140), (0, 100)]
    history.append(hands.plan)
    hands.drag((50, 0), (50, -40))
    history.append(hands.plan)
    hands.click((105, 35))
    assert places(hands.plan)[1:5] == [(50, -40), (100, 0), pytest.approx((105, 35), abs=5), (120, 140)]
    history.append(hands.plan)
    hands.press("Move up")
    assert places(hands.plan)[3] == (100, 0)
    final = hands.plan
    for earlier in reversed(history):
        hands.press("Undo")
        assert hands.plan == earlier
    for _ in history:
        hands.press("Redo")
    assert hands.plan == final
    hands.press("Delete")
    assert len(hands.plan.items) == len(final.items) - 1


def test_one_cell_sets_every_selected_row_and_leaves_other_commands_alone(session, open_screen):
    unknown = MissionItem(31010, 2, 1.23456789, 2, 3, 4, 5, 6, 7)
    hands = open_screen(session, flight(*SQUARE, unknown))
    hands.row(1, 2)
    hands.row(4, 2, Qt.KeyboardModifier.ShiftModifier)
    table = hands.screen.mission_table
    table.edit(table.rows.index(2, 2))
    cell = table.findChild(QLineEdit)
    QTest.keyClicks(cell, "42,5")
    QTest.keyClick(cell, Qt.Key.Key_Return)
    QApplication.processEvents()
    assert [item.alt_m for item in hands.plan.items[:4]] == [20, 42.5, 42.5, 42.5]
    hands.choose("Measured", "above sea level")
    assert hands.plan.items[1][1::7] == (0, pytest.approx(42.5 + hands.plan.home.alt_m))
    assert table.rows.index(1, 3).data() == "above sea level"
    hands.row(4)
    QTest.keyClick(hands.screen.inspector.inputs["Parameter 1"], Qt.Key.Key_Return)
    assert hands.plan.items[4] == unknown


def test_named_fields_carry_units_and_refuse_nonsense(session, open_screen):
    hands = open_screen(session, flight(*SQUARE))
    hands.row(1)
    hands.press("Add speed")
    hands.type("Speed", "6 m/s")
    assert hands.plan.items[2][:4] == (178, 2, 1, 6)
    for typed in ("fast", "900", "nan"):
        hands.type("Speed", typed)
        assert hands.plan.items[2].param2 == 6 and "Speed" in hands.screen.message.text()
    hands.row(1)
    hands.choose("Command", "Loiter")
    hands.type("For", "25")
    assert (hands.plan.items[1].command, hands.plan.items[1].param1, hands.plan.items[1].position) == (
        19,
        25,
        at(100, 0),
    )
    hands.press("Add land")
    assert [item.command for item in hands.plan.items[-2:]] == [16, 21]


def test_feet_are_shown_and_typed_and_looking_changes_nothing(session, open_screen, qtbot):
    plan = flight(*SQUARE)
    hands = open_screen(session, plan)
    screen = hands.screen
    hands.row(1)
    session.toggle_units()
    for box in screen.inspector.findChildren(QLineEdit):
        QTest.keyClick(box, Qt.Key.Key_Return)
    assert hands.plan is plan
    for typed, height_m, cell in (("100", 30.48, "100 ft"), ("40 M", 40, "131.2 ft"), ("500ft", 152.4, "500 ft")):
        hands.type("Height", typed)
        assert hands.plan.items[1].alt_m == pytest.approx(height_m)
        assert screen.mission_table.rows.index(1, 2).data() == cell
    qtbot.waitUntil(lambda: screen.findings.list.count() > 0)
    assert "500 ft, is over the ceiling of 394 ft" in screen.findings.list.item(0).text()
    hands.type("Height", "1,000")
    assert "1000 or 1.000" in screen.message.text()
    session.toggle_units()
    assert screen.inspector.inputs["Height"].text() == "152.4"
    assert "152.4 m" in screen.findings.list.item(0).text()


def test_a_large_file_is_read_beside_the_window(session, open_screen, qtbot, tmp_path):
    hands, path = open_screen(session), tmp_path / "long.plan"
    save_plan(scattered(3000), path)
    hands.screen.files.open_path(path)
    assert hands.plan.is_empty and "Reading long.plan" in hands.screen.message.text()
    qtbot.waitUntil(lambda: len(hands.plan.items) == 3000, timeout=60_000)
    path.write_bytes(path.read_bytes()[:-100])
    hands.screen.files.open_path(path)
    qtbot.waitUntil(lambda: bool(hands.showing(QMessageBox)), timeout=60_000)
    assert "long.plan" in hands.showing(QMessageBox)[0].text() and len(hands.plan.items) == 3000


def test_a_limit_typed_with_its_unit_can_then_be_stepped(session, open_screen):
    hands = open_screen(session)
    hands.type("Ceiling", "90 m")
    QTest.keyClick(hands.screen.inspector.inputs["Ceiling"], Qt.Key.Key_Up)
    assert hands.screen.editor.limits.ceiling_m == 91


def test_a_pattern_follows_its_corners_and_settings(session, open_screen):
    hands = open_screen(session)
    hands.draw("Survey", (0, 0), (120, 0), (120, 160), (0, 160))
    hands.draw("Hole", (40, 40), (80, 40), (80, 80))
    hands.click((100, 130))
    first = hands.plan.entries[1]
    hands.drag((0, 160), (-40, 160))
    hands.drag((120, 80), (150, 80))
    hands.type("Resolution", "2")
    survey = hands.plan.entries[1].design
    assert (len(survey.points), len(survey.holes), survey.height_m) == (5, 1, pytest.approx(73, abs=0.1))
    assert (
        min(metres(item)[0] for item in hands.plan.entries[1].items if item.has_position)
        < -5
        < metres(first.items[0])[0]
    )
    before = hands.plan
    hands.drag((0, 0), (100, 220))
    assert hands.plan is before and "crosses itself" in hands.screen.message.text()


def test_corridor_orbit_and_a_search_on_a_fire_alarm(session, open_screen):
    hands = open_screen(session)
    hands.draw("Corridor", (0, 0), (0, 100))
    hands.draw("Orbit", (80, 0), (80, 30))
    hands.drag((80, 30), (80, 40))
    hands.map.set_markers("test", [Marker(at(100, 150), "Fire", "fire")])
    hands.draw("Search", (103, 152))
    corridor, orbit, search = (entry.design for entry in hands.plan.entries[1:-1])
    assert (len(corridor.points), orbit.radius_m, search.points) == (2, pytest.approx(40, abs=1.5), (at(100, 150),))


def test_a_finding_points_at_its_item_and_the_leg_is_routed(session, open_screen, qtbot):
    hands = open_screen(session, flight(*SQUARE, jump(4)))
    hands.draw("Exclusion circle", (100, 50), (100, 65))
    assert findings(hands) == ["Item 3: The leg to it enters exclusion circle 1."]
    hands.screen.findings.list.setCurrentRow(0)
    assert hands.screen.editor.selected_entries == [2]
    click(qtbot, hands.screen.findings.route_button)
    qtbot.waitUntil(lambda: findings(hands) == [], timeout=30_000)
    assert hands.plan.items[int(hands.plan.items[-2].param1) - 1].position == at(0, 100)


def test_obstacles_come_from_an_earlier_flight(session, open_screen, qtbot, tmp_path):
    hands = open_screen(session)
    hands.press("Obstacles and fires from a flight…")
    hands.pick(recorded_flight(tmp_path / "flight.tlog"))
    qtbot.waitUntil(lambda: bool(hands.screen.editor.obstacles), timeout=60_000)
    assert "tree" in [marker.label for marker in hands.map.markers]


def test_a_corner_is_removed_from_the_maps_menu(session, open_screen):
    hands = open_screen(session)
    hands.draw("Inclusion polygon", (0, 0), *SQUARE)
    hands.map.contextMenuEvent(QContextMenuEvent(QContextMenuEvent.Reason.Mouse, hands.point(100, 100), QPoint()))
    [menu] = hands.showing(QMenu)
    next(action for action in menu.actions() if action.text() == "Remove this corner").trigger()
    menu.close()
    assert len(hands.plan.zones[0].points) == 3


def test_every_real_file_opens_and_paints(session, open_screen, shared_data):
    hands = open_screen(session)
    for path in (shared_data / "flight" / "missions").iterdir():
        hands.screen.editor.load(flight(), None)
        hands.screen.files.open_path(path)
        hands.screen.editor.analyse()
        hands.screen.editor.select_number(2)
        hands.screen.grab()
        assert hands.map.viewport.shows(hands.map.viewport.to_screen(hands.map.layer.extent())).all()
        assert ("cannot be flown as stored" in hands.screen.message.text()) == bool(hands.plan.problems)


def test_unsaved_work_is_never_dropped_without_a_question(session, open_screen, tmp_path):
    hands = open_screen(session)
    hands.draw("Survey", (0, 0), *SQUARE)
    hands.press("Waypoint list…")
    hands.pick(tmp_path / "a.waypoints")
    assert "not its settings" in hands.screen.message.text() and hands.screen.editor.is_unsaved
    (tmp_path / "bad.txt").write_text("QGC WPL 110\n<b>1 2 3 4 5 6 7 8 9")
    hands.press("Open")
    hands.pick(tmp_path / "bad.txt")
    [box] = hands.showing(QMessageBox)
    assert "line 2" in box.text()
    box.close()
    hands.press("New")
    assert not hands.plan.is_empty and "not saved" in hands.answer() and hands.plan.is_empty


def test_unsaved_work_survives_a_crash(session, open_screen, tmp_path, user_home, qtbot):
    save_plan(flight(*SQUARE), tmp_path / "field.plan")
    crash = f"""
import os, pathlib
from PySide6.QtWidgets import QApplication
application = QApplication([])
from ui.plan.screen import PlanScreen
from ui.session import Session
screen = PlanScreen(Session())
screen.files.open_path(pathlib.Path({str(tmp_path / "field.plan")!r}))
screen.commands["Add speed"].trigger()
while not list(pathlib.Path({str(user_home)!r}).glob("data/unsaved-plans/[!.]*.json")):
    application.processEvents()
os._exit(9)
"""
    assert subprocess.run([sys.executable, "-c", crash], cwd=ROOT, timeout=120).returncode == 9
    hands = open_screen(session)
    assert [item.command for item in hands.plan.items] == [22, 16, 16, 16, 178, 20]
    assert "Restored" in hands.screen.message.text() and hands.screen.message.isVisible()
    assert open_screen(session).plan.is_empty
    hands.press("Save")
    assert open_plan(tmp_path / "field.plan").plan == hands.plan
    qtbot.waitUntil(lambda: not list(user_home.glob("data/unsaved-plans/*.plan")))


def test_the_screen_always_says_whether_the_aircraft_holds_the_plan(qapp, open_screen, qtbot):
    rig = Rig()
    rig.finish(rig.vehicle.mission.upload(flight(*SQUARE, zones=ZONES)))
    with session_on(rig, 0.05) as session:
        hands = open_screen(session)
        bar = hands.screen.transfers

        def shows(words):
            qtbot.waitUntil(lambda: words in bar.status.text(), timeout=60_000)

        shows("Matches")
        assert places(hands.plan) == [(0, 0), *SQUARE]
        hands.drag((100, 0), (120, 0))
        shows("Differs")
        hands.screen.editor.load(scattered(200, spread_m=20), None)
        hands.screen.editor.limits = hands.screen.editor.limits._replace(endurance_min=600)
        click(qtbot, bar.upload_button)
        assert "removes the aircraft's fence" in hands.answer("keep")
        click(qtbot, bar.cancel_button)
        shows("unknown")
        assert "Start is blocked" in hands.screen.message.text()
        click(qtbot, bar.upload_button)
        shows("Matches")
        assert held_exactly(rig.copter, hands.plan) and hands.plan.zones == ZONES


def test_a_drag_in_a_large_plan_lands_where_it_is_dropped(session, open_screen):
    hands = open_screen(session, scattered(5000, spread_m=3000))
    hands.map.centre_on(hands.plan.items[77].position, 19)
    start = hands.map.viewport.point(hands.plan.items[77].position).toPoint()
    QTest.mousePress(hands.map, Qt.MouseButton.LeftButton, pos=start)
    QTest.mouseMove(hands.map, start + QPoint(40, 0))
    QTest.mouseRelease(hands.map, Qt.MouseButton.LeftButton, pos=start + QPoint(40, 0))
    assert (hands.map.viewport.point(hands.plan.items[77].position) - QPointF(start)).toTuple() == pytest.approx(
        (40, 0), abs=1
    )
    assert hands.screen.mission_table.selectionModel().selectedRows()[0].row() == 77


def test_a_structure_is_imported_and_its_camera_saved_by_name(session, open_screen, qtbot, tmp_path):
    hands = open_screen(session)
    corners = [at(*place)[::-1] for place in ((0, 0), (20, 0), (20, 30), (0, 0))]
    (tmp_path / "barn.geojson").write_text(json.dumps({"type": "Polygon", "coordinates": [corners]}))
    hands.press("Structure scan from a file…")
    hands.pick(tmp_path / "barn.geojson")
    qtbot.waitUntil(lambda: bool(hands.plan.entries), timeout=60_000)
    hands.type("Focal length", "12")
    hands.type("Speed", "1.5")
    QTest.keyClicks(hands.screen.inspector.camera_name, "Barn camera")
    QTest.keyClick(hands.screen.inspector.camera_name, Qt.Key.Key_Return)
    scan = hands.plan.entries[1].design
    assert (scan.title, scan.speed_mps, scan.camera) == ("Structure scan", 1.5, parse_camera("barn camera"))


def test_an_edit_between_the_stages_of_the_checks_leaves_no_result_of_the_old_plan(session, open_screen, qtbot):
    editor = open_screen(session).screen.editor
    shown = []
    editor.analysed.connect(lambda: shown.append((editor.flight.last_number, len(editor.plan.items))))
    editor.load(scattered(30), None)
    editor._analyse_further()
    editor.load(scattered(10), None)
    qtbot.waitUntil(lambda: bool(shown))
    assert all(flown == planned for flown, planned in shown)
