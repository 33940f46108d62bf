"""Depth and disparity maps, indexed [row, column]. No file says which it holds, or in what unit."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from scenesim.errors import InputError
from scenesim.formats import arrays, images
from scenesim.formats.arrays import Numbers
from scenesim.formats.exr import read_exr
from scenesim.formats.files import MAP_SUFFIXES, PathLike, check_size, reading, target
from scenesim.geometry.arrays import Bools

KITTI_STEPS = 256  # per pixel of disparity
A_MAP = "a depth or disparity map"
PGM_HEADER = re.compile(rb"P([25])" + 3 * (arrays.NETPBM_GAP + rb"(\d++)") + rb"(?:\r\n|\s)")


class StoredMap(NamedTuple):
    """A map's numbers in the file's own type, and where the file says that it has no data."""

    numbers: Numbers
    no_data: Bools

    def floats(self) -> Numbers:
        return np.where(self.no_data, np.float32(np.nan), arrays.to_floats(self.numbers))


def read_map(path: PathLike, *, array: str | None = None) -> Numbers:
    """Return a map's values as stored, unscaled: float32, or float64 where that is needed.

    Unknown is NaN: that is inf in a PFM, 0 in a PNG or PGM, and what a PNG or TIFF declares so.
    `array` picks one of an npz's arrays, or of an EXR's channels. Without it the only one that
    fits is read, unless the npz also holds larger images of another size. For the formats, see
    docs/formats.md#maps-and-flow.
    """
    return read_stored(path, array=array).floats()


def read_stored(path: PathLike, *, array: str | None = None) -> StoredMap:
    """Read as `read_map` does, but return the `numbers` in their own type, and `no_data` apart."""
    numbers: Numbers
    with reading(path, A_MAP, MAP_SUFFIXES) as file:
        match file.suffix.lower():
            case ".pfm":
                if (numbers := arrays.read_pfm(file)).ndim == 3:
                    raise InputError("is a colour PFM, but a map has one channel")
                return StoredMap(numbers, ~np.isfinite(numbers))
            case ".png":
                numbers = images.read_png16(file, 1, A_MAP)
                return StoredMap(numbers, (numbers == 0) | (numbers == images.clear_level(file)))
            case ".pgm":
                numbers = _read_pgm(file)
                return StoredMap(numbers, numbers == 0)
            case ".tif" | ".tiff":
                from scenesim.formats.tiff import read_tiff  # slow to import, and rarely needed

                return StoredMap(*read_tiff(file))
            case ".exr":
                numbers = read_exr(file, array)
            case ".dpt":
                numbers = arrays.read_tagged(file, ())
            case _:
                numbers = arrays.read_numpy(file, (), array)
        return StoredMap(numbers, np.isnan(numbers))


def is_picture(path: Path) -> bool:
    """Whether a file's header shows colour or 8 bits, in a format that holds maps too."""
    with reading(path, f"a picture or {A_MAP}") as file:
        match file.suffix.lower():
            case ".png":
                return images.png_layout(file) != (16, 1)
            case ".pgm":
                return int(_pgm_header(file)[4]) < 256
            case ".tif" | ".tiff":
                from scenesim.formats.tiff import is_tiff_picture

                return is_tiff_picture(file)
        return False


def read_sintel_disparity(path: PathLike) -> Numbers:
    """Return the disparity in pixels, which Sintel spreads over a picture's three channels."""
    steps = images.read_image(path) @ np.array([2**16, 2**8, 1])
    return np.asarray(steps / 2**14, np.float32)


def write_pfm(path: PathLike, values: ArrayLike) -> int:
    """Write float32, with inf for all that is not finite; return how many values overflow it."""
    given = arrays.as_image(values, (), "values")
    with np.errstate(over="ignore"):
        stored = given[::-1].astype("<f4", order="C")
    unknown = ~np.isfinite(stored)
    stored[unknown] = np.inf
    with target(path, "a PFM file", [".pfm"]).open("wb") as file:
        file.write(f"Pf\n{given.shape[1]} {given.shape[0]}\n-1\n".encode())
        file.write(stored.data)
    return int(np.count_nonzero(unknown) - np.count_nonzero(~np.isfinite(given)))


def read_kitti_disparity(path: PathLike) -> Numbers:
    """Return the disparity in pixels; NaN where it is unknown."""
    if Path(path).suffix.lower() != ".png":
        raise InputError(f"{path}: the name of a KITTI disparity map must end in .png")
    return read_map(path) / KITTI_STEPS


def write_kitti_disparity(path: PathLike, disparity: ArrayLike) -> int:
    """Write disparity to the nearest 1/256 pixel; return how many values are out of range.

    Those, which round to 0 or less or to 256 or more, are stored as unknown, as NaN and inf are.
    """
    given = arrays.as_image(disparity, (), "disparity")
    with np.errstate(over="ignore"):
        steps = np.rint(given * KITTI_STEPS)
    held = (steps > 0) & (steps < 2**16)
    images.write_png(path, np.where(held, steps, 0).astype(np.uint16))
    return int(np.count_nonzero(np.isfinite(given)) - np.count_nonzero(held))


def _pgm_header(file: Path) -> re.Match[bytes]:
    with file.open("rb") as stream:
        header = PGM_HEADER.match(stream.read(arrays.NETPBM_HEADER_BYTES))
    if not header or not 0 < int(header[4]) < 2**16:
        raise ValueError("a PGM begins with P5 or P2, its width, its height and its greatest value")
    return header


def _read_pgm(file: Path) -> Numbers:
    """Pillow would stretch the numbers until the header's greatest value is 65,535."""
    header = _pgm_header(file)
    width, height, greatest = map(int, header.groups()[1:])
    check_size(width, height)
    if greatest < 256:
        raise InputError(f"is a picture with 8 bits a value, not {A_MAP}, which has 16")
    with file.open("rb") as stream:
        stream.seek(header.end() + 2 * width * height)
        if header[1] == b"5" and PGM_HEADER.match(stream.read(arrays.NETPBM_HEADER_BYTES)):
            raise InputError("has several images, but a map has one: save each as a file")
        stream.seek(header.end())
        if header[1] == b"5":
            numbers = arrays.read_rest(stream, (height, width), ">u2")
        else:
            words = (word for line in stream for word in line.partition(b"#")[0].split())
            numbers = np.fromiter(map(int, words), np.uint16).reshape(height, width)
    if numbers.max() > greatest:
        raise InputError(
            f"holds {numbers.max()}, but its header allows {greatest} at most. "
            "A PGM stores the high byte first: was it written the other way round?"
        )
    return numbers
