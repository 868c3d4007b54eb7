"""Adds the waypoints that take a leg around exclusion zones and known obstacles, inside the inclusion zones."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from app.maps.mercator import Points
from app.mission.checks.findings import check
from app.mission.checks.obstacles import KnownObstacle
from app.mission.editing import edits
from app.mission.estimate import Limits, estimate
from app.mission.geometry import Plane
from app.mission.patterns.shapes import Survey
from app.mission.patterns.shortest_path import PathFinder
from app.mission.plan import Pattern, Plan
from app.mission.zone_shapes import shape_of
from onboard.autopilots.base import MissionRules
from onboard.dialect import mav
from onboard.errors import EmberwingError
from onboard.link.missions.items import MissionItem, waypoint
from onboard.mission.interpreter import ENDINGS, TAKE_OFFS

MARGIN_M = 5.0
# Few corners, so that going around a circle adds few waypoints.
_CORNERS_A_QUARTER = 4


class Routed(NamedTuple):
    plan: Plan
    failures: list[str]


class _Airspace:
    def __init__(self, plan: Plan, obstacles: Sequence[KnownObstacle], plane: Plane, points: Points) -> None:
        self._inclusions = [shape_of(zone, plane) for zone in plan.zones if zone.inclusion]
        self._circles = [(zone.points[0], zone.radius_m) for zone in plan.zones if zone.radius_m and not zone.inclusion]
        self._circles += [(obstacle.position, obstacle.radius_m) for obstacle in obstacles]
        self._polygons = [shape_of(zone, plane) for zone in plan.zones if not zone.radius_m and not zone.inclusion]
        self._plane, self._points = plane, points
        self.finder = cache(self._finder)

    def blocked(self, margin_m: float, corners_a_quarter: int = _CORNERS_A_QUARTER) -> BaseGeometry:
        centres = shapely.points(self._plane.to_xy([centre for centre, _ in self._circles]))
        radii_m = np.array([radius_m + margin_m for _, radius_m in self._circles]) / math.cos(
            math.pi / 4 / corners_a_quarter
        )
        grown = [polygon.buffer(margin_m, join_style="mitre", mitre_limit=2) for polygon in self._polygons]
        return shapely.union_all([*shapely.buffer(centres, radii_m, quad_segs=corners_a_quarter), *grown])

    def _finder(self, margin_m: float, corners_a_quarter: int) -> PathFinder:
        blocked = self.blocked(margin_m, corners_a_quarter)
        bounds = shapely.envelope(shapely.union(blocked, shapely.MultiPoint(self._points))).buffer(
            1000, join_style="mitre"
        )
        inside = shapely.intersection_all(
            [each.buffer(-margin_m, join_style="mitre") for each in self._inclusions] or [bounds]
        )
        allowed = shapely.difference(inside, blocked)
        return PathFinder(allowed, allowed.buffer(-0.1, join_style="mitre"))

    def is_clear(self, starts: Points, ends: Points) -> list[bool]:
        return list(self.finder(0, 32).is_clear(starts, ends).tolist())

    def bends(self, start: Points, end: Points, margin_m: float) -> Points | None:
        """The margin is given up, step by step, where an end of the leg or a gap leaves no room for it."""
        for attempt in ((margin_m, _CORNERS_A_QUARTER), (margin_m, 16), (margin_m / 3, 16), (0, 32)):
            finder = self.finder(*attempt)
            if finder.allows(start) and finder.allows(end) and (bends := finder.bends(start, end)) is not None:
                return bends
        return None


def route(
    plan: Plan,
    obstacles: Sequence[KnownObstacle] = (),
    number: int | None = None,
    margin_m: float = MARGIN_M,
    rules: MissionRules | None = None,
) -> Routed:
    """Routes the leg to item `number`, or every leg that needs it. A survey gets holes instead, and stays editable."""
    if plan.start is None:
        return Routed(plan, [])
    plane, limits = Plane(plan.start), Limits(rules=rules or MissionRules())
    airspace = _Airspace(plan, obstacles, plane, plane.to_xy(estimate(plan, limits).positions))
    failures: list[str] = []
    holed = _with_survey_holes(plan, airspace, plane, number, margin_m, failures)
    if holed is not plan and number is not None:
        return Routed(holed, failures)
    plan = holed
    flight = estimate(plan, limits)
    points, numbers = plane.to_xy(flight.positions), flight.numbers.tolist()
    additions: dict[int, list[MissionItem]] = {}
    for leg, clear in enumerate(airspace.is_clear(points[:-1], points[1:])):
        before, after = numbers[leg], numbers[leg + 1]
        if clear or after in additions or number not in (None, after) or (points[leg] == points[leg + 1]).all():
            continue
        if before > after or any(item.is_destination for item in plan.items[before : after - 1]):
            failures.append(f"Item {after}: the leg comes from a jump. Add waypoints before the jump yourself.")
        elif (bends := airspace.bends(points[leg], points[leg + 1], margin_m)) is None:
            failures.append(f"Item {after}: there is no way around. An end of the leg is inside a zone, or is cut off.")
        else:
            path = np.vstack([points[leg], bends, points[leg + 1]])
            earlier = (plan.items[index] for index in reversed(range(after - 1)))
            flown = next((item for item in earlier if item.is_destination and item.command not in ENDINGS), None)
            additions[after] = _detour(plane, path, flown, plan.items[after - 1])
    plan = edits.with_items_before(plan, additions) if additions else plan
    if number is None or not additions:
        # A curve can cross where its straight leg does not.
        failures = failures or [
            f"{finding} Move it yourself." for finding in check(plan, limits, obstacles) if finding.can_route
        ]
    return Routed(plan, list(dict.fromkeys(failures)))


def _detour(plane: Plane, path: Points, before: MissionItem | None, after: MissionItem) -> list[MissionItem]:
    """The height changes along the detour as it did along the leg."""
    ends = [item for item in (before, after) if item and item.command not in (*ENDINGS, *TAKE_OFFS) and item.alt_m != 0]
    ends = ends or [before or after._replace(frame=mav.MAV_FRAME_GLOBAL_RELATIVE_ALT, alt_m=edits.DEFAULT_HEIGHT_M)]
    last = ends[-1]
    first = before if before and before.altitude_frame == last.altitude_frame and before.alt_m != 0 else last
    along_m = np.cumsum(np.hypot(*np.diff(path, axis=0).T))
    heights_m = np.interp(along_m[:-1], [0, along_m[-1]], [first.alt_m, last.alt_m]).round(1).tolist()
    positions = plane.to_geo(path[1:-1])
    return [waypoint(*each)._replace(frame=last.frame) for each in zip(positions, heights_m, strict=True)]


def _with_survey_holes(
    plan: Plan, airspace: _Airspace, plane: Plane, number: int | None, margin_m: float, failures: list[str]
) -> Plan:
    changes = {}
    for index, entry in enumerate(plan.entries):
        if not isinstance(entry, Pattern) or not isinstance(survey := entry.design, Survey):
            continue
        if number is not None and not plan.first_numbers[index] < number < plan.first_numbers[index + 1]:
            continue
        path = plane.to_xy([item[6:8] for item in entry.items if item.is_destination])
        if len(path) < 2 or not airspace.blocked(0, 32).intersects(shapely.LineString(path)):
            continue
        try:
            area = plane.polygon(survey.points, survey.holes)
            holes = [
                tuple(plane.to_geo(shapely.get_coordinates(part.exterior)[:-1]))
                for part in shapely.get_parts(airspace.blocked(margin_m))
                if part.intersects(area)
            ]
            changes[index] = Pattern.generate(replace(survey, holes=(*survey.holes, *holes)))
        except EmberwingError as error:
            failures.append(f"Item {plan.first_numbers[index]}: {error}")
    return edits.replaced(plan, changes) if changes else plan
