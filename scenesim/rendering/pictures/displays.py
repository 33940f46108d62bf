"""Stereo pairs and flow fields as single pictures."""

import math

import numpy as np
from numpy.typing import ArrayLike

from scenesim.errors import InputError
from scenesim.geometry.arrays import Bytes, as_number

LUMA = np.array([0.299, 0.587, 0.114], np.float32)  # ITU-R BT.601
# The wheel of Baker et al. (2011): red, yellow, green, cyan, blue, magenta, red, at these steps.
WHEEL_STEPS = np.cumsum([0, 15, 6, 4, 11, 13, 6])
WHEEL_COLORS = np.array([(1, 1, 0, 0, 0, 1, 1), (0, 1, 1, 1, 0, 0, 0), (0, 0, 0, 1, 1, 1, 0)])
BEYOND = 0.75  # the brightness of flow that is faster than the wheel's rim


def side_by_side(left: ArrayLike, right: ArrayLike) -> Bytes:
    """Join two eyes' pictures for parallel viewing. Swap them for crossed viewing."""
    return np.hstack(_as_pair(left, right))


def anaglyph(left: ArrayLike, right: ArrayLike) -> Bytes:
    """Return the left eye's luma in red and the right eye's in cyan."""
    red, cyan = (np.rint(picture @ LUMA).astype(np.uint8) for picture in _as_pair(left, right))
    return np.stack([red, cyan, cyan], axis=-1)


def flow_colors(flow: ArrayLike, max_speed: float | None = None) -> Bytes:
    """Show flow, shape (rows, columns, 2), in the Middlebury colour wheel, as uint8 RGB.

    Rightward is red, downward yellow, leftward cyan and upward violet. White is still, and colours
    are full at `max_speed`, by default the greatest speed there is: give it to compare frames.
    Faster flow is dimmed, and unknown flow is black.
    """
    field = np.asarray(flow, np.float32)
    if field.ndim != 3 or field.shape[2] != 2:
        raise InputError(f"flow must have shape (rows, columns, 2), got {field.shape}")
    if max_speed is not None and not 0 < as_number(max_speed, "max_speed") < math.inf:
        raise InputError(f"max_speed must be positive and finite, got {max_speed!r}")
    known = np.isfinite(field[..., 0]) & np.isfinite(field[..., 1])
    u, v = (np.where(known, field[..., axis], 0) for axis in (0, 1))
    speed = np.hypot(u, v)
    speed /= max_speed or speed.max(initial=0) or 1
    steps = np.arctan2(v, u) / (2 * math.pi) % 1 * (WHEEL_STEPS[-1] - 1)
    picture = np.empty((*known.shape, 3), np.uint8)
    for channel, colors in enumerate(WHEEL_COLORS):
        hue = np.interp(steps, WHEEL_STEPS, colors)
        picture[..., channel] = (
            np.where(speed > 1, BEYOND * hue, 1 - speed * (1 - hue)) * 255 * known
        )
    return picture


def _as_pair(left: ArrayLike, right: ArrayLike) -> tuple[Bytes, Bytes]:
    a, b = np.asarray(left), np.asarray(right)
    if a.shape != b.shape or a.shape[2:] != (3,) or not a.dtype == b.dtype == np.uint8:
        raise InputError(
            "left and right must be uint8 pictures of one shape (rows, columns, 3), "
            f"got {a.dtype} {a.shape} and {b.dtype} {b.shape}"
        )
    return a, b
