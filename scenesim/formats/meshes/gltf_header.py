"""A glTF's JSON: checked for what trimesh would misread in silence, and tidied for it.

Besides the extensions below, these are refused: triangle fans, sparse arrays, normalised positions,
integer texture coordinates, and morph weights other than 0.
"""

import json
import struct
import warnings
from collections import Counter
from pathlib import Path
from typing import Any

from scenesim.errors import InputError

Json = dict[str, Any]

GLB_HEADER = struct.Struct("<4sII")  # magic, version, and the file's size
CHUNK_HEADER = struct.Struct("<I4s")  # size and tag
TRIANGLE_MODES, TRIANGLE_FAN = (4, 5, 6), 6
RAW_COLORS = "_COLORS"  # trimesh cuts COLOR_0 to 8 bits, but hands on a name like this untouched
# A file may require these: we follow them, or they change no shape.
HARMLESS = (
    "KHR_materials_",
    "KHR_texture_",
    "EXT_texture_",
    "KHR_lights_",
    "EXT_lights_",
    "KHR_mesh_quantization",
)
# These change the shape even where a file does not require them.
UNREADABLE = (
    "draco_mesh_compression",
    "meshopt_compression",
    "mesh_gpu_instancing",
    "node_visibility",
)


def read_header(path: Path) -> tuple[Json, bytes]:
    """Return the JSON, and a GLB's own buffer."""
    data = path.read_bytes()
    if path.suffix.lower() == ".gltf" and not data.startswith(b"glTF"):
        header, binary = json.loads(data), b""
    else:
        header, binary = _unpack(data)
    if not (version := str(header.get("asset", {}).get("version", 2))).startswith("2"):
        raise InputError(f"is glTF {version[:20]}, and only 2 can be read: convert it")
    return header, binary


def _unpack(data: bytes) -> tuple[Json, bytes]:
    magic, version, size = GLB_HEADER.unpack_from(data)
    if magic != b"glTF" or size > len(data):
        raise ValueError(f"it has {len(data):,} of {size:,} bytes" if magic == b"glTF" else magic)
    if version != 2:
        raise InputError(f"is GLB {version}, and only 2 can be read: convert it")
    chunks, offset = {}, GLB_HEADER.size
    while offset + CHUNK_HEADER.size <= size:
        length, tag = CHUNK_HEADER.unpack_from(data, offset)
        start, offset = offset + CHUNK_HEADER.size, offset + CHUNK_HEADER.size + length
        chunks[tag] = data[start:offset]
    return json.loads(chunks[b"JSON"]), chunks.get(b"BIN\0", b"")


def base_color(material: Json) -> tuple[list[float], Json | None]:
    """Return a material's RGBA factor, and its reference to a texture."""
    if older := material.get("extensions", {}).get("KHR_materials_pbrSpecularGlossiness"):
        return older.get("diffuseFactor", [1.0] * 4), older.get("diffuseTexture")
    base = material.get("pbrMetallicRoughness", {})
    return base.get("baseColorFactor", [1.0] * 4), base.get("baseColorTexture")


def texture_transform(reference: Json) -> Json:
    transform: Json = reference.get("extensions", {}).get("KHR_texture_transform", {})
    return transform


def tidied(header: Json) -> Json:
    """Return just what gives shape and colour, with each material named by its number."""
    _check_extensions(header)
    references = [base_color(material)[1] for material in header.get("materials", [])]
    materials = [
        {"name": str(number)} | ({"baseColorTexture": reference} if reference else {})
        for number, reference in enumerate(references)
    ]
    meshes = [
        {"primitives": [_primitive(header, each, references) for each in _surfaces(mesh)]}
        for mesh in header.get("meshes", [])
    ]
    nodes, roots = _hierarchy(header)
    return header | {
        "materials": materials,
        "meshes": meshes,
        "nodes": [_node(header, node) for node in nodes],
        "scenes": [{"nodes": roots}],
        "scene": 0,
    }


def _unreadable(feature: str) -> InputError:
    return InputError(f"it uses {feature}, which cannot be read: export it without that")


def _check_extensions(header: Json) -> None:
    for name in header.get("extensionsRequired", []):
        if not name.startswith(HARMLESS):
            raise _unreadable(f"the extension {name[:80]}")
    for name in header.get("extensionsUsed", []):
        if name.endswith(UNREADABLE):
            raise _unreadable(f"the extension {name[:80]}")


def _surfaces(mesh: Json) -> list[Json]:
    """Points and lines hide nothing, and a primitive without positions is not to be drawn."""
    return [
        primitive
        for primitive in mesh["primitives"]
        if primitive.get("mode", 4) in TRIANGLE_MODES and "POSITION" in primitive["attributes"]
    ]


def _primitive(header: Json, primitive: Json, references: list[Json | None]) -> Json:
    """Keep the attributes that are used, with the texture's own uv where trimesh looks for it."""
    if primitive.get("mode") == TRIANGLE_FAN:
        raise _unreadable("triangle fans")
    names = {"POSITION": "POSITION", RAW_COLORS: "COLOR_0"}
    if "material" in primitive and (reference := references[primitive["material"]]):
        number = texture_transform(reference).get("texCoord", reference.get("texCoord", 0))
        names["TEXCOORD_0"] = f"TEXCOORD_{number}"
    given = primitive["attributes"]
    attributes = {ours: given[name] for ours, name in names.items() if name in given}
    indices = {"indices": primitive["indices"]} if "indices" in primitive else {}
    for name, index in (attributes | indices).items():
        accessor = header["accessors"][index]
        if "sparse" in accessor or "bufferView" not in accessor:
            raise _unreadable("sparse arrays")
        whole_uv = name == "TEXCOORD_0" and accessor["componentType"] != 5126  # float32
        if whole_uv or (name == "POSITION" and accessor.get("normalized")):
            raise _unreadable("quantized coordinates")
    return primitive | {"attributes": attributes}


def _hierarchy(header: Json) -> tuple[list[Json], list[int]]:
    """Return the nodes, and the roots of the scene. A file with no scene shows all that it has."""
    scenes = header.get("scenes", [])
    nodes = header.get("nodes") or [{"mesh": n} for n in range(len(header.get("meshes", [])))]
    parents = Counter(child for node in nodes for child in node.get("children", []))
    if len(scenes) > 1 and "scene" not in header:
        raise InputError(
            f'has {len(scenes)} scenes and names none to show: export one, or add "scene": 0 to it'
        )
    if scenes:
        roots = scenes[header.get("scene", 0)].get("nodes", [])
    else:
        roots = [index for index in range(len(nodes)) if index not in parents]
    for index, count in (parents + Counter(set(roots))).items():
        if count > 1 or index not in range(len(nodes)):
            raise InputError(f"its node {index} is missing, or has more than one parent")
    return nodes, roots


def _node(header: Json, node: Json) -> Json:
    """Keep its place and its mesh. trimesh skips the mesh of a node that has a camera."""
    keys = ["children", "matrix", "translation", "rotation", "scale"]
    # trimesh loses the children of a node whose mesh has nothing to draw.
    if "mesh" in node and _surfaces(header["meshes"][node["mesh"]]):
        keys.append("mesh")
        if any(node.get("weights", header["meshes"][node["mesh"]].get("weights", []))):
            raise _unreadable("morph targets with weights other than 0")
        if "skin" in node:
            warnings.warn(
                "a glTF's skin is ignored, so its mesh is in the pose that was bound", stacklevel=2
            )
    return {key: node[key] for key in keys if key in node}
