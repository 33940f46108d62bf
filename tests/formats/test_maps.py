import struct

import cv2
import numpy as np
import png
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image

import scenesim as ss
from scenesim.errors import InputError
from scenesim.formats.flow import read_flow, write_flo, write_kitti_flow
from scenesim.formats.images import read_image, read_mask, write_image, write_mask
from scenesim.formats.maps import read_kitti_disparity, read_map, write_kitti_disparity, write_pfm

seeded = settings(derandomize=True, max_examples=60, deadline=None, database=None)
SIDES = st.integers(1, 5)
VALUES = st.floats(-600, 600, width=32) | st.floats(width=32)
MAP = np.arange(1, 13, dtype=np.float32).reshape(3, 4) * 1.25
FLOW = np.dstack([MAP, -2 * MAP])
FILES = {
    "a.pfm": (lambda path: write_pfm(path, MAP), read_map, MAP),
    "disparity.png": (lambda path: write_kitti_disparity(path, MAP), read_kitti_disparity, MAP),
    "a.npy": (lambda path: np.save(path, MAP), read_map, MAP),
    "a.npz": (lambda path: np.savez_compressed(path, z=MAP, flow=FLOW), read_map, MAP),
    "a.tif": (lambda path: tifffile.imwrite(path, MAP.astype(np.float64)), read_map, MAP),
    "lzw.tiff": (
        lambda path: Image.fromarray(MAP).save(path, compression="tiff_lzw"),
        read_map,
        MAP,
    ),
    "a.flo": (lambda path: write_flo(path, FLOW), read_flow, FLOW),
    "flow.png": (lambda path: write_kitti_flow(path, FLOW), read_flow, FLOW),
    "flow.npz": (lambda path: np.savez(path, z=MAP, flow=FLOW), read_flow, FLOW),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("maps")


@pytest.mark.parametrize("name", FILES)
def test_each_format_reads_back(tmp_path, name):
    write, read, values = FILES[name]
    write(tmp_path / name)
    assert np.array_equal(read(tmp_path / name), values)


@seeded
@given(arrays(np.float32, st.tuples(SIDES, SIDES), elements=VALUES))
def test_maps_round_trip_and_agree_with_pillow(folder, values):
    finite = np.isfinite(values)
    assert write_pfm(folder / "a.pfm", values) == 0
    np.testing.assert_array_equal(read_map(folder / "a.pfm"), np.where(finite, values, np.nan))
    with Image.open(folder / "a.pfm") as image:
        assert np.array_equal(image, np.where(finite, values, np.inf))

    held = (values > 1 / 512) & (values < 256 - 1 / 512)
    assert write_kitti_disparity(folder / "a.png", values) == (finite & ~held).sum()
    back = read_kitti_disparity(folder / "a.png")
    np.testing.assert_allclose(back, np.where(held, values, np.nan), atol=1 / 512)
    with Image.open(folder / "a.png") as image:
        assert np.array_equal(image, np.nan_to_num(back) * 256)


@seeded
@given(arrays(np.float32, st.tuples(SIDES, SIDES, st.just(2)), elements=VALUES))
def test_flow_round_trips_and_agrees_with_opencv(folder, flow):
    finite = np.isfinite(flow).all(axis=2, keepdims=True)
    held = (np.abs(flow) <= 1e9).all(axis=2, keepdims=True)
    assert write_flo(folder / "a.flo", flow) == (finite & ~held).sum()
    np.testing.assert_array_equal(read_flow(folder / "a.flo"), np.where(held, flow, np.nan))
    assert np.array_equal(cv2.readOpticalFlow(str(folder / "a.flo")), np.where(held, flow, 1e10))

    held = ((flow >= -512 - 1 / 128) & (flow < 512 - 1 / 128)).all(axis=2, keepdims=True)
    assert write_kitti_flow(folder / "a.png", flow) == (finite & ~held).sum()
    back = read_flow(folder / "a.png")
    np.testing.assert_allclose(back, np.where(held, flow, np.nan), atol=1 / 128)
    stored = cv2.imread(str(folder / "a.png"), cv2.IMREAD_UNCHANGED)[..., ::-1]
    assert np.array_equal(stored, np.dstack([np.nan_to_num(back * 64 + 32768), held]))


def test_kitti_flow_is_never_wrapped(tmp_path):
    assert write_kitti_flow(tmp_path / "a.png", [[(1.5, -2.25), (600, 0), (np.nan, 0)]]) == 1
    stored = cv2.imread(str(tmp_path / "a.png"), cv2.IMREAD_UNCHANGED)[..., ::-1]
    assert stored.tolist() == [[[32864, 32624, 1], [0, 0, 0], [0, 0, 0]]]


def test_opencv_flow_reads_unless_its_channels_are_reversed(tmp_path):
    stored = np.dstack([FLOW * 64 + 32768, np.ones_like(MAP)]).astype(np.uint16)
    cv2.imwrite(str(tmp_path / "a.png"), stored[..., ::-1])
    assert np.array_equal(read_flow(tmp_path / "a.png"), FLOW)
    cv2.imwrite(str(tmp_path / "a.png"), stored)
    with pytest.raises(InputError, match="reversed"):
        read_flow(tmp_path / "a.png")


@pytest.mark.parametrize(("scale", "dtype"), [("-0.003922", "<f4"), ("2.0", ">f4")])
def test_a_pfm_scale_gives_only_the_byte_order(tmp_path, scale, dtype):
    (tmp_path / "a.pfm").write_bytes(f"Pf\n4 3\n{scale}\n".encode() + MAP[::-1].astype(dtype).data)
    assert np.array_equal(read_map(tmp_path / "a.pfm"), MAP)


def test_pfm_reports_overflow(tmp_path):
    assert write_pfm(tmp_path / "a.pfm", [[1e300, np.inf, 1]]) == 1


def test_pictures_and_masks(tmp_path):
    picture = np.random.default_rng(0).integers(0, 256, (5, 7, 3), dtype=np.uint8)
    write_image(tmp_path / "a.png", picture)
    assert np.array_equal(cv2.imread(str(tmp_path / "a.png"))[..., ::-1], picture)
    assert np.array_equal(read_image(tmp_path / "a.png"), picture)
    write_mask(tmp_path / "mask.png", [[True, False, True]], [[True, True, False]])
    assert read_mask(tmp_path / "mask.png").tolist() == [[255, 128, 0]]
    for read in (read_map, read_flow, read_mask):
        with pytest.raises(InputError, match=r"a\.png: .*(picture with 8 bits|grey levels)"):
            read(tmp_path / "a.png")


def test_arrays_are_chosen_by_name_and_never_unpickled(tmp_path):
    np.savez(tmp_path / "a.npz", depth=MAP, ids=-MAP, notes=np.array([[{}]]))
    assert np.array_equal(read_map(tmp_path / "a.npz", array="ids"), -MAP)
    for array, cause in [(None, "name the array"), ("dept", "mean 'depth'"), ("notes", "object")]:
        with pytest.raises(InputError, match=cause):
            read_map(tmp_path / "a.npz", array=array)


def test_wrong_shapes_and_extensions_are_refused(tmp_path):
    np.save(tmp_path / "a.npy", FLOW)
    write_flo(tmp_path / "a.flo", FLOW)
    for attempt, cause in [
        (lambda: read_map(tmp_path / "a.npy"), r"a\.npy: must have shape \(rows, columns\)"),
        (lambda: read_map(tmp_path / "a.flo"), r"a\.flo: .*must end in \.pfm"),
        (lambda: write_flo(tmp_path / "b.flo", MAP), r"\(rows, columns, 2\)"),
        (lambda: write_pfm(tmp_path / "b.png", MAP), r"must end in \.pfm"),
        (lambda: write_image(tmp_path / "b.png", MAP), "uint8"),
    ]:
        with pytest.raises(InputError, match=cause):
            attempt()


def test_huge_headers_are_refused(tmp_path):
    side = 100_000
    (tmp_path / "a.pfm").write_text(f"Pf\n{side} {side}\n-1\n")
    (tmp_path / "a.flo").write_bytes(struct.pack("<4sii", b"PIEH", side, side))
    with (tmp_path / "a.png").open("wb") as file:
        header = struct.pack(">IIBB3x", side, side, 16, 0)
        png.write_chunks(file, [(b"IHDR", header), (b"IDAT", b""), (b"IEND", b"")])
    with (tmp_path / "a.npy").open("wb") as file:
        header = {"descr": "<f4", "fortran_order": False, "shape": (side, side)}
        np.lib.format.write_array_header_1_0(file, header)
    for path in tmp_path.iterdir():
        with pytest.raises(InputError, match="100,000 x 100,000"):
            (read_flow if path.suffix == ".flo" else read_map)(path)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", FILES)
def test_damage_gives_a_named_error_or_an_image(tmp_path, name):
    """Hypothesis's cases would depend on which modules are loaded, so NumPy draws these."""
    write, read, values = FILES[name]
    write(path := tmp_path / name)
    whole, rng = path.read_bytes(), np.random.default_rng(0)
    for place, flip in rng.integers((0, 1), (len(whole), 256), (100, 2)).tolist():
        path.write_bytes(whole[:place])
        try:
            assert np.array_equal(read(path), values)  # only trailing notes were lost
        except InputError as error:
            assert name in str(error)
        path.write_bytes(whole[:place] + bytes([whole[place] ^ flip]) + whole[place + 1 :])
        try:
            back = read(path)
        except InputError as error:
            assert name in str(error)
        else:
            assert back.ndim == values.ndim
            assert path.suffix not in (".png", ".npz") or np.array_equal(back, values)  # checksums


@pytest.mark.parametrize("extra", [{"interlace": True}, {"transparent": (1, 2, 3)}, {"gamma": 0.5}])
def test_kitti_flow_keeps_its_numbers_whatever_else_the_png_says(tmp_path, extra):
    stored = np.random.default_rng(0).integers(0, 2**16, (9, 11, 3))
    stored[..., 2] = 1
    with (tmp_path / "a.png").open("wb") as file:
        writer = png.Writer(11, 9, greyscale=False, bitdepth=16, **extra)
        writer.write(file, stored.reshape(9, -1).tolist())
    found = ss.formats.flow.read_flow(tmp_path / "a.png")
    assert np.array_equal(found, (stored[..., :2] - 2**15) / 64)
