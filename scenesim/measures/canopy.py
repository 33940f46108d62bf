"""A hemispherical photograph: the gap fraction by zenith angle, and the leaf area index."""

import math
import warnings
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import AfterValidator, Field

from scenesim.generators.base import Generator
from scenesim.generators.clutter import Clutter
from scenesim.generators.plants.forest import Forest
from scenesim.geometry import Camera
from scenesim.geometry.arrays import Floats, Ints
from scenesim.geometry.pixel_grid import PixelGrid
from scenesim.measures.base import Measure
from scenesim.measures.estimate import Average, Axis, Counts, Estimate, Plot, Variable
from scenesim.measures.leaf_area import HINGE, Bands, leaf_area_table, true_leaf_area
from scenesim.settings import Number, SettingError
from scenesim.theory.canopy import Ring, open_sky
from scenesim.theory.medium import Prediction
from scenesim.theory.sight_lines import Integral
from scenesim.trials.setup import Data, Setup
from scenesim.trials.trial import Trial

RINGS = (0, 15, 30, 45, 60, 75)
WIDEST = 85  # degrees, to which the leaf area index can use the rings
# A ray's path through a layer grows by this share across a band. The logarithm of a wider one's
# mean gap fraction would not be the mean of the logarithms.
BAND = 0.04


def _rising(edges: tuple[float, ...]) -> tuple[float, ...]:
    if any(low >= high for low, high in pairwise(edges)):
        raise ValueError(f"must rise, as in [0, 15, 30], got {list(edges)}")
    return edges


Zenith = Annotated[Number, Field(ge=0, le=180)]
Edges = Annotated[tuple[Zenith, ...], Field(min_length=2, max_length=181), AfterValidator(_rising)]


class Canopy(Measure):
    """A hemispherical photograph: gap fractions and leaf area indices. See docs/canopy.md.

    Zenith angles are from the optical axis of any lens but an orthographic one. A gap is a ray that
    hits nothing, so to look down into a canopy, leave out the ground.

    `canopy_gaps` has the share of each ring's solid angle that is gap. Its theory is Beer's law
    where the rays cross a whole layer of independent leaves, and otherwise that of sight lines.
    Trees have none.

    `canopy` has these rows, named in its column `quantity`:

    - `true_lai`: the one-sided leaf area ahead of the eye, over ground area. For clutter it is
      counted along the optical axis, and a sphere counts half its surface. For a forest seen
      straight up or down it is that of the drawn leaves, over the area in which the feet stand. It
      is empty if there are other objects than those, planes and targets, or clutter with a
      `sight_distance`.
    - `effective_lai_miller`: Miller's integral, 2 ∫ K sin θ dθ, where K is the contact number,
      -cos θ ln P, and P is the gap fraction.
    - `effective_lai_57.5`: 2 K from 55° to 60°, where leaves of any angles show about half their
      area.
    - `clumping_index`: Miller's index over the true one.

    `zenith_hi_deg` is where the angles that were used end: at the last ring, at 85°, or where gaps
    are too rare to give P to 25%. `rule_error` is the most by which the index could be off for
    uniform leaves of unknown angles. It is no part of `sem`, and an index is empty if it would pass
    20%. `theory` is what the same rule makes of the theory's gap fractions, and gets no verdict.
    """

    kind: Literal["canopy"] = "canopy"
    rings_deg: Edges | None = None
    """The zenith angles at the rings' edges. The default is `[0, 15, 30, 45, 60, 75]`, as far as
    the image reaches.
    """

    version: ClassVar[int] = 2
    is_compiled: ClassVar[bool] = True
    samples_rays: ClassVar[bool] = True
    stored: ClassVar = {
        "gaps": Variable(("band",), "sr", "solid angle in which the sky is seen"),
        "known": Variable(("band",), "sr", "solid angle of the pixels whose depth is known"),
        "leaf_area_index": Variable((), "", "the true one, along the optical axis; NaN if unknown"),
    }

    def needs(self) -> Data:
        return Data.CENTRE

    def resolve(self, setup: Setup) -> Self:
        rings = self.rings_in(setup.camera)
        for each in setup.objects:
            _check_stand(each, setup.frames[0].seen_from(each.name, setup.camera), rings[-1])
        return self.replace(rings_deg=rings)

    def rings_in(self, camera: Camera) -> tuple[float, ...]:
        """Return the edges of the rings, each of which must hold some of a camera's pixels."""
        zeniths = np.degrees(pixel_zeniths(camera.grid))
        widest = float(np.nanmax(zeniths))
        rings = self.rings_deg or RINGS[: 1 + max(1, sum(low + 1 < widest for low in RINGS[:-1]))]
        counts = np.histogram(zeniths[np.isfinite(zeniths)], rings)[0]
        for (low, high), count in zip(pairwise(rings), counts, strict=True):
            if not count:
                cure = "more pixels or wider rings" if low < widest else "a wider lens"
                raise SettingError(
                    f"has no pixel from {low:g} to {high:g} degrees, in an image that reaches "
                    f"{widest:.3g}: use {cure}",
                    "rings_deg",
                )
        return rings

    def restore(self, axes: Counts) -> Self:
        default = [edge for edge in RINGS if edge <= axes["band_hi"][-1]]
        return self.replace(rings_deg=self.rings_deg or default)

    @cached_property
    def _edges(self) -> tuple[float, ...]:
        """Those of the narrow bands in which gaps are counted, in degrees. Rings are their sums."""
        assert self.rings_deg
        first, last = self.rings_deg[0], self.rings_deg[-1]
        stops = sorted({*self.rings_deg, *(at for at in (*HINGE, WIDEST) if first < at < last)})
        edges = [first]
        for low, high in pairwise(stops):
            if high <= WIDEST:
                cosines = np.cos(np.radians([low, high]))
                count = math.ceil(math.log(cosines[0] / cosines[1]) / BAND)
                between = np.geomspace(cosines[0], cosines[1], count + 1)[1:-1]
                edges += np.degrees(np.arccos(between)).round(6).tolist()
            edges.append(high)
        return tuple(edges)

    def count(self, trial: Trial) -> Counts:
        trial = trial.without_targets
        bands, solid_angles = _bands(trial.camera.grid, self._edges)
        depth, size = trial.depth.ravel(), len(self._edges) + 1
        return {
            "gaps": np.bincount(bands, solid_angles * np.isinf(depth), size)[1:-1],
            "known": np.bincount(bands, solid_angles * ~np.isnan(depth), size)[1:-1],
            "leaf_area_index": np.array(true_leaf_area(trial)),
        }

    def variables(self, counts: Counts) -> dict[str, Variable]:
        return self.stored

    def axes(self, setup: Setup) -> dict[str, Axis]:
        return {
            "band_lo": Axis("band", self._edges[:-1], "deg"),
            "band_hi": Axis("band", self._edges[1:], "deg"),
        }

    def estimates(self, setup: Setup, shapes: dict[str, tuple[int, ...]]) -> list[Estimate]:
        rings = np.array(self.rings_deg, np.float64)
        firsts = np.searchsorted(self._edges, rings[:-1])

        def by_ring(values: Floats) -> Floats:
            return np.add.reduceat(values, firsts, axis=-1)

        def theory() -> Prediction:
            whole = by_ring(self._describe(setup.camera).solid_angles)
            return _expected(setup, self._edges).predict(lambda gaps: by_ring(gaps) / whole, rare=0)

        gaps = Estimate(
            "canopy_gaps",
            "Gap fraction by zenith angle",
            {"zenith_lo_deg": rings[:-1], "zenith_hi_deg": rings[1:]},
            lambda counts: (by_ring(counts["gaps"]), by_ring(counts["known"])),
            Plot(x="zenith_deg", x_label="zenith angle (deg)", y_label="gap fraction"),
            theory=theory,
            note="The share of each ring's solid angle in which the sky is seen.",
            remarks={"zenith_deg": (rings[:-1] + rings[1:]) / 2},
        )
        return [gaps]

    def derived_estimates(self, setup: Setup, average: Average, scenes: int) -> list[Estimate]:
        bands = self._describe(setup.camera)
        return [leaf_area_table(bands, average, scenes, lambda: _expected(setup, self._edges))]

    def _describe(self, camera: Camera) -> Bands:
        (bands, solid_angles), size = _bands(camera.grid, self._edges), len(self._edges) + 1
        secants = np.nan_to_num(1 / np.cos(pixel_zeniths(camera.grid)))
        whole, paths = (
            np.bincount(bands, solid_angles * each, size)[1:-1] for each in (1, secants)
        )
        is_usable = (whole > 0) & (np.array(self._edges[1:]) <= WIDEST)
        cosines = np.divide(whole, paths, out=np.full(len(whole), np.nan), where=is_usable)
        return Bands(np.array(self._edges, np.float64), cosines, whole.astype(np.float64))


def _check_stand(stand: Generator, camera: Camera, widest_deg: float) -> None:
    """Guard against open sky that the leaves did not leave, which would pass for clumping."""
    if not isinstance(stand, Clutter | Forest):
        return
    box = np.array(stand.bounds())
    if isinstance(stand, Forest):
        is_among = (np.clip(camera.position, *box.T) == camera.position).all()
        if is_among and not stand.clearance and "avoid_eyes" not in stand.model_fields_set:
            raise SettingError(
                f"would look out of a clearing that {stand.name!r} leaves about the eye. Give that "
                "forest avoid_eyes = false to stand under its crowns, or true to keep the clearing"
            )
        box[0], box[2] = stand.x_range, stand.z_range
    axis = camera.rotation[:, 2]
    along, (low, high) = np.abs(axis).argmax(), box.T - camera.position
    height = high[along] if axis[along] > 0 else -low[along]
    room = np.delete(np.minimum(-low, high), along).min()
    needed = height * math.tan(math.radians(min(widest_deg, WIDEST)))
    if abs(axis[along]) > 1 - 1e-9 and 0 < needed < math.inf and room < needed:
        warnings.warn(
            f"the canopy's outer rings look out through the sides of {stand.name!r}, so its "
            f"effective index will be too low: let it reach {needed:.3g} m each way from the eye",
            stacklevel=1,
        )


@lru_cache(maxsize=4)
def pixel_zeniths(grid: PixelGrid) -> Floats:
    """Return each pixel's angle from the optical axis, in radians; NaN if it has no ray."""
    x, y, z = grid.rays().reshape(-1, 3).T
    return np.arctan2(np.hypot(x, y), z)


@lru_cache(maxsize=4)
def _bands(grid: PixelGrid, edges: tuple[float, ...]) -> tuple[Ints, Floats]:
    """Each pixel's band, counted from 1, and its solid angle."""
    bands = np.searchsorted(edges, np.degrees(pixel_zeniths(grid)), side="right")
    return bands, np.nan_to_num(grid.solid_angles()).ravel()


@lru_cache(maxsize=16)  # both tables ask
def _expected(setup: Setup, edges: tuple[float, ...]) -> Integral:
    world, camera = setup.world(), setup.camera
    bands, solid_angles = _bands(camera.grid, edges)
    rays = camera.rays().reshape(-1, 3)
    order = np.lexsort((np.arctan2(rays[:, 1], rays[:, 0]), bands))
    rays = rays / np.linalg.norm(rays, axis=1, keepdims=True) @ camera.rotation.T
    pixels = np.split(order, np.searchsorted(bands[order], range(1, len(edges) + 1)))[1:-1]
    rings = [Ring(rays[own], solid_angles[own]) for own in pixels]
    return open_sky(world, camera.position, rings)
