"""Takes the pictures in docs/ from the real window, during a flight of the demo.

xvfb-run -a -s "-screen 0 1366x768x24" python -m tests.support.manual_pictures
"""

import argparse
import contextlib
import os
import tempfile
import time
from pathlib import Path

from PIL import Image, ImageQt
from PySide6.QtWidgets import QApplication

from app.demo.demo import Demo
from app.folders import recordings_dir
from app.sim.world import demo_course
from tests.benchmarks.station import run_until
from ui.cli.demo import join_demo
from ui.session import Session
from ui.window import MainWindow

DOCS = Path(__file__).parents[2] / "docs"
WIDTH_PX = 760  # fits the window's own manual


def wait(seconds):
    end_s = time.monotonic() + seconds
    run_until(lambda: time.monotonic() > end_s)


def grab(widget):
    return ImageQt.fromqpixmap(widget.grab()).convert("RGB")


def save_small(picture, name):
    picture.thumbnail((WIDTH_PX, WIDTH_PX), Image.Resampling.LANCZOS)
    picture.save(DOCS / "pictures" / name, quality=85, subsampling=0, optimize=True)


def take(widget, name):
    wait(2)
    save_small(grab(widget), name)


def take_all(window, flight_s):
    take(window, "connect.jpg")
    with Demo(demo_course()) as demo:
        job = join_demo(window.session, demo, take_off=False)
        run_until(lambda: job.done)
        job.result()
        window.show_screen("Setup").open_page("Failsafes")
        take(window, "failsafes.jpg")
        window.show_screen("Plan").transfers.download_button.click()
        wait(3)
        take(window, "plan.jpg")
        controls, state = window.show_screen("Fly").controls, window.session.vehicle.state
        preflight = controls.show_preflight()
        take(preflight, "preflight.jpg")
        preflight.close()
        controls.arm.held.emit()
        run_until(controls.start.isEnabled)
        controls.start.click()
        wait(5)
        assert state.is_armed, "The flight did not start. The demo needs a quiet machine."
        wait(flight_s)
        flying = grab(window)
        flying.save(DOCS / "demo.jpg", quality=85)
        save_small(flying, "fly.jpg")
        run_until(lambda: not state.is_armed)
    logs = window.show_screen("Logs")
    logs.open_log(max(recordings_dir().glob("*.tlog")))
    run_until(logs.title.text)
    take(window, "logs.jpg")


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--flight-s", type=float, default=20, help="when to take the picture of the flight")
    flight_s = parser.parse_args().flight_s
    with tempfile.TemporaryDirectory() as home:
        os.environ["EMBERWING_HOME"] = home
        os.environ["WAKEPY_FAKE_SUCCESS"] = "1"  # Xvfb has no desktop to keep awake.
        application = QApplication([])
        with contextlib.closing(Session()) as session:
            window = MainWindow(session)
            window.resize(1366, 768)
            window.show()
            take_all(window, flight_s)
            window.shut_down()
        application.quit()


if __name__ == "__main__":
    main()
