"""Terrain following with plain waypoints, which every autopilot flies as straight lines."""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from app.maps.mercator import Points
from app.maps.terrain.model import why_unknown
from app.mission.actions import sets_level_speed, speed
from app.mission.calculated import CALCULATED, CalculatedItem, height_and_frame, plain, with_height
from app.mission.editing import edits
from app.mission.estimate import Limits, estimate
from app.mission.geometry import Plane
from app.mission.patterns.shapes import Photographed
from app.mission.patterns.structure import Structure
from app.mission.plan import Entry, Pattern, Plan, home_item, items_in
from onboard.dialect import mav
from onboard.errors import EmberwingError
from onboard.geo.frames import GeoPoint, distance_m
from onboard.geo.terrain import FOLLOWING_TOLERANCE_M, fewest_corners, sample_legs
from onboard.link.missions.items import MissionItem, waypoint
from onboard.mission.altitudes import ABOVE_SEA, ABOVE_TERRAIN, Altitudes, is_above_terrain
from onboard.mission.interpreter import ENDINGS, TAKE_OFFS, is_flown

_STEP_M = 5.0
_LONGEST_M = 5e6
_LEAST_TOLERANCE_SHARE = 0.2  # of the height: a low flight keeps closer to it
_SPEED_STEP = 0.7  # few different speeds need few changes of speed


class _Followed(NamedTuple):
    before: dict[int, list[MissionItem]]
    """What to insert before an item, by its index."""
    ends: dict[int, CalculatedItem]
    """The items themselves, with their calculated heights."""
    after: list[MissionItem]


class _Approach(NamedTuple):
    """What the items before an entry have left in force."""

    number: int
    last_flown: MissionItem | None
    position: GeoPoint | None
    speed_mps: float


def recalculated(plan: Plan, limits: Limits) -> Plan:
    """Calculates the heights of the patterns and items that follow terrain, and that are new or have been changed."""
    waiting = [place for place, entry in enumerate(plan.entries) if _is_waiting(entry)]
    if not waiting:
        return plan
    plan, altitudes = _with_home(plan, limits)
    changes: dict[int, Entry] = {}
    approaches = _approaches(plan, altitudes, limits)
    for place in waiting:
        entry, approach = plan.entries[place], approaches[place]
        if isinstance(entry, Pattern):
            before, ends, after = _follow(entry.items, altitudes, limits, approach.speed_mps)
            items = (
                new for index, item in enumerate(entry.items) for new in (*before.get(index, ()), ends.get(index, item))
            )
            changes[place] = replace(entry, items=(*items, *after))
        else:
            [ground_m] = _known_ground_m(np.array([entry.position or approach.position]), altitudes).tolist()
            changes[place] = _calculated(entry, ground_m + altitudes.home_amsl_m)
    return edits.replaced(plan, changes)


def follow_terrain(plan: Plan, limits: Limits, numbers: Collection[int] | None = None) -> Plan:
    """Makes the legs to these items follow the ground, or all legs. Their heights become heights above terrain."""
    places = range(len(plan.entries)) if numbers is None else sorted({plan.entry_index(each) for each in numbers})
    plan, altitudes = _with_home(plan, limits)
    changes = {place: _above_ground(plan.entries[place], altitudes) for place in places}
    plan = recalculated(edits.replaced(plan, changes), limits)
    additions: dict[int, list[MissionItem]] = defaultdict(list)
    approaches = _approaches(plan, altitudes, limits)
    for place in places:
        before, after = _followed_leg(plan.entries[place], approaches[place], altitudes, limits)
        additions[place] += before
        additions[place + 1] += after
    return edits.inserted_at_each(plan, additions)


def slowed_for_slopes(plan: Plan, earlier: Plan, limits: Limits) -> Plan:
    """A survey above terrain that has been changed, and has no speed set, gets one that the autopilot can follow at."""
    designs = {
        place: entry.design
        for place, entry in enumerate(plan.entries)
        if isinstance(entry, Pattern)
        and isinstance(entry.design, Photographed)
        and (entry.design.frame, entry.design.speed_mps) == (ABOVE_TERRAIN, 0)
        and entry not in earlier.entries
    }
    if not designs:
        return plan
    flight, changes = estimate(plan, limits), {}
    highest_mps = flight.highest_speeds_mps(limits)
    for place, design in designs.items():
        inside = np.isin(flight.numbers, range(*plan.first_numbers[place : place + 2]))
        if (too_fast := inside & (flight.speeds_mps > highest_mps)).any():
            changes[place] = Pattern.generate(replace(design, speed_mps=float(highest_mps[too_fast].min())))
    return edits.replaced(plan, changes)


def with_home_on_ground(plan: Plan, earlier: Plan, limits: Limits) -> Plan:
    """A home that has been moved must not keep the height of its old place."""
    home, old = plan.home, earlier.home
    if home is None or old is None or home.position == old.position or home.alt_m != old.alt_m:
        return plan
    ground_m = Altitudes(math.nan, home.position, limits.terrain).home_amsl_m
    return plan if math.isnan(ground_m) else replace(plan, home=home._replace(alt_m=round(ground_m, 2)))


def _is_waiting(entry: Entry) -> bool:
    if isinstance(entry, Pattern):
        return bool(entry.design and entry.design.frame == CALCULATED) and any(map(is_above_terrain, entry.items))
    return isinstance(entry, CalculatedItem) and not entry.is_calculated


def _moves(item: MissionItem) -> bool:
    return item.is_destination and item.has_position and item.command not in TAKE_OFFS


def _with_home(plan: Plan, limits: Limits) -> tuple[Plan, Altitudes]:
    """Heights above sea level mean nothing to a later check unless the plan says how high home is."""
    altitudes = plan.altitudes(limits.terrain)
    if altitudes.home is not None and math.isnan(plan.home_amsl_m):
        _known_ground_m(np.array([altitudes.home]), altitudes)
        plan = replace(plan, home=home_item(altitudes.home, round(altitudes.home_amsl_m, 2)))
    return plan, altitudes


def _known_ground_m(positions: Points, altitudes: Altitudes) -> Points:
    ground_m = altitudes.ground_m(positions)
    if np.isnan(ground_m).any():
        lat_deg, lon_deg = positions[np.isnan(ground_m).argmax()]
        reason = why_unknown(altitudes.terrain)
        raise EmberwingError(f"The terrain cannot be followed at {lat_deg:.5f}, {lon_deg:.5f}, because {reason}.")
    return ground_m


def _calculated(item: MissionItem, ground_amsl_m: float) -> CalculatedItem:
    """From an item above terrain."""
    return CalculatedItem.of(
        plain(item)._replace(frame=ABOVE_SEA, alt_m=round(ground_amsl_m + item.alt_m, 2)), item.alt_m
    )


def _wanted_m(item: MissionItem, altitudes: Altitudes) -> float:
    """The number that the operator has typed, unless that is above sea level."""
    height_m, frame = height_and_frame(item)
    if frame == ABOVE_SEA:
        [ground_m] = _known_ground_m(np.array([item.position or altitudes.home]), altitudes).tolist()
        height_m = round(height_m - altitudes.home_amsl_m - ground_m, 1)
    if not height_m > 0:
        raise EmberwingError("A point to follow the terrain from is not above the ground. Give it a height first.")
    return height_m


def _above_ground(entry: Entry, altitudes: Altitudes) -> Entry:
    if isinstance(entry, MissionItem):
        is_flown_to = _moves(entry) and entry.command not in ENDINGS
        return CalculatedItem.wanted(entry, _wanted_m(entry, altitudes)) if is_flown_to else entry
    if isinstance(entry.design, Structure):
        return entry  # Its layers follow the structure.
    if entry.design is None:
        raise EmberwingError(
            f"The settings of the {entry.title} are not known, so it cannot be made to follow terrain."
        )
    first = with_height(waypoint(entry.design.points[0], 0), entry.design.height_m, entry.design.frame)
    return Pattern.generate(replace(entry.design, frame=CALCULATED, height_m=_wanted_m(first, altitudes)))


def _approaches(plan: Plan, altitudes: Altitudes, limits: Limits) -> list[_Approach]:
    """One for each entry."""
    approaches, last_flown, position, speed_mps = [], None, altitudes.home, limits.speed_mps
    for entry, number in zip(plan.entries, plan.first_numbers, strict=False):
        approaches.append(_Approach(number, last_flown, position, speed_mps))
        for item in items_in(entry):
            last_flown = item if is_flown(item) else last_flown
            position = item.position if _moves(item) else position
            speed_mps = item.param2 if sets_level_speed(item) else speed_mps
    return approaches


def _followed_leg(
    entry: Entry, approach: _Approach, altitudes: Altitudes, limits: Limits
) -> tuple[list[MissionItem], list[MissionItem]]:
    """What to add before an entry, and after it. Before a return or a landing, it leads to just above its place."""
    start, end, origin = approach.last_flown, next(filter(is_flown, items_in(entry)), None), approach.position
    if end is None or end.command in TAKE_OFFS or start is None or start.command in ENDINGS:
        return [], []
    target = altitudes.home if end.command == mav.MAV_CMD_NAV_RETURN_TO_LAUNCH else end.position
    if origin is None or target is None or distance_m(origin, target) < _STEP_M:
        return [], []
    # The start may have no position of its own, and is then at the origin.
    heights_m = altitudes.above_home_m([waypoint(origin, 0), start, end])[1:]
    above_m = heights_m - _known_ground_m(np.array([origin, target]), altitudes)
    start_m, end_m = above_m[[0, 0] if end.command in ENDINGS else [0, 1]].round(2).tolist()
    if not min(start_m, end_m) > 0:
        raise EmberwingError(f"The leg to item {approach.number} has an end under the ground. Select both of its ends.")
    leg = [CalculatedItem.wanted(waypoint(origin, 0), start_m), CalculatedItem.wanted(waypoint(target, 0), end_m)]
    before, ends, after = _follow(leg, altitudes, limits, approach.speed_mps)
    if end.command in ENDINGS or (after and isinstance(entry, Pattern)):
        # The speed is restored after the leg's end, which cannot be inside a pattern.
        return [*before[1], ends[1], *after], []
    return before[1], after


def _speed_after(items: Sequence[MissionItem], speed_mps: float) -> float:
    return next((item.param2 for item in reversed(items) if sets_level_speed(item)), speed_mps)


def _slope_speed_mps(cruise_mps: float, slope: float, limits: Limits) -> float:
    most_mps = (limits.climb_mps if slope > 0 else limits.descent_mps) / max(abs(slope), 1e-9)
    if cruise_mps <= most_mps:
        return cruise_mps
    steps = math.ceil(math.log(most_mps / cruise_mps, _SPEED_STEP))
    return max(math.floor(10 * cruise_mps * _SPEED_STEP**steps) / 10, 0.2)


def _follow(items: Sequence[MissionItem], altitudes: Altitudes, limits: Limits, cruise_mps: float) -> _Followed:
    """For the legs between those of the items that are above terrain."""
    indices = [index for index, item in enumerate(items) if is_above_terrain(item) and item.has_position]
    table = np.array([items[index][6:9] for index in (*indices, indices[-1])])
    lengths_m = np.hypot(*np.diff(Plane(GeoPoint(*table[0, :2])).to_xy(table[:, :2]), axis=0).T)
    if lengths_m.sum() > _LONGEST_M:
        raise EmberwingError(f"Terrain is followed for at most {_LONGEST_M / 1000:,.0f} km. Make the route shorter.")
    legs, shares, positions = sample_legs(table[:, :2], lengths_m, _STEP_M)
    positions[:, 1] = (positions[:, 1] + 180) % 360 - 180
    above_m = table[legs, 2] + shares * np.diff(table[:, 2])[legs]
    ground_amsl_m = _known_ground_m(positions, altitudes) + altitudes.home_amsl_m
    wanted_m, firsts = (ground_amsl_m + above_m).tolist(), np.flatnonzero(shares == 0).tolist()
    tolerance_m = min(FOLLOWING_TOLERANCE_M, _LEAST_TOLERANCE_SHARE * float(above_m.min()))
    ends = {
        index: _calculated(items[index], ground_amsl_m.item(first))
        for index, first in zip(indices, firsts, strict=True)
    }
    before: dict[int, list[MissionItem]] = {}
    speed_mps = cruise_mps = _speed_after(items[: indices[0]], cruise_mps)
    for leg, index in enumerate(indices[1:]):
        if any(map(sets_level_speed, between := items[indices[leg] : index])):
            speed_mps = cruise_mps = _speed_after(between, cruise_mps)
        first, last = firsts[leg], firsts[leg + 1] - 1
        added, start, step_m = before.setdefault(index, []), first, lengths_m.item(leg) / (last - first)
        for end in (first + corner for corner in fewest_corners(wanted_m[first : last + 1], tolerance_m)):
            # A vertical leg has no slope to slow down for.
            slope = (wanted_m[end] - wanted_m[start]) / (end - start) / step_m if step_m > 0.1 else 0.0
            if speed_mps != (speed_mps := _slope_speed_mps(cruise_mps, slope, limits)):
                added.append(speed(speed_mps))
            if (start := end) < last:
                place = round(positions.item(end, 0), 7), round(positions.item(end, 1), 7), round(wanted_m[end], 2)
                point = MissionItem(mav.MAV_CMD_NAV_WAYPOINT, ABOVE_SEA, 0.0, 0.0, 0.0, items[index].param4, *place)
                added.append(CalculatedItem.of(point, round(above_m.item(end), 1)))
    is_restored = speed_mps == cruise_mps or any(map(sets_level_speed, items[indices[-1] :]))
    return _Followed(before, ends, [] if is_restored else [speed(cruise_mps)])
