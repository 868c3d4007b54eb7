"""What perception and the map add to a frame of video: boxes, and the distance to what stands in each part of it."""

from __future__ import annotations

from typing import Sequence

import numpy as np

from onboard.geo.frames import Pose
from onboard.geo.vectors import length, lengths
from onboard.guidance.watchdog import Observation
from onboard.mapping.boxes import is_seen_through
from onboard.mapping.obstacle_map import ObstacleMap
from onboard.runtime.perception_pipeline import PerceptionPipeline
from onboard.video.overlay import DISTANCE_COLUMNS, FURTHEST_DISTANCE_M, Box, Viewpoint
from onboard.vision.camera.lens import Lens
from onboard.vision.depth.estimator import Depth
from onboard.vision.fire.detections import FireDetection, Shot
from onboard.vision.tracking.track import TrackedObject

_UNCROWDED_BOXES = 6
_DISTANT_M = 120.0
_ABOVE_GROUND_M = 1.2
_WORST_SIGMA_SHARE = 0.3
_CARRIED_S = 0.8


def boxes_of(observation: Observation, pipeline: PerceptionPipeline) -> list[Box]:
    """In a crowded picture the distant objects go unmarked, or their labels would hide the near ones."""
    confirmed = sorted((each for each in observation.objects if each.confirmed), key=lambda each: each.range_m or 0.0)
    return [
        Box(each.label, each.score, box, _measured_range_m(each, observation.depth), each.track_id)
        for rank, (each, box) in enumerate(zip(confirmed, pipeline.frame_boxes(confirmed)))
        if rank < _UNCROWDED_BOXES or (each.range_m or 0.0) < _DISTANT_M
    ]


def _measured_range_m(seen: TrackedObject, depth: Depth | None) -> float | None:
    """A label has no room for the doubt, so it shows no range that is a bound, a guess, or contradicted by depth."""
    if not seen.range_m or (seen.range_sigma_m or 0.0) >= _WORST_SIGMA_SHARE * seen.range_m:
        return None
    return None if depth and is_seen_through(seen, depth.ranges) else seen.range_m


def carried_boxes(detections: Sequence[FireDetection], shot: Shot) -> list[Box]:
    """The fire model's boxes are of an earlier frame. They are moved by as much as the aircraft has turned since."""
    boxes = []
    for each in (each for each in detections if shot.captured_s - each.ray.time_s < _CARRIED_S):
        left, top, right, bottom = each.box
        column_px, row_px = (shot.pixel_of(each.ray.direction) - each.base_px).tolist()
        boxes.append(Box(each.label, each.score, (left + column_px, top + row_px, right + column_px, bottom + row_px)))
    return boxes


def distances_of(observation: Observation, pipeline: PerceptionPipeline, obstacle_map: ObstacleMap) -> bytes:
    """The overlay's grid. The level ground is left out, or it would colour half of the picture."""
    if observation.depth is None or pipeline.lens is None:
        return b""
    points_m = obstacle_map.occupied.points_m
    return _grid(points_m[-points_m[:, 2] > pipeline.ground_m + _ABOVE_GROUND_M], observation.depth.pose, pipeline.lens)


def viewpoint_of(shot: Shot) -> Viewpoint | None:
    """The video carries the lens as it is declared, so the measured errors of heading and tilt go into the attitude."""
    if shot.odometry is None or shot.local_frame is None or shot.lens is None:
        return None
    lens, pose = shot.optics
    body_to_ned = pose.body_to_ned() @ lens.camera_to_body() @ shot.lens.camera_to_body().T
    north_m, east_m, down_m, roll_rad, pitch_rad, yaw_rad = Pose.from_rotation(np.array(pose[:3]), body_to_ned)
    turn_rate = length(shot.odometry.turn_rate_rad_per_s)
    return Viewpoint(*shot.local_frame.to_geo(north_m, east_m), -down_m, roll_rad, pitch_rad, yaw_rad, turn_rate)


def _grid(points_m: np.ndarray, pose: Pose, lens: Lens) -> bytes:
    offsets_m = (points_m - pose[:3]) @ pose.body_to_ned() @ lens.camera_to_body()
    columns_px, rows_px = lens.pixels_of(*offsets_m.T)
    ranges_m = lengths(offsets_m)
    shown = lens.contains(columns_px, rows_px) & (ranges_m < FURTHEST_DISTANCE_M)
    rows = max(round(DISTANCE_COLUMNS * lens.height_px / lens.width_px), 1)
    row = ((rows_px[shown] + 0.5) * rows / lens.height_px).astype(int).clip(0, rows - 1)
    column = ((columns_px[shown] + 0.5) * DISTANCE_COLUMNS / lens.width_px).astype(int).clip(0, DISTANCE_COLUMNS - 1)
    grid = np.zeros((rows, DISTANCE_COLUMNS), np.uint8)
    far_to_near = np.argsort(-ranges_m[shown])
    grid[row[far_to_near], column[far_to_near]] = np.ceil(ranges_m[shown][far_to_near])
    return grid.tobytes()
