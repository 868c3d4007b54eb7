import pytest

from ui.units import METRIC, use_units


@pytest.fixture(autouse=True)
def metric_afterwards():
    yield
    use_units(METRIC)
