"""Histograms of single pixels, of neighbours, and of what another eye sees.

n bins give n + 4 classes: 0 is below the first edge; i is edges[i - 1] <= value < edges[i]; and
the last three are beyond (finite, from the last edge on), escaped (inf) and unknown (NaN).
"""

import reprlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from scenesim.counting import histogram_kernels
from scenesim.counting.classes import ByClass
from scenesim.counting.histogram_kernels import Classes
from scenesim.counting.images import WHOLE, Part, as_depth, as_mask, box_limits
from scenesim.errors import InputError
from scenesim.geometry.arrays import Bools, Bytes, Floats32, Ints, for_kernels
from scenesim.jit import buffers

MAX_EDGES, MAX_FLAGS = 4097, 3


@dataclass(frozen=True, eq=False)
class Binned:
    """An image sorted into classes, which any number of histograms can then share.

    `binned` makes one. The classes, and `within`, are as for `depth_histogram`.
    """

    classes: Classes
    """Each pixel's class, shape (rows, columns). The integers may be as short as one byte."""
    size: int
    """The number of classes, which is that of the bins and 4 more."""

    def counts(self, within: Part = WHOLE, flags: Sequence[ArrayLike] = ()) -> Ints:
        """Count the pixels in each class. Each of up to 3 boolean `flags` adds an axis of 2."""
        return np.asarray(counts_of_each([self], within, flags)[0])

    def for_other_eye(
        self, hidden: Bools, undecided: Bools | None, outside: Bools | None, within: Part
    ) -> list[ByClass]:
        """Count by class all pixels, the decided ones, the hidden among those, and those outside.

        The boolean images say where the other eye does not see the point, where that is not known,
        and where the point falls outside its image. None means nowhere.
        """
        flags = [hidden, outside, undecided]
        counts = self.counts(within, [flag for flag in flags if flag is not None])
        parts = _parts_for_other_eye(outside is not None, undecided is not None)
        return list(map(ByClass.of, parts @ counts.reshape(self.size, -1).T))

    def pairs(
        self, step: tuple[int, int], ids: ArrayLike | None = None, within: Part = WHOLE
    ) -> Ints:
        """Count pairs of pixels `step` = (columns, rows) apart whose first pixel is `within`.

        The result is indexed [first pixel's class, second pixel's class, 1 if their ids differ].
        """
        return np.asarray(pairs_of_each([self], step, ids, within)[0])

    def _flat_box(self, within: Part, step: tuple[int, int]) -> tuple[int, int, int, int]:
        """As kernels take it, the box of the pixels from which a step stays in the image."""
        height, width = self.classes.shape
        top, bottom, left, right = box_limits(within, (height, width))
        rows, columns = min(bottom, height - step[1]) - top, min(right, width - step[0]) - left
        return top * width + left, int(rows), int(columns), max(width, 1)

    def _flat_mask(self, within: Part) -> Bytes | None:
        mask = as_mask(within, self.classes.shape)
        return None if mask is None else _flat(mask.view(np.uint8))

    def _matching(self, image: ArrayLike, dtype: type, name: str) -> np.ndarray:
        array = for_kernels(image, dtype)
        if array.shape != self.classes.shape:
            raise InputError(f"{name} must have shape {self.classes.shape}, got {array.shape}")
        return array


def counts_of_each(
    binnings: Sequence[Binned], within: Part, flags: Sequence[ArrayLike] = ()
) -> Ints:
    """Stack `Binned.counts` of one image under several sets of as many edges, in one pass."""
    if len(flags) > MAX_FLAGS:
        raise InputError(f"flags holds at most {MAX_FLAGS} images, got {len(flags)}")
    first = binnings[0]
    counts = np.zeros((len(binnings), first.size << len(flags)), np.int64)
    marks = tuple(_flat(first._matching(each, np.bool_, "flags").view(np.uint8)) for each in flags)
    images, box = tuple(_flat(each.classes) for each in binnings), first._flat_box(within, (0, 0))
    histogram_kernels.count_flagged(images, marks or None, first._flat_mask(within), box, counts)
    return counts.reshape(len(binnings), -1, *[2] * len(flags))


def pairs_of_each(
    binnings: Sequence[Binned], step: tuple[int, int], ids: ArrayLike | None, within: Part
) -> Ints:
    """Stack `Binned.pairs` of one image under several sets of as many edges, in one pass."""
    if not _is_step(step):
        raise InputError(f"step must be two whole numbers, neither negative, got {step!r}")
    if ids is not None and (ids := np.asarray(ids)).dtype.kind == "f" and (ids % 1).any():
        raise InputError("ids must be whole numbers, such as view.ids")
    first = binnings[0]
    counts = np.zeros((len(binnings), first.size, first.size, 2), np.int64)
    box, apart = first._flat_box(within, step), int(step[0] + step[1] * first.classes.shape[1])
    objects = None if ids is None else _flat(first._matching(ids, np.int32, "ids"), apart)
    images = tuple(_flat(each.classes) for each in binnings)
    histogram_kernels.count_pairs(images, objects, apart, first._flat_mask(within), box, counts)
    return counts


@cache
def _parts_for_other_eye(has_outside: bool, has_undecided: bool) -> Ints:
    """For each result of `Binned.for_other_eye`, 1 for the combinations of flags that it counts."""
    hidden, outside, undecided = np.indices((2, 1 + has_outside, 1 + has_undecided)).reshape(3, -1)
    return np.array([np.ones_like(hidden), 1 - undecided, hidden * (1 - undecided), outside])


def _is_step(step: Any) -> bool:
    try:
        return len(step) == 2 and all(part >= 0 and part % 1 == 0 for part in step)
    except TypeError:
        return False


def _flat(image: np.ndarray, step: int = 1) -> np.ndarray:
    """Kernels compare 64 pixels at a time with those a step further on, so there must be some."""
    flat = image.ravel()
    return flat if len(flat) >= step + 64 else np.pad(flat, (0, 65))


def binned(values: ArrayLike, edges: ArrayLike) -> Binned:
    """Sort an image of any quantity into the classes of `depth_histogram`, as a `Binned`.

    `edges` are up to 4,097 ascending numbers. Values and edges are compared as float32.
    """
    image = as_depth(values)
    try:
        bounds = np.asarray(edges, np.float32).reshape(len(edges))  # type: ignore[arg-type]
    except (TypeError, ValueError):
        raise InputError(f"edges must be a list of numbers, got {reprlib.repr(edges)}") from None
    size = len(bounds) + 3
    classes = buffers.empty(image.shape, np.uint8 if size < 256 else np.uint16)
    histogram_kernels.classify(image.ravel(), *_ruler(bounds.tobytes()), classes.ravel())
    return Binned(classes, size)


@lru_cache(maxsize=256)
def _ruler(packed_edges: bytes) -> tuple[Floats32, Floats32]:
    """Return the edges with inf after them, and the straight line that best numbers them."""
    edges = np.frombuffer(packed_edges, np.float32)
    if not 1 <= len(edges) <= MAX_EDGES or np.isnan(edges).any() or (edges[1:] <= edges[:-1]).any():
        raise InputError(f"edges must be 1 to {MAX_EDGES} ascending numbers, got {edges}")
    rulers = [(1.0, False, 0.0, 0.0)]  # which leaves every pixel in doubt
    for invert in (False, True) if len(edges) > 1 and np.isfinite(edges).all() else ():
        if not invert or edges[0] > 0:
            marks = edges.astype(np.float64) ** (-1 if invert else 1)
            scale = (len(edges) - 1) / (marks[-1] - marks[0])
            offset = 1 - scale * marks[0]
            misfit = np.abs(marks * scale + offset - np.arange(1, len(edges) + 1)).max()
            rulers.append((misfit + 5e-7 * (abs(offset) + len(edges)), invert, scale, offset))
    doubt, invert, scale, offset = min(rulers)
    return np.append(edges, np.float32(np.inf)), np.array(
        [invert, scale, offset, doubt], np.float32
    )


def depth_histogram(depth: ArrayLike, edges: ArrayLike, *, within: Part = WHOLE) -> Ints:
    """Return the number of pixels in each class of depth, shape (bins + 4,).

    Class 0 is nearer than the first of the ascending `edges`, and class i runs from edge i - 1 up
    to edge i. The last three classes are beyond the last edge, escaped (inf) and unknown (NaN).
    `within` is a pair of slices, or a boolean image.
    """
    return binned(depth, edges).counts(within)


def neighbor_histogram(
    depth: ArrayLike,
    edges: ArrayLike,
    *,
    step: tuple[int, int] = (1, 0),
    ids: ArrayLike | None = None,
    within: Part = WHOLE,
) -> Ints:
    """Return the joint histogram of pairs of pixels, shape (bins + 4, bins + 4, 2).

    The second pixel lies `step` = (columns, rows) to the right of the first and below it. The axes
    are their classes, as for `depth_histogram`, and 1 where their `ids` differ. Without `ids`, all
    pairs count at 0. Only the first pixel has to be `within`.
    """
    return binned(depth, edges).pairs(step, ids, within)


def binocular_counts(
    depth: ArrayLike, hidden: ArrayLike, edges: ArrayLike, *, within: Part = WHOLE
) -> tuple[Ints, Ints]:
    """Return the pixels that this eye sees, and those that both see, each of shape (bins + 4,).

    `hidden` is true where the other eye does not see the point, as `occluded` gives it. The
    classes, and `within`, are as for `depth_histogram`.
    """
    counts = binned(depth, edges).counts(within, [hidden])
    return counts.sum(axis=1), counts[:, 0]
