"""The pattern commands of `emberwing mission`: each writes a mission that is ready to fly."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from onboard.errors import EmberwingError
from onboard.files import refuse_replacing
from ui.cli.common import TAKES_NEGATIVES, JsonOption, YesOption, confirm, emit
from ui.cli.mission_common import FollowOption, opened, report_saved

if TYPE_CHECKING:
    from app.mission.patterns.cameras import Camera
    from app.mission.patterns.shapes import Design

_DEFAULT_HEIGHT_M = 40.0
_CAMERA = "WIDTH_MM,HEIGHT_MM,FOCAL_MM,WIDTH_PX[,INTERVAL_S]"
_GEODATA = "KML, KMZ, GeoJSON, GPX, shapefile or GeoPackage"

Out = Annotated[Path | None, typer.Option("--to", "--output", "-o", metavar="FILE", help="A .plan, .waypoints or .kml")]
Into = Annotated[Path | None, typer.Option(metavar="PLAN", help="Begin with this plan's items and fence")]
Home = Annotated[str | None, typer.Option(metavar="LAT,LON", help="Where to take off [default: the first waypoint]")]
Height = Annotated[float, typer.Option(help="Metres above home, or with --follow-terrain above the ground")]
PhotoHeight = Annotated[float | None, typer.Option(help="Metres above home, or above followed terrain [default: 40]")]
Resolution = Annotated[float | None, typer.Option(help="Centimetres a pixel; sets the height")]
CameraName = Annotated[
    str,
    typer.Option(help=f"A name that `mission cameras` lists, or {_CAMERA}"),
]
Overlap = Annotated[float, typer.Option(help="Per cent")]
Speed = Annotated[float, typer.Option(show_default=False, help="m/s [default: slow enough for the camera]")]


def _camera_and_height(name: str, height_m: float | None, resolution_cm: float | None) -> tuple[Camera, float]:
    from app.mission.patterns.cameras import parse_camera

    camera = parse_camera(name)
    if resolution_cm is None:
        return camera, _DEFAULT_HEIGHT_M if height_m is None else height_m
    if height_m is not None:
        raise EmberwingError("Give --height or --resolution, not both: each sets the other.")
    return camera, round(camera.height_for_m(resolution_cm), 2)


def _write(
    designs: Sequence[Design],
    source: Path,
    out: Path | None,
    into: Path | None,
    home: str | None,
    yes: bool,
    as_json: bool,
    follow_terrain: bool = False,
) -> None:
    """`source` is the file of shapes, or only a name for the plan."""
    from app.maps.positions import format_distance, parse_position
    from app.mission.checks.conditions import saved_limits
    from app.mission.checks.findings import check
    from app.mission.checks.terrain import unchecked_note
    from app.mission.editing import additions, edits, following
    from app.mission.estimate import estimate, format_duration
    from app.mission.figures import describe, figures_of
    from app.mission.patterns.shapes import Photographed
    from app.mission.plan import Pattern, Plan

    plan = opened(into).plan if into else Plan()
    limits, design = saved_limits(), designs[0]
    if home is not None:
        plan = following.with_home_on_ground(additions.home(plan, parse_position(home)).plan, plan, limits)
    first = edits.end_index(plan) if plan.entries else 1
    plan = edits.with_patterns(plan, [Pattern.generate(design) for design in designs])
    if follow_terrain:
        # With the way there and the way back.
        plan = following.follow_terrain(plan, limits, plan.first_numbers[first : len(plan.entries)])
    places = [place for place, entry in enumerate(plan.entries) if isinstance(entry, Pattern)][-len(designs) :]
    flight = estimate(plan, limits)
    data = {
        "height_m": design.height_m,
        "distance_m": round(flight.distance_m, 1),
        "duration_s": round(flight.duration_s, 1),
    }
    lines = [
        f"{format_distance(flight.distance_m)} at {design.height_m:g} m, about {format_duration(flight.duration_s)}."
    ]
    each_figures = [figures_of(plan, place, limits.speed_mps) for place in places]
    if isinstance(design, Photographed) and (figures := each_figures[0]):
        area_m2 = sum(each.area_m2 or 0 for each in each_figures if each)
        figures = figures._replace(area_m2=area_m2, photographs=sum(each.photographs for each in each_figures if each))
        data |= {"resolution_cm": design.resolution_cm, "spacing_m": design.spacing_m, "trigger_m": design.trigger_m}
        data |= figures._asdict()
        area = f"{area_m2 / 1e4:,.2f} ha" if area_m2 else ""
        lines.append(f"{design.resolution_cm:.2f} cm a pixel, {describe(design, figures, area)}.")
    findings = list(map(str, check(plan, limits, flight=flight)))
    unchecked = [note] if (note := unchecked_note(flight)) else []
    path = out or Path(f"{source.stem}.plan")
    refuse_replacing(source, path)
    if out is None and path.exists():
        confirm(f"{path} exists. Replace it?", yes)
    report_saved(plan, path, as_json, {**data, "findings": findings}, [*lines, *findings, *unchecked])


def survey(
    area: Annotated[Path, typer.Argument(metavar="AREA", help=f"{_GEODATA}, or .poly")],
    out: Out = None,
    camera: CameraName = "1-inch",
    height: PhotoHeight = None,
    resolution: Resolution = None,
    front_overlap: Overlap = 75,
    side_overlap: Overlap = 65,
    angle: Annotated[float | None, typer.Option(help="The lines' heading [default: along the long side]")] = None,
    speed: Speed = 0,
    overshoot: Annotated[float, typer.Option(help="Metres to fly beyond the edge before each turn")] = 0,
    crosshatch: Annotated[bool, typer.Option("--crosshatch", help="Fly it again at right angles")] = False,
    entry: Annotated[str, typer.Option(metavar="CORNER", help="north-west, north-east, south-east or south-west")] = "",
    follow_terrain: FollowOption = False,
    home: Home = None,
    into: Into = None,
    yes: YesOption = False,
    as_json: JsonOption = False,
) -> None:
    """Photograph an area, which may be concave and have holes."""
    from app.mission.files.areas import read_shapes
    from app.mission.patterns.shapes import Survey, best_angle_deg

    lens, height_m = _camera_and_height(camera, height, resolution)
    shapes = read_shapes(area)
    designs = [
        Survey(
            outline,
            height_m,
            camera=lens,
            front_overlap_percent=front_overlap,
            side_overlap_percent=side_overlap,
            holes=holes,
            angle_deg=best_angle_deg(outline) if angle is None else angle,
            speed_mps=speed,
            overshoot_m=overshoot,
            crosshatch=crosshatch,
            entry=entry.lower(),
        )
        for outline, holes in shapes.areas
    ]
    if not designs:
        raise EmberwingError(f"{area} has no polygon, but {shapes.advice}.")
    _write(designs, area, out, into, home, yes, as_json, follow_terrain)


def corridor(
    line: Annotated[Path, typer.Argument(metavar="LINE", help=_GEODATA)],
    out: Out = None,
    width: Annotated[float, typer.Option(help="Metres")] = 40,
    camera: CameraName = "1-inch",
    height: PhotoHeight = None,
    resolution: Resolution = None,
    front_overlap: Overlap = 75,
    side_overlap: Overlap = 65,
    speed: Speed = 0,
    follow_terrain: FollowOption = False,
    home: Home = None,
    into: Into = None,
    yes: YesOption = False,
    as_json: JsonOption = False,
) -> None:
    """Photograph a strip along a line."""
    from app.mission.files.areas import read_shapes
    from app.mission.patterns.shapes import Corridor

    lens, height_m = _camera_and_height(camera, height, resolution)
    shapes = read_shapes(line)
    designs = [
        Corridor(
            points,
            height_m,
            camera=lens,
            front_overlap_percent=front_overlap,
            side_overlap_percent=side_overlap,
            width_m=width,
            speed_mps=speed,
        )
        for points in shapes.lines
    ]
    if not designs:
        raise EmberwingError(f"{line} has no line, but {shapes.advice}.")
    _write(designs, line, out, into, home, yes, as_json, follow_terrain)


def structure(
    area: Annotated[str, typer.Argument(metavar="AREA|LAT,LON", help=f"Its outline ({_GEODATA}), or a tower's centre")],
    out: Out = None,
    height: Annotated[float, typer.Option(help="The structure's top, in metres above home")] = _DEFAULT_HEIGHT_M,
    bottom: Annotated[float, typer.Option(help="Where the scan ends, in metres above home")] = 5,
    distance: Annotated[float, typer.Option(help="Metres from the wall")] = 15,
    radius: Annotated[float, typer.Option(help="A tower's radius, in metres")] = 10,
    gimbal_pitch: Annotated[float, typer.Option(help="Degrees: 0 is level, and -90 is straight down")] = 0,
    camera: CameraName = "1-inch",
    front_overlap: Annotated[float, typer.Option(help="Per cent, along the wall")] = 75,
    side_overlap: Annotated[float, typer.Option(help="Per cent, between the layers")] = 65,
    speed: Speed = 0,
    entrance: Annotated[
        float, typer.Option(show_default=False, help="The height to arrive and leave at [default: above the top]")
    ] = 0,
    from_top: Annotated[bool, typer.Option("--from-top/--from-bottom")] = True,
    home: Home = None,
    into: Into = None,
    yes: YesOption = False,
    as_json: JsonOption = False,
) -> None:
    """Photograph the walls of a building or a tower, layer by layer."""
    from app.maps.positions import parse_position
    from app.mission.files.areas import read_shapes
    from app.mission.patterns.cameras import parse_camera
    from app.mission.patterns.structure import StructureScan, TowerScan

    settings: dict[str, Any] = {
        "height_m": height,
        "camera": parse_camera(camera),
        "front_overlap_percent": front_overlap,
        "side_overlap_percent": side_overlap,
        "speed_mps": speed,
        "bottom_m": bottom,
        "distance_m": distance,
        "gimbal_pitch_deg": gimbal_pitch,
        "entrance_m": entrance,
        "starts_at_top": from_top,
    }
    source = Path(area)
    if not source.exists() and not source.suffix[1:].isalpha():
        source = Path("structure")
        designs: list[Design] = [TowerScan((parse_position(area),), radius_m=radius, **settings)]
    else:
        shapes = read_shapes(source)
        designs = [StructureScan(outline, **settings) for outline, _ in shapes.areas]
        if not designs:
            raise EmberwingError(f"{area} has no polygon, but {shapes.advice}.")
    _write(designs, source, out, into, home, yes, as_json)


def cameras(
    save: Annotated[str | None, typer.Option(metavar="NAME", help="Keep --camera under this name")] = None,
    camera: Annotated[str | None, typer.Option(help=_CAMERA)] = None,
    remove: Annotated[str | None, typer.Option(metavar="NAME", help="Forget a saved camera")] = None,
    as_json: JsonOption = False,
) -> None:
    """List the cameras that patterns know, or save your own."""
    from dataclasses import asdict

    from app.mission.patterns.cameras import all_cameras, parse_camera, remove_camera, save_camera

    if (save is None) != (camera is None):
        raise EmberwingError("Give --save and --camera together.")
    if save is not None and camera is not None:
        save_camera(save, parse_camera(camera))
    if remove is not None:
        remove_camera(remove)
    known = all_cameras()
    lines = [
        f"{name:<14} {each.sensor_width_mm:g} × {each.sensor_height_mm:g} mm, {each.focal_mm:g} mm lens, "
        f"{each.width_px:g} px wide"
        + f", {each.shortest_interval_s:g} s between photographs"
        * bool(each.shortest_interval_s)
        for name, each in known.items()
    ]
    emit({"cameras": {name: asdict(each) for name, each in known.items()}}, as_json, "\n".join(lines))


def orbit(
    centre: Annotated[str, typer.Argument(metavar="LAT,LON")],
    out: Out = None,
    radius: Annotated[float, typer.Option(help="Metres")] = 30,
    height: Height = _DEFAULT_HEIGHT_M,
    turns: float = 1,
    clockwise: Annotated[bool, typer.Option("--clockwise/--anticlockwise")] = True,
    face_centre: bool = True,
    heights: Annotated[int, typer.Option(help="How many heights to circle at, from --height upwards")] = 1,
    step: Annotated[float, typer.Option(help="Metres between those heights")] = 10,
    follow_terrain: FollowOption = False,
    home: Home = None,
    into: Into = None,
    yes: YesOption = False,
    as_json: JsonOption = False,
) -> None:
    """Circle a point."""
    from app.maps.positions import parse_position
    from app.mission.patterns.shapes import Orbit

    design = Orbit(
        (parse_position(centre),),
        height,
        radius_m=radius,
        turns=turns,
        clockwise=clockwise,
        face_centre=face_centre,
        levels=heights,
        level_step_m=step,
    )
    _write([design], Path("orbit"), out, into, home, yes, as_json, follow_terrain)


def search(
    centre: Annotated[str, typer.Argument(metavar="LAT,LON|LOG", help="A position, or a .tlog for its last fire")],
    out: Out = None,
    radius: Annotated[float, typer.Option(help="How far out, in metres")] = 80,
    spacing: Annotated[float, typer.Option(help="Metres between tracks")] = 20,
    height: Height = _DEFAULT_HEIGHT_M,
    angle: Annotated[float, typer.Option(help="The first leg's heading")] = 0,
    follow_terrain: FollowOption = False,
    home: Home = None,
    into: Into = None,
    yes: YesOption = False,
    as_json: JsonOption = False,
) -> None:
    """Fly an expanding square from a point or a fire."""
    from app.maps.positions import parse_position
    from app.mission.patterns.shapes import Search
    from app.operations.discoveries import read_discoveries

    if centre.lower().endswith(".tlog"):
        places = [each.position for each in read_discoveries(Path(centre)).incidents if each.is_fire and each.position]
    else:
        places = [parse_position(centre)]
    if not places:
        raise EmberwingError(f"{centre} holds no fire alarm with a position.")
    _write(
        [Search((places[-1],), height, spacing_m=spacing, radius_m=radius, angle_deg=angle)],
        Path("search"),
        out,
        into,
        home,
        yes,
        as_json,
        follow_terrain,
    )


def add_pattern_commands(app: typer.Typer) -> None:
    for command in (survey, corridor, cameras):
        app.command()(command)
    for around_a_point in (structure, orbit, search):
        app.command(context_settings=TAKES_NEGATIVES)(around_a_point)
