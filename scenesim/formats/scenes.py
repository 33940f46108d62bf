"""Scenes as trimesh scenes, and as mesh files for other tools."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import trimesh
from PIL import Image
from trimesh.visual import ColorVisuals, TextureVisuals
from trimesh.visual.material import PBRMaterial

from scenesim.errors import InputError
from scenesim.formats.files import PathLike, target
from scenesim.geometry import Instances, Mesh, Plane, Scene, Shape, Spheres, pose
from scenesim.geometry.arrays import Floats
from scenesim.geometry.colors import Color
from scenesim.geometry.scene import Shapes
from scenesim.geometry.shapes import Material, Paint
from scenesim.geometry.tessellation import copies, tessellate

Part = tuple[str, trimesh.Trimesh, Floats]  # a name, a geometry, and its (n, 4, 4) transforms

SUFFIXES = (".glb", ".gltf", ".obj", ".ply")
LEAST_PLANE_EXTENT = 10.0  # metres


def to_trimesh(scene: Shapes, *, plane_extent: float | None = None) -> trimesh.Scene:
    """Return a scene in the world's own axes (y down), with geometries named by their class.

    Instances and spheres are stored once, with a node for each copy. A plane becomes a square
    that reaches `plane_extent` metres each way; by default, well past everything else. A disk
    becomes a 64-gon of the same area, and a sphere 1,280 triangles with the same mean silhouette.
    One shape may make up to 100,000,000 triangles.
    """
    return _assembled(_parts(scene, plane_extent))


def save_scene(scene: Shapes, path: PathLike, *, plane_extent: float | None = None) -> None:
    """Save the shapes that `to_trimesh` makes as GLB, glTF, OBJ or PLY.

    The file has y up, so that other programs show it upright and `read_mesh` puts it back in
    place. In glTF and GLB, instances are one mesh with many nodes, unless they are sheared. An OBJ
    comes with a `.mtl` and textures whose names begin as its own does. PLY has only vertex colours,
    and float32 coordinates: far from the origin, use GLB or OBJ.
    """
    file = target(path, "a saved scene", SUFFIXES)
    # Turning an assembled trimesh scene takes time that grows as the square of its nodes.
    turn = pose.rigid(np.transpose(pose.WORLD_FROM_FILE["y"]))
    saved = [(name, each, turn @ places) for name, each, places in _parts(scene, plane_extent)]
    if not saved:
        raise InputError(f"{file}: the scene is empty, so there is nothing to save")
    match file.suffix.lower():
        case ".obj":
            _save_obj(saved, file)
        case ".ply":
            _save_ply(saved, file)
        case ".glb":
            file.write_bytes(trimesh.exchange.gltf.export_glb(_assembled(_centered(saved))))
        case ".gltf":
            parts = trimesh.exchange.gltf.export_gltf(
                _assembled(_centered(saved)), embed_buffers=True
            )
            file.write_bytes(parts["model.gltf"])


def _parts(scene: Shapes, plane_extent: float | None) -> Iterator[Part]:
    shapes = [shape for shape in Scene(scene) if len(shape)]
    bounded = [_placed(shape) for shape in shapes if not isinstance(shape, Plane)]
    ends = np.concatenate([np.zeros((1, 3)), *(_corners(*each) for each in bounded)])
    counts, others = Counter[str](), iter(bounded)
    for shape in shapes:
        if isinstance(shape, Plane):
            reach = max(2 * np.abs(ends - shape.center).max(), LEAST_PLANE_EXTENT)
            mesh = tessellate(shape, reach if plane_extent is None else plane_extent)
            transforms = pose.IDENTITY[None]
        else:
            mesh, transforms = next(others)
        color = shape.color
        if not isinstance(color, tuple):
            mesh, color = _with_vertex_colors(mesh), (1, 1, 1)
        for geometry in _painted(mesh, color):
            counts[shape.label] += 1
            name = shape.label + (f".{counts[shape.label]}" if counts[shape.label] > 1 else "")
            yield name, geometry, transforms


def _assembled(parts: Iterable[Part]) -> trimesh.Scene:
    scene = trimesh.Scene()
    for name, geometry, transforms in parts:
        scene.geometry[name] = geometry
        for number, transform in enumerate(transforms):
            scene.graph.update(f"{name}/{number}", matrix=transform, geometry=name)
    return scene


def _placed(shape: Shape) -> tuple[Mesh, Floats]:
    """Return a mesh and its transforms, which are many only where that saves much space."""
    if isinstance(shape, Instances | Spheres) and isinstance(shape.color, tuple):
        mesh, transforms = copies(shape)
        axes = transforms[:, :3, :3]
        products = axes.mT @ axes
        # glTF's nodes can turn and scale but not shear.
        if np.abs(np.triu(products, 1)).max() <= 1e-9 * products.max():
            return mesh, transforms
    return tessellate(shape), pose.IDENTITY[None]


def _corners(mesh: Mesh, transforms: Floats) -> Floats:
    """Return points whose bounds hold every copy of a mesh."""
    if not len(mesh.vertices):
        return mesh.vertices
    box = trimesh.bounds.corners([mesh.vertices.min(axis=0), mesh.vertices.max(axis=0)])
    return np.reshape(box @ transforms[:, :3, :3].mT + transforms[:, None, :3, 3], (-1, 3))


def _with_vertex_colors(mesh: Mesh) -> Mesh:
    """Paint each part in its own colour, splitting the vertices that parts share."""
    if mesh.paint:
        return mesh
    corners = mesh.faces.astype(np.int64) * len(mesh) + mesh.parts[:, None]
    distinct, faces = np.unique(corners, return_inverse=True)
    vertices, parts = np.divmod(distinct, len(mesh))
    paint = Paint((Material(),), np.zeros_like(mesh.parts), vertex_colors=mesh.colors_of(parts))
    return Mesh(mesh.vertices[vertices], faces.reshape(-1, 3), paint=paint)


def _painted(mesh: Mesh, color: Color) -> Iterator[trimesh.Trimesh]:
    """Yield one geometry for each material."""
    paint = mesh.paint or Paint((Material(color),), np.zeros(len(mesh.faces), np.int32))
    for index in np.unique(paint.face_materials):
        material = paint.materials[index]
        used, faces = np.unique(mesh.faces[paint.face_materials == index], return_inverse=True)
        visual: Any
        if paint.vertex_colors is not None and material.texture is None:
            visual = ColorVisuals(vertex_colors=paint.vertex_colors[used] * material.color)
        else:
            textured = material.texture is not None and paint.uv is not None
            visual = TextureVisuals(
                uv=paint.uv[used] if paint.uv is not None and textured else None,
                material=PBRMaterial(
                    baseColorFactor=np.array([*material.color, 1.0]),
                    baseColorTexture=Image.fromarray(np.asarray(material.texture))
                    if textured
                    else None,
                    metallicFactor=0.0,
                    doubleSided=True,
                ),
            )
        yield trimesh.Trimesh(
            mesh.vertices[used], faces.reshape(-1, 3), visual=visual, process=False
        )


def _centered(parts: list[Part]) -> Iterator[Part]:
    """Move each geometry's offset into its nodes: glTF's vertices are only float32."""
    for name, geometry, transforms in parts:
        middle = geometry.bounds.mean(axis=0)
        geometry.vertices = geometry.vertices - middle
        yield name, geometry, transforms @ pose.rigid(translation=middle)


def _flattened(parts: list[Part]) -> Iterator[tuple[str, Mesh, Any]]:
    """Yield each geometry's name, all of its copies as one mesh, and the visual of one copy."""
    for name, geometry, transforms in parts:
        one = Mesh(geometry.vertices, geometry.faces)
        yield name, tessellate(Instances(one, transforms)), geometry.visual


def _save_ply(saved: list[Part], file: Path) -> None:
    parts = []
    for _, mesh, visual in _flattened(saved):
        if visual.kind == "vertex":
            colors = visual.vertex_colors
        else:
            colors = visual.material.baseColorFactor
            if visual.uv is not None:
                colors = visual.material.to_color(visual.uv) * (colors / 255)
        colors = np.resize(colors, (len(mesh.vertices), 4)).round().astype(np.uint8)
        parts.append(
            trimesh.Trimesh(mesh.vertices, mesh.faces, vertex_colors=colors, process=False)
        )
    file.write_bytes(trimesh.exchange.ply.export_ply(trimesh.util.concatenate(parts)))


def _save_obj(saved: list[Part], file: Path) -> None:
    """Write the OBJ, and beside it a library and textures whose names begin as its does."""
    flat = trimesh.Scene()
    for name, mesh, visual in _flattened(saved):
        count = len(mesh.vertices)
        if visual.kind == "vertex":
            visual = ColorVisuals(vertex_colors=np.resize(visual.vertex_colors, (count, 4)))
        else:
            material = visual.material.to_simple()
            material.name = re.sub(r"[^\w-]", "_", f"{file.stem}_{name}")
            uv = None if visual.uv is None else np.resize(visual.uv, (count, 2))
            visual = TextureVisuals(uv=uv, material=material)
        geometry = trimesh.Trimesh(mesh.vertices, mesh.faces, visual=visual, process=False)
        # In a label, a line break would start a statement, and a backslash swallow the next one.
        flat.add_geometry(geometry, geom_name=re.sub(r"[\r\n\\]", "_", name))
    text, beside = trimesh.exchange.obj.export_obj(
        flat, return_texture=True, write_texture=False, mtl_name=f"{file.stem}.mtl", header=None
    )
    file.write_text(text, encoding="utf-8")
    for name, data in beside.items():
        (file.parent / name).write_bytes(data)
