"""Array types, and the checks that turn users' input into them."""

import reprlib
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from scenesim.errors import InputError

Floats = NDArray[np.float64]
Floats32 = NDArray[np.float32]
Ints = NDArray[np.int64]
Ints32 = NDArray[np.int32]
Bools = NDArray[np.bool_]
Bytes = NDArray[np.uint8]


def as_floats(values: ArrayLike, shape: tuple[int, ...], name: str) -> Floats:
    """Return `values` as finite, C-ordered float64 of `shape`, in which -1 is any length.

    A lone item stands for a stack of one, or is repeated to a stack of known length.
    """
    try:
        array = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be numbers: {error}") from None
    given = array.shape
    if shape[0] == -1:
        shape = (len(array) if array.ndim == len(shape) else min(array.size, 1), *shape[1:])
    if given != shape:
        if given == shape[1:] or (array.size == 0 and shape[0] == 0):
            array = np.broadcast_to(array, shape) if array.size else np.zeros(shape)
        else:
            wanted = ", ".join(map(str, shape))
            raise InputError(f"{name} must have shape ({wanted}), got {given}")
    if np.count_nonzero(np.isfinite(array)) < array.size:
        raise InputError(f"{name} must be finite, got {array[~np.isfinite(array)][0]}")
    return array if array.flags.carray else array.copy()


def for_kernels(values: ArrayLike, dtype: DTypeLike) -> NDArray[Any]:
    """Return an array in the one layout for which kernels are compiled."""
    array = np.asarray(values, dtype)
    return array if array.flags.carray else array.copy()


def require_kind(value: object, kind: type, name: str) -> None:
    """Refuse an argument of another class, such as a view in the place of its camera."""
    if not isinstance(value, kind):
        raise InputError(f"{name} must be a {kind.__name__}, got {type(value).__name__}")


def as_number(value: object, name: str) -> float:
    """Return one number as a float. Its range, and whether it may be inf, is for the caller."""
    number = np.asarray(value)
    if number.ndim or number.dtype.kind not in "fiu":
        raise InputError(f"{name} must be a number, got {value!r}")
    return float(number)


def as_vector(values: ArrayLike, name: str, length: int = 3) -> Floats:
    """Return a private, finite copy of a vector."""
    if np.ndim(values) != 1:
        raise InputError(f"{name} must be {length} numbers, got {reprlib.repr(values)}")
    return as_floats(values, (length,), name).copy()


def unit(vectors: Floats, name: str) -> Floats:
    """Scale vectors along the last axis to length 1."""
    lengths: Floats = np.sqrt(np.einsum("...i,...i", vectors, vectors))[..., None]
    if not lengths.all():
        raise InputError(f"{name} must not be zero")
    return vectors / lengths


def assign(frozen: object, **values: Any) -> None:
    """Set the checked fields of a frozen value while it is being built."""
    vars(frozen).update(values)
