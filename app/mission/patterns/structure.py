"""Structure scans: level circuits around a building or a tower, with the camera facing its wall."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from app.maps.mercator import Points
from app.mission.actions import gimbal, trigger_every, yaw
from app.mission.geometry import Plane
from app.mission.patterns.shapes import Photographed, setting
from onboard.dialect import mav
from onboard.errors import EmberwingError
from onboard.link.missions.items import MissionItem

# A corner is rounded in steps of 34° at most, whose chords come under 5 % nearer to it than the set distance.
_STEPS_A_QUARTER = 4
_ROUND_STEPS = 24


@dataclass(frozen=True)
class Structure(Photographed):
    """`height_m` is the top of the structure."""

    range_setting = "distance_m"
    usual_speed_mps = 3.0

    bottom_m: float = setting(5.0, "Scan from", "m", 0, 10_000)
    distance_m: float = setting(15.0, "From the wall", "m", 2, 1000)
    gimbal_pitch_deg: float = setting(0.0, "Gimbal pitch", "°", -90, 90)
    entrance_m: float = setting(0.0, "Arrive at", "m", 0, 10_000, blank="above it")
    starts_at_top: bool = True
    has_yaw_items: bool = True
    """ArduCopter needs one for each leg. PX4 refuses them, and takes the heading from the waypoint."""

    def outline(self, plane: Plane) -> BaseGeometry:
        raise NotImplementedError

    @property
    def picture_m(self) -> tuple[float, float]:
        """The camera faces sideways, so the picture's width lies along the path."""
        return self.camera.footprint_m(self.distance_m)[::-1]

    @property
    def flown_speed_mps(self) -> float:
        return super().flown_speed_mps or self.usual_speed_mps

    @property
    def layer_heights_m(self) -> list[float]:
        """In flying order. Each layer is in the middle of an equal band of the wall."""
        wall_m = self.height_m - self.bottom_m
        count = max(math.ceil(wall_m / self.spacing_m - 1e-6), 1)
        self._check_size(count)
        heights_m = [round(self.bottom_m + wall_m * (layer + 0.5) / count, 2) for layer in range(count)]
        return heights_m[::-1] if self.starts_at_top else heights_m

    def _with_actions(self, waypoints: list[MissionItem]) -> list[MissionItem]:
        """The waypoints go once round, clockwise, so the wall is on the right."""
        if self.frame != mav.MAV_FRAME_GLOBAL_RELATIVE_ALT:
            raise EmberwingError("The heights of a structure scan are measured above home.")
        if self.bottom_m >= self.height_m:
            raise EmberwingError(f"The scan must begin below the top of the structure, which is {self.height_m:g} m.")
        heights_m = self.layer_heights_m
        self._check_size(len(heights_m) * (2 * len(waypoints) + 2))
        points = Plane(self.points[0]).to_xy([(item.lat_deg, item.lon_deg) for item in waypoints])
        yaws = [yaw(math.degrees(math.atan2(*(end - start))) + 90) for start, end in pairwise(points)]
        start = waypoints[0]._replace(param1=1.0, param4=yaws[0].param1)
        entrance = start._replace(alt_m=self.entrance_m or self.height_m + self.distance_m)
        items = [entrance, *self._speed_items(), gimbal(self.gimbal_pitch_deg)]
        for height_m in heights_m:
            items += [yaws[0], start._replace(alt_m=height_m), trigger_every(self.trigger_m)]
            for facing, corner in zip(yaws, waypoints[1:], strict=True):
                items += [facing, corner._replace(param4=facing.param1, alt_m=height_m)]
            items.append(trigger_every(0)._replace(param3=0.0))
        return [item for item in (*items, entrance) if self.has_yaw_items or item.command != yaws[0].command]


@dataclass(frozen=True)
class StructureScan(Structure):
    title = "Structure scan"
    least_points = 3
    is_polygon = True

    def outline(self, plane: Plane) -> BaseGeometry:
        return plane.polygon(self.points)

    def _path(self, plane: Plane) -> Points:
        # A traced outline has more corners than are worth a waypoint. The path stands further off by what is lost.
        outline = self.outline(plane)
        simple = shapely.simplify(outline, self.distance_m / 50)
        lost_m = shapely.hausdorff_distance(outline.boundary, simple.boundary)
        around = shapely.buffer(simple, self.distance_m + lost_m, quad_segs=_STEPS_A_QUARTER).exterior
        corners = shapely.get_coordinates(around)[:: -1 if around.is_ccw else 1][:-1]
        first = int(np.hypot(*corners.T).argmin())
        return np.vstack([corners[first:], corners[: first + 1]])


@dataclass(frozen=True)
class TowerScan(Structure):
    title = "Tower scan"

    radius_m: float = setting(10.0, "Radius", "m", 0.1, 1000)

    @property
    def outline_radius_m(self) -> float:
        return self.radius_m

    def outline(self, plane: Plane) -> BaseGeometry:
        return shapely.Point(plane.to_xy(self.points)[0]).buffer(self.radius_m)

    def _path(self, plane: Plane) -> Points:
        bearings_rad = np.linspace(0, math.tau, _ROUND_STEPS + 1)
        radius_m = (self.radius_m + self.distance_m) / math.cos(math.pi / _ROUND_STEPS)
        return np.asarray(radius_m * np.column_stack([np.sin(bearings_rad), np.cos(bearings_rad)]))
