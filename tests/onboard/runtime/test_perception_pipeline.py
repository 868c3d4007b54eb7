import numpy as np

from onboard.geo.frames import GeoPoint, LocalFrame, Pose
from onboard.guidance.settings import GuidanceSettings
from onboard.guidance.watchdog import Observation
from onboard.reports.health import CameraStatus
from onboard.runtime.overlays import boxes_of
from onboard.runtime.perception_pipeline import FrameContext, PerceptionPipeline, PictureCheck
from onboard.vision.camera.capture import Frame
from onboard.vision.camera.lens import Lens
from onboard.vision.depth.calibration import Odometry
from onboard.vision.tracking.track import Extent, TrackedObject
from tests.support.range_images import depth_of_posts

PICTURE = np.random.default_rng(0).integers(0, 255, (48, 64, 3), dtype=np.uint8)


class Detector:
    input_size = 64
    sizes_m = {}  # noqa: RUF012
    broken = False

    def detect(self, image):
        if self.broken:
            raise RuntimeError("CUDA failure")
        return []


def observe(pipeline, north_m=0.0, **settings):
    odometry = Odometry.sample(lambda _: Pose(north_m, 0, -10, 0, 0, 0), 0.0, 0.0)
    now = FrameContext(odometry, LocalFrame(GeoPoint(47, 8)), GuidanceSettings(**settings))
    return pipeline.observe(Frame(PICTURE, 0.0, 0), now)


def test_a_failing_detector_is_no_clear_view_and_does_not_stop_the_loop():
    detector = Detector()
    pipeline = PerceptionPipeline(detector, Lens.ideal(64, 48, 90))
    detector.broken = True
    assert (observe(pipeline).is_usable, observe(pipeline).depth) == (False, None)
    detector.broken = False
    assert observe(pipeline).depth is not None


def test_a_repeated_picture_is_frozen_only_once_the_aircraft_has_moved():
    pipeline = PerceptionPipeline(Detector(), Lens.ideal(64, 48, 90))
    statuses = [observe(pipeline, north_m).camera for north_m in (0, 0, 0.2, 0.4)]
    assert statuses == [CameraStatus.OK] * 3 + [CameraStatus.FROZEN]


def test_an_estimate_that_settles_after_a_power_up_does_not_make_a_still_picture_frozen():
    check, image = PictureCheck(), np.full((48, 64, 3), 128, np.uint8)
    settled = Pose(2, 1, 0, 0, 0, 3)
    assert {check.judge(image, pose, is_armed=False) for pose in (Pose(0, 0, 0, 0, 0, 0), settled)} == {CameraStatus.OK}
    assert check.judge(image, settled, is_armed=True) is CameraStatus.OK
    assert check.judge(image, settled._replace(roll_rad=0.1), is_armed=False) is CameraStatus.FROZEN


def test_a_camera_too_steep_to_range_with_clears_no_way():
    assert observe(PerceptionPipeline(Detector(), Lens.ideal(64, 48, 90)), up_tilt_deg=-60).depth is None


def test_a_label_in_the_video_shows_no_range_that_is_only_a_guess():
    pipeline = PerceptionPipeline(Detector(), Lens.ideal(64, 48, 90))
    trees = [TrackedObject(1, "tree", 0.9, (0, 0, 9, 9), True, 20.0, sigma_m) for sigma_m in (2.0, 10.0)]
    assert [box.range_m for box in boxes_of(Observation(0.0, trees), pipeline)] == [20.0, None]


def test_a_label_shows_no_range_that_the_camera_sees_past():
    pipeline = PerceptionPipeline(Detector(), Lens.ideal(64, 48, 90))
    depth, extent = depth_of_posts(Pose(0, 0, -10, 0, -0.3, 0), posts=[(50, 0, 5, 25)]), Extent(-0.08, 0.08, -0.1, 0.2)
    trees = [TrackedObject(1, "tree", 0.9, (0, 0, 9, 9), True, range_m, 2.0, extent=extent) for range_m in (10.0, 48.0)]
    assert [box.range_m for box in boxes_of(Observation(0.0, trees, depth), pipeline)] == [None, 48.0]


def test_a_pole_keeps_its_range_although_the_background_shows_in_its_box():
    pipeline = PerceptionPipeline(Detector(), Lens.ideal(64, 48, 90))
    depth, extent = depth_of_posts(Pose(0, 0, -10, 0, -0.3, 0), posts=[(50, 0, 5, 25)]), Extent(-0.01, 0.01, -0.1, 0.2)
    pole = TrackedObject(1, "pole", 0.9, (0, 0, 2, 9), True, 10.0, 2.0, extent=extent)
    assert [box.range_m for box in boxes_of(Observation(0.0, [pole], depth), pipeline)] == [10.0]
