"""An algorithm's answer for one scene, checked before it is scored."""

from typing import Any

import numpy as np

from scenesim.errors import InputError
from scenesim.geometry.arrays import Floats32

# Factors that fixed-point formats, a resized picture or the other direction leave behind.
SLIPS = np.array([-1, 16, 64, 128, 256, 1 / 16, 1 / 64, 1 / 256])
SAMPLE, LEAST_SAMPLE = 2000, 20  # pixels
OPENCV_NO_MATCH = -1  # pixels of disparity
CLOSE = 0.1  # of an answer to a multiple of the truth


def check_answer(answer: Any, truth: Floats32, divisor: float | None) -> Floats32:
    """Return it in pixels. A `divisor` settles its scale, which is otherwise questioned."""
    values = np.asarray(answer)
    if values.dtype.kind not in "fiu":
        given = f"one of {values.dtype}" if values.ndim else type(answer).__name__
        raise InputError(f"must be an array of numbers, got {given}")
    if values.shape != truth.shape:
        raise InputError(f"has the shape {values.shape}, but the pictures need {truth.shape}")
    is_whole = values.dtype.kind != "f"
    if np.ma.is_masked(answer):
        values = np.where(answer.mask, np.nan, values)
    if divisor is not None:
        values = values / np.float32(divisor)
    elif is_whole and (np.abs(values) > 0).any():
        raise InputError(
            "holds whole numbers, and does not say how many make a pixel: give the divisor, "
            "which is 16 for OpenCV's matchers"
        )
    elif factor := _wrong_scale(values, truth):
        raise InputError(
            f"is about {factor:.3g} times the truth, so it seems to have the wrong scale or sign. "
            "Correct it, or give that divisor; a divisor of 1 scores it as it is"
        )
    if truth.ndim == 2 and not (truth < 0).any():
        values = np.where(values == OPENCV_NO_MATCH, np.nan, values)
    return np.asarray(values, np.float32)


def _wrong_scale(answer: Floats32, truth: Floats32) -> float | None:
    """Return the factor, if most of the answer is one multiple of the truth that is far from 1."""
    pixels = truth.shape[0] * truth.shape[1]
    step = max(1, pixels // SAMPLE) | 1
    given, true = (own.reshape(pixels, -1)[::step].astype(float) for own in (answer, truth))
    usable = np.isfinite(given + true).all(axis=1) & true.any(axis=1)
    if usable.sum() < LEAST_SAMPLE:
        return None
    given, true = given[usable], true[usable]
    lengths = np.linalg.norm(true, axis=1)
    factor = float(np.median((given * true).sum(axis=1) / lengths**2))
    misfit = np.linalg.norm(given - factor * true, axis=1)
    if 2 / 3 < factor < 3 / 2 or np.mean(misfit < CLOSE * abs(factor) * lengths) < 0.5:
        return None
    # Where the truth hardly varies, a constant error looks like a factor too.
    offsets = given - true
    offset_misfit = np.linalg.norm(offsets - np.median(offsets, axis=0), axis=1)
    is_proportional = np.median(offset_misfit) > 3 * np.median(misfit) + 1e-3 * np.median(lengths)
    is_known = np.isclose(factor, SLIPS, rtol=0.02, atol=0).any()
    return factor if is_proportional or is_known else None
