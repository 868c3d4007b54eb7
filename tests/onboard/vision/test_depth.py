"""Depth from motion on a textured wall across the way. It needs no simulator, so it runs on the Jetson's Python too."""

import math

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from onboard.geo.frames import Pose
from onboard.geo.vectors import directions
from onboard.mapping.free import FreeSpace
from onboard.vision.camera.lens import Lens
from onboard.vision.depth.airframe_mask import AirframeMask
from onboard.vision.depth.calibration import Odometry, rotation_vector
from onboard.vision.depth.estimator import DepthEstimator
from onboard.vision.depth.features import Picture
from onboard.vision.depth.range_image import COLUMNS, ROWS, SHAPE, cell_directions
from onboard.vision.depth.surfaces import Appearance, Measurements, build_range_image

LENS = Lens.ideal(320, 240, 90)
WALL_M, PX_PER_M = 20.0, 12
TEXTURE = cv2.resize(np.random.default_rng(0).integers(0, 255, (160, 160, 3), np.uint8), (800, 800))


def photograph(pose):
    to_wall = np.array([[0, 0, WALL_M], [1 / PX_PER_M, 0, -400 / PX_PER_M], [0, 1 / PX_PER_M, -400 / PX_PER_M]])
    to_wall[:, 2] -= pose[:3]
    homography = LENS.matrix @ (pose.body_to_ned() @ LENS.camera_to_body()).T @ to_wall
    return cv2.warpPerspective(TEXTURE, homography, (320, 240))


def true_pose(at_s):
    return Pose(4 * at_s, 0.0, -5.0, 0.1 * np.sin(3 * at_s), 0.0, 0.1 * np.sin(2 * at_s))


def approach(reported, frames=14, camera=photograph, estimator=None):
    """Yields each frame's depth. The aircraft flies at the wall at 4 m/s; `reported` spoils its pose."""
    estimator = estimator or DepthEstimator()
    for frame in range(frames):
        odometry = Odometry.sample(lambda at_s, frame=frame: reported(true_pose(at_s), frame), frame / 10, 0.0)
        yield estimator.update(camera(true_pose(frame / 10)), frame / 10, LENS, odometry)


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
    ("is_young", "on_level_edge", "inverse_range", "free_m"),
    [(True, False, 0.0, 100), (False, False, 0.0, 12.5), (True, False, 0.12, 6.25), (True, True, 0.0, 12.5)],
)
def test_a_young_feature_shortens_the_free_way_only_if_it_seems_near_or_may_be_on_a_beam(
    is_young, on_level_edge, inverse_range, free_m
):
    """One rough feature dead ahead, among others that are known to be at least 100 m away."""
    ahead = np.zeros(SHAPE, bool)
    ahead[ROWS // 2, COLUMNS // 2] = True
    rough = ahead.ravel()
    sigma = np.where(rough, 0.02 if inverse_range else 0.04, 0.005)
    rays, still = cell_directions(0).reshape(-1, 3), np.ones_like(rough)
    measured = Measurements(rays, rough * inverse_range, sigma, still, rough & is_young, rough & on_level_edge)
    looks = Appearance(np.ones(SHAPE, bool), *np.zeros((3, *SHAPE), bool))
    assert build_range_image(0, np.zeros(3), 0, measured, looks).free_m[ahead] == pytest.approx(free_m, rel=0.01)


@pytest.mark.parametrize(
    ("half_length_px", "slant_deg", "roll_deg", "is_level"),
    [(150, 0, 0, True), (150, 20, 20, True), (150, 20, 0, False), (20, 0, 0, False)],
)
def test_only_a_long_edge_that_is_level_in_the_world_may_be_a_beam(half_length_px, slant_deg, roll_deg, is_level):
    grey = np.full((240, 320), 200, np.uint8)
    grey[120:140, 160 - half_length_px : 160 + half_length_px] = 60
    grey = cv2.warpAffine(grey, cv2.getRotationMatrix2D((160, 120), slant_deg, 1), (320, 240), borderValue=200)
    down = np.array([math.sin(math.radians(roll_deg)), math.cos(math.radians(roll_deg))])
    on_edge, in_sky = Picture(grey).is_on_level_edge(np.array([[160, 120], [160, 60]], np.float32), down)
    assert (on_edge, in_sky) == (is_level, False)


def test_a_mark_on_a_level_edge_is_followed_along_it():
    grey = np.full((240, 320), 200, np.uint8)
    grey[120:140] = grey[118:120, 158:162] = 60
    pixels = np.array([[160, 120], [80, 120]], np.float32)
    assert Picture(grey).is_on_level_edge(pixels, np.array([0, 1])).tolist() == [False, True]


def test_the_way_through_a_plain_beam_at_our_own_height_is_not_free():
    beam_m, half_height_m = 12.0, 0.15

    def with_beam(pose):
        to_camera = LENS.matrix @ (pose.body_to_ned() @ LENS.camera_to_body()).T
        sides = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * (9, half_height_m)
        corners = np.column_stack([np.full(4, beam_m - pose.north_m), sides]) @ to_camera.T
        sixteenths = (16 * corners[:, :2] / corners[:, 2:]).round().astype(np.int32)
        return cv2.fillConvexPoly(photograph(pose), sixteenths, (10, 10, 10), cv2.LINE_AA, shift=4)

    free = FreeSpace()
    for depth in approach(lambda pose, _: pose, camera=with_beam):
        free.update(depth.ranges, trusted_m=60)
    in_beam_m = np.linspace((beam_m, -2, -5), (beam_m, 2, -5), 21)
    assert not np.isfinite(free.seen_free_s(in_beam_m)).any()


def test_the_surface_between_two_features_of_a_pole_is_in_line_with_them():
    bearing_rad = math.radians(10.2)  # near the edge of its cells
    rays = directions(bearing_rad, np.radians([-5, -3, 3, 5]))
    measured = Measurements(rays, np.full(4, 0.1), np.full(4, 0.002), np.ones(4, bool), *np.zeros((2, 4), bool))
    looks = Appearance(np.ones(SHAPE, bool), *np.zeros((3, *SHAPE), bool))
    north_m, east_m, _ = build_range_image(0, np.zeros(3), 0, measured, looks).surface_m.T
    assert np.arctan2(east_m, north_m) == pytest.approx([bearing_rad] * 6)
