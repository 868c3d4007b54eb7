"""One map, in which space is occupied, seen to be free, or unknown. Planning asks it, and nothing else."""

from __future__ import annotations

import math
from typing import NamedTuple, Sequence

import numpy as np

from onboard.geo.vectors import LEVEL, Array, Vector, directions, length, lengths, vector
from onboard.mapping import tracked
from onboard.mapping.boxes import named_obstacles, solid_movers
from onboard.mapping.free import RECENT_S, FreeSpace
from onboard.mapping.occupied import VOXEL_M, OccupiedSpace
from onboard.mapping.skyline import Skyline
from onboard.mapping.tracked import TrackedObstacle, TrackedObstacles
from onboard.vision.depth.estimator import Depth
from onboard.vision.depth.range_image import CELL_RAD, COLUMNS, ELEVATIONS_RAD, RangeImage, cell_directions, cells_of
from onboard.vision.tracking.track import TrackedObject

SCAN_HALF_HEIGHT_M = 0.75
_POINT_RADIUS_M = VOXEL_M / 2
_TRUSTED_M = 60.0  # further off, a range image is too coarse to call space free, unless the operator says otherwise
_REMEMBERED_S = 90.0  # things move into space that was free
_BLIND_SHARE = 0.1
_ASSUMED_WALL_M = 4.0
_ROOM_BELOW_M, _LEVEL_SLOPE = 1.2, 0.04
_SAMPLES = np.linspace(0, 1, 17)[1:] ** 1.6
_NEAREST_TRACKED = 12
_FIRE_REACH_M = 10.0
_PATCH_M, _PATCH_BAND_M, _PATCH_FLOOR_M, _PATCH_POINTS, _MOST_PATCHES = 6.0, 3.0, 1.5, 4, 24


class Patch(NamedTuple):
    cell: list[int]  # north and east; it names the patch from one frame to the next
    middle_m: Vector
    radius_m: float


class FreeDistances(NamedTuple):
    """For each direction."""

    recent_m: Array
    remembered_m: Array
    measurable: Array  # moving a little that way would show how far it is free


class ObstacleMap:
    def __init__(self) -> None:
        self.occupied = OccupiedSpace()
        self.free = FreeSpace()
        self.tracked = TrackedObstacles()
        self.fires: Sequence[TrackedObstacle] = ()  # the heat and the smoke of each, which have no surface
        self.newest: RangeImage | None = None
        self.skyline = Skyline()

    def update(self, depth: Depth, objects: Sequence[TrackedObject], sight_range_m: float) -> None:
        ranges = self.newest = depth.ranges
        self.free.update(ranges, max(sight_range_m, _TRUSTED_M))
        self.tracked.update(ranges, named_obstacles(ranges, objects), solid_movers(ranges, objects, depth.movers))
        self.occupied.update(ranges)
        self.skyline.update(self.occupied.certain_m, ranges)

    def clearances_m(self, points_m: Array, now_s: float, ahead_s: Array | float = 0.0) -> Array:
        """From each point, when the aircraft would be there: first to the surfaces, then to each other thing near."""
        near = [*self.tracked.in_the_way[:_NEAREST_TRACKED], *self.fires_near(points_m)]
        return np.concatenate(
            [self.occupied.clearance_m(points_m)[None], tracked.clearances_m(near, points_m, now_s, ahead_s)]
        )

    def fires_near(self, points_m: Array) -> list[TrackedObstacle]:
        if not self.fires or not points_m.size:
            return []
        level_m = points_m.reshape(-1, 3)[:, :2]
        lowest_m, highest_m = level_m.min(axis=0) - _FIRE_REACH_M, level_m.max(axis=0) + _FIRE_REACH_M
        return [
            each
            for each in self.fires
            if length(each.position_m[:2] - each.position_m[:2].clip(lowest_m, highest_m)) < each.radius_m
        ]

    def fire_clearance_m(self, points_m: Array) -> Array:
        return np.asarray(tracked.clearances_m(self.fires_near(points_m), points_m).min(axis=0, initial=math.inf))

    def free_distances(self, origin_m: Vector, rays: Array, furthest_m: float, now_s: float) -> FreeDistances:
        """How far each ray runs through space that was seen to be free."""
        steps_m = 1 + _SAMPLES * (furthest_m - 1)
        points_m = origin_m + rays[:, None] * steps_m[:, None]
        seen_s = self.free.seen_free_s(points_m, now_s - _REMEMBERED_S)
        has_room = self._has_room_below(points_m, rays, now_s)
        oldest_s = np.minimum.accumulate(np.where(has_room, seen_s, -math.inf), axis=1)
        recent_m, remembered_m = (((oldest_s > now_s - s) * steps_m).max(axis=1) for s in (RECENT_S, _REMEMBERED_S))
        measurable, is_blind = np.zeros(len(rays), bool), False
        if self.newest and now_s - self.newest.captured_s < RECENT_S:
            measurable = self.newest.measurable[cells_of(rays, self.newest.heading_rad)] & has_room[:, 0]
            is_blind = self.newest.measurable.sum() < _BLIND_SHARE * self.newest.in_view.sum()
        # A camera that sees nothing would not notice what has moved in since.
        return FreeDistances(recent_m, recent_m if is_blind else remembered_m, measurable)

    def _has_room_below(self, points_m: Array, rays: Array, now_s: float) -> Array:
        """For the points along each ray. A descent in plain view could still graze what is just below the picture."""
        has_room, descends = np.ones(points_m.shape[:-1], bool), rays[:, 2] > _LEVEL_SLOPE
        if descends.any():
            below_m = points_m[descends] + vector(down=_ROOM_BELOW_M)
            has_room[descends] = self.free.seen_free_s(below_m, now_s - _REMEMBERED_S) > -math.inf
        return has_room

    @property
    def blank_share(self) -> float:
        """How much of the newest picture is plain and has no range."""
        return float(self.newest.blank.sum() / max(self.newest.in_view.sum(), 1)) if self.newest else 0.0

    def assume_wall(self) -> None:
        """Takes what is blank in the newest frame for a wall close by, so that no detour leads there again."""
        if self.newest and self.blank_share < 1 - _BLIND_SHARE:
            rays = cell_directions(self.newest.heading_rad)[self.newest.blank]
            level_m = _ASSUMED_WALL_M / lengths(rays[:, :2])
            self.occupied.assume(self.newest.position_m + rays * level_m[:, None], _ASSUMED_WALL_M)

    def is_in_free_view(self, points_m: Array) -> Array:
        """Which points the newest frame shows to be free."""
        if self.newest is None:
            return np.zeros(points_m.shape[:-1], bool)
        cells, ranges_m = self.newest.look_at(points_m)
        return np.asarray(ranges_m < self.newest.free_m[cells])

    def elevations_in_view_rad(self) -> tuple[float, float]:
        """The lowest and the highest, straight ahead."""
        shown_rad = ELEVATIONS_RAD[self.newest.in_view[:, COLUMNS // 2]] if self.newest else np.zeros(1)
        return float(shown_rad.min(initial=0)), float(shown_rad.max(initial=0))

    def unnamed_patches(self, position_m: Vector, within_m: float) -> list[Patch]:
        """What stands near the aircraft's height and has no name, in pieces that are few enough to report."""
        points_m = self.occupied.around(position_m, within_m)
        floor_m = max(-position_m[2] - _PATCH_BAND_M, _PATCH_FLOOR_M)
        points_m = points_m[(-points_m[:, 2] > floor_m) & (-points_m[:, 2] < -position_m[2] + _PATCH_BAND_M)]
        named = self.tracked.confirmed[:_NEAREST_TRACKED]
        to_named_m = tracked.clearances_m(named, points_m, self.newest.captured_s if self.newest else 0)
        points_m = points_m[(to_named_m > 2).all(axis=0)]
        cells = np.floor(points_m[:, :2] / _PATCH_M).astype(np.int64)
        _, firsts, members, counts = np.unique(cells @ (1 << 32, 1), True, True, True)
        middles_m = np.column_stack([np.bincount(members, axis, len(counts)) for axis in points_m.T]) / counts[:, None]
        radii_m = np.full(len(counts), 0.5)
        np.maximum.at(radii_m, members, lengths((points_m - middles_m[members])[:, :2]))
        nearest = [index for index in np.argsort(lengths(middles_m - position_m)) if counts[index] >= _PATCH_POINTS]
        return [Patch(cells[firsts[i]].tolist(), middles_m[i], radii_m[i]) for i in nearest[:_MOST_PATCHES]]

    def scan_m(self, bearings_rad: Array) -> Array:
        """Within a degree of each bearing, the level range to the nearest obstacle at the camera's height, or inf."""
        assert self.newest is not None
        camera_m = self.newest.position_m
        offsets_m = self.occupied.points_m - camera_m
        offsets_m = offsets_m[np.abs(offsets_m[:, 2]) < SCAN_HALF_HEIGHT_M]
        rays = directions(bearings_rad)
        along_m, aside_m = offsets_m @ rays.T, offsets_m @ directions(bearings_rad + math.pi / 2).T
        touched = (along_m > 0) & (np.abs(aside_m) < np.maximum(along_m * CELL_RAD / 2, _POINT_RADIUS_M))
        scan_m: Array = np.where(touched, along_m, math.inf).min(axis=0, initial=math.inf)
        for each in self.tracked.in_the_way:
            scan_m = np.minimum(scan_m, _ranges_to(each, each.position_at(self.newest.captured_s) - camera_m, rays))
        return scan_m


def _ranges_to(obstacle: TrackedObstacle, offset_m: Vector, rays: Array) -> Array:
    """Along each level ray, to the obstacle's side."""
    along_m = rays @ (offset_m * LEVEL)
    miss_m = np.sqrt(np.maximum(length(offset_m * LEVEL) ** 2 - along_m**2, 0))
    hit = (along_m > obstacle.radius_m) & (miss_m < obstacle.radius_m)
    hit &= abs(offset_m[2]) < obstacle.half_height_m + SCAN_HALF_HEIGHT_M
    return np.asarray(np.where(hit, along_m - np.sqrt(np.maximum(obstacle.radius_m**2 - miss_m**2, 0)), math.inf))
