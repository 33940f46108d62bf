"""Room about targets, and tunnels to them, which clutter keeps out of."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from pydantic import BeforeValidator, model_validator

from scenesim.geometry import Disks, Instances, Mesh, Shape, Spheres, Squares
from scenesim.geometry.arrays import Bools, Floats, Ints
from scenesim.geometry.shapes import Traits
from scenesim.settings import NonNegative, Number, SettingError, Settings

MOST_TRIES = 100  # objects drawn for each one of a count


def _as_list(names: Any) -> Any:
    return [names] if isinstance(names, str) else names


class Clearance(Settings):
    """Room about the targets, which clutter keeps out of. A bare number is the `distance`.

    What is cleared for a target is convex: the hull of all its places and tunnels. Meshes count as
    their bounding boxes. A `count` is made up again with new objects elsewhere. Conditions share
    the objects that stay. Cleared clutter is no Poisson process, and has no theory.
    """

    distance: NonNegative = 0
    """No part of an object comes this near to any target, in metres. With 0, objects are only kept
    from cutting through one."""
    tunnels: Annotated[tuple[str, ...], BeforeValidator(_as_list)] = ()
    """Names of targets. The same distance is kept from every line of sight to them, for both eyes
    in all frames."""
    tunnels_from: Number | None = None
    """The z at which the tunnels begin, in metres; by default, at the eyes. Targets behind it are
    hidden about equally, whatever their depths."""

    @model_validator(mode="before")
    @classmethod
    def _accept_a_distance(cls, values: Any) -> Any:
        return values if isinstance(values, dict | Clearance) else {"distance": values}

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.tunnels_from is not None and not self.tunnels:
            raise SettingError("needs tunnels, the names of some targets", "tunnels_from")
        return self


class Bodies(NamedTuple):
    """Ellipsoids or boxes, which may be flat."""

    frames: Floats  # (n, 4, 3): each one's centre, and then its three half axes
    is_round: bool

    @classmethod
    def of(cls, shape: Shape) -> Self:
        """Return a shape's objects, in its own frame. A mesh counts as its bounding box."""
        match shape:
            case Spheres():
                return cls(_stacked(shape.centers, shape.radii[:, None, None] * np.eye(3)), True)
            case Disks():
                in_plane = np.eye(3) - shape.normals[:, None] * shape.normals[..., None]
                return cls(_stacked(shape.centers, shape.radii[:, None, None] * in_plane), True)
            case Squares():
                rows = shape.centers, shape.half_u, shape.half_v, np.zeros_like(shape.centers)
                return cls(np.stack(rows, axis=1), False)
            case Mesh():
                middle, half = shape.bounding_box
                return cls(np.vstack([middle, np.diag(half)])[None], False)
            case Instances():
                return cls.of(shape.mesh).moved(shape.transforms)
        raise TypeError(f"a {type(shape).__name__} has no bounds")

    def moved(self, transforms: Floats) -> Self:
        """Return the bodies after affine transforms, of shape (n, 4, 4), that broadcast."""
        frames = self.frames @ transforms[:, :3, :3].swapaxes(1, 2)
        frames[:, 0] += transforms[:, :3, 3]
        return self._replace(frames=frames)


def _stacked(centers: Floats, axes: Floats) -> Floats:
    return np.concatenate([centers[:, None], axes], axis=1)


def with_tunnel(target: Bodies, eyes: Floats, start: float | None) -> Bodies:
    """Add a mouth for each place of the target and an eye: the target, shrunk along its cone."""
    centers = target.frames[:, 0]
    with np.errstate(divide="ignore", invalid="ignore"):
        share = 0 if start is None else (start - eyes[:, 2]) / (centers[:, 2] - eyes[:, 2])
    scale = np.nan_to_num(np.clip(share, 0, 1)).reshape(-1, 1, 1)
    mouths = scale * target.frames
    mouths[:, 0] += (1 - scale[:, 0]) * eyes
    return target._replace(frames=np.concatenate([target.frames, mouths]))


def cleared(
    first: Shape,
    draw: Callable[[], Shape],
    zones: Sequence[Bodies],
    distance: float,
    count: int | None,
) -> Shape:
    """Leave out the objects near the hull of any zone. More draws make up a `count` again."""
    shapes, kept = [first], np.zeros(0, np.bool_)
    while len(shapes) <= MOST_TRIES:
        kept = np.append(kept, _keeps_clear(shapes[-1], zones, distance))
        if count is None or kept.sum() >= count:
            return _chosen(shapes, np.flatnonzero(kept)[:count])
        shapes.append(draw())
    problem = (
        f"leaves room for only {kept.mean():.2%} of the objects, too few to make up their count"
    )
    raise SettingError(problem, "objects", shapes[0].name, "clear")


def _keeps_clear(shape: Shape, zones: Sequence[Bodies], distance: float) -> Bools:
    from scenesim.generators.clearance_kernels import are_apart

    frames, is_round = Bodies.of(shape)
    rows, clear = frames.reshape(-1, 3), np.ones(len(frames), np.bool_)
    for zone in zones:
        clear &= are_apart(rows, is_round, zone.frames.reshape(-1, 3), zone.is_round, distance)
    return clear


def _chosen(shapes: list[Shape], places: Ints) -> Shape:
    """Return some of the objects of several draws of one clutter."""

    def take(array: str) -> Floats:
        return np.asarray(np.concatenate([getattr(each, array) for each in shapes])[places])

    first = shapes[0]
    traits = Traits(name=first.name, volume=first.volume)
    if not (isinstance(first, Instances) and first.color is first.mesh.color):
        colors = np.vstack([each.color for each in shapes])  # a row for each object, or each draw
        is_one = len(colors) == len(shapes) and (colors == colors[0]).all()
        traits["color"] = colors[0] if is_one else colors[places]
    match first:
        case Spheres():
            return Spheres(take("centers"), take("radii"), **traits)
        case Disks():
            return Disks(take("centers"), take("normals"), take("radii"), **traits)
        case Squares():
            return Squares(take("centers"), take("half_u"), take("half_v"), **traits)
        case Instances():
            return Instances(first.mesh, take("transforms"), **traits)
    raise TypeError(f"a {type(first).__name__} is no clutter")
