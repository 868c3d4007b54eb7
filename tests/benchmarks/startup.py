"""From the command to the first painted window, beside a bare PySide6 and pyqtgraph window; and the quick commands.

xvfb-run -s "-screen 0 1366x768x24" python -m tests.benchmarks.startup
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time

from app.sim.aircraft import SimulatedAircraft

RUNS = 7
BARE = """
import os, pyqtgraph
from PySide6.QtWidgets import QApplication
class Plot(pyqtgraph.PlotWidget):
    def paintEvent(self, event):
        super().paintEvent(event)
        os._exit(0)
application = QApplication([])
plot = Plot(); plot.resize(1366, 768); plot.show(); application.exec()
"""
# The hook goes in late, so that the station's own order of imports is what is timed.
STATION = """
import os, sys, time
def painted():
    if "WATCHED_LINK" not in os.environ:
        os._exit(0)
    if not ticks_s:
        tick()
def tick():
    ticks_s.append(time.perf_counter())
    if ticks_s[-1] - ticks_s[0] > 3:
        print(max(later - earlier for earlier, later in zip(ticks_s, ticks_s[1:])), flush=True)
        os._exit(0)
    QTimer.singleShot(2, tick)
class Hook:
    def find_spec(name, *_):
        global QTimer
        if name == "ui.fly.screen":
            from PySide6.QtCore import QTimer
            from ui.widgets.kill_button import KillButton
            paint = KillButton.paintEvent
            KillButton.paintEvent = lambda *arguments: paint(*arguments) or QTimer.singleShot(0, painted)
ticks_s = []
sys.meta_path.insert(0, Hook)
from ui.cli.main import main
sys.argv = ["emberwing", "--link", os.environ.get("WATCHED_LINK", "udpin:127.0.0.1:0"), "--video", "udp://127.0.0.1:0"]
main()
"""


def seconds(*arguments):
    """Until the process ends. A kill counts until it confirms; after that it asks where the aircraft is."""
    began_s, confirmed_s = time.perf_counter(), []
    with subprocess.Popen([sys.executable, *arguments], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        confirmed_s += (time.perf_counter() for line in process.stdout if line.startswith(b"Kill confirmed"))
    assert process.returncode == 0
    return min([*confirmed_s, time.perf_counter()]) - began_s


def main():
    with tempfile.TemporaryDirectory() as home, SimulatedAircraft(camera_hz=0) as aircraft:
        os.environ["EMBERWING_HOME"] = home
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed program is compiled.
        os.environ["PYTHONPYCACHEPREFIX"] = home
        emberwing, link = ("-m", "ui.cli.main"), ("--link", aircraft.radio_link)
        cases = {
            "bare window": ("-c", BARE),
            "station": ("-c", STATION),
            "--help": (*emberwing, "--help"),
            "kill --system 1, until confirmed": (*emberwing, "kill", *link, "--system", "1", "--yes"),
            "kill, until confirmed": (*emberwing, "kill", *link, "--yes"),
            "status": (*emberwing, "status", *link),
        }
        rounds = [[seconds(*arguments) for arguments in cases.values()] for _ in range(RUNS + 1)][1:]
        watching = {**os.environ, "WATCHED_LINK": aircraft.radio_link}
        pause_s = float(subprocess.check_output([sys.executable, "-c", STATION], env=watching))
    for name, times_s in zip(cases, zip(*rounds, strict=True), strict=True):
        print(f"{name}: {statistics.median(times_s):.2f} s")
    print(f"longest pause in the 3 s after the first paint, as a vehicle connects: {1000 * pause_s:.0f} ms")


if __name__ == "__main__":
    main()
