"""What there is to see of a flight. The map and the 3D view both draw this."""

import math
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from app.maps.mercator import Points
from app.mission.plan import Plan
from app.vehicle.state import Attitude, VehicleState
from onboard.geo.frames import GeoPoint

MarkerKind = Literal["obstacle", "fire", "gas", "landmark", "note"]


class Marker(NamedTuple):
    position: GeoPoint
    label: str = ""
    kind: MarkerKind = "obstacle"
    radius_m: float = 0.0
    outline: tuple[GeoPoint, ...] = ()
    """Of the area in which it may be."""


class Track(NamedTuple):
    points: Points = np.empty((0, 3))
    """Latitude, longitude and height above sea level."""
    modes: NDArray[np.intp] = np.empty(0, np.intp)
    """For each point, its place in `mode_names`."""
    mode_names: tuple[str, ...] = ()


class AircraftPose(NamedTuple):
    position: GeoPoint
    amsl_m: float
    attitude: Attitude
    is_stale: bool

    @property
    def heading_deg(self) -> float:
        return math.degrees(self.attitude.yaw_rad) % 360


class Scene(NamedTuple):
    plan: Plan = Plan()
    track: Track = Track()
    home: GeoPoint | None = None
    aircraft: AircraftPose | None = None
    markers: Mapping[str, Sequence[Marker]] = {}
    """By group."""

    def with_vehicle(self, state: VehicleState, now_s: float) -> "Scene":
        position, attitude, aircraft = state.position, state.attitude, None
        if position is not None:
            fix, level = position.value, Attitude(0, 0, math.radians(position.value.heading_deg or 0))
            pose = attitude.value if attitude else level
            aircraft = AircraftPose(fix.point, fix.altitude_amsl_m, pose, not position.is_fresh(now_s))
        return self._replace(aircraft=aircraft, home=state.home.value if state.home else None)
