"""The colours of clutter: one, a palette to draw from, and a luminance that follows depth."""

import copy
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, Field

from scenesim.errors import InputError
from scenesim.geometry import Instances, Shape
from scenesim.geometry.arrays import Floats, assign
from scenesim.geometry.colors import Color, as_colors
from scenesim.geometry.volume import Range
from scenesim.settings import Number, Settings

WHITE = (1.0, 1.0, 1.0)
Share = Annotated[Number, Field(ge=0, le=1)]


def _as_color(color: Any) -> Any:
    try:
        return as_colors(color, 1, "it")
    except InputError as error:
        raise ValueError(str(error).removeprefix("it ")) from None


def _as_palette(colors: Any) -> Any:
    is_list = isinstance(colors, list | tuple | np.ndarray)
    is_palette = is_list and any(isinstance(each, str) or np.ndim(each) for each in colors)
    return tuple(map(_as_color, colors if is_palette else [colors]))


OneColor = Annotated[Color, BeforeValidator(_as_color)]
Palette = Annotated[tuple[Color, ...], BeforeValidator(_as_palette)]


class Luminance(Settings):
    """A factor on each object's colour, which changes linearly with the z of its centre.

    The colour is then white by default. Exports default to the shading `flat`, which shows it
    unchanged.
    """

    near: Share
    """The factor at the clutter's near face, from 0 to 1."""
    far: Share
    """The factor at its far face."""
    correlation: Share = 1
    """The chance that an object keeps its own factor. The rest swap theirs, so 0 is a control with
    the same histogram."""

    def of(self, depths: Floats, slab: Range, rng: np.random.Generator) -> Floats:
        values = np.interp(depths, slab, (self.near, self.far))
        is_swapped = rng.random(len(values)) >= self.correlation
        values[is_swapped] = rng.permutation(values[is_swapped])
        return np.asarray(values)


def colored(
    shape: Shape,
    palette: tuple[Color, ...] | None,
    luminance: Luminance | None,
    depths: Floats,
    slab: Range,
    rng: np.random.Generator,
) -> Shape:
    """Colour objects at some depths. That draws last, so it changes nothing else of a scene."""
    if palette is None and luminance is None:
        return shape
    if isinstance(shape, Instances):  # a mesh's own paint would hide these colours
        plain, shape = copy.copy(shape.mesh), copy.copy(shape)
        assign(plain, paint=None)
        assign(shape, mesh=plain)
    palette = palette or (WHITE,)
    if len(palette) == 1 and luminance is None:
        return shape.replace(color=palette[0])
    colors = np.array(palette)[rng.integers(len(palette), size=len(depths))]
    if luminance:
        colors *= luminance.of(depths, slab, rng)[:, None]
    return shape.replace(color=colors)
