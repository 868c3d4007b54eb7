"""Where a point that the camera saw is: on the terrain, at a measured range, or by triangulation.

The errors of the compass, the camera's mounting and the GPS are shared by all frames, so more frames from one place add
little. At a grazing angle the error along the ray is far from normal, and a ray that skims a ridge has two answers. So
one fit is made near each of many ranges, and the fits are weighed against each other (a Gaussian sum).
"""

from __future__ import annotations

import math
from typing import Callable, NamedTuple, Sequence

import numpy as np

from onboard.geo.frames import GeoPoint, LocalFrame
from onboard.geo.vectors import UP, Array, Vector, lengths

CONFIDENCE = 0.95
ELLIPSE_SIGMAS = math.sqrt(-2 * math.log(1 - CONFIDENCE))
MOST_RAYS = 16
NEAREST_M, FURTHEST_M = 2.0, 4000.0

# Standard deviations, for a small multicopter with a plain GPS and a camera whose tilt was set by eye.
POINTING_SIGMA_RAD = math.radians(0.3)
_HEADING_SIGMA_RAD, _TILT_SIGMA_RAD = math.radians(1.8), math.radians(1.2)
_WANDER_SIGMA_RAD, _WANDER_S = math.radians(0.4), 3.0
_POSITION_SIGMA_M, _DRIFT_SHARE, _DRIFT_S = np.array([1.5, 1.5, 0.7]), 0.5, 20.0
_RANGE_SIGMA_M, _RANGE_SIGMA_SHARE = 1.0, 0.1
_GROUND_SIGMA_M, _TERRAIN_SIGMA_M, _TERRAIN_SLOPE_SIGMA, _UNKNOWN_SLOPE_SIGMA = 0.4, 3.0, 0.01, 0.05
_OFF_GROUND_SIGMA_M = 30.0

_RANGE_STEP = 0.2
_RANGES_M = NEAREST_M * np.exp(np.arange(0, math.log(FURTHEST_M / NEAREST_M), _RANGE_STEP))
_FIT_STEPS, _POLISH_STEPS, _SLACK = 4, 4, 30.0
_SLOPE_STEPS_M = np.array([[0.0, 0, 0], [2, 0, 0], [0, 2, 0]])
_SIGHT_SHARES = np.linspace(0.1, 0.95, 18)[:, None, None]


class Ray(NamedTuple):
    """A line of sight, in metres north and east in a local frame, and down from home. `Lens.ray` makes one."""

    time_s: float
    origin_m: Vector
    direction: Vector  # of length 1
    tilt_axis: Vector  # the airframe's right, about which the camera's tilt may be wrong
    range_m: float | None = None  # if the obstacle map has something there
    sigma_rad: float = POINTING_SIGMA_RAD  # the error of this frame alone: the pixel, and any fast turn
    visual_to_ned: Array | None = None  # from the axes of visual odometry, by this frame's attitude


class Fix(NamedTuple):
    position_m: Vector
    covariance_m2: Array  # north and east; its ellipse of ELLIPSE_SIGMAS holds the point with CONFIDENCE
    radius_m: float  # this circle does so too


class Ground:
    """Heights above home. Where the terrain is not known it is taken as level with home, with a larger error."""

    def __init__(
        self,
        ground_m: Callable[[Array], Array] | None = None,
        frame: LocalFrame | None = None,
        home: GeoPoint | None = None,
    ) -> None:
        """`ground_m` is that of `Altitudes`, and `frame` that of the rays. Without `home`, home is its origin."""
        self._ground_m, self._frame = ground_m, frame
        self._home_m = np.array(frame.to_north_east(home) if frame and home else (0.0, 0.0))

    def heights_m(self, points_m: Array) -> tuple[Array, Array]:
        """The height of the ground under each point, and its standard deviation."""
        heights_m, frame = np.full(points_m.shape[:-1], np.nan), self._frame
        if self._ground_m is not None and frame is not None:
            positions = points_m[..., :2].reshape(-1, 2) / (frame.north_m_per_deg, frame.east_m_per_deg) + frame.origin
            positions[:, 1] = (positions[:, 1] + 180) % 360 - 180
            heights_m = self._ground_m(positions).reshape(heights_m.shape)
        from_home_m = lengths(points_m[..., :2] - self._home_m)
        mapped_sigma_m = np.minimum(_TERRAIN_SLOPE_SIGMA * from_home_m, _TERRAIN_SIGMA_M)
        sigma_m = np.where(np.isnan(heights_m), _UNKNOWN_SLOPE_SIGMA * from_home_m, mapped_sigma_m)
        return np.nan_to_num(heights_m), np.hypot(sigma_m, _GROUND_SIGMA_M)


def locate(rays: Sequence[Ray], ground: Ground, on_ground: bool = True) -> Fix | None:
    """The one point that all these rays of one flight look at.

    None if there is no such point: the rays look at the sky, or at different things. Without `on_ground` the point
    may be on a roof or in a tree, and it takes a range or rays from two places to find it.
    """
    fit = _Fit(thinned(rays), ground, on_ground)
    points_m = fit.starts_m
    for _ in range(_FIT_STEPS):
        step_m, information, misfits, log_volumes = fit.step(points_m, fit.starts_m, _RANGES_M)
        points_m = points_m + step_m
    misfits = misfits + fit.hidden_sigmas(points_m) ** 2
    if misfits.min() > fit.largest_misfit:
        return None
    costs = misfits + log_volumes
    samples = _Samples(points_m, np.linalg.inv(information), np.exp((costs.min() - costs) / 2))
    # The middle of a lopsided spread is not quite where the rays meet the ground, so the nearest best fit is taken.
    middle, best_m = samples.about(samples.middle_m), samples.middle_m[None]
    for _ in range(_POLISH_STEPS):
        step_m = fit.step(best_m, best_m, _SLACK * lengths(best_m - fit.eye_m))[0]
        best_m = best_m + step_m
    has_settled = lengths(step_m[0]) < middle.radius_m / 20
    is_near = lengths(best_m[0] - middle.position_m) < middle.radius_m / 2
    return samples.about(best_m[0]) if has_settled and is_near else middle


def thinned(rays: Sequence[Ray], most: int = MOST_RAYS) -> list[Ray]:
    """The first ray, the last, and those between them that differ most in direction and in place."""
    if len(rays) <= most:
        return list(rays)
    views = np.array([[*ray.direction, *ray.origin_m / 200, ray.time_s / 1000] for ray in rays])
    kept = [0, len(rays) - 1]
    gaps = np.minimum(lengths(views - views[0]), lengths(views - views[-1]))
    while len(kept) < most:
        kept.append(int(gaps.argmax()))
        gaps = np.minimum(gaps, lengths(views - views[kept[-1]]))
    return [rays[index] for index in sorted(set(kept))]


class _Fit:
    """Generalised least squares, from all the starting ranges at once. A ray gives two angles and perhaps a range."""

    def __init__(self, rays: Sequence[Ray], ground: Ground, on_ground: bool) -> None:
        self._ground, self._on_ground = ground, on_ground
        ranged = [ray for ray in rays if ray.range_m is not None]
        angled = [ray for ray in rays for _ in range(2)]
        self._origins_m = np.array([ray.origin_m for ray in angled + ranged])
        self._ranges_m = np.array([ray.range_m for ray in ranged], dtype=np.float64)
        self._ahead = np.array([ray.direction for ray in angled])
        self._across = np.concatenate([np.linalg.svd(ray.direction[None])[2][1:] for ray in rays])
        times_s = np.array([ray.time_s for ray in angled + ranged])
        apart_s = abs(times_s - times_s[:, None])
        self._drift = 1 - _DRIFT_SHARE + _DRIFT_SHARE * np.exp(-((apart_s / _DRIFT_S) ** 2))
        self._noise = self._noise_of(angled, apart_s)
        freedoms = len(times_s)
        self.largest_misfit = freedoms + 4 * math.sqrt(2 * freedoms)

        steepest = max(rays, key=lambda ray: ray.direction[2])
        self.eye_m = steepest.origin_m
        self.starts_m = steepest.origin_m + _RANGES_M[:, None] * steepest.direction
        along = np.outer(steepest.direction, steepest.direction)
        self._tether = along / (0.6 * _RANGE_STEP) ** 2 + np.eye(3) - along

    def _noise_of(self, angled: Sequence[Ray], apart_s: Array) -> Array:
        count = len(angled)
        turns = np.cross(self._ahead, self._across)  # how a small rotation about each axis changes each angle
        heading = _HEADING_SIGMA_RAD * turns[:, 2]
        tilt = _TILT_SIGMA_RAD * (turns * [ray.tilt_axis for ray in angled]).sum(axis=1)
        noise = np.zeros(apart_s.shape)
        noise[:count, :count] = (
            np.outer(heading, heading)
            + np.outer(tilt, tilt)
            + _WANDER_SIGMA_RAD**2 * (turns @ turns.T) * np.exp(-apart_s[:count, :count] / _WANDER_S)
            + np.diag([ray.sigma_rad**2 for ray in angled])
        )
        range_sigmas_m = _RANGE_SIGMA_SHARE * self._ranges_m  # they come from one map, so they share this error
        noise[count:, count:] = np.outer(range_sigmas_m, range_sigmas_m) + _RANGE_SIGMA_M**2 * np.eye(
            len(noise) - count
        )
        return noise

    def step(self, points_m: Array, starts_m: Array, ranges_m: Array) -> tuple[Array, Array, Array, Array]:
        """For each point: a Gauss-Newton step, the information matrix, chi-square, and the log of the determinants."""
        errors, gradients = self._errors(points_m)
        moved = gradients * _POSITION_SIGMA_M
        noise = self._noise + moved @ moved.transpose(0, 2, 1) * self._drift
        height_m, height_gradient, height_sigma_m = self._height(points_m)
        both = np.concatenate([gradients, errors[..., None]], axis=2)
        height = np.column_stack([height_gradient, height_m]) / height_sigma_m[:, None]
        normal = both.transpose(0, 2, 1) @ np.linalg.solve(noise, both) + height[:, :, None] * height[:, None]

        strayed_m, prior = (points_m - starts_m)[..., None], self._tether / ranges_m[:, None, None] ** 2
        pull = prior @ strayed_m
        information, slope = normal[:, :3, :3] + prior, normal[:, :3, 3:] + pull
        step_m = -np.linalg.solve(information, slope)
        misfits = normal[:, 3, 3] + (strayed_m * pull + step_m * slope).sum(axis=(1, 2))
        determinants = np.linalg.slogdet(noise)[1] + np.linalg.slogdet(information)[1]
        return step_m[..., 0], information, misfits, determinants + 2 * np.log(height_sigma_m * ranges_m**3)

    def _errors(self, points_m: Array) -> tuple[Array, Array]:
        offsets_m = points_m[:, None] - self._origins_m
        sights_m, ranged_m = offsets_m[:, : len(self._ahead)], offsets_m[:, len(self._ahead) :]
        ahead_m, across_m = ((sights_m * axes).sum(axis=2, keepdims=True) for axes in (self._ahead, self._across))
        angle_gradients = (ahead_m * self._across - across_m * self._ahead) / (ahead_m**2 + across_m**2 + 1e-6)
        distances_m = lengths(ranged_m)
        return (
            np.concatenate([np.arctan2(across_m, ahead_m)[..., 0], distances_m - self._ranges_m], axis=1),
            np.concatenate([angle_gradients, ranged_m / (distances_m[..., None] + 1e-6)], axis=1),
        )

    def _height(self, points_m: Array) -> tuple[Array, Array, Array]:
        """Each point's height over the ground, its gradient, and how far from 0 it may be."""
        ground_m, sigma_m = self._ground.heights_m(points_m[:, None] + _SLOPE_STEPS_M)
        gradient = UP - (ground_m - ground_m[:, :1]) @ _SLOPE_STEPS_M / _SLOPE_STEPS_M.max() ** 2
        allowed_m = np.hypot(sigma_m[:, 0], 0 if self._on_ground else _OFF_GROUND_SIGMA_M)
        return -points_m[:, 2] - ground_m[:, 0], gradient, allowed_m

    def hidden_sigmas(self, points_m: Array) -> Array:
        """How far under the ground the line of sight to each point passes."""
        sights_m = self.eye_m + _SIGHT_SHARES * (points_m - self.eye_m)
        ground_m, sigma_m = self._ground.heights_m(sights_m)
        return np.asarray(np.maximum((ground_m + sights_m[..., 2]) / (2 * sigma_m), 0).max(axis=0))


class _Samples:
    """Points that are spread as the weighted fits are."""

    def __init__(self, points_m: Array, covariances_m2: Array, weights: Array) -> None:
        likely = weights > 1e-4
        draws = np.random.RandomState(0).standard_normal((300, 3))
        spread_m = np.concatenate([draws, -draws]) @ np.linalg.cholesky(covariances_m2[likely]).transpose(0, 2, 1)
        self._points_m = (points_m[likely, None] + spread_m).reshape(-1, 3)
        self._shares = np.repeat(weights[likely], spread_m.shape[1])
        self.middle_m = np.array([self._quantile(axis, 0.5) for axis in self._points_m.T])

    def about(self, position_m: Vector) -> Fix:
        """With the ellipse and the circle about this position that hold CONFIDENCE of the samples."""
        offsets_m = (self._points_m - position_m)[:, :2]
        radius_m = self._quantile(lengths(offsets_m), CONFIDENCE)
        inner = self._shares * (lengths(offsets_m) <= 2 * radius_m)
        shape_m2 = (offsets_m.T * inner) @ offsets_m / inner.sum()
        scale = self._quantile((offsets_m @ np.linalg.inv(shape_m2) * offsets_m).sum(axis=1), CONFIDENCE)
        return Fix(position_m, shape_m2 * scale / ELLIPSE_SIGMAS**2, radius_m)

    def _quantile(self, values: Array, share: float) -> float:
        order = np.argsort(values)
        return float(values[order[np.searchsorted(np.cumsum(self._shares[order]), share * self._shares.sum())]])
