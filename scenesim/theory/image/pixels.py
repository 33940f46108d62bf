"""Averages over a window's pixels, from a few rays and the exact outlines of its planes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.polynomial.chebyshev import chebpts2, chebvander

from scenesim.theory.medium import Floats, Layer, Window
from scenesim.theory.silhouettes import Silhouettes

# The pixels with a x + b y + c <= 0. There is one such set for each entry of c.
HalfPlane = tuple[float, float, Floats]

# Depths are stored in single precision, so a plane this close to a threshold may fall either side.
ROUNDING = 1e-6
LEVEL = 1e-15  # a line with less slope than this has it from rounding, as in cos(90 degrees)


def _lagrange(nodes: Floats, at: Floats) -> Floats:
    degree = len(nodes) - 1
    return np.asarray(chebvander(at, degree) @ np.linalg.inv(chebvander(nodes, degree)))


class _Axis:
    """Polynomial interpolation, in visual angle, along the columns or the rows."""

    def __init__(self, pixels: Floats) -> None:
        angles = np.arctan(pixels)
        middle, half = (angles.max() + angles.min()) / 2, np.ptp(angles) / 2
        unit = chebpts2(5 if half < 0.2 else 9 if half < 0.9 else 13) if half else np.zeros(1)
        self.nodes = np.tan(middle + half * unit)
        self.basis = _lagrange(unit, (angles - middle) / (half or 1))  # (pixels, nodes)
        self.coarsen = np.zeros((len(unit), len(unit)))  # interpolates from every other node
        self.coarsen[:, ::2] = _lagrange(unit[::2], unit)


@dataclass(frozen=True, eq=False)
class Pixels:
    """A window, and the few rays that stand for its pixels.

    A set of pixels becomes weights (..., rays): with them, a sum over the rays gives the sum over
    the set of any smooth function of direction, divided by the number of pixels in the window.
    """

    window: Window

    @cached_property
    def _axes(self) -> tuple[_Axis, _Axis]:
        return _Axis(self.window.x), _Axis(self.window.y)

    @cached_property
    def rays(self) -> Floats:
        x, y = np.meshgrid(*(axis.nodes for axis in self._axes))
        return np.stack([x.ravel(), y.ravel(), np.ones(x.size)], axis=1)

    def part(self, columns: slice, rows: slice) -> Floats:
        """Weights that average over a block of the window."""
        x, y = self._axes
        return np.outer(y.basis[rows].mean(axis=0), x.basis[columns].mean(axis=0)).ravel()

    @cached_property
    def everywhere(self) -> Floats:
        return self.part(slice(None), slice(None))

    @cached_property
    def _coarsen(self) -> Floats:
        return np.asarray(np.kron(self._axes[1].coarsen, self._axes[0].coarsen), float)

    def sum(self, weights: Floats, values: Floats) -> Floats:
        """The weighted sum over rays, by a fine and a coarse rule on a new first axis.

        The difference between the two bounds the error of the first.
        """
        return np.stack([np.vecdot(rule, values) for rule in (weights, weights @ self._coarsen)])

    def see(self, layers: Sequence[Layer], turn: Floats | float = 0) -> list[Silhouettes]:
        """The layers as these rays meet them, with `turn` added to each ray."""
        return [Silhouettes(layer, self.rays + turn) for layer in layers if layer.density]

    @cached_property
    def plane_spans(self) -> Floats:
        """Each plane's least and greatest inverse depth in the window, (planes, 2)."""
        spans = [self._span(a, b) + c for a, b, c in self.window.planes]
        return np.array(spans).reshape(-1, 2)

    def _span(self, a: float, b: float) -> Floats:
        x, y = a * self.window.x, b * self.window.y
        return np.array([x.min() + y.min(), x.max() + y.max()])

    def planes_beyond(
        self, z: Floats, turn: Floats | None = None, ties: int = 1
    ) -> list[HalfPlane]:
        """Conditions for no plane to be nearer than z, on each pixel's ray with `turn` added.

        A plane that lies at z, to within rounding, counts as beyond it unless `ties` is -1.
        """
        x, y, _ = (0, 0, 0) if turn is None else turn
        inverse = 1 / np.maximum(z, 1e-30)
        return [
            (a, b, c + a * x + b * y - inverse - ties * ROUNDING * (inverse + np.hypot(a, b) / 10))
            for a, b, c in self.window.planes
        ]

    def within(self, conditions: Sequence[HalfPlane]) -> Floats:
        """Weights (..., rays) of the pixels that meet all conditions; their c broadcast."""
        shape = np.broadcast_shapes(*(c.shape for _, _, c in conditions))
        whole, possible = np.ones(shape, bool), np.ones(shape, bool)
        for a, b, c in conditions:
            least, most = self._span(a, b)
            whole &= most + c <= 0
            possible &= least + c <= 0
        weights = np.asarray(whole[..., None] * self.everywhere)
        if (cut := possible & ~whole).any():
            cuts = [(a, b, np.broadcast_to(c, shape)[cut]) for a, b, c in conditions]
            is_level = all(min(abs(a), abs(b)) <= LEVEL * max(abs(a), abs(b)) for a, b, _ in cuts)
            weights[cut] = self._in_blocks(cuts) if is_level else self._row_by_row(cuts)
        return weights

    def _in_blocks(self, conditions: Sequence[HalfPlane]) -> Floats:
        """Each condition chooses rows or else columns, as the ground's does, so sums factor."""
        x, y, count = self.window.x, self.window.y, len(conditions[0][2])
        in_columns, in_rows = np.ones((count, len(x)), bool), np.ones((count, len(y)), bool)
        for a, b, c in conditions:
            if abs(a) > abs(b):
                in_columns &= a * x <= -c[:, None]
            else:
                in_rows &= b * y <= -c[:, None]
        columns, rows = in_columns @ self._axes[0].basis, in_rows @ self._axes[1].basis
        return np.asarray((rows[..., None] * columns[:, None]).reshape(count, -1) / len(x) / len(y))

    def _row_by_row(self, conditions: Sequence[HalfPlane]) -> Floats:
        """The conditions leave one run of columns in each row, over which sums are tabulated."""
        x, y = self.window.x, self.window.y
        columns, rows = (axis.basis for axis in self._axes)
        first = np.zeros((len(conditions[0][2]), len(y)), np.intp)
        stop = np.full_like(first, len(x))
        for a, b, c in conditions:
            room = -(c[:, None] + b * y)
            if a >= 0:
                stop = np.minimum(stop, np.searchsorted(a * x, room, side="right"))
            else:
                first = np.maximum(first, np.searchsorted(-a * x, -room))
        before = np.pad(np.cumsum(columns, axis=0), ((1, 0), (0, 0)))
        runs = before.take(np.maximum(stop, first), axis=0) - before.take(first, axis=0)
        return np.asarray((rows.T @ runs).reshape(len(first), -1) / (len(x) * len(y)))

    def open_to(self, z: Floats, ties: int = 1) -> Floats:
        """Weights (*z.shape, rays) of the pixels in which no plane is nearer than z."""
        weights = self.within(self.planes_beyond(z, ties=ties))
        return np.broadcast_to(weights, (*z.shape, len(self.rays)))

    def borderline(self, z: Floats) -> Floats:
        """The share of pixels in which rounding decides whether a plane is nearer than z."""
        return np.asarray(np.abs((self.open_to(z) - self.open_to(z, -1)).sum(-1)))

    def depth_grid(self, layers: Sequence[Layer], edges: Floats, cells: int) -> Floats:
        """Depths from 0 to inf, edges included, that resolve the layers and the planes."""
        steps = np.linspace(0, 1, cells + 1)
        parts = [np.array([0, np.inf]), edges]
        finite = edges[np.isfinite(edges)]
        parts.append(np.linspace(finite[:-1], finite[1:], 4).ravel())
        for layer in layers:
            near, far = np.maximum(layer.depth, 0)
            parts.append(near + (far - near) * steps**2)  # dense clutter hides all but its front
            parts += [face + layer.reach * np.linspace(-1, 1, 9) for face in (near, far)]
        for least, most in self.plane_spans[self.plane_spans[:, 1] > 0]:
            ends = max(least, 0) * (1 - 4 * ROUNDING), most * (1 + 4 * ROUNDING)
            inverse = np.linspace(*ends, cells + 1)
            parts.append(1 / inverse[inverse > 0])
        return np.unique(np.maximum(np.concatenate(parts), 0))


def optical_depth(seen: Sequence[Silhouettes], pixels: Pixels, z: Floats) -> tuple[Floats, Floats]:
    """The optical depth of all layers together, (*z.shape, rays), and a bound on its error."""
    zero = np.zeros((*z.shape, len(pixels.rays)))
    return (
        sum((one.optical_depth(z) for one in seen), zero),
        sum((one.optical_depth_error(z) for one in seen), zero),
    )


def by_class(cells: Floats, grid: Floats, edges: Floats) -> Floats:
    """Add up values (..., len(grid) - 1) on the cells of a depth grid into the edges' classes."""
    classes = np.searchsorted(edges, grid[:-1], side="right")
    return np.asarray(cells @ (classes[:, None] == np.arange(len(edges) + 1)))


def centres(grid: Floats) -> Floats:
    """The middle of each cell of a depth grid. The last is inf."""
    return (grid[1:] + grid[:-1]) / 2
