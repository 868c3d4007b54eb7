"""The lines of the 3D view. Each is a row of start, end (metres east, north and up from home), colour and width."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from app.maps.mercator import Points
from app.mission.estimate import FlightEstimate
from app.mission.geometry import Plane
from app.scene.scene import AircraftPose, Marker, Track
from onboard.geo.frames import Pose
from onboard.mission.altitudes import Altitudes

Colour = tuple[float, float, float]
NO_LINES = np.empty((0, 10))

_MOST_POINTS, _MOST_PLUMB_LINES = 6000, 60
_RING_RAD = np.linspace(0, math.tau, 9)
_RING = np.column_stack([np.sin(_RING_RAD), np.cos(_RING_RAD), np.zeros(9)])
# Forward, right and down: the map's arrow, with a fin to show which side is up.
_ARROW = np.array([(1, 0, 0), (-0.8, 0.7, 0), (-0.4, 0, 0), (-0.8, -0.7, 0), (1, 0, 0), (-0.7, 0, -0.45), (-0.4, 0, 0)])


class Colours(NamedTuple):
    sky: Colour
    plan: Colour
    aircraft: Colour
    stale: Colour
    home: Colour
    obstacle: Colour
    danger: Colour
    modes: tuple[Colour, ...]


def lines(starts: Points, ends: Points, colours: ArrayLike, width_px: float) -> Points:
    rows = np.column_stack([starts, ends, np.broadcast_to(colours, starts.shape), np.full(len(starts), width_px)])
    return np.asarray(rows[np.isfinite(rows).all(axis=1)])


def path(points: Points, colours: ArrayLike, width_px: float) -> Points:
    return lines(points[:-1], points[1:], colours, width_px)


class Shapes:
    def __init__(self, altitudes: Altitudes, colours: Colours) -> None:
        assert altitudes.home is not None
        self._altitudes, self._plane, self._colours = altitudes, Plane(altitudes.home), colours

    def placed(self, positions: ArrayLike, heights_m: ArrayLike | None = None) -> Points:
        """Without heights, on the ground."""
        heights_m = np.nan_to_num(self._altitudes.ground_m(positions)) if heights_m is None else heights_m
        return np.column_stack([self._plane.to_xy(positions), np.atleast_1d(heights_m)])

    def route(self, flight: FlightEstimate) -> Points:
        corners, profile = self.placed(flight.positions, flight.heights_m)[:_MOST_POINTS], flight.profile
        every = len(corners) // _MOST_PLUMB_LINES + 1
        plumb = lines(corners[::every], self.placed(flight.positions[:_MOST_POINTS:every]), self._colours.plan, 1)
        if profile is not None and flight.follows_terrain.any():
            corners = self.placed(profile.positions, profile.heights_m)[:: len(profile.heights_m) // _MOST_POINTS + 1]
        return np.vstack([plumb, path(corners, self._colours.plan, 2.5)])

    def track(self, track: Track) -> Points:
        points = self.placed(track.points[:, :2], track.points[:, 2] - self._altitudes.home_amsl_m)
        return path(points, np.take(self._colours.modes, track.modes[:-1], axis=0, mode="wrap"), 3)

    def markers(self, markers: Sequence[Marker], size_m: float) -> Points:
        """A fire is a cone, and anything else a cylinder. Their heights are not known, so these are symbols."""
        found = [path(_RING * size_m * 0.7, self._colours.home, 3)]
        feet = self.placed([marker.position for marker in markers])
        for marker, foot in zip(markers, feet, strict=True):
            if marker.outline:
                area = self.placed([*marker.outline, marker.outline[0]])
                found.append(path(area, self._colours.home if marker.kind == "note" else self._colours.danger, 2))
            if marker.kind == "gas":
                continue
            is_fire = marker.kind == "fire"
            colour, ring = (
                self._colours.danger if is_fire else self._colours.obstacle,
                _RING * max(marker.radius_m, size_m / 3),
            )
            top = foot + ring * (not is_fire) + (0, 0, size_m * (1 + is_fire))
            found += [
                path(foot + ring, colour, 2),
                path(top, colour, 2),
                lines(foot + ring[:-1:2], top[:-1:2], colour, 2),
            ]
        return np.vstack(found)

    def aircraft(self, aircraft: AircraftPose, size_m: float) -> Points:
        centre = self.placed(aircraft.position, aircraft.amsl_m - self._altitudes.home_amsl_m)
        north, east, down = Pose(0, 0, 0, *aircraft.attitude).body_to_ned() @ _ARROW.T * size_m
        colour = self._colours.stale if aircraft.is_stale else self._colours.aircraft
        plumb = lines(centre, self.placed(aircraft.position), colour, 1)
        return np.vstack([plumb, path(centre + np.column_stack([east, north, -down]), colour, 3)])
