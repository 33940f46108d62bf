"""The classes that binning sorts pixels into, by name."""

from typing import NamedTuple

from scenesim.geometry.arrays import Ints


class ByClass(NamedTuple):
    """Counts of pixels. Only `in_bins` keeps the axis of the classes."""

    nearer: Ints  # below the first edge
    in_bins: Ints
    beyond: Ints  # finite, from the last edge on
    escaped: Ints  # inf
    unknown: Ints  # NaN

    @classmethod
    def of(cls, counts: Ints) -> "ByClass":
        return cls(counts[0], counts[1:-3], counts[-3], counts[-2], counts[-1])

    @property
    def known(self) -> int:
        return int(self.nearer + self.in_bins.sum() + self.beyond + self.escaped)
