import pytest

from ui.setup.fire_page import FirePage


@pytest.fixture
def page(session, qtbot):
    page = FirePage(session)
    qtbot.addWidget(page)
    page.show()
    return page


def test_it_trains_then_replays_through_the_new_alarm(page, qtbot, shared_data):
    fires = shared_data / "fire" / "lab_fires"
    page.train(fires / "carton_1.csv")
    qtbot.waitUntil(page.use_trained.isEnabled, timeout=120_000)
    assert "Held out" in page.result.toPlainText()
    assert not page.plot.pixmap().isNull()
    page.use_trained.setChecked(True)
    page.replay(fires / "electrical_1.csv")
    qtbot.waitUntil(lambda: "before the smoke detector" in page.result.toPlainText(), timeout=60_000)


def test_a_bad_file_is_named_with_its_cause(page, qtbot, tmp_path):
    (tmp_path / "air.csv").write_text("Time,Humidity\n0,40\n")
    page.replay(tmp_path / "air.csv")
    qtbot.waitUntil(lambda: "air.csv has no column MQ3" in page.activity.label.text(), timeout=60_000)
