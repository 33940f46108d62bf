"""What all measures share: depth images, and the parts of them that are measured."""

import reprlib

import numpy as np
from numpy.typing import ArrayLike

from scenesim.errors import InputError
from scenesim.geometry.arrays import Bools, Floats32, for_kernels

Box = tuple[slice, slice]  # rows and columns, as in image[box]
Part = Box | Bools  # or an image that is true on the pixels; either way, image[part]
WHOLE: Box = (slice(None), slice(None))


def as_depth(depth: ArrayLike, shape: tuple[int, int] | None = None) -> Floats32:
    """Return a depth image as contiguous float32, of the camera's `shape` if that is given."""
    try:
        image = for_kernels(depth, np.float32)
    except (TypeError, ValueError):
        kind = type(depth).__name__
        raise InputError(f"depth must be an array, such as view.depth, got {kind}") from None
    if image.ndim != 2 or image.shape != (shape or image.shape):
        raise InputError(f"depth must have shape {shape or '(rows, columns)'}, got {image.shape}")
    return image


def as_mask(part: Part, shape: tuple[int, ...]) -> Bools | None:
    """Return a part's boolean image, or None if it is a box."""
    if not isinstance(part, np.ndarray):
        return None
    if part.dtype != np.bool_ or part.shape != shape:
        raise InputError(
            f"within must be a box, or booleans of shape {shape}, got {part.dtype} of {part.shape}"
        )
    return np.ascontiguousarray(part)


def box_around(part: Part, shape: tuple[int, ...], margin: int = 0) -> Box:
    """Return a box as it is, or the least that holds a mask's pixels, with a margin."""
    if isinstance(part, np.ndarray):
        as_mask(part, shape)
        rows, columns = (np.flatnonzero(part.any(axis=axis)) for axis in (1, 0))
        if not len(rows):
            return np.s_[: 2 * margin, : 2 * margin]
        top, left = max(rows[0] - margin, 0), max(columns[0] - margin, 0)
        return np.s_[top : rows[-1] + 1 + margin, left : columns[-1] + 1 + margin]
    return part


def box_limits(part: Part, shape: tuple[int, ...]) -> tuple[int, int, int, int]:
    """Return the top, bottom, left and right of a part, the second of each being outside it."""
    if part is WHOLE:
        return 0, shape[0], 0, shape[1]
    match box_around(part, shape):
        case slice(step=None | 1) as rows, slice(step=None | 1) as columns:
            (top, bottom, _), (left, right, _) = rows.indices(shape[0]), columns.indices(shape[1])
        case _:
            raise InputError(
                "within must be two slices without steps, as in np.s_[:100, 50:], or an array of "
                f"booleans, got {reprlib.repr(part)}"
            )
    return top, max(top, bottom), left, max(left, right)
