"""From clicks on the video to a place on the map, with no model: by each frame's pose and lens."""

import io
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from app.fire.notes import PHOTOGRAPH_LIMIT_BYTES, Click
from app.maps.terrain.model import why_unknown
from app.video.picture import Picture
from onboard.errors import EmberwingError
from onboard.geo.frames import GeoPoint, LocalFrame, distance_m
from onboard.geo.geolocation import FURTHEST_M, POINTING_SIGMA_RAD, Fix, Ground, Ray, locate
from onboard.geo.place import Place
from onboard.geo.vectors import Array, bearing_of, directions, length, level_length, vector
from onboard.mission.altitudes import Altitudes
from onboard.video.overlay import DISTANCE_COLUMNS, Viewpoint
from onboard.vision.camera.lens import Lens

Pixel = tuple[float, float]
"""A column and a row of the frame, from its top left corner."""

MOST_CLICKS = 16
_CLICK_SIGMA_PX = 2.0
_DELAY_SIGMA_S = 0.03  # of the moment of exposure
_ELSEWHERE_M, _NEAREST_M = 3.0, 10.0
_SNAPSHOT_PX = 960


class Placement(NamedTuple):
    place: Place
    clicks: tuple[Click, ...]
    unknown_terrain: str
    """Why the ground there is not known, as a clause to follow "because". Empty where it is known."""

    @property
    def is_on_obstacle(self) -> bool:
        return any(click.range_m for click in self.clicks)

    @property
    def text(self) -> str:
        """How it was found, and what would make it better."""
        if len(self.clicks) > 1:
            return f"It is placed from {len(self.clicks)} clicks."
        if self.is_on_obstacle:
            return f"It is on an obstacle {self.clicks[0].range_m:.0f} m away."
        level = f"The ground is taken as level, because {self.unknown_terrain}. " * bool(self.unknown_terrain)
        return f"{level}To refine it, click it again from elsewhere."


def camera_of(picture: Picture) -> tuple[Lens, Viewpoint]:
    overlay = picture.overlay
    if overlay is None:
        raise EmberwingError("This video does not come from the Jetson, so its frames carry no position and no lens.")
    if not overlay.lens:
        raise EmberwingError("The Jetson has no lens calibration. Make one with `emberwing camera calibrate`.")
    if overlay.viewpoint is None:
        raise EmberwingError("This frame does not say where it was taken. The Jetson had no position, or is older.")
    return Lens.from_numbers(overlay.lens).resized(picture.frame.width, picture.frame.height), overlay.viewpoint


def click_on(picture: Picture, pixel: Pixel, unix_s: float) -> Click:
    (lens, view), (column, row) = camera_of(picture), pixel
    if not (0 <= column <= lens.width_px and 0 <= row <= lens.height_px):
        raise EmberwingError(f"{column:g},{row:g} is outside the picture, which is {lens.width_px}×{lens.height_px}.")
    direction = lens.ray((column - 0.5, row - 0.5), view.pose, unix_s).direction
    blur_rad = _CLICK_SIGMA_PX / lens.fx_px, _DELAY_SIGMA_S * view.turn_rate_rad_per_s
    distances = picture.overlay.distances if picture.overlay else b""
    return Click(
        unix_s, view.lat_deg, view.lon_deg, view.height_m, view.roll_rad, view.yaw_rad,
        bearing_of(direction), math.atan2(-direction[2], level_length(direction)),
        math.hypot(POINTING_SIGMA_RAD, *blur_rad), _range_m(distances, column / lens.width_px, row / lens.height_px),
    )  # fmt: skip


def _range_m(distances: bytes, across: float, down: float) -> float:
    """From the overlay's grid, or 0. The map's points leave gaps in a near wall, so a cell between two is filled."""
    if not distances:
        return 0.0
    grid = np.frombuffer(distances, np.uint8).reshape(-1, DISTANCE_COLUMNS)
    row, column = (min(int(share * count), count - 1) for share, count in zip((down, across), grid.shape, strict=True))
    near = np.pad(grid, 1)[row : row + 3, column : column + 3].ravel().tolist()
    pairs = ((near[index], near[8 - index]) for index in (4, 3, 1, 0, 2))
    # The grid rounds up.
    return next(((one + other - 1) / 2 for one, other in pairs if one and other and abs(one - other) <= 2), 0.0)


def place_clicks(clicks: Sequence[Click], altitudes: Altitudes, only_on_ground: bool = False) -> Placement:
    clicks = tuple(clicks[-MOST_CLICKS:])
    frame = LocalFrame(clicks[0].position)
    rays, ground = [_ray(click, frame) for click in clicks], Ground(altitudes.ground_m, frame, altitudes.home)
    fix = locate(rays, ground)
    if fix is None and not only_on_ground and (clicks[-1].range_m or _is_from_elsewhere(clicks)):
        fix = locate(rays, ground, on_ground=False)
    if fix is not None and not _is_plausible(fix, rays, clicks, altitudes.ground_m(frame.to_geo(*fix.position_m[:2]))):
        fix = None
    if fix is None and len(clicks) > 1:
        raise EmberwingError("These clicks are not on the same point.")
    if fix is None:
        raise EmberwingError("There is no ground at that point of the picture. Click the foot of what you see.")
    place = Place.from_fix(fix, frame, None if math.isnan(altitudes.home_amsl_m) else altitudes.home_amsl_m)
    is_known = math.isfinite(altitudes.ground_m(place.point)[0])
    return Placement(place, clicks, "" if is_known else why_unknown(altitudes.terrain))


def _is_plausible(fix: Fix, rays: Sequence[Ray], clicks: Sequence[Click], ground_m: Array) -> bool:
    """Unknown ground could rise to meet any line: far away in the sky, or just in front of the camera."""
    if any(click.range_m for click in clicks):
        return True
    range_m, height_m = min((length(fix.position_m - ray.origin_m), -ray.origin_m[2]) for ray in rays)
    if range_m > FURTHEST_M:
        return False
    if math.isfinite(ground_m[0]):
        return True
    looks_down = all(click.elevation_rad < 0 for click in clicks)
    return bool(range_m > min(0.8 * height_m, _NEAREST_M) and (looks_down or _is_from_elsewhere(clicks)))


def place_next(earlier: Sequence[Click], click: Click, altitudes: Altitudes) -> Placement:
    """A click from elsewhere refines the earlier ones if it can be on the same point. Any other is a new point."""
    if earlier and _is_from_elsewhere([earlier[-1], click]):
        try:
            return place_clicks([*earlier, click], altitudes, only_on_ground=not (click.range_m and earlier[0].range_m))
        except EmberwingError:
            pass
    return place_clicks([click], altitudes)


def _is_from_elsewhere(clicks: Sequence[Click]) -> bool:
    last = clicks[-1]
    return any(
        math.hypot(distance_m(click.position, last.position), click.height_m - last.height_m) > _ELSEWHERE_M
        for click in clicks
    )


def _ray(click: Click, frame: LocalFrame) -> Ray:
    return Ray(
        click.unix_s,
        vector(*frame.to_north_east(click.position), -click.height_m),
        directions(click.bearing_rad, click.elevation_rad),
        directions(click.yaw_rad + math.pi / 2, -click.roll_rad),
        click.range_m or None,
        click.sigma_rad,
    )


def pixel_of(picture: Picture, point: GeoPoint, height_m: float) -> Pixel | None:
    """Where a point, at this height above home, is in the picture. None if it is outside."""
    lens, view = camera_of(picture)
    north_m, east_m = LocalFrame(GeoPoint(view.lat_deg, view.lon_deg)).to_north_east(point)
    offset_m = vector(north_m, east_m, view.height_m - height_m) @ view.pose.body_to_ned() @ lens.camera_to_body()
    columns, rows = lens.pixels_of(*offset_m[:, None])
    return (float(columns[0]) + 0.5, float(rows[0]) + 0.5) if lens.contains(columns, rows)[0] else None


def snapshot(picture: Picture, pixel: Pixel | None) -> bytes:
    """A JPEG that fits in a mark, with a ring around the pixel."""
    scale = min(_SNAPSHOT_PX / picture.frame.width, 1)
    size_px = round(picture.frame.width * scale), round(picture.frame.height * scale)
    image = Image.fromarray(picture.frame.to_ndarray(width=size_px[0], height=size_px[1], format="rgb24"))
    if pixel is not None:
        centre, radius_px = (pixel[0] * scale, pixel[1] * scale), image.width / 28
        ImageDraw.Draw(image).circle(centre, radius_px + 1, outline="black", width=5)
        ImageDraw.Draw(image).circle(centre, radius_px, outline="white", width=3)
    while True:
        image.save(jpeg := io.BytesIO(), "JPEG", quality=75)
        if jpeg.tell() <= PHOTOGRAPH_LIMIT_BYTES:
            return jpeg.getvalue()
        image = image.resize((image.width * 3 // 4, image.height * 3 // 4))
