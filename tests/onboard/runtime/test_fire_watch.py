"""Boxes along a known path become fires. The boxes are worked out here, through the lens."""

import math
import multiprocessing
from pathlib import Path

import cv2
import numpy as np
import pytest

from onboard.errors import EmberwingError
from onboard.geo.frames import GeoPoint, LocalFrame, Pose, distance_m
from onboard.runtime.fire_model import FireModel
from onboard.runtime.fire_watch import FireWatch, Site
from onboard.runtime.overlays import carried_boxes
from onboard.runtime.settings import Settings
from onboard.vision.camera.lens import Lens
from onboard.vision.depth.calibration import Odometry, rotation
from onboard.vision.detection.detector import Detection, Detector
from onboard.vision.fire.detections import Bias, Shot
from onboard.vision.fire.photograph import LIMIT_BYTES, photograph
from tests.support.waiting import wait_for

FRAME = LocalFrame(GeoPoint(47.0, 8.0))
LENS = Lens.ideal(640, 480, 90)
GREY, ORANGE = (np.full((480, 640, 3), colour, np.uint8) for colour in ((110, 110, 110), (30, 140, 250)))
MODEL = Path(__file__).parents[3] / "resources" / "models" / "demo.onnx"


def box_of(north_m, east_m, pose, lens, bottom_m=0.0, top_m=6.0):
    """Around a cone with a radius of 3 m."""
    rim_m = [(3 * math.cos(angle), 3 * math.sin(angle), -bottom_m) for angle in np.linspace(0, math.tau, 16)]
    offsets_m = np.add([*rim_m, (0, 0, -top_m)], (north_m, east_m, 0)) - pose[:3]
    columns, rows = lens.pixels_of(*(offsets_m @ pose.body_to_ned() @ lens.camera_to_body()).T)
    return (columns.min(), rows.min(), columns.max(), rows.max()) if lens.contains(columns, rows).all() else None


class Camera:
    def __init__(self, lens=LENS, image=GREY, period_s=0.1):
        self.lens, self.image, self.period_s = lens, image, period_s
        self.watch, self.now_s, self.fires = FireWatch(), 0.0, ()
        self.true_bias = self.measured_bias = Bias()
        self.ned_to_visual = None

    def look(self, pose, places, score=0.85, label="fire", placed=True, **heights):
        self.now_s += self.period_s
        true_pose = pose._replace(yaw_rad=pose.yaw_rad + self.true_bias.heading_rad)
        true_lens = self.lens.with_up_tilt(self.lens.up_tilt_deg + math.degrees(self.true_bias.tilt_rad))
        boxes = (box_of(*place, true_pose, true_lens, **heights) for place in places)
        optics = (self.lens, Odometry(pose, np.zeros(3), np.zeros(3)), FRAME) if placed else (None,) * 3
        shot = Shot(self.image, self.now_s, *optics, self.measured_bias)
        if self.ned_to_visual is not None:
            shot = shot._replace(
                camera_to_visual=self.ned_to_visual @ true_pose.body_to_ned() @ true_lens.camera_to_body()
            )
        found = [Detection(label, score, box) for box in boxes if box]
        self.fires = self.watch.look(shot, found, None, Site()).fires

    def fly(self, start, end, places, height_m=25.0, roll_rad=0.0, **options):
        """At 10 m/s."""
        yaw_rad = math.atan2(end[1] - start[1], end[0] - start[0])
        for north_m, east_m in np.linspace(start, end, round(math.dist(start, end) / 10 / self.period_s)):
            self.look(Pose(north_m, east_m, -height_m, roll_rad, -0.1, yaw_rad), places, **options)

    def errors_m(self, places):
        assert len(self.fires) == len(places)
        return [min(distance_m(fire.place.point, FRAME.to_geo(*place)) for fire in self.fires) for place in places]


HOVER = Pose(0, 0, -25, 0, 0, 0)


@pytest.mark.parametrize("period_s", [0.05, 0.2, 1.0])
def test_one_frame_is_no_alarm_at_any_rate_and_a_steady_fire_is(period_s):
    camera = Camera(period_s=period_s)
    for frame in range(60):
        camera.look(HOVER, [(80, 0)] * (frame % 6 == 0), score=1.0)
    assert not camera.fires
    for _ in range(max(round(0.7 / period_s), 3)):
        camera.look(HOVER, [(80, 0)], score=1.0)
    assert len(camera.fires) == 1


@pytest.mark.parametrize(("image", "alarms"), [(GREY, 0), (ORANGE, 1)])
def test_a_doubtful_box_is_a_fire_only_if_it_glows(image, alarms):
    camera = Camera(image=image)
    for _ in range(40):
        camera.look(HOVER, [(80, 0)], score=0.55)
    assert len(camera.fires) == alarms


@pytest.mark.parametrize(("up_tilt_deg", "roll_rad", "east_m"), [(0, 0, 25), (-30, 0.4, 10), (-90, 0, 8)])
def test_the_base_is_placed_with_the_camera_level_rolled_or_looking_straight_down(up_tilt_deg, roll_rad, east_m):
    camera = Camera(LENS.with_up_tilt(up_tilt_deg))
    camera.fly((0, 0), (110, 0), [(100, east_m)], height_m=35, roll_rad=roll_rad)
    assert camera.errors_m([(100, east_m)])[0] < 2
    assert camera.fires[0].place.major_m < 10


@pytest.mark.parametrize("is_in_view", [True, False])
def test_a_bias_that_is_measured_late_also_corrects_the_earlier_rays(is_in_view):
    camera, place = Camera(), (150, 50)
    camera.true_bias = Bias(math.radians(3), math.radians(1.5))
    camera.fly((0, 0), (70, 0), [place])
    assert camera.errors_m([place])[0] > 5
    camera.measured_bias = camera.true_bias
    camera.fly((70, 0), (80, 0), [place] * is_in_view)
    assert camera.errors_m([place])[0] < 1.5


FLAMES, SMOKE = (310, 290, 330, 306), (308, 250, 332, 290)


@pytest.mark.parametrize(
    ("image", "found", "alarms"),
    [
        (ORANGE, [("fire", 0.55, FLAMES), ("building", 0.5, FLAMES)], 0),
        (ORANGE, [("fire", 0.85, FLAMES), ("building", 0.9, FLAMES)], 1),
        (ORANGE, [("fire", 0.26, FLAMES)], 0),
        (ORANGE, [("fire", 0.26, FLAMES), ("smoke", 0.26, SMOKE)], 1),
        (ORANGE, [("smoke", 0.5, SMOKE)], 0),
    ],
)
def test_a_doubtful_box_is_judged_by_what_else_is_there(image, found, alarms):
    watch, odometry = FireWatch(), Odometry(HOVER, np.zeros(3), np.zeros(3))
    for frame in range(15):
        shot = Shot(image, frame / 5, LENS, odometry, FRAME)
        findings = watch.look(shot, [Detection(*each) for each in found], None, Site())
    assert len(findings.fires) == alarms


def test_two_fires_in_line_are_told_apart_and_seen_again_from_behind_they_are_still_two():
    camera, places = Camera(), [(90, 20), (140, 31)]
    camera.fly((0, 0), (130, 0), places)
    camera.fly((230, 70), (120, 60), places)
    assert max(camera.errors_m(places)) < 3


def test_smoke_alone_is_placed_less_surely_and_its_flames_are_the_same_fire():
    camera, place = Camera(), (150, 40)
    camera.fly((0, 0), (70, 0), [place], label="Smoke", bottom_m=8, top_m=30)
    (smoke,) = camera.fires
    assert (smoke.smoke, smoke.flames) == (True, False) and smoke.place.holds(FRAME.to_geo(*place))
    camera.fly((70, 0), (90, 0), [])
    camera.fly((90, 10), (140, 20), [place])
    assert camera.errors_m([place])[0] < 3
    assert camera.fires[0].flames and camera.fires[0].place.major_m < smoke.place.major_m / 2


def test_without_a_pose_there_is_one_alarm_with_a_photograph_and_no_place():
    camera = Camera()
    for frame in range(90):
        camera.look(HOVER, [(80, 0)] * (frame % 40 < 15), placed=False)
    assert [(fire.place, fire.photograph[:2]) for fire in camera.fires] == [(None, b"\xff\xd8")]


def test_flames_above_the_skyline_get_a_bearing_and_no_false_precision():
    camera = Camera()
    for _ in range(30):
        camera.look(Pose(0, 0, -10, 0, 0.3, 0), [(200, 50)], bottom_m=130, top_m=136)
    assert camera.fires[0].place.holds(FRAME.to_geo(200, 50))


def test_the_second_models_boxes_move_with_the_aircrafts_turn_and_expire():
    watch, turned = FireWatch(), HOVER._replace(yaw_rad=0.2)
    first, later = (Odometry(pose, np.zeros(3), np.zeros(3)) for pose in (HOVER, turned))
    found = [Detection("fire", 0.9, box_of(80, 0, HOVER, LENS))]
    findings = watch.look(Shot(GREY, 1.0, LENS, first, FRAME), found, None, Site())
    (box,) = carried_boxes(findings.detections, Shot(GREY, 1.2, LENS, later, FRAME))
    assert box.box == pytest.approx(box_of(80, 0, turned, LENS), abs=2)
    assert not carried_boxes(findings.detections, Shot(GREY, 3.0, LENS, later, FRAME))


def test_flames_that_are_only_just_enough_still_get_a_place_and_a_photograph():
    camera = Camera()
    camera.fly((0, 0), (60, 0), [(110, 20)], score=0.66)
    assert camera.errors_m([(110, 20)])[0] < 5 and camera.fires[0].photograph


def test_a_fire_hydrant_is_no_fire():
    camera = Camera()
    camera.fly((0, 0), (30, 0), [(80, 0)], label="fire hydrant")
    assert not camera.fires


@pytest.mark.parametrize("box", [(0, 0, 3, 2), (600, 400, 640, 480), (0, 0, 640, 480)])
def test_even_a_photograph_of_noise_fits_the_radio(box):
    jpeg = photograph(np.random.default_rng(0).integers(0, 255, (480, 640, 3), dtype=np.uint8), [box])
    assert len(jpeg) <= LIMIT_BYTES
    assert cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR).shape[1] >= 80


def test_the_second_model_answers_for_the_frame_that_it_was_given_and_its_death_holds_nothing_up(tmp_path):
    model = FireModel(MODEL, Settings(state_dir=tmp_path, fire_score=0.001, provider="cpu"))
    try:
        assert model.wait_until_loaded() == 0.001
        first, second = (Shot(image, at_s, None, None, None) for image, at_s in ((ORANGE, 1.0), (GREY, 2.0)))
        assert model.exchange(first) is None
        shot, found = wait_for(lambda: model.exchange(None), 120)
        assert shot is first and found == Detector(MODEL, min_score=0.001, provider="cpu").detect(ORANGE)
        (process,) = (each for each in multiprocessing.active_children() if each.name == "fire model")
        process.kill()
        process.join()
        assert [model.exchange(second) for _ in range(3)] == [None] * 3
    finally:
        model.close()


def test_a_second_model_that_cannot_be_read_is_refused_by_name(tmp_path):
    model = FireModel(tmp_path / "missing.onnx", Settings(state_dir=tmp_path))
    try:
        with pytest.raises(EmberwingError, match=r"missing\.onnx"):
            model.wait_until_loaded()
    finally:
        model.close()


def test_far_smoke_in_another_direction_is_not_taken_for_a_known_fire():
    camera = Camera()
    camera.fly((0, 0), (30, 0), [(110, -70)])
    for _ in range(20):
        camera.look(Pose(30, 0, -25, 0, 0, 0), [(400, 230)], label="smoke", bottom_m=30, top_m=50)
    assert [(fire.flames, fire.smoke, fire.same_as) for fire in camera.fires] == [(True, False, 0), (False, True, 0)]


@pytest.mark.parametrize(("fits", "north_m"), [(3, 100), (8, 160)])
def test_a_settled_place_gives_way_only_to_fits_that_keep_disagreeing(fits, north_m, monkeypatch):
    camera = Camera()
    camera.fly((0, 0), (60, 0), [(100, 20)])
    (track,) = camera.watch._tracker.fires
    elsewhere = track.fix._replace(position_m=np.array([160.0, 20, 0]))
    monkeypatch.setattr(track, "_fit", lambda ground: elsewhere)
    for _ in range(fits):
        track.relocate(Site().ground, camera.now_s)
    assert track.fix.position_m[0] == pytest.approx(north_m, abs=5)


def test_a_late_bias_corrects_all_of_a_long_pass_or_it_would_pass_for_parallax():
    camera, place = Camera(period_s=0.4), (190, 40)
    camera.true_bias = Bias(math.radians(3), 0.0)
    for north_m in range(70):
        camera.look(Pose(north_m, 0, -8, 0, 0, 0), [place])
    camera.measured_bias = camera.true_bias
    camera.fly((70, 0), (80, 0), [])
    assert camera.errors_m([place])[0] < 2


def look_at_boxes(found):
    watch, odometry = FireWatch(), Odometry(HOVER, np.zeros(3), np.zeros(3))
    for frame in range(20):
        shot = Shot(GREY, 0.2 * frame, LENS, odometry, FRAME)
        fires = watch.look(shot, [Detection(label, 0.85, box) for label, box in found], None, Site()).fires
    return [fire for fire in fires if not fire.same_as]


@pytest.mark.parametrize(("apart_px", "count"), [(35, 1), (160, 2)])
def test_two_columns_of_far_smoke_are_two_fires_if_they_stand_well_apart(apart_px, count):
    assert len(look_at_boxes([("smoke", (x, 210, x + 16, 250)) for x in (240, 240 + apart_px)])) == count


def test_far_flames_that_are_boxed_twice_are_one_fire():
    assert len(look_at_boxes([("fire", (x, 270, x + 4, 276)) for x in (320, 329)])) == 1


def test_a_roughly_placed_smoke_does_not_swallow_a_fire_in_another_direction():
    camera = Camera()
    camera.fly((0, 0), (20, 0), [(130, -100)], label="smoke", bottom_m=15, top_m=35)
    for north_m in range(20):
        camera.look(Pose(60 + north_m, 0, -25, 0, 0, 0.3), [(210, 90)], label="smoke", bottom_m=15, top_m=35)
    assert [fire.same_as for fire in camera.fires] == [0, 0]


@pytest.mark.parametrize(("jump_rad", "least_m", "most_m"), [(None, 10, 60), (0.0, 0, 3), (0.5, 10, 60)])
def test_visual_odometry_takes_the_attitudes_wander_out_of_the_parallax_unless_it_jumps(jump_rad, least_m, most_m):
    camera, place = Camera(period_s=0.2), (180, 60)
    for share in np.linspace(0, 1, 25):
        camera.true_bias = Bias(math.radians(1.6 * share - 0.8), 0.0)
        if jump_rad is not None:
            camera.ned_to_visual = rotation(np.array([0.3, -0.2, 1 + jump_rad * (share > 0.5)]))
        camera.look(Pose(50 * share, 0, -8, 0, 0, 0), [place])
    assert least_m <= camera.errors_m([place])[0] < most_m
