"""`emberwing perceive`: the onboard perception and map, on a sequence or a recorded flight."""

import contextlib
import math
import time
from pathlib import Path
from typing import Annotated

import typer

from ui.cli.common import JsonOption, emit, new_app, progress_bar, say

app = new_app()


@app.command()
def perceive(
    source: Annotated[
        Path, typer.Argument(metavar="INPUT", help="A sequence folder, a flight's .tlog, or the Jetson's clip (.ts)")
    ],
    model: Annotated[
        Path | None, typer.Option(metavar="FILE", help="An ONNX detector [default: yolox-nano, if you have it]")
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="CLIP", help="Write a clip with the distance overlay")] = None,
    as_json: JsonOption = False,
) -> None:
    """Measure what the aircraft would avoid, and print a line for each frame."""
    import cv2

    from app.folders import cache_dir
    from app.perceive.run import Perceiver
    from app.perceive.sources import open_sources
    from app.training.datasets.video import SourceFrame, clip_writer
    from app.training.train.zoo import DEFAULT_MODEL, find_model, model_path
    from onboard.files import refuse_replacing
    from onboard.vision.detection.detector import Detector

    cv2.setNumThreads(1)
    sources, detector = open_sources(source), None
    if out:
        refuse_replacing(source, out)
    if model or model_path(DEFAULT_MODEL).exists():
        detector = Detector(find_model(model), 1, None, "auto", cache_dir() / "engines")
    else:
        say("There is no model, so nothing is named, and things that move are measured less well.")
    perceiver, frames, total = Perceiver(detector), 0, sum(each.count for each in sources)
    first_s, started_s = None, time.perf_counter()
    with progress_bar("Perceiving") as progress, clip_writer(out) if out else contextlib.nullcontext() as write:
        for seen in (seen for each in sources for seen in perceiver.run(each)):
            first_s = seen.frame.captured_s if first_s is None else first_s
            number, time_s = frames if len(sources) > 1 else seen.frame.index, round(seen.frame.captured_s - first_s, 4)
            scan = [{"bearing_deg": bearing_deg, "range_m": range_m} for bearing_deg, range_m in seen.scan_m.items()]
            emit({"frame": number, "time_s": time_s, "scan": scan}, as_json, f"frame {number}: {_nearest(seen.scan_m)}")
            if write:
                write(SourceFrame(source, number, time_s, perceiver.picture_of(seen), 0.0))
            frames += 1
            progress("Perceiving", frames / total)
    calibration = perceiver.pipeline.depth.calibration
    say(
        f"{frames} frames, {frames / (time.perf_counter() - started_s):.0f} a second. The camera's delay differs from "
        f"its settings by {calibration.delay_s * 1000:+.0f} ms, and its up-tilt by "
        f"{math.degrees(calibration.tilt_rad):+.1f}°."
    )


def _nearest(scan_m: dict[int, float | None]) -> str:
    if not scan_m:
        return "not measured, because the picture or its position is not usable"
    found = [(range_m, bearing_deg) for bearing_deg, range_m in scan_m.items() if range_m is not None]
    if not found:
        return "no obstacle is known at the camera's height"
    range_m, bearing_deg = min(found)
    return f"the nearest obstacle is {range_m:.1f} m away, {abs(bearing_deg)}° {'right' if bearing_deg > 0 else 'left'}"
