"""Depth from motion, a frame at a time."""

from __future__ import annotations

import math
from typing import NamedTuple

import cv2
import numpy as np

from onboard.geo.frames import Pose
from onboard.geo.vectors import Array, Vector, length, lengths, level_length, quantile
from onboard.vision.camera.lens import Lens
from onboard.vision.depth import bundle
from onboard.vision.depth.airframe_mask import AirframeMask
from onboard.vision.depth.bundle import DRIFT_MPS, WINDOW_FRAMES, Features, Keyframe
from onboard.vision.depth.calibration import READOUT, Calibration, Odometry, rotation_vector
from onboard.vision.depth.edge_ranges import EdgeRanger
from onboard.vision.depth.features import Picture
from onboard.vision.depth.level_edges import find_edges
from onboard.vision.depth.movers import Mover, find_movers
from onboard.vision.depth.range_image import RangeImage, cell_directions
from onboard.vision.depth.surfaces import Appearance, Measurements, build_range_image

_WIDEST_PX = 640
_TRACKING_SIGMA_PX = 0.4
_KEYFRAME_S, _KEYFRAME_M, _KEYFRAME_RAD = 0.18, 0.35, math.radians(8)
_LONGEST_GAP_S, _JUMP_M = 0.5, 1.5
_PATH_SLOPE = 0.11
_FEWEST_FEATURES = 12
_STILL_CHI_SQUARED, _LOST_CHI_SQUARED = 7.0, 300.0
_TRUSTED_AGE = 2
_SETTLED_FRAMES = 5
_FIRST_INVERSE_RANGE, _RECEDING_INVERSE_RANGE = 0.02, 0.005
_SKY_BRIGHTNESS = 0.95  # of the picture's median
_SATURATED = 253
_LEAST_TRACKED_SHARE = 0.2


class Depth(NamedTuple):
    ranges: RangeImage
    movers: list[Mover]
    pose: Pose  # with the attitude that explains the picture, for the lens as it is declared


class DepthEstimator:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.calibration = Calibration()
        self._lens: Lens | None = None
        self._picture: Picture | None = None
        self._frames: list[Keyframe] = []  # the last is the newest frame, which may not be kept
        self._features = _no_features()
        self._features_offered = 0  # by the last key frame
        self._mask: AirframeMask | None = None
        self._edge_ranger = EdgeRanger()
        self._ned_to_visual: Array = np.eye(3)

    def camera_to_visual(self, captured_s: float) -> Array | None:
        """The newest frame's attitude by visual odometry: all the turns between pictures, added up. Its axes drift."""
        return self._frames[-1].camera_to_visual if self._frames and self._frames[-1].time_s == captured_s else None

    def update(self, image: Array, captured_s: float, lens: Lens, odometry: Odometry) -> Depth:
        picture, lens = _prepare(image, lens)
        if self._mask is None or lens != self._lens:
            self._mask, self._lens, self._frames = AirframeMask(picture.grid_shape), lens, []
        mount = lens.camera_to_body()
        frame = Keyframe(captured_s, odometry, *self.calibration.camera_pose(odometry, mount))
        reported_m = frame.position_m
        if self._picture and self._frames and _follows_on(self._frames[-1], frame):
            self._follow(self._picture, picture, lens, frame, self._mask)
        else:
            self._frames, self._features = [frame], _no_features()
        self._picture = picture

        if len(self._features) >= _FEWEST_FEATURES:
            covariance = bundle.adjust(self._frames, self._features, self.calibration, mount)
            if self._is_keyframe():
                self.calibration.learn(covariance, WINDOW_FRAMES)
            self._features = self._features.select(self._features.chi_squared < _LOST_CHI_SQUARED)
        else:
            self._frames, self._features = [frame], _no_features()
            frame.camera_to_ned, frame.position_m = self.calibration.camera_pose(odometry, mount)
        self._add_turn()
        depth = self._measure(picture, lens, reported_m, self._mask.covered)
        if self._is_keyframe():
            self._add_features(picture, lens)
        return depth

    def _add_turn(self) -> None:
        """Where the pictures could not be followed, the autopilot's turn counts."""
        last, newest = self._frames[-2:][0], self._frames[-1]
        if last.camera_to_visual is not None:
            self._ned_to_visual = last.camera_to_visual @ last.camera_to_ned.T
        newest.camera_to_visual = self._ned_to_visual @ newest.camera_to_ned

    def _is_keyframe(self) -> bool:
        """Whether the newest frame stays in the window. A hovering aircraft keeps the parallax that it had."""
        if len(self._frames) < 2:
            return True
        last, newest = self._frames[-2:]
        moved = length(newest.position_m - last.position_m) > _KEYFRAME_M and newest.time_s - last.time_s > _KEYFRAME_S
        return moved or length(rotation_vector(newest.camera_to_ned @ last.camera_to_ned.T)) > _KEYFRAME_RAD

    def _follow(self, earlier: Picture, picture: Picture, lens: Lens, frame: Keyframe, mask: AirframeMask) -> None:
        """Moves the window and the features on to a new frame."""
        last, features = self._frames[-1], self._features
        reported_rotation, reported_m = self.calibration.camera_pose(last.odometry, lens.camera_to_body())
        frame.camera_to_ned = frame.camera_to_ned @ reported_rotation.T @ last.camera_to_ned
        frame.position_m = frame.position_m - reported_m + last.position_m
        kept = np.arange(len(self._frames) - (not self._is_keyframe()))[1 - WINDOW_FRAMES :]
        self._frames = [*(self._frames[index] for index in kept), frame]
        features.observed, features.weight = features.observed[[*kept, -1]], features.weight[[*kept, -1]]

        before = features.pixel.T.copy()
        was, turned = (_project(lens, each, features.direction) for each in (last, frame))
        features.move_origin(frame.position_m - last.position_m)
        pixels, found = picture.follow(earlier, before, before + _project(lens, frame, features.direction) - was)
        cells = picture.cells_of(before[found])
        mask.learn(cells, (pixels - before)[found], (turned - was)[found])
        features.pixel, features.age = pixels.T, features.age + 1
        self._features = features.select(found & features.is_observed[:-1].any(axis=0))
        if len(self._features) >= _FEWEST_FEATURES:
            rays = _observe(self._features, picture, lens)
            self._features.weight *= ~mask.covered[picture.cells_of(self._features.pixel.T)]
            bundle.align_newest(self._frames, self._features, rays)

    def _add_features(self, picture: Picture, lens: Lens) -> None:
        old = self._features
        cells = picture.cells_of(old.pixel.T)
        # Where features have crowded into one cell, the oldest stays.
        order = np.argsort(np.ravel_multi_index(cells, picture.grid_shape), kind="stable")
        crowded = np.zeros(len(old), bool)
        crowded[order[1:]] = (np.array(cells)[:, order[1:]] == np.array(cells)[:, order[:-1]]).all(axis=0)
        pixels = picture.find_features(old.pixel.T, self._is_in_flight_path(picture, lens))
        if len(pixels):
            # The first guess of a range, which tells the tracker where to look, is that of the neighbours.
            sums, counts = np.zeros((2, *picture.grid_shape), np.float32)
            sums[cells], counts[cells] = old.inverse_range.clip(0), old.inverse_range_sigma < 0.02
            total, weight = (cv2.blur(each, (11, 11)) for each in (sums * counts, counts))
            guesses = ((total + 1e-3 * _FIRST_INVERSE_RANGE) / (weight + 1e-3))[picture.cells_of(pixels)]
            new = Features.unobserved(pixels.T, np.zeros((3, len(pixels))), guesses, len(self._frames))
            new.direction = self._frames[-1].camera_to_ned @ _observe(new, picture, lens)
            self._features = old.select(~crowded).joined(new)
        self._features_offered = len(self._features)

    def _is_in_flight_path(self, picture: Picture, lens: Lens) -> Array:
        """For each cell, whether it looks at about the slope at which the aircraft flies."""
        newest = self._frames[-1]
        centres = (picture.cell_centres() - (lens.cx_px, lens.cy_px)) / (lens.fx_px, lens.fy_px)
        rays = centres @ newest.camera_to_ned[:, :2].T + newest.camera_to_ned[:, 2]
        velocity_mps = newest.odometry.velocity_mps
        sink = velocity_mps[2] / max(level_length(velocity_mps), 4.0)
        return np.asarray(np.abs(rays[:, 2] / lengths(rays[:, :2]) - sink) < _PATH_SLOPE).reshape(picture.grid_shape)

    def _measure(self, picture: Picture, lens: Lens, position_m: Vector, covered: Array) -> Depth:
        newest, features = self._frames[-1], self._features
        features = features.select((features.age >= _TRUSTED_AGE) & features.is_observed[-1])
        # In the dark, noise looks like texture, but it cannot be followed. The few features left hide what is between.
        is_noise = len(features) < _LEAST_TRACKED_SHARE * self._features_offered
        if is_noise:
            features = features.select(np.zeros(len(features), bool))
        # Drift in the autopilot's position is no baseline. Without this, a hover would show everything as far away.
        baselines_m = np.array([length(newest.position_m - each.position_m) for each in self._frames])
        drifts_m = DRIFT_MPS * np.array([min(newest.time_s - each.time_s, 4.0) for each in self._frames])
        real_m, whole_m = ((features.is_observed.T * m).max(axis=1) for m in (baselines_m - drifts_m, baselines_m))
        real_share = np.clip(real_m / (whole_m + 1e-6), 1e-3, 1)
        sigma = features.inverse_range_sigma * np.sqrt(np.maximum(features.chi_squared, 1)) / real_share
        noise = max(quantile(features.chi_squared, 0.5), 0.5) * 2 if len(features) else 1.0
        still = features.chi_squared < _STILL_CHI_SQUARED * noise
        still &= features.inverse_range > -3 * sigma - _RECEDING_INVERSE_RANGE
        young = features.is_observed.sum(axis=0) < _SETTLED_FRAMES
        measured = Measurements(features.direction.T, features.inverse_range, sigma, still, young)
        edges = find_edges(picture, lens, newest, self.calibration.values[READOUT], covered)
        on_edges = self._edge_ranger.update(self._frames, edges, lens, position_m)
        measured = Measurements(*map(np.concatenate, zip(measured, on_edges)))

        ahead = newest.camera_to_ned[:, 2]
        pose = Pose.from_rotation(position_m, newest.camera_to_ned @ lens.camera_to_body().T)
        heading_rad = math.atan2(ahead[1], ahead[0])
        looks = _appearance(picture, lens, cell_directions(heading_rad) @ newest.camera_to_ned, covered)
        if is_noise:
            looks = looks._replace(bright=np.zeros_like(looks.bright))
        ranges = build_range_image(newest.time_s, position_m, heading_rad, measured, looks)
        return Depth(ranges, find_movers(self._frames, features.select(~still), position_m), pose)


def _follows_on(last: Keyframe, frame: Keyframe) -> bool:
    """Not after a gap, nor when the autopilot has reset its position, which would pass for a baseline."""
    elapsed_s = frame.time_s - last.time_s
    step_m = np.subtract(frame.odometry.pose[:3], last.odometry.pose[:3])
    return 0 < elapsed_s < _LONGEST_GAP_S and length(step_m - last.odometry.velocity_mps * elapsed_s) < _JUMP_M


def _no_features() -> Features:
    return Features.unobserved(np.zeros((2, 0), np.float32), np.zeros((3, 0)), np.zeros(0), 1)


def _prepare(image: Array, lens: Lens) -> tuple[Picture, Lens]:
    lens = lens.resized(image.shape[1], image.shape[0])
    if lens.width_px > _WIDEST_PX:
        lens = lens.resized(_WIDEST_PX, round(lens.height_px * _WIDEST_PX / lens.width_px))
        image = cv2.resize(image, (lens.width_px, lens.height_px), interpolation=cv2.INTER_AREA)
    return Picture(image), lens


def _project(lens: Lens, frame: Keyframe, direction: Array) -> Array:
    return np.column_stack(lens.pixels_of(*(frame.camera_to_ned.T @ direction)))


def _observe(features: Features, picture: Picture, lens: Lens) -> Array:
    """Enters the features' pixels as the newest frame's observations. Returns their unit rays in its axes."""
    rays = lens.rays(features.pixel.T)
    angle_rad, along_share = picture.sharpest_directions(features.pixel.T)
    cos, sin = np.cos(angle_rad), np.sin(angle_rad)
    features.observed[-1] = rays[:, :2].T
    features.weight[-1] = np.array([[cos, sin], [-sin * along_share, cos * along_share]])
    features.weight[-1] *= lens.fx_px / _TRACKING_SIGMA_PX
    return np.asarray(rays.T / lengths(rays))


def _appearance(picture: Picture, lens: Lens, rays: Array, covered: Array) -> Appearance:
    columns, rows = lens.pixels_of(rays[..., 0], rays[..., 1], rays[..., 2])
    in_view = lens.contains(columns, rows)
    in_view[[0, -1]] = in_view[:, [0, -1]] = False
    pixels = np.column_stack([columns[in_view], rows[in_view]])
    in_view[in_view] = ~covered[picture.cells_of(pixels)]
    half_size = (columns / 2).astype(np.float32), (rows / 2).astype(np.float32)
    textured = cv2.dilate((picture.contrast >= picture.least_contrast).view(np.uint8), np.ones((5, 5), np.uint8))
    plain = cv2.remap(textured, *half_size, cv2.INTER_NEAREST) == 0
    brightness = cv2.remap(picture.brightness, *half_size, cv2.INTER_NEAREST)
    bright = brightness > _SKY_BRIGHTNESS * quantile(picture.brightness[::8, ::8], 0.5)
    return Appearance(in_view, plain, bright, brightness >= _SATURATED)
