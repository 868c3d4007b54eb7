"""What it costs to fly each of many paths, for how near it comes to obstacles."""

from __future__ import annotations

import numpy as np

from onboard.geo.vectors import Array, lengths
from onboard.planning.surroundings import KEEP_OUT_M, LEAVING_SLOPE, Surroundings

_KEEP_OUT_S = 0.04  # the keep-out grows with speed, as the autopilot's tracking error does
_COMFORT_M, _COMFORT_S = 1.4, 0.06  # a further margin, given up when there is no room
_DISCOMFORT_COST = 0.6
_BREACH_COST_PER_M, _TOUCH_WEIGHT_PER_M = 6.0, 5.0
_EXCUSED_WITHIN_M = 3.0
_LAST_URGENCY = 0.3  # trouble far ahead leaves time to think again


def collision_cost(around: Surroundings, paths_m: Array, step_s: float) -> Array:
    """`paths_m` has one row for now and one after each step, and a column for each path."""
    speeds_mps = lengths(np.diff(paths_m, axis=0)) / step_s
    ahead_s = step_s * np.arange(len(paths_m))[:, None]
    clearances_m = around.clearances_m(paths_m, ahead_s)
    present_m, clearances_m = clearances_m[:, :1], clearances_m[:, 1:]

    keep_out_m = KEEP_OUT_M + _KEEP_OUT_S * speeds_mps
    comfort_m = _COMFORT_M + _COMFORT_S * speeds_mps
    discomfort = np.clip((keep_out_m + comfort_m - clearances_m.min(axis=0)) / comfort_m, 0, 1)
    # From inside the keep-out, only going deeper is a breach. Otherwise there would be no way out.
    needed_m = np.minimum(keep_out_m, present_m - 0.02)
    # That excuses only the surface that it is beside, and not the others on its way.
    beyond_m = np.maximum(lengths(paths_m[1:] - paths_m[0]) - _EXCUSED_WITHIN_M, 0)
    needed_m[0] = np.minimum(keep_out_m, needed_m[0] + LEAVING_SLOPE * beyond_m)
    breaches_m = np.maximum(needed_m - clearances_m, 0)
    # The keep-out of a fire or a moving thing is many metres deep. Touching a surface must still be worse.
    breaches_m[0] *= 1 + _TOUCH_WEIGHT_PER_M * breaches_m[0]
    cost = _DISCOMFORT_COST * discomfort**2 + breaches_m.sum(axis=0) * (_BREACH_COST_PER_M + speeds_mps)
    cost *= np.linspace(1, _LAST_URGENCY, len(cost))[:, None]
    return np.asarray(cost.max(axis=0) + 0.3 * cost.mean(axis=0))
