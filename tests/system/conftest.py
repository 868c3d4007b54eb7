import pytest

from app.sim.aircraft import SimulatedAircraft


@pytest.fixture
def aircraft():
    with SimulatedAircraft(camera_hz=0) as aircraft:
        yield aircraft
