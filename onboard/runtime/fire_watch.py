"""The camera's watch for fire. It runs after each setpoint, and hands the companion only what never changes."""

from __future__ import annotations

import logging
import math
import secrets
from typing import NamedTuple, Sequence

from onboard.errors import describe
from onboard.geo.frames import LocalFrame
from onboard.geo.geolocation import Ground
from onboard.geo.place import Place
from onboard.geo.vectors import Vector, length
from onboard.mapping.fires import keep_out
from onboard.mapping.tracked import TrackedObstacle
from onboard.reports.sightings import RUNS
from onboard.vision.detection.detector import Detection
from onboard.vision.fire.detections import Bias, FireDetection, Shot, fire_detections
from onboard.vision.fire.photograph import photograph
from onboard.vision.fire.track import FireTrack
from onboard.vision.fire.tracker import FireTracker
from onboard.vision.tracking.levelling import LevelView

# An obstacle model reports doubtful boxes on purpose, since a miss is worse there. An alarm needs surer ones.
OBSTACLE_MODEL_SCORE = 0.65
_BETTER_VIEW = 1.8  # times as wide, before another photograph is worth the radio's time
_GROUND_STEP_M, _GROUND_REACH_M = 25.0, 400.0
_BIAS_STEP_RAD = math.radians(0.2)  # a smaller change is not worth new fits

_log = logging.getLogger(__name__)


class Site(NamedTuple):
    ground: Ground = Ground()
    home_amsl_m: float | None = None


class FoundFire(NamedTuple):
    serial: int
    same_as: int
    place: Place | None
    flames: bool
    smoke: bool
    score: float
    first_s: float
    seen_s: float
    photograph: bytes | None
    labels: frozenset[str]
    keep_out: Sequence[TrackedObstacle]


class FireFindings(NamedTuple):
    run: int  # fires of one run were told apart here; those of two runs are compared by the station
    captured_s: float
    detections: Sequence[FireDetection]
    fires: Sequence[FoundFire]
    ground_wanted_m: Sequence[Vector]


class FireWatch:
    def __init__(self, least_score: float = OBSTACLE_MODEL_SCORE) -> None:
        self._tracker = FireTracker(least_score)
        self._run = secrets.randbelow(RUNS)
        self._local_frame: LocalFrame | None = None
        self._bias = Bias()  # that of the tracks' recent rays
        self._found: dict[int, FoundFire] = {}
        self._photographed_rad: dict[int, float] = {}
        self._complaint = ""

    def look(self, shot: Shot, found: Sequence[Detection], view: LevelView | None, site: Site) -> FireFindings | None:
        """The boxes are in `view`, or else in the frame. None after a fault, which must not stop the steering."""
        try:
            shot = self._follow_bias(shot)
            return self._look(shot, fire_detections(shot, found, view), site)
        except Exception as error:  # noqa: BLE001
            if describe(error) != self._complaint:
                self._complaint = describe(error)
                _log.error("The Jetson cannot follow a fire: %s", self._complaint)
            self._start_afresh()
            return None

    def _start_afresh(self) -> None:
        self._tracker.forget_places()
        self._run = (self._run + 1) % RUNS

    def _follow_bias(self, shot: Shot) -> Shot:
        change = Bias(*(new_rad - old_rad for new_rad, old_rad in zip(shot.bias, self._bias)))
        if math.hypot(*change) > _BIAS_STEP_RAD:
            self._bias = shot.bias
            for track in self._tracker.tracks:
                track.correct(change, shot.captured_s)
        return shot._replace(bias=self._bias)

    def _look(self, shot: Shot, detections: Sequence[FireDetection], site: Site) -> FireFindings:
        if shot.local_frame not in (None, self._local_frame):
            if self._local_frame:
                self._start_afresh()
            self._local_frame = shot.local_frame
        self._tracker.update(detections, shot.captured_s, site.ground if shot.is_placed else None)
        before, self._found = self._found, {}
        for fire in self._tracker.fires:
            known = before.get(fire.serial)
            is_news = known is None or shot.captured_s in (fire.seen_s, fire.located_s) or fire.same_as != known.same_as
            self._found[fire.serial] = self._describe(fire, known, shot, site) if is_news or not known else known
        shown = [each for each in self._tracker.fires if each.seen_s == shot.captured_s and shot.is_placed]
        wanted_m = [point_m for each in shown for point_m in _ground_in_sight(each)]
        return FireFindings(self._run, shot.captured_s, detections, tuple(self._found.values()), wanted_m)

    def _describe(self, fire: FireTrack, known: FoundFire | None, shot: Shot, site: Site) -> FoundFire:
        frame = self._local_frame
        return FoundFire(
            fire.serial,
            fire.same_as,
            Place.from_fix(fire.fix, frame, site.home_amsl_m) if fire.fix and frame else None,
            bool(fire.flames),
            bool(fire.smoke),
            fire.score,
            fire.first_s,
            fire.seen_s,
            self._better_photograph(fire, shot) or (known.photograph if known else None),
            fire.labels,
            () if fire.same_as else keep_out(fire),
        )

    def _better_photograph(self, fire: FireTrack, shot: Shot) -> bytes | None:
        shown = [each for each in (fire.flames, fire.smoke) if each and each.ray.time_s == shot.captured_s]
        if not shown:
            return None
        # Any view will do for the first. A better one has whole flames in it.
        size_rad = shown[0].half_width_rad if shown[0].shows_base and not shown[0].is_smoke else 0.0
        if size_rad <= _BETTER_VIEW * self._photographed_rad.get(fire.serial, -math.inf):
            return None
        self._photographed_rad[fire.serial] = size_rad
        return photograph(shot.image, [each.box for each in shown])


def _ground_in_sight(fire: FireTrack) -> list[Vector]:
    """Along the newest ray, and nearest to where the fire seems to be first."""
    if fire.fix is None or not fire.rays:
        return []
    ray = fire.rays[-1]
    range_m = length(fire.fix.position_m - ray.origin_m)
    doubt_m = 2 * fire.fix.radius_m + _GROUND_STEP_M
    ranges_m = [step * _GROUND_STEP_M for step in range(round(_GROUND_REACH_M / _GROUND_STEP_M))]
    likely_m = sorted(
        (each for each in ranges_m if abs(each - range_m) < doubt_m), key=lambda each: abs(each - range_m)
    )
    return [ray.origin_m + each * ray.direction for each in likely_m]
