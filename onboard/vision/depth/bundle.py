"""Bundle adjustment over a sliding window of frames.

The autopilot's attitude is too rough to triangulate with, so the cameras' poses, the features' inverse ranges and the
calibration are solved together. The autopilot's poses are the priors, and they give the scale.
"""

from __future__ import annotations

from dataclasses import dataclass, fields

import numpy as np

from onboard.geo.vectors import Array, Vector, lengths, quantile
from onboard.vision.depth.calibration import (
    DELAY,
    DRIFT,
    HEADING,
    READOUT,
    TILT,
    UNKNOWNS,
    Calibration,
    Odometry,
    rotation,
    rotation_vector,
)

WINDOW_FRAMES = 6
DRIFT_MPS = 0.3  # of the autopilot's position
_ATTITUDE_SIGMA_RAD = np.radians(0.6)
_STEP_SIGMA_M = 0.03
_POSITION_SIGMA_M = 1.0
_OUTLIER_CHI_SQUARED = 2.5
_DAMPING = 2.0
_INVERSE_RANGES = (-0.05, 1.5)
_POSE = 6  # unknowns in each frame: a rotation, then a position


@dataclass
class Keyframe:
    time_s: float
    odometry: Odometry
    camera_to_ned: Array
    position_m: Vector
    camera_to_visual: Array | None = None  # set once, so that the autopilot's attitude cannot pull it


@dataclass
class Features:
    """The last axis of each array has one entry for each feature. Places are relative to the newest camera."""

    pixel: Array
    direction: Array
    inverse_range: Array  # 1/m; 0 is infinitely far
    inverse_range_sigma: Array
    chi_squared: Array  # for each observation; near 1 or below for a feature that stands still
    age: Array  # in frames
    observed: Array  # frame, (x / z, y / z)
    weight: Array  # frame, (across its edge, along it), (x, y); 0 in a frame that did not have it

    @classmethod
    def unobserved(cls, pixel: Array, direction: Array, inverse_range: Array, frames: int) -> Features:
        count = len(inverse_range)
        unknown, zeros = np.ones(count), np.zeros(count)
        history = np.zeros((frames, 2, count)), np.zeros((frames, 2, 2, count))
        return cls(pixel, direction, inverse_range, unknown, zeros, zeros.copy(), *history)

    def __len__(self) -> int:
        return len(self.age)

    def select(self, chosen: Array) -> Features:
        return Features(*(getattr(self, each.name).compress(chosen, axis=-1) for each in fields(self)))

    def joined(self, other: Features) -> Features:
        return Features(*(np.concatenate([getattr(self, f.name), getattr(other, f.name)], -1) for f in fields(self)))

    @property
    def is_observed(self) -> Array:
        """Frame, feature."""
        return np.asarray(self.weight[:, 0].any(axis=1))

    def move_origin(self, step_m: Vector) -> None:
        moved = self.direction - self.inverse_range * step_m[:, None]
        scale = np.maximum(lengths(moved.T), 1e-3)
        self.direction, self.inverse_range = moved / scale, np.clip(self.inverse_range / scale, *_INVERSE_RANGES)


def align_newest(frames: list[Keyframe], features: Features, rays: Array) -> None:
    """Turns the newest camera onto its features' rays, so that `adjust` starts near enough to tell the outliers."""
    newest = frames[-1]
    for _ in range(3):
        seen = newest.camera_to_ned @ rays
        errors = _cross(seen, features.direction)
        sizes = lengths(errors.T)
        weights = 1 / (sizes**2 + quantile(sizes, 0.5) ** 2 / 4 + 1e-7)
        normal = np.eye(3) * weights.sum() * 1.001 - (seen * weights) @ seen.T
        newest.camera_to_ned = rotation(np.linalg.solve(normal, errors @ weights)) @ newest.camera_to_ned


def adjust(frames: list[Keyframe], features: Features, calibration: Calibration, camera_to_body: Array) -> Array:
    """One Gauss-Newton step, made in place. Returns the covariance of the calibration."""
    count, size = len(frames), _POSE * len(frames)
    residual, by_pose, by_readout, by_feature, tangents = _linearise(frames, features, calibration)
    observations = np.maximum(features.is_observed.sum(axis=0) - 1.5, 0.5)

    # What moves, or was tracked wrongly, fits worse than the rest, and counts for less.
    misfit = (residual**2).sum(axis=(0, 1)) / observations
    typical = max(quantile(misfit, 0.4), 0.3) if len(features) else 1.0
    trust = (1 + misfit / (_OUTLIER_CHI_SQUARED * typical)) ** -2.0

    # The Schur complement: the features are eliminated, which leaves a small system for the cameras.
    whitener = _inverse_cholesky(np.einsum("ikrn,jkrn->ijn", by_feature, by_feature))
    basis = np.einsum("ijn,jkrn->ikrn", whitener, by_feature)
    coupling = np.zeros((size + UNKNOWNS + 1, 3, len(features)))
    coupling[:size] = np.einsum("kprn,ikrn->kpin", by_pose, basis).reshape(size, 3, -1)
    coupling[size + READOUT] = np.einsum("krn,ikrn->in", by_readout, basis)
    coupling[-1] = np.einsum("krn,ikrn->in", residual, basis)
    weighted = (coupling * np.sqrt(trust)).reshape(size + UNKNOWNS + 1, -1)
    system = _priors(frames, calibration, camera_to_body) - weighted @ weighted.T  # its last column is the gradient
    terms = np.concatenate([by_pose, by_readout[:, None], residual[:, None]], axis=1) * np.sqrt(trust)
    for index, of_frame in enumerate(terms.reshape(count, _POSE + 2, -1)):
        unknowns = np.array([*range(_POSE * index, _POSE * (index + 1)), size + READOUT, -1])
        system[unknowns[:, None], unknowns] += of_frame @ of_frame.T

    covariance = np.linalg.inv(system[:-1, :-1])
    step = -covariance @ system[:-1, -1]
    pose_steps = step[:size].reshape(count, _POSE)
    whitened_steps = -np.tensordot(np.append(step, 1.0), coupling, 1)
    feature_steps = np.einsum("ijn,in->jn", whitener, whitened_steps)
    residual += np.einsum("kprn,kp->krn", by_pose, pose_steps) + by_readout * step[size + READOUT]
    residual += np.einsum("ikrn,in->krn", basis, whitened_steps)

    for frame, pose_step in zip(frames, pose_steps):
        frame.camera_to_ned = rotation(pose_step[:3]) @ frame.camera_to_ned
        frame.position_m = frame.position_m + pose_step[3:]
    calibration.adjust(step[size:])
    features.direction = features.direction + tangents[0] * feature_steps[0] + tangents[1] * feature_steps[1]
    features.inverse_range = features.inverse_range + feature_steps[2]
    features.move_origin(pose_steps[-1, 3:])
    features.inverse_range_sigma = whitener[2, 2]
    features.chi_squared = (residual**2).sum(axis=(0, 1)) / observations
    return np.asarray(covariance[size:, size:])


def _linearise(
    frames: list[Keyframe], features: Features, calibration: Calibration
) -> tuple[Array, Array, Array, Array, Array]:
    """The weighted errors (frame, row, feature), their derivatives, and two tangents to each feature's direction."""
    rotations = np.array([frame.camera_to_ned for frame in frames])
    baselines_m = frames[-1].position_m - np.array([frame.position_m for frame in frames])
    turn_rates = np.array([frame.odometry.turn_rate_rad_per_s for frame in frames])
    sights = features.direction + features.inverse_range * baselines_m[:, :, None]
    in_camera = rotations.transpose(0, 2, 1) @ sights
    depth = np.maximum(in_camera[:, 2:], 0.05)
    projected = in_camera[:, :2] / depth
    residual = np.einsum("krcn,kcn->krn", features.weight, projected - features.observed)
    across = features.weight / depth[:, None]
    by_camera_axes = np.concatenate([across, -np.einsum("krcn,kcn->krn", across, projected)[:, :, None]], axis=2)
    by_sight = (rotations[:, None] @ by_camera_axes).transpose(2, 0, 1, 3)  # axis, frame, row, feature
    by_rotation = _cross(by_sight, sights.transpose(1, 0, 2)[:, :, None])
    by_pose = np.concatenate([by_rotation, -features.inverse_range * by_sight]).transpose(1, 0, 2, 3)

    # A rolling shutter takes the lower rows later, by when the camera has turned.
    by_readout = np.einsum("akrn,ka->krn", by_rotation, turn_rates) * features.observed[:, 1:]
    residual += by_readout * calibration.values[READOUT]

    first = _cross(features.direction, rotations[-1][:, 1:2])
    first /= np.maximum(lengths(first.T), 1e-6)
    tangents = np.array([first, _cross(features.direction, first)])
    by_range = np.einsum("akrn,ka->krn", by_sight, baselines_m)
    by_feature = np.concatenate([np.einsum("akrn,tan->tkrn", by_sight, tangents), by_range[None]])
    return residual, by_pose, by_readout, by_feature, tangents


def _priors(frames: list[Keyframe], calibration: Calibration, camera_to_body: Array) -> Array:
    """The normal equations of what the autopilot says, with the gradient as a last row and column."""
    count, size = len(frames), _POSE * len(frames)
    attitudes, positions = np.zeros((2, count, 3, size + UNKNOWNS + 1))
    # Drift along the path would only change the scale, which pictures cannot show.
    path_m = frames[-1].position_m - frames[0].position_m
    aside = np.eye(3) - np.outer(path_m, path_m) / (path_m @ path_m + 1e-6)
    for index, frame in enumerate(frames):
        camera_to_ned, position_m = calibration.camera_pose(frame.odometry, camera_to_body)
        attitude, position, first = attitudes[index], positions[index], _POSE * index
        attitude[:, first : first + 3] = position[:, first + 3 : first + 6] = np.eye(3)
        attitude[2, size + HEADING] = -1
        attitude[:, size + TILT] = -camera_to_ned[:, 0]
        attitude[:, size + DELAY] = frame.odometry.turn_rate_rad_per_s
        attitude[:, -1] = rotation_vector(frame.camera_to_ned @ camera_to_ned.T)
        position[:, size + DELAY] = frame.odometry.velocity_mps
        age_s = frames[-1].time_s - frame.time_s
        position[:, size + DRIFT : -1] = -age_s * aside
        position[:, -1] = frame.position_m - position_m - age_s * aside @ calibration.values[DRIFT:]
    step_sigmas_m = _STEP_SIGMA_M + DRIFT_MPS * np.diff([frame.time_s for frame in frames])
    steps = np.diff(positions, axis=0) / step_sigmas_m[:, None, None]
    rows = np.concatenate([attitudes / _ATTITUDE_SIGMA_RAD, steps, positions[-1:] / _POSITION_SIGMA_M])
    rows = rows.reshape(-1, size + UNKNOWNS + 1)
    system: Array = rows.T @ rows
    system[size:-1, size:-1] += calibration.information
    system[size:-1, -1] += calibration.information @ (calibration.values - calibration.prior)
    return system


def _inverse_cholesky(normal: Array) -> Array:
    """Of many 3×3 matrices at once, which numpy's own functions take one at a time."""
    # The damping holds still what nothing measures: a place along an edge, or a range without parallax.
    a = np.sqrt(normal[0, 0] + _DAMPING)
    b, d = normal[1, 0] / a, normal[2, 0] / a
    c = np.sqrt(normal[1, 1] + _DAMPING - b * b)
    e = (normal[2, 1] - d * b) / c
    f = np.sqrt(np.maximum(normal[2, 2] - d * d - e * e, 0) + _DAMPING)
    zero = np.zeros_like(a)
    return np.array(
        [[1 / a, zero, zero], [-b / (a * c), 1 / c, zero], [(b * e / c - d) / (a * f), -e / (c * f), 1 / f]]
    )


def _cross(a: Array, b: Array) -> Array:
    """Along the first axis, where numpy's own is slow."""
    return np.array([a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]])
