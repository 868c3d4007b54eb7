"""One fire, or what may become one: its lines of sight, its place, its size and its plume."""

from __future__ import annotations

import math
from collections import deque
from typing import NamedTuple, Sequence

import numpy as np

from onboard.geo.geolocation import ELLIPSE_SIGMAS, FURTHEST_M, MOST_RAYS, Fix, Ground, Ray, locate, thinned
from onboard.geo.vectors import LEVEL, Vector, bearing_of, clamp, directions, length, level_length, vector
from onboard.vision.fire.detections import Bias, FireDetection, angle_between, height_at_m
from onboard.vision.fire.steadying import steadied

# Evidence is what the score has to spare, added up over the seconds of view. So the model's rate does not matter.
# A score that is just enough takes 1.5 s, and a sure one 0.5 s.
_CONFIRMING_EVIDENCE = 0.15
_ENOUGH_PER_S, _MOST_PER_S, _MISS_PER_S = 0.1, 0.3, 0.1
_PAIR_BONUS = 0.3  # on the score, for glowing flames with smoke
_CONFIRMING_FRAMES = 3
_FEWEST_FLAME_RAYS = 3  # before they count for more than the smoke
_LOST_S, _LOST_FRAMES = 1.5, 3
_GATE_RAD = math.radians(1.0)
_NEAR_M = 30.0  # the range that is assumed for the parallax of what has no place yet
_PLUME_REACH_M = 45.0
_ONE_PLACE_M = 10.0  # to a crew
_RAY_EVERY_S = 0.15
_KEPT_SIZES = 15
# A compass's error changes with the heading, so what is learnt after a turn or a long pause says little of older rays.
_SAME_HEADING_RAD, _CORRECTED_FOR_S = math.radians(60), 20.0
# The error that all rays share, as a share of the radius: a fire is not a point, and its smoke is not above its middle.
_SPREADS = 0.3, 0.8, 1.5  # for the base of flames, the base of smoke, and a part of either
_FAR_M = 1000.0
_DOUBTED_LEAPS = 6  # fits in a row; after these, it is the old place that was wrong
_LEAST_BASELINE_M = 10.0  # for what is above the level, and may be a kilometre away
_RUNAWAY_RAD = math.radians(20)


class Plume(NamedTuple):
    """As it was seen across the line of sight."""

    drift_m: Vector  # level, from the fire to the middle of its smoke
    radius_m: float
    top_m: float  # above home


class _Views:
    """Lines of sight to one part of a fire."""

    def __init__(self, spread: float) -> None:
        self.spread = spread
        self.rays: list[Ray] = []
        self.latest: deque[FireDetection] = deque(maxlen=_KEPT_SIZES)

    def add(self, found: FireDetection) -> None:
        if not self.rays or found.ray.time_s - self.rays[-1].time_s >= _RAY_EVERY_S:
            self.join([found.ray], [found])

    def join(self, rays: Sequence[Ray], latest: Sequence[FireDetection]) -> None:
        self.rays = sorted([*self.rays, *rays], key=lambda ray: ray.time_s)
        self.rays = thinned(self.rays, 2 * MOST_RAYS) if len(self.rays) > 3 * MOST_RAYS else self.rays
        self.latest.extend(latest)


class FireTrack:
    def __init__(self, time_s: float) -> None:
        self.serial = 0  # until it is confirmed
        self.same_as = 0
        self.first_s = self.seen_s = time_s
        self.located_s = -math.inf
        self.score = 0.0
        self.labels: frozenset[str] = frozenset()
        self.fix: Fix | None = None
        self.radius_m = 0.0
        self.plume: Plume | None = None
        self.flames: FireDetection | None = None  # the latest of each kind
        self.smoke: FireDetection | None = None
        self._last: FireDetection | None = None
        self.seen_beside: set[FireTrack] = set()
        self.has_new_rays = self._was_placed_by_flames = False
        # The best kind that there is places the fire.
        self._views = self._flame_bases, self._smoke_bases, self._parts = tuple(map(_Views, _SPREADS))
        self._evidence, self._hits, self._misses, self._leaps = 0.0, 0, 0, 0

    @property
    def has_enough_evidence(self) -> bool:
        return self._hits >= _CONFIRMING_FRAMES and self._evidence >= _CONFIRMING_EVIDENCE

    @property
    def is_placed_by_flames(self) -> bool:
        return len(self._flame_bases.rays) >= (_FEWEST_FLAME_RAYS if self._smoke_bases.rays else 1)

    @property
    def rays(self) -> list[Ray]:
        return self._best_views.rays

    @property
    def _best_views(self) -> _Views:
        if self.is_placed_by_flames:
            return self._flame_bases
        return self._smoke_bases if self._smoke_bases.rays else self._parts

    def is_followed(self, time_s: float) -> bool:
        return time_s - self.seen_s <= _LOST_S or self._misses < _LOST_FRAMES

    def mismatch(self, group: Sequence[FireDetection]) -> float:
        """Below 1 if these boxes of one fire carry on from the last frames. Flames go first in a group."""
        if not self.is_followed(group[0].ray.time_s):
            return math.inf
        if self.fix is None or group[0].is_smoke or not self.is_placed_by_flames:
            return min(map(self._mismatch, group))
        # Smoke can fill the picture, and must not lead other flames to a fire that has a place.
        offset_m, ray = self.fix.position_m - group[0].ray.origin_m, group[0].ray
        doubt_rad = min(self.fix.radius_m, _NEAR_M) / max(length(offset_m), 1.0) + 2 * group[0].half_width_rad
        is_elsewhere = angle_between(offset_m, ray.direction) > doubt_rad + 3 * (_GATE_RAD + ray.sigma_rad)
        return math.inf if is_elsewhere else min(map(self._mismatch, group))

    def _mismatch(self, found: FireDetection) -> float:
        same = self.smoke if found.is_smoke else self.flames
        last = same if same and found.ray.time_s - same.ray.time_s <= _LOST_S else self._last
        if last is None:
            return math.inf
        expected, range_m = last.ray.direction, _NEAR_M
        if self.fix:
            before_m, now_m = (self.fix.position_m - each.ray.origin_m for each in (last, found))
            expected = expected + now_m / (length(now_m) + 1e-6) - before_m / (length(before_m) + 1e-6)
            range_m = max(length(now_m) - self.fix.radius_m, _NEAR_M)
        parallax_rad = length(found.ray.origin_m - last.ray.origin_m) / range_m
        gate_rad = _GATE_RAD + found.half_width_rad + last.half_width_rad + found.ray.sigma_rad + parallax_rad / 2
        return angle_between(expected, found.ray.direction) / gate_rad

    def may_give_off(self, smoke: FireDetection) -> bool:
        """Whether this could be a part of its plume."""
        if self.fix is None:
            return False
        offset_m, bearing_rad = (self.fix.position_m - smoke.ray.origin_m) * LEVEL, bearing_of(smoke.ray.direction)
        along, across = directions([bearing_rad, bearing_rad + math.pi / 2])
        ahead_m = max(float(offset_m @ along), 0.0)
        unsure_m = ELLIPSE_SIGMAS * math.sqrt(across[:2] @ self.fix.covariance_m2 @ across[:2])
        reach_m = _PLUME_REACH_M + self.radius_m + ahead_m * smoke.half_width_rad
        return length(offset_m - ahead_m * along) < reach_m + min(unsure_m, reach_m)

    def hit(self, found: Sequence[FireDetection], elapsed_s: float, is_placed: bool, least_score: float) -> None:
        """With all that one frame shows of it, the flames first."""
        score = max(each.score for each in found)
        has_both = found[0].glows and found[-1].is_smoke
        spare = max(each.strength for each in found) + _PAIR_BONUS * has_both - least_score
        self._gather(clamp(spare + _ENOUGH_PER_S, -_MISS_PER_S, _MOST_PER_S) * elapsed_s * (self._hits > 0))
        self._hits, self._misses, self.seen_s = self._hits + 1, 0, found[0].ray.time_s
        self.score, self.labels = max(self.score, score), self.labels | {each.label for each in found}
        smoke = next((each for each in found if each.is_smoke), None)
        # Doubtful flames place a fire only if it has nothing else.
        has_no_other = (self.serial or self.has_enough_evidence) and not (smoke or self.smoke)
        is_sure = has_both or found[0].strength >= least_score
        flames = None if found[0].is_smoke or not (is_sure or has_no_other) else found[0]
        if flames and self.flames and self.flames.glows and not flames.glows:
            flames = None  # It may be a roof behind the fire.
        self.flames, self.smoke = flames or self.flames, smoke or self.smoke
        self._last = found[0]
        for each, bases in ((flames, self._flame_bases), (smoke, self._smoke_bases)):
            if each and is_placed:
                views = bases if each.shows_base else self._parts
                views.add(each)
                self.has_new_rays |= views is not self._parts or views is self._best_views

    def miss(self, elapsed_s: float) -> None:
        self._gather(-_MISS_PER_S * elapsed_s)
        self._misses += 1

    def _gather(self, evidence: float) -> None:
        self._evidence = max(self._evidence + evidence, 0.0)

    def correct(self, change: Bias, time_s: float) -> None:
        """The bias is measured in flight, so the earlier rays were taken when it was less well known."""
        for views in self._views:
            if run := _latest_run(views.rays, time_s):
                views.rays[-run:] = map(change.turned, views.rays[-run:])
                self.has_new_rays |= views is self._best_views

    def is_same_fire(self, other: FireTrack, ground: Ground) -> bool:
        if other in self.seen_beside:
            return False
        if self.fix is None or other.fix is None:
            # Without a place there is no telling, and an alarm for every glimpse would drown the operator.
            return self.fix is other.fix
        is_glimpse = not (self.serial or self.is_placed_by_flames or (self.flames and self.flames.glows))
        if is_glimpse and self.rays and other.may_give_off(self._best_views.latest[-1]):
            return True
        apart_m = (self.fix.position_m - other.fix.position_m)[:2]
        has_flames = self.is_placed_by_flames and other.is_placed_by_flames
        size_m = self.radius_m + other.radius_m + (0.0 if has_flames else _PLUME_REACH_M / 2)
        spread_m2 = self.fix.covariance_m2 + other.fix.covariance_m2 + (size_m / 3) ** 2 * np.eye(2)
        if apart_m @ np.linalg.solve(spread_m2, apart_m) > 4**2:
            return False
        # Far smoke has a wide ellipse, which may cover a fire that lies in quite another direction.
        if self._looks_past(other) or other._looks_past(self):
            return False
        if length(apart_m) < max(size_m, _ONE_PLACE_M):
            return True
        if not has_flames:
            return self._may_be_at(other) or other._may_be_at(self)
        return locate([*thinned(self.rays, MOST_RAYS // 2), *thinned(other.rays, MOST_RAYS // 2)], ground) is not None

    def _may_be_at(self, other: FireTrack) -> bool:
        return not self.rays or any(map(other.may_give_off, self._best_views.latest))

    def _looks_past(self, other: FireTrack) -> bool:
        return other.is_placed_by_flames and not self.is_placed_by_flames and not self._may_be_at(other)

    def absorb(self, other: FireTrack) -> None:
        if self.is_placed_by_flames and not (other.serial or other.flames):
            return  # Smoke alone may be another's, and would add nothing.
        for own, theirs in zip(self._views, other._views):
            own.join(theirs.rays, theirs.latest)
        if other.seen_s >= self.seen_s:
            self.flames, self.smoke = other.flames or self.flames, other.smoke or self.smoke
            self.seen_s, self._misses, self._last = other.seen_s, other._misses, other._last
        self.score, self.labels = max(self.score, other.score), self.labels | other.labels
        self.seen_beside |= other.seen_beside
        self.has_new_rays, self.located_s = bool(self.rays), -math.inf

    def relocate(self, ground: Ground, time_s: float) -> None:
        self.has_new_rays, self.located_s = False, time_s
        fix = self._fit(ground)
        self._leaps = self._leaps + 1 if fix and self._is_a_leap(fix) else 0
        if fix and not 0 < self._leaps <= _DOUBTED_LEAPS:
            views, self._was_placed_by_flames = self._best_views, self.is_placed_by_flames
            sizes_m = [length(fix.position_m - each.ray.origin_m) * each.half_width_rad for each in views.latest]
            self.radius_m = float(np.median(sizes_m))
            spread_m = self.radius_m * views.spread
            covariance_m2 = fix.covariance_m2 + spread_m**2 * np.eye(2)
            self.fix = Fix(fix.position_m, covariance_m2, math.hypot(fix.radius_m, ELLIPSE_SIGMAS * spread_m))
            self.plume = self._measure_plume(fix.position_m)
        elif self.fix is None:
            self.fix = _along_bearing(self.rays[-1])

    def _is_a_leap(self, fix: Fix) -> bool:
        """A fire does not move. A few wrong rays must not carry off a place that many have agreed on."""
        old = self.fix
        is_settled = old is not None and old.radius_m < _NEAR_M and self._was_placed_by_flames
        return old is not None and is_settled and level_length(fix.position_m - old.position_m) > 1.5 * old.radius_m

    def _fit(self, ground: Ground) -> Fix | None:
        """Flames are on the ground, unless their rays say otherwise. Smoke begins somewhere above it."""
        rays = steadied(self.rays)
        # From far off, a crest or a tree may have hidden the base. So the later rays are tried alone.
        on_ground = [rays, rays[len(rays) // 2 :]][: 1 + (len(rays) > 4)] if self.is_placed_by_flames else []
        fixes = (locate(each, ground) for each in on_ground)
        fix = next((each for each in fixes if each and _is_plausible(each, rays[-1], ground)), None)
        has_parallax = max(length(each.origin_m - rays[0].origin_m) for each in rays) > _LEAST_BASELINE_M
        if fix is None and (has_parallax or rays[-1].direction[2] > 0):
            fix = locate(rays, ground, on_ground=False)
        return fix if fix and _is_plausible(fix, rays[-1], ground) else None

    def _measure_plume(self, base_m: Vector) -> Plume | None:
        if not self._smoke_bases.latest:
            return None
        drifts_m, radii_m, tops_m = [], [], []
        for each in self._smoke_bases.latest:
            origin_m = each.ray.origin_m
            range_m = level_length(base_m - origin_m)
            drifts_m.append((origin_m + range_m * directions(bearing_of(each.ray.direction)) - base_m) * LEVEL)
            radii_m.append(length(base_m - origin_m) * each.half_width_rad)
            tops_m.append(height_at_m(each.top, origin_m, range_m))
        return Plume(np.median(drifts_m, axis=0), float(np.median(radii_m)), float(np.percentile(tops_m, 80)))


def _latest_run(rays: Sequence[Ray], time_s: float) -> int:
    """How many rays lead up to now on about one heading. To turn only some of them would pass for parallax."""
    for count, ray in enumerate(reversed(rays)):
        has_turned = angle_between(ray.tilt_axis, rays[-1].tilt_axis) > _SAME_HEADING_RAD
        if has_turned or time_s - ray.time_s > _CORRECTED_FOR_S:
            return count
        time_s = ray.time_s
    return len(rays)


def _is_plausible(fix: Fix, ray: Ray, ground: Ground) -> bool:
    """A fit to rays that look at the sky can run away. The GPS's error can explain any by a point at the camera."""
    offset_m = fix.position_m - ray.origin_m
    above_ground_m = -fix.position_m[2] - ground.heights_m(fix.position_m[None])[0][0]
    nearest_m = _NEAR_M / 2 if above_ground_m > length(offset_m) / 4 else 0.0
    is_ahead = angle_between(offset_m, ray.direction) < _RUNAWAY_RAD + 2 * ray.sigma_rad
    return is_ahead and nearest_m < length(offset_m) < FURTHEST_M


def _along_bearing(ray: Ray) -> Fix:
    """Smoke above the skyline has a bearing and no range."""
    along = directions(bearing_of(ray.direction))
    position_m = vector(*(ray.origin_m + _FAR_M * along)[:2])
    sigma_m = _FAR_M / ELLIPSE_SIGMAS
    covariance_m2 = sigma_m**2 * (np.outer(along[:2], along[:2]) + (0.1 + ray.sigma_rad) ** 2 * np.eye(2))
    return Fix(position_m, covariance_m2, _FAR_M)
