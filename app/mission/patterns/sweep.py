"""The back-and-forth path that covers an area, concave or holed, without ever leaving it."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from app.maps.mercator import Points
from app.mission.patterns.shortest_path import PathFinder
from onboard.errors import EmberwingError
from onboard.link.missions.items import ITEM_LIMIT

# Keeps the path inside a fence drawn on the same edge, after positions are rounded.
_INSET_M = 0.5
_MOST_CORNERS, _COARSEST_M = 1000, 8.0


def sweep(passes: Sequence[tuple[BaseGeometry, float]], spacing_m: float, entry: Points | None = None) -> Points:
    """For each area and heading in turn, lines `spacing_m` apart, joined inside the areas. It begins near `entry`."""
    insides, line_ends = [], []
    for area, heading_deg in passes:
        sine, cosine = math.sin(math.radians(heading_deg)), math.cos(math.radians(heading_deg))
        rotation = np.array([[sine, cosine], [cosine, -sine]])  # Its own inverse.
        turned = _smoothed_inside(_rotated(area, rotation))
        if turned.is_empty:
            raise EmberwingError("The area is too small to survey.")
        order = _in_flying_order(*_lines(turned, spacing_m), None if entry is None else entry @ rotation)
        line_ends.append(order.reshape(-1, 2) @ rotation)
        insides.append(_rotated(turned, rotation))
        entry = line_ends[-1][-1]
    ends, inner = np.concatenate(line_ends), shapely.union_all(insides) if len(insides) > 1 else insides[0]
    finder = PathFinder(shapely.buffer(inner, _INSET_M / 4, join_style="mitre"), inner)
    pieces, done = [], 0
    for turn in np.flatnonzero(~finder.is_clear(ends[1:-1:2], ends[2::2])) if len(ends) > 2 else ():
        after = 2 * int(turn) + 2
        bends = finder.bends(ends[after - 1], ends[after])
        if bends is None:
            raise EmberwingError("The area falls into separate pieces. Survey each on its own.")
        pieces += [ends[done:after], bends]
        done = after
    return np.concatenate([*pieces, ends[done:]])


def with_overshoot(area: BaseGeometry, heading_deg: float, overshoot_m: float) -> BaseGeometry:
    """Stretched both ways along the heading, so that the aircraft turns outside the area."""
    step = overshoot_m * np.array([math.sin(math.radians(heading_deg)), math.cos(math.radians(heading_deg))])
    rings = [shapely.get_coordinates(ring) for ring in shapely.get_rings(shapely.get_parts(area))]
    edges = np.concatenate([np.stack([ring[:-1], ring[1:]], axis=1) for ring in rings])
    swept = np.asarray(shapely.convex_hull(shapely.multipoints(np.concatenate([edges - step, edges + step], axis=1))))
    # Closes the hairline cracks between the pieces.
    return shapely.union_all([area, *swept[shapely.area(swept) > 0]]).buffer(1e-3, join_style="mitre")


def _rotated(area: BaseGeometry, rotation: Points) -> BaseGeometry:
    return shapely.transform(area, lambda points: points @ rotation)


def _smoothed_inside(area: BaseGeometry) -> BaseGeometry:
    """A traced edge can have thousands of corners that no aircraft could follow. The result stays within it."""
    tolerance_m = _INSET_M / 2
    while True:
        simple = shapely.simplify(area, tolerance_m)
        if shapely.get_num_coordinates(simple) <= _MOST_CORNERS or tolerance_m >= _COARSEST_M:
            break
        tolerance_m *= 2
    if shapely.get_num_coordinates(simple) > 2 * _MOST_CORNERS:
        raise EmberwingError(f"The area is too ragged: it keeps over {2 * _MOST_CORNERS:,} corners when smoothed.")
    return shapely.buffer(simple, -tolerance_m - _INSET_M / 2, join_style="mitre", mitre_limit=2)


def _lines(area: BaseGeometry, spacing_m: float) -> tuple[Points, list[int]]:
    """Where each row runs inside the area, as (line, end, xy), and the row of each line."""
    _, bottom, _, top = area.bounds
    row_count = max(math.ceil((top - bottom) / spacing_m), 1)
    first_y = (top + bottom - (row_count - 1) * spacing_m) / 2
    rings = [shapely.get_coordinates(ring) for ring in shapely.get_rings(shapely.get_parts(area))]
    starts, stops = (np.concatenate([ring[cut] for ring in rings]) for cut in (slice(-1), slice(1, None)))
    # An edge crosses the rows from its lower end up to, but not including, its upper one.
    low, high = np.sort(np.ceil((np.stack([starts[:, 1], stops[:, 1]]) - first_y) / spacing_m), axis=0)
    crossings = (high - low).astype(np.int64)
    if crossings.sum() > ITEM_LIMIT:
        raise EmberwingError(
            f"The survey would need over {ITEM_LIMIT:,} waypoints. Fly higher, overlap less or split the area."
        )
    edge = np.repeat(np.arange(len(starts)), crossings)
    rows = low[edge] + np.arange(len(edge)) - np.repeat(np.cumsum(crossings) - crossings, crossings)
    y = first_y + rows * spacing_m
    along = (y - starts[edge, 1]) / (stops[edge, 1] - starts[edge, 1])
    x = starts[edge, 0] + along * (stops[edge, 0] - starts[edge, 0])
    order = np.lexsort((x, rows))
    if not len(order):
        raise EmberwingError("The area falls into separate pieces. Survey each on its own.")
    return np.column_stack([x, y])[order].reshape(-1, 2, 2), rows[order][::2].astype(int).tolist()


def _in_flying_order(lines: Points, rows: list[int], near: Points | None) -> Points:
    """Stay in one strip of overlapping lines while it lasts, then go to the nearest end of another."""
    spans = lines[:, :, 0].tolist()
    by_row: dict[int, set[int]] = defaultdict(set)
    for line, row in enumerate(rows):
        by_row[row].add(line)

    def neighbours(line: int, step: int) -> list[int]:
        left, right = spans[line]
        return [other for other in by_row[rows[line] + step] if spans[other][0] <= right and spans[other][1] >= left]

    ordered = []
    waiting = np.ones(len(lines), dtype=bool)
    line, entry = 0, 0
    if near is not None:
        is_outer = np.isin(rows, (rows[0], rows[-1]))
        distances_m = np.where(is_outer[:, None], np.linalg.norm(lines - near, axis=2), np.inf)
        line, entry = divmod(int(distances_m.argmin()), 2)
    while True:
        ordered.append(lines[line, ::-1] if entry else lines[line])
        by_row[rows[line]].remove(line)
        waiting[line] = False
        if len(ordered) == len(lines):
            return np.array(ordered)
        here = ordered[-1][1]
        if adjoining := neighbours(line, 1) or neighbours(line, -1):
            _, line, entry = min(
                (abs(spans[other][end] - here[0]), other, end) for other in adjoining for end in (0, 1)
            )
        else:
            distances_m = np.where(waiting[:, None], np.linalg.norm(lines - here, axis=2), np.inf)
            line, entry = divmod(int(distances_m.argmin()), 2)
