"""Flow fields, of shape (rows, columns, 2): u to the right and v down, in pixels."""

import math
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from scenesim.errors import InputError
from scenesim.formats import arrays, images
from scenesim.formats.arrays import Numbers
from scenesim.formats.files import PathLike, option, reading, target
from scenesim.geometry.arrays import Bools

FLOW_SUFFIXES = (".flo", ".png", ".pfm", ".npy", ".npz")
FLO_LIMIT, FLO_UNKNOWN = 1e9, 1e10
KITTI_STEPS, KITTI_ZERO = 64, 2**15  # steps per pixel, and the step that means no motion


def read_flow(
    path: PathLike,
    *,
    array: str | None = None,
    divisor: float | None = None,
    invalid: float | None = None,
) -> Numbers:
    """Return a .flo, PNG, PFM, npy or npz file's flow, with NaN in both where it is unknown.

    `array` picks one from an npz that has several. `divisor` is the stored number for one pixel:
    a PNG's is KITTI's 64 unless told, and other whole numbers need it. `invalid` is a stored
    number that stands for unknown flow.
    """
    if divisor is not None and not 0 < divisor < math.inf:
        raise InputError(f"divisor must be positive, got {divisor!r}")
    with reading(path, "a flow field", FLOW_SUFFIXES) as file:
        stored, known = _read_stored(file, array)
        if invalid is not None:
            known &= _both(~arrays.holding(stored, [invalid]))
        flow = arrays.to_floats(stored)
        if file.suffix.lower() == ".png":
            flow, divisor = flow - KITTI_ZERO, divisor or KITTI_STEPS
        elif stored.dtype.kind != "f":
            _check_whole_numbers(stored[known], divisor)
        return _marked(flow / float(divisor or 1), known, np.nan)


def write_flo(path: PathLike, flow: ArrayLike) -> int:
    """Write Middlebury flow; return how many pixels pass 1e9, and so are stored as unknown."""
    given = arrays.as_image(flow, (2,), "flow")
    held = _both(np.abs(given) <= FLO_LIMIT)
    with np.errstate(over="ignore"):
        stored = _marked(given.astype("<f4", order="C"), held, FLO_UNKNOWN)
    with target(path, "a Middlebury flow file", [".flo"]).open("wb") as file:
        file.write(arrays.TAGGED_HEADER.pack(arrays.TAG, given.shape[1], given.shape[0]))
        file.write(stored.data)
    return _lost(given, held)


def write_kitti_flow(path: PathLike, flow: ArrayLike) -> int:
    """Write flow to the nearest 1/64 pixel; return how many pixels are out of range.

    Those, beyond -512 to 511.98 in u or v, are stored as invalid, as NaN and inf are.
    """
    given = arrays.as_image(flow, (2,), "flow")
    with np.errstate(over="ignore"):
        steps = np.rint(given * KITTI_STEPS) + KITTI_ZERO
    held = _both((steps >= 0) & (steps < 2**16))
    stored = np.empty((*held.shape, 3), np.uint16)
    for axis in range(2):
        stored[..., axis] = np.where(held, steps[..., axis], 0)
    stored[..., 2] = held
    images.write_png(path, stored)
    return _lost(given, held)


def _read_stored(file: Path, array: str | None) -> tuple[Numbers, Bools]:
    """Return the file's numbers, and the pixels that it gives as known."""
    stored: Numbers
    match file.suffix.lower():
        case ".flo":
            stored = arrays.read_tagged(file, (2,))
        case ".png":
            stored = images.read_png16(file, 3, "KITTI flow")
            if stored[..., 2].max() > 1:
                raise InputError("blue must be 1 for valid or 0; are the channels reversed?")
            return stored[..., :2], stored[..., 2] > 0
        case ".pfm":
            stored = arrays.read_pfm(file)
            if stored.ndim == 2 or stored[..., 2].any():
                raise InputError("flow in a PFM has three channels, as in SceneFlow: u, v and 0")
            stored = stored[..., :2]
        case _:
            stored = arrays.read_numpy(file, (2,), array)
    return stored, _both(np.abs(arrays.to_floats(stored)) <= FLO_LIMIT)


def _check_whole_numbers(known: Numbers, divisor: float | None) -> None:
    if divisor is None:
        raise InputError(
            "holds whole numbers, and does not say how many make a pixel: "
            f"give {option('divisor', 'N')}, which is 1 for whole pixels"
        )
    limits = np.iinfo(known.dtype)
    for limit in filter(None, (limits.min, limits.max)):
        if (known == limit).any():
            raise InputError(
                f"holds {limit}, the end of its type's range: if that stands for unknown flow, "
                f"give {option('invalid', str(limit))}"
            )


def _marked(flow: Numbers, known: Bools, mark: float) -> Numbers:
    """Mark the unknown pixels in place. A mask that NumPy has to broadcast is many times slower."""
    for axis in range(2):
        np.copyto(flow[..., axis], mark, where=~known)
    return flow


def _both(components: Bools) -> Bools:
    return components[..., 0] & components[..., 1]


def _lost(flow: Numbers, held: Bools) -> int:
    return int(np.count_nonzero(_both(np.isfinite(flow))) - np.count_nonzero(held))
