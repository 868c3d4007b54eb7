"""Gives each detection to a fire, so that one frame is no alarm and one fire is never two."""

from __future__ import annotations

import itertools
import math
from typing import Sequence

from onboard.geo.geolocation import Ground
from onboard.vision.fire.detections import FireDetection, angle_between
from onboard.vision.fire.track import FireTrack

MOST_FIRES = 100
_MOST_CANDIDATES = 20
_LONGEST_FRAME_S = 0.4  # a pause between frames is no evidence
_LOCATE_EVERY_S = 0.4
_DOUBT = 0.2  # a box that falls further short of the least score is not followed
_SMOKE_GAP = 1.4
_FLAMES_APART, _SMOKE_APART, _RESOLVED_RAD = 2.0, 5.0, math.radians(3)
_STALE_COST, _CANDIDATE_COST = 0.3, 0.3  # or two tracks of one fire would take turns


class FireTracker:
    """Each frame costs at most a few fits of a position, however many fires there are."""

    def __init__(self, least_score: float) -> None:
        """A detection that keeps to `least_score` becomes a fire."""
        self._least_score = least_score
        self.fires: list[FireTrack] = []  # the confirmed ones
        self._candidates: list[FireTrack] = []
        self._serials = itertools.count(1)
        self._frame_s = -math.inf

    @property
    def tracks(self) -> list[FireTrack]:
        return [each for each in self.fires if not each.same_as] + self._candidates

    def forget_places(self) -> None:
        """The local frame has changed, so that no ray holds any more."""
        self.fires, self._candidates = [], []

    def update(self, detections: Sequence[FireDetection], time_s: float, ground: Ground | None) -> None:
        """`ground` is None for a frame that has no pose or no lens."""
        self._candidates = [each for each in self._candidates if each.is_followed(time_s)][:_MOST_CANDIDATES]
        shown = self._assign(_groups(detections, self._least_score - _DOUBT), self._frame_s)
        elapsed_s, self._frame_s = min(max(time_s - self._frame_s, 0.0), _LONGEST_FRAME_S), time_s
        for track in self.tracks:
            if track in shown:
                track.hit(shown[track], elapsed_s, ground is not None, self._least_score)
            else:
                track.miss(elapsed_s)
        _note_neighbours(shown)

        confirmed = next((each for each in self._candidates if each.has_enough_evidence), None)
        # Most candidates are false, and are not worth a fit.
        known = (each for each in self.tracks if each.serial and each.has_new_rays)
        due = (each for each in known if time_s - each.located_s >= _LOCATE_EVERY_S)
        chosen = confirmed or min(due, key=lambda each: each.located_s, default=None)
        if chosen and ground and chosen.rays:
            chosen.relocate(ground, time_s)
        if chosen:
            self._confirm_or_merge(chosen, ground or Ground())

    def _assign(self, groups: list[list[FireDetection]], previous_s: float) -> dict[FireTrack, list[FireDetection]]:
        shown: dict[FireTrack, list[FireDetection]] = {}
        pairs = [
            (mismatch + _STALE_COST * (track.seen_s < previous_s) + _CANDIDATE_COST * (not track.serial), track, index)
            for track in self.tracks
            for index, group in enumerate(groups)
            if (mismatch := track.mismatch(group)) < 1
        ]
        left = dict(enumerate(groups))
        for _, track, index in sorted(pairs, key=lambda pair: pair[0]):
            if index in left and track not in shown:
                shown[track] = left.pop(index)
        for group in left.values():
            self._candidates.append(track := FireTrack(group[0].ray.time_s))
            shown[track] = group
        return shown

    def _confirm_or_merge(self, track: FireTrack, ground: Ground) -> None:
        others = (each for each in self.fires if each is not track and not each.same_as)
        same = next((each for each in others if track.is_same_fire(each, ground)), None)
        if not track.serial:
            self._candidates.remove(track)
        if same is None and not track.serial:
            track.serial = next(self._serials)
            self.fires = [*self.fires[1 - MOST_FIRES :], track]
        elif same is not None:
            earlier, later = sorted((same, track), key=lambda each: each.serial or math.inf)
            earlier.absorb(later)
            later.same_as = earlier.serial
            for each in self.tracks:
                if later in each.seen_beside:
                    each.seen_beside.add(earlier)


def _groups(detections: Sequence[FireDetection], least_strength: float) -> list[list[FireDetection]]:
    """The boxes that touch at their bases are one fire. In each group the flames come first, and then the surest."""
    groups: list[list[FireDetection]] = []
    for found in sorted(detections, key=lambda each: (each.is_smoke, -each.strength)):
        gaps = [_gap(found, group[0]) for group in groups]
        is_credible = found.strength >= least_strength
        if min(gaps, default=math.inf) < (_SMOKE_GAP if found.is_smoke else 1.0):
            nearest = groups[gaps.index(min(gaps))]
            if is_credible or (found.is_smoke and nearest[0].glows):
                nearest.append(found)
        elif is_credible:
            groups.append([found])
    return groups


def _gap(one: FireDetection, other: FireDetection) -> float:
    """It is 1 where their bases just touch."""
    return angle_between(one.ray.direction, other.ray.direction) / (one.half_width_rad + other.half_width_rad + 1e-9)


def _note_neighbours(shown: dict[FireTrack, list[FireDetection]]) -> None:
    """What one frame shows well apart is two fires for good."""
    for (track, own), (neighbour, theirs) in itertools.permutations(shown.items(), 2):
        if neighbour.serial and any(itertools.starmap(_are_apart, itertools.product(own, theirs))):
            track.seen_beside.add(neighbour)


def _are_apart(one: FireDetection, other: FireDetection) -> bool:
    if one.is_smoke != other.is_smoke or not (one.shows_base and other.shows_base):
        return False
    # Far flames are a few pixels wide, and the model may box them twice.
    is_resolved = angle_between(one.ray.direction, other.ray.direction) > _RESOLVED_RAD
    return is_resolved and _gap(one, other) > (_SMOKE_APART if one.is_smoke else _FLAMES_APART)
