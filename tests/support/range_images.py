"""Depth as a perfect camera would measure it. It needs no simulator, so it also runs on the Jetson's Python."""

import math

import numpy as np

from onboard.geo.frames import Pose
from onboard.mapping.obstacle_map import ObstacleMap
from onboard.vision.camera.lens import Lens
from onboard.vision.depth.estimator import Depth
from onboard.vision.depth.range_image import cell_directions
from onboard.vision.depth.surfaces import Appearance, Measurements, build_range_image

LENS = Lens.ideal(64, 48, 90, up_tilt_deg=20)
_RAYS = LENS.rays(np.indices((48, 64))[::-1].reshape(2, -1).T)
_RAYS /= np.linalg.norm(_RAYS, axis=1, keepdims=True)


def rays_of(pose):
    return _RAYS @ (pose.body_to_ned() @ LENS.camera_to_body()).T


def depth_from_ranges(pose, captured_s, ranges_m):
    """One range for each of the lens's pixels. With None, the picture shows nothing, as in thick fog."""
    camera_to_ned = pose.body_to_ned() @ LENS.camera_to_body()
    heading_rad = math.atan2(camera_to_ned[1, 2], camera_to_ned[0, 2])
    in_view = LENS.contains(*LENS.pixels_of(*np.moveaxis(cell_directions(heading_rad) @ camera_to_ned, -1, 0)))
    in_view[[0, -1]] = in_view[:, [0, -1]] = False
    inverse_range = np.zeros(0) if ranges_m is None else 1 / ranges_m.ravel().astype(float)
    count = len(inverse_range)
    still, young = np.full(count, True), np.full(count, False)
    measured = Measurements(rays_of(pose)[:count], inverse_range, np.full(count, 0.001), still, young)
    looks = Appearance(in_view, in_view & (ranges_m is None), in_view, np.zeros_like(in_view))
    return Depth(build_range_image(captured_s, np.array(pose[:3], float), heading_rad, measured, looks), [], pose)


def depth_of_posts(pose, captured_s=0.0, posts=()):
    """Level ground, and upright posts given as north, east, radius and height."""
    rays = rays_of(pose)
    ranges_m = np.where(rays[:, 2] > 1e-3, max(-pose.down_m, 0.1) / np.maximum(rays[:, 2], 1e-3), np.inf)
    level = np.hypot(rays[:, 0], rays[:, 1])
    for north_m, east_m, radius_m, height_m in posts:
        offset_m = np.array([north_m - pose.north_m, east_m - pose.east_m])
        along_m = rays[:, :2] @ offset_m / level
        inside_m2 = radius_m**2 - offset_m @ offset_m + along_m**2
        hit_m = (along_m - np.sqrt(np.maximum(inside_m2, 0))) / level
        hits = (inside_m2 > 0) & (hit_m > 0) & (-pose.down_m - hit_m * rays[:, 2] < height_m)
        ranges_m = np.where(hits, np.minimum(hit_m, ranges_m), ranges_m)
    return depth_from_ranges(pose, captured_s, ranges_m)


def map_of_posts(posts=(), yaw_rad=0.0, pitch_rad=-0.3, frames=4):
    """As seen from 10 m above home, until the time 0."""
    obstacle_map = ObstacleMap()
    for frame in range(1 - frames, 1):
        obstacle_map.update(depth_of_posts(Pose(0, 0, -10, 0, pitch_rad, yaw_rad), frame * 0.05, posts), (), 50)
    return obstacle_map
