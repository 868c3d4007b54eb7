from dataclasses import replace
from importlib.resources import files

import numpy as np
import pytest

from app.sim.world import CameraFaults, Course, Obstacle, load_course
from onboard.dialect import mav
from onboard.link.missions.items import MissionItem, Part
from onboard.link.missions.protocol import upload
from onboard.mapping.obstacle_map import ObstacleMap
from onboard.planning import navigator
from onboard.planning.planner import Choice
from onboard.reports.health import GuidanceState, Reason
from onboard.vision.detection.detector import Detector
from tests.support.hard_courses import hard_course, kind_of, plain_walls, ring
from tests.support.virtual_flight import VirtualFlight

MAST_AHEAD = Course((150.0, 0.0), (Obstacle(90, 0, 1.2, 25),))


def speeds_between(flight, first_m, last_m):
    return [abs(velocity) for _, position, _, velocity in flight.track if first_m < position.real < last_m]


def test_clears_a_shared_course_at_speed(shared_data):
    flight = VirtualFlight(load_course(shared_data / "courses" / "course_3.json")).start()
    assert flight.fly(flight.at_goal)
    assert flight.least_clearance_m > 1
    speeds_mps = speeds_between(flight, 70, 450)
    assert sum(speeds_mps) / len(speeds_mps) > 13


def test_flies_an_empty_course_without_braking():
    flight = VirtualFlight(Course((300.0, 0.0), wind_mps=(-2.0, 3.0))).start()
    assert flight.fly(flight.at_goal)
    assert min(speeds_between(flight, 70, 230)) > 15.5


@pytest.mark.parametrize("seed", [0, 5, 2], ids=kind_of)
def test_gets_through(seed):
    flight = VirtualFlight(hard_course(seed), seed).start()
    assert flight.fly(flight.at_goal)
    assert flight.least_clearance_m > 1


def test_climbs_out_when_walled_in():
    flight = VirtualFlight(Course((40.0, 0.0), tuple(ring(0j, 16)))).start()
    assert flight.fly(flight.at_goal)
    assert flight.least_clearance_m > 1


def test_walled_in_under_a_ceiling_it_holds_says_so_and_then_lands():
    ceiling = {"FENCE_ENABLE": 1, "FENCE_TYPE": 1, "FENCE_ALT_MAX": 20}
    flight = VirtualFlight(Course((100.0, 0.0), tuple(ring(0j, 16))), parameters=ceiling).start()
    assert flight.fly(lambda: flight.health.state is GuidanceState.BLOCKED)
    flight.fly(lambda: False, 4)
    assert flight.health.reason is Reason.NO_WAY_THROUGH
    assert flight.speed_mps < 0.5
    assert flight.least_clearance_m > 1
    assert any("No way through" in alert.text for alert in flight.rig.vehicle.alerts.standing)
    assert flight.fly(lambda: not flight.rig.copter.armed, 200)
    assert abs(flight.position_m) < 3 and max(height_m for _, _, height_m, _ in flight.track) < 20


def test_in_fog_it_stops_within_what_it_has_seen_says_why_and_flies_on_afterwards():
    flight = VirtualFlight(Course((120.0, 0.0), (Obstacle(100, 0, 2, 25),), speed_mps=8)).start()
    assert flight.fly(lambda: flight.position_m.real > 25)
    flight.jetson.pipeline.depth.fog = True
    flight.fly(lambda: False, 10)
    assert flight.speed_mps < 0.3 and flight.position_m.real < 60
    assert flight.health.reason is Reason.LOW_CONTRAST
    assert any("fog" in alert.text for alert in flight.rig.vehicle.alerts.standing)
    flight.jetson.pipeline.depth.fog = False
    assert flight.fly(flight.at_goal)
    assert flight.least_clearance_m > 1


def test_a_way_that_seems_open_but_cannot_be_flown_ends_in_a_return(monkeypatch):
    flight = VirtualFlight(Course((100.0, 0.0), speed_mps=6)).start()
    assert flight.fly(lambda: flight.position_m.real > 15)
    flight.jetson.period_s = 0.2
    monkeypatch.setattr(navigator, "choose_velocity", lambda *_: Choice(np.zeros(3), progress=0.0, visibility=1.0))
    assert flight.fly(lambda: flight.pilot.state is GuidanceState.RETURNING, 130)


def test_going_around_glare_it_says_why():
    course = replace(plain_walls(824), camera_faults=CameraFaults(glare=0.5))
    flight = VirtualFlight(course, detector=Detector(str(files("resources") / "models" / "demo.onnx"))).start()
    assert flight.fly(lambda: flight.health.reason is Reason.GLARE, 9)


def test_lands_beside_a_landing_place_that_a_tree_stands_on_and_says_so():
    flight = VirtualFlight(Course((50.0, 0.0), (Obstacle(50, 0, 2.5, 6.5, "tree"),), speed_mps=6)).start()
    assert flight.fly(lambda: flight.health.reason is Reason.LANDING_PLACE_BLOCKED)
    assert flight.fly(lambda: not flight.rig.copter.armed)
    assert 3 < abs(flight.position_m - 50) < 15
    assert flight.least_clearance_m > 1


def hovering_over_home(**options):
    """With an empty map: all ground near home is below the picture."""
    flight = VirtualFlight(Course((0.0, 0.0), speed_mps=5, altitude_m=25), **options).start()
    assert flight.fly(lambda: flight.track and flight.track[-1][2] > 23)
    flight.pilot.map = ObstacleMap()
    return flight


def put_something_on_home(flight):
    flight.pilot.map.occupied.assume(np.array([(0.6 * side, 0, -up) for side in (-1, 0, 1) for up in (1.6, 2.2)]), 1)


def test_a_false_obstacle_on_home_is_gone_after_a_go_around():
    flight = hovering_over_home()
    put_something_on_home(flight)
    assert flight.fly(lambda: flight.health.reason is Reason.LANDING_PLACE_BLOCKED)
    assert flight.fly(lambda: not flight.rig.copter.armed)
    assert max(abs(position_m) for _, position_m, _, _ in flight.track) > 20
    assert abs(flight.position_m) < 3


@pytest.mark.parametrize("fence_m", [300, 40])
def test_with_home_blocked_for_good_it_goes_to_see_open_ground_and_lands_there(fence_m):
    flight = hovering_over_home(parameters={"FENCE_ENABLE": 1, "FENCE_TYPE": 2, "FENCE_RADIUS": fence_m})
    assert flight.fly(lambda: put_something_on_home(flight) or not flight.rig.copter.armed, 180)
    assert 3 < abs(flight.position_m) < 25 and not flight.has_crashed
    assert max(abs(position_m) for _, position_m, _, _ in flight.track) < fence_m


def test_an_ignored_class_is_reported_and_its_surface_is_still_avoided():
    flight = VirtualFlight(MAST_AHEAD, ignored_classes=frozenset({"mast"})).start()
    flight.fly(flight.at_goal)
    assert flight.least_clearance_m > 1
    assert "mast" in {each.label for each in flight.avoidance.status.obstacles}


def test_the_station_maps_an_obstacle_where_it_stands():
    flight = VirtualFlight(MAST_AHEAD).start()
    assert flight.fly(lambda: not flight.rig.copter.armed)
    places = [complex(*flight.frame.to_north_east(each.position)) for each in flight.avoidance.status.obstacles]
    assert min(abs(place - 90) for place in places) < 1.5


def test_flies_no_faster_than_it_can_see_and_stop():
    flight = VirtualFlight(Course((120.0, 0.0)), sight_range_m=12).start()
    assert flight.fly(flight.at_goal)
    fastest_mps = max(speeds_between(flight, 0, 120))
    assert fastest_mps > 4
    assert flight.pilot.airframe.limits.stopping_m(fastest_mps) < 12


def test_a_slow_detector_slows_the_flight_but_it_arrives():
    flight = VirtualFlight(MAST_AHEAD)
    flight.jetson.period_s = flight.jetson.latency_s = 0.3
    assert flight.start().fly(flight.at_goal)
    assert flight.least_clearance_m > 1


def test_keeps_inside_the_fence_by_passing_on_the_other_side():
    flight = VirtualFlight(Course((150.0, 0.0), (Obstacle(90, -1.5, 3, 25),)), parameters={"FENCE_ENABLE": 1})
    corners = [flight.frame.to_geo(*corner) for corner in ((-20, -40), (-20, 4), (170, 4), (170, -40))]
    vertex = mav.MAV_CMD_NAV_FENCE_POLYGON_VERTEX_INCLUSION
    fence = [MissionItem(vertex, mav.MAV_FRAME_GLOBAL, 4, 0, 0, 0, *corner) for corner in corners]
    flight.rig.run(lambda channel: upload(channel, fence, Part.FENCE))
    assert flight.start().fly(flight.at_goal)
    assert max(position.imag for _, position, _, _ in flight.track) < 3
    assert flight.least_clearance_m > 1


def test_holds_at_the_fence_when_the_goal_lies_outside():
    fence = {"FENCE_ENABLE": 1, "FENCE_TYPE": 2, "FENCE_RADIUS": 80}
    flight = VirtualFlight(Course((110.0, 0.0)), parameters=fence).start()
    assert flight.fly(lambda: flight.pilot.state is GuidanceState.BLOCKED)
    flight.fly(lambda: False, 3)
    assert max(abs(position) for _, position, _, _ in flight.track) < 79
    assert flight.rig.copter.mode.name == "GUIDED"
