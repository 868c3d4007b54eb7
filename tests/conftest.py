import os
import secrets
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.support import leaks

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
os.environ["EMBERWING_TEST_RUN"] = secrets.token_hex(4)
os.environ["WAKEPY_FAKE_SUCCESS"] = "1"

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=50, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="session")
def shared_data():
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs ../shared/data")
    return folder


@pytest.fixture(autouse=True)
def no_leaks():
    """Fails a test that leaves a thread, a process or a window behind."""
    before = leaks.running()
    yield
    left = leaks.leaked_since(before)
    assert not left, f"The test left behind: {'; '.join(left)}"


@pytest.fixture(autouse=True)
def user_home(tmp_path_factory, monkeypatch):
    """No test touches the user's own settings, recordings or open links."""
    home = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("EMBERWING_HOME", str(home))
    monkeypatch.setenv("EMBERWING_TEST_RUN", secrets.token_hex(4))
    return home


@pytest.fixture
def emberwing():
    """Runs the command as a user would, and returns the finished process."""

    def run(*arguments, timeout_s=120, stdin=""):
        command = [sys.executable, "-m", "ui.cli.main", *map(str, arguments)]
        done = subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=timeout_s, cwd=ROOT)
        assert "Traceback" not in done.stderr, done.stderr
        return done

    return run


@pytest.fixture
def session(qapp):
    """A station with no link yet: `session.open_link(link)` opens one."""
    from ui.session import Session

    session = Session()
    yield session
    session.close()


@pytest.fixture
def window(session, qtbot):
    from ui.window import MainWindow

    window = MainWindow(session)
    window.resize(1366, 768)
    window.show()
    qtbot.waitExposed(window)
    yield window
    window.shut_down()
    window.deleteLater()
