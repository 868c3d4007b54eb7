"""From a box around flames or smoke to the line of sight to its base."""

from __future__ import annotations

import math
from typing import Any, NamedTuple, Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from onboard.geo.frames import LocalFrame, Pose
from onboard.geo.geolocation import POINTING_SIGMA_RAD, Ray
from onboard.geo.vectors import Array, Vector, clamp, length, level_length, vector
from onboard.vision.camera.lens import Lens
from onboard.vision.depth.calibration import Odometry, rotation
from onboard.vision.detection.detector import Detection
from onboard.vision.detection.fire_classes import is_fire_class, is_smoke_class
from onboard.vision.tracking.levelling import LevelView
from onboard.vision.tracking.track import Box, overlap

_MOST_DETECTIONS = 12
_EDGE_SHARE = 0.012  # of the picture's width
_UNKNOWN_DELAY_S = 0.06
# As shares of half the box's width. Smoke leans with the wind, so the middle of its box is beside its base.
_FLAME_SIGMA_SHARE, _SMOKE_SIGMA_SHARE = 0.25, 1.0
_GLOW_HSV, _GLOW_SHARE = np.array([(8, 110, 170), (32, 255, 255)]), 0.12
_GLOW_BONUS = 0.3
_SAME_OBJECT_IOU = 0.5
_LEVEL = Pose(0.0, 0.0, 0.0, 0.0, 0.0, 0.0)


class FireDetection(NamedTuple):
    label: str
    score: float
    box: Box  # in the camera's own pixels
    ray: Ray  # to the middle of its base
    base_px: Array  # the column and the row of that
    half_width_rad: float
    top: Vector  # the direction to the middle of its top
    shows_base: bool  # no edge of the picture cuts its base or its sides
    glows: bool = False  # flames that are bright orange, as a brick wall is not

    @property
    def is_smoke(self) -> bool:
        return is_smoke_class(self.label)

    @property
    def strength(self) -> float:
        return self.score + _GLOW_BONUS * self.glows


class Bias(NamedTuple):
    """By how much the camera points further right and higher than the compass and its calibration say."""

    heading_rad: float = 0.0
    tilt_rad: float = 0.0

    def turned(self, ray: Ray) -> Ray:
        swing = rotation(vector(0.0, 0.0, self.heading_rad))
        turn = swing @ rotation(self.tilt_rad * ray.tilt_axis)
        visual_to_ned = None if ray.visual_to_ned is None else turn @ ray.visual_to_ned
        return ray._replace(
            direction=turn @ ray.direction, tilt_axis=swing @ ray.tilt_axis, visual_to_ned=visual_to_ned
        )


class Shot(NamedTuple):
    """A frame, and how it was taken."""

    image: NDArray[Any]
    captured_s: float
    lens: Lens | None
    odometry: Odometry | None
    local_frame: LocalFrame | None  # None while the autopilot has no position
    bias: Bias = Bias()  # as depth from motion has measured it so far
    camera_to_visual: Array | None = None  # the attitude by visual odometry alone

    @property
    def is_placed(self) -> bool:
        return None not in (self.lens, self.odometry, self.local_frame)

    @property
    def optics(self) -> tuple[Lens, Pose]:
        """For the image's size. What is not known is made up, which is good enough to follow a box by."""
        height_px, width_px = self.image.shape[:2]
        lens = self.lens.resized(width_px, height_px) if self.lens else Lens.ideal(width_px, height_px, 90)
        pose = self.odometry.pose if self.odometry else _LEVEL
        up_tilt_deg = clamp(lens.up_tilt_deg + math.degrees(self.bias.tilt_rad), -90.0, 90.0)
        return lens.with_up_tilt(up_tilt_deg), pose._replace(yaw_rad=pose.yaw_rad + self.bias.heading_rad)

    def pixel_of(self, direction: Vector) -> Array:
        lens, pose = self.optics
        return np.ravel(lens.pixels_of(*(direction @ pose.body_to_ned() @ lens.camera_to_body())[:, None]))


def fire_detections(shot: Shot, found: Sequence[Detection], view: LevelView | None = None) -> list[FireDetection]:
    """The boxes are in `view`, or else in the frame."""
    obstacles = [each.box for each in found if not is_fire_class(each.label)]
    found = [each for each in found if is_fire_class(each.label)][:_MOST_DETECTIONS]
    if not found:
        return []
    lens, pose = shot.optics
    blur_rad = _UNKNOWN_DELAY_S * length(shot.odometry.turn_rate_rad_per_s) if shot.odometry else 0.0
    boxes = view.frame_boxes([each.box for each in found]) if view else [each.box for each in found]
    visual_to_ned = None
    if shot.camera_to_visual is not None:
        visual_to_ned = pose.body_to_ned() @ lens.camera_to_body() @ shot.camera_to_visual.T
    detections = []
    for each, box in zip(found, boxes):
        pixels, shows_base = _level_outline(each.box, view) if view else _frame_outline(box, lens, pose)
        left, right, top, bottom = (lens.ray((column, row), pose, shot.captured_s) for column, row in pixels)
        half_width_rad = angle_between(left.direction, right.direction) / 2
        # The box ends at the near edge of the base. Seen from above, the base's middle is well inside the box.
        inset_rad = half_width_rad * max(bottom.direction[2], 0.0)
        share = min(inset_rad / max(angle_between(bottom.direction, top.direction), 1e-6), 0.5)
        base = bottom.direction + share * (top.direction - bottom.direction)
        size_rad = half_width_rad * (_SMOKE_SIGMA_SHARE if is_smoke_class(each.label) else _FLAME_SIGMA_SHARE)
        sigma_rad = math.sqrt(POINTING_SIGMA_RAD**2 + blur_rad**2 + size_rad**2)
        ray = bottom._replace(direction=base / length(base), sigma_rad=sigma_rad, visual_to_ned=visual_to_ned)
        base_px = pixels[3] + share * (pixels[2] - pixels[3])
        # A sunlit wall is orange too, but the model then also knows it as a building.
        is_obstacle = any(overlap(each.box, other) > _SAME_OBJECT_IOU for other in obstacles)
        glows = not (is_smoke_class(each.label) or is_obstacle) and _glows(shot.image, box)
        detections.append(
            FireDetection(each.label, each.score, box, ray, base_px, half_width_rad, top.direction, shows_base, glows)
        )
    return detections


def angle_between(one: Vector, other: Vector) -> float:
    return math.acos(min(max(float(one @ other) / (length(one) * length(other) + 1e-12), -1.0), 1.0))


def height_at_m(direction: Vector, origin_m: Vector, level_range_m: float) -> float:
    """Above home, of the point on a line of sight that is so far away."""
    return float(-origin_m[2] - direction[2] / max(level_length(direction), 0.2) * level_range_m)


def _glows(image: NDArray[Any], box: Box) -> bool:
    left, top, right, bottom = (max(round(edge), 0) for edge in box)
    step = 1 + (right - left) // 64
    inside = image[top : bottom + 1 : step, left : right + 1 : step]
    return (
        inside.size > 0 and cv2.inRange(cv2.cvtColor(inside, cv2.COLOR_BGR2HSV), *_GLOW_HSV).mean() > 255 * _GLOW_SHARE
    )


def _level_outline(box: Box, view: LevelView) -> tuple[Array, bool]:
    """The frame's pixels of the left, right, top and bottom of what is in a box, and whether its base shows."""
    left, top, right, bottom = box
    x, edge_px = (left + right) / 2, _EDGE_SHARE * view.width_px
    pixels = view.to_frame(np.array([left, right, x, x]), np.array([bottom, bottom, top, bottom]))
    shows_base = view.shows([left - edge_px, right + edge_px], [bottom + edge_px] * 2).all()
    return np.column_stack(pixels), bool(shows_base)


def _frame_outline(box: Box, lens: Lens, pose: Pose) -> tuple[Array, bool]:
    """The same, for the ellipse in an upright box of a frame that may be rolled, or may look straight down."""
    middle_px, half_px = np.add(box[:2], box[2:]) / 2 - 0.5, np.subtract(box[2:], box[:2]) / 2
    down = (pose.body_to_ned() @ lens.camera_to_body())[2]
    downwards = down[:2] - lens.rays(middle_px)[0, :2] * down[2]
    downwards = downwards / length(downwards) if downwards.any() else np.array([0.0, 1.0])
    across = np.array([downwards[1], -downwards[0]])
    to_side_px, to_base_px = (half_px**2 * way / max(length(half_px * way), 1e-6) for way in (across, downwards))
    pixels = middle_px + np.array([-to_side_px, to_side_px, -to_base_px, to_base_px])
    beyond = pixels[[0, 1, 3]] + _EDGE_SHARE * lens.width_px * np.array([-across, across, downwards])
    return pixels, bool(lens.contains(*beyond.T).all())
