import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from onboard.geo.frames import Pose
from onboard.geo.vectors import directions, vector
from onboard.mapping.obstacle_map import ObstacleMap
from onboard.mapping.occupied import POINT_LIMIT
from onboard.vision.depth.movers import Mover
from onboard.vision.tracking.track import Extent, TrackedObject
from tests.support.range_images import depth_from_ranges, depth_of_posts, map_of_posts

POST = (20, 0, 1, 25)
LEVEL = Pose(0, 0, -10, 0, -0.3, 0)


def look(obstacle_map, frames, pose=LEVEL, posts=(), objects=(), movers=()):
    began_s = obstacle_map.newest.captured_s if obstacle_map.newest else 0
    for frame in range(1, frames + 1):
        depth = depth_of_posts(pose, began_s + frame * 0.05, posts)._replace(movers=list(movers))
        obstacle_map.update(depth, objects, 50)
    return obstacle_map


def clearance_m(obstacle_map, north_m, east_m=0, ahead_s=0.0):
    return obstacle_map.clearances_m(vector(north_m, east_m, -10)[None], obstacle_map.newest.captured_s, ahead_s).min()


def free_m(obstacle_map, bearing_rad, now_s=0.0):
    return obstacle_map.free_distances(vector(down=-10), directions([bearing_rad]), 50, now_s)


def boxed(range_m, **fields):
    extent = Extent(-0.05, 0.05, -0.2, 0.2)
    return TrackedObject(1, "mast", 0.9, (0, 0, 1, 1), True, range_m, 0.05 * range_m, 0.0, extent=extent, **fields)


def test_a_descent_in_plain_view_waits_until_the_space_below_it_has_been_seen():
    obstacle_map, descent = ObstacleMap(), directions([0.0], -0.15)
    obstacle_map.update(depth_of_posts(Pose(0, 0, -20, 0, 0, 0)), (), 50)
    free = obstacle_map.free_distances(vector(down=-20), descent, 50, 0.0)
    assert obstacle_map.is_in_free_view(vector(down=-20) + 30 * descent).all()
    assert (free.remembered_m[0], free.measurable[0]) == (0, False)

    obstacle_map.update(depth_of_posts(Pose(10, 0, -20, 0, 0, 0), 2.0), (), 50)
    assert obstacle_map.free_distances(vector(10, 0, -20), descent, 50, 2.0).recent_m[0] > 30


@settings(max_examples=25)
@given(st.floats(-math.pi, math.pi), st.floats(8, 45))
def test_space_is_free_up_to_a_post_and_unknown_behind_it_and_out_of_view(yaw_rad, range_m):
    obstacle_map = map_of_posts([(*(directions(yaw_rad) * (range_m + 1.5))[:2], 1.5, 40)], yaw_rad)
    assert 0.75 * range_m < free_m(obstacle_map, yaw_rad).recent_m[0] <= range_m
    assert free_m(obstacle_map, yaw_rad + 0.5).recent_m[0] == 50
    assert free_m(obstacle_map, yaw_rad + 1.5).remembered_m[0] == 0
    assert obstacle_map.scan_m(np.array([yaw_rad]))[0] == pytest.approx(range_m, rel=0.1)


def test_a_picture_that_shows_nothing_frees_nothing():
    obstacle_map = ObstacleMap()
    obstacle_map.update(depth_from_ranges(LEVEL, 0.0, None), (), 50)
    assert [each[0] for each in free_m(obstacle_map, 0)] == [0, 0, False]


def test_free_space_goes_stale_and_is_then_forgotten():
    obstacle_map = map_of_posts()
    assert [each[0] for each in free_m(obstacle_map, 0, now_s=10)[:2]] == [0, 50]
    assert free_m(obstacle_map, 0, now_s=200).remembered_m[0] == 0


def test_an_old_view_vouches_only_for_what_was_near_it():
    obstacle_map = look(map_of_posts(), 70, LEVEL._replace(yaw_rad=2.5))
    assert 30 < free_m(obstacle_map, 0, obstacle_map.newest.captured_s).remembered_m[0] <= 35


def test_a_surface_is_remembered_out_of_view_and_dropped_once_the_camera_sees_through_it():
    obstacle_map = look(map_of_posts([POST]), 60, LEVEL._replace(yaw_rad=2.5))
    assert clearance_m(obstacle_map, 16) == pytest.approx(3, abs=1.2)
    assert clearance_m(look(obstacle_map, 6), 16) > 8


def test_a_surface_is_kept_while_something_nearer_hides_it():
    assert clearance_m(look(map_of_posts([POST]), 30, posts=[(8, 0, 2, 25)]), 19) < 1.5


def test_a_surface_fades_if_the_camera_sees_up_to_it_and_no_longer_finds_it():
    obstacle_map = map_of_posts([POST])
    depth = depth_of_posts(LEVEL, 1.0, [POST])
    nothing_found = replace(depth.ranges, surface_m=np.zeros((0, 3)), surface_sigma_m=np.zeros(0))
    assert clearance_m(obstacle_map, 19) < 1.5
    for _ in range(12):
        obstacle_map.update(depth._replace(ranges=nothing_found), [], 50)
    assert clearance_m(obstacle_map, 19) > 8


def test_one_frame_alone_makes_no_obstacle():
    assert clearance_m(map_of_posts([POST], frames=1), 19) > 8


def test_a_box_that_the_camera_sees_through_is_no_obstacle_unless_it_moves_on_the_ground():
    assert clearance_m(look(map_of_posts(), 5, objects=[boxed(10)]), 10) > 8
    mover = boxed(10, on_ground=True, velocity_mps=(5.0, 0.0))
    assert clearance_m(look(map_of_posts(), 5, objects=[mover]), 10) < 0


def test_a_thing_that_moves_away_stays_in_the_way_though_its_surfaces_seem_further_off():
    mover = boxed(15, on_ground=True, velocity_mps=(5.0, 0.0))
    assert clearance_m(look(map_of_posts(), 5, posts=[POST], objects=[mover]), 15) < 0


def test_a_box_that_seems_to_move_stands_still_if_its_surfaces_are_within_its_error():
    parked = boxed(17.8, on_ground=True, velocity_mps=(5.0, 0.0))
    (named,) = look(map_of_posts(), 5, posts=[POST], objects=[parked]).tracked.confirmed
    assert not named.moves


def test_a_box_names_the_surfaces_inside_it_and_takes_their_range():
    obstacle_map = look(map_of_posts([POST]), 3, posts=[POST], objects=[boxed(24)])
    (named,) = obstacle_map.tracked.confirmed
    assert (named.label, named.position_m[0]) == ("mast", pytest.approx(19.5, abs=1.5))
    assert obstacle_map.unnamed_patches(vector(down=-10), 60) == []
    (patch,) = map_of_posts([(20, 3, 1, 25)]).unnamed_patches(vector(down=-10), 60)
    assert patch.middle_m[:2] == pytest.approx((19, 3), abs=1.5)


def test_a_moving_thing_is_in_the_way_where_it_is_going():
    mover = Mover(vector(20, -8, -10), vector(0, 2), 1.0, 5.0, 1.0)
    assert clearance_m(look(map_of_posts(), 1, movers=[mover]), 20, ahead_s=4.0) > 8
    obstacle_map = look(map_of_posts(), 5, movers=[mover])
    assert clearance_m(obstacle_map, 20) > 5 and clearance_m(obstacle_map, 20, ahead_s=4.0) < 0


@pytest.mark.parametrize(("north_m", "expected_s"), [(6, 9), (25, 4)])
def test_a_moving_thing_that_passes_close_by_is_expected_for_longer(north_m, expected_s):
    obstacle_map = look(map_of_posts(), 5, movers=[Mover(vector(north_m, -8, -10), vector(0, 2), 2.0, 5.0, 1.0)])
    seen_s = obstacle_map.newest.captured_s
    for unseen_s, count in ((expected_s - 0.1, 1), (expected_s + 0.1, 0)):
        obstacle_map.update(depth_of_posts(LEVEL, seen_s + unseen_s), (), 50)
        assert len(obstacle_map.tracked.confirmed) == count


def test_a_moving_thing_keeps_its_width_while_it_leaves_the_picture():
    mover = Mover(vector(20, -8, -10), vector(0, 2), 2.5, 5.0, 1.0)
    obstacle_map = look(look(map_of_posts(), 5, movers=[mover]), 10, movers=[mover._replace(radius_m=0.3)])
    assert obstacle_map.tracked.confirmed[0].radius_m > 2


def test_the_height_of_what_was_passed_is_known_long_after_while_memory_stays_bounded():
    obstacle_map = look(ObstacleMap(), 15, posts=[(40, 6, 1.5, 22)])
    for north_m in range(0, 400, 2):
        look(obstacle_map, 1, LEVEL._replace(north_m=north_m), posts=[(40, 6, 1.5, 22)])
    assert len(obstacle_map.occupied.points_m) <= POINT_LIMIT
    assert np.all(obstacle_map.occupied.points_m[:, 0] > 250)
    assert obstacle_map.skyline.highest_m(vector(400), vector(), 8) == pytest.approx(22, abs=2)
    assert obstacle_map.skyline.highest_m(vector(400, 40), vector(0, 40), 8) < 2


def test_a_top_that_was_never_in_view_could_be_at_any_height():
    obstacle_map = look(ObstacleMap(), 15, posts=[(12, 0, 1, 24)])
    assert obstacle_map.skyline.highest_m(vector(), vector(40), 8) == math.inf
    look(obstacle_map, 15, LEVEL._replace(pitch_rad=0.2), posts=[(12, 0, 1, 24)])
    assert obstacle_map.skyline.highest_m(vector(), vector(40), 8) == pytest.approx(24, abs=2)


def test_a_box_without_surfaces_stays_in_the_way_while_the_next_frame_is_late():
    obstacle_map = ObstacleMap()
    for frame in range(5):
        obstacle_map.update(depth_from_ranges(LEVEL, frame * 0.05, None), [boxed(20)], 50)
    assert obstacle_map.clearances_m(vector(20, 0, -10)[None], now_s=0.8).min() < 0


@pytest.mark.parametrize(("east_m", "is_kept"), [(0, False), (-8, True)])
def test_what_moves_inside_a_box_of_smoke_is_the_smoke(east_m, is_kept):
    smoke = TrackedObject(1, "smoke", 0.8, (0, 0, 1, 1), True, extent=Extent(-0.1, 0.1, -0.2, 0.3))
    mover = Mover(vector(20, east_m, -10), vector(0, 2), 1.0, 1.0, 1.0)
    assert bool(look(map_of_posts(), 5, objects=[smoke], movers=[mover]).tracked.confirmed) == is_kept


@pytest.mark.parametrize("behind", [[], [(40, 0, 8, 30)]])
def test_a_named_pole_stays_in_the_way_whatever_is_measured_behind_it(behind):
    pole = replace(boxed(15), extent=Extent(-0.01, 0.01, -0.6, 0.2))
    assert clearance_m(look(map_of_posts(), 5, posts=behind, objects=[pole]), 15) < 0
