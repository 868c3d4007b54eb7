import struct
from dataclasses import replace

import pytest

from app.mission.plan import Plan
from app.mission.sync import Match, MissionReplacedError
from app.operations.station import Station
from onboard.dialect import Address, mav
from onboard.errors import EmberwingError
from onboard.link.frames import Encoder, message_id_of
from onboard.link.missions.items import MissionItem, Part
from onboard.link.missions.transfer import Transfers
from tests.support.faulty_upload import trial
from tests.support.plans import ZONES, every_command, flight, held_exactly, scattered
from tests.support.rig import Rig


def connected(**options):
    rig = Rig(**options)
    return rig, rig.vehicle.mission


def confirm(rig, name=None):
    rig.run(lambda channel: rig.vehicle.mission.confirm(channel, "Start", name))


def without_ftp(rig):
    carry = rig.radio.up.send
    rig.radio.up.send = lambda frame, now_s: (
        message_id_of(frame) == mav.MAVLINK_MSG_ID_FILE_TRANSFER_PROTOCOL or carry(frame, now_s)
    )


@pytest.mark.parametrize("has_ftp", [True, False])
@pytest.mark.parametrize("loss", [0, 0.3])
def test_all_three_parts_go_up_and_come_back(has_ftp, loss):
    rig, sync = connected(loss=loss, seed=2)
    if not has_ftp:
        without_ftp(rig)
    plan = every_command()
    rig.finish(sync.upload(plan))
    assert held_exactly(rig.copter, plan)
    assert sync.compare(plan).match is Match.MATCHES
    back = rig.finish(sync.download())
    assert [item.command for item in back.items] == [item.command for item in plan.items]
    assert back.items[-2].param1 == 2
    assert back.zones == plan.zones
    assert sync.compare(back).match is Match.MATCHES


def test_a_checksum_verifies_without_reading_back():
    rig, sync = connected()
    rig.finish(sync.upload(scattered(200)))
    replies = rig.messages("FILE_TRANSFER_PROTOCOL")
    assert replies and not [reply for reply in replies if reply.payload[5] == 5]
    assert {item.seq for item in rig.messages("MISSION_ITEM_INT")} == {0}


def test_an_empty_plan_clears_and_a_single_part_leaves_the_rest():
    rig, sync = connected()
    rig.finish(sync.upload(scattered(9, zones=ZONES, rally=[(1, 1)])))
    rig.finish(sync.upload(scattered(4), [Part.MISSION]))
    assert held_exactly(rig.copter, scattered(4, zones=ZONES, rally=[(1, 1)]))
    rig.finish(sync.upload(Plan()))
    assert held_exactly(rig.copter, Plan())


@pytest.mark.parametrize("ending", ["cancel", "outage"])
def test_an_unfinished_upload_blocks_start_even_for_a_new_station(ending):
    rig, sync = connected()
    job = sync.upload(scattered(200))
    rig.advance(1.5)
    assert sync.compare(Plan()).match is Match.SENDING
    if ending == "cancel":
        job.cancel()
    else:
        rig.radio.connected = False
    with pytest.raises(EmberwingError):
        rig.finish(job)
    assert sync.compare(scattered(200)).match is Match.UNKNOWN

    rig, sync = connected()
    sync.watch()
    rig.advance(5)
    assert "mission is unknown" in sync.start_blocker
    assert any("unknown" in alert.text for alert in rig.station.alerts.standing)
    rig.finish(sync.upload(scattered(5)))
    assert sync.start_blocker is None


def test_a_full_disk_stops_an_upload_on_the_ground_but_not_in_flight(monkeypatch):
    def full_disk(path, data):
        raise EmberwingError("The disk is full")

    rig, sync = connected()
    monkeypatch.setattr("app.mission.unverified.write_atomically", full_disk)
    with pytest.raises(EmberwingError, match="disk is full"):
        sync.upload(scattered(5))
    rig.arm()
    rig.until(lambda: rig.vehicle.state.is_armed)
    job = sync.upload(scattered(5))
    assert sync.start_blocker
    rig.finish(job)
    assert held_exactly(rig.copter, scattered(5)) and sync.start_blocker is None


def test_an_upload_after_a_cancelled_one_succeeds():
    rig, sync = connected()
    job = sync.upload(scattered(200))
    rig.advance(1.5)
    job.cancel()
    rig.until(lambda: job.done)
    rig.finish(sync.upload(scattered(30, seed=1)))
    assert held_exactly(rig.copter, scattered(30, seed=1))


def test_an_outage_shorter_than_the_patience_is_survived():
    rig, sync = connected()
    rig.radio.add_outage(rig.now_s + 1, 7)
    rig.finish(sync.upload(scattered(200)))
    assert held_exactly(rig.copter, scattered(200))


def test_a_command_that_the_autopilot_lacks_is_named():
    rig, sync = connected()
    with pytest.raises(EmberwingError, match=r"Item 2 .*SET_CAMERA_MODE"):
        sync.upload(flight(MissionItem(mav.MAV_CMD_SET_CAMERA_MODE)))
    assert sync.start_blocker is None
    with pytest.raises(EmberwingError, match=r"item 3 \(USER_1\).*unknown on the aircraft: mission"):
        rig.finish(sync.upload(flight((9, 9), MissionItem(mav.MAV_CMD_USER_1))))
    rig.finish(sync.download())
    assert sync.start_blocker is None


def test_a_running_mission_can_be_shortened():
    rig, sync = connected()
    rig.finish(sync.upload(scattered(20)))
    rig.arm()
    rig.command(mav.MAV_CMD_MISSION_START)
    rig.advance(5)
    rig.finish(sync.upload(scattered(6, seed=3)))
    assert held_exactly(rig.copter, scattered(6, seed=3))


@pytest.mark.parametrize("count", [8, 9])
def test_the_window_reads_on_connecting_and_sees_another_stations_upload(count):
    rig, sync = connected()
    first, second = scattered(8, zones=ZONES), scattered(count, seed=1, zones=ZONES)
    rig.run(lambda channel: Transfers(channel).store(first.parts))
    sync.watch()
    rig.until(lambda: sync.compare(first).match is Match.MATCHES, 10)
    assert "Fence" in sync.compare(replace(first, fence=())).detail
    rig.run(lambda channel: Transfers(channel).store(second.parts), transfer=True)
    rig.until(lambda: sync.compare(second).match is Match.MATCHES, 30)
    assert sync.compare(first).match is Match.DIFFERS


def test_no_upload_is_reported_done_while_the_aircraft_holds_something_else():
    outcomes = [trial(seed) for seed in range(16)]
    assert set(outcomes) == {"verified", "failed, and Start blocked"}


def showing_then_changed_unseen(has_ftp=True, armed=False):
    """The window shows one plan; the aircraft gets another of the same length."""
    rig, sync = connected()
    if not has_ftp:
        without_ftp(rig)
    rig.finish(sync.upload(scattered(8)))
    sync.watch()
    if armed:
        rig.take_off()
    confirm(rig)
    rig.run(lambda channel: Transfers(channel, has_ftp).store(scattered(8, seed=1).parts), transfer=True)
    return rig, sync


def hear_another_station(rig):
    beat = mav.MAVLink_heartbeat_message(mav.MAV_TYPE_GCS, mav.MAV_AUTOPILOT_INVALID, 0, 0, 0, 3)
    rig.station.receive(Encoder(Address(255, 190)).encode(beat), rig.now_s)


def warnings_of_a_change(rig):
    return sum("changed by another station" in alert.text for alert in rig.station.alerts.all)


@pytest.mark.parametrize(("has_ftp", "armed"), [(True, True), (False, False)])
def test_an_upload_of_the_same_length_is_seen_once_another_station_is_heard(has_ftp, armed):
    rig, sync = showing_then_changed_unseen(has_ftp, armed)
    assert not warnings_of_a_change(rig)
    hear_another_station(rig)
    rig.until(lambda: sync.compare(scattered(8, seed=1)).match is Match.MATCHES, 70)
    rig.advance(1)
    assert warnings_of_a_change(rig) == 1


@pytest.mark.parametrize("has_ftp", [True, False])
def test_a_mission_that_the_screen_does_not_show_is_not_confirmed(has_ftp):
    rig, sync = showing_then_changed_unseen(has_ftp)
    if not has_ftp:
        hear_another_station(rig)
    for name in (None, None, "yes"):
        with pytest.raises(MissionReplacedError, match="changed by another station") as refusal:
            confirm(rig, name)
    confirm(rig, refusal.value.replacement.name.upper())
    confirm(rig)
    assert sync.compare(scattered(8, seed=1)).match is Match.MATCHES


def test_px4s_checksums_in_mission_current_show_a_silent_stations_upload_in_flight():
    rig, sync = showing_then_changed_unseen(has_ftp=False, armed=True)
    carry, mission_id = rig.radio.down.send, 0

    def as_px4_sends_it(frame, now_s):
        if message_id_of(frame) == mav.MAVLINK_MSG_ID_MISSION_CURRENT:
            payload = frame[10:-2].ljust(6, b"\0") + struct.pack("<I", mission_id)
            frame = mav.MAVLink_mission_current_message(0)._pack(mav.MAVLink(None, 1, 1), 28, payload)
        return carry(frame, now_s)

    rig.radio.down.send = as_px4_sends_it
    rig.advance(5)
    assert sync.compare(scattered(8)).match is Match.MATCHES
    mission_id = 0x1234ABCD
    rig.until(lambda: sync.compare(scattered(8, seed=1)).match is Match.MATCHES, 10)


def next_command(rig):
    rig.station = Station(system=1, supervising=False)
    rig.until(lambda: rig.vehicle.target)
    return rig.vehicle.mission


@pytest.mark.parametrize("changed", [scattered(8, seed=1, zones=ZONES), scattered(8)], ids=["mission", "fence"])
def test_a_later_command_refuses_a_replaced_plan_until_it_is_downloaded(changed):
    rig, sync = connected()
    rig.finish(sync.upload(scattered(8, zones=ZONES)))
    next_command(rig)
    since_s = rig.now_s
    confirm(rig)
    assert not [reply for reply in rig.messages("FILE_TRANSFER_PROTOCOL", since_s) if reply.payload[5] in (5, 15)]
    rig.run(lambda channel: Transfers(channel).store(changed.parts))
    rig.finish(next_command(rig).download(shown=()))
    next_command(rig)
    with pytest.raises(MissionReplacedError):
        confirm(rig)
    rig.finish(next_command(rig).download())
    next_command(rig)
    confirm(rig)


def test_a_name_accepts_only_the_mission_that_it_was_given_for():
    rig, _ = showing_then_changed_unseen()
    with pytest.raises(MissionReplacedError) as refusal:
        confirm(rig)
    rig.run(lambda channel: Transfers(channel).store(scattered(8, seed=2).parts), transfer=True)
    with pytest.raises(MissionReplacedError):
        confirm(rig, refusal.value.replacement.name)


def test_a_mission_on_an_aircraft_never_seen_before_may_start_but_not_be_replaced():
    rig, _ = connected()
    rig.run(lambda channel: Transfers(channel).store(scattered(8).parts))
    confirm(rig)
    rig.run(lambda channel: Transfers(channel).store(scattered(9).parts))
    next_command(rig)
    with pytest.raises(MissionReplacedError):
        confirm(rig)
