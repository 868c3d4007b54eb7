"""Finds long level edges near the aircraft's height, such as those of a beam or a wire.

The picture is averaged along the level, in strips. That leaves only such edges, even faint ones.
"""

from __future__ import annotations

from typing import NamedTuple

import cv2
import numpy as np

from onboard.geo.vectors import Array, bearing_of, vector
from onboard.vision.camera.lens import Lens
from onboard.vision.depth.bundle import Keyframe
from onboard.vision.depth.calibration import rotation
from onboard.vision.depth.features import Picture

STRIPS, STRIP_WIDTH = 7, 0.16  # as the tangent of an angle
_SAMPLES, _ROWS = 16, 192  # of a strip; its rows are a pixel apart
_TO_GREY_AND_BLUENESS = np.array([[0.114, 0.587, 0.299], [0.5, 0, -0.5]])  # from blue, green and red
_LEAST_STEP = 4.0  # grey levels, over two rows
_LEAST_AGREEMENT = 0.7  # of the samples in a row, on which side is brighter


def _interpolation(count: int, knots: int) -> Array:
    """The matrix that fills in `count` values between evenly spaced knots."""
    places = np.linspace(0, knots - 1, count)[:, None]
    return np.asarray(np.maximum(1 - np.abs(places - np.arange(knots)), 0), np.float32)


# The lens is worked out at only a few places, which is ten times faster.
_ROW_KNOTS, _COLUMN_KNOTS = np.linspace(-0.5, 0.5, 7), np.linspace(-0.5, 0.5, 15)
_TO_ROWS, _TO_COLUMNS = _interpolation(_ROWS, len(_ROW_KNOTS)), _interpolation(STRIPS * _SAMPLES, len(_COLUMN_KNOTS))


class Edges(NamedTuple):
    """Those of one frame. An edge appears once in each strip that it crosses."""

    rays: Array  # in the camera's axes, as a global shutter would have seen them
    is_brighter_below: Array


def find_edges(picture: Picture, lens: Lens, frame: Keyframe, readout_s: float, covered: Array) -> Edges:
    level_to_camera = frame.camera_to_ned.T @ level_axes(frame)
    right, down = np.meshgrid(_COLUMN_KNOTS * STRIPS * STRIP_WIDTH, _ROW_KNOTS * (_ROWS - 1) / lens.fy_px)
    rays = level_rays(right, down) @ level_to_camera.T
    later_s = readout_s * rays[..., 1:2] / np.maximum(rays[..., 2:], 0.1)
    rays -= later_s * np.cross(frame.odometry.turn_rate_rad_per_s @ frame.camera_to_ned, rays)
    pixels = _TO_ROWS @ np.array(lens.pixels_of(*np.moveaxis(rays, -1, 0)), np.float32) @ _TO_COLUMNS.T

    steps = cv2.transform(cv2.Sobel(picture.colours_at(*pixels), cv2.CV_32F, 0, 1, ksize=1), _TO_GREY_AND_BLUENESS)
    means = [cv2.resize(each, (STRIPS, _ROWS), interpolation=cv2.INTER_AREA) for each in (steps, abs(steps))]
    # A brown beam can be exactly as bright as the haze behind it, so the channel that changes more counts.
    channel = np.abs(means[0]).argmax(axis=2)[..., None]
    step, unsigned = (np.take_along_axis(each, channel, axis=2)[..., 0] for each in means)
    size = np.abs(step)
    is_peak = (size[1:-1] > size[:-2]) & (size[1:-1] >= size[2:])
    rows, strips = (is_peak & (size > np.maximum(_LEAST_STEP, _LEAST_AGREEMENT * unsigned))[1:-1]).nonzero()
    middles = pixels[:, rows + 1, strips * _SAMPLES + _SAMPLES // 2].T
    shown = picture.contains(middles) & ~covered[picture.cells_of(middles)]
    rows, strips = rows[shown] + 1, strips[shown]
    above, peak, below = (size[rows + offset, strips] for offset in (-1, 0, 1))
    down_px = rows + (above - below) / (2 * (above - 2 * peak + below)) - (_ROWS - 1) / 2
    rays = level_rays((strips - STRIPS // 2) * STRIP_WIDTH, down_px / lens.fy_px)
    return Edges(rays @ level_to_camera.T, step[rows, strips] > 0)


def level_axes(frame: Keyframe) -> Array:
    """Level axes are ahead of the camera, to its right, and down."""
    return rotation(vector(down=bearing_of(frame.camera_to_ned[:, 2])))


def level_rays(right: Array, down: Array) -> Array:
    return np.stack(np.broadcast_arrays(1.0, right, down), axis=-1)
