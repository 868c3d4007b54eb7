"""The local planner: it rolls out many velocities near the wanted one, and chooses by where each leads."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from onboard.geo.vectors import Array, Vector, directions, length, lengths, vector
from onboard.planning.collision_cost import collision_cost
from onboard.planning.surroundings import Surroundings

CREEP_MPS = 0.8  # into space that only parallax can measure
_REMEMBERED_MPS = 2.0  # through space that was last seen some time ago
_STOP_SHORT_M = 2.0
_DODGE_MPS = 2.0
_STEPS = 12
_JUDGED_FIRST = 16
_SHORTEST_HORIZON_S = 3.0
_SIDE_DEG = np.array([2, 4, 6.5, 9.5, 13, 18, 24, 31, 40, 52, 68])
_TURNS_RAD = np.radians(np.concatenate([[0], _SIDE_DEG, -_SIDE_DEG]))
_SLOPED_TURNS_RAD = np.radians([0, 9.5, -9.5, 24, -24])
_SLOPES_RAD = np.radians([5, 12, 28, -7])  # from the wanted one
_CLIMBS_RAD = np.radians([0, 16])  # from the level, for when the wanted descent is not in view
_PACES = np.array([1.0, 0.7, 0.45, 0.2])
_DODGES_MPS = directions(np.arange(8) * math.tau / 8) * _DODGE_MPS
_SIDEWAYS_COST, _VERTICAL_COST, _CHANGE_COST, _DODGE_COST = 0.35, 0.6, 0.12, 1.5


class Goal(NamedTuple):
    bearing_rad: float
    elevation_rad: float = 0.0
    speed_mps: float = 0.0  # along the path
    reach_m: float = math.inf  # the aircraft will stop or turn there, so no more is judged
    climb_mps: float = 3.0
    descent_mps: float = 3.0
    blind_mps: float = 0.0  # allowed straight towards the goal, although that way has not been seen


class Choice(NamedTuple):
    velocity_mps: Vector
    progress: float  # 1: at the wanted speed, straight towards the goal; 0: none
    visibility: float  # the share of the wanted speed that the best seen direction allows


def choose_velocity(around: Surroundings, goal: Goal, previous_mps: Vector) -> Choice:
    rays = _rays(goal)
    vertical_mps = np.where(rays[:, 2] < 0, goal.climb_mps, goal.descent_mps)
    wanted_mps = np.minimum(goal.speed_mps, vertical_mps / np.maximum(np.abs(rays[:, 2]), 1e-6))
    allowed_mps = _speeds_within_sight(around, rays, goal.reach_m)
    allowed_mps[0] = max(allowed_mps[0], goal.blind_mps)
    allowed_mps = np.minimum(allowed_mps, wanted_mps)
    onwards_mps = (_PACES[:, None, None] * (rays * allowed_mps[:, None])[allowed_mps > 0]).reshape(-1, 3)
    # Going where the camera has not looked is only for getting out of something's way.
    dodges_mps = _DODGES_MPS if around.map.tracked.any_moves else _DODGES_MPS[:0]
    candidates_mps = np.concatenate([onwards_mps, [vector()], dodges_mps])

    scale_mps = max(wanted_mps[0], 1.0)
    towards_mps = candidates_mps @ rays[0]
    aside_mps = candidates_mps - towards_mps[:, None] * rays[0]
    cost = _SIDEWAYS_COST * lengths(aside_mps[:, :2]) + _VERTICAL_COST * np.abs(aside_mps[:, 2]) - towards_mps
    cost = (cost + _CHANGE_COST * lengths(candidates_mps - previous_mps)) / scale_mps
    cost[len(onwards_mps) + 1 :] = _DODGE_COST
    reach_m = math.inf if len(dodges_mps) and not goal.speed_mps else goal.reach_m
    best = _cheapest(around, candidates_mps, cost, reach_m)
    if wanted_mps[0] < 0.05:
        return Choice(candidates_mps[best], 1.0, 1.0)
    sighted_mps = min(wanted_mps[0], _speed_to_stop(around, np.array(around.sight_range_m)).item())
    return Choice(candidates_mps[best], towards_mps[best] / sighted_mps, allowed_mps.max() / sighted_mps)


def brake(around: Surroundings, previous_mps: Vector) -> Vector:
    """Zero, unless a straight stop would end in a known obstacle: then it swerves as it slows."""
    speed_mps, (north_mps, east_mps, _) = around.motion.ground_speed_mps, around.motion.velocity_mps
    if speed_mps < 2.0:
        return vector()
    swerves_mps = np.array([0, 0.15, -0.15, 0.3, -0.3, 0.5, -0.5])[:, None] * vector(-east_mps, north_mps)
    cost = (2 * lengths(swerves_mps) + 0.2 * lengths(swerves_mps - previous_mps)) / speed_mps
    return np.asarray(swerves_mps[_cheapest(around, swerves_mps, cost, math.inf)])


def _rays(goal: Goal) -> Array:
    """The first is the wanted direction. The others go around, over and under."""
    slopes_rad = (goal.elevation_rad + _SLOPES_RAD).clip(-math.pi / 2, math.pi / 2)
    if abs(goal.elevation_rad) > _SLOPES_RAD[0]:
        slopes_rad = np.append(slopes_rad, _CLIMBS_RAD)
    sloped = directions(goal.bearing_rad + _SLOPED_TURNS_RAD, slopes_rad[:, None]).reshape(-1, 3)
    return np.concatenate([directions(goal.bearing_rad + _TURNS_RAD, goal.elevation_rad), sloped])


def _speeds_within_sight(around: Surroundings, rays: Array, reach_m: float) -> Array:
    """Along each ray, the speed from which the aircraft can stop in space that was seen to be free."""
    free = around.map.free_distances(around.motion.position_m, rays, around.sight_range_m, around.now_s)
    # What lies beyond the place where it will stop anyway need not be free.
    recent_mps, remembered_mps = (
        _speed_to_stop(around, free_m + _STOP_SHORT_M * (free_m > reach_m))
        for free_m in (free.recent_m, free.remembered_m)
    )
    slow_mps = np.maximum(np.minimum(remembered_mps, _REMEMBERED_MPS), CREEP_MPS * free.measurable)
    return np.asarray(np.maximum(recent_mps, slow_mps))


def _speed_to_stop(around: Surroundings, free_m: Array) -> Array:
    return around.limits.speed_to_stop_within(free_m - _STOP_SHORT_M)


def _cheapest(around: Surroundings, velocities_mps: Array, cost: Array, reach_m: float) -> int:
    """The velocity whose `cost` and collision cost add up to the least."""
    paths_m, step_s = _paths_m(around, velocities_mps, reach_m)
    total = np.full(len(cost), math.inf)
    # A collision cost is never negative, so what already costs more than the best total cannot win.
    for group in np.split(cost.argsort(), [_JUDGED_FIRST]):
        judged = group[cost[group] <= total.min()]
        if len(judged):
            total[judged] = cost[judged] + collision_cost(around, paths_m[:, judged], step_s)
    return int(total.argmin())


def _paths_m(around: Surroundings, velocities_mps: Array, reach_m: float) -> tuple[Array, float]:
    """Where holding each velocity leads, and the time between two points of a path."""
    motion, limits = around.motion, around.limits
    moving_mps = length(motion.velocity_mps)
    horizon_s = max(limits.stopping_s(max(moving_mps, lengths(velocities_mps).max())) + 0.6, _SHORTEST_HORIZON_S)
    coarse_m = limits.roll_out(motion, velocities_mps, horizon_s / _STEPS, _STEPS)
    # Half steps, so that nothing thin falls between two points of a fast path.
    steps_m = np.repeat(np.diff(coarse_m, axis=0) / 2, 2, axis=0)
    sizes_m = lengths(steps_m)
    left_m = max(reach_m, limits.stopping_m(moving_mps)) - (np.cumsum(sizes_m, axis=0) - sizes_m)
    steps_m *= np.clip(left_m / (sizes_m + 1e-9), 0, 1)[..., None]
    paths_m = np.concatenate([coarse_m[:1], coarse_m[0] + np.cumsum(steps_m, axis=0)])
    return paths_m, horizon_s / _STEPS / 2
