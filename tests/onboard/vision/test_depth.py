"""Depth from motion on a textured wall across the way."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from onboard.geo.frames import Pose
from onboard.geo.vectors import directions
from onboard.vision.depth.airframe_mask import AirframeMask
from onboard.vision.depth.calibration import rotation_vector
from onboard.vision.depth.estimator import DepthEstimator
from onboard.vision.depth.range_image import COLUMNS, ROWS, SHAPE, cell_directions
from onboard.vision.depth.surfaces import Appearance, Measurements, build_range_image
from tests.support.textured_wall import LENS, WALL_M, approach, photograph, true_pose


def ranges_to_wall_m(depth):
    return depth.ranges.surface_m[:, 0] - depth.pose.north_m


@settings(max_examples=5, deadline=None)
@given(st.integers(0, 1000), st.floats(-3, 3))
def test_the_wall_is_ranged_although_the_attitude_is_noisy_and_the_compass_is_wrong(seed, heading_error_deg):
    errors_rad = np.radians(np.random.default_rng(seed).normal((0, 0, heading_error_deg), 0.3, (14, 3)))
    *_, depth = approach(lambda pose, frame: Pose(*pose[:3], *(pose[3:] + errors_rad[frame])))
    ranges_m = ranges_to_wall_m(depth)
    assert len(ranges_m) > 300
    assert np.percentile(ranges_m, (5, 95)) == pytest.approx([WALL_M - 5.2] * 2, rel=0.2)
    assert depth.movers == []


def test_the_visual_attitude_does_not_wander_with_the_autopilots():
    def wandering(pose, frame):
        return pose._replace(yaw_rad=pose.yaw_rad + math.radians(1.5) * frame / 24)

    estimator, ned_to_visual = DepthEstimator(), []
    for frame, _ in enumerate(approach(wandering, 25, estimator=estimator)):
        camera_to_ned = true_pose(frame / 10).body_to_ned() @ LENS.camera_to_body()
        ned_to_visual.append(estimator.camera_to_visual(frame / 10) @ camera_to_ned.T)
    assert np.linalg.norm(rotation_vector(ned_to_visual[-1] @ ned_to_visual[0].T)) < math.radians(0.5)
    assert estimator.camera_to_visual(9.0) is None


def test_a_jump_in_the_reported_position_is_not_taken_for_movement():
    depths = list(approach(lambda pose, frame: pose._replace(north_m=pose.north_m + 6 * (frame >= 8)), frames=20))
    assert all(depth.ranges.free_m[35, 28:36].max() < WALL_M for depth in depths)
    assert np.median(ranges_to_wall_m(depths[-1])) == pytest.approx(WALL_M - 7.6, rel=0.15)


def test_noise_in_the_dark_is_neither_free_space_nor_texture_to_creep_towards():
    noise = np.random.default_rng(1)

    def in_the_dark(pose):
        return noise.normal(12 + 0.01 * photograph(pose), 5).clip(0).astype(np.uint8)

    for depth in list(approach(lambda pose, frame: pose, camera=in_the_dark))[1:]:
        assert not depth.ranges.free_m.any() and not depth.ranges.measurable.any()


def test_noise_at_dusk_gives_a_plain_area_no_ranges_of_its_own():
    noise = np.random.default_rng(1)

    def at_dusk(pose):
        picture = 0.3 * photograph(pose)
        picture[:, 90:230] = 25
        return noise.normal(picture, 10).clip(0).astype(np.uint8)

    depths = list(approach(lambda pose, frame: pose, camera=at_dusk))
    assert max(depth.ranges.free_m[28:42, 29:35].max() for depth in depths) < WALL_M
    assert depths[-1].ranges.blank[28:42, 29:35].mean() > 0.5
    assert np.median(ranges_to_wall_m(depths[-1])) == pytest.approx(WALL_M - 5.2, rel=0.2)


@pytest.mark.parametrize(("level", "is_free"), [(200, True), (255, False)])
def test_a_plain_area_is_free_up_to_its_foot_unless_glare_has_washed_it_out(level, is_free):
    def with_a_plain_middle(pose):
        picture = photograph(pose)
        picture[:150, 100:220] = level
        return picture

    *_, depth = approach(lambda pose, frame: pose, camera=with_a_plain_middle)
    assert depth.ranges.free_m[36:42, 28:36].any() == is_free


def test_what_stays_still_in_a_corner_through_turns_is_masked_but_not_in_the_middle():
    mask, cells = AirframeMask((30, 40)), (np.array([2, 15, 27]), np.array([2, 20, 37]))
    for _ in range(10):
        mask.learn(cells, np.array([[0.0, 0], [0, 0], [5, 0]]), np.full((3, 2), [5.0, 0]))
    assert mask.covered[cells].tolist() == [True, False, False]


@pytest.mark.parametrize(
    ("is_young", "inverse_range", "free_m"), [(True, 0.0, 100), (False, 0.0, 12.5), (True, 0.12, 6.25)]
)
def test_a_young_feature_shortens_the_free_way_only_if_it_seems_near(is_young, inverse_range, free_m):
    """One rough feature dead ahead, among others that are known to be at least 100 m away."""
    ahead = np.zeros(SHAPE, bool)
    ahead[ROWS // 2, COLUMNS // 2] = True
    rough = ahead.ravel()
    sigma = np.where(rough, 0.02 if inverse_range else 0.04, 0.005)
    measured = Measurements(
        cell_directions(0).reshape(-1, 3), rough * inverse_range, sigma, np.ones_like(rough), rough & is_young
    )
    looks = Appearance(np.ones(SHAPE, bool), *np.zeros((3, *SHAPE), bool))
    assert build_range_image(0, np.zeros(3), 0, measured, looks).free_m[ahead] == pytest.approx(free_m, rel=0.01)


def test_the_surface_between_two_features_of_a_pole_is_in_line_with_them():
    bearing_rad = math.radians(10.2)  # near the edge of its cells
    rays = directions(bearing_rad, np.radians([-5, -3, 3, 5]))
    measured = Measurements(rays, np.full(4, 0.1), np.full(4, 0.002), np.ones(4, bool), np.zeros(4, bool))
    looks = Appearance(np.ones(SHAPE, bool), *np.zeros((3, *SHAPE), bool))
    north_m, east_m, _ = build_range_image(0, np.zeros(3), 0, measured, looks).surface_m.T
    assert np.arctan2(east_m, north_m) == pytest.approx([bearing_rad] * 6)
