"""Draws a scene in 3D, without a window."""

import math
import time
from pathlib import Path
from typing import NamedTuple

import moderngl
import numpy as np

from app.maps.mercator import Points
from app.maps.overlays import chosen_orthophoto
from app.maps.sources import chosen_address, open_source
from app.maps.terrain.model import terrain_model
from app.mission.estimate import Limits, estimate
from app.opengl import create_context
from app.scene.landscape import MESH_LINES, Area, Landscape
from app.scene.scene import Scene
from app.scene.shapes import NO_LINES, Colours, Shapes
from app.scene.view import Picture, View
from onboard.geo.frames import GeoPoint
from onboard.mission.altitudes import Altitudes

_SHADERS = Path(__file__).with_name("shaders")
_FOCAL = 2.4  # in half heights of the picture, which is a view of 45°
_SYMBOL_PX = 18
_REDRAPE_S = 0.5
_LINE_CORNERS = np.array([(0, -1), (0, 1), (1, -1), (1, -1), (0, 1), (1, 1)], np.float32)


class _Mesh(NamedTuple):
    buffer: moderngl.Buffer
    array: moderngl.VertexArray


class Renderer:
    def __init__(self) -> None:
        self._context = context = create_context("The 3D view")
        context.gc_mode = "auto"
        self._ground_shader, self._line_shader = _program(context, "ground"), _program(context, "line")
        cells = np.arange(MESH_LINES**2, dtype=np.int32).reshape(MESH_LINES, -1)[:-1, :-1, None]
        self._triangles = context.buffer(cells + np.array([0, MESH_LINES, 1, 1, MESH_LINES, MESH_LINES + 1], np.int32))
        self._target = context.simple_framebuffer((1, 1))
        self._landscape: Landscape | None = None
        self._shown, self._built_for = Scene(), object()
        self._layers: object = None
        self._draped: object = None
        self._draped_s = -math.inf
        self._drawn: object = None

    def draw(self, scene: Scene, view: View, colours: Colours) -> Picture | None:
        """None if it would be the same picture as the last."""
        model, start = terrain_model(), _start_of(scene)
        if start is None:
            self._drawn = None
            return Picture(b"", 0, 0, "There is nothing to show yet.", "")
        photo = chosen_orthophoto()
        layers = chosen_address(), photo and photo.attribution
        built_for = (start, model, model.revision, colours, layers)
        if scene.plan is not self._shown.plan or scene.track is not self._shown.track or built_for != self._built_for:
            self._build(scene, start, colours, layers)
            self._shown, self._built_for, self._drawn = scene, built_for, None
        landscape = self._landscape
        assert landscape is not None
        if self._draped != landscape.revision and time.monotonic() > self._draped_s + _REDRAPE_S:
            self._draped, self._draped_s, self._drawn = landscape.revision, time.monotonic(), None
            drape = landscape.drape(self._heights_m)
            self._texture = self._context.texture(drape.size, 4, drape.tobytes())
            self._texture.build_mipmaps()
            self._texture.filter = moderngl.LINEAR_MIPMAP_NEAREST, moderngl.LINEAR
            self._texture.repeat_x = self._texture.repeat_y = False
        if self._drawn == (drawn := (view, scene.aircraft, scene.markers)):
            return None
        self._drawn = drawn
        note = f"Some ground is drawn level with home, because {model.why_unknown}." if self._has_voids else ""
        credit = " · ".join(filter(None, (landscape.credit, model.credit)))
        return Picture(self._paint(scene, view, colours), view.width, view.height, note, credit)

    def _build(self, scene: Scene, start: tuple[GeoPoint, float], colours: Colours, layers: object) -> None:
        terrain = terrain_model().at_hand
        altitudes = Altitudes(start[1], start[0], terrain)
        altitudes = Altitudes(0.0, start[0]) if math.isnan(altitudes.home_amsl_m) else altitudes
        self._shapes = shapes = Shapes(altitudes, colours)
        flight = estimate(scene.plan, Limits(terrain=terrain))
        fixed = np.vstack([NO_LINES, shapes.route(flight), shapes.track(scene.track)])
        self._fixed = self._line_mesh(fixed)
        ends = np.vstack([np.zeros(3), fixed[:, :3], fixed[:, 3:6]])
        self._centre_m, self._extent_m = (
            (ends.min(axis=0) + ends.max(axis=0)) / 2,
            max(math.hypot(*np.ptp(ends, axis=0)), 150),
        )
        positions = np.vstack([start[0], flight.positions, scene.track.points[:, :2]])
        area = Area.around(positions[np.isfinite(positions).all(axis=1)])
        if self._landscape is None or (area, layers) != (self._landscape.area, self._layers):
            if self._landscape is not None:
                self._landscape.close()
            sources = (open_source(chosen_address()), chosen_orthophoto())
            self._landscape, self._layers = Landscape(area, [each for each in sources if each]), layers
        self._heights_m = self._landscape.heights_m(altitudes)
        self._has_voids = bool(np.isnan(self._heights_m).any())
        self._draped, self._draped_s = None, -math.inf
        corners = shapes.placed(area.positions(MESH_LINES), np.nan_to_num(self._heights_m[::4, ::4]).ravel())
        shares = np.dstack(np.meshgrid(*[np.linspace(0, 1, MESH_LINES)] * 2)).reshape(-1, 2)
        buffer = self._context.buffer(np.column_stack([corners, shares]).astype(np.float32))
        content = [(buffer, "3f 2f", "corner", "share")]
        self._ground = _Mesh(buffer, self._context.vertex_array(self._ground_shader, content, self._triangles))

    def _line_mesh(self, lines: Points) -> _Mesh:
        """Two triangles each, because OpenGL need not draw a line wider than a pixel."""
        lines = lines if len(lines) else np.zeros((1, 10))
        corners = np.column_stack([np.repeat(lines, 6, axis=0), np.tile(_LINE_CORNERS, (len(lines), 1))])
        buffer = self._context.buffer(np.ascontiguousarray(corners, np.float32))
        content = [(buffer, "3f 3f 3f 1f 2f", "start", "end", "colour", "width", "corner")]
        return _Mesh(buffer, self._context.vertex_array(self._line_shader, content))

    def _paint(self, scene: Scene, view: View, colours: Colours) -> bytes:
        context, distance_m = self._context, 1.5 * self._extent_m * view.distance_share
        if self._target.size != (view.width, view.height):
            self._target = context.simple_framebuffer((view.width, view.height))
        self._target.use()
        self._target.clear(*colours.sky, 1.0)
        centre_m = self._centre_m + np.array([view.east_share, view.north_share, 0]) * self._extent_m
        to_clip = _camera(centre_m, distance_m, self._extent_m, view).T.astype(np.float32).tobytes()
        symbol_m = 2 * _SYMBOL_PX * distance_m / _FOCAL / min(view.width, view.height)
        markers = [each for group in scene.markers.values() for each in group]
        aircraft = self._shapes.aircraft(scene.aircraft, symbol_m) if scene.aircraft else NO_LINES
        moving = self._line_mesh(np.vstack([self._shapes.markers(markers, symbol_m), aircraft]))
        for shader in (self._ground_shader, self._line_shader):
            shader["to_clip"].write(to_clip)  # type: ignore[union-attr]
        self._line_shader["size_px"] = view.width, view.height
        self._texture.use(0)
        context.enable_only(moderngl.DEPTH_TEST)
        self._ground.array.render()
        # What the ground hides shows through faintly, so that a route cannot vanish into a hill.
        for flags, opacity in ((moderngl.BLEND, 0.3), (moderngl.DEPTH_TEST, 1.0)):
            context.enable_only(flags)
            self._line_shader["opacity"] = opacity
            self._fixed.array.render()
            moving.array.render()
        return self._target.read(components=4)


def _program(context: moderngl.Context, name: str) -> moderngl.Program:
    source = (_SHADERS / f"{name}.glsl").read_text(encoding="utf-8")
    return context.program(f"#version 330\n#define VERTEX\n{source}", f"#version 330\n{source}")


def _start_of(scene: Scene) -> tuple[GeoPoint, float] | None:
    """Home, and its height above sea level."""
    start = scene.plan.start or scene.home
    return None if start is None else (start, scene.plan.home_amsl_m)


def _camera(centre_m: Points, distance_m: float, extent_m: float, view: View) -> Points:
    """From east, north and up to clip space. The picture is upside down, which is how OpenGL reads it out."""
    heading_rad, tilt_rad = math.radians(view.heading_deg), math.radians(view.tilt_deg)
    right = np.array([math.cos(heading_rad), -math.sin(heading_rad), 0])
    ahead = np.array([-right[1] * math.cos(tilt_rad), right[0] * math.cos(tilt_rad), -math.sin(tilt_rad)])
    axes = np.array([right, np.cross(ahead, right), ahead])
    x, y, depth = np.column_stack([axes, -axes @ (centre_m - ahead * distance_m)])
    near_m, far_m = distance_m / 50, distance_m + 20 * extent_m
    z = (depth * (far_m + near_m) - (0, 0, 0, 2 * far_m * near_m)) / (far_m - near_m)
    side_px = min(view.width, view.height)
    return np.array([x * _FOCAL * side_px / view.width, y * _FOCAL * side_px / view.height, z, depth])
