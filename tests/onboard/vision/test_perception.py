"""Perception on white posts against black, found by a threshold, so that geometry is tested apart from any model."""

import math

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from onboard.geo.frames import Pose, wrap_rad
from onboard.vision.camera.capture import Frame
from onboard.vision.camera.lens import Lens
from onboard.vision.detection.detector import Detection
from onboard.vision.detection.model_card import ObjectSize
from onboard.vision.tracking.perception import Perception

LENS = Lens.ideal(640, 480, 90, up_tilt_deg=20)
CRUISE = math.radians(-30)


class Threshold:
    input_size = 416

    def __init__(self, score=0.9, sizes_m=None):
        self.score, self.sizes_m = score, sizes_m or {}

    def detect(self, image):
        stats = cv2.connectedComponentsWithStats((image[..., 0] > 128).astype(np.uint8))[2][1:].tolist()
        return [Detection("post", self.score, (x, y, x + w, y + h)) for x, y, w, h, area in stats if area > 8]


def photograph(pose, posts, index=0):
    """Posts are (north, east, radius, height of the foot, height of the top)."""
    image = np.zeros((480, 640, 3), np.uint8)
    around = np.linspace(0, math.tau, 24)
    for north, east, radius, foot, top in posts:
        ring = [(north + radius * math.cos(a), east + radius * math.sin(a), -h) for a in around for h in (foot, top)]
        x, y, z = ((np.array(ring) - pose[:3]) @ pose.body_to_ned() @ LENS.camera_to_body()).T
        pixels = np.column_stack([319.5 + 320 * x / z, 239.5 + 320 * y / z])
        cv2.fillConvexPoly(image, cv2.convexHull((pixels * 16).astype(np.int32)), (255, 255, 255), shift=4)
    return Frame(image, index * 0.05, index)


def fly(poses, posts_at, detector=None):
    perception = Perception(detector or Threshold(), LENS)
    return [perception.process(photograph(pose, posts_at(i * 0.05), i), pose) for i, pose in enumerate(poses)]


@given(st.floats(25, 50), st.floats(-0.3, 0.3), st.floats(-0.6, 0.6), st.floats(-3.1, 3.1))
def test_one_frame_places_a_post_by_its_foot_at_any_roll_and_heading(range_m, off_nose, roll, yaw):
    pose, bearing = Pose(5, -7, -10, roll, CRUISE, yaw), yaw + off_nose
    post = (5 + range_m * math.cos(bearing), -7 + range_m * math.sin(bearing), 1.0, 0, 12)
    frame = photograph(pose, [post])
    perception = Perception(Threshold(), LENS)
    (seen,) = perception.process(frame, pose)
    assert seen.range_m == pytest.approx(range_m, rel=0.05)
    assert wrap_rad(seen.bearing_rad - bearing) == pytest.approx(0, abs=0.01)
    assert (seen.north_m, seen.east_m) == pytest.approx(post[:2], abs=2.5)
    assert seen.radius_m == pytest.approx(1, abs=0.25)
    assert 10 + seen.extent.top_slope * seen.range_m == pytest.approx(12, abs=0.6)
    x, y, width, height = cv2.boundingRect(frame.image[..., 0].copy())
    assert perception.frame_boxes([seen])[0] == pytest.approx((x, y, x + width, y + height), abs=8)


def test_smoke_is_tracked_but_never_placed_and_never_hides_the_post_in_it():
    class Smoky(Threshold):
        def detect(self, image):
            (post,) = super().detect(image)
            return [Detection("Smoke", 0.99, post.box), post]

    smoke, post = fly([Pose(0, 0, -10, 0, CRUISE, 0)] * 3, lambda t: [(30, 0, 1, 0, 12)], Smoky())[-1]
    assert (smoke.label, smoke.confirmed, smoke.range_m, smoke.bearing_rad) == ("Smoke", True, None, None)
    assert (post.label, post.range_m) == ("post", pytest.approx(30, rel=0.05))


def test_a_track_keeps_its_id_and_range_through_a_weave_and_after_its_foot_leaves_the_picture():
    poses = [Pose(i * 0.5, 0, -10, 0.4 * math.sin(i / 5), -0.25, 0.3 * math.sin(i / 4)) for i in range(70)]
    frames = fly(poses, lambda t: [(48, 4, 0.8, 0, 25)])
    assert {seen.track_id for (seen,) in frames} == {1}
    assert frames[-1][0].range_m == pytest.approx(math.hypot(13.5, 4), rel=0.08)
    assert all(seen.velocity_mps == (0, 0) for (seen,) in frames)


def test_a_post_whose_foot_was_never_seen_is_reported_as_near_and_then_ranged_by_parallax():
    frames = fly([Pose(0, i * 0.15 - 3, -10, 0, 0, 0) for i in range(40)], lambda t: [(14, 0, 0.8, 0, 25)])
    (first,), (last,) = frames[0], frames[-1]
    assert abs(first.range_m - 14.3) < first.range_sigma_m
    assert last.range_m == pytest.approx(14.3, rel=0.1)
    assert last.range_sigma_m < 2


def test_hovering_gives_no_false_confidence_in_a_range_that_nothing_measures():
    frames = fly([Pose(0, 0, -10, 0, 0, 0.02 * math.sin(i)) for i in range(100)], lambda t: [(14, 0, 0.8, 0, 25)])
    assert frames[-1][0].range_sigma_m > 0.3 * frames[-1][0].range_m


def test_a_crossing_post_gets_its_velocity():
    frames = fly([Pose(i * 0.5, 0, -10, 0, CRUISE, 0) for i in range(50)], lambda t: [(55, 3 * t - 10, 1, 0, 20)])
    assert frames[-1][0].velocity_mps == pytest.approx((0, 3), abs=0.8)


def test_a_known_size_ranges_a_thing_in_the_air_and_without_one_there_is_no_range():
    poses, balloon = [Pose(0, 0, -10, 0, -0.3, 0)], [(20, 0, 1, 11, 14)]
    ((sized,),) = fly(poses, lambda t: balloon, Threshold(sizes_m={"post": ObjectSize(None, 3.0)}))
    ((unsized,),) = fly(poses, lambda t: balloon)
    assert sized.range_m == pytest.approx(20, rel=0.12)
    assert unsized.range_m is None and unsized.bearing_rad is not None


def test_doubtful_detections_need_several_frames_to_be_confirmed():
    frames = fly([Pose(0, 0, -10, 0, CRUISE, 0)] * 4, lambda t: [(40, 0, 1, 0, 20)], Threshold(score=0.3))
    assert [seen.confirmed for (seen,) in frames] == [False, False, True, True]


def test_a_track_outlives_a_few_misses_but_not_a_long_absence():
    def blinking(t):
        return [] if 0.12 < t < 0.33 or 0.42 < t < 1.93 else [(40, 0, 1, 0, 20)]

    ids = [seen.track_id for frame in fly([Pose(0, 0, -10, 0, CRUISE, 0)] * 40, blinking) for seen in frame]
    assert ids == [1, 1, 1, 1, 1, 2]


@pytest.mark.parametrize(
    ("lens", "pose"),
    [(None, Pose(0, 0, -10, 0, 0, 0)), (LENS, None), (LENS, Pose(0, 0, math.nan, 0, 0, 0))],
)
def test_without_a_lens_or_a_pose_things_are_tracked_but_not_placed(lens, pose):
    perception = Perception(Threshold(), lens)
    for index in range(3):
        (seen,) = perception.process(
            photograph(Pose(0, 0, -10, 0, CRUISE, 0), [(40, index / 2, 1, 0, 20)], index), pose
        )
        assert (seen.track_id, seen.confirmed, seen.range_m, seen.north_m) == (1, True, None, None)


@pytest.mark.parametrize("down_m", [0, -10])
def test_minutes_of_jittering_boxes_at_rest_keep_every_estimate_finite(down_m):
    rng = np.random.default_rng(1)
    boxes = np.array([(100, 200, 106, 262), (200, 100, 260, 320), (300, 230, 312, 255), (0, 0, 150, 320)])
    detector = Threshold()
    detector.detect = lambda image: [Detection("post", 0.9, tuple(box + rng.uniform(-2, 2, 4))) for box in boxes]
    perception, image = Perception(detector, LENS.resized(64, 48)), np.zeros((48, 64, 3), np.uint8)
    for index in range(400):
        pose = Pose(*rng.normal((0, 0, down_m, 0, 0, 0), (0.05, 0.05, 0.05, 0.002, 0.002, 0.002)).tolist())
        for seen in perception.process(Frame(image, index * 0.6, index), pose):
            assert seen.range_m is None or 0 < seen.range_sigma_m < 10 * seen.range_m < 10_000


@pytest.mark.parametrize(("height_m", "is_on_ground"), [(1.5, True), (2.6, False)])
def test_from_low_down_a_thing_that_is_larger_than_its_class_is_not_taken_to_stand_at_that_range(
    height_m, is_on_ground
):
    detector = Threshold(sizes_m={"post": ObjectSize(height_m=1.5, width_m=None)})
    ((seen,),) = fly([Pose(0, 0, -1.6, 0, CRUISE, 0)], lambda t: [(45, 0, 1, 0, height_m)], detector)
    assert seen.on_ground == is_on_ground


@pytest.mark.parametrize("side", [-1, 1])
def test_a_thing_that_the_side_of_the_picture_cuts_is_still_ranged_by_its_foot(side):
    pose, bearing = Pose(0, 0, -3, 0, math.radians(-20), 0), side * math.radians(43)
    ((seen,),) = fly([pose], lambda t: [(20 * math.cos(bearing), 20 * math.sin(bearing), 2, 0, 5)])
    assert seen.range_m == pytest.approx(20, rel=0.15) and seen.range_sigma_m < 5
