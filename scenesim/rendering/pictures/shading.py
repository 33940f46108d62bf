"""Colour the samples of a scene's facets."""

import threading
from dataclasses import dataclass
from typing import Any

import numpy as np

from scenesim.geometry import (
    Camera,
    Disks,
    Instances,
    Mesh,
    Plane,
    Scene,
    Shape,
    Spheres,
    Squares,
    pose,
)
from scenesim.geometry.arrays import Bytes, Floats, Ints32
from scenesim.geometry.colors import GREY, Color
from scenesim.geometry.shapes import Material, Paint
from scenesim.jit import buffers
from scenesim.rendering.native.shape_kernels import DISK, SPHERE, SQUARE
from scenesim.rendering.pictures import (
    COLORED,
    Shading,
    fragment_kernels,
    lens_kernels,
    texture_kernels,
)
from scenesim.rendering.pictures.daylight import Daylight
from scenesim.rendering.pictures.facets import Draw, Facets, draw_facets
from scenesim.rendering.pictures.fragment_kernels import (
    FOR_ALL,
    FOR_DOTS,
    FOR_LIGHT,
    FOR_NOISE,
    Fragments,
)
from scenesim.rendering.pictures.marks import to_levels

AMBIENT = 0.4  # the share of its colour that a surface has when the light grazes it
FARTHEST_GREY = 0.15  # so that the far end of the range differs from nothing, which is black
HORIZON, ZENITH = np.array([0.87, 0.92, 0.97]), np.array([0.45, 0.63, 0.9])
BATCH = 1 << 17  # samples that are shaded at once
PURPOSES = {
    "light": FOR_LIGHT,
    "flat": FOR_LIGHT,
    "noise": FOR_NOISE,
    "dots": FOR_DOTS,
    "natural": FOR_ALL,
}
_thread = threading.local()


@dataclass(frozen=True)
class Style:
    """The checked arguments of `image`, with their defaults filled in."""

    shading: Shading
    light: Floats
    depth_range: tuple[float, float]
    texture_size: float
    seed: int
    background: Floats | None
    gamma: float


class Shader:
    """Draws the samples of a scene, and turns them into colour."""

    def __init__(self, scene: Scene, style: Style) -> None:
        self.scene, self.style = scene, style
        self.needs_surfaces = style.shading in PURPOSES
        self.facets = Facets(np.array(scene.first_ids))  # of the latest samples
        self.paints: dict[int, tuple[Any, ...]] = {}
        # Image textures are not filtered, so each of their samples counts.
        self.merge = style.shading not in COLORED or not any(map(_has_texture, scene))
        self.skip = style.gamma == 1 and all(_has_plain_facets(each, style) for each in scene)
        self.daylight = None
        if style.shading == "natural":
            self.daylight = Daylight(scene, style.light, style.texture_size, style.seed)
            self.merge = False  # a shadow's edge can cross a facet

    def shade(self, camera: Camera, draw: Draw, picture: Bytes) -> None:
        """Fill `picture` from the samples of a `camera` with a whole number of them a pixel."""
        depth, ids = (buffers.empty(camera.shape, dtype) for dtype in (np.float32, np.int32))
        if self.needs_surfaces:
            self.facets = draw_facets(self.scene, camera, draw, depth, ids)
        else:
            draw(self.scene, camera, depth, ids)
        side = len(depth) // len(picture)
        width = camera.resolution[0]
        rows = max(BATCH // (side * width), 1)
        fragments = _fragment_buffers(max(BATCH, side * width))
        xs, ys = (places.astype(np.float32) for places in camera.grid.places())
        rays = None if camera.is_pinhole else camera.grid.rays()
        for top in range(0, len(picture), rows):
            lines = slice(top * side, (top + rows) * side)
            samples = (depth[lines], ids[lines]), side, self.merge
            if rays is None:
                count = fragment_kernels.gather(*samples, self.skip, (xs, ys[lines]), fragments)
            elif camera.optics.has_centre:
                count = lens_kernels.gather_rays(*samples, rays[lines], fragments)
            else:
                count = lens_kernels.gather_parallel(*samples, (xs, ys[lines]), fragments)
            self._color(fragments, count, camera, min(camera.focal_xy) / side)
            if self.style.gamma == 1:
                fragment_kernels.resolve(fragments, count, picture[top : top + rows])
            else:
                _resolve_for_display(fragments, count, picture[top : top + rows], self.style.gamma)

    def _color(self, fragments: Fragments, count: int, camera: Camera, focal: float) -> None:
        style, ids, colors = self.style, fragments.ids[:count], fragments.colors[:, :count]
        ends = fragment_kernels.sort_by_shape(ids, self.facets.firsts, fragments.order)
        if self.daylight:
            self.daylight.begin(fragments, fragments.order[: ends[0]])
        if self.needs_surfaces:
            for index in np.flatnonzero(np.diff(ends)).tolist():
                members = fragments.order[ends[index] : ends[index + 1]]
                self._describe(index, camera, focal, members, fragments)
        match style.shading:
            case "natural" if self.daylight:
                self.daylight.paint(fragments, count)
            case "depth":
                near, far = style.depth_range
                nearness = (1 / fragments.rays[2, :count] - 1 / far) / (1 / near - 1 / far)
                colors[:] = FARTHEST_GREY + (1 - FARTHEST_GREY) * nearness.clip(0, 1)
            case "object":
                texture_kernels.color_objects(fragments, count)
            case "noise":
                texture_kernels.paint_noise(fragments, count, style.texture_size, style.seed)
            case "dots":
                texture_kernels.paint_dots(fragments, count, style.texture_size, style.seed)
        fragment_kernels.paint_sky(*_backdrop(style, camera), fragments.order[: ends[0]], fragments)

    def _describe(
        self, index: int, camera: Camera, focal: float, members: Ints32, fragments: Fragments
    ) -> None:
        shape = self.scene.shapes[index]
        matrix = pose.invert(shape.pose) @ camera.world_from_camera
        axes = *map(tuple, matrix[:3].T.tolist()), camera.optics.has_centre
        purpose = PURPOSES[self.style.shading]
        numbering = int(self.facets.firsts[index]), self.facets.listed
        placing = axes, focal, numbering, self.scene.first_ids[index], purpose
        if isinstance(shape, Mesh | Instances):
            mesh = _mesh_of(shape)
            transforms = shape.transforms if isinstance(shape, Instances) else pose.IDENTITY[None]
            if index not in self.paints:
                paint = mesh.paint if self.style.shading in COLORED else None
                self.paints[index] = _paint_arrays(paint, shape)
            arrays = mesh.vertices, mesh.faces, mesh.parts, mesh.part_count, transforms
            fragment_kernels.describe_meshes(
                arrays, self.paints[index], placing, members, fragments
            )
        else:
            fragment_kernels.describe_simple(
                *_simple_arrays(shape), _one_color(shape), placing, members, fragments
            )
        has_colors = not isinstance(shape.color, tuple) and _paint_of(shape) is None
        if self.style.shading in COLORED and has_colors:
            objects = fragments.ids[members] - self.scene.first_ids[index]
            fragments.colors[:, members] = shape.colors_of(objects).T
        if self.style.shading == "light":
            light = self.style.light @ shape.pose[:3, :3]
            fragment_kernels.illuminate(tuple(light), AMBIENT, members, fragments)
        if self.daylight:
            self.daylight.face(shape, members, fragments)


def _resolve_for_display(fragments: Fragments, count: int, picture: Bytes, gamma: float) -> None:
    """Light is averaged first and rounded last, or the dark levels would be lost."""
    pixels, shares = fragments.pixels[:count].astype(np.intp), fragments.shares[:count]
    for channel, colors in enumerate(fragments.colors[:, :count]):
        light = np.bincount(pixels, shares * colors).astype(np.float32)
        picture[..., channel] = to_levels(light, gamma).reshape(picture.shape[:2])


def _backdrop(style: Style, camera: Camera) -> tuple[Floats, Floats]:
    """Return the colours of the horizon and the zenith, and up in the camera's frame."""
    has_sky = style.shading in ("light", "natural")
    colors = np.array([HORIZON, ZENITH]) if has_sky else np.zeros((2, 3))
    if style.background is not None:
        colors[:] = style.background
    return colors, -pose.DOWN @ camera.rotation


def _mesh_of(shape: Mesh | Instances) -> Mesh:
    return shape if isinstance(shape, Mesh) else shape.mesh


def _one_color(shape: Shape) -> Color:
    """A colour for all of a shape. Objects that have their own get those afterwards."""
    return shape.color if isinstance(shape.color, tuple) else GREY


def _paint_of(shape: Shape) -> Paint | None:
    return _mesh_of(shape).paint if isinstance(shape, Mesh | Instances) else None


def _has_texture(shape: Shape) -> bool:
    paint = _paint_of(shape)
    return paint is not None and any(each.texture is not None for each in paint.materials)


def _has_plain_facets(shape: Shape, style: Style) -> bool:
    """Whether each of its facets has one colour all over, textures apart."""
    if style.shading not in ("light", "flat"):
        return style.shading == "object"
    paint = _paint_of(shape)
    is_curved = isinstance(shape, Spheres) and style.shading == "light"
    return not is_curved and (paint is None or paint.vertex_colors is None)


def _simple_arrays(shape: Shape) -> tuple[int, tuple[Floats, ...]]:
    match shape:
        case Squares():
            return SQUARE, (shape.centers, shape.half_u, shape.half_v, np.zeros(0))
        case Spheres():
            return SPHERE, (shape.centers, shape.centers, shape.centers, shape.radii)
        case Disks():
            return DISK, (shape.centers, shape.normals, shape.normals, shape.radii)
        case Plane():
            return DISK, (shape.point[None], shape.normal[None], shape.normal[None], np.zeros(0))
    raise TypeError(f"cannot shade a {type(shape).__name__}")


def _paint_arrays(paint: Paint | None, shape: Shape) -> tuple[Any, ...]:
    """Lay a mesh's materials out for its kernel, with all their texels in one column."""
    paint = paint or Paint((Material(_one_color(shape)),), np.zeros(0, np.int32))
    blank = np.zeros((0, 0, 3), np.uint8)
    textures = [blank if each.texture is None else each.texture for each in paint.materials]
    sizes = np.array([texture.shape[:2] for texture in textures])
    areas = sizes.prod(axis=1)
    return (
        np.require(paint.face_materials, np.int32, ["C", "W"]),
        np.array([each.color for each in paint.materials], np.float64),
        np.column_stack([areas.cumsum() - areas, sizes]),
        np.concatenate([texture.reshape(-1, 3) for texture in textures]),
        *(
            np.zeros((0, 3)) if values is None else np.require(values, np.float64, ["C", "W"])
            for values in (paint.uv, paint.vertex_colors)
        ),
    )


def _fragment_buffers(capacity: int) -> Fragments:
    """Each thread keeps its buffers, since fresh memory costs page faults."""
    if getattr(_thread, "capacity", 0) != capacity:
        _thread.capacity = capacity
        row = capacity + 80  # room for a last vector; and powers of two would thrash the cache
        rows = 3, row
        _thread.fragments = Fragments(
            pixels=np.zeros(row, np.int32),
            shares=np.zeros(row, np.float32),
            ids=np.zeros(row, np.int32),
            rays=np.zeros((4, row), np.float32),
            points=np.zeros(rows),
            normals=np.zeros(rows, np.float32),
            curvatures=np.zeros(row, np.float32),
            footprints=np.ones(row, np.float32),
            colors=np.zeros(rows, np.float32),
            order=np.zeros(row, np.int32),
        )
    fragments: Fragments = _thread.fragments
    return fragments
