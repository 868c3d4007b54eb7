"""Plain beams and wires before a textured wall. Features on them follow the wall."""

import cv2
import numpy as np
import pytest

from onboard.vision.depth.calibration import Odometry
from onboard.vision.depth.estimator import DepthEstimator
from tests.support.textured_wall import LENS, approach, photograph, true_pose

BEAM_M = 11.0


def before_the_wall(below_m, thickness_m, length_m=18.0, colour=(10, 10, 10), background=photograph):
    def camera(pose):
        to_camera = LENS.matrix @ (pose.body_to_ned() @ LENS.camera_to_body()).T
        sides_m = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * (length_m / 2, thickness_m / 2) + (0, below_m)
        corners = np.column_stack([np.full(4, BEAM_M - pose.north_m), sides_m]) @ to_camera.T
        sixteenths = (16 * corners[:, :2] / corners[:, 2:]).round().astype(np.int32)
        return cv2.fillConvexPoly(background(pose), sixteenths, colour, cv2.LINE_AA, shift=4)

    return camera


def hazy(pose, haze):
    horizon_px = int(LENS.pixels_of(*(pose.body_to_ned() @ LENS.camera_to_body())[0])[1])
    return cv2.rectangle(photograph(pose), (0, horizon_px - 25), (LENS.width_px, horizon_px + 25), haze, cv2.FILLED)


def exactly(pose, frame):
    return pose


def ahead_and_before_the_wall_m(depth):
    points_m = depth.ranges.surface_m
    return points_m[(abs(points_m[:, 1]) < 2) & (points_m[:, 0] < 15)]


@pytest.mark.parametrize(("below_m", "thickness_m"), [(0, 0.6), (0.5, 0.3), (-0.6, 0.05)])
def test_a_beam_or_a_wire_is_found_well_before_the_wall_and_all_across_the_way(below_m, thickness_m):
    *_, depth = approach(exactly, 16, before_the_wall(below_m, thickness_m))
    ahead_m, right_m, down_m = (ahead_and_before_the_wall_m(depth) - depth.pose[:3]).T
    true_m = BEAM_M - depth.pose.north_m
    # One flat wall leaves the direction of travel unsure, and so near to it the range depends on it.
    on_beam = (0.8 * true_m < ahead_m) & (ahead_m < 1.7 * true_m) & (abs(down_m / ahead_m - below_m / true_m) < 0.08)
    assert np.diff(np.sort([-2, *right_m[on_beam], 2])).max() < 0.6


def test_a_thin_beam_dead_ahead_is_ranged_by_its_growth_and_goes_on_beyond_the_picture():
    *_, depth = approach(exactly, 16, before_the_wall(0, 0.3))
    north_m, east_m, down_m = depth.ranges.surface_m.T
    on_beam = (abs(north_m - BEAM_M) < 1.5) & (abs(down_m + 5) < 0.4)
    assert on_beam[abs(east_m) < 1].any()
    assert east_m[on_beam].min() < -6 and east_m[on_beam].max() > 6


def test_a_beam_does_not_end_where_only_one_of_its_edges_shows():
    def dark_below_on_the_left(pose):
        to_camera = LENS.matrix @ (pose.body_to_ned() @ LENS.camera_to_body()).T
        corners = np.array([[1, -0.9, 0], [1, -0.1, 0], [1, -0.1, 0.1], [1, -0.9, 0.1]]) @ to_camera.T
        return cv2.fillConvexPoly(photograph(pose), (corners[:, :2] / corners[:, 2:]).astype(np.int32), (10, 10, 10))

    *_, depth = approach(exactly, 16, before_the_wall(0, 0.3, background=dark_below_on_the_left))
    north_m, east_m, down_m = depth.ranges.surface_m.T
    on_beam = (abs(north_m - BEAM_M) < 1.5) & (abs(down_m + 5) < 0.4)
    assert on_beam[(east_m > -3) & (east_m < -1.5)].any()


def test_a_beam_that_is_as_bright_as_the_haze_behind_it_is_found_by_its_colour():
    haze, brown = (190, 160, 147), (122, 160, 173)  # the same grey
    with_beam = before_the_wall(0, 0.3, colour=brown, background=lambda pose: hazy(pose, haze))
    *_, depth = approach(exactly, 16, with_beam)
    assert (abs(ahead_and_before_the_wall_m(depth)[:, 0] - BEAM_M) < 2).any()


def test_the_walls_own_texture_makes_no_beam():
    for depth in list(approach(exactly, 16))[8:]:
        assert len(ahead_and_before_the_wall_m(depth)) == 0


def test_a_beam_is_kept_through_poor_frames_but_not_for_ever():
    estimator = DepthEstimator()
    list(approach(exactly, 16, before_the_wall(0.5, 0.3), estimator))
    hovering, blank = true_pose(1.5), np.full((240, 320, 3), 128, np.uint8)
    counts = {}
    for at_s in (2.5, 8.0, 10.0):
        depth = estimator.update(blank, at_s, LENS, Odometry.sample(lambda _: hovering, at_s, 0.0))
        counts[at_s] = len(ahead_and_before_the_wall_m(depth))
    assert counts[2.5] == counts[8.0] > 10 and counts[10.0] == 0
