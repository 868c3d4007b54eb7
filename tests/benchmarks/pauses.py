"""The window's longest pause during each thing that an operator does, on a usual input and on one ten times larger.

    xvfb-run -a -s "-screen 0 1366x768x24" python -m tests.benchmarks.pauses

A pause is a time in which the kill could not be pressed. On a busy machine, `--cpu` counts only the window's own
processor time.
"""

import gc
import os
import sys
import tempfile
import threading
import time
from dataclasses import replace
from functools import partial
from itertools import pairwise
from pathlib import Path

from PySide6.QtCore import QEventLoop, Qt, QTimer
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QDialog

from tests.conftest import ROOT
from ui.session import Session
from ui.window import SCREENS, MainWindow, load_what_flight_needs

clock = time.thread_time if "--cpu" in sys.argv else time.perf_counter
PARAMETERS = ROOT.parent / "shared/data/flight/params"


def measure(name, act, is_done=lambda: True):
    """Runs the event loop until `is_done`, and a little longer for what follows on a timer."""
    loop, timer, ticks_s, ended_s = QEventLoop(), QTimer(interval=1, timerType=Qt.TimerType.PreciseTimer), [], []

    def tick():
        ticks_s.append(clock())
        if not ended_s and is_done():
            ended_s.append(time.perf_counter())
            QTimer.singleShot(250, loop.quit)

    timer.timeout.connect(tick)
    began_s = time.perf_counter()
    ticks_s.append(clock())
    act()
    timer.start()
    loop.exec()
    timer.stop()
    pause_s = max(later - earlier for earlier, later in pairwise(ticks_s))
    print(f"{1000 * pause_s:5.0f} ms pause, done in {ended_s[0] - began_s:5.2f} s: {name}", flush=True)


def is_shown(window, name):
    return name in window.screens and window.screens[name].isVisible()


def first_visits(window):
    for number, name in enumerate(SCREENS, 1):
        keys = partial(QTest.keyClick, window, str(number), Qt.KeyboardModifier.ControlModifier)
        measure(f"first visit to {name}", keys, partial(is_shown, window, name))
    setup = window.screens["Setup"]
    for row in range(1, setup.index.count()):
        title = setup.index.item(row).text()
        measure(f"first visit to {title}", partial(setup.index.setCurrentRow, row), lambda t=title: t in setup.pages)
    for name, opener in (
        ("Link", window.show_link_dialog),
        ("the inspector", window.show_inspector),
        ("Preflight", window.screens["Fly"].controls.show_preflight),
        ("a file dialog", window.screens["Plan"].files.open),
    ):
        measure(f"open {name}", opener)
        for dialog in window.findChildren(QDialog):
            dialog.close()
    measure("change the theme", window.session.toggle_theme)
    measure("change the units", window.session.toggle_units)


def plan(window, folder, count):
    from app.mission.files import save_plan
    from tests.support.plans import ZONES, scattered

    screen, path = window.show_screen("Plan"), folder / f"{count}.plan"
    editor, table, name = screen.editor, screen.mission_table, f"{count} waypoints: "
    save_plan(scattered(count, zones=ZONES), path)
    measure(name + "open", partial(screen.files.open_path, path), lambda: editor.path == path)
    measure(name + "select all", table.selectAll)
    measure(name + "set every height", partial(screen.inspector.inputs["Height"].entered.emit, 150.0))
    measure(name + "save", screen.files.save, lambda: not editor.is_unsaved)
    measure(name + "undo", editor.undo)
    editor.select_number(count // 2)
    measure(name + "move one up", screen.commands["Move up"].trigger)
    measure(name + "delete one", editor.delete_selected)
    editor.load(replace(editor.plan, entries=()), None)


def parameters(window, folder, copies):
    from app.parameters.files import read_parameter_file
    from app.parameters.restore import compare
    from onboard.link.parameters.values import Parameter
    from ui.parameters.restore_dialog import RestoreDialog

    screen = window.show_screen("Params")
    store, values = screen.store, read_parameter_file(PARAMETERS / "holybro_x500_default.param").values
    values = {name + "_" * copy: value for name, value in values.items() for copy in range(copies)}
    name = f"{len(values)} parameters: "

    def load():
        store.parameters = {key: Parameter(key, value, 9) for key, value in values.items()}
        store.is_loaded, store.revision = True, store.revision + 1

    measure(name + "show", load)
    for words in ("r", "return battery", ""):
        measure(name + f"search for {words!r}", partial(screen.search.setText, words))
    found = compare(store.parameters, {key: value + 1 for key, value in values.items()})
    measure(name + "compare", lambda: RestoreDialog(screen, "a.param", found, (), print).show())
    screen.findChild(QDialog).deleteLater()


def alerts(window, count):
    from app.vehicle.alerts import Severity

    window.show_screen("Fly")
    texts = (f"PreArm: compass {number} is not calibrated, and the EKF is waiting for it" for number in range(count))
    for text in texts:
        window.session.station.alerts.post(Severity.WARNING, text)
    measure(f"{count} alerts", lambda: None)


def recordings(window, count):
    from app.folders import recordings_dir

    for number in range(count):
        (recordings_dir() / f"{number}.tlog").write_bytes(b"0")
    window.show_screen("Fly")
    listed = window.screens["Logs"].library.recordings
    measure(f"{count} recordings: list", partial(window.show_screen, "Logs"), lambda: len(listed.rows) == count)
    measure(f"{count} recordings: search", partial(listed.search.setText, "12"))
    listed.search.clear()


def logs(window, paths):
    screen = window.show_screen("Logs")
    page = screen.page
    for path in paths:
        name = f"{path.name}, {path.stat().st_size / 1e6:.1f} MB: "
        measure(name + "open", partial(screen.open_log, path), lambda path=path: screen.title.text() == path.name)
        measure(name + "other plots", partial(page.plots.show_preset, "Vibration"))
        page.tabs.setCurrentWidget(page.fields)
        measure(name + "search the fields", partial(page.fields.search.setText, "e"))
        measure(name + "play", page.playhead.play)
        page.fields.search.clear()


def main():
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(EMBERWING_HOME=home, QT_QPA_PLATFORM="xcb")
        application = QApplication([])
        session = Session()
        window = MainWindow(session)
        window.show()
        gc.freeze()
        QTest.qWaitForWindowExposed(window)
        window.activateWindow()  # With no window manager, nothing else gives it the keys.
        assert QTest.qWaitForWindowActive(window)
        loading = threading.Thread(target=load_what_flight_needs)
        measure("load FFmpeg, as after the start", loading.start, lambda: not loading.is_alive())
        first_visits(window)
        screen = window.show_screen("Params")
        describe = partial(screen.open_descriptions, PARAMETERS / "copter46.apm.pdef.xml")
        measure("read descriptions", describe, lambda: not screen.activity.is_busy)
        for scale in (1, 10):
            plan(window, Path(home), 500 * scale)
            parameters(window, Path(home), scale)
            alerts(window, 100 * scale)
            recordings(window, 500 * scale)
        data = ROOT.parent / "shared/data"
        logs(window, [max(data.rglob(f"*.{kind}"), key=os.path.getsize) for kind in ("bin", "tlog", "ulg")])
        window.shut_down()
        session.close()
        application.quit()


if __name__ == "__main__":
    main()
