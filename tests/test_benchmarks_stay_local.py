import os
import subprocess
import sys
from pathlib import Path

import pytest

PROBE = """
import tests.benchmarks.avoidance
from app.maps.sources import chosen_address
from app.maps.terrain.model import terrain_model
print(chosen_address(), terrain_model().is_off)
"""


@pytest.mark.parametrize("chosen", ["", "http://127.0.0.1:9/{z}/{x}/{y}.png"])
def test_a_benchmark_has_no_tile_server_to_ask(chosen):
    environment = os.environ | {"EMBERWING_TILES": chosen, "EMBERWING_TERRAIN": chosen}
    root = Path(__file__).parents[1]
    printed = subprocess.check_output([sys.executable, "-c", PROBE], env=environment, cwd=root, text=True)
    assert printed.split() == ["none", "True"]
