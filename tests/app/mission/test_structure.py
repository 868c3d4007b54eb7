import math
from itertools import pairwise

import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from app.mission.checks.conditions import Aircraft
from app.mission.checks.findings import check
from app.mission.estimate import Limits
from app.mission.files import open_plan, save_plan
from app.mission.geometry import Plane
from app.mission.patterns.structure import StructureScan, TowerScan
from app.mission.plan import Pattern
from app.operations.plan_review import review_upload
from app.operations.station import Station
from onboard.autopilots.kinds import PX4
from onboard.errors import EmberwingError
from tests.support.plans import at, box, flight

PLANE = Plane(at(0, 0))


def assert_faces_the_wall(scan):
    walls, items = scan.outline(PLANE), scan.items()
    path = PLANE.to_xy([item.position for item in items if item.is_destination])
    assert shapely.LineString(path).distance(walls) > 0.95 * scan.distance_m
    stops = [item for item in items if item.is_destination]
    for start, end in pairwise(stops):
        if start.alt_m == end.alt_m:
            (east_m, north_m), heading_rad = (
                PLANE.to_xy([start.position, end.position]).mean(0),
                math.radians(end.param4),
            )
            ahead = shapely.Point(
                east_m + scan.distance_m * math.sin(heading_rad), north_m + scan.distance_m * math.cos(heading_rad)
            )
            assert walls.distance(ahead) < 0.15 * scan.distance_m


@settings(max_examples=25)
@given(st.lists(st.floats(10, 80), min_size=4, max_size=9), st.floats(4, 30), st.booleans())
def test_a_scan_keeps_its_distance_and_faces_the_wall(radii_m, distance_m, is_clockwise):
    turn = math.tau / len(radii_m) * (1 if is_clockwise else -1)
    outline = tuple(at(radius * math.cos(turn * n), radius * math.sin(turn * n)) for n, radius in enumerate(radii_m))
    assert_faces_the_wall(StructureScan(outline, 7, distance_m=distance_m))


def test_the_layers_overlap_and_the_aircraft_arrives_above_the_top():
    scan = TowerScan((at(60, 0),), 30, bottom_m=10, distance_m=10, gimbal_pitch_deg=-20, side_overlap_percent=50)
    assert_faces_the_wall(scan)
    items = scan.items()
    assert list(dict.fromkeys(item.alt_m for item in items if item.is_destination)) == [40, 27.5, 22.5, 17.5, 12.5]
    assert [item.param1 for item in items if item.command == 206] == [3.75, 0] * 4
    assert [item[:4] for item in items[1:3]] == [(178, 2, 1, 1.8), (1000, 2, -20, 0)] and items[-1] == items[0]
    assert not check(flight(Pattern.generate(scan), height_m=40), Limits())


def test_a_scan_is_checked_against_the_aircraft_that_will_fly_it():
    plan = flight(Pattern.generate(TowerScan((at(60, 0),), 15, has_yaw_items=False)), height_m=30)
    assert not check(plan, Limits(return_height_m=30), autopilot=PX4)
    [low_return] = check(plan, Limits(), autopilot=PX4)
    assert low_return.is_error and "Raise the aircraft's return height" in low_return.text
    assert review_upload(Station().vehicle, Aircraft(parameters={"RTL_ALT": 1500}), plan, Limits())[0] == [low_return]
    assert "will not face the wall" in check(plan, Limits(is_steered=True))[0].text


@pytest.mark.parametrize(
    ("east_m", "cone_slope", "is_refused"), [(12, 3, True), (12, 0, False), (60, 3, False), (60, 1, True)]
)
def test_a_tall_structure_near_home_is_refused_while_the_return_cone_would_keep_a_return_low(
    east_m, cone_slope, is_refused
):
    plan = flight(Pattern.generate(TowerScan((at(east_m, 0),), 80, distance_m=8)), height_m=95)
    aircraft = Aircraft(parameters={"RTL_ALT": 10000, "RTL_CONE_SLOPE": cone_slope})
    findings = review_upload(Station().vehicle, aircraft, plan, Limits())[0]
    assert any("RTL_CONE_SLOPE" in each.text and each.is_error for each in findings) == is_refused


def test_a_leg_through_the_structure_is_an_error():
    low = Pattern.generate(TowerScan((at(60, 0),), 30, entrance_m=20))
    found = check(flight(low), Limits())
    assert {(each.check, each.is_error) for each in found} == {("structure", True)}
    assert [each.number for each in found] == [2, len(low.items) + 2]


@pytest.mark.parametrize(
    ("values", "message"),
    [({"bottom_m": 50}, "below the top"), ({"frame": 0}, "above home"), ({"height_m": 9999}, "32,000")],
)
def test_an_impossible_scan_says_why(values, message):
    with pytest.raises(EmberwingError, match=message):
        StructureScan(box(0, 0, 20, 20), **values).items()


def test_qgroundcontrols_scan_gets_its_waypoints_from_its_settings(shared_data, tmp_path):
    plan, _, notes = open_plan(shared_data / "flight/missions/mavsdk_structure_scan.plan")
    heights_m = [item.alt_m for item in plan.items if item.is_destination]
    assert list(dict.fromkeys(heights_m)) == [50, 87.5, 62.5] and "made from its settings" in notes[0]
    assert [item.param1 for item in plan.items if item.command == 206] == [25, 0, 25, 0]
    save_plan(plan, tmp_path / "a.waypoints")
    assert open_plan(tmp_path / "a.waypoints").plan.items == plan.items
