"""From a frame and the pose at its capture to tracked objects with ranges."""

from __future__ import annotations

import math
from typing import Any, Mapping, Protocol, Sequence

from numpy.typing import NDArray

from onboard.geo.frames import Pose, wrap_rad
from onboard.geo.vectors import bearing_of, length, vector
from onboard.vision.camera.capture import Frame
from onboard.vision.camera.lens import Lens
from onboard.vision.detection.detector import Detection
from onboard.vision.detection.model_card import ObjectSize
from onboard.vision.tracking.levelling import LevelView
from onboard.vision.tracking.position_filter import PositionFilter
from onboard.vision.tracking.ranging import Observation, observe
from onboard.vision.tracking.track import Box, Extent, TrackedObject, is_solid
from onboard.vision.tracking.tracker import Track, Tracker, distinct

STEEPEST_TILT_DEG = 45.0  # a camera that points further down or up has no level view
SLACK_SHARE = 0.015  # of the picture's width
MOST_TRACKED = 40  # the surest detections of a frame; more would make the loop late
ON_GROUND_M = 0.8
ON_GROUND_SHARE = 0.3  # of the camera's height: from low down, a small gap under the foot is a large error in range


class ObjectFinder(Protocol):
    """What perception needs of a `Detector`."""

    @property
    def input_size(self) -> int: ...

    @property
    def sizes_m(self) -> Mapping[str, ObjectSize]: ...

    def detect(self, image: NDArray[Any]) -> list[Detection]: ...


class Perception:
    """`lens` may be replaced between frames. Without it or a pose, objects are tracked but not placed."""

    def __init__(self, detector: ObjectFinder, lens: Lens | None) -> None:
        self.detector = detector
        self.lens = lens
        self.detections: list[Detection] = []  # of the newest frame, in `view` if there is one
        self._tracker = Tracker()
        self._last: tuple[LevelView, Pose] | None = None

    @property
    def view(self) -> LevelView | None:
        return self._last[0] if self._last else None

    def warm_up(self, frame: Frame) -> None:
        """Runs the detector on both shapes of picture that it will be given; on TensorRT a new shape is slow."""
        self.detector.detect(frame.image)
        view = self._view(frame, Pose(0, 0, 0, 0, 0, 0))
        if view:
            self.detector.detect(view.warp(frame.image))

    def process(self, frame: Frame, pose: Pose | None, ground_m: float = 0.0) -> list[TrackedObject]:
        """What this frame shows. `ground_m` is the height above home of the ground ahead."""
        view = self._view(frame, pose) if pose and all(map(math.isfinite, pose)) else None
        if (view is None) != (self._last is None):
            self._tracker.tracks.clear()  # their boxes belong to the other kind of picture
        if view is None or pose is None:
            self._last = None
            detections, tracks = self._track(frame.image, frame.captured_s)
            return [TrackedObject(t.track_id, t.label, d.score, d.box, t.confirmed) for d, t in zip(detections, tracks)]

        if self._last:
            for track in self._tracker.tracks:
                track.box = _carried_over(track, *self._last, view, pose, frame.captured_s)
        self._last = view, pose
        detections, tracks = self._track(view.warp(frame.image), frame.captured_s)
        observations = observe(detections, view, -pose.down_m - ground_m, self.detector.sizes_m)
        return [
            _placed(track, found.score, found.box, seen, pose, frame.captured_s, ground_m)
            for track, found, seen in zip(tracks, detections, observations)
        ]

    def frame_boxes(self, objects: Sequence[TrackedObject]) -> list[Box]:
        """Where the newest frame's objects are in the camera's own pixels. No setpoint waits for this."""
        boxes = [each.box for each in objects]
        return self._last[0].frame_boxes(boxes) if self._last else boxes

    def _view(self, frame: Frame, pose: Pose) -> LevelView | None:
        if self.lens is None or abs(self.lens.up_tilt_deg) > STEEPEST_TILT_DEG:
            return None
        height_px, width_px = frame.image.shape[:2]
        return LevelView(self.lens.resized(width_px, height_px), pose, self.detector.input_size)

    def _track(self, image: NDArray[Any], time_s: float) -> tuple[list[Detection], list[Track]]:
        self.detections = self.detector.detect(image)
        detections = distinct(self.detections[:MOST_TRACKED])
        return detections, self._tracker.update(detections, time_s, SLACK_SHARE * image.shape[1])


def _carried_over(track: Track, old: LevelView, old_pose: Pose, view: LevelView, pose: Pose, time_s: float) -> Box:
    """Where a track's box should be after the aircraft has turned and moved."""
    left, top, right, bottom = track.box
    turn_px, zoom = 0.0, 1.0
    if track.position and track.position.known:
        before, after = (vector(*track.position.offset_m(each, time_s)) for each in (old_pose, pose))
        turn_px = wrap_rad(bearing_of(after) - bearing_of(before)) * view.px_per_rad
        zoom = min(length(before) / max(length(after), 0.1), 2.0)
    middle, half = view.x_px(old.bearing_rad((left + right) / 2)) + turn_px, (right - left) / 2 * zoom
    return middle - half, view.y_px(old.slope(top) * zoom), middle + half, view.y_px(old.slope(bottom) * zoom)


def _placed(
    track: Track, score: float, box: Box, seen: Observation, pose: Pose, time_s: float, ground_m: float
) -> TrackedObject:
    sides_rad = seen.bearing_rad - seen.half_angle_rad, seen.bearing_rad + seen.half_angle_rad
    extent = Extent(*sides_rad, seen.bottom_slope, seen.top_slope)
    if not is_solid(track.label):
        return TrackedObject(track.track_id, track.label, score, box, track.confirmed, extent=extent)
    if track.position is None:
        track.position = PositionFilter(seen, pose, time_s)
    else:
        track.position.update(seen, pose, time_s)
    place = track.position
    if not place.known:
        return TrackedObject(
            track.track_id, track.label, score, box, track.confirmed, bearing_rad=seen.bearing_rad % math.tau
        )
    near_m = place.range_m - seen.foot_inset * place.radius_m
    bottom_m = seen.bottom_slope * near_m - pose.down_m
    widest_gap_m = min(ON_GROUND_M, ON_GROUND_SHARE * (-pose.down_m - ground_m))
    north_m, east_m = place.offset_m(pose, time_s)
    return TrackedObject(
        track.track_id,
        track.label,
        score,
        box,
        track.confirmed,
        range_m=place.range_m,
        range_sigma_m=place.range_sigma_m,
        bearing_rad=math.atan2(east_m, north_m) % math.tau,
        north_m=place.north_m,
        east_m=place.east_m,
        radius_m=place.radius_m,
        extent=extent,
        on_ground=seen.foot is not None and abs(bottom_m - ground_m) < widest_gap_m,
        velocity_mps=place.velocity_mps,
    )
