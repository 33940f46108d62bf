"""Small mesh files of each format, written by hand so that no library shapes them."""

import base64
import io
import struct

import numpy as np
import pytest
import trimesh
from PIL import Image

from scenesim.formats.meshes import read_mesh

SQUARE = "v 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\n"
LEAF = SQUARE + "vt 0 0\nvt 1 0\nvt 1 1\nvt 0 1\nusemtl leaf\nf 1/1 2/2 3/3 4/4\n"
CORNERS = np.array([(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0)])
FRAME = [(0, 0), (4, 0), (4, 4), (0, 4), (1, 1), (1, 3), (3, 3), (3, 1)]
KEYHOLE = [0, 1, 2, 3, 0, 4, 5, 6, 7, 4]


def half_opaque():
    """A picture whose left half is opaque, whose top quarter is red, and which is all green."""
    texels = np.zeros((64, 64, 4), np.uint8)
    texels[:, :32, 3] = texels[:16, :, 0] = texels[..., 1] = 255
    return Image.fromarray(texels)


def obj(vertices, faces):
    lines = [f"v {x} {y} {z}" for x, y, z in vertices]
    return "\n".join(lines + ["f " + " ".join(str(i + 1) for i in face) for face in faces])


def ply(vertices, faces, form="ascii", comment=b"", newline=b"\n"):
    header = (
        f"ply\nformat {form} 1.0\ncomment %s\nelement vertex {len(vertices)}\n"
        "property float x\nproperty float y\nproperty float z\n"
        f"element face {len(faces)}\nproperty list uchar int vertex_indices\nproperty uchar flags\n"
        "end_header\n"
    ).encode() % comment
    rows = [("3f", vertex) for vertex in vertices]
    rows += [(f"B{len(face)}iB", (len(face), *face, 7)) for face in faces]
    if form == "ascii":
        text = "".join(" ".join(map(str, row)) + "\n" for _, row in rows)
        return (header + text.encode()).replace(b"\n", newline)
    order = ">" if "big" in form else "<"
    body = b"".join(struct.pack(order + layout, *row) for layout, row in rows)
    return header.replace(b"\n", newline) + body


def painted_ply(vertex_properties, vertex_values, face_properties, face_values):
    rows = "".join(f"{x} {y} {z} {vertex_values.format(x=x, y=y)}\n" for x, y, z in CORNERS)
    return (
        "ply\nformat ascii 1.0\ncomment TextureFile My Leaf.png\nelement vertex 4\n"
        f"property float x\nproperty float y\nproperty float z\n{vertex_properties}\n"
        f"element face 1\nproperty list uchar int vertex_index\n{face_properties}\n"
        f"end_header\n{rows}4 0 1 2 3 {face_values}\n"
    )


FACET = (
    b"facet normal 0 0 1\nouter loop\nvertex 0 0 0\nvertex 1 0 0\nvertex 0 1 0\nendloop\nendfacet\n"
)
BINARY_STL = b"solid \xe8".ljust(80) + struct.pack("<I12fH", 1, 0, 0, 1, *CORNERS[:3].ravel(), 0)


def text_stl(name):
    return b"solid " + name + b"\n" + FACET + b"endsolid " + name + b"\n"


TEXTURED = {"baseColorTexture": {"index": 0}}


def embedded(data):
    return "data:application/octet-stream;base64," + base64.b64encode(data).decode()


def square_gltf(**material):
    """A unit square. Its first uv covers `half_opaque`, and its second only the opaque part."""
    arrays = [
        (CORNERS.astype("<f4"), 5126, "VEC3"),
        (np.array([0, 1, 2, 0, 2, 3], "<u2"), 5123, "SCALAR"),
        (CORNERS[:, :2].astype("<f4"), 5126, "VEC2"),
        (CORNERS[:, :2].astype("<f4") / 4 + 0.125, 5126, "VEC2"),
        (np.full((4, 4), 13_000, "<u2"), 5123, "VEC4"),
    ]
    half_opaque().save(picture := io.BytesIO(), "PNG")
    attributes = {"POSITION": 0, "TEXCOORD_0": 2, "TEXCOORD_1": 3}
    return {
        "asset": {"version": "2.0"},
        "buffers": [{"byteLength": a.nbytes, "uri": embedded(a.tobytes())} for a, *_ in arrays],
        "bufferViews": [{"buffer": n, "byteLength": a.nbytes} for n, (a, *_) in enumerate(arrays)],
        "accessors": [
            {"bufferView": n, "componentType": code, "type": kind, "count": len(array)}
            for n, (array, code, kind) in enumerate(arrays)
        ],
        "images": [{"uri": embedded(picture.getvalue())}],
        "textures": [{"source": 0}],
        "materials": [material],
        "meshes": [{"primitives": [{"attributes": attributes, "indices": 1, "material": 0}]}],
        "nodes": [{"mesh": 0}],
        "scenes": [{"nodes": [0]}],
    }


def load(folder, name, content, **options):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return read_mesh(folder / name, up="-y", **options)


def solid(mesh):
    return trimesh.Trimesh(mesh.vertices, mesh.faces, process=False)


def area(folder, name, content, **options):
    return pytest.approx(solid(load(folder, name, content, **options)).area, rel=0.005)
