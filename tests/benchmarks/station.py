"""The window during the whole demo: frames painted, delay, stalls, memory and processor time (relay included).

xvfb-run -s "-screen 0 1366x768x24" python -m tests.benchmarks.station [--minutes 30] [--flood 5000]
"""

import argparse
import contextlib
import dataclasses
import multiprocessing
import os
import statistics
import tempfile
import time
from array import array

import psutil

from onboard.dialect import Address, mav
from onboard.link.frames import Encoder
from onboard.link.ports import open_port
from tests.support.waiting import free_udp_port


def percentile(values, share):
    return sorted(values)[min(len(values) - 1, int(share * len(values)))]


class Meter:
    def __init__(self, window):
        from PySide6.QtCore import Qt, QTimer

        self.window = window
        self.delays_s, self.loop_hz, self.memory_mb = array("f"), array("f"), array("f")
        self.longest_stall_s, self.oldest_attitude_s = 0.0, 0.0
        self.began_s = self._ticked_s = time.monotonic()
        self._received = window.session.video.received if window.session.video else 0
        own = psutil.Process()
        self._processes = [own, *(child for child in own.children() if "app.link.relay" in child.cmdline())]
        self._cpu_s = self._used_cpu_s()
        window.screens["Fly"].video.painted.connect(
            lambda picture: self.delays_s.append(time.monotonic() - picture.overlay.captured_s)
        )
        self._timers = [QTimer(interval=ms, timerType=Qt.TimerType.PreciseTimer) for ms in (10, 1000)]
        for timer, action in zip(self._timers, (self._tick, self._sample), strict=True):
            timer.timeout.connect(action)
            timer.start()

    def _used_cpu_s(self):
        return sum(sum(process.cpu_times()[:2]) for process in self._processes)

    def _tick(self):
        now_s = time.monotonic()
        self.longest_stall_s, self._ticked_s = max(self.longest_stall_s, now_s - self._ticked_s), now_s
        self.oldest_attitude_s = max(self.oldest_attitude_s, self.window.session.vehicle.state.attitude.age_s(now_s))

    def _sample(self):

        station = self.window.session.station
        if health := station.vehicle.avoidance.status.fresh_health(station.vehicle.now_s):
            self.loop_hz.append(health.loop_hz)
        self.memory_mb.append(sum(process.memory_info().rss for process in self._processes) / 1e6)

    def report(self):
        elapsed_s, delays, tenth = time.monotonic() - self.began_s, self.delays_s, len(self.memory_mb) // 10
        print(f"measured for {elapsed_s:.0f} s")
        if delays:
            print(f"onboard loop: median {statistics.median(self.loop_hz):.1f} Hz, least {min(self.loop_hz):.1f} Hz")
            print(f"frames painted: {len(delays)} of {self.window.session.video.received - self._received}")
            whole, first, last = (
                1000 * percentile(part, 0.95)
                for part in (delays, delays[: len(delays) // 10], delays[-len(delays) // 10 :])
            )
            print(f"capture to paint, p95: {whole:.0f} ms; first tenth {first:.0f} ms, last tenth {last:.0f} ms")
        print(f"longest stall: {1000 * self.longest_stall_s:.0f} ms")
        print(f"oldest attitude: {1000 * self.oldest_attitude_s:.0f} ms")
        print(f"memory: {self.memory_mb[tenth]:.0f} MB after a tenth, {max(self.memory_mb):.0f} MB at most")
        print(f"processor: {(self._used_cpu_s() - self._cpu_s) / elapsed_s:.2f} of a core")


def run_until(condition):
    from PySide6.QtCore import QEventLoop, QTimer

    loop, timer = QEventLoop(), QTimer(interval=200)
    timer.timeout.connect(lambda: condition() and loop.quit())
    timer.start()
    loop.exec()


def fly(window, minutes):
    from app.demo.demo import Demo
    from app.sim.world import demo_course
    from ui.cli.demo import join_demo

    course, station = demo_course(), window.session.station
    if minutes:
        lap = (*course.route, *reversed(course.route[:-1]), (0.0, 0.0))
        course = dataclasses.replace(course, waypoints=lap * round(minutes))
    with Demo(course) as demo:
        for name, value in (("SIM_BATT_CAP_AH", 100), ("BATT_CAPACITY", 100_000)) if minutes else ():
            demo.aircraft.set_parameter(name, value)
        job = join_demo(window.session, demo)
        run_until(lambda: job.done)
        job.result()
        meter = Meter(window)
        run_until(
            lambda: not station.vehicle.state.is_armed or (minutes and time.monotonic() - meter.began_s > 60 * minutes)
        )
        meter.report()
        print(f"collisions: {demo.aircraft.verdict().collisions}")


def send_flood(link, per_s):
    encoder, began_s = Encoder(Address(1, 1)), time.monotonic()
    with contextlib.closing(open_port(link)) as port:
        for burst in range(10**6):
            turn = burst / 500
            messages = [
                mav.MAVLink_attitude_message(10 * burst, turn % 1, 0.1, turn % 3, 0, 0, 0),
                mav.MAVLink_global_position_int_message(
                    10 * burst, 470_000_000 + burst, 80_000_000, 0, 9000, 1, 0, 0, 0
                ),
            ] * (per_s // 200)
            beats = [mav.MAVLink_heartbeat_message(2, 3, 129, 3, 4, 3)] * (burst % 100 == 0)
            port.write(b"".join(map(encoder.encode, messages + beats)))
            time.sleep(max(0, began_s + burst / 100 - time.monotonic()))


def flood(window, per_s):
    station = window.session.station
    port = free_udp_port()
    window.session.open_link(f"udpin:127.0.0.1:{port}")
    arguments = (f"udpout:127.0.0.1:{port}", per_s)
    multiprocessing.get_context("spawn").Process(target=send_flood, args=arguments, daemon=True).start()
    run_until(lambda: station.vehicle.state.attitude)
    meter = Meter(window)
    run_until(lambda: time.monotonic() - meter.began_s > 20)
    meter.report()
    print(f"messages taken in: {station.vehicle.quality.percent} %")


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--minutes", type=float, default=0, help="fly laps for this long")
    parser.add_argument("--flood", type=int, default=0, help="no demo: this many messages a second")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        os.environ["EMBERWING_HOME"] = home
        from PySide6.QtWidgets import QApplication

        from ui.session import Session
        from ui.window import MainWindow

        application = QApplication([])
        with contextlib.closing(Session()) as session:
            window = MainWindow(session)
            window.show()
            flood(window, options.flood) if options.flood else fly(window, options.minutes)
            window.shut_down()
        application.quit()


if __name__ == "__main__":
    main()
