"""The onboard program's two loops. The link never waits for the camera or the detector, so it can always brake."""

from __future__ import annotations

import contextlib
import gc
import itertools
import logging
import threading
import time
from math import degrees
from typing import Sequence

import cv2

from onboard.errors import EmberwingError
from onboard.guidance.watchdog import Observation
from onboard.link.frames import FrameSplitter, decode
from onboard.link.ports import Port, SerialPort, UartSettings, open_port, wait_readable
from onboard.reports.model import ModelReport
from onboard.runtime import signing_key
from onboard.runtime.companion import PERIOD_S, Companion
from onboard.runtime.equipment import (
    explain_silence,
    find_model,
    first_frame,
    make_fire_port,
    make_state_dir,
    open_detector,
)
from onboard.runtime.fire_model import FireModel
from onboard.runtime.fire_relay import FireRelay
from onboard.runtime.fire_watch import OBSTACLE_MODEL_SCORE, FireWatch
from onboard.runtime.overlays import boxes_of, carried_boxes, distances_of, viewpoint_of
from onboard.runtime.perception_pipeline import FrameContext, PerceptionPipeline
from onboard.runtime.saved_flight import SavedFlight
from onboard.runtime.saved_settings import SavedSettings
from onboard.runtime.settings import Settings
from onboard.runtime.steering_mark import SteeringMark
from onboard.runtime.systemd import Supervisor
from onboard.runtime.uart_change import UartChange
from onboard.video.overlay import Overlay
from onboard.video.sender import VideoSender
from onboard.video.store import VideoStore
from onboard.vision.camera.capture import Camera, Frame, open_camera
from onboard.vision.fire.detections import FireDetection, Shot

_LINK_TICK_S = 0.02
_SILENCE_EXPLAINED_S = 4.0
_HUNG_S = 10.0
_FULL_COLLECTION_EVERY = 200

_log = logging.getLogger(__name__)


def run(settings: Settings, stopping: threading.Event) -> None:
    cv2.setNumThreads(1)
    with contextlib.ExitStack() as stack:
        port = stack.enter_context(contextlib.closing(open_port(settings.link, UartSettings(), local_only=True)))
        fire_port = make_fire_port(settings)
        if fire_port:
            stack.callback(fire_port.close)
        camera = stack.enter_context(open_camera(settings.camera, loop=True))
        camera.delay_s = settings.camera_delay_ms / 1000
        make_state_dir(settings)
        fire_model = FireModel(settings.fire_model, settings) if settings.fire_model else None
        if fire_model:
            stack.callback(fire_model.close)
        store = VideoStore(settings.state_dir / "video", settings.store_mb * 10**6) if settings.store_mb else None
        video = VideoSender(settings.video_to, store) if settings.video_to or store else None
        if video:
            stack.callback(video.close)
        Program(settings, port, fire_port, camera, video, store, fire_model).run(stopping)


class Program:
    def __init__(
        self,
        settings: Settings,
        port: Port,
        fire_port: Port | None,
        camera: Camera,
        video: VideoSender | None,
        store: VideoStore | None,
        fire_model: FireModel | None = None,
    ) -> None:
        self._port, self._camera, self._video, self._store = port, camera, video, store
        model_path = find_model(settings)
        detector = open_detector(model_path, settings) if model_path else None
        model = ModelReport(detector.path.name, detector.provider, tuple(detector.classes)) if detector else None
        frame, lens = first_frame(camera, settings)
        self._pipeline = PerceptionPipeline(detector, lens)
        self._pipeline.warm_up(frame)

        classes, tilt_deg = model.classes if model else (), lens.up_tilt_deg if lens else 0.0
        self._saved = SavedSettings(settings.state_dir / "guidance.json", classes, tilt_deg)
        self._saved_flight = SavedFlight(settings.state_dir / "flight.json")
        self.companion = Companion(
            self._saved.settings, model, lens is not None, camera.is_file, settings.system, self._saved_flight.record
        )
        fire_score = OBSTACLE_MODEL_SCORE if settings.fire_score is None else settings.fire_score
        self._fire_model = fire_model
        self._fire_boxes: Sequence[FireDetection] = ()  # the second model's
        self._fire_watch = FireWatch(fire_model.wait_until_loaded() if fire_model else fire_score)
        self.companion.fire_alarms.has_model |= fire_model is not None
        self._steering_mark = SteeringMark(settings.state_dir / "steering-on")
        if self._steering_mark.is_on:
            self.companion.parameters.turn_steering_on()
        send = self.companion.downlink.send
        self._guard = signing_key.SigningGuard(settings.state_dir / signing_key.FILE_NAME, self.companion.endpoint)
        self._fire_port = fire_port
        self._fire = FireRelay(fire_port, send) if fire_port else None
        configured = port.settings if isinstance(port, SerialPort) else UartSettings()
        self._uart = UartChange(configured, settings.state_dir / "uart.json", self._reconfigure, send)
        if self._uart.settings != configured:
            self._reconfigure(self._uart.settings)

        self._splitter = FrameSplitter()
        self._lock = threading.Lock()  # guards the companion and the port
        self._started_s = self._looked_s = time.monotonic()
        self._frames_heard = self._frames_admitted = 0
        self._logged: dict[str, str] = {}
        if model:
            steering = "still on" if self._steering_mark.is_on else "off, so the Jetson only watches"
            _log.info("The model %s runs on %s. Steering is %s", model.name, model.provider, steering)
        else:
            _log.warning(
                "There is no model, so obstacles are not named. Give --model, or run `emberwing model get yolox-nano`"
            )

    def run(self, stopping: threading.Event) -> None:
        # What start-up made is never garbage. The rest is collected between frames, where it delays no setpoint.
        gc.freeze()
        gc.disable()
        looking = threading.Thread(target=self._keep_looking, args=(stopping,), name="perception", daemon=True)
        looking.start()
        supervisor = Supervisor()
        try:
            while not stopping.is_set():
                if not looking.is_alive():
                    raise EmberwingError("The camera loop has failed")
                wait_readable([self._port], min(self.serve_link() - time.monotonic(), _LINK_TICK_S))
                self._save_guidance_settings()
                if time.monotonic() - self._looked_s < _HUNG_S:
                    supervisor.notify_watchdog(time.monotonic())
            self._steering_mark.keep(False)
        finally:
            stopping.set()
            looking.join(timeout=2.0)
            self._saved_flight.close()
            gc.unfreeze()
            gc.enable()

    def serve_link(self) -> float:
        """Returns when it is next due."""
        with self._lock:
            now_s = self._hear()
            self._uart.tick(now_s)
            self.companion.telemetry.timeout_s = self._uart.settings.timeout_s
            if self._fire:
                self._fire.tick(now_s)
            self._port.write(b"".join(self.companion.step(now_s)))
            self._log_changes(now_s)
            self._saved_flight.keep(self.companion.record)
            return self.companion.next_due_s

    def look(self, frame: Frame) -> None:
        """From a frame to the setpoint that it leads to."""
        companion, telemetry = self.companion, self.companion.telemetry
        with self._lock:
            companion.pilot.watchdog.begin_frame(self._hear())
            local_frame = telemetry.frame if telemetry.has_position(frame.captured_s) else None
            odometry = self._pipeline.odometry(telemetry.pose_at, frame)
            now = FrameContext(odometry, local_frame, companion.pilot.settings, is_armed=telemetry.armed)
        observation = self._pipeline.observe(frame, now)
        shot = self._pipeline.shot(frame, now)
        with self._lock:
            now_s = self._hear()
            self._port.write(b"".join(companion.see(observation, now_s)))
            self._port.write(b"".join(companion.step(now_s)))
            if self._video:
                self._video.send(frame.image, self._overlay(shot, observation))
        if companion.fire_alarms.has_model:
            self._watch_for_fire(shot if observation.is_usable else None)

    def _watch_for_fire(self, shot: Shot | None) -> None:
        """After the setpoint, and mostly outside the lock."""
        found, view = self._pipeline.detections
        if self._fire_model:
            (shot, found), view = self._fire_model.exchange(shot) or (None, ()), None
        if shot is None:
            return
        with self._lock:
            site = self.companion.site
        if findings := self._fire_watch.look(shot, found, view, site):
            self._fire_boxes = findings.detections if self._fire_model else ()
            with self._lock:
                self.companion.see_fires(findings, time.monotonic())

    def _overlay(self, frame: Shot, observation: Observation) -> Overlay:
        pilot, telemetry, lens = self.companion.pilot, self.companion.telemetry, self._pipeline.lens
        pose = telemetry.pose_at(frame.captured_s)
        return Overlay(
            [*boxes_of(observation, self._pipeline), *carried_boxes(self._fire_boxes, frame)],
            frame.captured_s,
            telemetry.clock.to_autopilot(frame.captured_s),
            pilot.decision,
            pose and (degrees(pose.roll_rad), degrees(pose.pitch_rad), degrees(pose.yaw_rad)),
            pose[:3] if pose and telemetry.has_position(frame.captured_s) else None,
            lens.to_numbers() if lens else (),
            distances_of(observation, self._pipeline, pilot.map),
            viewpoint_of(frame),
        )

    def _keep_looking(self, stopping: threading.Event) -> None:
        due_s, turns = time.monotonic(), itertools.count()
        while not stopping.wait(max(due_s - time.monotonic(), 0.0)):
            frame = self._camera.read(0.2)
            self._looked_s = time.monotonic()
            if frame is not None:
                # A faster camera has frames skipped; one on rate is never held up by its own jitter.
                due_s = max(due_s + PERIOD_S, self._looked_s - PERIOD_S)
                self.look(frame)
            gc.collect(0 if next(turns) % _FULL_COLLECTION_EVERY else 2)

    def _hear(self) -> float:
        data, now_s = self._port.read(), time.monotonic()
        for frame in self._splitter.feed(data):
            self._frames_heard += 1
            message = decode(frame) if self._guard.admits(frame) else None
            if message is not None and not self.companion.is_foreign(message):
                self._frames_admitted += 1
                self._guard.on_message(message)
                self._uart.on_message(message, now_s)
                self.companion.on_message(message, now_s)
                if self._fire:
                    self._fire.on_message(message, now_s)
        return now_s

    def _reconfigure(self, uart: UartSettings) -> None:
        if isinstance(self._port, SerialPort):
            self._port.reconfigure(uart)

    def _log_changes(self, now_s: float) -> None:
        pilot = self.companion.pilot
        lines = {
            "link": self._link_problem(now_s),
            "camera": self._camera.problem or "",
            "fire": self._fire_node_line(),
            "store": (self._store and self._store.problem) or "",
            "guidance": f"Guidance: {pilot.state.label}; {pilot.reason.text}".rstrip("; ") * pilot.settings.steering,
        }
        for topic, line in lines.items():
            if line and line != self._logged.get(topic):
                _log.info("%s", line)
        self._logged = lines

    def _fire_node_line(self) -> str:
        port = self._fire_port
        return f"Fire node: {port.problem or 'connected on ' + port.link}" if port else ""

    def _link_problem(self, now_s: float) -> str:
        link = self._port.link
        if self.companion.telemetry.is_alive(now_s):
            return f"The autopilot is heard on {link}"
        if self._port.problem or now_s - self._started_s < _SILENCE_EXPLAINED_S:
            return self._port.problem or ""
        return explain_silence(link, self._splitter.skipped_bytes, self._frames_heard, self._frames_admitted)

    def _save_guidance_settings(self) -> None:
        self._steering_mark.keep(self.companion.pilot.settings.steering)
        try:
            self._saved.keep(self.companion.pilot.settings)
        except EmberwingError as error:
            _log.error("%s", error)
            with self._lock:
                self.companion.downlink.say("the Jetson cannot save its settings")
