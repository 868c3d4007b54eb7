"""What one box in a level view says about where an object is."""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import compress
from typing import Mapping, NamedTuple, Sequence

import numpy as np

from onboard.vision.detection.detector import Detection
from onboard.vision.detection.model_card import ObjectSize
from onboard.vision.tracking.levelling import LevelView
from onboard.vision.tracking.track import Box

ATTITUDE_SIGMA_RAD = 0.008
EDGE_SIGMA_PX = 1.2
EDGE_SIGMA_SHARE = 0.04  # of the box's size
FOOT_SIGMA_SHARE = 0.15  # of a box as tall as the view; the taller it is, the worse a detector finds its end
SLOPE_SIGMA = 0.02  # of the ground
HEIGHT_SIGMA_M = 0.4  # the aircraft's height over that ground
SIZE_SIGMA_SHARE = 0.2
WORST_SIGMA_SHARE = 0.5
CUT_MARGIN_PX = 4.0
CUT_MARGIN_SHARE = 0.04
CUT_SHARE, CUT_SIGMA_SHARE = 1.0, 0.25
LONG_INSET = 1.7
FURTHEST_M = 400.0
# These meet the ground under their middle; everything else does so at its near side.
ON_A_STEM = frozenset({"tree"})


class Range(NamedTuple):
    distance_m: float
    sigma_m: float


@dataclass(frozen=True)
class Observation:
    """An edge that the picture's border cut off says nothing about the object, and is marked so."""

    bearing_rad: float  # of the box's middle
    half_angle_rad: float
    edge_sigma_rad: float
    left_cut: bool
    right_cut: bool
    top_slope: float
    bottom_slope: float
    foot: Range | None  # to where it meets the ground
    foot_inset: float  # how many radii the foot is nearer than the axis
    at_most_m: float  # what stands on the ground and reaches this low in the picture is no further off


def observe(
    detections: Sequence[Detection], view: LevelView, eye_m: float, sizes_m: Mapping[str, ObjectSize]
) -> list[Observation]:
    """One observation for each detection. `eye_m` is the camera's height over level ground."""
    if not detections:
        return []
    boxes = [found.box for found in detections]
    beyond = np.array([_just_beyond(box) for box in boxes])
    return [
        _observe(found, view, eye_m, sizes_m.get(found.label), shown, _foot_hidden(found.box, boxes))
        for found, shown in zip(detections, view.shows(beyond[:, 0], beyond[:, 1]).tolist())
    ]


def _just_beyond(box: Box) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """Columns and rows: left of the box, right of it, over its two top corners and under its two bottom ones."""
    left, top, right, bottom = box
    across, down = (CUT_MARGIN_PX + CUT_MARGIN_SHARE * size for size in (right - left, bottom - top))
    middle, over, under = (top + bottom) / 2, top - down, bottom + down
    return (left - across, right + across, left, right, left, right), (middle, middle, over, over, under, under)


def _foot_hidden(box: Box, boxes: Sequence[Box]) -> bool:
    """A foot that stands behind a nearer object was guessed at by the detector."""
    x, y = (box[0] + box[2]) / 2, box[3]
    return any(left < x < right and top < y < bottom - 2 for left, top, right, bottom in boxes)


def _observe(
    found: Detection, view: LevelView, eye_m: float, size: ObjectSize | None, shown: list[bool], foot_hidden: bool
) -> Observation:
    left, top, right, bottom = found.box
    left_shown, right_shown = sides = shown[:2]
    # A corner on a side that is cut off is outside the picture, however well the top or the foot shows.
    top_shown, foot_shown = (any(sides) and all(compress(corners, sides)) for corners in (shown[2:4], shown[4:]))
    sink = -view.slope(bottom)
    at_most_m = eye_m / sink if sink > 0 and eye_m > 1 else math.inf

    by_ground = by_size = None
    if foot_shown and at_most_m < FURTHEST_M:
        sigma_px = math.hypot(EDGE_SIGMA_PX, FOOT_SIGMA_SHARE * (bottom - top) ** 2 / view.height_px) * (
            3 if foot_hidden else 1
        )
        sink_sigma = math.hypot(sigma_px / view.px_per_rad, ATTITUDE_SIGMA_RAD * (1 + sink * sink), SLOPE_SIGMA)
        by_ground = _range(at_most_m, math.hypot(sink_sigma / sink, HEIGHT_SIGMA_M / eye_m))
    if size and size.height_m and top_shown and foot_shown:
        by_size = _by_size(size.height_m, bottom - top, view)
    elif size and size.width_m and left_shown and right_shown:
        by_size = _by_size(size.width_m, right - left, view)
    elif size and size.height_m and top_shown:
        # The picture's edge cuts it off, so this is only a rough range.
        by_size = _range(CUT_SHARE * size.height_m * view.px_per_rad / (bottom - top), CUT_SIGMA_SHARE)
    return Observation(
        bearing_rad=view.bearing_rad((left + right) / 2),
        half_angle_rad=(right - left) / 2 / view.px_per_rad,
        edge_sigma_rad=math.hypot(EDGE_SIGMA_PX, EDGE_SIGMA_SHARE * (right - left)) / view.px_per_rad,
        left_cut=not left_shown,
        right_cut=not right_shown,
        top_slope=view.slope(top),
        bottom_slope=-sink,
        foot=_combined(by_ground, by_size),
        foot_inset=_foot_inset(found.label, size),
        at_most_m=at_most_m,
    )


def _foot_inset(label: str, size: ObjectSize | None) -> float:
    if label in ON_A_STEM:
        return 0.0
    # A class has no width where that depends on the side from which it is seen, so it is probably long.
    return LONG_INSET if size and not size.width_m else 1.0


def _by_size(size_m: float, size_px: float, view: LevelView) -> Range | None:
    return _range(size_m * view.px_per_rad / size_px, math.hypot(SIZE_SIGMA_SHARE, 1.4 * EDGE_SIGMA_PX / size_px))


def _range(distance_m: float, sigma_share: float) -> Range | None:
    return Range(distance_m, distance_m * sigma_share) if sigma_share < WORST_SIGMA_SHARE else None


def _combined(by_ground: Range | None, by_size: Range | None) -> Range | None:
    if by_ground is None or by_size is None:
        return by_ground or by_size
    spread_m = math.hypot(by_ground.sigma_m, by_size.sigma_m)
    if abs(by_ground.distance_m - by_size.distance_m) > 3 * spread_m:
        return min(by_ground, by_size)  # it is off the ground, or not of the usual size; the nearer is the safer
    share = (by_ground.sigma_m / spread_m) ** 2
    distance_m = by_ground.distance_m + share * (by_size.distance_m - by_ground.distance_m)
    return Range(distance_m, by_ground.sigma_m * by_size.sigma_m / spread_m)
