"""What the theory of sight lines says of an image's pixels, for any lens, pose and clutter.

Classes of a quantity are as in `theory.image`: below the first edge, each bin, at or above the last
edge. Histograms have one more, for pixels with no value.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial

import numpy as np

from scenesim.errors import NoTheory
from scenesim.geometry import pose
from scenesim.geometry.arrays import Bools, Floats, Ints
from scenesim.measures.ties import CONTACT, FEW_TIES
from scenesim.theory.image.pixels import ROUNDING
from scenesim.theory.medium import Prediction
from scenesim.theory.sight_lines import FAR, Draw, Integral, Surfaces, World, integrate
from scenesim.theory.sight_lines.integration import REPEATS, UNSEEN
from scenesim.trials.extents import Points, Quantity
from scenesim.trials.regions import Region
from scenesim.trials.setup import Frame, Setup

ROUGH = 0.1  # a closed form with so large a relative error is worth a second opinion
MOST_VIEWPOINTS = 1000
PATTERNS = 8192  # in each repeat, for the chance that any of many viewpoints sees a point
MANY = 2**16  # pixels in which the planes alone are looked at
DEPTH = Quantity(lambda points: points.depths)


def closed_or(closed: Callable[[], Prediction], general: Callable[[], Prediction]) -> Prediction:
    """Return a closed form where there is one, since it is much quicker, and else the integral."""
    try:
        known = closed()
    except NoTheory:
        return general()
    if np.nansum(known.accuracy) <= ROUGH * np.nansum(known.value) + ROUNDING:
        return known
    found = general()
    is_better = np.isnan(known.value) | (found.accuracy < known.accuracy)
    return Prediction(*(np.where(is_better, *parts) for parts in zip(found, known, strict=True)))


def require_few(viewpoints: int) -> None:
    if viewpoints > MOST_VIEWPOINTS:
        raise NoTheory(f"the theory is worked out for up to {MOST_VIEWPOINTS:,} viewpoints")


def effort(lines: int) -> tuple[int, int]:
    """The nodes, and the samples for each, that suit bundles of so many segments."""
    require_few(lines)
    return (128, 256) if lines <= 8 else (32, 512) if lines <= 128 else (8, 1024)


@dataclass(frozen=True)
class SightTheory:
    """The pixels of a region in the first view. Each method may raise `NoTheory`."""

    setup: Setup
    region: Region | None = None

    @cached_property
    def _world(self) -> World:
        return self.setup.world()

    @cached_property
    def _mask(self) -> Bools:
        return _require_pixels(self.setup.mask(self.region))

    @property
    def _samples(self) -> int:
        """For each ray that is followed to where it stops. Clumps vary more than lone objects."""
        return 256 if any(cloud.clumps for cloud in self._world.clouds) else 128

    def _pixels(self, draw: Draw, mask: Bools | None = None) -> Ints:
        rows, columns = draw.pick(self._mask if mask is None else mask)
        return np.column_stack([columns, rows])

    def _rays(self, pixels: Ints) -> tuple[Floats, Floats]:
        """Their origins and directions in the world. A multiple of a direction is a depth."""
        camera = self.setup.camera
        origins, rays = camera.rays_at(pixels)
        return pose.apply(camera.world_from_camera, origins), rays @ camera.rotation.T

    def _values(self, quantity: Quantity, pixels: Ints, surfaces: Surfaces) -> Floats:
        """A quantity at each surface; NaN for the sky."""
        setup, depth = self.setup, np.where(np.isfinite(surfaces.depth), surfaces.depth, np.nan)
        if quantity is DEPTH:
            return depth
        origins, rays = setup.camera.rays_at(pixels[:, None])
        places = (origins + depth[..., None] * rays).reshape(-1, 3)
        velocities = np.zeros_like(places)
        planes = [each.name for each in setup.objects if each.planes()]
        for owner, name in enumerate([*setup.clouds, *planes] if quantity.needs_motion else ()):
            own = surfaces.owner.ravel() == owner
            velocities[own] = setup.frames[0].velocities(name, places[own])
        gazes = setup.frames[0].gazes
        points = Points(setup.camera, setup.other, places, velocities, True, gazes=gazes)
        return quantity.values(points).reshape(depth.shape)

    def histogram(self, quantity: Quantity, edges: Floats, slack: Floats) -> Prediction:
        """The share of pixels in each class. Rounding may move a value by an edge's `slack`."""

        def tally(draw: Draw) -> Floats:
            pixels, surfaces = _surfaces(self, draw)
            values = self._values(quantity, pixels, surfaces)
            return _by_class(values, [surfaces.chance], edges, slack)

        integral = self._over_surfaces(tally)
        value, accuracy = integral.predict(lambda mean: mean[0])
        return Prediction(value, accuracy + self._doubt(integral, quantity, edges))

    def seen_too(self, quantity: Quantity, edges: Floats, slack: Floats) -> Prediction:
        """In each class, the chance that nothing hides the seen point from the other eye."""

        def tally(draw: Draw) -> Floats:
            pixels, surfaces, shared = _seen_too(self, draw)
            values = self._values(quantity, pixels, surfaces)
            return _by_class(values, [shared, surfaces.chance], edges, slack)

        # Where few rays go far through the clutter, few nodes reach its deeper bins.
        world, limits = self._world, np.minimum(self._backdrop_depths, FAR)
        chords = (cloud.chord(*self._many_rays) for cloud in world.clouds)
        lengths = np.sum([(np.minimum(far, limits) - near).clip(0) for near, far in chords], axis=0)
        nodes = 1024 * (2 if lengths.mean() < lengths.max() / 2 else 1)
        # This is the largest integral, and would take most of the time among heavy clumps.
        integral = integrate(world, tally, nodes, self._samples, slowest=2.5)
        return self._conditional(integral, quantity, edges)

    def out_of_view(self, edges: Floats) -> Prediction:
        """In each class of depth, the share of seen points outside the other eye's image."""
        other = self.setup.other
        assert other is not None

        def tally(draw: Draw) -> Floats:
            pixels, surfaces = _surfaces(self, draw)
            origins, directions = self._rays(pixels)
            depth = self._values(DEPTH, pixels, surfaces)
            points = origins[:, None] + depth[..., None] * directions[:, None]
            outside = surfaces.chance * ~other.holds(other.project(points))
            return _by_class(depth, [outside, surfaces.chance], edges, ROUNDING * edges)

        return self._conditional(self._over_surfaces(tally), DEPTH, edges)

    def _over_surfaces(self, tally: Callable[[Draw], Floats]) -> Integral:
        return integrate(self._world, tally, 512, self._samples, fewest=256)

    def _conditional(self, integral: Integral, quantity: Quantity, edges: Floats) -> Prediction:
        """The first chance of `_by_class` over the second, without the class of no value."""
        value, accuracy = integral.ratio(0, 1, reached=2)
        mass = np.maximum(integral.repeats[:, 1].mean(axis=0), 1e-300)
        accuracy = accuracy + self._doubt(integral, quantity, edges) / mass
        return Prediction(value[:-1], accuracy[:-1])

    def _doubt(self, integral: Integral, quantity: Quantity, edges: Floats) -> Floats:
        """The share of pixels that ties, or planes between the nodes, may add to each class."""

        def classes(pixels: Ints) -> Ints:
            depth, plane = self._world.backdrop(*self._rays(pixels))
            planes = Surfaces(
                depth[:, None], depth[:, None], len(self._world.clouds) + plane[:, None]
            )
            return _classes(self._values(quantity, pixels, planes)[:, 0], edges)

        tied = integral.repeats[:, -1].mean(axis=0)
        return np.asarray(tied + self._slivers(integral, classes, len(edges) + 2))

    def _slivers(
        self,
        integral: Integral,
        cells: Callable[[Ints], Ints],
        count: int,
        mask: Bools | None = None,
    ) -> Floats:
        """How far the nodes misjudge the share of pixels in each cell that the planes put few in.

        The repeats do not show that error reliably, so many more pixels are tried, without clutter.
        """
        if not self._world.planes:
            return np.zeros(count)
        draws = (Draw(self._world, each, integral.nodes // REPEATS, 0) for each in range(REPEATS))
        nodes = np.concatenate([self._pixels(draw, mask) for draw in draws])
        met, true = (
            np.bincount(cells(pixels), minlength=count) / len(pixels)
            for pixels in (nodes, self._pixels(Draw(self._world, 0, MANY, 0), mask))
        )
        return np.where(met * len(nodes) < 2 * REPEATS, np.abs(true - met), 0)

    def pairs(
        self, step: tuple[int, int], edges: Sequence[Floats]
    ) -> tuple[list[Integral], Floats]:
        """Return integrals of `Draw.pairs`, and what slivers of planes add to their errors.

        The first has the edges as they are. Any others have them as rounding may move them.
        """
        has_ray, mask = self.setup.camera.has_ray(), np.zeros_like(self._mask)
        neighbors = has_ray[step[1] :, step[0] :]
        mask[: neighbors.shape[0], : neighbors.shape[1]] = neighbors
        mask = _require_pixels(mask & self._mask)

        def rays(pixels: Ints) -> tuple[Floats, Floats]:
            return self._rays(pixels[:, None] + np.array([(0, 0), step]))

        def cells(cuts: Floats, pixels: Ints) -> Ints:
            depth, plane = self._world.backdrop(*rays(pixels))
            first, second = np.searchsorted(cuts, depth, side="right").T
            return np.asarray(2 * (first * (len(cuts) + 1) + second) + (plane[:, 0] != plane[:, 1]))

        def moved(factor: float) -> Integral:
            def tally(draw: Draw) -> Floats:
                return draw.pairs(
                    *rays(self._pixels(draw, mask)), [factor * each for each in edges]
                )

            return integrate(self._world, tally, 256, 256)

        is_tied = self._tied(np.concatenate(edges), ROUNDING).max() > FEW_TIES
        integrals = [moved(1 + sign * 2 * ROUNDING) for sign in ((0, -1, 1) if is_tied else (0,))]
        table = integrals[0].thinned
        slivers = [
            self._slivers(integrals[0], partial(cells, cuts), table[0].size, mask) for cuts in edges
        ]
        return integrals, np.reshape(slivers, table.shape)

    def gaps(self, depths: Floats, radii: Floats) -> Prediction:
        """The chance that a disk facing the eye is wholly visible, (depths, radii)."""
        camera = self.setup.camera
        spans = radii / depths[:, None]  # on the plane z = 1
        margins = np.ceil(spans * camera.fx)
        forms = np.reshape(self.setup.plane_forms, (-1, 3))

        def tally(draw: Draw) -> list[Floats]:
            pixels = self._pixels(draw)
            slopes = camera.slopes_at(pixels)
            room = np.minimum(pixels, np.subtract(camera.resolution, 1) - pixels).min(axis=1)
            fits = room[:, None, None] >= margins
            clear = fits * draw.disks(camera.position, camera.rotation, slopes, depths, radii)
            # Pixels place a plane's outline only to within one of them.
            clear_of_planes = []
            for grown in (spans + (spans > 0) * more / camera.fx for more in (0, -1, 1)):
                nearest = (slopes @ forms[:, :2].T + forms[:, 2])[:, None, None]
                nearest = nearest + grown[..., None] * np.hypot(*forms[:, :2].T)
                clear_of_planes.append(
                    clear * (nearest.max(axis=3, initial=0) < 1 / depths[:, None])
                )
            exact, most, least = np.mean(clear_of_planes, axis=1)
            return [exact, fits.mean(axis=0), (most - least) / 2]

        integral = integrate(self._world, tally, 32, 512, fewest=8)
        value, accuracy = integral.ratio(0, 1)
        accuracy = accuracy + integral.ratio(2, 1).value
        return self._allow_for_planes(Prediction(value, accuracy), depths, integral)

    def probes(self, depths: Floats) -> Prediction:
        """The chance that this eye, the other, and both see a point in free space, (depths, 3)."""
        assert self.setup.other is not None
        eyes = np.array([self.setup.camera.position, self.setup.other.position])

        def at(points: Floats, draw: Draw) -> Floats:
            own, both = draw.clear_up_to(eyes, points[:, None], [1, 2]).mean(axis=0)
            return np.array([own, draw.clear(eyes[1], points[:, None]).mean(), both])

        return self._in_free_space(self._world, at, depths, len(eyes))

    def along_path(self, depths: Floats, frames: Sequence[int], ever: bool) -> Prediction:
        """The chance that all eyes, or any, see such a point in the first frames, (depths, n)."""
        views = [(frame, eye) for frame in self.setup.frames[: frames[-1]] for eye in frame.eyes]
        eyes = np.array([eye.position for _, eye in views])
        carried = np.array([_carrying(frame) for frame, _ in views])
        counts = [count * len(self.setup.frames[0].eyes) for count in frames]

        def at(points: Floats, draw: Draw) -> Floats:
            ends = np.einsum("kij,nj->nki", carried[:, :3, :3], points) + carried[:, :3, 3]
            if not ever:
                return np.asarray(draw.clear_up_to(eyes, ends, counts).mean(axis=0))
            clear = draw.patterns(eyes, ends, PATTERNS // len(ends))
            return np.array([clear[..., :count].any(axis=2).mean() for count in counts])

        world = self.setup.world([frame for frame, _ in views])
        return self._in_free_space(world, at, depths, len(eyes))

    def _in_free_space(
        self, world: World, at: Callable[[Floats, Draw], Floats], depths: Floats, lines: int
    ) -> Prediction:
        def tally(draw: Draw) -> list[Floats]:
            origins, directions = self._rays(self._pixels(draw))
            return [at(origins + z * directions, draw) for z in depths]

        integral = integrate(world, tally, *effort(lines))
        return self._allow_for_planes(integral.predict(), depths, integral)

    @cached_property
    def _many_rays(self) -> tuple[Floats, Floats]:
        return self._rays(self._pixels(Draw(self._world, 0, MANY // 4, 0)))

    @cached_property
    def _backdrop_depths(self) -> Floats:
        return self._world.backdrop(*self._many_rays)[0]

    def _tied(self, depths: Floats, slack: float) -> Floats:
        """At most, the share of pixels with a surface within a relative `slack` of each depth."""
        before, after = np.outer([1 - slack, 1 + slack], depths)
        tied = np.diff(np.searchsorted(np.sort(self._backdrop_depths), [before, after]), axis=0)[0]
        for cloud in self._world.clouds:
            near, far = cloud.chord(*self._many_rays)
            starts, stops = np.sort(near[near < far]), np.sort(far[near < far])
            inside = np.searchsorted(starts, after) - np.searchsorted(stops, before)
            tied = tied + inside * (after - before) * cloud.packed.peak * cloud.packed.area
        return np.asarray(tied / len(self._backdrop_depths))

    def _allow_for_planes(
        self, found: Prediction, depths: Floats, integral: Integral
    ) -> Prediction:
        """Widen an accuracy (depths, n) for ties, and for a sliver of plane that no node met."""
        hidden = (self._backdrop_depths < depths[:, None]).mean(axis=1)
        missed = np.where(hidden * integral.nodes < UNSEEN, hidden, 0)
        doubt = found.value * missed[:, None] + self._tied(depths, CONTACT)[:, None]
        return Prediction(found.value, found.accuracy + doubt)


# Several tables bin the same points, so those of the latest integral are kept.
@lru_cache(maxsize=2 * REPEATS)
def _surfaces(sight: SightTheory, draw: Draw) -> tuple[Ints, Surfaces]:
    pixels = sight._pixels(draw)
    return pixels, draw.surfaces(*sight._rays(pixels))


@lru_cache(maxsize=2 * REPEATS)
def _seen_too(sight: SightTheory, draw: Draw) -> tuple[Ints, Surfaces, Floats]:
    pixels, other = sight._pixels(draw), sight.setup.other
    assert other is not None
    return pixels, *draw.seen_too(*sight._rays(pixels), other.position)


def _carrying(frame: Frame) -> Floats:
    """How the points of the first view have been moved by a frame."""
    return frame.world if frame.placements else pose.IDENTITY


def _require_pixels(mask: Bools) -> Bools:
    if not mask.any():
        raise NoTheory("the region holds no pixels")
    return mask


def _classes(values: Floats, edges: Floats) -> Ints:
    return np.asarray(np.searchsorted(edges, values, side="right") + np.isnan(values))


def _by_class(values: Floats, chances: list[Floats], edges: Floats, slack: Floats) -> Floats:
    """Return the mean over rays of each of some chances, (rays, points), in each class of values.

    Two rows follow: the share of rays that add to the last chance, and how much of that a tie
    could move.
    """
    count, rays = len(edges) + 2, len(values)
    classes = _classes(values, edges)
    rows = [np.bincount(classes.ravel(), each.ravel(), count) for each in chances]
    reached = np.zeros((rays, count), bool)
    is_possible = chances[-1] > 0
    reached[np.nonzero(is_possible)[0], classes[is_possible]] = True
    lows, highs = np.append(-np.inf, edges + slack), np.append(edges - slack, np.inf)
    tied = np.zeros(count)
    for step, is_near in (
        (-1, values < lows.take(classes, mode="clip")),
        (1, values > highs.take(classes, mode="clip")),
    ):
        for side in classes[is_near], classes[is_near] + step:
            tied += np.bincount(side, chances[-1][is_near], count)
    return np.asarray(np.array([*rows, reached.sum(axis=0), tied]) / rays)
