"""Where a flight leaves its straight legs: on the curves to spline waypoints, and on loiter circles."""

import math
from typing import NamedTuple

import numpy as np

from app.maps.mercator import Points
from app.mission.estimate import FlightEstimate
from app.mission.geometry import Plane
from app.mission.plan import Plan
from onboard.dialect import mav
from onboard.mission.splines import curves

_ANGLES = np.linspace(0, math.tau, 65)
_CIRCLE = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])


class Curve(NamedTuple):
    number: int
    corner: int
    """The flight's row at which it ends."""
    points: Points
    is_circle: bool
    """A circle is flown after the leg to its item. A spline is flown in place of that leg."""

    @property
    def subject(self) -> str:
        return "The circle" if self.is_circle else "The curve to it"


def curves_of(plan: Plan, flight: FlightEstimate, plane: Plane) -> list[Curve]:
    """One for each such item, however often a jump repeats it."""
    if not plan.items:
        return []
    points, numbers, found = plane.to_xy(flight.positions), flight.numbers.tolist(), {}
    corners = np.flatnonzero(np.diff(points, axis=0, prepend=np.inf).any(axis=1)).tolist()
    for index, curve in curves(points[corners], [plan.items[numbers[each] - 1] for each in corners]).items():
        corner = corners[index]
        found[numbers[corner]] = Curve(numbers[corner], corner, curve, is_circle=False)
    for corner, number in enumerate(numbers[1:], 1):
        item = plan.items[number - 1]
        if item.command == mav.MAV_CMD_NAV_LOITER_TURNS and abs(item.param3) > 0:
            found[number] = Curve(number, corner, points[corner] + abs(item.param3) * _CIRCLE, is_circle=True)
    return list(found.values())
