"""A survey and a structure scan, from the first click to the tagged photographs, on real ArduCopter."""

import contextlib
import math

import numpy as np
import pytest
import shapely
from PySide6.QtWidgets import QMessageBox

from app.logs.geotagging import geotag
from app.logs.readers import read_log
from app.mission.figures import figures_of
from app.mission.geometry import Plane
from app.operations.preflight.lines import TITLES
from tests.support.gestures import click, hold
from tests.support.photographs import photograph, position_in
from tests.support.plan_gestures import Hands
from tests.support.plans import at, box
from tests.support.sitl import Sitl
from ui.session import Session
from ui.window import MainWindow

CAMERA = {"CAM1_TYPE": 1, "SERVO10_FUNCTION": 10, "MNT1_TYPE": 1, "SERVO9_FUNCTION": 7, "DISARM_DELAY": 0}
RETURN_HEIGHT = {"RTL_ALT": 2500, "RTL_ALT_M": 25}
WALLS = ((40, 110), (60, 110), (60, 135), (40, 135))


@pytest.mark.timeout(900)
def test_a_survey_and_a_scan_are_flown_and_their_photographs_tagged_within_a_metre(qtbot, tmp_path):
    def until(condition):
        qtbot.waitUntil(lambda: bool(condition()), timeout=600_000)

    with Sitl(speedup=10, parameters=CAMERA | RETURN_HEIGHT) as sitl, contextlib.closing(Session()) as session:
        sitl.wait_until_ready()
        session.open_link(sitl.radio_link)
        window = MainWindow(session)
        with contextlib.ExitStack() as stack:
            stack.callback(window.deleteLater)
            stack.callback(window.shut_down)
            window.resize(1366, 768)
            window.show()
            hands = Hands(window.show_screen("Plan"))
            screen = hands.screen
            until(lambda: screen.editor.aircraft.home)
            hands.go_to("{:.6f}, {:.6f}".format(*at(60, 60)))
            hands.draw("Survey", (20, 0), (120, 0), (120, 70), (20, 70))
            hands.type("Overshoot", "8")
            hands.draw("Scan a building", *WALLS)
            for label, text in (("Height", "15"), ("Gimbal pitch", "-10")):
                hands.type(label, text)
            screen.editor.select_number(1)
            hands.press("Add gimbal")
            screen.editor.analyse()  # Until the next check, the findings are those of an earlier edit.
            until(lambda: not screen.editor.findings and "Differs" in screen.transfers.status.text())
            click(qtbot, screen.transfers.upload_button)
            assert not hands.showing(QMessageBox), screen.editor.findings
            until(lambda: "Matches" in screen.transfers.status.text())
            plan, vehicle = hands.plan, session.vehicle
            for line in TITLES:
                vehicle.preflight.override(line)
            controls = window.show_screen("Fly").controls
            hold(qtbot, controls.arm)
            click(qtbot, controls.start)
            until(lambda: vehicle.state.position.value.height_m > 20)
            until(lambda: not vehicle.state.is_armed)
            qtbot.wait(1000)
        (tmp_path / "flight.bin").write_bytes(max(sitl.folder.glob("logs/*.BIN")).read_bytes())

    log, plane = read_log(tmp_path / "flight.bin"), Plane(at(0, 0))
    fired_s, truth = log.tables["CAM"].time_s, log.tables["SIM"]
    planned = [figures_of(plan, index, 10) for index in (2, 3)]
    assert len(fired_s) == pytest.approx(sum(each.photographs for each in planned), rel=0.15)
    taken = [number for number in range(len(fired_s)) if number % 17]
    for number in taken:
        photograph(tmp_path / "card" / f"{number}.jpg", fired_s[number])
    result = geotag(tmp_path / "flight.bin", tmp_path / "card", tmp_path / "out")

    # Against where the simulator really was, and not the autopilot's estimate.
    true = np.column_stack([np.interp(fired_s, truth.time_s, truth[name]) for name in ("Lat", "Lng", "Alt")])
    numbers = [int(each.name[:-4]) for each in result.tagged]
    tagged = np.array([position_in(tmp_path / "out" / each.name) for each in result.tagged])
    level_m = np.hypot(*(plane.to_xy(tagged[:, :2]) - plane.to_xy(true[numbers, :2])).T)
    errors_m = np.hypot(level_m, tagged[:, 2] - true[numbers, 2])
    print(f"{len(numbers)} of {len(taken)} tagged, {errors_m.max():.2f} m off; planned {planned}; {result.summary}")
    assert len(numbers) >= 0.95 * len(taken) and errors_m.max() < 1
    assert np.median(np.diff(fired_s)) > 1.95 and not result.coverage.gaps

    walls = plane.polygon(box(40, 110, 60, 135))
    scanned = [each for each in result.tagged if each.pitch_deg > 45]
    assert len(scanned) > 0.8 * planned[1].photographs
    for each in scanned:
        place, heading_rad = plane.to_xy(each[2:4])[0], math.radians(each.yaw_deg)
        sight = shapely.LineString([place, place + 20 * np.array([math.sin(heading_rad), math.cos(heading_rad)])])
        assert walls.distance(shapely.Point(place)) == pytest.approx(15, abs=2) and walls.distance(sight) < 6
    assert {each.pitch_deg for each in result.tagged} == {0, 80}
