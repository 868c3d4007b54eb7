"""The Logs screen in the real window: opening 230 MB, panning ten million points, and seeking with video.

xvfb-run -a python -m tests.benchmarks.logs_screen
"""

import os
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
from PySide6.QtCore import QEventLoop, QTimer
from PySide6.QtWidgets import QApplication

from tests.support.log_samples import START_UNIX_S, DataFlash, clip, recorded_flight

POINTS = 10_000_000


def write_large_log(path):
    head = DataFlash()
    head.define("IMU", "Qfff", "TimeUS,AccX,AccY,AccZ")
    noise = np.random.default_rng(0)
    with path.open("wb") as file:
        file.write(bytes(head))
        for first in range(0, POINTS, POINTS // 100):
            records = np.zeros(POINTS // 100, [("header", "u1", 3), ("time_us", "<u8"), ("acceleration", "<f4", 3)])
            records["header"], records["time_us"] = (0xA3, 0x95, 1), (first + np.arange(len(records))) * 1000
            records["acceleration"] = noise.normal(size=(len(records), 3))
            file.write(records.tobytes())


def wait(condition):
    """Seconds until it holds, and the longest that the window was held up meanwhile."""
    loop, timer, ticks = QEventLoop(), QTimer(interval=1), [time.perf_counter()]
    timer.timeout.connect(lambda: (ticks.append(time.perf_counter()), condition() and loop.quit()))
    timer.start()
    loop.exec()
    return ticks[-1] - ticks[0], float(np.diff(ticks).max())


def show(name, seconds):
    print(f"{name}: median {np.median(seconds) * 1000:.0f} ms, worst {max(seconds) * 1000:.0f} ms")


def measure(folder):
    from ui.session import Session
    from ui.window import MainWindow

    application, window = QApplication([]), MainWindow(Session())
    window.show()
    screen = window.show_screen("Logs")
    page, plots = screen.page, screen.page.plots

    def open_log(path):
        settled_s = time.monotonic() + 1
        wait(lambda: time.monotonic() > settled_s)
        screen.open_log(path)
        took_s, stall_s = wait(lambda: page.isVisible() and page.review.path == path)
        print(f"open {path.stat().st_size / 1e6:.1f} MB: {took_s:.2f} s, longest stall {stall_s * 1000:.0f} ms")

    tlog = recorded_flight(folder / "flight.tlog", seconds=300)
    clip(tlog.with_suffix(".001.ts"), 100, 30, START_UNIX_S + 100, size=(640, 480))
    open_log(tlog)
    seeks = []
    for time_s in np.random.default_rng(0).integers(1010, 1290, 60) / 10:

        def is_shown(time_s=time_s):
            picture = page.cockpit.video.picture
            return picture and abs(picture.overlay.boxes[0].range_m - time_s) < 0.01

        began = time.perf_counter()
        page.playhead.seek(time_s + 0.05)
        wait(is_shown)
        application.processEvents()
        seeks.append(time.perf_counter() - began)
    show("seek, until plots, map and video are painted", seeks)

    write_large_log(folder / "large.bin")
    open_log(folder / "large.bin")
    plots.add("IMU.AccZ")
    took_s, stall_s = wait(lambda: plots.custom_labels)
    print(f"plot a field of {POINTS:,} points: {took_s * 1000:.0f} ms, longest stall {stall_s * 1000:.0f} ms")
    for preset in ("Custom", "Vibration"):
        plots.show_preset(preset)
        wait(lambda: True)
        frames = []
        for width_s in (9000, 900, 9):
            for step in range(40):
                began = time.perf_counter()
                plots.show_range(step * width_s / 400, width_s + step * width_s / 400)
                application.processEvents()
                frames.append(time.perf_counter() - began)
        show(f"pan {len(plots.views[0].lines)} line(s) of {POINTS:,} points", frames)
    memory = psutil.Process().memory_info()
    print(f"the window's own memory: {(memory.rss - getattr(memory, 'shared', 0)) / 1e6:.0f} MB")
    window.shut_down()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        os.environ["EMBERWING_HOME"] = name
        measure(Path(name))
