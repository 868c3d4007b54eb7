"""Seeded flights in virtual time on the built-in autopilot, through the rendered camera with every fault on.

python -m tests.benchmarks.avoidance scenes --model MODEL.onnx --photographs FOLDER [--runs 60] [--first 1000]
python -m tests.benchmarks.avoidance empty|wires|poles|beams|weather|fires --model MODEL.onnx --photographs FOLDER

Each also times its frames, from the picture to the setpoint and the reports, as processor time.
"""

import argparse
import itertools
import random
import sys
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from app.sim.world import Course
from onboard.guidance.settings import GuidanceSettings
from onboard.vision.detection.detector import Detector
from tests.support.hard_courses import (
    SCENES,
    beam_course,
    burning_clutter,
    crossing_traffic,
    pole_course,
    wire_course,
    with_every_fault,
)
from tests.support.virtual_flight import VirtualFlight

LIMIT_S = 180
DEFAULTS = {"speed_cap_mps": GuidanceSettings.speed_cap_mps, "sight_range_m": GuidanceSettings.sight_range_m}
WEATHER = {"darkness": (0.8, 0.87, 0.93), "fog_m": (150, 60, 25), "glare": (0.3, 0.5, 0.8)}
WEATHER_LIMIT_S, THIN_LIMIT_S, FIRES_LIMIT_S = 40, 60, 90
FRAME_TIMES_S = []


def start(course, options, at_defaults, **weather):
    pictures = sorted(options.photographs.glob("*.jpg"))
    photographs = random.Random(course.seed).sample(pictures, min(len(pictures), 12))
    course = with_every_fault(course)
    flight = VirtualFlight(
        replace(course, camera_faults=replace(course.camera_faults, **weather)),
        course.seed,
        detector=Detector(options.model),
        photographs=photographs,
        **(DEFAULTS if at_defaults else {}),
    ).start()
    time_frames(flight.jetson)
    return flight


def time_frames(jetson):
    observe, see = jetson.pipeline.observe, jetson.companion.see

    def timed_observe(*arguments):
        began_s = time.thread_time()
        observation = observe(*arguments)
        FRAME_TIMES_S.append(time.thread_time() - began_s)
        return observation

    def timed_see(observation, now_s):
        began_s = time.thread_time()
        frames = see(observation, now_s) + jetson.companion.step(now_s)
        if observation.depth and FRAME_TIMES_S:
            FRAME_TIMES_S[-1] += time.thread_time() - began_s
        return frames

    jetson.pipeline.observe, jetson.companion.see = timed_observe, timed_see


def finish(flight, limit_s=LIMIT_S):
    flight.fly(lambda: flight.verdict.reached_goal or flight.has_crashed, limit_s)
    return "collided" if flight.has_crashed else "reached" if flight.verdict.reached_goal else "not reached"


def scenes(options):
    tally, least_m = Counter(), float("inf")
    for seed in range(options.first, options.first + options.runs):
        kind, at_defaults = list(SCENES)[seed % len(SCENES)], seed // len(SCENES) % 2 == 0
        is_crossing = SCENES[kind] is crossing_traffic
        course = crossing_traffic(seed, 3 if at_defaults else 12) if is_crossing else SCENES[kind](seed)
        flight = start(course, options, at_defaults)
        result = finish(flight)
        tally[kind, result] += 1
        least_m = min(least_m, flight.least_clearance_m)
        cap = "3 m/s" if at_defaults else "17 m/s"
        print(f"{seed} {kind}, {cap}: {result}, {flight.jetson.course_s:.0f} s, {flight.least_clearance_m:.2f} m")
    for (kind, result), count in sorted(tally.items()):
        print(f"{kind:18} {result:12} {count}")
    print(f"least clearance {least_m:.2f} m")
    return not any(result == "collided" for _, result in tally)


def empty(options):
    for seed in range(options.first, options.first + 6):
        at_defaults = seed % 2 == 0
        length_m, margin_m = (60.0, 10) if at_defaults else (300.0, 70)
        flight = start(Course((length_m, 0.0), seed=seed), options, at_defaults)
        finish(flight)
        speeds_mps = [abs(v) for _, place, _, v in flight.track if margin_m < place.real < length_m - margin_m]
        print(f"{seed}: from {min(speeds_mps):.1f} to {max(speeds_mps):.1f} m/s")
    return True


def weather(options):
    """Towards woods or plain walls, at the raised speed cap. Holding is a right answer, if the operator is told why."""
    results, seeds = [], itertools.count(options.first)
    for fault, amounts in WEATHER.items():
        for amount, kind in itertools.product(amounts, ("woods", "plain walls")):
            flight = start(SCENES[kind](next(seeds)), options, at_defaults=False, **{fault: amount})
            results.append(finish(flight, WEATHER_LIMIT_S))
            told = {alert.text for alert in flight.rig.vehicle.alerts.standing} or ""
            print(f"{fault} {amount}, {kind}: {results[-1]}, {flight.least_clearance_m:.2f} m {told}")
    return "collided" not in results


def fires(options):
    results, least_m = Counter(), float("inf")
    for seed in range(options.first, options.first + options.runs):
        flight = start(burning_clutter(seed), options, at_defaults=False)
        results[result := finish(flight, FIRES_LIMIT_S)] += 1
        least_m = min(least_m, flight.least_clearance_m)
        print(f"{seed}: {result}, {flight.jetson.course_s:.0f} s, {flight.least_clearance_m:.2f} m")
    print(f"{dict(results)}, least clearance {least_m:.2f} m")
    return "collided" not in results


def wires(options):
    for thickness_m in (0.01, 0.02, 0.05, 0.1):
        results = []
        for seed in range(options.first, options.first + 3):
            flight = start(wire_course(thickness_m, seed), options, at_defaults=True)
            flight.fly(lambda flight=flight: wire_is_mapped(flight) or flight.position_m.real > 49, LIMIT_S)
            found = f"{50 - flight.position_m.real:.0f} m" if wire_is_mapped(flight) else "never"
            results.append(f"{found} ({finish(flight)})")
        print(f"{thickness_m * 100:.0f} cm: found from {', '.join(results)}")
    return True


def poles(options):
    return thin_things(options, pole_course, (0.1, 0.2))


def beams(options):
    return thin_things(options, beam_course, (0.3, 0.8))


def thin_things(options, make_course, thicknesses_m):
    has_crashed = False
    for thickness_m, at_defaults in itertools.product(thicknesses_m, (False, True)):
        clearances_m = []
        for seed in range(options.first, options.first + (2 if at_defaults else 6)):
            course = make_course(thickness_m, seed)
            flight, past_m = start(course, options, at_defaults), course.obstacles[0].north_m + 2
            flight.fly(lambda f=flight, m=past_m: f.position_m.real > m or f.has_crashed, THIN_LIMIT_S)
            clearances_m.append(round(flight.least_clearance_m, 2))
            has_crashed |= flight.has_crashed
        speed_mps = 3 if at_defaults else course.speed_mps
        print(f"{thickness_m * 100:.0f} cm at {speed_mps:g} m/s: clearances of {sorted(clearances_m)} m")
    return not has_crashed


def wire_is_mapped(flight):
    """Where the route crosses it, give or take a fifth of the range."""
    north_m, east_m, down_m = flight.pilot.map.occupied.points_m.T
    slack_m = 1 + 0.2 * (50 - flight.position_m.real)
    if flight.position_m.real < 5:
        return False  # From home, a stray point of the far ground would pass for the wire.
    return ((abs(north_m - 50) < slack_m) & (abs(east_m - flight.position_m.imag) < 2) & (abs(down_m + 8) < 1.5)).any()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    benchmarks = {each.__name__: each for each in (scenes, empty, wires, poles, beams, weather, fires)}
    parser.add_argument("what", choices=benchmarks)
    parser.add_argument("--model", type=Path, required=True)
    parser.add_argument("--photographs", type=Path, required=True)
    parser.add_argument("--runs", type=int, default=60)
    parser.add_argument("--first", type=int, default=1000, help="the first seed")
    options = parser.parse_args()
    cv2.setNumThreads(1)
    sys.stdout.reconfigure(line_buffering=True)
    passed = benchmarks[options.what](options)
    median_ms, p99_ms = np.percentile(FRAME_TIMES_S, (50, 99)) * 1000
    print(f"{len(FRAME_TIMES_S)} frames: median {median_ms:.1f} ms, p99 {p99_ms:.1f} ms")
    sys.exit(not passed)


if __name__ == "__main__":
    main()
