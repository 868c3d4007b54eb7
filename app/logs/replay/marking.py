"""Places and marks points in the video of a finished flight. The log itself is never changed."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from app.fire.mark_files import StoredMark, append_mark
from app.fire.notes import Click, Mark
from app.fire.placing import Pixel, Placement, click_on, place_clicks, snapshot
from app.logs.analysis.logged_flight import LoggedFlight
from app.logs.readers import marks_beside
from app.logs.replay.playback import Replay
from app.logs.replay.video import LogVideo
from app.vehicle.ground import altitudes_for
from onboard.errors import EmberwingError


def save_mark(flight: LoggedFlight, log_path: Path, mark: Mark, time_s: float) -> None:
    stored = StoredMark(time_s, flight.log.system, mark)
    append_mark(marks_beside(log_path), stored)
    flight.fires.add_mark(mark, time_s)
    flight.log.marks.append(stored)


def place_in_log(
    flight: LoggedFlight,
    log_path: Path,
    pixels: Sequence[tuple[float, Pixel]],
    video_path: Path | None = None,
    earlier: Sequence[Click] = (),
    behind_obstacles: bool = False,
) -> tuple[Placement, bytes]:
    """From pixels, each with its time in the log. Gives the last one's snapshot too."""
    clicks = list(earlier)
    with closing(LogVideo(flight.log)) as video:
        if (problems := video.add_beside(log_path)) and not (video.clips or video_path):
            raise problems[0]
        if video_path:
            video.add(video_path)
        if not video.clips:
            raise EmberwingError(f"No video lies beside {log_path.name}. Name the Jetson's own with --video.")
        for time_s, pixel in pixels:
            if (picture := video.picture_at(time_s)) is None:
                spans = ", ".join(f"{clip.span.start_s:.1f} to {clip.span.end_s:.1f} s" for clip in video.clips[::-1])
                raise EmberwingError(f"There is no video at {time_s:g} s. It covers {spans}.")
            click = click_on(picture, pixel, flight.log.unix_time_s(time_s) or time_s)
            clicks.append(click._replace(range_m=0.0) if behind_obstacles else click)
            photograph = snapshot(picture, pixel)
    return place_clicks(clicks, altitudes_for(Replay(flight).at(time_s).state, waits=True)), photograph
