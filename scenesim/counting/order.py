"""The order of points in the two eyes, along epipolar lines: the rows of the right eye's images."""

import numpy as np

from scenesim.counting import order_kernels
from scenesim.counting.images import as_depth
from scenesim.geometry.arrays import Bools, Floats, Floats32, Ints, for_kernels
from scenesim.jit import buffers


class Order:
    """`slopes` has the right eye's x/z for each column."""

    def __init__(self, depth: Floats32, hidden: Bools, slopes: Floats, iod: float) -> None:
        assert hidden.shape == depth.shape == (len(depth), len(slopes))
        self._places = buffers.empty(depth.shape, np.float32)
        images = as_depth(depth), for_kernels(hidden, np.bool_)
        order_kernels.fill_places(*images, slopes.astype(np.float32), iod, self._places)
        self.is_binocular = ~np.isnan(self._places)
        self.has_changed_sides = buffers.zeros(depth.shape, np.bool_)  # with any other in its row
        order_kernels.mark_out_of_order(self._places, self.has_changed_sides)

    def count_pairs(self, inside: Bools, partners: Ints, stride: int) -> tuple[int, ...]:
        """Count the pairs that start `inside`, those that both eyes see, and the reversed ones.

        For every `stride`th column, `partners` has the column of the second point, or -1.
        """
        assert inside.shape == self._places.shape
        assert partners.shape == inside[:, ::stride].shape
        return order_kernels.count_pairs(self._places, inside, partners, stride)
