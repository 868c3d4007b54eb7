"""Seeded courses with wind, clutter, dead ends and crossing obstacles, and short SCENES that need three dimensions."""

import cmath
import math
import random
from dataclasses import replace

from app.sim.world import CameraFaults, Course, EstimatorFaults, Fire, Hill, Obstacle

KINDS = ("clutter", "dead end", "crossing", "mixed", "walled in")
_LENGTH_M = 260.0
_TAKE_OFF_S = 3.0  # from the mission's start, besides the climb itself


def kind_of(seed):
    """One course in twenty has no way through."""
    return "walled in" if seed % 20 == 19 else KINDS[seed % 4]


def hard_course(seed):
    rng, kind = random.Random(f"course {seed}"), kind_of(seed)
    obstacles = []
    if kind in ("clutter", "mixed"):
        obstacles += _clutter(rng, 45 if kind == "clutter" else 18)
    if kind == "dead end":
        obstacles += pocket(rng.uniform(110, 170), rng.uniform(-4, 4), rng.uniform(10, 20), rng.uniform(12, 30))
    if kind in ("crossing", "mixed"):
        obstacles += [_crosser(rng, north_m) for north_m in ((80, 140, 200) if kind == "crossing" else (150,))]
    if kind == "walled in":
        obstacles += ring(complex(_LENGTH_M), rng.uniform(15, 25))
    wind_mps = cmath.rect(rng.uniform(0, 6), rng.uniform(0, math.tau))
    return Course((_LENGTH_M, 0.0), tuple(obstacles), wind_mps=(wind_mps.real, wind_mps.imag), seed=seed)


def burning_clutter(seed):
    """Fires beside and on the leg, among masts. A fire's keep-out can appear around the aircraft as it is placed."""
    rng = random.Random(f"burning {seed}")
    masts = [Obstacle(rng.uniform(40, 120), rng.uniform(-22, 22), rng.uniform(0.5, 1.5), 25) for _ in range(12)]
    fires = [Fire(rng.uniform(50, 100), rng.uniform(-25, 25), rng.uniform(2, 6)) for _ in range(rng.choice((1, 2)))]
    wind_mps = rng.uniform(-3, 3), rng.uniform(-3, 3)
    return Course((150.0, 0.0), tuple(masts), 12, rng.uniform(6, 14), fires=tuple(fires), wind_mps=wind_mps, seed=seed)


def _clutter(rng, count):
    return [
        Obstacle(rng.uniform(45, 230), rng.uniform(-35, 35), rng.uniform(0.5, 2.0), rng.uniform(15, 30))
        for _ in range(count)
    ]


def _crosser(rng, north_m):
    """It reaches the line about when an aircraft that never slowed would."""
    speed_mps, meeting_s = rng.choice((-1, 1)) * rng.uniform(1.5, 5), 5.9 + north_m / 16.7 + rng.uniform(-0.7, 0.7)
    return Obstacle(north_m, -speed_mps * meeting_s, rng.uniform(0.7, 1.5), 25, velocity_mps=(0.0, speed_mps))


def _wall(start_m, end_m):
    count = math.ceil(abs(end_m - start_m) / 4.2)
    places_m = (start_m + (end_m - start_m) * index / count for index in range(count))
    return [Obstacle(place.real, place.imag, 2.0, 25, "silo") for place in places_m]


def pocket(north_m, east_m, half_width_m, depth_m):
    """Three walls, open towards home."""
    corners_m = [
        complex(north_m - back_m, east_m + side * half_width_m)
        for back_m, side in ((depth_m, -1), (0, -1), (0, 1), (depth_m + 4, 1))
    ]
    return [part for index in range(3) for part in _wall(corners_m[index], corners_m[index + 1])]


def ring(centre_m, radius_m):
    corners_m = [centre_m + cmath.rect(radius_m, math.tau * index / 8) for index in range(9)]
    return [part for index in range(8) for part in _wall(corners_m[index], corners_m[index + 1])]


def woods(seed):
    """Trees at least 5 m apart between their crowns, one of them on the line, flown at the height of the crowns."""
    rng = random.Random(f"woods {seed}")
    trees = []
    for attempt in range(150):
        place = (rng.uniform(25, 75), rng.uniform(-32, 32)) if attempt else (rng.uniform(30, 45), rng.uniform(-1, 1))
        radius_m = rng.uniform(1.8, 3.8)
        if all(math.dist(place, tree.position_at(0)) > radius_m + tree.radius_m + 5 for tree in trees):
            trees.append(Obstacle(*place, radius_m, rng.uniform(13, 21), "tree"))
    return Course((95.0, 0.0), tuple(trees), altitude_m=rng.uniform(5, 10), seed=seed)


def plain_walls(seed):
    """One or two walls without any texture, across the line and higher than it."""
    rng = random.Random(f"plain walls {seed}")
    altitude_m, places_m = rng.uniform(4, 8), (rng.uniform(32, 42), rng.uniform(68, 76))[: 1 + seed % 2]
    walls = tuple(
        _long("wall", north_m, rng.uniform(-4, 4), 0.2, altitude_m + rng.uniform(2, 7), rng.uniform(14, 30), rng, True)
        for north_m in places_m
    )
    return Course((places_m[-1] + 28, 0.0), walls, altitude_m=altitude_m, seed=seed)


def overhangs(seed):
    """A bridge whose deck is at the height of the line, with at least 4.5 m of room under it."""
    rng = random.Random(f"overhangs {seed}")
    underside_m, deck_m = rng.uniform(4.5, 9), rng.uniform(1.2, 3)
    place_m = rng.uniform(35, 50), rng.uniform(-5, 5)
    bridge = _long("overhang", *place_m, rng.uniform(1.5, 4), underside_m + deck_m, rng.uniform(26, 50), rng)
    altitude_m = underside_m + deck_m * rng.uniform(0, 1)
    return Course((80.0, 0.0), (replace(bridge, underside_m=underside_m),), altitude_m=altitude_m, seed=seed)


def slopes(seed):
    """A hill or a ridge that rises through the line, at up to 40°. The goal is on level ground behind it."""
    rng = random.Random(f"slopes {seed}")
    altitude_m, radius_m = rng.uniform(6, 10), rng.uniform(34, 44)
    top_m = radius_m + rng.uniform(18, 24), rng.uniform(-6, 6)
    hill = Hill(*top_m, radius_m, altitude_m + rng.uniform(3, 8), 90 * (seed % 2), rng.uniform(80, 100))
    return Course((top_m[0] + radius_m + 12, 0.0), altitude_m=altitude_m, seed=seed, hills=(hill,))


def crossing_traffic(seed, speed_mps=3.0):
    """Something tall crosses the line just as an aircraft that cruises at `speed_mps` gets there."""
    rng = random.Random(f"crossing traffic {seed}")
    north_m, altitude_m = rng.uniform(40, 55), rng.uniform(6, 10)
    # It stays within 35° of the nose on its way in: the camera cannot avoid what it never sees.
    east_mps = rng.choice((-1, 1)) * min(speed_mps * rng.uniform(0.25, 0.7), 5)
    meeting_s = _TAKE_OFF_S + altitude_m / 2.5 + north_m / speed_mps + speed_mps / 12 + rng.uniform(-0.3, 0.3)
    size_m = rng.uniform(0.8, 2.5), rng.uniform(16, 24)
    crosser = Obstacle(north_m, -east_mps * meeting_s, *size_m, "mast" if size_m[0] < 1.8 else "silo", (0.0, east_mps))
    return Course((north_m + 25, 0.0), (crosser,), speed_mps, altitude_m, seed=seed)


def steep_descents(seed):
    """A leg that drops 20 to 35 m over 10 to 16 m of ground, with a tree under it. The goal is in the open."""
    rng = random.Random(f"steep descents {seed}")
    high_m, low_m, edge_m = rng.uniform(26, 40), rng.uniform(4, 6), rng.uniform(35, 45)
    foot_m = edge_m + rng.uniform(10, 16)
    tree = Obstacle(foot_m - 3.5, rng.uniform(-0.5, 0.5), rng.uniform(2, 2.4), rng.uniform(15, 18), "tree")
    return Course(
        (foot_m + 25, 0.0),
        (tree,),
        altitude_m=high_m,
        waypoints=((edge_m, 0.0), (foot_m + 1, 0.0)),
        altitudes_m=(high_m, low_m, low_m),
        seed=seed,
    )


SCENES = {
    "woods": woods,
    "plain walls": plain_walls,
    "overhangs": overhangs,
    "slopes": slopes,
    "crossing traffic": crossing_traffic,
    "steep descents": steep_descents,
}


def wire_course(thickness_m, seed=0):
    """One wire across the line at 50 m, at the height of the flight, between poles 20 m to either side."""
    wire = Obstacle(50, 0, thickness_m / 2, 8 + thickness_m / 2, "wire", length_m=40)
    poles = (Obstacle(50, side * 20, 0.14, 8.5, "pole") for side in (-1, 1))
    return Course((75.0, 0.0), (wire, *poles), altitude_m=8, seed=seed)


def beam_course(thickness_m, seed=0):
    """One plain beam across the line at 90 m, at the height of the flight, where it has the least parallax."""
    beam = Obstacle(90, 0, thickness_m / 2, 8 + thickness_m / 2, "overhang", length_m=40, plain=True)
    return Course((150.0, 0.0), (replace(beam, underside_m=8 - thickness_m / 2),), altitude_m=8, seed=seed)


def pole_course(thickness_m, seed=0):
    """One pole on the line at 60 m, seen against a wall that is 32 m behind it."""
    pole = Obstacle(60, random.Random(seed).uniform(-0.3, 0.3), thickness_m / 2, 12)
    return Course((78.0, 0.0), (pole, Obstacle(92, 0, 1, 14, "wall", length_m=40)), 12, 5, seed=seed)


def with_every_fault(course):
    camera, estimator = CameraFaults.realistic(course.seed), EstimatorFaults.realistic(course.seed)
    return replace(course, camera_faults=camera, estimator_faults=estimator)


def _long(kind, north_m, east_m, radius_m, height_m, length_m, rng, plain=False):
    heading_deg = 90 + rng.uniform(-25, 25)
    return Obstacle(north_m, east_m, radius_m, height_m, kind, length_m=length_m, heading_deg=heading_deg, plain=plain)
