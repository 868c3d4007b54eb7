"""Fits sliding-window templates to a data set: linear SVMs, with hard-negative mining."""

from __future__ import annotations

import math
import os
import time
import warnings
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
from onnx.helper import set_model_props
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import LinearSVC

from app.training.datasets.dataset import Sample
from app.training.datasets.pictures import OUTPUT_MARK
from app.training.progress import Progress
from app.training.scoring import overlaps_of
from app.training.train.classic.graph import Scan, build_graph
from app.training.train.classic.template import CHANNELS, STEP_PX, Array, FeatureMaps, Template
from app.training.train.plan import Plan
from onboard.errors import EmberwingError
from onboard.vision.detection.detector import FAMILY_KEY, Detector

MOST_CLASSES = 10
_FAMILIES = {"hog": "HOG and SVM", "parts": "deformable parts"}
_OBJECT_CELLS = 28
_MOST_SHAPES = 3
_LEAST_BOXES_A_SHAPE = 20
_LEVELS_AN_OCTAVE, _MOST_LEVELS, _LARGEST_ZOOM = 3, 10, 2.0
_MOST_PICTURES_A_ROUND = 400
_ROOT_ROUNDS, _PART_ROUNDS = 3, 2
_POSITIVE_IOU, _NEGATIVE_IOU = 0.7, 0.4
_NEGATIVES_A_ROUND, _MOST_NEGATIVES = 3000, 9000
_SVM_C = 0.02


def train_classic(plan: Plan, progress: Progress) -> dict[str, Any]:
    settings, started_s = plan.settings, time.monotonic()
    if len(plan.card.classes) > MOST_CLASSES:
        raise EmberwingError(f"--method {settings.method} takes at most {MOST_CLASSES} classes. Use YOLO for more")
    settings.work_dir.mkdir(parents=True, exist_ok=True)
    (settings.work_dir / OUTPUT_MARK).touch()
    trainer = _Trainer(plan)
    rounds = _ROOT_ROUNDS + _PART_ROUNDS * (settings.method == "parts")
    for number in range(rounds):
        if number == _ROOT_ROUNDS:
            trainer.add_parts()
        # Each round gets an equal share of the time that is left.
        seconds = (started_s + 60 * settings.minutes - time.monotonic()) / (rounds - number)
        for share in trainer.fit_once(time.monotonic() + seconds / 2):
            progress(f"Mining hard negatives, round {number + 1} of {rounds}", (number + share) / rounds)
    seconds = time.monotonic() - started_s
    progress("Validating", 1.0)
    graph, _ = build_graph(trainer.templates, settings.input_size, trainer.zooms)
    set_model_props(graph, {FAMILY_KEY: _FAMILIES[settings.method]})
    validation = plan.validate(graph)
    plan.publish(graph, validation)
    test = plan.score(graph, plan.parts.test, validation.threshold) if plan.parts.test else None
    return {
        "model": str(settings.out),
        "classes": list(plan.card.classes),
        "device": "cpu",
        "train_images": len(plan.parts.train),
        "seconds": seconds,
        "validation": asdict(validation),
        "test": test and asdict(test),
    }


class _Trainer:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._random = np.random.default_rng(plan.settings.seed)
        self.templates: list[Template] = []
        boxes = np.concatenate([self._boxes(sample) for sample in plan.parts.train])
        sizes = boxes[:, 2:4] - boxes[:, :2]
        for class_id in range(len(plan.card.classes)):
            shapes = _shapes_in_cells(sizes[(boxes[:, 4] == class_id) & (boxes[:, 5] == 0)])
            self.templates += [
                Template(class_id, np.zeros((CHANNELS, rows + 2, columns + 2))) for rows, columns in shapes
            ]
        self.zooms = _zooms(sizes[boxes[:, 5] == 0])
        self._negatives: list[deque[Array]] = [deque(maxlen=_MOST_NEGATIVES) for _ in self.templates]

    def add_parts(self) -> None:
        self.templates = [template.with_parts() for template in self.templates]
        for negatives in self._negatives:
            negatives.clear()

    def fit_once(self, until_s: float) -> Iterator[float]:
        """Finds each object's best window and the worst false alarms, then refits. Yields its progress."""
        plan, settings = self._plan, self._plan.settings
        graph, scans = build_graph(self.templates, settings.input_size, self.zooms, for_training=True)
        plan.write_model(graph, path := settings.work_dir / "latest.onnx", plan.card)
        detector = Detector(path, settings.threads or os.cpu_count() or 1, provider="cpu")
        order = self._random.permutation(len(plan.parts.train))[:_MOST_PICTURES_A_ROUND]
        positives: list[list[Array]] = [[] for _ in self.templates]
        for done, index in enumerate(order):
            if time.monotonic() > until_s and all(positives):
                break
            yield done / len(order)
            sample = plan.parts.train[index]
            picture = sample.picture(2 * self._zoom(sample))
            outputs = dict(
                zip(detector.network.output_names, detector.network.run(detector.prepare(picture)), strict=True)
            )
            self._collect(sample, scans, outputs, positives, math.ceil(_NEGATIVES_A_ROUND / len(order)))
        self.templates = list(map(_fitted, self.templates, positives, self._negatives))

    def _collect(
        self, sample: Sample, scans: list[Scan], outputs: dict[str, Array], positives: list[list[Array]], count: int
    ) -> None:
        boxes = self._boxes(sample)
        for index, template in enumerate(self.templates):
            own = [scan for scan in scans if scan.template == index]
            if not own:
                continue
            windows = np.concatenate([scan.boxes for scan in own])
            # Until there are weights, every window ties, and the noise picks random negatives.
            scores = np.concatenate([outputs[scan.scores] for scan in own]) + 1e-4 * self._random.random(len(windows))
            objects = boxes[boxes[:, 4] == template.class_id]
            for box in objects[objects[:, 5] == 0]:
                if self._nearest_in_shape(box) == index:
                    overlaps = _overlaps(windows, box[None])[:, 0]
                    best = int((overlaps + (overlaps >= _POSITIVE_IOU) * (100 + scores)).argmax())
                    if overlaps[best] > _NEGATIVE_IOU:
                        positives[index].append(_window(template, own, outputs, best))
            # Neighbouring windows are nearly alike, so the negatives are drawn from ten times as many.
            hardest = np.argsort(-scores)[: 200 * count]
            hardest = hardest[_overlaps(windows[hardest], objects).max(axis=1, initial=0) < _NEGATIVE_IOU][: 10 * count]
            drawn = self._random.permutation(hardest)[:count]
            self._negatives[index].extend(_window(template, own, outputs, int(place)) for place in drawn)

    def _nearest_in_shape(self, box: Array) -> int:
        def mismatch(template: Template) -> tuple[bool, float]:
            rows, columns = np.array(template.root.shape[1:]) - 2
            return template.class_id != box[4], abs(math.log((box[2] - box[0]) / (box[3] - box[1]) * rows / columns))

        return min(range(len(self.templates)), key=lambda index: mismatch(self.templates[index]))

    def _zoom(self, sample: Sample) -> float:
        width, height = self._plan.settings.input_size
        return min(width / sample.width, height / sample.height)

    def _boxes(self, sample: Sample) -> Array:
        """Left, top, right and bottom in the input's pixels, the class, and whether it is a crowd."""
        zoom, classes = self._zoom(sample), self._plan.card.classes
        rows = [(*np.multiply(box[1:5], zoom), classes.index(box.label), box.crowd) for box in sample.boxes]
        return np.array(rows).reshape(-1, 6)


def _shapes_in_cells(sizes: Array) -> list[tuple[int, int]]:
    """One rigid window cannot fit a car both from its side and from its front, so a class may get several."""
    if not len(sizes):
        return []
    aspects = np.log(sizes[:, 0] / sizes[:, 1])
    spread = np.ptp(np.percentile(aspects, (5, 95)))
    count = max(1, min(_MOST_SHAPES, math.ceil(spread / 0.6), len(sizes) // _LEAST_BOXES_A_SHAPE, len(set(aspects))))
    centres = KMeans(count, n_init=3, random_state=0).fit(aspects[:, None]).cluster_centers_[:, 0].clip(-2, 2)
    side = math.sqrt(_OBJECT_CELLS)
    return sorted({(round(side * math.exp(-centre / 2)), round(side * math.exp(centre / 2))) for centre in centres})


def _zooms(sizes: Array) -> list[float]:
    """The pyramid's levels, which bring the data set's objects to the windows' size."""
    needed = 2 * STEP_PX * np.sqrt(_OBJECT_CELLS / sizes.prod(axis=1))
    least, most = np.minimum(np.percentile(needed, (2, 98)), _LARGEST_ZOOM)
    count = min(_MOST_LEVELS, math.ceil(_LEVELS_AN_OCTAVE * math.log2(most / least)) + 1)
    return list(np.geomspace(least, most, count))


def _overlaps(windows: Array, boxes: Array) -> Array:
    return overlaps_of(windows, boxes[:, :4], crowd=boxes[:, 5])


def _window(template: Template, scans: Sequence[Scan], outputs: dict[str, Array], place: int) -> Array:
    """The features at a place that counts through the scans, one after another."""
    for scan in scans:
        if place < len(scan.boxes):
            break
        place -= len(scan.boxes)
    parts = outputs.get(f"parts_{scan.level}")
    maps = FeatureMaps(outputs[f"root_{scan.level}"][0], None if parts is None else parts[0])
    return template.features(maps, *divmod(place, scan.columns))


def _fitted(template: Template, positives: Sequence[Array], negatives: Sequence[Array]) -> Template:
    if not positives or not negatives:
        # It has seen nothing to find, so it finds nothing.
        return template if template.root.any() else Template(template.class_id, template.root, bias=-3.0)
    is_object = np.arange(len(positives) + len(negatives)) < len(positives)
    svm = LinearSVC(C=_SVM_C, class_weight={True: 3, False: 1}, intercept_scaling=10, tol=0.01, random_state=0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        svm.fit(np.stack([*positives, *negatives]), is_object)
    return template.with_weights(svm.coef_[0], float(svm.intercept_[0]))
