"""Users' own generators: plain Python functions."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Literal

import numpy as np

from scenesim.errors import InputError
from scenesim.generators.base import Generator
from scenesim.geometry import Camera, Scene
from scenesim.geometry.arrays import Floats
from scenesim.settings import PositiveInterval, Vector


class FunctionGenerator(Generator):
    """Shapes that a Python function of yours draws: see docs/extending.md."""

    kind: Literal["function"] = "function"
    function: Callable[..., Any] | str
    """It is called as `function(cameras, rng, **options)`, and returns shapes or a scene. A stored
    study knows only its name.
    """
    options: dict[str, Any] = {}
    """Keyword arguments for the function, which conditions and sweeps can vary."""
    center: Vector = (0, 0, 0)
    """The point that it turns about if it moves, and that a viewer who fixates it looks at."""
    depth: PositiveInterval | None = None
    """`[near, far]`: the z that it spans, for the default bins. Without this, or for a turned
    viewer or bins of speed, it is drawn eight extra times to see where its shapes are.
    """

    depends_on_view: ClassVar[bool] = True
    needs_pilot: ClassVar[bool] = True

    def build(self, cameras: Sequence[Camera], rng: np.random.Generator) -> Scene:
        if isinstance(self.function, str):
            raise InputError(
                f"{self.name!r} is drawn by the Python function {self.function}, which a study "
                "file cannot hold: run this study from the script that defines it"
            )
        return Scene(self.function(list(cameras), rng, **self.options))

    def anchor(self) -> Floats:
        return np.array(self.center, np.float64)

    def depth_range(self) -> tuple[float, float] | None:
        return self.depth
