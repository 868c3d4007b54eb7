"""Where one tracked object stands: an extended Kalman filter on its two edges and its foot.

The edges of an object of fixed size, seen from a moving aircraft, give its range by parallax and by looming, so the
range holds after the foot has left the picture.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import cv2
import numpy as np
from numpy.typing import NDArray

from onboard.geo.frames import Pose, wrap_rad
from onboard.vision.tracking.ranging import ATTITUDE_SIGMA_RAD, FURTHEST_M, Observation

if TYPE_CHECKING:
    Array = NDArray[np.float64]

SPEED_SIGMA_MPS = 3.0
# Variance gained each second by north, east, radius and the two velocities. The first two cover our own drift.
_DRIFT_PER_S = np.diag([0.15, 0.15, 0.02, 0.05, 0.05])
SLIP_SHARE = 0.025  # of the range, in a metre flown, at SLIP_RANGE_M
SLIP_RANGE_M = 50.0
MOVING_CHI_SQUARED = 14.0
SPEED_BIAS_MPS = 0.25
SCALE_SIGMA = 0.14
TRUSTED_CHI_SQUARED = 16.0
OUTLIER_CHI_SQUARED = 25.0
OVERRULED_AT = 1.25
OUTLIERS_BEFORE_RESTART = 3
GUESSED_RANGE_M = 25.0
BOUND_SHARE = 0.7
BOUND_USEFUL_WITHIN_M = 60.0
KNOWN_SIGMA_SHARE = 0.25
# Errors in height and calibration are the same in every frame, so no number of frames averages them away.
LASTING_SIGMA_SHARE = 0.06
_STAND, _MOVE = np.eye(5), np.eye(5, k=3)


class PositionFilter:
    # The best estimate: it stands still unless it evidently moves.
    north_m: float
    east_m: float
    radius_m: float
    velocity_mps: tuple[float, float]
    range_m: float
    range_sigma_m: float

    _state: Array  # north, east, radius, and the velocity north and east
    _covariance: Array
    _time_s: float
    _pose: Pose
    _own_mps: Array
    _outliers: int

    def __init__(self, seen: Observation, pose: Pose, time_s: float) -> None:
        self._start(seen, pose, time_s)

    def offset_m(self, pose: Pose, time_s: float) -> tuple[float, float]:
        """North and east from the aircraft to the axis."""
        ahead_s = time_s - self._time_s
        return (
            self.north_m + self.velocity_mps[0] * ahead_s - pose.north_m,
            self.east_m + self.velocity_mps[1] * ahead_s - pose.east_m,
        )

    def update(self, seen: Observation, pose: Pose, time_s: float) -> None:
        if seen.foot and not self.ranged:
            self._start(seen, pose, time_s)
            return
        self._predict(pose, time_s)
        surprised = self._correct(seen, pose)
        self._conclude(pose)
        # Boxes stop short of a foot far more often than they overshoot it, so only a nearer one overrules the past.
        nearest_m = min(seen.at_most_m, seen.foot.distance_m) if seen.foot else seen.at_most_m
        too_far = self.range_m - seen.foot_inset * self.radius_m > OVERRULED_AT * nearest_m
        self._outliers = self._outliers + 1 if surprised or too_far else 0
        north_m, east_m = self.offset_m(pose, time_s)
        behind = abs(wrap_rad(math.atan2(east_m, north_m) - seen.bearing_rad)) > 1
        lost = not self.range_sigma_m < self.range_m < 2 * FURTHEST_M
        if self._outliers >= OUTLIERS_BEFORE_RESTART or behind or lost:
            self._start(seen, pose, time_s)

    def _start(self, seen: Observation, pose: Pose, time_s: float) -> None:
        fullness = math.sin(min(seen.half_angle_rad, 1.0))
        self.ranged = seen.foot is not None  # rather than only bounded or guessed
        self._bounded = seen.at_most_m < BOUND_USEFUL_WITHIN_M
        if seen.foot:
            range_m, sigma_m = (part / max(1 - seen.foot_inset * fullness, 0.5) for part in seen.foot)
        else:
            near_m = BOUND_SHARE * seen.at_most_m
            range_m = near_m / max(1 - seen.foot_inset * fullness, 0.5) if self._bounded else GUESSED_RANGE_M
            sigma_m = range_m / 2
        # The state as a function of range, bearing and angular radius.
        sin, cos = math.sin(seen.bearing_rad), math.cos(seen.bearing_rad)
        spread = np.array([[cos, -sin * range_m, 0], [sin, cos * range_m, 0], [fullness, 0, range_m]])
        edge_rad = seen.edge_sigma_rad + seen.half_angle_rad * (seen.left_cut or seen.right_cut)
        spread = spread * (sigma_m, math.hypot(edge_rad, ATTITUDE_SIGMA_RAD), edge_rad)
        self._state = np.array([pose.north_m + range_m * cos, pose.east_m + range_m * sin, range_m * fullness, 0, 0])
        self._covariance = _STAND * SPEED_SIGMA_MPS**2
        self._covariance[:3, :3] = spread @ spread.T
        self._time_s, self._pose, self._own_mps = time_s, pose, np.zeros(2)
        self._outliers = 0
        self._conclude(pose)

    def _predict(self, pose: Pose, time_s: float) -> None:
        elapsed_s = max(time_s - self._time_s, 0.0)
        step = _STAND + _MOVE * elapsed_s
        # Far ranges share one error, so they must fade as better ones come. Slipping keeps the object's look the same.
        share = SLIP_SHARE * self.range_m / SLIP_RANGE_M * math.sqrt(math.dist(pose[:2], self._pose[:2]))
        north_m, east_m = self.offset_m(pose, self._time_s)
        slip = np.array([[north_m * share, east_m * share, self.radius_m * share, 0.0, 0.0]])
        self._state = step.dot(self._state)
        self._covariance = step.dot(self._covariance).dot(step.T) + _DRIFT_PER_S * elapsed_s + slip.T.dot(slip)
        self.north_m += self.velocity_mps[0] * elapsed_s
        self.east_m += self.velocity_mps[1] * elapsed_s
        if elapsed_s:
            self._own_mps = np.subtract(pose[:2], self._pose[:2]) / elapsed_s
        self._time_s, self._pose = time_s, pose

    def _correct(self, seen: Observation, pose: Pose) -> bool:
        """Takes in what was measured, and says whether that was a surprise."""
        measures = self._compare(seen, pose)
        if not measures:
            return False
        jacobian = np.array([(*slopes, 0.0, 0.0) for slopes, _, _ in measures])
        cross = self._covariance.dot(jacobian.T)
        spread = jacobian.dot(cross)
        edges = len(measures) - (seen.foot is not None)
        spread[:edges, :edges] += ATTITUDE_SIGMA_RAD**2  # an error in heading moves both edges together
        north_m, east_m, radius_m = self._state.tolist()[:3]
        errors: list[float] = []
        surprises: list[float] = []
        for index, ((by_north, by_east, by_radius), error, variance) in enumerate(measures):
            error -= by_north * (north_m - self.north_m) + by_east * (east_m - self.east_m)
            error -= by_radius * (radius_m - self.radius_m)
            variance += spread.item(index, index)
            surprise = error**2 / variance
            # A box that is wrong is wrong by far, so the more an edge surprises, the less it is believed.
            spread[index, index] = variance + error**2 * max(surprise / TRUSTED_CHI_SQUARED - 1, 0)
            errors.append(error)
            surprises.append(surprise)
        gain = cross.dot(cv2.invert(spread)[1])  # a fifth of numpy's time at this size
        self._state = self._state + gain.dot(errors)
        self._covariance = self._covariance - gain.dot(cross.T)
        return min(surprises[:2]) > OUTLIER_CHI_SQUARED

    def _compare(self, seen: Observation, pose: Pose) -> list[tuple[tuple[float, float, float], float, float]]:
        """For each edge and the foot: its slopes by north, east and radius, our error in it, and its variance."""
        north_m, east_m = self.offset_m(pose, self._time_s)
        range_m = max(math.hypot(north_m, east_m), 1.1 * self.radius_m, 0.5)
        cos, sin, fullness = north_m / range_m, east_m / range_m, self.radius_m / range_m
        growth = 1 / (range_m * math.sqrt(1 - fullness**2))
        turn_rad = wrap_rad(seen.bearing_rad - math.atan2(east_m, north_m))
        measures = []
        for side, cut in ((-1, seen.left_cut), (1, seen.right_cut)):
            if not cut:
                looming = side * fullness * growth
                slopes = -sin / range_m - looming * cos, cos / range_m - looming * sin, side * growth
                error_rad = turn_rad + side * (seen.half_angle_rad - math.asin(fullness))
                measures.append((slopes, error_rad, seen.edge_sigma_rad**2))
        if seen.foot:
            error_m = seen.foot.distance_m - range_m + seen.foot_inset * self.radius_m
            measures.append(((cos, sin, -seen.foot_inset), error_m, seen.foot.sigma_m**2))
        return measures

    def _conclude(self, pose: Pose) -> None:
        """Most objects stand still, and knowing that sharpens their place, so it is assumed until disproved."""
        best, covariance = self._state, self._covariance
        velocity, own = (best.item(3), best.item(4)), self._own_mps * SCALE_SIGMA
        # A range that is wrong by some share makes a still object seem to move at that share of our own velocity.
        north = covariance.item(3, 3) + own[0] ** 2 + SPEED_BIAS_MPS**2
        east = covariance.item(4, 4) + own[1] ** 2 + SPEED_BIAS_MPS**2
        both = covariance.item(3, 4) + own[0] * own[1]
        if _weighed((east, -both, north), *velocity) < MOVING_CHI_SQUARED * (north * east - both**2):
            gain = covariance[:, 3:].dot(cv2.invert(covariance[3:, 3:])[1])
            best, covariance, velocity = best - gain.dot(velocity), covariance - gain.dot(covariance[3:]), (0.0, 0.0)
        self.north_m, self.east_m, self.radius_m = best.item(0), best.item(1), max(best.item(2), 0.05)
        self.velocity_mps = velocity
        offset_m = self.north_m - pose.north_m, self.east_m - pose.east_m
        self.range_m = max(math.hypot(*offset_m), 0.1)
        of_place = covariance.item(0, 0), covariance.item(0, 1), covariance.item(1, 1)
        variance_m2 = abs(_weighed(of_place, *offset_m)) / self.range_m**2
        self.range_sigma_m = math.sqrt(variance_m2 + (LASTING_SIGMA_SHARE * self.range_m) ** 2)
        self.ranged = self.ranged or self.range_sigma_m < KNOWN_SIGMA_SHARE * self.range_m

    @property
    def known(self) -> bool:
        """A bound is worth reporting, with its wide sigma, since it means that the object is near."""
        return self.ranged or self._bounded


def _weighed(matrix: tuple[float, float, float], x: float, y: float) -> float:
    """The quadratic form of a symmetric 2×2 matrix, given as its upper triangle."""
    return matrix[0] * x * x + 2 * matrix[1] * x * y + matrix[2] * y * y
