import os
import subprocess
import sys
from pathlib import Path

PROBE = """
import tests.benchmarks.avoidance
from app.maps.sources import chosen_address
from app.maps.terrain.model import terrain_model
print(chosen_address(), terrain_model().is_off)
"""


def test_a_benchmark_has_no_tile_server_to_ask():
    environment = {
        name: value for name, value in os.environ.items() if name not in ("EMBERWING_TILES", "EMBERWING_TERRAIN")
    }
    root = Path(__file__).parents[1]
    printed = subprocess.check_output([sys.executable, "-c", PROBE], env=environment, cwd=root, text=True)
    assert printed.split() == ["none", "True"]
