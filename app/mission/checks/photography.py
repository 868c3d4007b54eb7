"""What would spoil a survey or a structure scan."""

from collections.abc import Iterator

import numpy as np
import shapely

from app.mission.estimate import FlightEstimate, Limits
from app.mission.figures import figures_of
from app.mission.geometry import Plane
from app.mission.patterns.shapes import Photographed
from app.mission.patterns.structure import Structure
from app.mission.plan import Pattern, Plan
from onboard.geo.frames import GeoPoint

# Trigger distances are rounded to a centimetre.
_ROUNDING_S = 0.02
_STRUCTURE_MARGIN_M = 1.5


def hurried_cameras(plan: Plan, usual_speed_mps: float) -> Iterator[tuple[int, str]]:
    """An item's number, and what is wrong there."""
    for index, entry in enumerate(plan.entries):
        if isinstance(entry, Pattern) and isinstance(design := entry.design, Photographed):
            needs_s, figures = design.camera.shortest_interval_s, figures_of(plan, index, usual_speed_mps)
            if figures and figures.interval_s < needs_s - _ROUNDING_S:
                yield (
                    plan.first_numbers[index],
                    f"The camera needs {needs_s:g} s between photographs, and gets {figures.interval_s:.1f} s. "
                    f"Set the pattern's speed to {design.fastest_mps:g} m/s or less.",
                )


def steered_scans(plan: Plan, is_steered: bool) -> Iterator[tuple[int, str]]:
    for entry, number in zip(plan.entries, plan.first_numbers, strict=False) if is_steered else ():
        if isinstance(entry, Pattern) and isinstance(entry.design, Structure):
            yield number, "Steering keeps the nose on the way ahead, so the camera will not face the wall. Turn it off."


def low_returns(plan: Plan, limits: Limits) -> Iterator[tuple[int, str]]:
    for entry, number in zip(plan.entries, plan.first_numbers, strict=False):
        design = entry.design if isinstance(entry, Pattern) else None
        if not isinstance(design, Structure):
            continue
        needed_m = design.height_m + _STRUCTURE_MARGIN_M
        if limits.return_height_m < needed_m:
            yield (
                number,
                f"A failsafe return flies straight home at {limits.return_height_m:g} m, and the structure is "
                f"{design.height_m:g} m high. Raise the aircraft's return height.",
            )
        elif plan.start and _shortest_way_across_m(design, plan.start) < needed_m / limits.return_slope:
            yield (
                number,
                "A failsafe return from behind the structure is so short that it would stay below the return height, "
                "and could hit the structure. Set RTL_CONE_SLOPE to 0, or take off further away.",
            )


def _shortest_way_across_m(design: Structure, home: GeoPoint) -> float:
    """No return that crosses the structure is shorter, since the scan keeps its distance from the walls."""
    return float(design.outline(Plane(home)).distance(shapely.Point(0, 0)) + design.distance_m)


def legs_through_structures(plan: Plan, flight: FlightEstimate) -> Iterator[tuple[int, str]]:
    for entry in plan.entries:
        if isinstance(entry, Pattern) and isinstance(design := entry.design, Structure) and entry.items:
            plane = Plane(design.points[0])
            walls = design.outline(plane).buffer(_STRUCTURE_MARGIN_M)
            path = np.column_stack([plane.to_xy(flight.positions), flight.heights_m])
            legs = np.asarray(shapely.linestrings(np.stack([path[:-1], path[1:]], axis=1)))
            for leg in np.flatnonzero(shapely.intersects(walls, legs)):
                inside = shapely.get_coordinates(shapely.intersection(legs[leg], walls), include_z=True)
                heights_m = inside[:, 2] if len(inside) else path[leg : leg + 2, 2]
                if heights_m.min() < design.height_m + _STRUCTURE_MARGIN_M:
                    yield (
                        int(flight.numbers[leg + 1]),
                        f"The way here meets the scanned structure, which is {design.height_m:g} m high. "
                        "Arrive and leave higher, or add a waypoint that leads around it.",
                    )
