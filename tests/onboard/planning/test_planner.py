import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from onboard.geo.frames import Pose
from onboard.geo.vectors import directions, length, vector
from onboard.mapping.tracked import TrackedObstacle
from onboard.mission.fence import Fence
from onboard.planning import landing
from onboard.planning.detour import find_detour
from onboard.planning.leg import Leg
from onboard.planning.motion import AccelerationLimits, Motion
from onboard.planning.navigator import Hindrance, Navigator
from onboard.planning.planner import Goal, brake, choose_velocity
from onboard.planning.steep_paths import Zigzag
from onboard.planning.surroundings import Surroundings
from onboard.vision.depth.movers import Mover
from tests.support.range_images import depth_of_posts, map_of_posts

AGILE = AccelerationLimits(8, 20)
angles = st.floats(-math.pi, math.pi)
HERE = vector(down=-10)


def surroundings(speed_mps, posts=(), yaw_rad=0.0, ceiling_m=math.inf, **view):
    motion = Motion(HERE, directions(yaw_rad) * speed_mps, vector(), yaw_rad)
    return Surroundings(0.0, motion, map_of_posts(posts, yaw_rad, **view), Fence(ceiling_m=ceiling_m), AGILE, 50)


def clearance_m(around, setpoint_mps, post):
    path_m = AGILE.roll_out(around.motion, setpoint_mps[None], 0.02, 150)
    return np.linalg.norm(path_m[..., :2] - post[:2], axis=-1).min() - post[2]


def wall(height_m, half_width_m=70):
    return [(20, east_m, 1.2, height_m) for east_m in np.arange(-half_width_m, half_width_m, 2.0)]


def beside_a_tree(place_m):
    """It has a radius of 2 m, and all of its surface is on the map."""
    around, ring_m = surroundings(0), place_m + 2 * directions(np.arange(0, math.tau, 0.2))
    around.map.occupied.points_m = np.concatenate([ring_m + vector(down=-m) for m in np.arange(0, 30, 0.5)], dtype="f4")
    return around


@given(st.floats(0.5, 25), st.floats(1, 10), st.floats(2, 30))
def test_the_stopping_distance_covers_a_rolled_out_stop(speed_mps, accel_mps2, jerk_mps3):
    limits = AccelerationLimits(accel_mps2, jerk_mps3)
    path_m = limits.roll_out(Motion(vector(), vector(speed_mps), vector(), 0), vector()[None], 0.04, 400)
    assert path_m[..., 0].max() <= limits.stopping_m(speed_mps) * 1.15
    assert abs(limits.speed_to_stop_within(np.array(limits.stopping_m(speed_mps))) - speed_mps) < 1e-6


@settings(max_examples=40)
@given(angles, st.floats(25, 45), st.floats(-2, 2), st.floats(0.8, 2), st.floats(2, 16.7))
def test_the_chosen_velocity_clears_an_obstacle_ahead(course_rad, range_m, aside_m, radius_m, speed_mps):
    post = (*(range_m * directions(course_rad + aside_m / range_m))[:2], radius_m, 40)
    around = surroundings(speed_mps, [post], course_rad)
    choice = choose_velocity(around, Goal(course_rad, 0, speed_mps), around.motion.velocity_mps)
    assert clearance_m(around, choice.velocity_mps, post) > 0.8
    assert choice.progress > 0.6


@settings(max_examples=20)
@given(angles, st.floats(2.1, math.pi))
def test_it_does_not_fly_where_the_camera_has_not_looked(yaw_rad, aside_rad):
    choice = choose_velocity(surroundings(0, yaw_rad=yaw_rad), Goal(yaw_rad + aside_rad, 0, 10), vector())
    assert length(choice.velocity_mps) == 0


def test_it_descends_unseen_only_as_fast_as_it_is_told_it_may():
    down = Goal(0, -math.pi / 2, 3)
    assert choose_velocity(surroundings(0), down, vector()).velocity_mps[2] == 0
    assert choose_velocity(surroundings(0), down._replace(blind_mps=1), vector()).velocity_mps[2] == pytest.approx(1)


def test_a_camera_that_faces_the_sky_allows_no_level_flight():
    choice = choose_velocity(surroundings(0, pitch_rad=0.9), Goal(0, 0, 10), vector())
    assert length(choice.velocity_mps) == 0


def test_braking_swerves_only_when_a_straight_stop_would_hit():
    assert length(brake(surroundings(16, [(45, 0, 1, 40)]), vector())) == 0
    post = (18, 0, 1, 40)
    around = surroundings(16, [post])
    assert clearance_m(around, vector(), post) < 0
    assert clearance_m(around, brake(around, vector()), post) > 1


def test_a_detour_goes_around_a_short_wall_and_over_a_long_one():
    aside_m = find_detour(surroundings(0, wall(22, 6)), HERE, vector(50, 0, -10), 2)
    assert abs(aside_m[1]) > 4 and aside_m[2] == pytest.approx(-10, abs=2.1)
    over_m = find_detour(surroundings(0, wall(12)), HERE, vector(50, 0, -10), 2)
    assert abs(over_m[1]) < 8 and over_m[2] < -12


def test_a_detour_leaves_a_place_that_is_right_beside_a_surface():
    around = surroundings(0)
    around.map.occupied.points_m = np.array([HERE + vector(0.7)], np.float32)
    assert find_detour(around, HERE, vector(45, 0, -10), 2) is not None


@pytest.mark.parametrize("gap_m", [0.8, 1.2, 1.6])
def test_a_detour_from_too_near_a_tree_gains_room_and_does_not_follow_its_surface(gap_m):
    around = beside_a_tree(vector(2 + gap_m, 0.3))
    for _ in range(12):
        here_m = around.motion.position_m
        step_m = find_detour(around, HERE, vector(12, 0, -10), 2) - here_m
        around = around._replace(motion=around.motion._replace(position_m=here_m + 0.4 * step_m / length(step_m)))
        assert around.clearances_m(around.motion.position_m[None]).min() > gap_m - 0.1
    assert around.clearances_m(around.motion.position_m[None]).min() > 1.9


@pytest.mark.parametrize("tree_m", [vector(6, 2), vector(4.5, -3.5), vector(9)])
def test_a_zigzag_leads_away_from_a_tree_that_is_ahead(tree_m):
    around = beside_a_tree(tree_m)
    aim_m = Zigzag().aim_m(around, HERE + vector(down=6), stalled=False)
    assert length(aim_m - HERE) > 9 and around.clearances_m(np.linspace(HERE, aim_m, 20)).min() > 3


def test_a_zigzag_does_not_descend_over_a_tree_top_that_is_below_it():
    around = surroundings(0)
    around.map.occupied.points_m = np.array([HERE + vector(7, 0, 5 + down_m) for down_m in (0, 1, 2)], "f4")
    aim_m = Zigzag().aim_m(around, HERE + vector(down=12), stalled=False)
    level_m = np.linspace(HERE, aim_m, 40)[:, :2]
    assert length(aim_m - HERE) > 9 and np.linalg.norm(level_m - (7, 0), axis=1).min() > 4


@pytest.mark.parametrize(("seen_from_m", "dives"), [(16, False), (30, True)])
def test_a_dive_ends_well_above_the_lowest_place_that_was_seen(seen_from_m, dives):
    around, way_m = surroundings(0, frames=0), vector(3, 0, 20)
    high_m = vector(down=-40)
    around = around._replace(motion=around.motion._replace(position_m=high_m))
    around.map.update(depth_of_posts(Pose(-seen_from_m, 0, -40, 0, -0.05, 0)), (), 50)
    assert around.map.free_distances(high_m, way_m[None] / length(way_m), 4, 0.0).remembered_m[0] > 3.9
    assert (Zigzag().aim_m(around, high_m + way_m, stalled=False) is None) == dives


def test_a_zigzag_in_the_open_goes_straight_on():
    aim_m = Zigzag().aim_m(beside_a_tree(vector(-9)), HERE + vector(down=6), stalled=False)
    assert aim_m[0] > 9 and aim_m[1] == 0


def test_a_detour_stays_below_the_ceiling():
    aim_m = find_detour(surroundings(0, wall(12), ceiling_m=14), HERE, vector(50, 0, -10), 2)
    assert aim_m[2] > -12 and abs(aim_m[1]) > 8


@pytest.mark.parametrize(("height_m", "gives_up"), [(30, False), (14, True)])
def test_a_low_waypoint_that_seems_buried_is_given_up_only_after_a_nearer_look(height_m, gives_up):
    around, here_m = surroundings(0), vector(down=-height_m)
    around.map.occupied.points_m = np.mgrid[-12:28, -20:20, -10:0].reshape(3, -1).T.astype(np.float32)
    around = around._replace(motion=around.motion._replace(position_m=here_m))
    navigator, leg = Navigator(), Leg(here_m, vector(8, 0, -5), 3.0, 3.0, 3.0)
    for now_s in np.arange(0, 3, 0.25):
        navigator.steer(around._replace(now_s=now_s), leg)
    assert (navigator.hindrance is Hindrance.NO_WAY) == gives_up


def test_a_low_waypoint_over_roughly_measured_ground_is_approached_from_above():
    around, here_m = surroundings(0), vector(down=-8)
    around.map.occupied.points_m = np.mgrid[6:30, -12:12, -2:0].reshape(3, -1).T.astype(np.float32)
    around = around._replace(motion=around.motion._replace(position_m=here_m))
    navigator, leg = Navigator(), Leg(vector(-80, 0, -4), vector(16, 0, -4), 3.0)
    for now_s in np.arange(0, 3, 0.25):
        velocity_mps = navigator.steer(around._replace(now_s=now_s), leg).velocity_mps
    assert navigator.hindrance is Hindrance.NONE
    assert velocity_mps[0] > 0.5


def test_a_landing_place_with_a_tree_on_it_is_refused_and_open_ground_is_found_nearby():
    around = surroundings(0, [(22, 0, 1.5, 7)])
    assert landing.ground_at(around, vector(22, 9)) == pytest.approx([22, 9, 0], abs=0.8)
    assert landing.ground_at(around, vector(21, 0)) is None
    assert 4 < length(landing.other_place(around, vector(21, 0)) - vector(22, 0)) < 12


def burning(north_m):
    around = surroundings(0)
    around.map.fires = [TrackedObstacle("fire", 1.0, vector(north_m, 0, -25), 15.0, 35.0, 0.0, 0.0)]
    return around


def test_a_waypoint_in_a_fire_is_reached_from_its_edge_and_not_before():
    arrived = [Navigator().has_arrived(burning(north_m), Leg(HERE, vector(north_m, 0, -10), 5)) for north_m in (40, 19)]
    assert arrived == [False, True]


def test_a_fire_blocks_a_landing_place_and_a_detour_goes_around_it():
    around = burning(19)
    assert landing.ground_at(around, vector(12)) is None
    aim_m = find_detour(around, HERE, vector(60, 0, -10), 2.0)
    assert around.map.fire_clearance_m(np.linspace(HERE, aim_m, 20)).min() > 1.5 and abs(aim_m[1]) > 5


@settings(max_examples=60)
@given(
    st.sampled_from(["fire", "mover", "fence", "surface"]), st.floats(-6, 6), st.floats(-0.8, 0.8), st.floats(20, 28)
)
def test_inside_one_keep_out_it_still_avoids_a_surface(kind, beside_m, aside_m, range_m):
    post = (range_m, aside_m, 1.2, 25)
    around = surroundings(12, [post])
    if kind == "fire":
        around.map.fires = [TrackedObstacle("fire", 1, vector(-3, beside_m, -10), 30, 30, 0, 0)]
    elif kind == "mover":
        depth = depth_of_posts(Pose(*HERE, 0, -0.3, 0), 0, [post])
        mover = Mover(vector(1, beside_m / 3, -10), vector(east=-beside_m - 0.1), 5, 3, 1)
        for _ in range(4):
            around.map.update(depth._replace(movers=[mover]), (), 50)
    elif kind == "fence":
        around = around._replace(fence=Fence(ceiling_m=5))
    else:
        around.map.occupied.points_m = np.vstack([around.map.occupied.points_m, HERE + vector(-0.1, beside_m / 30)])
    choice = choose_velocity(around, Goal(0, 0, 12), around.motion.velocity_mps)
    assert clearance_m(around, choice.velocity_mps, post) > 0.8
