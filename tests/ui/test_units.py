import pytest

from ui.units import IMPERIAL, METRIC, distance_text, in_chosen_units, use_units
from ui.widgets.measure_box import MeasureBox


@pytest.mark.parametrize(
    ("metric", "imperial"),
    [
        ("Distance flown: 1,234 m", "Distance flown: 4,049 ft"),
        ("Rally point 2 is at -3.048 m, outside 0 to 120 m.", "Rally point 2 is at -10 ft, outside 0 to 394 ft."),
        ("47.397700, 8.545600, 30.48 m", "47.397700, 8.545600, 100 ft"),
        ("falling at 4.47 m/s, 3.22 km away, at 20 °C", "falling at 10 mph, 2 mi away, at 68 °F"),
        ("30 m/s², 5 min, 200 mAh, 479 mGauss, 1e+06 m", "30 m/s², 5 min, 200 mAh, 479 mGauss, 1e+06 m"),
    ],
)
def test_sentences_follow_the_units(metric, imperial):
    assert in_chosen_units(metric) == metric
    use_units(IMPERIAL)
    assert in_chosen_units(metric) == imperial


def test_long_distances_are_in_miles():
    use_units(IMPERIAL)
    assert [distance_text(metres) for metres in (152.4, 1609.344, 7400)] == ["500 ft", "1 mi", "4.6 mi"]


def test_a_value_does_not_drift_by_being_shown_in_feet(qtbot):
    box = MeasureBox("m", 1, 300, decimals=0)
    box.show_metric(28.3)
    for chosen, text in ((IMPERIAL, "93 ft"), (METRIC, "28 m"), (IMPERIAL, "93 ft")):
        use_units(chosen)
        box.follow_units()
        box.interpretText()
        assert (box.text(), box.metric_value) == (text, 28.3)
    box.setValue(100)
    assert box.metric_value == 30.48
    box.setValue(0)
    assert box.metric_value == 1
