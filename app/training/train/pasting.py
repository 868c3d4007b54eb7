"""Copy-paste augmentation without masks: an object is moved as its difference from what is beside it."""

from __future__ import annotations

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from app.training.datasets.pictures import Picture

_MARGIN_SHARE = 0.1  # of a box, on each side
_SMALLEST_PX = 16
_TRIES = 8


def free_place(
    size: NDArray[Any], picture: Picture, taken: NDArray[Any], random: np.random.Generator
) -> NDArray[Any] | None:
    """A box of this width and height that is inside the picture, and touches none of the boxes in `taken`."""
    size = size.round()
    room = np.array(picture.shape[1::-1]) - size
    if room.min() < 0 or size.min() < _SMALLEST_PX:
        return None
    for corner in (random.random((_TRIES, 2)) * room).round():
        if not ((corner < taken[:, 2:4]) & (corner + size > taken[:, :2])).all(axis=1).any():
            return np.concatenate([corner, corner + size])
    return None


def paste(
    source: Picture, box: NDArray[Any], canvas: Picture, place: NDArray[Any], contrast: float, mirrored: bool
) -> None:
    """Adds what `box` shows to `place`. The canvas shows through, as it does through smoke."""
    left, top, right, bottom = place.astype(int).tolist()
    width, height = right - left, bottom - top
    margin = max(round(_MARGIN_SHARE * width), 2)
    step_x, step_y = (box[2:4] - box[:2]) / (width, height)
    to_source = np.array([[step_x, 0, box[0] - margin * step_x], [0, step_y, box[1]]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    patch = cv2.warpAffine(source, to_source, (width + 2 * margin, height), None, flags, cv2.BORDER_REPLICATE)
    # Row by row, so that a horizon behind the object stays behind.
    before, after = (side.mean(axis=1, keepdims=True) for side in (patch[:, :margin], patch[:, -margin:]))
    difference = patch[:, margin:-margin] - before - (after - before) * np.linspace(0, 1, width)[:, None]
    difference *= contrast * np.outer(_faded(height), _faded(width))[..., None]
    shown = canvas[top:bottom, left:right]
    shown[:] = (shown + (difference[:, ::-1] if mirrored else difference)).clip(0, 255)


def _faded(length: int) -> NDArray[Any]:
    """1 in the middle, and 0 at both ends."""
    return np.asarray(((0.5 - np.abs(np.linspace(-0.5, 0.5, length))) / _MARGIN_SHARE).clip(0, 1))
