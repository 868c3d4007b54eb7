"""What training does before it needs PyTorch."""

import importlib.util

import cv2
import numpy as np
import pytest

from app.training.datasets.dataset import Sample, read_dataset
from app.training.datasets.labels import Box, voc_xml
from app.training.train.augment import Batches
from app.training.train.run import train
from app.training.train.settings import AUGMENTATIONS, TrainSettings, parse_input_size, parse_real_size
from onboard.errors import EmberwingError
from tests.support.drawn_sets import write_set


@pytest.fixture
def settings(tmp_path):
    return TrainSettings(write_set(tmp_path / "set"), tmp_path / "model.onnx", from_scratch=True)


def remove(folder, pattern):
    for path in list(folder.glob(pattern)):
        path.unlink()


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda folder: remove(folder, "*"), "holds no pictures"),
        (lambda folder: remove(folder, "*.xml"), "without a single box.*0.jpg"),
        (lambda folder: remove(folder, "7.jpg"), r"match no picture \(1\): 7.xml"),
        (lambda folder: remove(folder, "[3-9].xml"), "most pictures have no labels.*3.jpg"),
        (
            lambda folder: (folder / "4.xml").write_bytes(voc_xml("", (128, 96), [Box("wire", 1, 1, 50, 50)])),
            "too few examples.*'wire'.*4.jpg",
        ),
        (lambda folder: folder.with_name("model.onnx").write_text("yesterday's"), "exists already"),
    ],
)
def test_a_bad_start_names_its_files(spoil, reason, settings):
    spoil(settings.data)
    with pytest.raises(EmberwingError, match=reason):
        train(settings)
    assert not settings.work_dir.exists()


def test_the_missing_extra_says_how_to_install_it(settings, monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(EmberwingError, match=r"pip install '\.\[train\]'"):
        train(settings)


@pytest.mark.parametrize(
    ("text", "size"),
    [
        ("a b=0.7", (None, 0.7)),
        ("a b = 0,35 X 0,7 m", (0.35, 0.7)),
        ("a b=35x70cm", (0.35, 0.7)),
        ("a b=.3x", (0.3, None)),
    ],
)
def test_real_sizes_as_typed(text, size):
    assert parse_real_size(text) == ("a b", pytest.approx(size))


@pytest.mark.parametrize("text", ["cone", "cone=", "=1", "cone=0", "cone=-1", "cone=2ft", "cone=x"])
def test_other_real_sizes_are_refused(text):
    with pytest.raises(EmberwingError, match="not a real size"):
        parse_real_size(text)


def test_input_sizes():
    assert (parse_input_size("416"), parse_input_size("416 X 256")) == ((416, 416), (416, 256))
    with pytest.raises(EmberwingError, match="multiples of 32"):
        parse_input_size("400")


@pytest.mark.parametrize("pastes", [False, True])
def test_boxes_follow_their_objects_through_strong_augmentation(pastes, tmp_path, monkeypatch):
    """White on black, which still shows without its colour and at half its brightness. A pasted one's edges fade."""
    if not pastes:
        monkeypatch.setattr("app.training.train.augment._PASTED_SHARE", 0)
    share, edge_px = (0.4, 1) if pastes else (0.5, 2)
    picture = np.zeros((192, 256, 3), np.uint8)
    picture[60:100, 150:200] = 255
    cv2.imwrite(str(tmp_path / "a.png"), picture)
    sample = Sample(tmp_path / "a.png", 256, 192, (Box("cone", 150, 60, 200, 100),))
    pictures, targets = Batches([sample], ["cone"], (256, 192), "full", seed=0, strong=True).next(60)
    darkest = [
        picture[
            round(y - share * height) + edge_px : round(y + share * height) - edge_px,
            round(x - share * width) + edge_px : round(x + share * width) - edge_px,
        ].min()
        for picture, boxes in zip(pictures, targets, strict=True)
        for _, x, y, width, height in boxes[boxes[:, 3:].min(axis=1) > 8]
    ]
    assert len(darkest) > 100
    assert 65 < min(darkest) < 128


@pytest.mark.parametrize("style", AUGMENTATIONS)
def test_boxes_follow_their_objects_through_augmentation(style, settings):
    dataset = read_dataset(settings.data)
    pictures, targets = Batches(dataset.samples, dataset.classes, (128, 96), style, seed=0).next(40)
    shares = []
    for picture, boxes in zip(pictures.astype(int), targets, strict=True):
        for class_id, x, y, width, height in boxes[boxes[:, 3:].min(axis=1) > 8]:
            inside = picture[round(y - height / 2) : round(y + height / 2), round(x - width / 2) : round(x + width / 2)]
            redness = inside[..., 2] - inside[..., 0]
            shares.append(np.mean((-redness if class_id else redness) > 40))
    assert len(shares) > 40
    assert min(shares) > 0.85
