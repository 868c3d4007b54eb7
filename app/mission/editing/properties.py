"""Each property of a selected element: how it reads and how it is changed. The table and the form share these."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from app.maps.terrain.model import terrain_model
from app.mission.calculated import CALCULATED, CalculatedItem, height_and_frame, with_height
from app.mission.commands import (
    COMMANDS,
    FRAME_NAMES,
    HEIGHT_FIELD,
    POSITION_FIELDS,
    Field,
    fields_of,
    frame_name,
    new_item,
    with_values,
)
from app.mission.editing import edits
from app.mission.editing.selection import Kind, Value, redesigned, rings_of, with_rings
from app.mission.patterns.cameras import all_cameras
from app.mission.patterns.shapes import CORNERS, Design, Photographed, Setting
from app.mission.plan import Pattern, Plan
from onboard.dialect import mav
from onboard.geo.frames import GeoPoint
from onboard.link.missions.items import LOCATED_COMMANDS, MissionItem
from onboard.mission.altitudes import ABOVE_SEA, ABOVE_TERRAIN
from onboard.mission.zones import Zone

_NO_YES = ((False, "no"), (True, "yes"))
_CHOICES: dict[str, tuple[str, Sequence[tuple[Any, str]]]] = {
    "clockwise": ("Clockwise", _NO_YES),
    "face_centre": ("Face centre", _NO_YES),
    "crosshatch": ("Crosshatch", _NO_YES),
    "entry": ("Enter at", [("", "any"), *((corner, corner) for corner in CORNERS)]),
    "has_yaw_items": ("Autopilot", ((True, "ArduPilot"), (False, "PX4"))),
    "starts_at_top": ("Start at", ((True, "the top"), (False, "the bottom"))),
}


class Property(NamedTuple):
    field: Field
    read: Callable[[Any], Any]
    """None where the element has no such property."""
    write: Callable[[Any, Any], Value]
    options: Sequence[tuple[Any, str]] = ()

    def applied(self, new: object) -> Callable[[Value], Value]:
        return lambda value: value if self.read(value) in (None, new) else self.write(value, new)


def _of_item(field: Field) -> Property:
    return Property(
        field,
        lambda item: getattr(item, field.attribute),
        lambda item, new: with_values(item, {field.attribute: new}),
        field.choices,
    )


def _of_design(field: Field, options: Sequence[tuple[Any, str]] = ()) -> Property:
    return Property(
        field,
        lambda pattern: getattr(pattern.design, field.attribute),
        lambda pattern, new: redesigned(pattern, **{field.attribute: new}),
        options,
    )


def _of_setting(name: str, setting: Setting) -> Property:
    label, unit, low, high, blank = setting
    plain = _of_design(Field(name, label, unit, 0, low, high, is_whole=name == "levels", blank=blank))
    if not blank:
        return plain
    return plain._replace(
        read=lambda pattern: plain.read(pattern) or math.nan,
        write=lambda pattern, new: plain.write(pattern, 0.0 if math.isnan(new) else new),
    )


def _of_camera(field: Field) -> Property:
    return Property(
        field,
        lambda pattern: getattr(pattern.design.camera, field.attribute),
        lambda pattern, new: redesigned(
            pattern, camera=replace(pattern.design.camera, name="Custom", **{field.attribute: new})
        ),
    )


def _height_and_frame(value: Value) -> tuple[float, int] | tuple[None, None]:
    if isinstance(value, Pattern) and value.design is not None:
        return value.design.height_m, value.design.frame
    if isinstance(value, MissionItem) and value.command in LOCATED_COMMANDS:
        return height_and_frame(value)
    return None, None


def _with_height(value: Pattern | MissionItem, height_m: float, frame: int | None = None) -> Value:
    if isinstance(value, Pattern):
        return redesigned(value, height_m=height_m, **({} if frame is None else {"frame": frame}))
    kept = CALCULATED if isinstance(value, CalculatedItem) else value.frame
    return with_height(value, height_m, kept if frame is None else frame)


HEIGHT = Property(HEIGHT_FIELD, lambda value: _height_and_frame(value)[0], _with_height)


def frame_property(plan: Plan, values: Sequence[Value]) -> Property:
    def write(value: Pattern | MissionItem, frame: int) -> Value:
        height_m, old = _height_and_frame(value)
        assert height_m is not None and old is not None
        # Between home and the terrain the number stays, because that is what an operator means by the choice.
        if ABOVE_SEA in (old, frame):
            place = next((ring[0] for ring in rings_of(value)), plan.start)
            frames = (ABOVE_TERRAIN if each == CALCULATED else each for each in (old, frame))
            converted_m = plan.altitudes(terrain_model().at_hand).converted_m(height_m, place, *frames)
            height_m = height_m if math.isnan(converted_m) else round(converted_m, 2)
        return _with_height(value, height_m, frame)

    located = (each for each in values if isinstance(each, MissionItem) and each.command in LOCATED_COMMANDS)
    examples = {height_and_frame(each)[1]: each for each in located}
    others = {frame: frame_name(each) for frame, each in examples.items()}
    has_rally_point = any(getattr(each, "command", None) == mav.MAV_CMD_NAV_RALLY_POINT for each in values)
    options = [each for each in (FRAME_NAMES | others).items() if not (has_rally_point and each[0] == CALCULATED)]
    return Property(Field("frame", "Measured"), lambda value: _height_and_frame(value)[1], write, options)


def command_property(plan: Plan, values: Sequence[Value]) -> Property:
    def write(item: MissionItem, command: int) -> Value:
        height = (
            height_and_frame(item)
            if item.is_destination and item.alt_m > 0
            else edits.height_before(plan, len(plan.entries))
        )
        new = new_item(command, item.position or plan.start or GeoPoint(0, 0), *height)
        return new._replace(param1=edits.first_waypoint_number(plan)) if command == mav.MAV_CMD_DO_JUMP else new

    titles = {command: known.title for command, known in COMMANDS.items()}
    titles |= {
        each.command: each.name for each in values if isinstance(each, MissionItem) and each.command not in COMMANDS
    }
    return Property(
        Field("command", "Command"), lambda value: getattr(value, "command", None), write, [*titles.items()]
    )


def _position_properties() -> list[Property]:
    def one(axis: int) -> Property:
        def read(value: Value) -> float:
            return float(value[6 + axis] if isinstance(value, MissionItem) else rings_of(value)[0][0][axis])

        def write(value: Value, degrees: float) -> Value:
            old = GeoPoint(*value[6:8]) if isinstance(value, MissionItem) else rings_of(value)[0][0]
            old = GeoPoint(*(0.0 if math.isnan(each) else each for each in old))
            return with_rings(
                value, [(GeoPoint(degrees, old.lon_deg) if axis == 0 else GeoPoint(old.lat_deg, degrees),)]
            )

        return Property(POSITION_FIELDS[axis], read, write)

    return [one(0), one(1)]


def _design_properties(designs: Sequence[Design]) -> list[Property]:
    design = designs[0]
    found = [_of_setting(name, each) for name, each in design.settings().items() if name != "height_m"]
    found += [
        _of_design(Field(name, label), options) for name, (label, options) in _CHOICES.items() if hasattr(design, name)
    ]
    if not isinstance(design, Photographed):
        return found + _position_properties()
    cameras = [(camera, camera.name) for camera in dict.fromkeys([*all_cameras().values(), design.camera])]
    resolution = Property(
        Field("resolution_cm", "Resolution", "cm/px", 0, 0.01, 1000),
        lambda pattern: round(pattern.design.resolution_cm, 2),
        lambda pattern, new: redesigned(
            pattern, **{pattern.design.range_setting: round(pattern.design.camera.height_for_m(new), 1)}
        ),
    )
    lens = (
        Field("focal_mm", "Focal length", "mm", 0, 0.01, 2000),
        Field("width_px", "Picture width", "px", 0, 16, 100_000, is_whole=True),
        Field("sensor_width_mm", "Sensor width", "mm", 0, 0.01, 200),
        Field("sensor_height_mm", "Sensor height", "mm", 0, 0.01, 200),
        Field("shortest_interval_s", "Min. interval", "s", 0, 0, 3600),
    )
    return [resolution, *found, _of_design(Field("camera", "Camera"), cameras), *map(_of_camera, lens)]


def _zone_properties(zones: Sequence[Zone]) -> list[Property]:
    sides = ((True, "inside"), (False, "outside"))
    found = [
        Property(
            Field("inclusion", "Stay"),
            lambda zone: zone.inclusion,
            lambda zone, new: zone._replace(inclusion=new),
            sides,
        )
    ]
    if all(zone.radius_m is not None for zone in zones):
        radius = Field("radius_m", "Radius", "m", 0, 1, 100_000)
        found += [
            Property(radius, lambda zone: zone.radius_m, lambda zone, new: zone._replace(radius_m=new)),
            *_position_properties(),
        ]
    return found


def properties_of(plan: Plan, kinds: set[Kind], values: Sequence[Value]) -> list[Property]:
    """What can be set for all of these at once."""
    if kinds == {Kind.HOME}:
        return [*_position_properties(), _of_item(HEIGHT_FIELD._replace(label="Above sea"))]
    zones = [value for value in values if isinstance(value, Zone)]
    items = [value for value in values if isinstance(value, MissionItem)]
    designs = [value.design for value in values if isinstance(value, Pattern) and value.design]
    if len(zones) == len(values):
        return _zone_properties(zones)
    found = [HEIGHT, frame_property(plan, values)] if any(HEIGHT.read(value) is not None for value in values) else []
    if len(designs) == len(values) and len({type(design) for design in designs}) == 1:
        return found + _design_properties(designs)
    if len(items) == len(values):
        command = items[0].command
        if len(items) == 1 and command in LOCATED_COMMANDS:
            found += _position_properties()
        if kinds == {Kind.ENTRY}:
            same = all(item.command == command for item in items)
            found += [command_property(plan, values), *map(_of_item, fields_of(command) if same else ())]
    return found
