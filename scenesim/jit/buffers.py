"""Recycled memory for images. The page faults of a fresh megapixel cost more than drawing it."""

import math
import weakref
from collections import deque
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

SMALLEST, LARGEST = 1 << 17, 1 << 24  # bytes; the allocator reuses less, and more is not hoarded
CACHE_LINE = 64  # bytes
_spare: deque[NDArray[np.uint8]] = deque(maxlen=16)


def empty(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """Like `np.empty`. The memory comes back here once the array and all its views are gone."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if not SMALLEST <= size <= LARGEST:
        return np.empty(shape, dtype)
    memory = _take(size)
    # Through a memoryview, so that views of the array keep it alive, and not just its memory.
    array = np.frombuffer(memory.data, dtype)
    weakref.finalize(array, _spare.append, memory)
    return array.reshape(shape)


def zeros(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    array = empty(shape, dtype)
    array.fill(0)
    return array


def aligned(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """Like `np.empty`, but starting on a cache line, so that fewer vectors straddle two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.empty(size + CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % CACHE_LINE
    return memory[start : start + size].view(dtype).reshape(shape)


def _take(size: int) -> NDArray[np.uint8]:
    for _ in range(len(_spare)):
        try:
            memory = _spare.pop()
        except IndexError:  # another thread took the last
            break
        if memory.size == size:
            return memory
        _spare.appendleft(memory)
    return aligned((size,), np.uint8)
