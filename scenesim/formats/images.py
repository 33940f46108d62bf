"""PNG files: pictures, Middlebury's masks, and the bytes of KITTI's maps."""

import struct
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
import png
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from scenesim.errors import InputError
from scenesim.formats.files import PathLike, check_size, reading, target
from scenesim.geometry.arrays import Bytes

MASK_UNKNOWN, MASK_UNMATCHED, MASK_BOTH = 0, 128, 255
MASK_VALUES = (MASK_UNKNOWN, MASK_UNMATCHED, MASK_BOTH)
FILTER_UP = 2  # each row is stored as its difference from the one above


def read_image(path: PathLike) -> Bytes:
    """Return an 8-bit PNG as (rows, columns, 3) RGB."""
    with reading(path, "a picture", [".png"]) as file:
        if png_layout(file)[0] > 8:
            raise InputError("has 16 bits a channel, so it may be a map; a picture has 8")
        with Image.open(file) as image:
            return np.array(image.convert("RGB"))


def write_image(path: PathLike, image: ArrayLike) -> None:
    """Write bytes, of shape (rows, columns) or (rows, columns, 3), as a PNG."""
    pixels = np.asarray(image)
    if pixels.dtype != np.uint8 or pixels.ndim < 2 or pixels.shape[2:] not in ((), (3,)):
        raise InputError(
            "image must be uint8 of shape (rows, columns) or (rows, columns, 3), "
            f"got {pixels.dtype} {pixels.shape}"
        )
    write_png(path, pixels)


def read_mask(path: PathLike) -> Bytes:
    """Return a mask0nocc.png: 255 where both eyes see the point, 128 unmatched, 0 unknown."""
    levels = read_levels(path)
    if not np.isin(levels, MASK_VALUES).all():
        raise InputError(f"{path}: Middlebury's mask holds only the grey levels 0, 128 and 255")
    return levels


def read_levels(path: PathLike) -> Bytes:
    """Return the grey levels of any mask, whatever they stand for."""
    pixels = read_image(path)
    if (pixels != pixels[..., :1]).any():
        raise InputError(f"{path}: an occlusion mask holds only grey levels, and this has colours")
    return pixels[..., 0].copy()


def write_mask(path: PathLike, both: ArrayLike, known: ArrayLike) -> None:
    """Write a mask0nocc.png from boolean images: seen by both eyes, and having ground truth."""
    matched, valid = np.asarray(both), np.asarray(known)
    if not (
        matched.dtype == valid.dtype == bool and matched.shape == valid.shape and valid.ndim == 2
    ):
        raise InputError(
            "both and known must be boolean images of one shape, "
            f"got {matched.dtype} {matched.shape} and {valid.dtype} {valid.shape}"
        )
    write_png(path, np.where(matched, np.uint8(MASK_BOTH), np.uint8(MASK_UNMATCHED)) * valid)


def png_layout(file: Path) -> tuple[int, int]:
    """Return a PNG's bits per channel and its channels, after checking its size and checksums."""
    data = file.read_bytes()
    header = png.Reader(bytes=data)
    header.preamble()
    check_size(header.width, header.height)
    for _ in png.Reader(bytes=data).chunks():  # Pillow skips the pixels' checksums
        pass
    return header.bitdepth, header.planes


def read_png16(file: Path, channels: int, what: str) -> NDArray[np.uint16]:
    """Return a 16-bit grey or RGB PNG."""
    bits, found = png_layout(file)
    if bits != 16:
        raise InputError(f"is a picture with {bits} bits a channel, not {what}, which has 16")
    if found != channels:
        raise InputError(f"has {found} channel(s), but {what} has {channels}")
    # Pillow would cut colour to 8 bits. A transparent colour adds a channel, which is dropped.
    pixels = np.atleast_3d(imagecodecs.png_decode(file.read_bytes()))
    return np.asarray(pixels[..., 0] if channels == 1 else pixels[..., :3], np.uint16)


def clear_level(file: Path) -> int:
    """Return the level that a grey PNG makes transparent, as GDAL does its no-data value; or 0."""
    with Image.open(file) as image:
        return int(image.info.get("transparency", 0))


def write_png(path: PathLike, pixels: NDArray[Any]) -> None:
    """Write 8 or 16 bits of grey or RGB, with one fixed filter and the least compression.

    Pillow has no 16-bit colour and tries every filter on every row; pypng packs values in Python.
    """
    if not pixels.size:
        raise InputError(f"{path}: an image must have pixels, got shape {pixels.shape}")
    height, width = pixels.shape[:2]
    rows = np.ascontiguousarray(pixels, pixels.dtype.newbyteorder(">")).reshape(height, -1)
    rows = rows.view(np.uint8)
    filtered = np.empty((height, 1 + rows.shape[1]), np.uint8)
    filtered[:, 0], filtered[0, 1:] = FILTER_UP, rows[0]
    np.subtract(rows[1:], rows[:-1], out=filtered[1:, 1:])
    # zlib-ng is the quickest over flat colour, but leaves textures large.
    is_flat = np.count_nonzero(filtered) < filtered.size / 4
    deflate = imagecodecs.zlibng_encode if is_flat else imagecodecs.deflate_encode
    data = deflate(filtered.tobytes(), level=1)
    color_type = 2 if pixels.ndim == 3 else 0
    header = struct.pack(">IIBB3x", width, height, 8 * pixels.itemsize, color_type)
    with target(path, "a PNG file", [".png"]).open("wb") as file:
        png.write_chunks(file, [(b"IHDR", header), (b"IDAT", data), (b"IEND", b"")])
