"""The station and the commands, as processes, against the simulated aircraft on real ports."""

import contextlib
import json
import os
import random
import signal
import subprocess
import sys
import time

import psutil

from app.folders import recordings_dir
from app.link.sharing import Kind, Mailbox, find_relay, shared_links
from app.operations import flight_commands
from app.operations.preflight.lines import TITLES
from app.operations.station import Station
from app.sim.aircraft import SimulatedAircraft
from app.vehicle.connection import Connection
from onboard.dialect import GROUND_STATION, Address
from onboard.link.frames import Encoder, decode
from onboard.link.kill import Kill, KillStage, is_kill
from onboard.link.ports import open_port
from tests.support.field import background, connected, posix_only, read_log, serial_radio, station_window, take_off
from tests.support.waiting import wait_for


@posix_only
def test_the_kill_command_gets_through_a_frozen_station_that_holds_the_port(aircraft, emberwing):
    take_off(aircraft.usb_link)
    with serial_radio(aircraft.radio_link) as device, station_window(f"{device},57600") as window:
        assert json.loads(emberwing("status", "--link", device, "--json").stdout)["armed"]
        window.send_signal(signal.SIGSTOP)
        assert emberwing("kill").returncode == 1  # Nobody said yes.
        killed = emberwing("kill", "--link", device, "--yes", "--json")
        assert (killed.returncode, json.loads(killed.stdout)) == (0, {"confirmed": True})
    assert not json.loads(emberwing("status", "--link", aircraft.usb_link, "--json").stdout)["armed"]
    assert any(
        is_kill(decode(bytes(each.get_msgbuf()))) for log in recordings_dir().glob("*.tlog") for each in read_log(log)
    )


def test_a_station_killed_in_flight_keeps_its_recording_and_the_next_one_can_kill(aircraft):
    take_off(aircraft.usb_link)
    with station_window(aircraft.radio_link):
        time.sleep(1.5)
        killed_at_s = time.time()
    (log,) = recordings_dir().glob("*.tlog")
    messages = wait_for(lambda: (read := read_log(log)) and read[-1]._timestamp > killed_at_s - 1 and read)
    assert {1, 255} <= {message.get_srcSystem() for message in messages}
    assert "BAD_DATA" not in {message.get_type() for message in messages}
    with connected(aircraft.radio_link) as station:
        assert station.vehicle.state.is_armed
        station.kill()
        wait_for(lambda: station.vehicle.kill_switch.stage is KillStage.CONFIRMED)


def test_an_unconfirmed_kill_exits_non_zero(aircraft, emberwing):
    take_off(aircraft.usb_link)
    aircraft.set_loss(1.0)
    killed = emberwing("kill", "--link", aircraft.radio_link, "--system", 1, "--yes")
    assert killed.returncode == 1 and "NOT CONFIRMED" in killed.stderr


@posix_only
def test_a_wrong_baud_rate_is_named():
    far, device = os.openpty()
    generator = random.Random(0)
    with (
        Connection(Station(), os.ttyname(device)) as connection,
        background(lambda: (os.write(far, generator.randbytes(40)), time.sleep(0.05))),
    ):
        assert "baud rate" in wait_for(lambda: connection.station.link.status.problem)


def test_bad_links_get_one_line_from_the_window_and_the_commands(emberwing, tmp_path):
    with contextlib.closing(open_port("udpin:127.0.0.1:0")) as taken:
        for arguments, cause in (
            (["--link", tmp_path / "ttyUSB7"], "does not exist"),
            (["status", "--link", taken.link], "busy"),
            (["kill", "--yes", "--link", "tcp:5760"], "not a link"),
            (["kill", "--yes"], "--link"),
        ):
            done = emberwing(*arguments)
            assert done.returncode == 1 and cause in done.stderr and done.stderr.count("\n") == 1


def test_the_kill_command_loads_nothing_heavy():
    heavy = "{'numpy', 'PySide6', 'cv2', 'av', 'onnxruntime', 'shapely', 'pyarrow', 'rich', 'typer'}"
    check = f"import sys, ui.cli.kill; print(*{heavy} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", check], capture_output=True, text=True, check=True).stdout == "\n"


def test_the_window_starts_without_the_libraries_of_its_other_screens():
    later = "pyproj pyqtgraph rasterio pyogrio pyarrow cv2 onnxruntime moderngl typer av PIL shapely"
    start = "import sys, ui.cli.station, ui.window, ui.fly.screen, app.video.switch"
    check = f"{start}; print(*set({later!r}.split()) & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", check], capture_output=True, text=True, check=True).stdout == "\n"


def heartbeat_daemons():
    home = os.environ["EMBERWING_HOME"]
    found = []
    for process in psutil.process_iter(["cmdline"]):
        with contextlib.suppress(psutil.Error):
            if (
                "app.operations.heartbeat_daemon" in (process.info["cmdline"] or ())
                and process.environ()["EMBERWING_HOME"] == home
            ):
                found.append(process)
    return found


def test_a_mission_started_with_no_window_returns_when_the_radio_is_lost(emberwing, tmp_path):
    with SimulatedAircraft(camera_hz=0, parameters={"FS_GCS_ENABLE": 1, "FS_GCS_TIMEOUT": 3}) as aircraft:
        plan, place = tmp_path / "orbit.plan", ",".join(map(str, aircraft.home))
        emberwing("mission", "orbit", place, "-o", plan)
        link = ("--link", aircraft.radio_link, "--system", 1)
        assert emberwing("mission", "upload", plan, *link).returncode == 0
        started = emberwing("mission", "start", *link, "--yes", "--override", ",".join(TITLES))
        assert started.returncode == 0 and "ground-link failsafe" in started.stderr
        # A station that only listens, so that it feeds no failsafe itself.
        with Connection(Station(system=1, supervising=False), aircraft.usb_link, record=False) as watching:
            wait_for(lambda: (mode := watching.station.vehicle.state.mode) and mode.value == "AUTO")
            aircraft.set_loss(1.0)
            wait_for(lambda: watching.station.vehicle.state.mode.value in ("RTL", "LAND"))
        aircraft.set_loss(0.0)
        assert len(heartbeat_daemons()) == 1
        assert emberwing("kill", "--yes").returncode == 0
        wait_for(lambda: not heartbeat_daemons())
    assert not shared_links()


def test_the_heartbeat_daemon_stays_for_a_command_that_began_in_its_time(aircraft, emberwing):
    link = aircraft.usb_link
    assert emberwing("arm", "--yes", "--link", link, "--system", 1).returncode == 0
    with Connection(Station(system=1, supervising=False), link) as command:
        command.wait_for_vehicle()
        flight_commands.disarm(command.station.vehicle).result(30)
        disarmed_s = command.station.vehicle.now_s
        wait_for(lambda: command.station.vehicle.now_s > disarmed_s + 3)
        assert heartbeat_daemons() and command.station.link.status.is_supervised
    wait_for(lambda: not heartbeat_daemons())


def test_programs_on_one_port_keep_to_the_same_few_components(aircraft):
    """ArduPilot has 16 signing streams, and then ignores every new sender, with its kill."""
    first, addresses = Station(system=1, supervising=False), set()
    own = first.link.endpoint.address
    with Connection(first, aircraft.usb_link, record=False):
        wait_for(lambda: first.link.status.components)
        for _ in range(5):
            with Connection(Station(system=1, supervising=False), aircraft.usb_link) as second:
                second.wait_for_vehicle()
                addresses.add(second.station.link.endpoint.address)
    assert first.link.endpoint.address == own and len(addresses) == 1 and own not in addresses


@posix_only
def test_ctrl_c_at_the_kills_question_is_no_traceback(aircraft):
    command = [sys.executable, "-m", "ui.cli.main", "kill", "--link", aircraft.usb_link]
    with subprocess.Popen(
        command,
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert process.stderr.read(4) == "Stop"
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 130 and "Traceback" not in process.stderr.read()


def test_a_refused_arm_leaves_nothing_running(emberwing):
    with SimulatedAircraft(camera_hz=0, parameters={"SIM_RC_FAIL": 1, "SIM_GPS1_ENABLE": 0}) as aircraft:
        assert "refused" in emberwing("arm", "--yes", "--link", aircraft.usb_link, "--system", 1).stderr
        assert not heartbeat_daemons()


def test_the_relay_takes_nothing_without_its_secret_and_hands_the_port_on(aircraft):
    take_off(aircraft.usb_link)
    with contextlib.ExitStack() as owner, contextlib.closing(Mailbox()) as stranger:
        owner.enter_context(connected(aircraft.radio_link))
        with connected(aircraft.radio_link) as guest:
            address, status = find_relay(aircraft.radio_link)
            kill = b"".join(map(Encoder(GROUND_STATION).encode, Kill(Address(1, 1), 0).step(0)))
            stranger.post(b"0" * len(address.token) + bytes([Kind.FRAMES]) + kill, address.port)
            sent_s = time.monotonic()
            wait_for(lambda: guest.vehicle.state.armed.at_s > sent_s + 0.5)
            assert guest.vehicle.state.is_armed and not list(stranger.collect())
            owner.close()
            wait_for(lambda: guest.link.status.recording not in (None, status.recording))
            guest.kill()
            wait_for(lambda: guest.vehicle.kill_switch.stage is KillStage.CONFIRMED)
