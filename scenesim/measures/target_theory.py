"""A target's points; when the closed forms for free space hold for them, and what they say."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np

from scenesim import rendering
from scenesim.errors import NoTheory
from scenesim.generators.target import Target
from scenesim.geometry import Camera, Mesh, Scene, View, pose
from scenesim.geometry.arrays import Floats
from scenesim.measures.estimate import UNKNOWN, stack
from scenesim.measures.sight_theory import closed_or
from scenesim.measures.ties import allow_level_ties
from scenesim.theory import image
from scenesim.theory.medium import Prediction, Window
from scenesim.trials.setup import Frame, Setup

Formula = Callable[[Setup, Target], Prediction]
# Pixels across a target, at least, when its shares are counted and when it is judged to be whole.
SHARES_ACROSS, WHOLE_ACROSS = 32, 512
_CORNERS, _BOX_GRID = (np.indices([n] * 3).reshape(3, -1).T * 2 / (n - 1) - 1 for n in (2, 17))


def for_each(closed: Formula, general: Formula, setup: Setup, targets: list[Target]) -> Prediction:
    """Stack a formula's values over the targets, with NaN for those that it does not cover."""
    rows, reasons = [], []
    for target in targets:
        try:
            rows.append(closed_or(partial(closed, setup, target), partial(general, setup, target)))
        except NoTheory as reason:
            rows.append(UNKNOWN)
            reasons.append(reason)
    if len(reasons) == len(targets):
        raise reasons[0]
    return Prediction(*(np.stack(np.broadcast_arrays(*part)) for part in zip(*rows, strict=True)))


def shares(setup: Setup, target: Target) -> Prediction:
    """S, S Pc and S (2 - Pc) at the target's depth, and the chance that any viewpoint sees it."""
    layers, (window, z) = setup.layers, _place(setup, target, setup.frames)
    middle = replace(window, x=window.x[[len(window.x) // 2]], y=window.y[[len(window.y) // 2]])

    def chance(law: Callable[..., Prediction], eyes: Floats) -> Prediction:
        value, accuracy = (part[0] for part in law(layers, window, eyes, [z]))
        # The window is the box around the target, whose corners lie further off the axis.
        return Prediction(value, accuracy + abs(value - law(layers, middle, eyes, [z]).value[0]))

    eyes = setup.viewpoints(1)
    right, either = chance(image.seen_by_all, eyes[-1:]), chance(image.seen_by_any, eyes)
    left = both = UNKNOWN
    if setup.other is not None:
        left, both = chance(image.seen_by_all, eyes[:1]), chance(image.seen_by_all, eyes)
    ever = chance(image.seen_by_any, np.unique(setup.viewpoints().round(12), axis=0))
    return _allow_ties(stack([left, right, both, either, ever]), z, setup)


def whole(setup: Setup, target: Target) -> Prediction:
    """The gap probability. The close-up may miss what a disk smaller by a pixel would miss."""
    layers, (window, z) = setup.layers, _place(setup, target, setup.frames[:1], margin=3)
    if target.shape != "disk":
        raise NoTheory("the gap formula is for a target that is a disk")
    pixel = z / min((close_up(target, setup.frames[0], WHOLE_ACROSS) or setup.camera).focal_xy)
    radii = target.half_sizes()[0] - np.array([0, pixel])
    value, accuracy = (part[0] for part in image.gap_fraction(layers, window, [z], radii))
    return _allow_ties(Prediction(value[0], value[1] - value[0] + accuracy.max()), z, setup)


def _allow_ties(chances: Prediction, z: float, setup: Setup) -> Prediction:
    """Rounding decides whether a surface at the target's very depth hides it."""
    rows = Prediction(*(np.reshape(part, (1, -1)) for part in chances))
    widened = allow_level_ties(rows, np.array([z]), setup, None)
    return Prediction(chances.value, widened.accuracy.reshape(np.shape(chances.value)))


def close_up(target: Target, frame: Frame, across: int) -> Camera | None:
    """Return the eye, zoomed in until what its image holds of a target is so many pixels across.

    Return None if the target is that large already, or out of view.
    """
    eye = frame.camera
    low, high = np.clip(_outline(target, frame, eye), -0.5, np.subtract(eye.resolution, 0.5))
    if not (high > low).all() or (zoom := across / (high - low).max()) <= 1:
        return None
    # Rounded down, so that it sees nothing that the eye does not.
    sides = np.maximum((high - low) * zoom + 1e-6, 1).astype(int)
    principal_point = (eye.principal_point - (low + high) / 2) * zoom + (sides - 1) / 2
    return eye.with_pixels(sides, principal_point, np.multiply(eye.focal, zoom))


def points_of(scene: Scene, name: str, camera: Camera) -> View | None:
    """Return the target drawn alone, cropped to its pixels, if it covers any."""
    index = next(index for index, shape in enumerate(scene) if shape.name == name)
    depth = rendering.render(Scene(scene.shapes[index]), camera).depth
    inside = np.isfinite(depth)
    rows, columns = (np.flatnonzero(inside.any(axis=axis)) for axis in (1, 0))
    if not len(rows):
        return None
    box = np.s_[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    ids = np.where(inside[box], np.int32(scene.first_ids[index]), np.int32(-1))
    return View(depth[box].copy(), ids, camera.cropped(box), exact=True)


def _place(
    setup: Setup, target: Target, frames: tuple[Frame, ...], margin: int = 0
) -> tuple[Window, float]:
    """Return the pixels around a target and its depth, if only clutter can hide it in `frames`."""
    others = [each for each in setup.objects if isinstance(each, Target) and each is not target]
    if target.shape not in ("disk", "rectangle") or target.slant_deg or target.is_turned:
        raise NoTheory("the theory is for flat targets that face the viewer")
    if (setup.backdrop_range() or (np.inf,))[0] <= target.anchor()[2] - setup.camera.position[2]:
        raise NoTheory(f"a plane may hide {target.name!r}")
    if any(each.name in setup.random_objects for each in (target, *others)):
        raise NoTheory("the targets' settings are drawn anew for each scene")
    for frame, other in product(frames, [None, *others]):
        for eye in frame.eyes:
            low, high = _outline(target, frame, eye)
            if other is None:
                is_judged = eye is frame.camera or frame is not setup.frames[0]
                if (
                    is_judged
                    and not (
                        (low >= margin) & (high <= np.subtract(eye.resolution, 1 + margin))
                    ).all()
                ):
                    raise NoTheory(f"{target.name!r} reaches the border of the image")
            else:
                other_low, other_high = _outline(other, frame, eye)
                if (
                    other.anchor()[2] - other.half_sizes().max() <= target.anchor()[2]
                    and not ((other_low > high) | (other_high < low)).any()
                ):
                    raise NoTheory(f"{other.name!r} may hide {target.name!r}")
    low, high = _outline(target, frames[0], setup.camera)
    columns, rows = (
        slice(int(a) - margin, int(b) + 2 + margin) for a, b in zip(low, high, strict=True)
    )
    window = setup.window()
    z = float(pose.apply(setup.camera.camera_from_world, target.anchor())[2])
    return replace(window, x=window.x[columns], y=window.y[rows]), z


def _outline(target: Target, frame: Frame, eye: Camera) -> Floats:
    """The least and the greatest (column, row) that a target can cover; NaN if it is behind."""
    shape = target.place()
    if isinstance(shape, Mesh):
        middle, half = shape.bounding_box
    elif target.shape == "sphere" or target.slant_deg or target.is_turned:
        middle, half = target.anchor(), np.full(3, np.hypot(*target.half_sizes()))
    else:
        middle, half = target.anchor(), np.append(target.half_sizes(), 0)
    # Only a pinhole keeps a box within its corners. For others, a grid leaves little in between.
    grid, margin = (_CORNERS, 0) if eye.is_pinhole else (_BOX_GRID, 0.1)
    pixels = frame.seen_from(target.name, eye).project(middle + half * grid)
    outline = np.array([pixels.min(axis=0), pixels.max(axis=0)])
    return np.asarray(outline + margin * (outline - outline[::-1]))
