"""A scene: shapes in order, which fixes their ids."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import accumulate
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from scenesim.errors import InputError
from scenesim.geometry.arrays import Ints, assign
from scenesim.geometry.shapes import Shape

Shapes: TypeAlias = "Shape | Iterable[Shapes]"


@dataclass(frozen=True, eq=False, init=False)
class Scene:
    """Shapes whose objects are numbered from 0, in order. Lists and scenes within are flattened.

    Shapes keep the arrays that you give them, without copying, so do not change those afterwards.
    """

    shapes: tuple[Shape, ...]
    """Its shapes, in order."""
    first_ids: tuple[int, ...]  # each shape's first id, and then the number of ids

    def __init__(self, shapes: Shapes = ()) -> None:
        flat = _flatten(shapes)
        first_ids = tuple(accumulate(map(len, flat), initial=0))
        if first_ids[-1] >= 2**31:
            raise InputError(f"a scene holds under 2**31 objects, got {first_ids[-1]:,}")
        assign(self, shapes=flat, first_ids=first_ids)

    def __iter__(self) -> Iterator[Shape]:
        return iter(self.shapes)

    def __getitem__(self, index: int) -> Shape:
        return self.shapes[index]

    def __add__(self, more: Shapes) -> "Scene":
        return Scene([self, more])

    @property
    def object_count(self) -> int:
        """The number of objects, and so of ids."""
        return self.first_ids[-1]

    def shape_of(self, ids: ArrayLike) -> Ints:
        """Return the index in `shapes` of each id; -1 for nothing."""
        numbers = np.asarray(ids)
        if numbers.dtype.kind not in "iuf":
            raise InputError(f"ids must be numbers, such as view.ids, got {type(ids).__name__}")
        if numbers.size and (last := numbers.max()) >= self.object_count:
            raise InputError(f"id {last} is not of this scene: it has {self.object_count} objects")
        return np.asarray(np.searchsorted(self.first_ids, numbers, side="right") - 1)

    def class_of(self, ids: ArrayLike) -> NDArray[np.str_]:
        """Return the class of each id, such as "leaf" or "ground"; "" for nothing."""
        return np.asarray(np.array([shape.label for shape in self] + [""])[self.shape_of(ids)])

    def at(self, time: float) -> "Scene":
        """Return the scene after each shape has kept its motion for `time` seconds."""
        return Scene(shape.at(time) for shape in self)


def _flatten(shapes: Shapes) -> tuple[Shape, ...]:
    if isinstance(shapes, Shape):
        return (shapes,)
    if isinstance(shapes, Scene):
        return shapes.shapes
    if isinstance(shapes, str | np.ndarray | dict) or not isinstance(shapes, Iterable):
        raise InputError(f"a scene is made of shapes such as Disks, got {type(shapes).__name__}")
    if hasattr(shapes, "sample"):
        raise InputError(f"a {type(shapes).__name__} describes shapes: call its sample() first")
    if hasattr(shapes, "place"):
        raise InputError(f"a {type(shapes).__name__} describes a shape: call its place() first")
    return tuple([shape for item in shapes for shape in _flatten(item)])
