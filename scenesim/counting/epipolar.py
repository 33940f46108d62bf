"""Monocular zones along epipolar lines, which are the rows of these images."""

from typing import NamedTuple

import numpy as np

from scenesim.geometry.arrays import Bools, Floats, Ints


class Zones(NamedTuple):
    """The runs of monocular samples that end within the image, each named by its last sample."""

    rows: Ints
    columns: Ints
    widths: Floats  # too small for a run that the left border cuts
    weights: Floats  # how many zones each stands for


def monocular_zones(hidden: Bools, bounds: Floats) -> Zones:
    """`bounds` (rows, columns + 1) are the angles at which the samples start and stop.

    A zone may slip between two samples, and so may the gap between two zones. To first order, that
    happens half as often as one of them covers a single sample, which gives the weights.
    """
    changes = np.flatnonzero(np.diff(hidden, axis=1, prepend=False, append=False))
    starts, stops = changes[::2], changes[1::2]
    rows, after = np.divmod(stops, bounds.shape[1])
    widths = bounds.take(stops) - bounds.take(starts)
    gaps = np.append(starts[1:], -1)[: len(stops)] - stops
    weights = 1 + 0.5 * (stops - starts == 1) + 0.5 * (gaps == 1)
    ends = after < hidden.shape[1]
    return Zones(rows[ends], after[ends] - 1, widths[ends], weights[ends])


def wider_zones(
    zones: Zones, bounds: Floats, inside: Bools, widths: Floats, pitch: float
) -> tuple[Floats, Floats]:
    """Count the zones that end `inside` and are wider than each of ascending `widths`.

    A zone must end far enough from the left border for its width to be told, so that the border
    adds no bias. Also return the length of line inside that is too near to it. A zone's width is
    spread over one sample, so that no bias comes from counting whole ones.
    """
    own = inside[zones.rows, zones.columns]
    rows, columns, found = zones.rows[own], zones.columns[own], zones.widths[own]
    ends = bounds[rows, columns + 1]
    shares = np.clip((found - widths[:, None]) / (ends - bounds[rows, columns]) + 0.5, 0, 1)
    needed = widths + pitch
    counts = (shares * (ends - bounds[rows, 0] >= needed[:, None])).sum(axis=1)
    most = max(row.searchsorted(row[0] + needed[-1]) for row in bounds)
    near = bounds[:, : most + 1]
    classes = np.searchsorted(needed, near[:, 1:] - near[:, :1], side="right")
    lengths = np.diff(near, axis=1) * inside[:, :most]
    return counts, np.bincount(classes.ravel(), lengths.ravel(), len(widths) + 1).cumsum()[:-1]
