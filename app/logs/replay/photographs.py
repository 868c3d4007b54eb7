"""For each fire that the camera found, its best frame in the recorded video, which is sharper than the radio's."""

import contextlib
import math
from pathlib import Path

import numpy as np

from app.fire.incidents import Incident
from app.fire.placing import pixel_of, snapshot
from app.logs.analysis.logged_flight import LoggedFlight
from app.logs.analysis.series import Series, Span
from app.logs.analysis.signals import Quantity
from app.logs.replay.video import LogVideo
from app.video.picture import Picture
from onboard.errors import EmberwingError
from onboard.geo.frames import LocalFrame
from onboard.geo.place import Place
from onboard.vision.detection.fire_classes import is_fire_class, is_smoke_class

_FRAMES_TRIED, _MOST_FIRES = 24, 20
_MARGIN_SHARE = 0.05
_SMOKE_SHARE = 0.1  # flames show a crew more than a plume does


def frames_of(flight: LoggedFlight, log_path: Path) -> dict[int, bytes]:
    """JPEGs, by the incident's number. The operator's own snapshot is never replaced."""
    wanted = [each for each in flight.incidents if each.seen and not any(mark.photograph for mark in each.marks)]
    found: dict[int, bytes] = {}
    with contextlib.closing(LogVideo(flight.log)) as video, contextlib.suppress(EmberwingError):
        if wanted:
            video.add_beside(log_path)
        for incident in wanted[:_MOST_FIRES]:
            if picture := _best_frame(flight, video, incident):
                found[incident.number] = snapshot(picture, None)
    return found


def _best_frame(flight: LoggedFlight, video: LogVideo, incident: Incident) -> Picture | None:
    place, track, height = incident.place, flight.track, flight.first(Quantity.HEIGHT)
    if place is None or incident.seen_s is None or track is None or height is None:
        return None
    home_amsl_m = float(track.held_at(incident.seen_s)[2] - height.held_at(incident.seen_s))
    height_m = 0.0 if place.altitude_amsl_m is None else place.altitude_amsl_m - home_amsl_m
    times_s = _times_to_try(track, place, Span(incident.seen_s, incident.last_s))
    scored = ((_size_px(each, place, height_m), each) for each in map(video.picture_at, times_s) if each)
    size_px, picture = max(scored, key=lambda entry: entry[0], default=(0.0, None))
    return picture if size_px else None


def _times_to_try(track: Series, place: Place, seen: Span) -> list[float]:
    """Evenly in time, and as each nearer range is first reached, because the close pass is often a short one."""
    times_s = np.linspace(*seen, _FRAMES_TRIED // 2)
    if flown := track.during([seen]):
        frame = LocalFrame(place.point)
        offsets_m = (flown.values[:, :2] - place.point) * (frame.north_m_per_deg, frame.east_m_per_deg)
        nearest_m = np.minimum.accumulate(np.hypot(*offsets_m.T) + 1)
        ranges_m = np.geomspace(nearest_m[0], nearest_m[-1], _FRAMES_TRIED)
        times_s = np.append(times_s, flown.time_s[np.searchsorted(-nearest_m, -ranges_m).clip(0, len(nearest_m) - 1)])
    return sorted(set(times_s.tolist()))


def _size_px(picture: Picture, place: Place, height_m: float) -> float:
    """Of the box of fire at this place. 0 if there is none, or if the picture's edge cuts it."""
    overlay, width_px, height_px = picture.overlay, picture.frame.width, picture.frame.height
    if not (overlay and overlay.viewpoint and overlay.lens and (pixel := pixel_of(picture, place.point, height_m))):
        return 0.0
    margin_px = _MARGIN_SHARE * width_px
    sizes_px = [
        math.hypot(right - left, bottom - top) * (_SMOKE_SHARE if is_smoke_class(label) else 1)
        for label, _, (left, top, right, bottom), *_ in overlay.boxes
        if is_fire_class(label)
        if margin_px < left < right < width_px - margin_px and bottom < height_px - margin_px
        if left - margin_px < pixel[0] < right + margin_px and top < pixel[1] < bottom + 2 * margin_px
    ]
    return max(sizes_px, default=0.0)
