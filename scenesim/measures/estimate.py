"""How a measure tells the rest of the program what to store, pool, test and draw."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from scenesim.geometry.arrays import Floats, Ints
from scenesim.theory.medium import Prediction

Counts = Mapping[str, NDArray[Any]]  # a measure's variables, for one scene or stacked by scene
Average = Callable[[Callable[[Counts], Floats]], Floats]  # over the scenes, of a function of them
UNKNOWN = Prediction(np.array(np.nan), np.array(np.nan))  # for a cell that has no formula


class Variable(NamedTuple):
    """An array that is stored for each scene."""

    dims: tuple[str, ...]
    units: str
    meaning: str


class Axis(NamedTuple):
    """Labels along one dimension of the variables."""

    dim: str
    values: ArrayLike
    units: str = ""


@dataclass(frozen=True)
class Plot:
    """The kind of figure that suits a table. Names are its columns; `z` also finds `z_lo`, `z_hi`.

    A curve without `x` runs along a sweep, or across the conditions. Panels share their scales,
    but without a `y_label` each value of `panels` names a quantity with a scale of its own.
    """

    kind: Literal["curve", "joint", "polar", "psychometric"] = "curve"
    x: str | None = None
    x_label: str = ""
    y: str | None = None  # the second axis of a joint or polar plot
    y_label: str = ""
    series: str | None = None  # one curve for each value
    panels: str | None = None  # one panel for each value
    x_labels: Mapping[str, str] = field(default_factory=dict)  # by panel, where their x differs
    # By column, what the figure says in place of each cryptic value.
    words: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    is_log: bool = False  # on both axes, which leaves out the empty cells


@dataclass(frozen=True, eq=False)
class Estimate:
    """A table whose cells are each a ratio: the sum over scenes of one count over another's.

    A plain mean has the denominator 1. Pooling counts, where averaging each scene's ratio would be
    biased, is what lets scenes that add nothing to a cell be handled like any other.
    """

    name: str
    title: str
    cells: dict[str, ArrayLike]  # coordinate columns, which broadcast to the shape of the cells
    ratio: Callable[[Counts], tuple[ArrayLike, ArrayLike]]  # both broadcast to (scenes, *shape)
    plot: Plot | None = None
    # Our best formula, for cells that are shares of their denominator. It may raise `NoTheory`.
    theory: Callable[[], Prediction] | None = None
    models: dict[str, Callable[[], Floats]] = field(default_factory=dict)  # other formulas
    tested: bool = True  # False if it restates other tables, or splits them by geometry
    # Cells with one number are tested as one. Neighbouring numbers are pooled when scenes are few.
    contrasts: Ints | None = None
    labels: dict[str, Any] = field(default_factory=dict)  # which part of a larger table it is
    note: str = ""
    remarks: dict[str, ArrayLike] = field(default_factory=dict)  # columns that are no coordinates
    is_bookkeeping: bool = False  # it accounts for what other tables leave out, and is no result

    @property
    def shape(self) -> tuple[int, ...]:
        return np.broadcast_shapes(*(np.shape(column) for column in self.cells.values()))


def where_known(values: Floats) -> tuple[ArrayLike, ArrayLike]:
    """Return the ratio that is the mean of the values that are not NaN."""
    return np.nan_to_num(values), np.isfinite(values)


def inner_bins(prediction: Prediction) -> Prediction:
    """Leave out the two classes that a formula gives beside the bins: nearer, and beyond."""
    return select(prediction, np.s_[1:-1])


def select(prediction: Prediction, index: Any) -> Prediction:
    return Prediction(prediction.value[index], prediction.accuracy[index])


def stack(predictions: list[Prediction], axis: int = 0) -> Prediction:
    values, accuracies = zip(*predictions, strict=True)
    return Prediction(np.stack(values, axis), np.stack(accuracies, axis))


def product(share: Prediction, chance: Prediction) -> Prediction:
    """Multiply a share by a chance within it, which may be undefined where the share is 0."""
    value = share.value * chance.value
    accuracy = share.accuracy * (chance.value + chance.accuracy) + share.value * chance.accuracy
    is_empty = share.value == 0
    return Prediction(np.where(is_empty, 0, value), np.where(is_empty, share.accuracy, accuracy))
