"""Valid or ordinary OBJ, PLY and STL files, and the areas that their specifications give."""

import json

import numpy as np
import pytest
import shapely
from mesh_samples import (
    BINARY_STL,
    CORNERS,
    FACET,
    FRAME,
    KEYHOLE,
    LEAF,
    SQUARE,
    TEXTURED,
    area,
    half_opaque,
    load,
    obj,
    painted_ply,
    ply,
    solid,
    square_gltf,
    text_stl,
)

from scenesim.errors import InputError
from scenesim.formats.meshes import mesh_files

POLYGON_WRITERS = {
    "a.obj": obj,
    "text.ply": ply,
    "binary.ply": lambda *given: ply(*given, "binary_little_endian"),
}


@pytest.mark.parametrize("name", POLYGON_WRITERS)
@pytest.mark.parametrize("sense", [1, -1])
@pytest.mark.parametrize("axis", [0, 1, 2])
def test_a_hole_joined_to_the_rim_stays_open(tmp_path, name, sense, axis):
    vertices = np.roll(np.pad(FRAME, ((0, 0), (0, 1))), axis + 1, axis=1)
    mesh = solid(load(tmp_path, name, POLYGON_WRITERS[name](vertices, [KEYHOLE[::sense]])))
    assert mesh.area == pytest.approx(12)
    assert mesh.triangles_cross[:, axis].sum() / 2 == pytest.approx(12 * sense)


@pytest.mark.parametrize("name", POLYGON_WRITERS)
def test_random_concave_polygons_cover_what_shapely_says(tmp_path, name):
    rng = np.random.default_rng(3)
    for count in (4, 4, 4, 5, 9, 40):
        angles = 2 * np.pi * (np.arange(count) + rng.uniform(0, 0.9, count)) / count
        outline = rng.uniform(0.1, 1, (count, 1)) * np.c_[np.cos(angles), np.sin(angles)]
        content = POLYGON_WRITERS[name](np.pad(outline, ((0, 0), (0, 1))), [range(count)])
        pieces = shapely.polygons(solid(load(tmp_path, name, content)).triangles[..., :2])
        polygon = shapely.Polygon(outline)
        assert shapely.area(pieces).sum() == pytest.approx(polygon.area, abs=1e-6)
        assert shapely.union_all(pieces).symmetric_difference(polygon).area < 1e-6


def test_a_polygon_that_crosses_itself_is_pointed_out(tmp_path):
    bow = [(0, 0, 0), (4, 2, 0), (5, 1, 0), (4, 0, 0), (0, 1, 0)]
    with pytest.warns(UserWarning, match="1 of a mesh's faces with 5 corners cross"):
        load(tmp_path, "a.obj", obj(bow, [range(5)]))


@pytest.mark.parametrize("name", POLYGON_WRITERS)
def test_a_vertex_of_no_face_does_not_move_the_mesh(tmp_path, name):
    content = POLYGON_WRITERS[name]([*CORNERS, (90, 0, 0), (np.nan, 0, 0)], [range(4)])
    assert load(tmp_path, name, content).bounding_box[0].tolist() == [0.5, 0.5, 0]


@pytest.mark.parametrize(
    "text",
    [
        "v 9 9 9\n\ufeff" + SQUARE + "f 2 3 4 5",
        "f 1 2 3 4\n" + SQUARE,
        SQUARE + "f 1 2 3\nfo 1 3 4",
        SQUARE + "f 1 2 3 # from C:\\\nf 1 3 4",
        SQUARE + "f 1 2 3\nf 1 3 4 \\",
        SQUARE.replace("\n", " 2\n") + "f 1 2 3 4",
        SQUARE.replace("\n", " 1 0 0\n", 2) + "f 1 2 3 4",
        SQUARE + "f 1/0/1 2/0/1 3/0/1 4/0/1\nl 1 2\np 1\nvp 0.5\ns off",
    ],
)
def test_obj_statements(tmp_path, text):
    assert area(tmp_path, "a.obj", text) == 1


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (SQUARE + "f 1 2 3\nsurf 0 1 0 1 1 2 3 4", "line 6: a free-form surface"),
        ("v0 0 1\n" + SQUARE + "f 1 2 3", "line 1: expected v, vt or f, got 'v0'"),
        ("\u200bv 0 0 1\n" + SQUARE + "f 1 2 3", r"line 1: .*u200bv"),
        (SQUARE + "vt 0 0\nf 1/1 2/1 3/1\nf 1/1 2/1 3/2", "line 7: .*texture coordinate 2"),
        (SQUARE + "f -1 -2 -5", "line 5: a face uses vertex 0"),
        ((SQUARE + "f 1 2 3").encode("utf-16"), "UTF-16.*save the file as UTF-8"),
        (SQUARE + "v 3.4e38 0 0\nf 1 2 5", "over 1e"),
    ],
)
def test_obj_refusals(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        load(tmp_path, "a.obj", content)


@pytest.mark.parametrize("patch", ["bsp", "bzp", "cdp"])
def test_an_objs_old_patches_are_not_dropped(tmp_path, patch):
    with pytest.raises(InputError, match="line 6: a free-form surface"):
        area(tmp_path, "a.obj", f"{SQUARE}f 1 2 3\n{patch}{' 1 2 3 4' * 4}\n")


def leaf_area(folder, material, text=LEAF, **options):
    half_opaque().save(folder / "leaf.png")
    (folder / "a.mtl").write_text(f"newmtl leaf\n{material}\n")
    return area(folder, "a.obj", "mtllib a.mtl\n" + text, **options)


@pytest.mark.parametrize(
    ("material", "share"),
    [
        ("map_d -imfchan r leaf.png", 0.25),
        ("map_d -imfchan g leaf.png", 1),
        ("map_d -imfchan r -mm 1 -1 leaf.png", 0.75),
        ("map_Kd -mm 0 0.1 leaf.png", 0.5),
        ("d 0\nmap_d leaf.png", 0.5),
        ("d 0.2\nKd spectral leaf.rfl 1.0", 1),
    ],
)
def test_mtl_opacity(tmp_path, material, share):
    assert leaf_area(tmp_path, material) == share


def test_a_dissolved_material_is_no_surface(tmp_path):
    text = "f 1 2 3\n" + LEAF
    assert leaf_area(tmp_path, "d 0", text) == 0.5
    assert leaf_area(tmp_path, "d 0", text, cutouts=False) == 1.5


def test_texture_coordinates_may_follow_their_faces(tmp_path):
    assert leaf_area(tmp_path, "map_d leaf.png", "usemtl leaf\nf 1/1 2/2 3/3\n" + LEAF) == 0.625


def test_mtl_refusals(tmp_path):
    with pytest.raises(InputError, match=r"a\.mtl: line 2: kd needs numbers with decimal points"):
        leaf_area(tmp_path, "Kd 0,5 0,5 0,5")
    with pytest.raises(InputError, match="material 'Leaf', and no face uses 'leaf'"):
        leaf_area(tmp_path, "map_d leaf.png", LEAF.replace("leaf", "Leaf"))
    (tmp_path / "leaf.tx").write_text("of some renderer's own kind")
    with pytest.raises(InputError, match="save it as PNG"):
        leaf_area(tmp_path, "map_d leaf.tx")
    (tmp_path / "a.mtl").write_text("")
    with pytest.raises(InputError, match=r"a\.mtl is missing or empty"):
        load(tmp_path, "a.obj", "mtllib a.mtl\n" + LEAF)


def test_names_are_found_in_any_case(tmp_path):
    (tmp_path / "Maps").mkdir()
    half_opaque().save(tmp_path / "Maps" / "Feuille\u0301.PNG")
    (tmp_path / "A.MTL").write_text("newmtl leaf\nmap_d maps\\feuill\xe9.png", encoding="utf-8")
    assert area(tmp_path, "a.obj", "mtllib a.mtl\n" + LEAF) == 0.5
    assert len(mesh_files(tmp_path / "a.obj")) == 3

    header = square_gltf(alphaMode="MASK", pbrMetallicRoughness=TEXTURED)
    header["images"] = [{"uri": "maps/FEUILL%C3%89.png"}]
    assert area(tmp_path, "a.gltf", json.dumps(header)) == 0.5


def test_two_spellings_of_a_name_are_not_chosen_between(tmp_path):
    half_opaque().save(tmp_path / "Leaf.png")
    if (tmp_path / "leaf.png").exists():
        pytest.skip("this file system ignores case")
    with pytest.raises(InputError, match=r"could be .*Leaf\.png or .*leaf\.png"):
        leaf_area(tmp_path, "map_d LEAF.png")
    assert leaf_area(tmp_path, "map_d Leaf.png") == 0.5


@pytest.mark.parametrize("form", ["ascii", "binary_little_endian", "binary_big_endian"])
@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
def test_ply_faces_may_differ_in_their_corners(tmp_path, form, newline):
    vertices = [*CORNERS, (2, 0, 0)]
    for faces in [(0, 1, 2, 3), (1, 4, 2)], [(1, 4, 2), (0, 1), (0, 1, 2, 3)]:
        assert area(tmp_path, "a.ply", ply(vertices, faces, form, b"pi\xe8ce", newline)) == 1.5


def test_a_text_ply_keeps_every_digit(tmp_path):
    vertices = CORNERS / 1000 + (476_000, 5_429_000, 0)
    assert area(tmp_path, "a.ply", ply(vertices, [range(4)])) == 1e-6


@pytest.mark.filterwarnings("ignore:.*is missing")
@pytest.mark.parametrize(("kind", "top"), [("uchar", 255), ("ushort", 65_535), ("float", 1.0)])
def test_ply_colours_of_any_type(tmp_path, kind, top):
    properties = "\n".join(f"property {kind} {name}" for name in ("red", "green", "blue"))
    given = properties, f"{top} {top / 5:g} 0"
    for text in painted_ply(*given, "", ""), painted_ply("", "", *given):
        colors = load(tmp_path, "a.ply", text).paint.vertex_colors
        assert colors == pytest.approx(np.tile([1, 0.2, 0], (4, 1)))


def test_ply_textures(tmp_path):
    half_opaque().save(tmp_path / "my leaf.png")
    by_vertex = painted_ply("property float s\nproperty float t", "{x} {y}", "", "")
    by_face = painted_ply("", "", "property list uchar float texcoord", "8 0 0 1 0 1 1 0 1")
    for text in by_vertex, by_face:
        mesh = load(tmp_path, "a.ply", text)
        assert mesh.paint.uv.tolist() == mesh.vertices[:, :2].tolist()
        assert mesh.paint.materials[0].texture[0, 0].tolist() == [255, 255, 0]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (b"element face", b"element tristrips", "triangle strips"),
        (b"face 2", b"face 1", "more than its header declares"),
        (b"face 2", b"face 3000000000000", "cut short"),
        (b"3 0 2 3", b"3 0 2 2.5", "whole numbers"),
        (b"3 0 2 3", b"3 0 2 -1", "a vertex that the file does not have"),
        (b"1 1 0", b"1,0 1 0", "decimal points"),
        (b"float y", b"real y", "line 6 of its header"),
    ],
)
def test_ply_refusals(tmp_path, old, new, cause):
    with pytest.raises(InputError, match=cause):
        load(tmp_path, "a.ply", ply(CORNERS, [(0, 1, 2), (0, 2, 3)]).replace(old, new))


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (text_stl(b"pi\xe8ce"), 0.5),
        (b"\xef\xbb\xbf" + text_stl(b"a").upper().replace(b"\n", b"\r"), 0.5),
        (text_stl(b"solid one") + text_stl(b"vertex cover"), 1),
        (text_stl(b"a").replace(b"endsolid", b"end solid"), 0.5),
        (BINARY_STL, 0.5),
    ],
)
def test_stl_names_do_not_matter(tmp_path, content, expected):
    assert area(tmp_path, "a.stl", content) == expected


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (text_stl(b"a") + b"solid b\n" + FACET, "cut short"),
        (text_stl(b"a").replace(b"endloop", b"vertex 1 1 0\nendloop") * 3, "three vertices"),
        (text_stl(b"a").replace(b"vertex 1 0", b"vertex 1,0 0"), "three vertices"),
        (BINARY_STL[:-1], "1 triangles, which take 134 bytes, and it has 133"),
    ],
)
def test_stl_refusals(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        load(tmp_path, "a.stl", content)
