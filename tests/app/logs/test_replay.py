import json
import math

import pytest

from app.logs.analysis.logged_flight import LoggedFlight
from app.logs.analysis.mission import flown_mission
from app.logs.readers import read_log
from app.logs.replay.video import LogVideo
from app.logs.review import new_scratch_file, pack_review, review_log
from onboard.errors import EmberwingError
from onboard.geo.frames import GeoPoint
from onboard.link.missions.items import Part, waypoint
from onboard.link.missions.transfer import Transfers
from onboard.video.writer import notes_path
from tests.support.log_samples import START_UNIX_S, clip, hover, recorded_flight, stamped
from tests.support.rig import Rig


def test_any_moment_in_any_order(tmp_path):
    scratch = new_scratch_file()
    replay = pack_review(recorded_flight(tmp_path / "a.tlog"), scratch).unpack().replay
    for time_s, mode, fire in ((25, "BRAKE", "alarm"), (5, "AUTO", "clear"), (13, "BRAKE", "clear")):
        moment = replay.at(time_s)
        assert math.degrees(moment.state.attitude.value.roll_rad) == pytest.approx(time_s)
        assert (moment.mode, moment.armed, moment.fire.label(time_s)) == (mode, True, fire)
    assert moment.avoidance.detections.value.obstacles[0].range_m == 15


def test_an_old_alarm_outlives_the_history(tmp_path):
    fire = review_log(recorded_flight(tmp_path / "a.tlog", seconds=160)).replay.at(158).fire
    assert [alarm.began_s for alarm in fire.alarms] == [20]


def test_a_silence_looks_stale(tmp_path):
    state = review_log(recorded_flight(tmp_path / "a.tlog", silence=(10, 17))).replay.at(16).state
    assert not state.position.is_fresh(16)


def test_the_autopilots_own_log_fills_the_same_state(tmp_path):
    (tmp_path / "a.bin").write_bytes(hover())
    moment = review_log(tmp_path / "a.bin").replay.at(15)
    assert (moment.mode, moment.state.position.value.height_m, moment.state.gps.value.satellites) == ("LOITER", 10, 14)
    assert moment.state.battery.value == (15.6, 15, None)


def test_video_lines_up_by_date_or_by_the_autopilots_clock(tmp_path):
    path = recorded_flight(tmp_path / "a.tlog")
    clip(tmp_path / "a.001.ts", from_s=2, seconds=4, start_unix_s=START_UNIX_S + 2)
    log_video = LogVideo(read_log(path))
    log_video.add_beside(path)
    log_video.add(clip(tmp_path / "clip-00000001.ts", from_s=20, seconds=4, start_unix_s=77))
    for time_s in (22.55, 3.05, 20.15, 5.55):
        assert log_video.picture_at(time_s).overlay.boxes[0].range_m == pytest.approx(time_s - 0.05)
    assert log_video.picture_at(12) is None
    with pytest.raises(EmberwingError, match="not recorded during this log"):
        log_video.add(clip(tmp_path / "other.ts", from_s=900, seconds=1, start_unix_s=77))
    for heading_deg in (10, 180):
        with pytest.raises(EmberwingError, match="from another flight"):
            log_video.add(clip(tmp_path / "other.ts", from_s=20, seconds=2, start_unix_s=77, heading_deg=heading_deg))
    log_video.add(clip(tmp_path / "north.ts", from_s=20, seconds=2, start_unix_s=77, heading_deg=359.5))
    log_video.close()


@pytest.mark.parametrize(
    ("notes", "is_shown"),
    [({"version": 1}, True), ({"version": 2, "system": 1}, True), ({"version": 2, "system": 2}, False)],
)
def test_another_aircrafts_video_is_left_out(tmp_path, notes, is_shown):
    path = recorded_flight(tmp_path / "a.tlog")
    video = clip(tmp_path / "a.001.ts", from_s=2, seconds=1, start_unix_s=0)
    notes_path(video).write_text(json.dumps({**notes, "start_unix_s": START_UNIX_S + 2}))
    log_video = LogVideo(read_log(path))
    log_video.add_beside(path)
    assert (log_video.picture_at(2.5) is not None) == is_shown
    log_video.close()


def test_what_our_station_moves_by_mavftp_is_found_again(tmp_path):
    rig = Rig(loss=0.1)
    items = [waypoint(GeoPoint(39.8 + number / 1000, 32.5), 20) for number in range(30)]
    rig.run(lambda channel: Transfers(channel).store({Part.MISSION: items}))
    store = rig.vehicle.parameters
    rig.run(store.load)
    frames = sorted(rig.sent + rig.heard, key=lambda each: each[0])
    (tmp_path / "a.tlog").write_bytes(b"".join(stamped(frame, time_s) for time_s, frame in frames))
    flight = LoggedFlight(read_log(tmp_path / "a.tlog"))
    assert "MISSION_ITEM_INT" not in flight.log.tables or len(flight.log.tables["MISSION_ITEM_INT"]) < 30
    assert [step.item.position for step in flown_mission(flight)] == [item.position for item in items]
    assert flight.parameters.initial == dict(store.values)


def test_missions_and_parameters_of_real_logs(shared_data):
    def flight(name):
        return LoggedFlight(read_log(shared_data / name))

    uploaded = flown_mission(flight("arducopter/conversation.tlog"))
    assert [step.item.name for step in uploaded[:2]] == ["NAV_TAKEOFF", "DO_CHANGE_SPEED"]
    assert flown_mission(flight("flight/dataflash/copter410.bin"))[1].item.position == pytest.approx(
        (-15.84106, -47.92631)
    )
    assert flight("flight/tlog/px4_2024_mavproxy_v2.tlog").parameters.initial["MAV_TYPE"] == 2
    assert len(flight("flight/tlog/copter_2021_mp_mixed.tlog").parameters.initial) == 981


def test_one_broken_video_costs_no_other(tmp_path):
    path = recorded_flight(tmp_path / "a.tlog")
    (tmp_path / "a.001.ts").touch()
    clip(tmp_path / "a.002.ts", from_s=2, seconds=1, start_unix_s=START_UNIX_S + 2)
    log_video = LogVideo(read_log(path))
    [problem] = log_video.add_beside(path)
    assert "a.001.ts" in str(problem)
    assert log_video.picture_at(2.5) is not None
    log_video.close()
