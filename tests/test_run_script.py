import os

import pytest

import run


@pytest.mark.skipif(os.name != "posix", reason="the stand-in for the station is a shell script")
def test_a_kill_goes_straight_to_the_installed_station(tmp_path, monkeypatch):
    station = tmp_path / ".venv" / "bin" / "emberwing"
    station.parent.mkdir(parents=True)
    station.write_text('#!/bin/sh\necho "$@" > "$0.arguments"\nexit 3\n')
    station.chmod(0o755)
    monkeypatch.setattr(run, "ROOT", tmp_path)
    monkeypatch.setattr(run, "succeeds", lambda *command: pytest.fail(f"it first ran {command}"))
    assert run.main(["kill", "--link", "tcp:127.0.0.1:1"]) == 3
    assert station.with_suffix(".arguments").read_text() == "kill --link tcp:127.0.0.1:1\n"
