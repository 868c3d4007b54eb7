"""Patterns: a few points and settings from which waypoints are generated, so that they stay editable."""

import math
from dataclasses import KW_ONLY, dataclass, field, fields
from typing import Any, ClassVar, NamedTuple

import numpy as np
import shapely

from app.maps.mercator import Points
from app.mission.actions import speed, trigger_every
from app.mission.geometry import Plane, Ring
from app.mission.patterns.cameras import DEFAULT_CAMERA, Camera
from app.mission.patterns.sweep import sweep, with_overshoot
from onboard.dialect import mav
from onboard.errors import EmberwingError
from onboard.link.missions.items import ITEM_LIMIT, MissionItem

# Nearer the pole, a flat frame no longer fits.
_MOST_POLAR_DEG = 85
# North and east of the middle of a survey.
CORNERS = {"north-west": (1, -1), "north-east": (1, 1), "south-east": (-1, 1), "south-west": (-1, -1)}


class Setting(NamedTuple):
    label: str
    unit: str
    low: float
    high: float
    blank: str = ""
    """What 0 means, where it means that the setting is left open."""


def setting(default: float, label: str, unit: str, low: float, high: float, blank: str = "") -> Any:
    return field(default=default, metadata={"setting": Setting(label, unit, low, high, blank)})


@dataclass(frozen=True)
class Design:
    title: ClassVar[str]
    least_points: ClassVar[int] = 1
    is_polygon: ClassVar[bool] = False

    points: Ring
    """The outline, the centre line or the centre."""
    height_m: float = setting(40.0, "Height", "m", 1, 10_000)
    frame: int = mav.MAV_FRAME_GLOBAL_RELATIVE_ALT

    @property
    def outline_radius_m(self) -> float | None:
        """Where its outline is a circle about its one point."""
        return None

    @classmethod
    def settings(cls) -> dict[str, Setting]:
        return {each.name: each.metadata["setting"] for each in fields(cls) if each.metadata}

    def items(self) -> tuple[MissionItem, ...]:
        if len(set(self.points)) < self.least_points:
            raise EmberwingError(f"A {self.title.lower()} needs at least {self.least_points} different points.")
        for name, (label, unit, low, high, _) in self.settings().items():
            if not low <= getattr(self, name) <= high:
                raise EmberwingError(f"{label} must be between {low:g} and {high:g} {unit}".rstrip() + ".")
        if abs(self.points[0].lat_deg) > _MOST_POLAR_DEG:
            raise EmberwingError(f"Patterns are made only up to latitude {_MOST_POLAR_DEG}°.")
        plane = Plane(self.points[0])
        waypoints = [
            MissionItem(mav.MAV_CMD_NAV_WAYPOINT, self.frame, 0.0, 0.0, 0.0, math.nan, *position, self.height_m)
            for position in plane.to_geo(self._path(plane))
        ]
        return tuple(self._with_actions(waypoints))

    def _path(self, plane: Plane) -> Points:
        raise NotImplementedError

    def _with_actions(self, waypoints: list[MissionItem]) -> list[MissionItem]:
        return waypoints

    def _check_size(self, waypoint_count: float) -> None:
        if waypoint_count > ITEM_LIMIT:
            raise EmberwingError(f"The {self.title.lower()} would need over {ITEM_LIMIT:,} waypoints.")


@dataclass(frozen=True)
class Photographed(Design):
    range_setting: ClassVar[str] = "height_m"
    """The setting that says how far the camera is from what it photographs."""
    usual_speed_mps: ClassVar[float] = 10.0

    camera: Camera = DEFAULT_CAMERA
    front_overlap_percent: float = setting(75.0, "Front overlap", "%", 0, 95)
    side_overlap_percent: float = setting(65.0, "Side overlap", "%", 0, 95)
    _: KW_ONLY
    speed_mps: float = setting(0.0, "Speed", "m/s", 0, 60, blank="auto")

    @property
    def resolution_cm(self) -> float:
        return self.camera.resolution_cm(getattr(self, self.range_setting))

    @property
    def picture_m(self) -> tuple[float, float]:
        """What one photograph covers, across and along the path."""
        return self.camera.footprint_m(self.height_m)

    @property
    def spacing_m(self) -> float:
        return self.picture_m[0] * (1 - self.side_overlap_percent / 100)

    @property
    def trigger_m(self) -> float:
        return self.picture_m[1] * (1 - self.front_overlap_percent / 100)

    @property
    def fastest_mps(self) -> float:
        """Any faster, and the camera misses photographs."""
        interval_s = self.camera.shortest_interval_s
        return max(math.floor(10 * round(self.trigger_m, 2) / interval_s) / 10, 0.1) if interval_s else math.inf

    @property
    def flown_speed_mps(self) -> float:
        """0 where the aircraft keeps the speed that it has."""
        return self.speed_mps or (self.fastest_mps if self.fastest_mps < self.usual_speed_mps else 0.0)

    def _speed_items(self) -> list[MissionItem]:
        return [speed(self.flown_speed_mps)] if self.flown_speed_mps else []

    def _with_actions(self, waypoints: list[MissionItem]) -> list[MissionItem]:
        return [waypoints[0], *self._speed_items(), trigger_every(self.trigger_m), *waypoints[1:], trigger_every(0)]


@dataclass(frozen=True)
class Survey(Photographed):
    title = "Survey"
    least_points = 3
    is_polygon = True

    holes: tuple[Ring, ...] = ()
    angle_deg: float = setting(0.0, "Line heading", "°", -360, 360)
    overshoot_m: float = setting(0.0, "Overshoot", "m", 0, 1000)
    crosshatch: bool = False
    entry: str = ""
    """One of `CORNERS`, or empty to leave it open."""

    def _path(self, plane: Plane) -> Points:
        area = plane.polygon(self.points, self.holes)
        holes = shapely.union_all([plane.polygon(hole) for hole in self.holes]) if self.overshoot_m else None
        passes = [
            (
                with_overshoot(area, heading_deg, self.overshoot_m).difference(holes) if holes is not None else area,
                heading_deg,
            )
            for heading_deg in (self.angle_deg, self.angle_deg + 90)[: 1 + self.crosshatch]
        ]
        if not self.entry:
            return sweep(passes, self.spacing_m)
        if self.entry not in CORNERS:
            raise EmberwingError(f"The corner to enter at must be one of {', '.join(CORNERS)}.")
        (west, south, east, north), (northwards, eastwards) = area.bounds, CORNERS[self.entry]
        corner = (east if eastwards > 0 else west, north if northwards > 0 else south)
        return sweep(passes, self.spacing_m, np.array(corner))


def best_angle_deg(outline: Ring) -> float:
    """The heading of the area's long side, which needs the fewest turns."""
    box = shapely.get_coordinates(shapely.oriented_envelope(shapely.multipoints(Plane(outline[0]).to_xy(outline))))
    east_m, north_m = max(np.diff(box, axis=0), key=np.linalg.norm, default=(0, 1))
    return round(math.degrees(math.atan2(east_m, north_m)), 1) % 180


@dataclass(frozen=True)
class Corridor(Photographed):
    title = "Corridor"
    least_points = 2

    width_m: float = setting(40.0, "Width", "m", 1, 5_000)

    def _path(self, plane: Plane) -> Points:
        centre = shapely.remove_repeated_points(shapely.LineString(plane.to_xy(self.points)))
        lane_count = math.ceil(self.width_m / self.spacing_m)
        self._check_size(lane_count * len(self.points))
        points = shapely.get_coordinates(centre)
        directions = np.diff(points, axis=0)
        normals = directions[:, ::-1] * (-1, 1) / np.linalg.norm(directions, axis=1, keepdims=True)
        before, after = np.vstack([normals[:1], normals]), np.vstack([normals, normals[-1:]])
        # Mitred corners, held back where the line doubles back on itself.
        mitres = (before + after) / np.maximum(1 + (before * after).sum(axis=1, keepdims=True), 0.5)
        offsets_m = (np.arange(lane_count) - (lane_count - 1) / 2) * self.width_m / lane_count
        return np.vstack([(points + offset * mitres)[:: (-1) ** lane] for lane, offset in enumerate(offsets_m)])


@dataclass(frozen=True)
class Orbit(Design):
    """Made of waypoints, so that it flies the same on ArduPilot and PX4."""

    title = "Orbit"

    radius_m: float = setting(30.0, "Radius", "m", 2, 5_000)
    turns: float = setting(1.0, "Turns", "", 0.25, 100)
    clockwise: bool = True
    face_centre: bool = True
    levels: float = setting(1.0, "Heights", "", 1, 100)
    level_step_m: float = setting(10.0, "Height step", "m", 1, 1000)

    def _path(self, plane: Plane) -> Points:
        bearings_rad = np.linspace(0, math.tau * self.turns, math.ceil(self.turns * 24) + 1)
        east = np.sin(bearings_rad) * (1 if self.clockwise else -1)
        return np.column_stack([self.radius_m * east, self.radius_m * np.cos(bearings_rad)])

    def _with_actions(self, waypoints: list[MissionItem]) -> list[MissionItem]:
        self._check_size(len(waypoints) * self.levels)
        # Each level begins where the last one ended, and goes back round after a part of a turn.
        direction = 1 if self.turns % 1 == 0 else -1
        waypoints = [
            item._replace(alt_m=self.height_m + level * self.level_step_m)
            for level in range(round(self.levels))
            for item in waypoints[:: direction**level]
        ]
        if not self.face_centre:
            return waypoints
        look = MissionItem(
            mav.MAV_CMD_DO_SET_ROI_LOCATION, mav.MAV_FRAME_GLOBAL_RELATIVE_ALT, 0, 0, 0, 0, *self.points[0]
        )
        return [waypoints[0], look, *waypoints[1:], MissionItem(mav.MAV_CMD_DO_SET_ROI_NONE)]


@dataclass(frozen=True)
class Search(Design):
    """An expanding square: from the centre outwards, turning right, with every second leg one spacing longer."""

    title = "Search"

    spacing_m: float = setting(20.0, "Track spacing", "m", 1, 2_000)
    radius_m: float = setting(80.0, "Out to", "m", 1, 20_000)
    angle_deg: float = setting(0.0, "First heading", "°", -360, 360)

    def _path(self, plane: Plane) -> Points:
        leg_count = 4 * math.ceil(self.radius_m / self.spacing_m) + 1
        self._check_size(leg_count)
        legs = np.arange(leg_count)
        lengths_m = (np.minimum(legs, leg_count - 2) // 2 + 1) * self.spacing_m
        headings_rad = np.radians(self.angle_deg + 90 * legs)
        steps = lengths_m[:, None] * np.column_stack([np.sin(headings_rad), np.cos(headings_rad)])
        return np.vstack([(0.0, 0.0), np.cumsum(steps, axis=0)])
