"""A flight towards a textured wall. It needs no simulator, so it runs on the Jetson's Python too."""

import cv2
import numpy as np

from onboard.geo.frames import Pose
from onboard.vision.camera.lens import Lens
from onboard.vision.depth.calibration import Odometry
from onboard.vision.depth.estimator import DepthEstimator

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
