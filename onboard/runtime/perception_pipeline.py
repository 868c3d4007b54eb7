"""Turns one camera frame into an observation for guidance: depth from motion, and what the detector names."""

from __future__ import annotations

import logging
from typing import Callable, NamedTuple, Sequence

import numpy as np
from numpy.typing import NDArray

from onboard.errors import describe
from onboard.geo.frames import LocalFrame, Pose, wrap_rad
from onboard.geo.vectors import quantile
from onboard.guidance.settings import GuidanceSettings
from onboard.guidance.watchdog import Observation
from onboard.reports.health import CameraStatus, LandmarkFix, Reason
from onboard.vision.camera.capture import Frame
from onboard.vision.camera.lens import Lens
from onboard.vision.depth.calibration import HEADING, TILT, Odometry
from onboard.vision.depth.estimator import Depth, DepthEstimator
from onboard.vision.detection.detector import Detection
from onboard.vision.fire.detections import Bias, Shot
from onboard.vision.tracking.landmarks import Landmark, LandmarkLocator
from onboard.vision.tracking.levelling import LevelView
from onboard.vision.tracking.perception import STEEPEST_TILT_DEG, ObjectFinder, Perception
from onboard.vision.tracking.track import Box, TrackedObject

_SAMPLES_ACROSS = 40
_BLACK_LEVEL = 20
_BLACK_SHARE = 0.98
_DARK_LEVEL, _GLARE_LEVEL, _GLARE_SHARE = 40, 245, 0.3
_GROUND_SMOOTHING, _GROUND_DEADBAND_M = 0.1, 1.5
_MOVED_M, _TURNED_RAD = 0.3, 0.02

_log = logging.getLogger(__name__)


class FrameContext(NamedTuple):
    """At a frame's capture."""

    odometry: Odometry | None
    local_frame: LocalFrame | None  # None while the autopilot has no position
    settings: GuidanceSettings
    ground_m: float = 0.0  # the ground's height above home, until the camera has measured it
    is_armed: bool = True


class PictureCheck:
    def __init__(self) -> None:
        self._sample: NDArray[np.uint8] | None = None
        self._pose: Pose | None = None

    def judge(self, image: NDArray[np.uint8], pose: Pose | None, is_armed: bool) -> CameraStatus:
        stride = max(image.shape[1] // _SAMPLES_ACROSS, 1)
        sample = image[::stride, ::stride].copy()
        if np.count_nonzero(sample < _BLACK_LEVEL) > _BLACK_SHARE * sample.size:
            return CameraStatus.BLACK
        if self._sample is None or not np.array_equal(sample, self._sample) or self._pose is None:
            self._sample, self._pose = sample, pose
            return CameraStatus.OK
        if pose and not is_armed:
            # The estimates of position and heading wander on the ground, but whoever lifts the aircraft also tilts it.
            self._pose = pose._replace(roll_rad=self._pose.roll_rad, pitch_rad=self._pose.pitch_rad)
        # A compressed stream of a still scene repeats exactly, so only a picture that ignores movement is frozen.
        return CameraStatus.FROZEN if pose and _differs(pose, self._pose) else CameraStatus.OK

    @property
    def poor_visibility(self) -> Reason:
        """The likeliest cause, should the newest frame show too little to fly on."""
        if self._sample is not None and quantile(self._sample, 0.5) < _DARK_LEVEL:
            return Reason.TOO_DARK
        if self._sample is not None and (self._sample > _GLARE_LEVEL).mean() > _GLARE_SHARE:
            return Reason.GLARE
        return Reason.LOW_CONTRAST


def _differs(pose: Pose, other: Pose) -> bool:
    moved = any(abs(new - old) > _MOVED_M for new, old in zip(pose[:3], other[:3]))
    return moved or any(abs(wrap_rad(new - old)) > _TURNED_RAD for new, old in zip(pose[3:], other[3:]))


class PerceptionPipeline:
    def __init__(self, detector: ObjectFinder | None, lens: Lens | None, depth: DepthEstimator | None = None) -> None:
        self.lens = lens
        self.depth = depth or DepthEstimator()
        self._perception = Perception(detector, lens) if detector else None
        self._check = PictureCheck()
        self._locator = LandmarkLocator()
        self.ground_m = self._ground_rise_m = 0.0
        self.complaint = ""

    def warm_up(self, frame: Frame) -> None:
        if self._perception:
            self._perception.warm_up(frame)

    def odometry(self, pose_at: Callable[[float], Pose | None], frame: Frame) -> Odometry | None:
        """For the moment at which the frame was really taken, by the delay that has been measured in flight."""
        return Odometry.sample(pose_at, frame.captured_s, self.depth.calibration.delay_s)

    def observe(self, frame: Frame, context: FrameContext) -> Observation:
        # Until the autopilot has its first position, even its attitude may jump.
        is_settled = context.is_armed or context.local_frame is not None
        pose = context.odometry.pose if context.odometry and is_settled else None
        camera = self._check.judge(frame.image, pose, context.is_armed)
        if camera is not CameraStatus.OK:
            return Observation(frame.captured_s, camera=camera)
        if self.lens and self.lens.up_tilt_deg != context.settings.up_tilt_deg:
            self.lens = self.lens.with_up_tilt(context.settings.up_tilt_deg)
        try:
            return self._perceive(frame, context)
        except Exception as error:  # noqa: BLE001 - whatever fails here, the link must go on and brake
            if describe(error) != self.complaint:
                self.complaint = describe(error)
                _log.error("The Jetson cannot process the camera's pictures: %s", self.complaint)
            # If one track or feature is the cause, it must not fail every frame from now on.
            self._perception = self._perception and Perception(self._perception.detector, self.lens)
            self.depth.reset()
            return Observation(frame.captured_s, detector_failed=True)

    def _perceive(self, frame: Frame, context: FrameContext) -> Observation:
        lens, (odometry, local_frame, settings, ground_m, _) = self.lens, context
        # A camera that looks too steeply does not see the way ahead, which must not pass for a clear one.
        if not (lens and odometry and local_frame) or abs(lens.up_tilt_deg) > STEEPEST_TILT_DEG:
            return Observation(frame.captured_s, self._name(frame, odometry.pose if odometry else None, ground_m))
        depth = self.depth.update(frame.image, frame.captured_s, lens, odometry)
        self.ground_m = self._measured_ground_m(depth, ground_m)
        objects = self._name(frame, depth.pose, self.ground_m)
        fix = self._locate(objects, depth.pose, local_frame, settings, frame.captured_s)
        return Observation(
            frame.captured_s, objects, depth, landmark_fix=fix, poor_visibility=self._check.poor_visibility
        )

    def _name(self, frame: Frame, pose: Pose | None, ground_m: float) -> list[TrackedObject]:
        if self._perception is None:
            return []
        self._perception.lens = self.lens
        return self._perception.process(frame, pose, ground_m)

    def _measured_ground_m(self, depth: Depth, expected_m: float) -> float:
        """The height of the lowest surfaces in view, where that plainly differs from the expected one."""
        heights_m = -depth.ranges.surface_m[:, 2]
        heights_m = heights_m[heights_m < -depth.pose.down_m]
        if len(heights_m) > 30:
            rise_m = quantile(heights_m, 0.3) - expected_m
            self._ground_rise_m += _GROUND_SMOOTHING * (rise_m - self._ground_rise_m)
        return expected_m + self._ground_rise_m * (abs(self._ground_rise_m) > _GROUND_DEADBAND_M)

    @property
    def detections(self) -> tuple[Sequence[Detection], LevelView | None]:
        """Of the newest usable frame, with the view that their boxes are in."""
        return (self._perception.detections, self._perception.view) if self._perception else ((), None)

    def shot(self, frame: Frame, context: FrameContext) -> Shot:
        bias = Bias(*self.depth.calibration.values[[HEADING, TILT]].tolist())
        optics = self.lens, context.odometry, context.local_frame
        return Shot(frame.image, frame.captured_s, *optics, bias, self.depth.camera_to_visual(frame.captured_s))

    def frame_boxes(self, objects: Sequence[TrackedObject]) -> list[Box]:
        return self._perception.frame_boxes(objects) if self._perception else []

    def _locate(
        self, objects: list[TrackedObject], pose: Pose, local_frame: LocalFrame, settings: GuidanceSettings, at_s: float
    ) -> LandmarkFix | None:
        if not settings.landmarks:
            return None
        self._locator.landmarks = [
            Landmark(*local_frame.to_north_east(each.position), each.label) for each in settings.landmarks
        ]
        fix = self._locator.update(objects, pose, at_s)
        return LandmarkFix(local_frame.to_geo(fix.north_m, fix.east_m), fix.sigma_m) if fix else None
