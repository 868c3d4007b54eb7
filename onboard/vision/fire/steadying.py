"""Takes the wander of the autopilot's attitude out of a fire's lines of sight, where it would pass for parallax.

The pictures show how the camera has turned better than the autopilot does, but they drift. So the
angles between the rays are taken from the pictures, and where they point as a whole from the autopilot.
"""

from __future__ import annotations

import math
from typing import Sequence

import numpy as np

from onboard.geo.geolocation import Ray
from onboard.geo.vectors import lengths

_DRIFT_S = 10.0  # over a longer time than this, the autopilot is the steadier
_MOST_RAD = math.radians(3.5)  # more than this is not wander, so the pictures are wrong


def steadied(rays: Sequence[Ray]) -> list[Ray]:
    if any(ray.visual_to_ned is None for ray in rays):
        return list(rays)
    rotations, seen = np.array([ray.visual_to_ned for ray in rays]), np.array([ray.direction for ray in rays])
    times_s = np.array([ray.time_s for ray in rays])
    weights = np.exp(-(((times_s - times_s[:, None]) / _DRIFT_S) ** 2))
    mean = np.tensordot(weights, rotations, 1)
    directions = (mean @ rotations.transpose(0, 2, 1) @ seen[..., None])[..., 0]
    directions /= lengths(directions)[:, None]
    if lengths(directions - seen).max() > _MOST_RAD:
        return list(rays)
    return [ray._replace(direction=direction) for ray, direction in zip(rays, directions)]
