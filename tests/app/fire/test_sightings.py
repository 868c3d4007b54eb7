"""From the Jetson's camera, through the autopilot and the radio, to the station and into its recording."""

import struct
import time

import cv2
import numpy as np
import pytest

from app.fire.notes import Mark
from app.logs.analysis.logged_flight import LoggedFlight
from app.logs.readers import read_log
from app.operations.station import Station
from app.sim.world import Course, Fire, Hill
from app.vehicle.connection import Connection
from onboard.geo.frames import LocalFrame, Pose, distance_m
from onboard.geo.place import Place
from onboard.link.kill import KillStage
from tests.support.fire_flight import ModelledEye, WatchingJetson
from tests.support.fire_jetson import running_on
from tests.support.rig import Rig
from tests.support.sitl import Sitl
from tests.support.waiting import wait_for

FIRE = Fire(70, 15)
COURSE = Course((100.0, 0.0), fires=(FIRE,))


def hovering(loss=0.0, course=COURSE):
    rig = Rig(course=course)
    jetson = WatchingJetson(lambda: rig.pose)
    rig.attach_companion(jetson)
    rig.take_off(12)
    rig.radio.loss, jetson.eye = loss, ModelledEye(course)
    return rig, jetson, rig.vehicle.fire


def error_m(rig, incident):
    return distance_m(incident.position, rig.copter.frame.to_geo(FIRE.north_m, FIRE.east_m))


def test_at_30_percent_loss_the_alarm_takes_under_3_s_and_its_photograph_and_acknowledgement_get_through():
    rig, _, watch = hovering(0.3)
    assert rig.until(lambda: rig.station.alerts.is_set("fire")) < 3
    rig.until(lambda: watch.status.incidents[0].photograph, 60)
    (incident,) = watch.status.waiting
    assert error_m(rig, incident) < 5
    assert cv2.imdecode(np.frombuffer(incident.photograph, np.uint8), cv2.IMREAD_COLOR) is not None
    watch.acknowledge()
    rig.until(lambda: watch.status.is_acknowledged_on_board, 10)
    rig.advance(5)
    assert not rig.station.alerts.is_set("fire")
    assert (len(watch.status.incidents), watch.status.headline(rig.now_s)) == (1, "in view")


def test_a_fire_seen_in_an_outage_arrives_after_it_and_stays_latched_for_a_station_that_starts_later():
    rig, jetson, watch = hovering()
    rig.radio.connected = False
    rig.advance(2)
    jetson.eye = None
    rig.advance(10)
    rig.radio.connected = True
    assert rig.until(lambda: watch.status.waiting) < 1
    assert rig.now_s - watch.status.incidents[0].seen_s == pytest.approx(12, abs=1.5)
    rig.advance(2)
    rig.station = Station(system=1)
    assert rig.until(lambda: rig.vehicle.fire.status.waiting) < 6


def test_a_fire_is_still_one_incident_after_a_fault_has_made_the_watch_forget_it():
    rig, jetson, watch = hovering()
    rig.until(lambda: watch.status.waiting)
    assert jetson.watch.look(None, [], None, jetson.companion.site) is None
    rig.until(lambda: len(watch.status.joined.evidence) == 2)
    assert len(watch.status.incidents) == 1


def test_an_acknowledged_fire_does_not_alarm_again_after_the_jetson_restarts():
    rig, jetson, watch = hovering()
    rig.until(lambda: watch.status.waiting)
    watch.acknowledge()
    rig.until(lambda: watch.status.is_acknowledged_on_board)
    jetson.restart()
    rig.until(lambda: watch.status.waiting or len(watch.status.joined.evidence) == 2)
    assert (len(watch.status.incidents), watch.status.waiting) == (1, [])


def test_the_photograph_stays_within_the_jetsons_share_and_the_kill_is_not_held_up():
    rig, jetson, watch = hovering()
    rig.until(lambda: watch.status.camera.chunk_s > 0)
    began_s = rig.now_s
    rig.advance(4)
    assert 300 < sum(len(frame) for at_s, frame in jetson.sent if at_s > began_s) / 4 < 730
    assert watch.status.incidents[0].photograph is None
    rig.station.kill()
    assert rig.until(lambda: not rig.copter.armed) < 0.1
    assert rig.until(lambda: rig.vehicle.kill_switch.stage is KillStage.CONFIRMED) < 0.5


def test_a_fire_on_a_hill_is_placed_on_the_autopilots_terrain():
    rig, _, watch = hovering(course=Course((100.0, 0.0), fires=(FIRE,), hills=(Hill(150, 0, 140, 45),)))
    rig.advance(6)
    assert error_m(rig, watch.status.incidents[0]) < 5


def test_the_station_says_when_the_camera_has_stopped_watching():
    rig, jetson, _ = hovering()
    jetson._look = lambda now_s: None
    assert 4 < rig.until(lambda: rig.station.alerts.is_set("fire watch")) < 8


def test_the_recording_gives_the_same_incidents_as_the_flight(tmp_path):
    rig, _, watch = hovering()
    watch.wind_mps = lambda: 3j
    watch.mark(Mark(Place(rig.copter.frame.to_geo(-200, 0), 9, 4), False, "Hydrant für Löschwasser", bytes(range(256))))
    rig.until(lambda: any(each.seen and each.photograph for each in watch.status.incidents))
    watch.acknowledge()
    rig.advance(1)
    frames = sorted(
        [*rig.heard, *rig.sent, *((rig.now_s - 1, each) for each in rig.station.link.notes)], key=lambda e: e[0]
    )
    with (tmp_path / "flight.tlog").open("wb") as file:
        file.writelines(struct.pack(">Q", round((1.79e9 + at_s) * 1e6)) + frame for at_s, frame in frames)
    replayed = LoggedFlight(read_log(tmp_path / "flight.tlog")).incidents

    def facts(incidents):
        return {(each.is_fire, each.place, each.photograph, each.wind_mps, each.acknowledged) for each in incidents}

    assert len(replayed) == 2 and facts(replayed) == facts(watch.status.incidents)


def test_a_real_arducopter_routes_the_sighting_its_photograph_and_its_acknowledgement_at_30_percent_loss():
    station = Station()
    watch = station.vehicle.fire
    with Sitl(radio=True) as sitl:
        sitl.wait_until_ready()
        jetson = WatchingJetson(lambda: jetson.companion.telemetry.pose_at(time.monotonic()) or Pose(0, 0, 0, 0, 0, 0))
        with running_on(sitl.uart_link, jetson), Connection(station, sitl.radio_link) as connection:
            connection.wait_for_vehicle(30)
            wait_for(lambda: watch.status.camera.is_watching(time.monotonic()) and jetson.companion.telemetry.home, 60)
            sitl.radio.loss, jetson.eye = 0.3, ModelledEye(Course((100.0, 0.0), fires=(Fire(40, 5),)))
            wait_for(lambda: watch.status.waiting and watch.status.waiting[0].photograph, 120)
            (incident,) = watch.status.incidents
            assert incident.place.holds(LocalFrame(sitl.site.point).to_geo(40, 5))
            watch.acknowledge()
            wait_for(lambda: watch.status.is_acknowledged_on_board, 30)
