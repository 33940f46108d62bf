"""Expected visibility from several eyes, or from a moving one."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from scenesim.errors import NoTheory
from scenesim.theory import fitted
from scenesim.theory.checks import as_edges, as_numbers
from scenesim.theory.image.pixels import HalfPlane, Pixels, by_class, centres, optical_depth
from scenesim.theory.laws import at_least_one
from scenesim.theory.medium import Floats, Layer, Prediction, Window
from scenesim.theory.pairs import Pairs
from scenesim.theory.quadrature import locate, midpoints


class _Viewpoints:
    """Points at depths `z` on the pixels' rays, seen from places on a line in the plane z = 0."""

    def __init__(self, layers: Sequence[Layer], pixels: Pixels, z: Floats, across: Floats) -> None:
        self.pixels, self.z = pixels, z
        self.inverse = 1 / np.maximum(z, 1e-9)
        self.seen = pixels.see(layers)
        self.pairs = [Pairs(one, across) for one in self.seen]
        self.depth, self.depth_error = optical_depth(self.seen, pixels, z)

    def optical_depths(self, eyes: Floats) -> Floats:
        """The optical depth from each eye (k, 3) to each point, (k, z, rays)."""
        total = np.zeros((len(eyes), *self.depth.shape))
        for one in self.seen:
            gains = [one.area_gain(-np.outer(self.inverse, eye)) for eye in eyes]
            total += one.optical_depth(self.z) * np.array(gains)
        return total

    def apart(self, baseline: float) -> tuple[Floats, Floats]:
        """For two eyes, half the number of objects that hide a point from just one, and its error.

        Both are (z, rays), and hold for eyes on either side of the origin.
        """
        count, error = np.zeros((2, *self.depth.shape))
        for pair in self.pairs:
            seen, layer = pair.seen, pair.seen.layer
            lone = pair.lone(self.z, baseline, -baseline * self.inverse)
            at_eyes = seen.density_met(0) * pair.overhang(np.array([baseline]))
            count += lone + at_eyes
            error += pair.tolerance * lone
            if not seen.is_flat:
                # The rays converge across an object, most of all one beside the point or an eye.
                vergence = np.minimum(layer.reach * self.inverse, 1)[:, None]
                beside = layer.column(self.z + layer.reach) - layer.column(self.z - layer.reach)
                missed = pair.missed(baseline * vergence[:, 0])
                error += fitted.OBJECT_BESIDE_POINT * seen.area * beside[:, None] * missed
                error += vergence**2 * lone
                error += at_eyes * (fitted.OBJECT_BESIDE_EYE + vergence)
                error += (
                    pair.overhang(np.array([baseline]))
                    * layer.unevenness(np.zeros(1))
                    / layer.reach
                )
        return count, error

    def off_centre(self, apart: Floats, depths: Floats) -> tuple[Floats, Floats]:
        """What `apart` gains where the eyes' mean optical depth is `depths`, and its error.

        A silhouette's width across the rays is the same from all eyes on the line, but its area
        is not. So nothing changes for close eyes, and `apart` follows the area for distant ones.
        """
        share = np.minimum(apart / np.maximum(self.depth, 1e-300), 1)
        change = depths - self.depth
        return share**2 * change, share * (1 - share / 2) * np.abs(change)


def binocular(
    layers: Sequence[Layer], window: Window, baseline: float, edges: ArrayLike
) -> Prediction:
    """P(an eye at (baseline, 0, 0) sees a point | it is the surface seen from the origin).

    It allows for the other eye's obliquity, and for spheres that hide their own points. The result
    is by class, (n + 2,). It is NaN for classes that hold no surface, and within a sphere's
    diameter of an eye that it can enclose.
    """
    pixels, edges = Pixels(window), as_edges(edges)
    grid = pixels.depth_grid(layers, edges, 160)
    view = _Viewpoints(layers, pixels, grid, np.array([1.0, 0, 0]))
    other, midway = view.optical_depths(np.outer([baseline, baseline / 2], [1, 0, 0]))
    apart, error = view.apart(abs(baseline))
    gain, gain_error = view.off_centre(apart, midway)
    shared = np.exp(-np.maximum(apart + gain + (other - view.depth) / 2, 0))
    error += gain_error + _oblique_error(view, apart, abs(baseline))

    # Surfaces in each cell: objects in front of the planes, then the planes.
    unblocked, survival = pixels.open_to(grid), np.exp(-view.depth)
    objects = centres(unblocked), -np.diff(survival, axis=0)
    planes = -np.diff(unblocked, axis=0), centres(survival)

    def total(on_objects: Floats | float, on_planes: Floats | float) -> Floats:
        cells = pixels.sum(objects[0], objects[1] * on_objects)
        return by_class(cells + pixels.sum(planes[0], planes[1] * on_planes), grid, edges)

    within, change = centres(shared), np.abs(np.diff(shared, axis=0))
    averted, averted_error = centres(_averted_share(view, baseline)) * _limb_share(view)
    mass = total(1, 1)
    mass = np.where(mass[0] > 1e-14, np.maximum(mass, 1e-300), np.nan)
    value, coarse = total(within * (1 - averted), within) / mass
    doubt = within * centres(error)
    object_doubt = doubt + fitted.CHANGE_WITHIN_CELL * change + averted_error
    bound = total(object_doubt, doubt + change / 2)[0] / mass[0]
    accuracy = np.abs(bound) + np.abs(value - coarse) + 1e-9

    borderline = np.pad(pixels.borderline(edges), 1)
    accuracy += np.minimum((borderline[1:] + borderline[:-1]) / mass[0], 1)
    for one in view.seen:
        if one.enclosing.max() > 1e-12:  # the inside of a sphere may be hidden by its own shell
            value[np.append(0, edges) < 2 * one.layer.reach] = np.nan
    return Prediction(np.clip(value, 0, 1), np.where(np.isnan(value), np.nan, accuracy))


def out_of_view(
    layers: Sequence[Layer],
    window: Window,
    baseline: float,
    sides: tuple[float, float],
    edges: ArrayLike,
) -> Prediction:
    """The share of seen points that a parallel eye at (baseline, 0, 0) has outside its image.

    That image spans x/z between `sides`. The result is by class, (n + 2,), and NaN for the first
    class, the last, and any that holds no surface.
    """
    edges = as_edges(edges)
    if (Pixels(window).plane_spans * edges[-1] < 1).all():  # then rows differ only smoothly
        window = replace(window, y=np.quantile(window.y, midpoints(16)), planes=())
    pixels = Pixels(window)
    grid = pixels.depth_grid(layers, edges, 16)
    grid = grid[(grid >= edges[0]) & (grid <= edges[-1])]
    survival = np.exp(-optical_depth(pixels.see(layers), pixels, grid)[0])

    def surfaces(conditions: list[HalfPlane]) -> Floats:
        near, far = (
            pixels.within(pixels.planes_beyond(z) + conditions) for z in (grid[:-1], grid[1:])
        )
        cells = pixels.sum((near + far) / 2, -np.diff(survival, axis=0))
        return by_class(cells + pixels.sum(near - far, centres(survival)), grid, edges)

    # A cell's points are taken to lie at its near end, and then at its far end.
    shifts = (baseline / np.maximum(z, 1e-30) for z in (grid[:-1], grid[1:]))
    inside = [surfaces([(-1, 0, sides[0] + each), (1, 0, -sides[1] - each)]) for each in shifts]
    mass = surfaces([])
    first, second = 1 - inside / np.where(mass[0] > 1e-14, np.maximum(mass, 1e-300), np.nan)
    value, coarse = (first + second) / 2
    accuracy = np.abs(first - second)[0] / 2 + np.abs(value - coarse) + 1e-9
    return Prediction(np.clip(value, 0, 1), accuracy)


def _oblique_error(view: _Viewpoints, apart: Floats, baseline: float) -> Floats:
    """A bound on the terms of second order in the angle between two rays."""
    if all(one.is_flat for one in view.seen):
        return np.zeros_like(apart)
    return np.asarray(apart * np.minimum(baseline * view.inverse, 2)[:, None] ** 2 / 4)


def _averted_share(view: _Viewpoints, baseline: float) -> Floats:
    """The share of a sphere's image that faces away from the other eye, (z, rays)."""
    rays = view.pixels.rays
    other = rays - np.outer(view.inverse, [baseline, 0, 0])[:, None]
    lengths = np.linalg.norm(rays, axis=-1) * np.linalg.norm(other, axis=-1)
    return np.asarray((1 - np.vecdot(rays, other) / lengths) / 2)


def _limb_share(view: _Viewpoints) -> Floats:
    """Spheres' outlines per hit in each cell, and a bound on its error, (2, cells, rays).

    An outline lies at about the depth of its centre, whereas most hits lie in front of it.
    """
    outlines, hits = np.zeros((2, *view.depth.shape))
    for one in view.seen:
        if one.layer.shape == "sphere":
            outlines += np.outer(one.layer.column(view.z), one.area)
            hits += one.optical_depth(view.z)
    outlines, hits, total = np.diff([outlines, hits, view.depth], axis=1)
    error = fitted.SPHERE_LIMB * hits + np.abs(outlines - hits)
    return np.asarray(np.array([outlines, error]) / np.maximum(total, 1e-12))


def line_up(eyes: ArrayLike) -> tuple[Floats, Floats, Floats]:
    """The distinct eyes in order along their line, their places along it, and its direction."""
    points = np.unique(np.asarray(eyes, float).reshape(-1, 3), axis=0)
    offsets = points - points[0]
    longest = offsets[np.argmax(np.linalg.norm(offsets, axis=1))]
    across = longest / np.linalg.norm(longest) if longest.any() else np.array([1.0, 0, 0])
    places = offsets @ across
    if max(np.abs(offsets - np.outer(places, across)).max(), np.abs(points[:, 2]).max()) > 1e-9:
        raise NoTheory("theory covers viewpoints on one straight line, square to the line of sight")
    order = np.argsort(places)
    return points[order], places[order], across


def _average(view: _Viewpoints, chance: Floats, error: Floats) -> Prediction:
    """Average over the pixels in which the point lies in front of every plane."""
    pixels = view.pixels
    unblocked = pixels.open_to(view.z)
    value, coarse = pixels.sum(unblocked, chance)
    accuracy = np.abs(pixels.sum(unblocked, error + chance * view.depth_error)[0])
    accuracy += np.abs(value - coarse) + pixels.borderline(view.z) + 1e-12
    return Prediction(np.clip(value, 0, 1), accuracy)


def _seen_from(
    layers: Sequence[Layer],
    window: Window,
    eyes: ArrayLike,
    depths: ArrayLike,
    law: Callable[[Floats, Callable[[int, slice], Floats]], Floats],
) -> Prediction:
    """Apply a law to the chance that each eye sees the point, and that one does given another."""
    points, places, across = line_up(eyes)
    z = as_numbers(depths, "depths", positive=True, infinite=True)
    view = _Viewpoints(layers, Pixels(window), z, across)
    optical = view.optical_depths(points)

    # Tabulate the baselines that occur or, if they are many, a geometric series of them.
    baselines = np.unique(np.abs(places - places[:, None]).round(12))[1:]
    if tabulated := len(baselines) > 64:
        baselines = np.geomspace(max(np.diff(places).min(), 1e-5 * places[-1]), places[-1], 96)
    baselines = np.append(0, baselines if len(baselines) else 1)
    table, errors = np.array([view.apart(baseline) for baseline in baselines]).swapaxes(0, 1)
    errors += np.array([_oblique_error(view, *row) for row in zip(table, baselines, strict=True)])
    if tabulated:
        errors += np.log(baselines[-1] / baselines[-2]) ** 2 / 8 * table

    def given(doubt: float) -> Callable[[int, slice], Floats]:
        nudged = table + doubt * errors

        def sees(eye: int, others: slice) -> Floats:
            cell, part = locate(np.abs(places[eye] - places[others]), baselines)
            apart = nudged[cell] + part[:, None, None] * (nudged[cell + 1] - nudged[cell])
            gain, error = view.off_centre(apart, (optical[eye] + optical[others]) / 2)
            exponent = apart + gain + doubt * error + (optical[eye] - optical[others]) / 2
            return np.asarray(np.exp(-np.maximum(exponent, 0)))

        return sees

    chance, doubted = (law(np.exp(-optical), given(doubt)) for doubt in (0, 1))
    return _average(view, chance, np.abs(doubted - chance))


def seen_by_all(
    layers: Sequence[Layer], window: Window, eyes: ArrayLike, depths: ArrayLike
) -> Prediction:
    """The chance that all `eyes` (k, 3) see a point at each depth on a pixel's ray, (depths,)."""

    def chain(alone: Floats, sees: Callable[[int, slice], Floats]) -> Floats:
        steps = (sees(eye, slice(eye - 1, eye))[0] for eye in range(1, len(alone)))
        return np.asarray(np.prod([alone[0], *steps], axis=0))

    return _seen_from(layers, window, eyes, depths, chain)


def seen_by_any(
    layers: Sequence[Layer], window: Window, eyes: ArrayLike, depths: ArrayLike
) -> Prediction:
    """The chance that at least one of `eyes` (k, 3) sees such a point, (depths,)."""
    return _seen_from(layers, window, eyes, depths, at_least_one)


def seen_through_sweep(
    layers: Sequence[Layer], window: Window, start: ArrayLike, end: ArrayLike, depths: ArrayLike
) -> Prediction:
    """The chance that such a point stays visible as an eye moves from start to end, (depths,)."""
    points, places, across = line_up(np.array([start, end], float))
    z = as_numbers(depths, "depths", positive=True, infinite=True)
    view = _Viewpoints(layers, Pixels(window), z, across)
    # The sweep is a chain of steps so short that no object slips between two eyes.
    step = 1e-7 * min((size for layer in layers for size, _ in layer.sizes), default=1)
    swept, error = (places[-1] / step * part for part in view.apart(step))
    chance = np.exp(-view.optical_depths(points).mean(axis=0) - swept)
    return _average(view, chance, chance * error)
