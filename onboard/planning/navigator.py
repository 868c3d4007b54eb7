"""Flies one leg: where to aim, how fast, when to take a detour, and where the camera points."""

from __future__ import annotations

import math
from dataclasses import replace
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from onboard.geo.frames import wrap_rad
from onboard.geo.vectors import Vector, at_height, bearing_of, clamp, directions, length, level_length, vector
from onboard.planning.detour import find_detour
from onboard.planning.headway import Headway
from onboard.planning.landing import LandingPlace
from onboard.planning.leg import ARRIVAL_M, FINAL_HEIGHT_M, Leg
from onboard.planning.motion import AccelerationLimits, Motion
from onboard.planning.planner import Choice, Goal, choose_velocity
from onboard.planning.retreat import Retreat
from onboard.planning.steep_paths import Zigzag
from onboard.planning.surroundings import Surroundings

BLIND_DESCENT_MPS, BLIND_CLIMB_MPS = 1.0, 2.0
BLIND_LANDING_M = 7.0  # above the ground
_SPEED_UP_MPS2 = 4.0
_GENTLE_BELOW_MPS, _GENTLE_MPS2 = 1.0, 1.5
_SLOW_DOWN_SHARE = 0.45  # of the full braking, when there is no hurry
_LOOK_ASIDE_RAD, _TURN_FIRST_RAD = math.radians(22), math.radians(45)
_TURN_RAD_PER_S, _SCAN_RAD_PER_S = 1.0, 0.5  # any faster blurs the picture
_DETOUR_MPS = 5.0
_STALL_S, _DETOUR_EVERY_S = 0.5, 0.5
_OPEN_M, _OPEN_S = 18.0, 3.0
_OVER_M, _JUST_ABOVE_M = 8.0, 4.0
_BESIDE_M = 7.0  # a waypoint that something stands on is reached from this near
_BURNING_M = 50.0  # a waypoint in a fire or its smoke is reached from their edge, if that is this near
_ROUGH_FROM_M = 10.0
_SEARCHES_TO_AGREE = 3
_UNSEEN_S = 1.5
_BLANK_SHARE = 0.25  # of the picture
_ASIDE_AFTER_S, _ASIDE_S, _ASIDE_M, _ASIDE_RAD = 4.0, 9.0, 10.0, math.radians(110)


class Setpoint(NamedTuple):
    velocity_mps: Vector = vector()
    yaw_rad: float | None = None  # None: keep the heading


class Hindrance(Enum):
    NONE = auto()
    POOR_VISIBILITY = auto()
    NO_WAY = auto()
    LANDING_PLACE_BLOCKED = auto()


class Navigator:
    def __init__(self) -> None:
        self._last = Setpoint()
        self._last_s = -math.inf
        self._retreat = Retreat()
        self.begin_leg()

    def begin_leg(self) -> None:
        self.hindrance = Hindrance.NONE
        self._no_way = False
        self._stalled_s = self._unseen_s = self._blank_s = 0.0
        self._detour_m: Vector | None = None
        self._detour_s = self._aside_s = -math.inf
        self._contrary_searches = 0
        self._headway, self._zigzag = Headway(), Zigzag()
        self._landing = LandingPlace()
        self._retreat.cancel()

    def has_arrived(self, around: Surroundings, leg: Leg) -> bool:
        motion = around.motion
        if leg.lands:
            return self._landing.ground_m is not None and self._landing.descent(leg).is_reached(motion)
        if leg.is_reached(motion):
            return True
        end_m, here_m = around.map.fire_clearance_m(np.array([leg.end_m, motion.position_m]))
        if end_m < ARRIVAL_M and here_m < _BESIDE_M and length(leg.end_m - motion.position_m) < _BURNING_M - end_m:
            return True
        left_m = leg.end_m - motion.position_m
        is_beside = length(left_m) < _BESIDE_M or (level_length(left_m) < ARRIVAL_M and left_m[2] > 0)
        in_the_way = self._stalled_s > _STALL_S or self._detour_m is not None or self._no_way
        if not (is_beside and in_the_way and leg.is_settled(motion)):
            return False
        line_m = np.linspace(motion.position_m, leg.end_m, 12)[-4 if length(left_m) < _BESIDE_M else 0 :]
        return bool(around.map.clearances_m(line_m, around.now_s).min() < ARRIVAL_M)

    def steer(self, around: Surroundings, leg: Leg) -> Setpoint:
        motion, elapsed_s = around.motion, max(around.now_s - self._last_s, 0.0)
        if elapsed_s > 0.5:
            elapsed_s, self._last, self._headway = 0.05, Setpoint(motion.velocity_mps, motion.yaw_rad), Headway()
        cannot_land = waits_to_land = False
        if leg.lands:
            if self._landing.review(around, leg.end_m, elapsed_s, self._no_way):
                self._no_way, self._detour_m, self._headway, self._zigzag = False, None, Headway(), Zigzag()
            landing_leg = self._landing.leg(leg)
            cannot_land, waits_to_land, leg = self._landing.ground_m is None, landing_leg is None, landing_leg or leg
        if not self._steps_aside(around, leg):
            self._review_detour(around, leg, excused=waits_to_land)

        last_yaw_rad = motion.yaw_rad if self._last.yaw_rad is None else self._last.yaw_rad
        back_mps = self._retreat.velocity_mps(around, waits=self._no_way or self._unseen_s > _UNSEEN_S)
        if back_mps is not None:
            velocity_mps, yaw_rad = self._smoothed(back_mps, motion, elapsed_s), last_yaw_rad
        elif self._no_way or waits_to_land:
            # Looking around may show a way, or another place to land.
            velocity_mps = choose_velocity(around, Goal(motion.yaw_rad), self._last.velocity_mps).velocity_mps
            yaw_rad = last_yaw_rad + (motion.ground_speed_mps < 1.0) * _SCAN_RAD_PER_S * elapsed_s
        else:
            velocity_mps, wanted_rad = self._follow(around, leg, elapsed_s)
            yaw_rad = last_yaw_rad if wanted_rad is None else wanted_rad
        self.hindrance = self._hindrance(cannot_land)
        yaw_rad = wrap_rad(last_yaw_rad + _turn_rad(last_yaw_rad, yaw_rad, _TURN_RAD_PER_S * elapsed_s))
        self._last, self._last_s = Setpoint(velocity_mps, yaw_rad), around.now_s
        return self._last

    def _hindrance(self, cannot_land: bool) -> Hindrance:
        if cannot_land:
            return Hindrance.LANDING_PLACE_BLOCKED
        if self._no_way:
            return Hindrance.NO_WAY
        return Hindrance.POOR_VISIBILITY if max(self._unseen_s, self._blank_s) > _UNSEEN_S else Hindrance.NONE

    @property
    def lands_elsewhere(self) -> bool:
        return self._landing.other_place_m is not None

    def _follow(self, around: Surroundings, leg: Leg, elapsed_s: float) -> tuple[Vector, float | None]:
        """The velocity, and the heading if it should change."""
        motion = around.motion
        goal, travels = self._goal(around, leg)
        turning = travels and abs(wrap_rad(goal.bearing_rad - motion.yaw_rad)) > _TURN_FIRST_RAD
        if turning and motion.ground_speed_mps < 3.0:
            goal = goal._replace(speed_mps=0.0)
        choice = choose_velocity(around, goal, self._last.velocity_mps)
        if not turning:
            self._count_trouble(around, choice, leg, elapsed_s)

        velocity_mps = self._smoothed(choice.velocity_mps, motion, elapsed_s) if goal.speed_mps else choice.velocity_mps
        if not travels:
            return velocity_mps, leg.yaw_rad
        yaw_rad = bearing_of(velocity_mps) if goal.speed_mps and level_length(velocity_mps) > 0.3 else goal.bearing_rad
        # Look between where it is going and where it wants to go, which keeps both in the picture.
        yaw_rad += _turn_rad(yaw_rad, goal.bearing_rad, 2 * _LOOK_ASIDE_RAD) / 2
        if motion.ground_speed_mps > 3.0:
            track_rad = bearing_of(motion.velocity_mps)
            yaw_rad = track_rad + _turn_rad(track_rad, yaw_rad, _LOOK_ASIDE_RAD)
        return velocity_mps, yaw_rad

    def _smoothed(self, velocity_mps: Vector, motion: Motion, elapsed_s: float) -> Vector:
        """Leaning hard turns the camera away from the path. Only braking and swerving at speed are worth that."""
        last_mps, speed_mps = self._last.velocity_mps, length(velocity_mps)
        if max(speed_mps, length(last_mps)) <= _GENTLE_BELOW_MPS:
            change_mps = velocity_mps - last_mps
            return np.asarray(last_mps + change_mps * min(_GENTLE_MPS2 * elapsed_s / (length(change_mps) + 1e-9), 1))
        ramp_mps = max(length(last_mps), length(motion.velocity_mps)) + _SPEED_UP_MPS2 * elapsed_s
        return np.asarray(velocity_mps * min(ramp_mps / (speed_mps + 1e-9), 1.0))

    def _goal(self, around: Surroundings, leg: Leg) -> tuple[Goal, bool]:
        """What to ask of the planner, and whether that is travel which the camera must face."""
        motion, position_m = around.motion, around.motion.position_m
        left_m = leg.end_m - position_m
        overhead = level_length(left_m) < ARRIVAL_M and not leg.end_speed_mps and self._detour_m is None
        blind_mps = _blind_mps(leg, -left_m[2]) if overhead else 0.0
        target_m = leg.end_m if self._detour_m is None else self._detour_m
        aim_m = None if blind_mps else self._zigzag.aim_m(around, target_m, self._stalled_s > 2 * _STALL_S)
        if aim_m is not None and self._stalled_s > 2 * _STALL_S:
            self._stalled_s = 0.0
        if aim_m is None and self._detour_m is None:
            aim_m = leg.point_ahead_m(position_m, max(8.0, 3.0 * length(motion.velocity_mps)))
            # On a steep leg, only the straight way to its end was checked for being in view.
            aim_m = leg.end_m if abs(left_m[2]) > 0.2 * level_length(left_m) else aim_m
            if aim_m[2] > position_m[2] + 1 and level_length(left_m) > _OVER_M and _is_just_above_something(around):
                aim_m = at_height(aim_m, motion.height_m)
            gentle = _gentle(around)
            reach_m = length(left_m) + gentle.stopping_m(leg.end_speed_mps)
            speed_mps = min(leg.speed_mps, float(gentle.speed_to_stop_within(np.array(reach_m))))
            speed_mps = max(speed_mps, min(leg.climb_mps, reach_m)) if overhead else speed_mps
        else:
            aim_m = target_m if aim_m is None else aim_m
            reach_m = length(aim_m - position_m)
            speed_mps = min(leg.speed_mps, _DETOUR_MPS, 1.0 + 0.4 * reach_m)
        offset_m = aim_m - position_m
        travels = level_length(offset_m) >= ARRIVAL_M or bool(leg.end_speed_mps) or self._detour_m is not None
        if not travels:
            # Holding a spot takes small moves in every direction; turning to face each would never end.
            speed_mps = min(speed_mps, 0.7 * reach_m)
        elevation_rad = math.atan2(-offset_m[2], level_length(offset_m))
        limits = leg.climb_mps, leg.descent_mps, blind_mps
        return Goal(bearing_of(offset_m), elevation_rad, speed_mps, reach_m, *limits), travels

    def _count_trouble(self, around: Surroundings, choice: Choice, leg: Leg, elapsed_s: float) -> None:
        slow = choice.progress < 0.45
        obstructed = slow and not around.is_open(self._line_ahead_m(around, leg))
        at_rest = choice.progress < 0.05 and self._zigzag.is_outbound
        self._stalled_s = self._stalled_s + elapsed_s if obstructed or at_rest else 0.0
        # An obstacle, too, hides what is behind it, but it leaves some direction in view.
        unseen = choice.visibility < (0.05 if obstructed else 0.45)
        self._unseen_s = self._unseen_s + elapsed_s if unseen else 0.0
        # Glare is flown around like a wall, with some direction always in view. The operator should know why.
        is_hindered = (slow or self._detour_m is not None) and around.map.blank_share > _BLANK_SHARE
        self._blank_s = clamp(self._blank_s + (elapsed_s if is_hindered else -elapsed_s), 0.0, 3 * _UNSEEN_S)

    def _line_ahead_m(self, around: Surroundings, leg: Leg) -> Vector:
        ahead_m = _OPEN_M + _OPEN_S * around.motion.ground_speed_mps
        return replace(leg, end_speed_mps=0.0).point_ahead_m(around.motion.position_m, ahead_m)

    def _steps_aside(self, around: Surroundings, leg: Leg) -> bool:
        """A plain wall that fills the picture has no range. From aside and further back, its edges and foot show."""
        now_s, position_m, newest = around.now_s, around.motion.position_m, around.map.newest
        if self._unseen_s > _ASIDE_AFTER_S and now_s - self._aside_s > 2 * _ASIDE_S and newest and newest.blank.any():
            around.map.assume_wall()
            left, right = (half.sum() for half in np.hsplit(newest.blank, 2))
            bearing_rad = bearing_of(leg.end_m - position_m) + (_ASIDE_RAD if right <= left else -_ASIDE_RAD)
            self._detour_m, self._aside_s = position_m + directions(bearing_rad) * _ASIDE_M, now_s
        is_on_its_way = self._detour_m is not None and level_length(self._detour_m - position_m) > ARRIVAL_M
        return now_s - self._aside_s < _ASIDE_S and is_on_its_way

    def _review_detour(self, around: Surroundings, leg: Leg, excused: bool) -> None:
        now_s, motion = around.now_s, around.motion
        excused = excused or leg.is_reached(motion) or self._unseen_s > _UNSEEN_S
        futile = self._headway.is_futile(now_s, motion, leg, excused)
        detouring = self._no_way or self._detour_m is not None
        # A slow roll-out is short, so a slow flight plans its way as soon as the line ahead is closed.
        in_trouble = self._stalled_s > _STALL_S or (leg.speed_mps <= _DETOUR_MPS and not leg.takes_off)
        if not (detouring or futile or (in_trouble and not self._zigzag.is_outbound)):
            return
        if now_s - self._detour_s < _DETOUR_EVERY_S * (2 if self._no_way else 1):
            return
        self._detour_s = now_s
        if futile:
            self._no_way = True
        elif around.is_open(self._line_ahead_m(around, leg)):
            self._no_way, self._detour_m, self._stalled_s, self._contrary_searches = False, None, 0.0, 0
        else:
            self._detour_m = _way_towards(around, leg)
            # One flicker in the map is no reason to give up, or to set off again.
            self._contrary_searches = self._contrary_searches + 1 if (self._detour_m is None) != self._no_way else 0
            if self._contrary_searches >= _SEARCHES_TO_AGREE:
                self._no_way, self._contrary_searches = not self._no_way, 0


def _way_towards(around: Surroundings, leg: Leg) -> Vector | None:
    """The next point of a detour to the leg's end or, failing that, to somewhere near it."""
    aims = [(leg.end_m, ARRIVAL_M)]
    if not leg.lands:
        aims.append((leg.end_m, _BESIDE_M - 1))
        # From far off or high above, the ground is measured so roughly that it can seem to bury a low waypoint.
        aims.append((leg.end_m - vector(down=_JUST_ABOVE_M), ARRIVAL_M))
        drop_m = leg.end_m[2] - around.motion.position_m[2]
        if drop_m > _ROUGH_FROM_M:
            aims.append((leg.end_m - vector(down=drop_m / 2), _BESIDE_M - 1))
    ways = (find_detour(around, leg.start_m, aim_m, arrival_m) for aim_m, arrival_m in aims)
    return next((way for way in ways if way is not None), None)


def _is_just_above_something(around: Surroundings) -> bool:
    """Its far side was hidden and is now below the picture, so it may reach further than the map shows."""
    below_m = around.map.occupied.around(around.motion.position_m, _OVER_M)[:, 2] - around.motion.position_m[2]
    return bool(((below_m > 0) & (below_m < _JUST_ABOVE_M)).sum() >= 3)


def _blind_mps(leg: Leg, rise_m: float) -> float:
    """The speed at which the aircraft may climb or descend on the spot without having seen the way."""
    if leg.takes_off and rise_m > 0:
        return BLIND_CLIMB_MPS
    blind_m = BLIND_LANDING_M - FINAL_HEIGHT_M if leg.lands else ARRIVAL_M
    return BLIND_DESCENT_MPS if abs(rise_m) < blind_m else 0.0


def _gentle(around: Surroundings) -> AccelerationLimits:
    accel_mps2 = around.limits.accel_mps2 * _SLOW_DOWN_SHARE
    return AccelerationLimits(accel_mps2, accel_mps2 / (around.limits.lag_s + 0.4))


def _turn_rad(from_rad: float, to_rad: float, most_rad: float) -> float:
    return clamp(wrap_rad(to_rad - from_rad), -most_rad, most_rad)
