"""A flight against the ground: every leg, a failsafe return from any point, and the radio's line of sight."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from app.maps.mercator import Points
from app.maps.positions import format_distance
from app.maps.terrain.model import why_unknown
from app.mission.calculated import CalculatedItem
from app.mission.checks.curves import curves_of
from app.mission.checks.finding import Finding
from app.mission.estimate import FlightEstimate, Limits
from app.mission.geometry import Plane
from app.mission.plan import Plan
from app.mission.profile import Profile, rays_from
from onboard.dialect import mav
from onboard.geo.frames import GeoPoint
from onboard.mission.altitudes import LARGEST_DATUM_SHIFT_M
from onboard.mission.interpreter import ENDINGS, TAKE_OFFS

LEAST_CLEARANCE_M, COMFORTABLE_CLEARANCE_M = 5.0, 10.0
_LARGEST_DRIFT_M = 5.0
# The model is anchored at home, so near home it is more certain, and a low flight there is no finding.
_FULL_CLEARANCE_FROM_M = 100.0
_ROUNDING_M = 0.05
_CURVE_STEP_M, _MOST_CURVE_STEPS = 10.0, 2000


def unchecked_note(flight: FlightEstimate) -> str | None:
    """It is no finding, but nothing may say that the plan passes while there is one."""
    profile, reason = flight.profile, why_unknown(flight.altitudes.terrain)
    if len(flight.positions) < 2 or (profile is not None and profile.is_known.all()):
        return None
    if profile is None:
        return f"Terrain not checked, because {reason}."
    first = flight.numbers[profile.corners[profile.is_known.argmin()]]
    share = max(1 - profile.is_known.mean(), 0.01)
    return f"Terrain not checked on {share:.0%} of the route, first at item {first}, because {reason}."


def terrain_findings(plan: Plan, flight: FlightEstimate, limits: Limits) -> Iterator[Finding]:
    """Those of the flight as a whole."""
    if abs(difference_m := flight.altitudes.home_above_model_m) > LARGEST_DATUM_SHIFT_M:
        text = (
            f"Home is {abs(difference_m):.0f} m {'above' if difference_m > 0 else 'below'} the ground of the elevation "
            "data. Check home's place and its height above sea level, because every clearance depends on them."
        )
        yield Finding("terrain", None, text, is_error=False)
    if (profile := flight.profile) is not None:
        yield from _curves(plan, flight)
        yield from _returns(plan, flight, profile, limits)
        yield from _lag(flight, limits)
        yield from _drift(plan, flight)
        yield from _radio_shadow(flight, profile)


def _certainty(ranges_m: Points) -> Points:
    return np.minimum(ranges_m / _FULL_CLEARANCE_FROM_M, 1)


def _runs(profile: Profile, faulty: NDArray[np.bool_]) -> list[NDArray[np.intp]]:
    """The faulty rows, with those of neighbouring legs together."""
    rows = np.flatnonzero(faulty)
    return np.split(rows, np.flatnonzero(np.diff(profile.corners[rows]) > 1) + 1) if len(rows) else []


def clearance_findings(plan: Plan, flight: FlightEstimate, limits: Limits) -> Iterator[Finding]:
    """Legs that are too close to the ground, or too far above it."""
    if (profile := flight.profile) is None:
        return

    def finding(rows: NDArray[np.intp], fault: str, is_error: bool = True) -> Finding:
        first, last = flight.numbers[profile.corners[rows[[0, -1]]]].tolist()
        is_return = plan.items[first - 1].command == mav.MAV_CMD_NAV_RETURN_TO_LAUNCH
        subject = "The way home" if is_return else "The leg to it"
        subject = subject if first == last else f"From here to item {last}, the route"
        return Finding("terrain", first, f"{subject} {fault}.", is_error, can_follow=True)

    clearances_m, is_flying = profile.clearances_m, _is_flying(plan, flight)[profile.corners]
    certainty = np.ones(len(clearances_m))
    certainty[profile.is_known] = _certainty(profile.rays_from_home.point_ranges_m)
    too_low = is_flying & (clearances_m + _ROUNDING_M < LEAST_CLEARANCE_M * certainty)
    for rows in _runs(profile, is_flying & (clearances_m + _ROUNDING_M < COMFORTABLE_CLEARANCE_M * certainty)):
        yield finding(rows, _nearness(clearances_m[rows].min()), bool(too_low[rows].any()))
    for rows in _runs(profile, clearances_m - _ROUNDING_M > limits.ceiling_m):
        most_m = math.ceil(clearances_m[rows].max())
        yield finding(rows, f"is up to {most_m} m above the ground, which is over the limit of {limits.ceiling_m:g} m")


def _nearness(clearance_m: float) -> str:
    if clearance_m < 0:
        return f"flies into the ground, which is up to {math.ceil(-clearance_m)} m above the aircraft"
    return f"comes within {clearance_m:.1f} m of the ground"


def _curves(plan: Plan, flight: FlightEstimate) -> Iterator[Finding]:
    """They can reach ground that the straight legs pass by. Above terrain, the autopilot itself keeps the height."""
    plane = Plane(plan.start or GeoPoint(0, 0))
    for curve in curves_of(plan, flight, plane):
        if flight.follows_terrain[curve.corner]:
            continue
        along_m = np.append(0, np.hypot(*np.diff(curve.points, axis=0).T).cumsum())
        at_m = np.linspace(0, along_m[-1], min(int(along_m[-1] / _CURVE_STEP_M) + 2, _MOST_CURVE_STEPS))
        points = np.column_stack([np.interp(at_m, along_m, each) for each in curve.points.T])
        start_m, end_m = flight.heights_m[[curve.corner - (not curve.is_circle), curve.corner]].tolist()
        clearances_m = np.linspace(start_m, end_m, len(at_m)) - flight.altitudes.ground_m(plane.to_geo(points))
        certainty = _certainty(np.hypot(*points.T))
        if (is_near := clearances_m + _ROUNDING_M < COMFORTABLE_CLEARANCE_M * certainty).any():
            is_error = bool((clearances_m + _ROUNDING_M < LEAST_CLEARANCE_M * certainty).any())
            text = f"{curve.subject} {_nearness(clearances_m[is_near].min())}."
            yield Finding("terrain", curve.number, text, is_error)


def _is_flying(plan: Plan, flight: FlightEstimate) -> NDArray[np.bool_]:
    """For each corner: the leg to it is not the vertical part of a take-off or a landing."""
    is_flying = np.ones(len(flight.numbers), bool)
    for corner in (np.flatnonzero(np.diff(flight.distances_m) == 0) + 1).tolist():
        is_flying[corner] = corner > 1 and plan.items[flight.numbers[corner] - 1].command not in (*TAKE_OFFS, *ENDINGS)
    return is_flying


def _returns(plan: Plan, flight: FlightEstimate, profile: Profile, limits: Limits) -> Iterator[Finding]:
    """A failsafe climbs to the return height, and then flies level and straight, to home or a rally point."""
    rows = np.flatnonzero(profile.is_known)
    highest_m, lowest_m, return_m, cone_m = (np.full(len(rows), math.nan) for _ in range(4))
    rally = [point for point in plan.rally if point.position]
    choices = _return_places(profile, [point[6:8] for point in rally], limits)
    for choice, rally_m in enumerate([0.0, *flight.altitudes.above_home_m(rally)]):
        if not (chosen := choices == choice).any():
            continue
        place = rally[choice - 1].position if choice else None
        rays = rays_from(place, profile.positions[rows], flight.altitudes) if place else profile.rays_from_home
        highest_m[chosen] = rays.highest(rays.ground_m + LEAST_CLEARANCE_M * _certainty(rays.ranges_m))[chosen]
        lowest_m[chosen] = -rays.highest(-rays.ground_m)[chosen]
        above_m = rally_m + limits.return_height_m if limits.rally.height_is_ground else rally_m
        return_m[chosen] = min(max(above_m, limits.return_height_m), limits.fence.ceiling_m)
        cone_m[chosen] = limits.return_slope * np.maximum(rays.point_ranges_m[chosen], 1)
    # Where the leg itself is too low or too high, it has a finding of its own.
    clearances_m, flown_m = profile.clearances_m[rows], np.maximum(profile.heights_m[rows], return_m)
    too_low = flown_m + _ROUNDING_M < highest_m
    if (hits := too_low & (clearances_m >= LEAST_CLEARANCE_M)).any():
        text = (
            f"A failsafe return from here would come within {LEAST_CLEARANCE_M:g} m of the ground, or hit it. "
            f"Raise the aircraft's return height from {limits.return_height_m:g} m to "
            f"{math.ceil(highest_m[too_low].max() - LEAST_CLEARANCE_M + COMFORTABLE_CLEARANCE_M)} m, "
            "or take off from higher ground."
        )
        yield Finding("terrain", int(flight.numbers[profile.corners[rows[hits.argmax()]]]), text)
    in_cone = ~too_low & (np.maximum(profile.heights_m[rows], cone_m) + _ROUNDING_M < highest_m)
    if (hits := in_cone & (clearances_m >= LEAST_CLEARANCE_M)).any():
        text = (
            "A failsafe return from here is so short that it would stay below the return height, and come within "
            f"{LEAST_CLEARANCE_M:g} m of the ground. Set RTL_CONE_SLOPE to 0."
        )
        yield Finding("terrain", int(flight.numbers[profile.corners[rows[hits.argmax()]]]), text)
    if (over := (clearances_m <= limits.ceiling_m) & (flown_m - lowest_m - _ROUNDING_M > limits.ceiling_m)).any():
        text = (
            f"A failsafe return from here would fly up to {math.ceil((flown_m - lowest_m)[over].max())} m above the "
            f"ground, which is over the limit of {limits.ceiling_m:g} m."
        )
        yield Finding("terrain", int(flight.numbers[profile.corners[rows[over.argmax()]]]), text, is_error=False)


def _return_places(profile: Profile, rally: list[tuple[float, float]], limits: Limits) -> NDArray[np.intp]:
    """For each known row: 0 for home, or the rally point that the autopilot would choose, counted from 1."""
    nearest_m = profile.rays_from_home.point_ranges_m
    choices = np.zeros(len(nearest_m), np.intp)
    if rally and profile.altitudes.home:
        plane = Plane(profile.altitudes.home)
        points = plane.to_xy(profile.positions[profile.is_known])
        nearest_m = nearest_m if limits.rally.includes_home else np.full(len(points), math.inf)
        for choice, place in enumerate(plane.to_xy(rally), 1):
            ranges_m = np.hypot(*(points - place).T)
            nearer = (ranges_m < nearest_m) & (ranges_m <= limits.rally.reach_m)
            choices[nearer], nearest_m = choice, np.where(nearer, ranges_m, nearest_m)
    return choices


def _lag(flight: FlightEstimate, limits: Limits) -> Iterator[Finding]:
    highest_mps = flight.highest_speeds_mps(limits)
    if not limits.is_steered and (too_fast := flight.speeds_mps > highest_mps).any():
        text = (
            "The ground is too steep for the autopilot to follow at this speed, so the height can be wrong by "
            f"over 5 m. Fly at {highest_mps[too_fast].min():g} m/s or less, or choose heights that follow terrain."
        )
        yield Finding("terrain", int(flight.numbers[too_fast.argmax()]), text, is_error=False, can_follow=True)


def _drift(plan: Plan, flight: FlightEstimate) -> Iterator[Finding]:
    """The heights were calculated from other elevation data, or for another home."""
    calculated = {
        number: item
        for number, item in enumerate(plan.items, 1)
        if isinstance(item, CalculatedItem) and item.is_destination and item.lat_deg
    }
    table = np.array([(*item[6:9], item.above_ground_m) for item in calculated.values()]).reshape(-1, 4)
    above_m = table[:, 2] - flight.altitudes.home_amsl_m - flight.altitudes.ground_m(table[:, :2])
    if (drifted := abs(above_m - table[:, 3]) > _LARGEST_DRIFT_M).any():
        first = int(drifted.argmax())
        text = (
            f"The height was calculated to be {table[first, 3]:g} m above the ground, "
            f"but with this home and this elevation data it is {above_m[first]:.0f} m."
        )
        yield Finding("terrain", list(calculated)[first], text, is_error=False, can_follow=True)


def _radio_shadow(flight: FlightEstimate, profile: Profile) -> Iterator[Finding]:
    hidden = profile.is_hidden
    if length_m := float(np.diff(profile.distances_m)[hidden[1:] & hidden[:-1]].sum()):
        text = (
            f"The ground hides the aircraft from a radio at home for {format_distance(length_m)} of the route, "
            "first on this leg. The kill may not reach it there."
        )
        yield Finding("radio", int(flight.numbers[profile.corners[hidden.argmax()]]), text, is_error=False)
