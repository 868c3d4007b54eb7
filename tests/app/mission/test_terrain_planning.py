import json
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.mission.calculated import CALCULATED, height_and_frame
from app.mission.changes import TakeOff
from app.mission.checks.findings import check
from app.mission.checks.terrain import unchecked_note
from app.mission.editing import edits
from app.mission.editing.following import follow_terrain, recalculated, slowed_for_slopes, with_home_on_ground
from app.mission.estimate import Limits, estimate
from app.mission.files import open_plan, save_plan
from app.mission.patterns.shapes import Corridor, Orbit, Search, Survey
from app.mission.plan import Pattern, Plan, home_item
from app.mission.sync import difference
from app.operations.change_review import review_change
from app.sim.autopilot import Autopilot, Site
from onboard.autopilots.base import MissionRules
from onboard.dialect import mav
from onboard.errors import EmberwingError
from onboard.geo.frames import distance_m
from onboard.geo.terrain import fewest_corners
from onboard.link.missions.items import waypoint
from onboard.mission.interpreter import interpret
from tests.support.rig import Rig
from tests.support.terrain import FRAME, HOME, HOME_AMSL_M, ridge, ridge_m  # noqa: F401

at = FRAME.to_geo
SLOPE = (at(100, -60), at(900, -60), at(900, 60), at(100, 60))


@pytest.fixture
def limits(ridge):  # noqa: F811
    return Limits(terrain=ridge, endurance_min=600)


def plan_of(*points, frame=3, ending=(), home_amsl_m=HOME_AMSL_M):
    """Each point is metres north, and a height."""
    items = [waypoint(at(north_m, 0), height_m)._replace(frame=frame) for north_m, height_m in points]
    return Plan((waypoint(HOME, 30, mav.MAV_CMD_NAV_TAKEOFF), *items, *ending), home_item(HOME, home_amsl_m))


def found(plan, limits, kind="terrain"):
    return [(each.number, each.is_error, each.text) for each in check(plan, limits) if each.check == kind]


def test_a_ridge_between_two_clear_waypoints_is_an_error(limits):
    (number, is_error, text), *_ = found(plan_of((100, 50), (1100, 50)), limits)
    assert (number, is_error) == (3, True)
    assert "flies into the ground, which is up to 50 m above" in text


def test_a_circle_and_a_spline_are_checked_where_they_really_fly(limits):
    def around(radius_m):
        return waypoint(at(150, 0), 40, mav.MAV_CMD_NAV_LOITER_TURNS)._replace(param1=1, param3=radius_m)

    assert not found(plan_of(ending=[around(100)]), limits)
    [(number, is_error, text)] = found(plan_of(ending=[around(-250)]), limits)
    assert (number, is_error) == (2, True) and text.startswith("The circle flies into the ground")

    # Along the foot of the ridge, after a long leg towards it.
    corners = [waypoint(at(*place), 30) for place in ((-200, 0), (300, 0), (300, 700))]
    assert not found(plan_of(ending=corners), limits)
    corners[2] = corners[2]._replace(command=mav.MAV_CMD_NAV_SPLINE_WAYPOINT)
    [(number, is_error, text)] = found(plan_of(ending=corners), limits)
    assert (number, is_error) == (4, True) and text.startswith("The curve to it")


def test_start_is_refused_if_the_autopilots_own_terrain_would_fly_it_into_the_ground(limits):
    """The simulated autopilot's ground is level, and so lacks the ridge."""
    rig = Rig(autopilot=Autopilot(site=Site(HOME, HOME_AMSL_M)))
    with pytest.raises(EmberwingError, match=r"could hit the ground.*TERRAIN_SPACING"):
        rig.finish(rig.vehicle.mission.upload(plan_of((600, 40), frame=10)))
    assert rig.vehicle.mission.start_blocker
    rig.finish(rig.vehicle.mission.upload(plan_of((300, 40), frame=10)))
    assert not rig.vehicle.mission.start_blocker and "TERRAIN_SPACING" in rig.vehicle.mission.terrain_warning


def test_the_way_home_is_checked(limits):
    plan = plan_of((100, 115), (600, 115), (1100, 115), (1101, 40), ending=[edits.RETURN])
    assert (6, True) in [each[:2] for each in found(plan, limits) if each[2].startswith("The way home flies into")]


def test_a_failsafe_return_is_checked_from_between_the_waypoints(limits):
    plan, limits = plan_of((1100, 40), frame=10), limits._replace(speed_mps=3)
    (_, is_error, text), too_high = found(plan, limits)
    assert is_error
    assert not too_high[1] and "would fly up to 136 m above the ground" in too_high[2]
    limits = limits._replace(ceiling_m=150)
    assert "Raise the aircraft's return height from 15 m to 110 m" in text
    assert not found(plan, limits._replace(return_height_m=110))
    [(_, is_error, text)] = found(plan, limits._replace(return_height_m=110, return_slope=0.1))
    assert is_error and "RTL_CONE_SLOPE" in text
    beyond = replace(plan, rally=(waypoint(at(600, 0), 110, mav.MAV_CMD_NAV_RALLY_POINT),))
    assert not found(beyond, limits)


def test_a_change_of_course_is_checked_for_a_failsafe_return_to_the_rally_point(limits):
    rig = Rig(autopilot=Autopilot(site=Site(HOME, HOME_AMSL_M)))
    rally = waypoint(at(1100, 0), 20, mav.MAV_CMD_NAV_RALLY_POINT)
    rig.finish(rig.vehicle.mission.upload(replace(plan_of(), rally=(rally,))))
    rig.until(lambda: rig.vehicle.state.home and rig.vehicle.state.position)
    assert not review_change(rig.vehicle, TakeOff(30), {"RALLY_INCL_HOME": 1}).objections
    assert "failsafe return" in review_change(rig.vehicle, TakeOff(30), {"RALLY_INCL_HOME": 0}).objections[0].text


def test_the_limit_is_measured_from_the_ground_and_below_home_is_fine(limits):
    assert [each[:2] for each in found(plan_of((-1000, 30)), limits)] == [(2, True)]
    assert "over the limit of 120 m" in found(plan_of((-1000, 30)), limits)[0][2]
    for fine in (plan_of((-400, 30), (-900, -90)), plan_of((200, 60), (600, 150))):
        assert not [each for each in check(fine, limits) if each.is_error]
        assert [each for each in check(fine, Limits()) if each.check == "height"]


def test_without_data_it_says_so_and_the_limits_above_home_apply(limits):
    assert unchecked_note(estimate(plan_of((100, 50)), limits)) is None
    assert unchecked_note(estimate(plan_of((100, 50)), Limits())).startswith("Terrain not checked, because")
    partly = plan_of((100, 115), (4000, 115), (4400, 130))
    assert "not checked on 49% of the route, first at item 3" in unchecked_note(estimate(partly, limits))
    assert [each[0] for each in found(partly, limits, "height")] == [4]


def test_a_low_flight_near_home_and_a_landing_on_a_hill_pass(limits):
    assert not found(plan_of((20, 3)), limits)
    landing = plan_of((200, 60), (600, 140), ending=[waypoint(at(600, 0), 0, mav.MAV_CMD_NAV_LAND)])
    assert not [each for each in found(landing, limits) if each[1]]
    assert estimate(landing, limits).heights_m[-1] == pytest.approx(100, abs=0.1)


def test_a_large_difference_at_home_is_a_finding(limits):
    assert not found(plan_of((100, 30), home_amsl_m=1008), limits)
    assert "Home is 25 m above the ground" in found(plan_of((100, 30), home_amsl_m=1025), limits)[0][2]


def test_the_radio_shadow_begins_behind_the_ridge(limits):
    profile = estimate(plan_of((1100, 40), frame=10), limits).profile
    first_m = profile.distances_m[profile.is_hidden.argmax()]
    assert 680 < first_m < 740
    assert profile.is_hidden[profile.distances_m > first_m].all()
    assert "The kill may not reach it" in found(plan_of((1100, 40), frame=10), limits, "radio")[0][2]
    assert not found(plan_of((550, 40), frame=10), limits, "radio")


@given(st.lists(st.floats(-6, 6), min_size=2, max_size=80))
def test_fewest_corners_stay_within_the_tolerance(steps_m):
    heights_m = np.cumsum(steps_m)
    corners = [0, *fewest_corners(heights_m.tolist(), 4)]
    assert corners[-1] == len(heights_m) - 1
    assert abs(np.interp(range(len(heights_m)), corners, heights_m[corners]) - heights_m).max() <= 4 + 1e-9


@pytest.mark.parametrize(
    "design", [Survey(SLOPE), Corridor(SLOPE[:2]), Orbit((at(400, 0),), radius_m=150), Search((at(400, 0),))]
)
def test_each_pattern_follows_the_ground_within_the_climb_and_descent_rates(limits, design):
    plan = edits.with_patterns(Plan(home=home_item(HOME, 0)), [Pattern.generate(design)])
    plan = follow_terrain(plan, limits)
    assert not any(item.frame == 10 for item in plan.items)
    profile = estimate(plan, limits).profile
    above_m = profile.heights_m + HOME_AMSL_M - ridge_m(profile.positions)
    assert abs(above_m - 40)[profile.is_cruising].max() < 4.5
    flown = [each for each in interpret(plan.items, MissionRules(), plan.altitudes()) if each.position]
    for before, after in pairwise(flown):
        seconds = distance_m(before.position, after.position) / (after.speeds.level_mps or limits.speed_mps)
        assert -1.51 * seconds <= after.height_m - before.height_m <= 2.51 * seconds
    assert follow_terrain(plan, limits).items == plan.items


def test_level_ground_needs_no_more_waypoints_and_a_ridge_few(limits):
    level = Survey((at(-100, 0), at(100, 0), at(100, 100), at(-100, 100)))
    followed = recalculated(Plan((Pattern.generate(replace(level, frame=CALCULATED)),)), limits)
    assert len(followed.items) == len(level.items())
    over = follow_terrain(plan_of((100, 40), (1100, 40)), limits, [2, 3])
    assert 4 <= sum(item.command == 16 for item in over.items) - 2 <= 7


def test_a_survey_that_the_autopilot_follows_is_slowed_for_the_steepest_slope(limits):
    plan = edits.with_patterns(plan_of(), [Pattern.generate(Survey(SLOPE, frame=10))])
    assert any("Fly at 3 m/s or less" in text for *_, text in found(plan, limits))
    slowed = slowed_for_slopes(plan, Plan(), limits)
    assert slowed.entries[1].design.speed_mps == 3
    assert not any("too steep" in text for *_, text in found(slowed, limits))
    assert slowed_for_slopes(plan, plan, limits) is plan


def test_unknown_ground_is_not_followed(limits):
    with pytest.raises(EmberwingError, match=r"cannot be followed at .* no elevation data"):
        follow_terrain(plan_of((100, 40), (5000, 40)), limits)


def test_a_moved_point_and_a_moved_home_get_the_height_of_their_new_place(limits):
    plan = follow_terrain(plan_of((100, 40)), limits)
    top = at(600, 0)
    moved = edits.replaced(plan, {1: plan.items[1]._replace(lat_deg=top.lat_deg)})
    assert recalculated(moved, limits).items[1].alt_m == pytest.approx(1140, abs=0.1)
    uphill = with_home_on_ground(replace(plan, home=plan.home._replace(lat_deg=top.lat_deg)), plan, limits)
    assert uphill.home_amsl_m == pytest.approx(1100, abs=0.1)


def test_a_following_pattern_is_saved_whole(limits, tmp_path):
    plan = follow_terrain(edits.with_patterns(plan_of(), [Pattern.generate(Survey(SLOPE))]), limits)
    save_plan(plan, tmp_path / "a.plan")
    assert open_plan(tmp_path / "a.plan").plan == plan


def test_an_aircraft_gets_plain_items_and_is_seen_to_hold_the_plan(limits):
    plan, rig = follow_terrain(plan_of((100, 40), (700, 40)), limits), Rig()
    rig.finish(rig.vehicle.mission.upload(plan))
    held = rig.finish(rig.vehicle.mission.download())
    assert difference(plan, held, rig.vehicle.autopilot) is None
    assert {item.frame for item in held.items if item.command == 16} == {0}


def test_qgroundcontrols_calculated_heights_are_kept(shared_data, tmp_path):
    plan = open_plan(shared_data / "cases/missions/above_terrain.plan").plan
    assert [height_and_frame(item) for item in plan.items[1:3]] == [(40, CALCULATED)] * 2
    assert not check(plan, Limits())
    save_plan(plan, tmp_path / "copy.plan")
    copy = json.loads((tmp_path / "copy.plan").read_text())["mission"]["items"][1:3]
    assert [(each["AltitudeMode"], each["Altitude"], each["params"][6]) for each in copy] == [
        (3, 40, 460),
        (3, 40, 280),
    ]


def test_the_commands_refuse_a_level_orbit_and_pass_one_that_follows(emberwing, limits, tmp_path):
    common = ("mission", "orbit", "{},{}".format(*at(450, 0)), "--home", "{},{}".format(*HOME), "--to")
    results = []
    for options in ((), ("--follow-terrain",)):
        emberwing(*common, tmp_path / "orbit.plan", *options)
        results.append(json.loads(emberwing("mission", "check", tmp_path / "orbit.plan", "--json").stdout))
    assert {(each["check"], each["severity"]) for each in results[0]["findings"]} == {("terrain", "error")}
    assert (results[1]["findings"], results[1]["terrain_checked"]) == ([], True)
