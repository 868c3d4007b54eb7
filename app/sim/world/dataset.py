"""Labelled pictures of random worlds, from which the demo's detector learns."""

import math
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import cv2
import numpy as np

from app.sim.world import CameraFaults, Course, Fire, Hill, NorthEast, Obstacle
from app.sim.world.camera import SimulatedCamera
from app.sim.world.labels import CLASSES, fire_labels, obstacle_labels
from app.sim.world.obstacles import NAMED_KINDS
from app.sim.world.textures import Image
from app.training.datasets.pictures import make_output_folder
from onboard.errors import EmberwingError
from onboard.files import write_atomically
from onboard.geo.frames import Pose
from onboard.vision.tracking.levelling import LevelView

VIEW_WIDTH_PX = 512
PICTURES_PER_WORLD = 30
PICTURES_PER_SCENE = 3
# Courses and benchmarks use seeds below this, so the model has never seen their landscapes, light or paint.
FIRST_WORLD_SEED = 2**33
SMALLEST_BOX_PX = (2.0, 4.0)  # small flames at 200 m are 6 pixels tall
LEAST_VISIBLE = 0.3
UNNAMED_SHARE = 0.14  # of obstacles are of a kind that gets no box
IN_LINE_SHARE = 0.4  # of obstacles stand before or behind another, which is what a detector finds hardest


def write_dataset(
    folder: Path, count: int, seed: int, on_picture: Callable[[float], None] = lambda fraction: None
) -> int:
    """Writes pictures and YOLO labels into a new or empty folder, and returns the number of boxes."""
    make_output_folder(folder)
    try:
        for part in ("images", "labels"):
            (folder / part).mkdir()
        write_atomically(folder / "classes.txt", "".join(f"{kind}\n" for kind in CLASSES).encode())
        boxes = 0
        worlds = [range(count)[first : first + PICTURES_PER_WORLD] for first in range(0, count, PICTURES_PER_WORLD)]
        with ProcessPoolExecutor(mp_context=get_context("spawn"), initializer=cv2.setNumThreads, initargs=(1,)) as pool:
            for numbers, written in zip(worlds, pool.map(partial(_write_world, folder, seed), worlds), strict=True):
                boxes += written
                on_picture(numbers.stop / count)
    except OSError as error:
        raise EmberwingError(f"Cannot write to {folder}: {error.strerror}") from error
    return boxes


def _write_world(folder: Path, seed: int, numbers: range) -> int:
    rng = np.random.default_rng([seed, numbers.start])
    world = Course((0, 0), seed=FIRST_WORLD_SEED + int(rng.integers(2**40)))
    camera = SimulatedCamera(world, faults=_random_faults(rng, world.seed))
    boxes = 0
    for number in numbers:
        if number % PICTURES_PER_SCENE == 0:
            viewpoint, course = _random_scene(rng, world)
            camera.renderer.show(course)
        picture, lines = _labelled_picture(rng, camera, _random_pose(rng, course, viewpoint))
        jpeg = cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 95])[1]
        (folder / "images" / f"{number:06}.jpg").write_bytes(jpeg.tobytes())
        (folder / "labels" / f"{number:06}.txt").write_text("".join(lines), encoding="utf-8")
        boxes += len(lines)
    return boxes


def random_obstacle(rng: np.random.Generator, north_m: float, east_m: float) -> Obstacle:
    kind = str(rng.choice(NAMED_KINDS, p=(0.5, 0.24, 0.14, 0.12)))
    if kind == "mast":
        radius_m, height_m = 0.35 + 1.65 * rng.random() ** 1.6, rng.uniform(14, 36)
    elif kind == "tree":
        radius_m = rng.uniform(2, 6)
        height_m = radius_m * rng.uniform(2.6, 5.5)
    elif kind == "silo":
        radius_m, height_m = rng.uniform(2, 6), rng.uniform(12, 28)
    else:
        radius_m, height_m = rng.uniform(5, 11), 6 + 20 * rng.random() ** 2
    return Obstacle(north_m, east_m, radius_m, height_m, kind)


def _random_unnamed_obstacle(rng: np.random.Generator, north_m: float, east_m: float) -> Obstacle:
    kind = str(rng.choice(("wall", "overhang", "pole", "wire"), p=(0.4, 0.25, 0.25, 0.1)))
    height_m = rng.uniform(5, 15)
    if kind == "pole":
        return Obstacle(north_m, east_m, rng.uniform(0.06, 0.16), height_m, kind)
    radius_m = {"wall": 0.3, "overhang": 3.0, "wire": 0.02}[kind] * rng.uniform(0.5, 1.3)
    length_m, heading_deg, underside_m = rng.uniform(10, 36), rng.uniform(0, 180), height_m - rng.uniform(1, 3)
    return Obstacle(
        north_m, east_m, radius_m, height_m, kind, (0, 0), length_m, heading_deg, underside_m, rng.random() < 0.3
    )


def _random_faults(rng: np.random.Generator, seed: int) -> CameraFaults:
    """A delay or a wrong tilt would only put the boxes in the wrong place."""
    if rng.random() < 0.35:
        return CameraFaults()
    darkness, fog_m, glare = np.where(rng.random(3) < 0.1, rng.uniform((0, 150, 0), (0.6, 500, 0.3)), (0, math.inf, 0))
    return replace(
        CameraFaults.realistic(seed), delay_s=0, tilt_error_deg=0, darkness=darkness, fog_m=fog_m, glare=glare
    )


def _random_pose(rng: np.random.Generator, course: Course, near: Pose) -> Pose:
    height_m = rng.uniform(7, 14) if rng.random() < 0.5 else rng.uniform(0.2, 45)
    pitch_deg = rng.uniform(-52, 0) if rng.random() < 0.88 else rng.uniform(0, 35)
    roll_rad, pitch_rad = np.radians([np.clip(rng.normal(0, 22), -60, 60), pitch_deg])
    down_m = -height_m - float(course.ground_height_m(near.north_m, near.east_m))
    return Pose(near.north_m, near.east_m, down_m, roll_rad, pitch_rad, near.yaw_rad + rng.normal(0, 0.25))


def _random_scene(rng: np.random.Generator, world: Course) -> tuple[Pose, Course]:
    pose = Pose(rng.uniform(0, 500), rng.uniform(-200, 200), 0, 0, 0, rng.uniform(-math.pi, math.pi))

    def place(distance_m: float) -> NorthEast:
        bearing_rad = pose.yaw_rad + rng.uniform(-0.95, 0.95)
        if obstacles and rng.random() < IN_LINE_SHARE:
            other = obstacles[rng.integers(len(obstacles))]
            north_m, east_m = other.north_m - pose.north_m, other.east_m - pose.east_m
            spread_rad = other.radius_m / math.hypot(north_m, east_m) + 0.01
            bearing_rad = math.atan2(east_m, north_m) + rng.normal(0, spread_rad)
        return pose.north_m + distance_m * math.cos(bearing_rad), pose.east_m + distance_m * math.sin(bearing_rad)

    obstacles: list[Obstacle] = []
    near_m = 5 + 105 * rng.random(rng.integers(4, 23)) ** 1.3
    for distance_m in (*near_m, *rng.uniform(110, 350, rng.integers(0, 10))):
        new = (_random_unnamed_obstacle if rng.random() < UNNAMED_SHARE else random_obstacle)(rng, *place(distance_m))
        gaps_m = [math.dist(new.position_at(0), old.position_at(0)) - old.radius_m for old in obstacles]
        if min([distance_m / 2.2, distance_m - new.reach_m, *gaps_m]) > new.radius_m:
            obstacles.append(new)
    fires = tuple(Fire(*place(15 + 285 * rng.random() ** 1.5), rng.uniform(1.5, 6)) for _ in range(rng.integers(3)))
    hill_radii_m = rng.uniform(40, 200, rng.choice(3, p=(0.6, 0.25, 0.15)))
    hills = tuple(Hill(*place(rng.uniform(60, 220)), each, each * rng.uniform(0.08, 0.3)) for each in hill_radii_m)
    wind_mps = rng.normal(0, 2), rng.normal(0, 2)
    return pose, replace(world, obstacles=tuple(obstacles), fires=fires, wind_mps=wind_mps, hills=hills)


def _labelled_picture(rng: np.random.Generator, camera: SimulatedCamera, pose: Pose) -> tuple[Image, list[str]]:
    time_s, rates = rng.uniform(0, 60), np.r_[0, 0, 0, rng.normal(0, 0.6, 3)]
    frame = camera.capture(lambda at_s: Pose(*(pose + rates * (at_s - time_s))), time_s)
    view = LevelView(camera.lens, pose, VIEW_WIDTH_PX)
    extent = (view.width_px, view.height_px) * 2
    lines = []
    for label in (
        *obstacle_labels(camera.renderer, pose, time_s, view),
        *fire_labels(camera.renderer, pose, time_s, view),
    ):
        left, top, right, bottom = label.box
        size = (right - left, bottom - top)
        if label.visible >= LEAST_VISIBLE and np.all(np.greater_equal(size, SMALLEST_BOX_PX)):
            shares = np.array([(left + right) / 2, (top + bottom) / 2, *size]) / extent
            lines.append(f"{CLASSES.index(label.kind)} {' '.join(f'{share:.5f}' for share in shares)}\n")
    return view.warp(frame), lines
