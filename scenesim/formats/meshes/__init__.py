"""Users' meshes: OBJ, PLY, STL, glTF and GLB."""

import os
from pathlib import Path

import numpy as np

from scenesim.errors import InputError
from scenesim.formats.files import PathLike, reading
from scenesim.formats.meshes import gltf, obj, ply, stl
from scenesim.formats.meshes.cutouts import cut_out
from scenesim.formats.meshes.surfaces import KEEP_SOLID, Look, Surface
from scenesim.geometry import Instances, Mesh, pose
from scenesim.geometry.arrays import Floats
from scenesim.geometry.colors import GREY
from scenesim.geometry.pose import WORLD_FROM_FILE
from scenesim.geometry.shapes import Material, Paint
from scenesim.geometry.tessellation import tessellate

READERS = {".obj": obj, ".ply": ply, ".stl": stl, ".gltf": gltf, ".glb": gltf}
WHITE = (1.0, 1.0, 1.0)


def read_mesh(path: PathLike, *, up: str = "y", cutouts: bool = True) -> Mesh:
    """Return all of a file's triangles as one object with its paint, in the file's units.

    Node transforms are applied, and the file's `up` axis ("x", "y", "z", "-x", "-y" or "-z") is
    turned to the world's up, -y; so "-y" keeps the coordinates as written. Faces are cut to the
    opaque part of their texture unless `cutouts` is false. Scans and CAD files mostly need "z".
    docs/formats.md#meshes says what each format may hold.
    """
    if up not in WORLD_FROM_FILE:
        raise InputError(f"up must be one of {', '.join(WORLD_FROM_FILE)}, got {up!r}")
    # NumPy warns as it converts some NaNs. A Surface refuses them by name.
    with reading(path, "a mesh", READERS) as file, np.errstate(invalid="ignore"):
        surfaces = READERS[file.suffix.lower()].read(file, cutouts)
        if not surfaces:
            raise InputError(
                "has no faces. If it is a point cloud or holds only lines, "
                "make a surface from it first"
            )
        cut = (cut_out(each, each.look.opacity) if each.look.opacity else each for each in surfaces)
        surfaces = [surface for surface in cut if len(surface.faces)]
        if not surfaces:
            raise InputError(
                f"its materials make every face transparent: mend them, or {KEEP_SOLID}"
            )
        return _merge(surfaces, pose.rigid(WORLD_FROM_FILE[up]))


def mesh_files(path: PathLike) -> list[Path]:
    """Return the mesh's own file, then each material library, texture and buffer that it finds.

    Links are not followed, so that copies under these names find each other as the originals do.
    """
    with reading(path, "a mesh", READERS) as file:
        named = READERS[file.suffix.lower()].files(file)
        found = (each.absolute() for each in [file, *named] if each.is_file())
        return list({os.path.normpath(each): each for each in found}.values())


def _merge(surfaces: list[Surface], world_from_file: Floats) -> Mesh:
    placed = [
        tessellate(Instances(Mesh(each.vertices, each.faces), world_from_file @ each.transforms))
        for each in surfaces
    ]
    starts = np.cumsum([0, *(len(mesh.vertices) for mesh in placed[:-1])])
    return Mesh(
        np.concatenate([mesh.vertices for mesh in placed]),
        np.concatenate([mesh.faces + start for mesh, start in zip(placed, starts, strict=True)]),
        paint=_paint(surfaces),
    )


def _paint(surfaces: list[Surface]) -> Paint | None:
    textured = any(each.look.texture and each.uv is not None for each in surfaces)
    tinted = any(each.colors is not None for each in surfaces)
    if not (textured or tinted or any(each.look.color for each in surfaces)):
        return None
    numbers: dict[tuple[Look, bool, bool], int] = {}
    face_materials, uv, colors = [], [], []
    for each in surfaces:
        copies, size, texture = len(each.transforms), len(each.vertices), each.look.texture
        key = (each.look, each.uv is not None, each.colors is not None)
        face_materials.append(
            np.full(copies * len(each.faces), numbers.setdefault(key, len(numbers)))
        )
        if textured:
            own = texture.place(each.uv) if texture and each.uv is not None else np.zeros((size, 2))
            uv += [own] * copies
        if tinted:
            colors += [np.ones((size, 3)) if each.colors is None else each.colors] * copies
    return Paint(
        tuple(_material(*key) for key in numbers),
        np.concatenate(face_materials).astype(np.int32),
        np.concatenate(uv) if textured else None,
        np.concatenate(colors) if tinted else None,
    )


def _material(look: Look, has_uv: bool, has_colors: bool) -> Material:
    if look.texture and has_uv:
        return Material(look.color or WHITE, look.texture.texels)
    return Material(look.color or (WHITE if has_colors else GREY))
