"""Valid or ordinary glTF files, and the areas that the specification gives them."""

import json
import struct

import numpy as np
import pytest
import trimesh
from mesh_samples import (
    CORNERS,
    TEXTURED,
    area,
    embedded,
    half_opaque,
    load,
    square_gltf,
)

from scenesim.errors import InputError
from scenesim.formats.meshes import read_mesh


def primitive(header):
    return header["meshes"][0]["primitives"][0]


@pytest.mark.parametrize(
    ("reference", "share"),
    [
        ({}, 0.5),
        ({"texCoord": 1}, 1),
        ({"extensions": {"KHR_texture_transform": {"texCoord": 1}}}, 1),
        ({"texCoord": 1, "extensions": {"KHR_texture_transform": {"texCoord": 0}}}, 0.5),
    ],
)
def test_a_gltf_texture_uses_the_coordinates_that_it_names(tmp_path, reference, share):
    base = {"baseColorTexture": {"index": 0} | reference}
    header = square_gltf(alphaMode="MASK", pbrMetallicRoughness=base)
    header["extensionsRequired"] = ["KHR_texture_transform", "KHR_materials_unlit"]
    assert area(tmp_path, "a.gltf", json.dumps(header)) == share


@pytest.mark.parametrize("texture", [{}, TEXTURED])
@pytest.mark.parametrize(
    ("mode", "alpha", "seen"),
    [("MASK", 0, 0), ("MASK", 0.4, 0), ("MASK", 1, 1), ("BLEND", 0, 0), ("BLEND", 0.4, 1)],
)
def test_the_alpha_of_a_gltf_colour(tmp_path, texture, mode, alpha, seen):
    base = texture | {"baseColorFactor": [1, 1, 1, alpha]}
    header = square_gltf(alphaMode=mode, pbrMetallicRoughness=base)
    header["meshes"][0]["primitives"].append({"attributes": {"POSITION": 0}, "indices": 1})
    assert area(tmp_path, "a.gltf", json.dumps(header)) == 1 + seen * (0.5 if texture else 1)
    assert area(tmp_path, "a.gltf", json.dumps(header), cutouts=False) == 2


NESTED = [{"name": "world", "scale": [2, 2, 2], "children": [1]}, {"mesh": 0}, {"mesh": 0}]


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"nodes": NESTED}, 4),
        ({"nodes": NESTED, "scenes": None}, 5),
        ({"nodes": None, "scenes": None}, 1),
        ({"nodes": NESTED, "scenes": [{"nodes": [0]}, {"nodes": [2]}], "scene": 1}, 1),
        ({"nodes": [{"mesh": 0, "camera": 0, "weights": [0]}]}, 1),
    ],
)
def test_gltf_scenes(tmp_path, changes, expected):
    header = {key: value for key, value in (square_gltf() | changes).items() if value is not None}
    assert area(tmp_path, "a.gltf", json.dumps(header)) == expected


def test_gltf_primitives_that_hide_nothing_are_left_out(tmp_path):
    header = square_gltf()
    header["meshes"][0]["primitives"] += [{"attributes": {"TEXCOORD_0": 2}}]
    header["meshes"] += [{"primitives": [{"attributes": {"POSITION": 0}, "mode": 1}]}]
    header |= {"nodes": [{"mesh": 1, "children": [1]}, {"mesh": 0}]}
    assert area(tmp_path, "a.gltf", json.dumps(header)) == 1


@pytest.mark.parametrize("with_material", [True, False])
def test_gltf_colours_of_16_bits(tmp_path, with_material):
    header = square_gltf()
    primitive(header)["attributes"]["COLOR_0"] = 4
    header["accessors"][4]["normalized"] = True
    if not with_material:
        del primitive(header)["material"]
    assert load(tmp_path, "a.gltf", json.dumps(header)).paint.vertex_colors == pytest.approx(
        13_000 / 65_535
    )


def test_a_glb_may_have_further_chunks(tmp_path):
    data = trimesh.creation.box().export(None, "glb") + struct.pack("<I4s4x", 4, b"OURS")
    assert area(tmp_path, "a.glb", data[:8] + struct.pack("<I", len(data)) + data[12:]) == 6


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda h: h.update(extensionsRequired=["KHR_node_visibility"]), "KHR_node_visibility"),
        (lambda h: h.update(extensionsUsed=["KHR_node_visibility"]), "KHR_node_visibility"),
        (lambda h: h.update(extensionsRequired=["ACME_displacement"]), "ACME_displacement"),
        (lambda h: h.update(asset={"version": "1.0"}), "is glTF 1.0"),
        (lambda h: h["scenes"].append({}), '2 scenes.*"scene": 0'),
        (lambda h: h["nodes"][0].update(children=[0]), "more than one parent"),
        (lambda h: h["meshes"][0].update(weights=[0.5]), "morph targets"),
        (lambda h: h["accessors"][1].update(sparse={}), "sparse"),
        (lambda h: h["accessors"][2].update(componentType=5123), "quantized"),
        (lambda h: primitive(h)["attributes"].update(COLOR_0=4), "alpha of its vertex colours"),
        (
            lambda h: h["materials"][0].update(
                pbrMetallicRoughness={"baseColorTexture": {"index": 0, "texCoord": 2}}
            ),
            "no texture coordinates",
        ),
    ],
)
def test_gltf_refusals_name_the_feature(tmp_path, edit, cause):
    header = square_gltf(alphaMode="MASK", pbrMetallicRoughness=TEXTURED)
    edit(header)
    with pytest.raises(InputError, match=cause) as refusal:
        load(tmp_path, "a.gltf", json.dumps(header))
    assert "damaged" not in str(refusal.value)


def test_an_ignored_skin_is_pointed_out(tmp_path):
    header = square_gltf() | {"nodes": [{"mesh": 0, "skin": 0}], "skins": [{"joints": [0]}]}
    with pytest.warns(UserWarning, match="skin is ignored"):
        assert area(tmp_path, "a.gltf", json.dumps(header)) == 1


def test_gltf_strips_and_interleaved_arrays(tmp_path):
    header = square_gltf(alphaMode="MASK", pbrMetallicRoughness=TEXTURED)
    strip = CORNERS[[0, 1, 3, 2]]
    rows = np.c_[strip, strip[:, :2]].astype("<f4")
    header["buffers"][0] = {"byteLength": 80, "uri": embedded(rows.tobytes())}
    header["bufferViews"][0] |= {"byteLength": 80, "byteStride": 20}
    header["accessors"][2] |= {"bufferView": 0, "byteOffset": 12}
    del primitive(header)["indices"]
    primitive(header)["mode"] = 5
    assert area(tmp_path, "a.gltf", json.dumps(header)) == 0.5


def test_a_gltf_texture_may_be_webp(tmp_path):
    header = square_gltf(alphaMode="MASK", pbrMetallicRoughness=TEXTURED)
    half_opaque().save(tmp_path / "leaf.webp", lossless=True)
    header["images"] = [{"uri": "leaf.webp"}]
    header["textures"] = [{"extensions": {"EXT_texture_webp": {"source": 0}}}]
    header["extensionsRequired"] = header["extensionsUsed"] = ["EXT_texture_webp"]
    assert area(tmp_path, "a.gltf", json.dumps(header)) == 0.5


def test_a_gltf_node_with_several_primitives_keeps_its_children(tmp_path):
    header = square_gltf()
    header["meshes"][0]["primitives"] *= 2
    header["nodes"] = [{"mesh": 0, "scale": [2, 2, 2], "children": [1]}, {"mesh": 0}]
    assert area(tmp_path, "a.gltf", json.dumps(header)) == 16


def test_a_gltf_node_may_be_hidden_by_a_scale_of_zero(tmp_path):
    header = square_gltf()
    header["nodes"] = [
        {"mesh": 0},
        {"mesh": 0, "scale": [0, 0, 0], "translation": [9, 9, 9], "children": [2]},
        {"mesh": 0},
    ]
    header["scenes"] = [{"nodes": [0, 1]}]
    assert area(tmp_path, "a.gltf", json.dumps(header)) == 1
    assert np.abs(read_mesh(tmp_path / "a.gltf").vertices).max() == 1


def test_a_gltf_node_may_be_flattened(tmp_path):
    header = square_gltf()
    header["nodes"] = [{"mesh": 0, "scale": [2, 3, 0]}]
    assert area(tmp_path, "a.gltf", json.dumps(header)) == 6
