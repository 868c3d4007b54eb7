"""The aircraft's height above the ground, and the alert for a path that meets the ground."""

import math
from functools import lru_cache

import numpy as np

from app.maps.terrain.model import TerrainModel, terrain_model
from app.vehicle.alerts import Severity
from app.vehicle.state import VehicleState
from app.vehicle.vehicle import Listener, Vehicle
from onboard.dialect import Message, mav, source_of
from onboard.geo.frames import GeoPoint, LocalFrame
from onboard.mission.altitudes import Altitudes

_AHEAD_S = np.arange(0, 10.1, 0.5)
_LEAST_SPEED_MPS = 1.5  # slower than this, a descent is a landing
_STANDS_S, _RISE_M = 3.0, 5.0


def altitudes_for(state: VehicleState, waits: bool = False) -> Altitudes:
    """`waits` is for the terrain, which the window must not wait for."""
    model, position, home = terrain_model(), state.position, state.home
    home_amsl_m = round(position.value.altitude_amsl_m - position.value.height_m, 1) if position else math.nan
    return _altitudes(home_amsl_m, home and home.value, model, model.revision, waits)


@lru_cache(maxsize=4)
def _altitudes(home_amsl_m: float, home: GeoPoint | None, model: TerrainModel, revision: int, waits: bool) -> Altitudes:
    return Altitudes(home_amsl_m, home, model if waits else model.at_hand)


def height_above_ground_m(state: VehicleState) -> float:
    """NaN where the ground is not known."""
    if (reading := state.position) is None:
        return math.nan
    return reading.value.height_m - float(altitudes_for(state).ground_m(reading.value.point)[0])


class GroundWatch(Listener):
    def __init__(self, vehicle: Vehicle) -> None:
        super().__init__(vehicle)
        self._warned_s = -math.inf

    def on_message(self, message: Message, now_s: float) -> None:
        vehicle = self.vehicle
        is_fix = isinstance(message, mav.MAVLink_global_position_int_message) and source_of(message) == vehicle.address
        if is_fix and (ahead_s := self._seconds_to_ground()) is not None:
            self._warned_s = now_s
            text = f"Terrain ahead. On its present path the aircraft meets the ground in {math.ceil(ahead_s)} s."
            vehicle.alerts.set("terrain ahead", Severity.DANGER, text, "Terrain ahead")

    def tick(self, now_s: float) -> None:
        if now_s - self._warned_s > _STANDS_S:
            self.vehicle.alerts.clear("terrain ahead")

    def _seconds_to_ground(self) -> float | None:
        state = self.vehicle.state
        position, fix, mode = state.position, state.latest(mav.MAVLink_global_position_int_message), state.mode
        if not (position and fix and mode and state.is_armed) or position.value.ground_speed_mps < _LEAST_SPEED_MPS:
            return None
        if mode.value == self.vehicle.autopilot.land_mode or (state.landed and state.landed.value):
            return None
        here, frame = position.value, LocalFrame(position.value.point)
        per_s_deg = fix.value.vx / 100 / frame.north_m_per_deg, fix.value.vy / 100 / frame.east_m_per_deg
        ground_m = altitudes_for(state).ground_m(here.point + np.outer(_AHEAD_S, per_s_deg))
        clearances_m = here.height_m + here.climb_mps * _AHEAD_S - ground_m
        # Where it flies below the model's ground, the model is wrong, and only ground that rises further counts.
        meets = clearances_m <= (clearances_m[0] - _RISE_M if clearances_m[0] <= 0 else 0)
        return float(_AHEAD_S[meets.argmax()]) if meets.any() else None
