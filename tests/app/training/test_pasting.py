import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from app.training.train.pasting import free_place, paste

BOX, PLACE = np.array([40.0, 30, 80, 90]), np.array([100.0, 10, 180, 130])


def landscape():
    """A bright sky over dark ground, with the horizon behind the middle of BOX."""
    picture = np.full((120, 160, 3), 200, np.uint8)
    picture[60:] = 50
    return picture


def pasted(source, contrast=1.0, mirrored=False, ground=100):
    canvas = np.full((150, 200, 3), ground, np.uint8)
    paste(source, BOX, canvas, PLACE, contrast, mirrored)
    return canvas.astype(int)


def test_the_horizon_behind_an_object_is_not_pasted():
    assert np.abs(pasted(landscape()) - 100).max() <= 1


def test_an_object_keeps_its_contrast_and_stays_in_its_place():
    source = landscape()
    source[40:80, 45:60] += 40
    for contrast in (0.5, 1.0):
        canvas = pasted(source, contrast)
        assert np.abs(canvas[35:105, 114:136] - 100 - 40 * contrast).max() <= 1
        canvas[28:112, 108:142] = 100
        assert np.abs(canvas - 100).max() <= 1
    assert np.array_equal(pasted(source, mirrored=True)[:, 100:180], pasted(source)[:, 179:99:-1])


def test_a_bright_object_on_a_bright_picture_does_not_wrap_to_black():
    source = landscape()
    source[65:85, 50:70] = 250
    canvas = pasted(source, ground=230)
    assert canvas.max() == 255 and canvas.min() >= 229


@given(st.integers(0, 220), st.integers(0, 220), st.integers(0, 2**32))
def test_a_free_place_is_inside_the_picture_and_covers_no_object(width, height, seed):
    place = free_place(np.array([width, height], float), landscape(), BOX[None], np.random.default_rng(seed))
    if place is not None:
        left, top, right, bottom = place
        assert (right - left, bottom - top) == (width, height)
        assert min(left, top) >= 0 and right <= 160 and bottom <= 120
        assert right <= 40 or left >= 80 or bottom <= 30 or top >= 90


def test_a_place_is_found_where_there_is_room():
    random = np.random.default_rng(0)
    assert free_place(np.array([20.0, 20]), landscape(), BOX[None], random) is not None
    assert free_place(np.array([100.0, 100]), landscape(), BOX[None], random) is None
