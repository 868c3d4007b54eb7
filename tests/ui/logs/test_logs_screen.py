import math
import os

import pytest
from PySide6.QtCore import QMimeData, QPoint, QPointF, Qt, QUrl
from PySide6.QtGui import QDropEvent
from PySide6.QtWidgets import QLabel, QPushButton

from app.folders import cache_dir, recordings_dir
from app.logs.export.formats import ExportFormat
from app.logs.review import review_log
from tests.support.log_samples import START_UNIX_S, clip, hover, recorded_flight
from tests.support.rig import Rig
from ui.logs.screen import LogsScreen

PATIENCE_MS = 60_000
LEFT = Qt.MouseButton.LeftButton


@pytest.fixture
def screen(session, qtbot):
    screen = LogsScreen(session)
    qtbot.addWidget(screen)
    screen.resize(1280, 700)
    yield screen
    screen.shut_down()


def drop(screen, *paths):
    data = QMimeData()
    data.setUrls([QUrl.fromLocalFile(path) for path in paths])
    screen.dropEvent(QDropEvent(QPointF(), Qt.DropAction.CopyAction, data, LEFT, Qt.KeyboardModifier.NoModifier))


def click_row(qtbot, rows, number):
    qtbot.mouseClick(rows.view.viewport(), LEFT, pos=rows.view.visualRect(rows.view.model().index(number, 0)).center())


def shaky(time_s, sample):
    sample["VIBE"][2] = 90 if time_s >= 30 else 4


def test_old_video_is_deleted_after_a_question(screen, qtbot):
    video = recorded_flight(recordings_dir() / "a.tlog").with_suffix(".001.ts")
    video.write_bytes(b"video")
    os.utime(video, (0, 0))
    screen.show()
    screen.library.clear_button.click()
    assert video.exists()
    screen.window().findChild(QPushButton, "yes").click()
    qtbot.waitUntil(lambda: "Deleted 1 video file" in screen.library.disk_note.text(), timeout=PATIENCE_MS)
    assert (video.exists(), screen.library.recordings.rows[0].cells[1::2]) == (False, ("a.tlog", ""))


def test_one_cursor_drives_everything_and_nothing_reaches_the_aircraft(screen, session, qtbot, tmp_path):
    path = recorded_flight(recordings_dir() / "a.tlog")
    clip(path.with_suffix(".001.ts"), from_s=10, seconds=5, start_unix_s=START_UNIX_S + 10)
    screen.show()
    qtbot.waitUntil(lambda: bool(screen.library.recordings.rows), timeout=PATIENCE_MS)
    assert screen.library.recordings.rows[0].cells[1::2] == ("a.tlog", "yes")
    click_row(qtbot, screen.library.recordings, 0)
    qtbot.waitUntil(screen.page.isVisible, timeout=PATIENCE_MS)
    page, cockpit = screen.page, screen.page.cockpit

    def shown_s():
        return cockpit.video.picture and cockpit.video.picture.overlay.boxes[0].range_m

    page.playhead.seek(13.05)
    qtbot.waitUntil(lambda: shown_s() == 13, timeout=PATIENCE_MS)
    assert math.degrees(cockpit.moment.state.attitude.value.roll_rad) == pytest.approx(13)
    assert cockpit.command.text() == "Operator at 12 s: Pause"
    assert cockpit.fire.text().startswith("Fire: clear")
    assert [marker.kind for marker in cockpit.map.markers] == ["obstacle"]
    assert page.parameters.rows[0].cells == ("WP_SPD", "5 → 8 at 15 s")
    page.plots.show_preset("Overview")
    highest_m = page.plots.views[0].lines[0].yData.max()
    session.toggle_units()
    assert page.plots.views[0].lines[0].yData.max() == pytest.approx(highest_m / 0.3048)
    assert any(" ft\n" in label.text() for label in page.findings.findChildren(QLabel))
    session.toggle_units()

    drop(screen, clip(tmp_path / "clip-00000009.ts", from_s=24, seconds=2, start_unix_s=5))
    qtbot.waitUntil(lambda: (shown_s() or 0) >= 24, timeout=PATIENCE_MS)
    assert cockpit.fire.text().startswith("Fire: ALARM, gas")
    assert [marker.kind for marker in cockpit.map.markers] == ["obstacle", "gas"]

    page.transport.speed_box.setCurrentText("20×")
    qtbot.mouseClick(page.transport.play_button, LEFT)
    qtbot.waitUntil(lambda: not page.playhead.is_playing, timeout=PATIENCE_MS)
    assert page.playhead.time_s == page.playhead.span.end_s
    qtbot.mouseClick(page.transport.slider, LEFT, pos=QPoint(0, 5))
    assert (page.playhead.time_s, cockpit.map.markers) == (0, [])
    assert session.vehicle.state.everything() == [] and not session.station.link.notes
    assert not session.station.alerts.standing


def test_findings_fields_and_expressions(screen, qtbot, tmp_path):
    (tmp_path / "a.bin").write_bytes(hover(shaky))
    page, plots = screen.page, screen.page.plots
    screen.show()
    drop(screen, tmp_path / "a.bin")
    qtbot.waitUntil(page.isVisible, timeout=PATIENCE_MS)
    plots.show_preset("Power")
    qtbot.mouseClick(page.findings.cards[0], LEFT)
    assert (plots.views[0].chart.title, page.playhead.time_s, plots.shown) == ("Vibration", 30, (10, 50))

    first, second = plots.views[:2]
    first.box.translateBy(x=5)
    first.box.sigRangeChangedManually.emit([True, False])
    assert second.box.viewRange()[0] == pytest.approx([15, 55])

    qtbot.keyClicks(page.fields.search, "bat volt")
    assert page.fields.tree.topLevelItemCount() == 1
    field = page.fields.tree.topLevelItem(0).child(0)
    field.setCheckState(0, Qt.CheckState.Checked)
    qtbot.keyClicks(plots.expression, "BAT.Volt * BAT.Curr")
    qtbot.keyClick(plots.expression, Qt.Key.Key_Return)
    qtbot.waitUntil(lambda: plots.custom_labels == {"BAT.Volt", "BAT.Volt * BAT.Curr"}, timeout=PATIENCE_MS)
    assert plots.views[1].lines[0].getData()[1].max() == pytest.approx(234)
    field.setCheckState(0, Qt.CheckState.Unchecked)
    assert len(plots.views) == 1
    plots.add("BAT.Nope")
    qtbot.waitUntil(plots.problem.isVisible, timeout=PATIENCE_MS)

    screen.export_to(tmp_path / "out", ExportFormat.GPX)
    qtbot.waitUntil(lambda: screen.progress.label.text().startswith("Wrote"), timeout=PATIENCE_MS)
    assert (tmp_path / "out" / "a.gpx").exists()


def test_a_bad_file_or_a_cancel_leaves_the_open_log_alone(screen, qtbot, tmp_path):
    review = review_log(recorded_flight(tmp_path / "a.tlog"))
    screen.page.show_review(review)
    (tmp_path / "<b>.txt").write_text("no log")
    screen.open_log(tmp_path / "<b>.txt")
    qtbot.waitUntil(lambda: "<b>.txt is not a flight log" in screen.progress.label.text(), timeout=PATIENCE_MS)
    screen.open_log(tmp_path / "a.tlog")
    screen.progress.cancel_button.click()
    qtbot.waitUntil(lambda: "cancelled" in screen.progress.label.text(), timeout=PATIENCE_MS)
    assert screen.page.review is review
    assert not list(cache_dir().glob("review-*"))


def test_download_and_open(screen, session, qtbot):
    rig = Rig(station=session.station, usb=True)
    rig.autopilot.hardware.logs[:] = [bytearray(hover(seconds=15))]
    panel = screen.library.download
    screen.show()
    for control in (panel.list_button, panel.download_button):
        qtbot.waitUntil(control.isEnabled, timeout=PATIENCE_MS)
        qtbot.mouseClick(control, LEFT)
        rig.until(lambda: panel.progress.job is None or panel.progress.job.done)
    qtbot.waitUntil(screen.page.isVisible, timeout=PATIENCE_MS)
    assert screen.page.review.path.read_bytes() == hover(seconds=15)
