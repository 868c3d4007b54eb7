"""Makes training batches: pictures zoomed, flipped, recoloured and tiled into mosaics."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from app.training.datasets.dataset import Sample
from app.training.datasets.pictures import Picture
from app.training.train.pasting import free_place, paste
from onboard.vision.detection.detector import PAD_GREY

CACHE_BYTES = 1_500_000_000
_LARGEST_ZOOM, _LARGEST_STRONG_ZOOM = 1.5, 2.0
_CLOSE_UP_SHARE, _CLOSE_UP_ZOOM = 0.2, 2.2
_PASTED_SHARE, _PASTED_CONTRASTS = 0.6, (0.5, 1.3)
_MIXUP_SHARE, _GREY_SHARE, _ON_OBJECT_SHARE = 0.4, 0.15, 0.6
_GREY = np.array([[0.114, 0.587, 0.299]] * 3)


class PictureCache:
    """Decoded pictures, no larger than augmentation needs them, for as many as there is room."""

    def __init__(
        self, samples: Sequence[Sample], input_size: tuple[int, int], largest_zoom: float, room_bytes: int
    ) -> None:
        self.largest_zoom = largest_zoom
        self.room_bytes = room_bytes
        self.zooms = [min(input_size[0] / sample.width, input_size[1] / sample.height) for sample in samples]
        self._samples = samples
        self._kept: dict[int, Picture] = {}

    def __getitem__(self, index: int) -> Picture:
        if index in self._kept:
            return self._kept[index]
        sample = self._samples[index]
        zoom = min(1.0, self.zooms[index] * self.largest_zoom)
        size = max(1, round(sample.width * zoom)), max(1, round(sample.height * zoom))
        picture = np.asarray(cv2.resize(sample.picture(zoom), size), np.uint8)
        if self.room_bytes > 0:
            self._kept[index] = picture
            self.room_bytes -= picture.nbytes
        return picture


def colour_change(random: np.random.Generator, strength: float, grey: bool = False) -> NDArray[Any]:
    """A matrix for cv2.transform."""
    saturation, gain, offset, *tint = random.uniform(-strength, strength, 6)
    mix = _GREY + (np.eye(3) - _GREY) * (0 if grey else 1 + 0.5 * saturation)
    gains = np.exp(0.35 * gain + 0.08 * np.array(tint))
    return np.asarray(np.c_[mix * gains[:, None], np.full(3, 20 * offset)])


class Batches:
    """Each canvas is only as large as its objects need, since a step's cost goes by pixels.

    `strong` zooms and stretches further, adds close-ups, and drops the colour of some pictures. It pastes objects into
    other pictures (copy-paste), and blends some pictures in pairs (mixup).
    """

    def __init__(
        self,
        samples: Sequence[Sample],
        classes: Sequence[str],
        input_size: tuple[int, int],
        style: str,
        seed: int,
        strong: bool = False,
    ) -> None:
        self._samples = samples
        self._style, self._strong = style, strong
        self._random = np.random.default_rng(seed)
        self._order: list[int] = []
        self._pictures = PictureCache(
            samples, input_size, _LARGEST_STRONG_ZOOM if strong else _LARGEST_ZOOM, CACHE_BYTES
        )
        self._zooms = self._pictures.zooms
        ids = {label: index for index, label in enumerate(classes)}
        self._boxes = [
            np.array([(*box[1:5], ids[box.label]) for box in sample.boxes if not box.crowd]).reshape(-1, 5)
            for sample in samples
        ]
        zoomed = zip(self._zooms, self._boxes, strict=True)
        large_object = np.percentile(np.concatenate([(b[:, 2:4] - b[:, :2]) * zoom for zoom, b in zoomed]), 90, axis=0)
        whole = np.median([(s.width * zoom, s.height * zoom) for zoom, s in zip(self._zooms, samples, strict=True)], 0)
        wanted = whole if style == "light" else np.minimum(whole, np.maximum(2.5 * large_object, 256))
        self.width, self.height = (max(64, int(np.ceil(side / 32 - 0.01)) * 32) for side in wanted)
        self.canvases_per_epoch = len(samples) * float(whole.prod()) / (self.width * self.height)

    def become_one_of(self, copies: int, seed: int) -> None:
        """For a copy in a process of its own: other batches than the rest, and a share of the cache."""
        self._random, self._order = np.random.default_rng(seed), []
        self._pictures.room_bytes //= copies

    def next(self, count: int, settling: bool = False) -> tuple[Picture, NDArray[np.float32]]:
        """Pictures as count×height×width×BGR, and boxes as (class, x, y, width, height), padded with zeros.

        A run ends `settling` on pictures that are more like those it will meet.
        """
        canvases = np.empty((count, self.height, self.width, 3), np.uint8)
        gentle = settling or self._style == "light"
        found = [self._fill(canvas, gentle) for canvas in canvases]
        targets = np.zeros((count, max(1, *map(len, found)), 5), np.float32)
        for target, boxes in zip(targets, found, strict=True):
            target[: len(boxes)] = np.c_[boxes[:, 4], (boxes[:, :2] + boxes[:, 2:4]) / 2, boxes[:, 2:4] - boxes[:, :2]]
        return canvases, targets

    def _fill(self, canvas: Picture, gentle: bool) -> NDArray[Any]:
        found = [self._paint(canvas, tile, gentle) for tile in self._tiles(gentle)]
        if self._strongly(_PASTED_SHARE):
            found.append(self._paste(canvas, np.concatenate(found)))
        elif not gentle and self._strongly(_MIXUP_SHARE):
            second = np.empty_like(canvas)
            found.append(self._paint(second, (0, 0, self.width, self.height), gentle))
            cv2.addWeighted(canvas, 0.5, second, 0.5, 0, canvas)
        return np.concatenate(found)

    def _paste(self, canvas: Picture, taken: NDArray[Any]) -> NDArray[Any]:
        """Adds an object from another picture, and a decoy from elsewhere in it, so that a seam gives nothing away."""
        random = self._random
        index = int(random.integers(len(self._samples)))
        picture, pasted = self._pictures[index], np.zeros((0, 5))
        scale = picture.shape[1] / self._samples[index].width
        boxes = self._boxes[index] * [scale, scale, scale, scale, 1]
        if not len(boxes):
            return pasted
        box = random.choice(boxes)
        size = box[2:4] - box[:2]
        zoom = self._zooms[index] / scale * _LARGEST_STRONG_ZOOM ** random.uniform(-0.7, 1)
        for source in (box, free_place(size, picture, boxes, random)):
            stretch = np.exp(random.uniform(-0.3, 0.3)) ** np.array([1, -1])
            place = free_place(size * zoom * stretch, canvas, np.concatenate([taken, pasted]), random)
            if source is not None and place is not None:
                paste(picture, source, canvas, place, random.uniform(*_PASTED_CONTRASTS), random.random() < 0.5)
                pasted = np.array([[*place, box[4]]]) if source is box else pasted
        return pasted

    def _strongly(self, share: float) -> bool:
        return self._strong and self._random.random() < share

    def _tiles(self, gentle: bool) -> list[tuple[int, int, int, int]]:
        if gentle or self._random.random() < 0.4:
            return [(0, 0, self.width, self.height)]
        x, y = (self._random.uniform(0.3, 0.7, 2) * (self.width, self.height)).astype(int).tolist()
        return [(0, 0, x, y), (x, 0, self.width, y), (0, y, x, self.height), (x, y, self.width, self.height)]

    def _paint(self, canvas: Picture, tile: tuple[int, int, int, int], gentle: bool) -> NDArray[Any]:
        """Fills a tile from the next picture, and returns the boxes that show in it."""
        random = self._random
        self._order = self._order or random.permutation(len(self._samples)).tolist()
        index = self._order.pop()
        sample, picture, boxes = self._samples[index], self._pictures[index], self._boxes[index]
        left, top, right, bottom = tile
        size = np.array([right - left, bottom - top])

        zoom = self._zooms[index] * self._pictures.largest_zoom ** (random.uniform(-1, 1) * (0.3 if gentle else 1))
        close_up = bool(len(boxes)) and self._strongly(_CLOSE_UP_SHARE)
        if close_up:
            fitting = (1.2 * size / (boxes[:, 2:4] - boxes[:, :2])).min()
            zoom = min(self._zooms[index] * _LARGEST_STRONG_ZOOM * _CLOSE_UP_ZOOM ** random.random(), fitting)
        stretch = 0.25 if self._strong and not gentle else 0.07
        turn = np.diag([random.choice([-1, 1]), 1]) * zoom * random.uniform(1 - stretch, 1 + stretch, 2)
        if self._style == "overhead":
            turn = turn[:: random.choice([-1, 1])] * [1, random.choice([-1, 1])]
        extent = np.array([sample.width, sample.height])
        slack = np.abs(np.abs(turn) @ extent - size) / 2 + 4
        centred = size / 2 - turn @ extent / 2
        shift = centred + random.uniform(-1, 1, 2) * slack
        if close_up or (len(boxes) and self._strongly(_ON_OBJECT_SHARE)):
            aim = turn @ random.choice(boxes)[:4].reshape(2, 2).mean(axis=0)
            shift = np.clip(size * random.uniform(0.15, 0.85, 2) - aim, centred - slack, centred + slack)
        to_tile = turn * (extent / picture.shape[1::-1])
        # Boxes lie on pixels' edges, and warpAffine works on their centres.
        warp = np.c_[to_tile, shift + to_tile.sum(axis=1) / 2 - 0.5]
        painted = cv2.warpAffine(picture, warp, size.tolist(), borderValue=(PAD_GREY,) * 3)
        colours = colour_change(random, 0.5 if gentle else 1, self._strongly(_GREY_SHARE))
        canvas[top:bottom, left:right] = cv2.transform(painted, colours)

        corners = boxes[:, :4].reshape(-1, 2, 2) @ turn.T + shift
        low, high = corners.min(axis=1), corners.max(axis=1)
        seen_low, seen_high = low.clip(0, size), high.clip(0, size)
        seen = seen_high - seen_low
        # An obstacle that is mostly out of view still counts once much of the tile shows it.
        shows = (seen.prod(axis=1) >= 0.25 * (high - low).prod(axis=1)) | (seen.prod(axis=1) >= 0.1 * size.prod())
        placed = np.c_[seen_low + tile[:2], seen_high + tile[:2], boxes[:, 4]]
        return np.asarray(placed[shows & (seen.min(axis=1) >= 1)])
