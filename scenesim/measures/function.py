"""Users' own measures: plain Python functions."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from itertools import zip_longest
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field, field_validator

from scenesim.errors import InputError
from scenesim.geometry.arrays import Floats
from scenesim.measures.base import Measure
from scenesim.measures.estimate import Axis, Counts, Estimate, Plot, Variable, where_known
from scenesim.settings import Number, Settings
from scenesim.trials.setup import Setup
from scenesim.trials.trial import Trial

NAME = r"[^\W\d_]\w*"
DIMENSIONS = ("scene", "condition")
COLUMNS = ("mean", "sem", "theory", "theory_accuracy", "contributing_scenes", "minus")


class ResultAxis(Settings):
    """What the items of a one-dimensional result stand for, in the results, the table and the
    figure.
    """

    name: str
    """The name of the column: a letter, then letters, digits or `_`."""
    values: Annotated[tuple[Number, ...] | tuple[str, ...], Field(min_length=1)]
    """A number or a name for each item."""
    units: str = ""
    """The values' unit, for the figure's label."""
    of: tuple[str, ...] | None = None
    """The results that the axis is for. By default it is for every one-dimensional result."""

    @field_validator("name")
    @classmethod
    def _suits_a_column(cls, name: str) -> str:
        if not re.fullmatch(NAME, name):
            raise ValueError(f"must be a letter, then letters, digits or _, got {name!r}")
        if name in (*DIMENSIONS, *COLUMNS) or name.endswith(("_lo", "_hi")):
            raise ValueError(f"cannot be {name!r}, which means something else in the tables")
        return name

    def is_for(self, result: str, shape: tuple[int, ...]) -> bool:
        return result in self.of if self.of else len(shape) == 1

    def check(self, shapes: dict[str, tuple[int, ...]]) -> None:
        if self.name in shapes:
            raise InputError(f"the axis {self.name!r} has the name of a result: rename one")
        if missing := set(self.of or ()) - shapes.keys():
            raise InputError(f"axis.of names {missing.pop()!r}, which the function did not return")
        own = {key: shape for key, shape in shapes.items() if self.is_for(key, shape)}
        if not own:
            raise InputError(f"the axis {self.name!r} needs a result that is a list of numbers")
        for key, shape in own.items():
            if shape != (len(self.values),):
                raise InputError(
                    f"the axis {self.name!r} has {len(self.values)} values, but the result {key!r} "
                    f"has the shape {shape}. axis.of can list the results that it is for"
                )

    @property
    def label(self) -> str:
        return self.name.replace("_", " ") + (f" ({self.units})" if self.units else "")


class FunctionMeasure(Measure):
    """A measure of your own, given in Python: see docs/extending.md.

    Each result is stored for each scene, and is averaged over the scenes in which it is not NaN or
    masked. Its table is named `MEASURE_RESULT`. Two tables that would share a name both become
    `MEASURE.RESULT`.
    """

    kind: Literal["function"] = "function"
    function: Callable[..., Any] | str
    """It is called as `function(trial, **options)`, and returns a number, an array or a dict of
    them, of the same shapes in every scene. A stored study knows only its name.
    """
    options: dict[str, Any] = {}
    """Keyword arguments, which conditions and sweeps can vary. They reach the function as they are:
    `"none"` removes nothing here.
    """
    ratios: dict[str, tuple[str, str]] = {}
    """Further tables, each given by the names of two results whose sums over scenes are divided.
    Use this for a conditional probability, since the mean of each scene's own ratio would be
    biased. The second result has the shape of the first, or only its leading axes.
    """
    axis: ResultAxis | None = None
    """What the items of an array stand for. By default they are numbered."""

    @property
    def runs_users_code(self) -> bool:
        return True

    def count(self, trial: Trial) -> Counts:
        if isinstance(self.function, str):
            raise InputError(
                f"a measure is the Python function {self.function}, which a study file cannot "
                "hold: run this study from the script that defines it"
            )
        result = self.function(trial, **self.options)
        values = dict(result) if isinstance(result, Mapping) else {"value": result}
        if not values:
            raise InputError("a measure must return numbers, but it returned an empty dict")
        for key in [*values, *self.ratios]:
            if not re.fullmatch(NAME, str(key)) or key in DIMENSIONS:
                raise InputError(f"{key!r} cannot name a result: use letters, digits and _")
        counts = {key: _as_numbers(key, value) for key, value in values.items()}
        shapes = {key: array.shape for key, array in counts.items()}
        self._check_ratios(shapes)
        if self.axis:
            self.axis.check(shapes)
        return counts

    def _check_ratios(self, shapes: dict[str, tuple[int, ...]]) -> None:
        for name, (above, below) in self.ratios.items():
            if missing := {above, below} - shapes.keys():
                problem = f"ratios name {missing.pop()!r}, which the function did not return"
                raise InputError(problem)
            pairs = zip_longest(shapes[above], shapes[below])
            if any(divisor not in (None, 1, length) or length is None for length, divisor in pairs):
                raise InputError(
                    f"the ratio {name!r} cannot divide {above!r}, of shape {shapes[above]}, by "
                    f"{below!r}, of shape {shapes[below]}"
                )

    def variables(self, counts: Counts) -> dict[str, Variable]:
        variables = {}
        for key, value in counts.items():
            dims = tuple(f"{key}_axis{axis}" for axis in range(value.ndim))
            if self.axis and self.axis.is_for(key, value.shape):
                dims = (self.axis.name,)
            variables[key] = Variable(dims, "", key)
        return variables

    def axes(self, setup: Setup) -> dict[str, Axis]:
        axis = self.axis
        return {axis.name: Axis(axis.name, axis.values, axis.units)} if axis else {}

    def estimates(self, setup: Setup, shapes: dict[str, tuple[int, ...]]) -> list[Estimate]:
        pairs: dict[str, tuple[str, str | None]] = {key: (key, None) for key in shapes}
        estimates = []
        for name, pair in (pairs | self.ratios).items():
            shape = shapes[pair[0]]
            columns = ["index"] if len(shape) == 1 else [f"index{k}" for k in range(len(shape))]
            cells: dict[str, ArrayLike] = dict(zip(columns, np.indices(shape), strict=True))
            table = "" if name == "value" else name
            plot = Plot(
                x="index" if shape else None,
                x_label="index" if shape else "",
                y_label=table.replace("_", " "),
            )
            if self.axis and self.axis.is_for(pair[0], shape):
                cells = {self.axis.name: self.axis.values}
                plot = replace(plot, x=self.axis.name, x_label=self.axis.label)
            estimates.append(
                Estimate(table, "", cells, partial(_ratio, *pair), plot if len(shape) < 2 else None)
            )
        return estimates


def _as_numbers(key: str, value: Any) -> Floats:
    """Return one result as an array, with NaN where it is masked."""
    try:
        array = np.asarray(value) if np.isscalar(value) else np.ma.asarray(value)  # for speed
    except ValueError:
        raise InputError(f"a measure's {key} has rows of different lengths") from None
    if array.dtype.kind not in "biuf" or not array.size:
        raise InputError(f"a measure must return numbers, but its {key} is {value!r}")
    numbers = np.array(np.ma.filled(array.astype(np.float64), np.nan))
    if np.isinf(numbers).any():
        raise InputError(f"a measure's {key} is infinite, as the depth of a ray that escapes is")
    return numbers


def _ratio(above: str, below: str | None, counts: Counts) -> tuple[ArrayLike, ArrayLike]:
    if below is None:
        return where_known(counts[above])
    extra = counts[above].ndim - counts[below].ndim
    y, x = counts[above], counts[below].reshape(counts[below].shape + (1,) * extra)
    return np.where(np.isnan(y + x), 0, y), np.where(np.isnan(y + x), 0, x)
