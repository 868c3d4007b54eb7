"""Scores detections against labels: COCO's mAP, and what happens at one threshold."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from app.training.datasets.dataset import Sample
from app.training.datasets.labels import Box
from app.training.datasets.pictures import Picture
from app.training.progress import Progress, no_progress
from onboard.vision.detection.detector import Detection, Detector

SCORING_MIN_SCORE = 0.001
MATCH_IOU = 0.5
FOUND_IOU = 0.3  # enough for an alarm; smoke has no sharp edge
MAX_FALSE_ALARM_RATE = 0.01
_MOST_RECALL_GIVEN_UP = 0.05
_LEAST_ALARM_THRESHOLD = 0.2  # below it, pictures unlike the mined ones give false alarms that validation cannot see
# A few validation scenes say little of a new place, where objects score lower. The threshold leaves room for that.
_TYPICAL_RECALL_SHARE, _ODDS_IN_RESERVE = 0.75, 4.0
NOTHING = ""  # the confusion matrix's row for false alarms, and its column for misses
THRESHOLDS = np.round(np.arange(0.05, 0.955, 0.01), 2)

Found = Sequence[Sequence[Detection]]


@dataclass
class Outcome:
    """One picture at one threshold."""

    hits: list[Detection] = field(default_factory=list)
    false_alarms: list[Detection] = field(default_factory=list)
    misses: list[Box] = field(default_factory=list)


def as_camera_frame(sample: Sample, detector: Detector) -> Picture:
    """A phone's photograph is decoded at nearer a camera's size, which is also several times faster."""
    return sample.picture(2 * detector.input_size / max(sample.width, sample.height))


def detect_all(
    detector: Detector, samples: Sequence[Sample], classes: Sequence[str], progress: Progress = no_progress
) -> list[list[Detection]]:
    """Detections of `classes` take their spelling."""
    spelling = {label.casefold(): label for label in classes}
    found = []
    for index, sample in enumerate(samples):
        progress(f"Running {detector.path.name}", index / len(samples))
        picture = as_camera_frame(sample, detector)
        across, down = sample.width / picture.shape[1], sample.height / picture.shape[0]
        found.append(
            [
                Detection(
                    spelling.get(label.casefold(), label), score, (x0 * across, y0 * down, x1 * across, y1 * down)
                )
                for label, score, (x0, y0, x1, y1) in detector.detect(picture)
            ]
        )
    return found


def average_precision(
    samples: Sequence[Sample], found: Found, classes: Sequence[str]
) -> dict[str, tuple[float, float]]:
    """AP50 and AP50-95 for each class that has labels."""
    from faster_coco_eval import COCO, COCOeval_faster

    ids = {label: index + 1 for index, label in enumerate(classes)}

    def entry(picture: int, label: str, edges: Sequence[float], **more: float) -> dict[str, Any]:
        left, top, right, bottom = edges
        bbox = [left, top, right - left, bottom - top]
        return {"image_id": picture + 1, "category_id": ids[label], "bbox": bbox, "area": bbox[2] * bbox[3], **more}

    def collection(entries: list[dict[str, Any]]) -> Any:
        return COCO(
            {
                "images": [{"id": index + 1} for index in range(len(samples))],
                "categories": [{"id": number, "name": label} for label, number in ids.items()],
                "annotations": [{"id": index + 1, **fields} for index, fields in enumerate(entries)],
            }
        )

    truth = [
        entry(index, box.label, box[1:5], iscrowd=int(box.crowd))
        for index, sample in enumerate(samples)
        for box in sample.boxes
        if box.label in ids
    ]
    guesses = [
        entry(index, detection.label, detection.box, score=detection.score, iscrowd=0)
        for index, detections in enumerate(found)
        for detection in detections
        if detection.label in ids
    ]
    if not truth or not guesses:
        return {classes[fields["category_id"] - 1]: (0.0, 0.0) for fields in truth}
    evaluation = COCOeval_faster(collection(truth), collection(guesses), "bbox", print_function=lambda *_: None)
    evaluation.evaluate()
    evaluation.accumulate()
    precision = evaluation.eval["precision"][:, :, :, 0, -1]  # IoU, recall, class; all areas, 100 boxes a picture
    return {
        label: (float(precision[0, :, index].mean()), float(precision[:, :, index].mean()))
        for index, label in enumerate(classes)
        if precision[0, 0, index] >= 0
    }


def mean_average_precision(by_class: dict[str, tuple[float, float]]) -> tuple[float, float]:
    map50, map50_95 = np.mean(list(by_class.values()) or [(0.0, 0.0)], axis=0)
    return float(map50), float(map50_95)


def _overlaps(detections: Sequence[Detection], boxes: Sequence[Box]) -> NDArray[Any]:
    found = np.array([detection.box for detection in detections], float)
    return overlaps_of(found, np.array([box[1:5] for box in boxes], float), np.array([box.crowd for box in boxes]))


def overlaps_of(found: NDArray[Any], labelled: NDArray[Any], crowd: NDArray[Any]) -> NDArray[Any]:
    """The IoU of each found box with each labelled one; against a crowd, the share that lies inside it."""
    ours, theirs = found.reshape(-1, 1, 4), labelled.reshape(1, -1, 4)
    shared = (np.minimum(ours[..., 2:], theirs[..., 2:]) - np.maximum(ours[..., :2], theirs[..., :2])).clip(0).prod(-1)
    our_area, their_area = ((edges[..., 2:] - edges[..., :2]).prod(-1) for edges in (ours, theirs))
    union = np.where(crowd, our_area, our_area + their_area - shared)
    return np.asarray(shared / np.maximum(union, 1e-9))


def match(sample: Sample, detections: Sequence[Detection], threshold: float, iou: float = MATCH_IOU) -> Outcome:
    """The highest-scoring detection takes the free box of its class that it overlaps most."""
    ranked = sorted((d for d in detections if d.score >= threshold), key=lambda detection: -detection.score)
    outcome = Outcome()
    free = {index for index, box in enumerate(sample.boxes) if not box.crowd}
    for detection, overlaps in zip(ranked, _overlaps(ranked, sample.boxes), strict=True):
        near = [i for i in np.flatnonzero(overlaps >= iou).tolist() if sample.boxes[i].label == detection.label]
        if takeable := free.intersection(near):
            free.remove(max(takeable, key=overlaps.item))
            outcome.hits.append(detection)
        elif not any(sample.boxes[index].crowd for index in near):
            outcome.false_alarms.append(detection)
    outcome.misses = [sample.boxes[index] for index in sorted(free)]
    return outcome


def match_all(samples: Sequence[Sample], found: Found, threshold: float, iou: float = MATCH_IOU) -> list[Outcome]:
    return [match(sample, detections, threshold, iou) for sample, detections in zip(samples, found, strict=True)]


def precision_recall(outcomes: Sequence[Outcome], label: str | None = None) -> tuple[float, float]:
    hits, false_alarms, misses = (
        sum(label in (None, item.label) for outcome in outcomes for item in getattr(outcome, kind))
        for kind in ("hits", "false_alarms", "misses")
    )
    return hits / max(hits + false_alarms, 1), hits / max(hits + misses, 1)


@dataclass(frozen=True)
class Sweep:
    """Precision and recall at each of THRESHOLDS."""

    precision: NDArray[Any]
    recall: NDArray[Any]

    @property
    def f1(self) -> NDArray[Any]:
        return np.asarray(2 * self.precision * self.recall / np.maximum(self.precision + self.recall, 1e-9))

    def suggested_threshold(self) -> float:
        """Low in the range where F1 is within 1 % of its best, since a missed obstacle costs more than a false one."""
        good = THRESHOLDS[self.f1 >= 0.99 * self.f1.max()]
        return float(good[len(good) // 4])

    def curves(self) -> dict[str, list[tuple[float, float]]]:
        drawn = self.recall > 0
        return {
            name: list(zip(THRESHOLDS[drawn].tolist(), values[drawn].tolist(), strict=True))
            for name, values in vars(self).items()
        }


def sweep(samples: Sequence[Sample], found: Found, iou: float = MATCH_IOU) -> Sweep:
    outcomes = match_all(samples, found, THRESHOLDS[0], iou)
    hit_scores = np.array([detection.score for outcome in outcomes for detection in outcome.hits])
    false_scores = np.array([detection.score for outcome in outcomes for detection in outcome.false_alarms])
    objects = len(hit_scores) + sum(len(outcome.misses) for outcome in outcomes)
    hits, false_alarms = ((scores >= THRESHOLDS[:, None]).sum(axis=1) for scores in (hit_scores, false_scores))
    return Sweep(hits / np.maximum(hits + false_alarms, 1), hits / max(objects, 1))


def share_found(samples: Sequence[Sample], found: Found, threshold: float) -> float:
    return precision_recall(match_all(samples, found, threshold, FOUND_IOU))[1]


def top_scores(found: Found) -> NDArray[Any]:
    return np.array([max((detection.score for detection in detections), default=0.0) for detections in found])


def false_alarm_rate(found_in_others: Found, threshold: float) -> float | None:
    """The share of the pictures that have a detection."""
    return float(np.mean(top_scores(found_in_others) >= threshold)) if found_in_others else None


def alarm_threshold(samples: Sequence[Sample], found: Found, found_in_others: Found) -> float:
    """The lowest threshold with a good F1, raised until the other pictures give few enough false alarms.

    It is not raised at any price, or one real object among the other pictures would make the model blind.
    """
    curve = sweep(samples, found, FOUND_IOU)
    allowed = THRESHOLDS >= _LEAST_ALARM_THRESHOLD
    typical_score = THRESHOLDS[curve.recall > _TYPICAL_RECALL_SHARE * curve.recall[allowed][0]].max(initial=0)
    highest = typical_score / (typical_score + _ODDS_IN_RESERVE * (1 - typical_score))
    allowed &= max(highest, _LEAST_ALARM_THRESHOLD) >= THRESHOLDS
    allowed &= curve.f1 >= 0.95 * curve.f1[allowed].max()
    allowed &= curve.recall >= curve.recall[allowed][0] - _MOST_RECALL_GIVEN_UP
    rates = (top_scores(found_in_others) >= THRESHOLDS[allowed, None]).mean(axis=1)
    return float(THRESHOLDS[allowed][rates.clip(MAX_FALSE_ALARM_RATE).argmin()])


def confusion(outcomes: Sequence[Outcome]) -> Counter[tuple[str, str]]:
    """Counts by true class and detected class. A false alarm on a missed box is one object, misnamed."""
    counts: Counter[tuple[str, str]] = Counter()
    for outcome in outcomes:
        counts.update((detection.label, detection.label) for detection in outcome.hits)
        missed = set(range(len(outcome.misses)))
        for detection, overlaps in zip(
            outcome.false_alarms, _overlaps(outcome.false_alarms, outcome.misses), strict=True
        ):
            under = max(missed, key=overlaps.item, default=None)
            if under is not None and overlaps[under] >= MATCH_IOU:
                missed.remove(under)
                counts[outcome.misses[under].label, detection.label] += 1
            else:
                counts[NOTHING, detection.label] += 1
        counts.update((outcome.misses[index].label, NOTHING) for index in missed)
    return counts
