"""The files that maps and flow share: NumPy's own, and bare numbers behind a short header."""

import math
import re
import struct
import zipfile
from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import ArrayLike, NDArray

from scenesim.errors import InputError, suggestion
from scenesim.formats.files import check_size, option
from scenesim.geometry.arrays import Bools, Floats32

Numbers = NDArray[Any]
Tail = tuple[int, ...]  # the shape of one pixel: () for a map and (2,) for flow
NETPBM_GAP = rb"(?:\s|#[^\r\n]*+)++"  # between the words of a header
NETPBM_HEADER_BYTES = 65_536  # comments included
PFM_HEADER = re.compile(
    NETPBM_GAP.join([rb"P([fF])", rb"(\d++)", rb"(\d++)", rb"(\S++)(?:[ \t\r]*\n|\s)"])
)
TAGGED_HEADER = struct.Struct("<4sii")  # of .flo and .dpt files: the tag, width and height
TAG = b"PIEH"


def read_numpy(file: Path, tail: Tail, name: str | None) -> Numbers:
    """Return the image in an npy file; or in an npz, the named one or else the only one."""
    if file.suffix.lower() == ".npy":
        with file.open("rb") as stream:
            return _load(stream, tail)
    with zipfile.ZipFile(file) as archive:
        shapes = {}
        for member in archive.namelist():
            if member.endswith(".npy"):
                with archive.open(member) as stream:
                    shapes[member.removesuffix(".npy")] = _header(stream)[0]
        if name is None:
            name = _only_image(shapes, tail)
        if name not in shapes:
            raise InputError(f"has no array {name!r}. {suggestion(name, shapes)}")
        with archive.open(f"{name}.npy") as stream:
            return _load(stream, tail)


def read_first_image(stream: IO[bytes]) -> Numbers:
    """Return the first of an npy's stack of images. The rest, a whole film, is left unread."""
    (_, height, width), is_fortran, dtype = _header(stream)
    check_size(width, height)
    if is_fortran:
        raise InputError("has its frames interleaved: save them with np.ascontiguousarray")
    data = stream.read(height * width * dtype.itemsize)
    return np.frombuffer(data, dtype).reshape(height, width)


def read_pfm(file: Path) -> Floats32:
    """Return a PFM, top row first: (rows, columns), or (rows, columns, 3) if it is in colour."""
    with file.open("rb") as stream:
        header = PFM_HEADER.match(stream.read(NETPBM_HEADER_BYTES))
        if not header or not abs(scale := float(header[4])) > 0:
            raise ValueError("a PFM begins with Pf, its width and height, and a scale")
        stream.seek(header.end())
        shape = (int(header[3]), int(header[2]), *([3] if header[1] == b"F" else []))
        # Only the scale's sign counts: Middlebury's files carry sizes that must not be applied.
        return read_rest(stream, shape, "<f4" if scale < 0 else ">f4")[::-1]


def read_tagged(file: Path, tail: Tail) -> Floats32:
    """Return a .flo or a .dpt file, which differ only in the numbers that a pixel has."""
    with file.open("rb") as stream:
        header = stream.read(TAGGED_HEADER.size)
        if len(header) < TAGGED_HEADER.size or not header.startswith(TAG):
            raise ValueError(f"a {file.suffix} file begins with PIEH, its width and its height")
        _, width, height = TAGGED_HEADER.unpack(header)
        return read_rest(stream, (height, width, *tail), "<f4")


def read_rest(stream: IO[bytes], shape: tuple[int, ...], stored: str) -> Numbers:
    """Return the rest of a file, which must be exactly an image, in this computer's byte order."""
    check_size(shape[1], shape[0])
    dtype, start = np.dtype(stored), stream.tell()
    size, found = dtype.itemsize * math.prod(shape), stream.seek(0, 2) - start
    if found != size:
        problem = "is cut short" if found < size else "is longer than its header says"
        raise InputError(
            f"{problem}: {shape[1]} x {shape[0]} pixels take {size:,} bytes, and it has {found:,}"
        )
    stream.seek(start)
    return np.frombuffer(stream.read(), dtype).astype(dtype.newbyteorder("=")).reshape(shape)


def holding(stored: Numbers, values: Iterable[float]) -> Bools:
    """Return where an image holds one of some values, as a user would type them."""
    # Nobody types all the digits of a float32, and a float16 has only three.
    tolerance = max(1e-6, np.finfo(stored.dtype).eps / 2) if stored.dtype.kind == "f" else 0
    found = np.zeros(stored.shape, bool)
    with np.errstate(over="ignore", invalid="ignore"):
        for value in values:
            found |= np.isclose(stored, np.float64(value), float(tolerance), 0, equal_nan=True)
    return found


def check_layout(shape: tuple[int, ...], dtype: np.dtype[Any], tail: Tail) -> None:
    """Refuse what a header describes unless it is an image of measurements."""
    if dtype.kind not in "fiu":
        raise InputError(f"must hold real numbers, got {dtype}")
    if dtype.itemsize == 1:
        raise InputError("has 8 bits a value, so it is a picture and not a measurement")
    if not _fits(shape, tail):
        raise InputError(f"must have shape {_wanted(tail)}, got {shape}")
    check_size(shape[1], shape[0])


def as_image(values: ArrayLike, tail: Tail, name: str) -> Numbers:
    """Return what a writer was given, as floats."""
    array = np.asarray(values)
    if array.dtype.kind not in "fiu" or not _fits(array.shape, tail) or not array.size:
        raise InputError(
            f"{name} must be numbers of shape {_wanted(tail)}, got {array.dtype} {array.shape}"
        )
    return to_floats(array)


def to_floats(array: Numbers) -> Numbers:
    """Return float32 where that loses nothing, and otherwise float64."""
    exact = np.float32 if np.can_cast(array.dtype, np.float32) else np.float64
    return array.astype(exact, copy=False)


def _only_image(shapes: dict[str, tuple[int, ...]], tail: Tail) -> str:
    """Return the name of the one array that can be meant."""
    squeezed = {key: _squeezed(shape, tail) for key, shape in shapes.items()}
    fitting = [key for key, shape in squeezed.items() if _fits(shape, tail)]
    problem = f"holds {len(fitting)} arrays of shape {_wanted(tail)}"
    if len(fitting) == 1:
        own = squeezed[fitting[0]]
        larger = (each for each in squeezed.values() if math.prod(each) > math.prod(own))
        # A camera's matrix has the shape of a map, and a stack of maps beside it has not.
        if all(len(each) < 3 or (own[0], own[1]) in pairwise(each) for each in larger):
            return fitting[0]
        problem = f"holds larger images than {fitting[0]}, its one array of shape {_wanted(tail)}"
    listing = ", ".join(f"{key} {shape}" for key, shape in shapes.items())
    raise InputError(
        f"{problem}, so name the array to read with {option('array', 'NAME')}. "
        f"It has: {listing or 'nothing'}"
    )


def _load(stream: IO[bytes], tail: Tail) -> Numbers:
    stored, _, dtype = _header(stream)
    check_layout(shape := _squeezed(stored, tail), dtype, tail)
    stream.seek(0)
    return npy.read_array(stream, allow_pickle=False).reshape(shape)


def _squeezed(shape: tuple[int, ...], tail: Tail) -> tuple[int, ...]:
    """Networks save an image as a batch of one, and a map with an axis for its one channel."""
    if not tail and len(shape) > 2 and shape[-1] == 1:
        shape = shape[:-1]
    while len(shape) > 2 + len(tail) and shape[0] == 1:
        shape = shape[1:]
    return shape


def _header(stream: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    """Return the shape, whether the order is Fortran's, and the type."""
    major, _ = npy.read_magic(stream)
    read = npy.read_array_header_1_0 if major == 1 else npy.read_array_header_2_0
    return read(stream)


def _fits(shape: tuple[int, ...], tail: Tail) -> bool:
    return len(shape) >= 2 and shape[2:] == tail


def _wanted(tail: Tail) -> str:
    return f"({', '.join(['rows', 'columns', *map(str, tail)])})"
