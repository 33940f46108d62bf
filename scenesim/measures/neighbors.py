"""The joint depths of neighbouring pixels, and how often they lie on different objects."""

from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BeforeValidator, Field

from scenesim import counting
from scenesim.counting.images import Part
from scenesim.geometry.arrays import Floats, Ints
from scenesim.measures.base import DepthBins, bin_axes, bin_cells
from scenesim.measures.estimate import Axis, Counts, Estimate, Plot, Variable, select
from scenesim.measures.neighbor_theory import PairTheory
from scenesim.settings import Count, SettingError
from scenesim.theory import paper
from scenesim.theory.medium import Prediction
from scenesim.trials.regions import Region
from scenesim.trials.setup import Data, Setup
from scenesim.trials.trial import Trial

OneOrMore = BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])
STEP = ("direction", "separation")
LABELS = {"z": "depth z (m)", "v": "inverse depth v (1/m)"}


class Neighbors(DepthBins):
    """The depths of pairs of neighbouring pixels.

    - `neighbors` and `inverse_neighbors` are joint histograms of depth and of inverse depth. Beside
      the bins they have a class for all that is nearer, and one for all that is beyond or escapes.
      The column `paper` is the formula of Langer & Mannan's appendix.
    - `neighbors_by_object` and `inverse_neighbors_by_object` split each cell into the pairs on the
      same object and those on different ones.
    - `discontinuities` is the share of all pairs that lie on different objects, by the nearer
      pixel's depth.

    Maps have no objects, so they get only the joint histograms.
    """

    kind: Literal["neighbors"] = "neighbors"
    bins: Annotated[Count, Field(le=500)] = 20
    """The number of equal bins of depth, up to 500."""
    direction: Annotated[
        tuple[Literal["horizontal", "vertical"], ...], OneOrMore, Field(min_length=1, max_length=2)
    ] = ("horizontal",)
    """Where the second pixel of a pair lies: to the right of the first, or below it. Give one
    direction or a list.
    """
    separation: Annotated[tuple[Count, ...], OneOrMore, Field(min_length=1, max_length=32)] = (1,)
    """The distance between the two pixels, in pixels. Give one number or a list."""

    stored: ClassVar = {
        "pairs": Variable((*STEP, "z", "z_other", "objects"), "pairs", "pairs by their depths"),
        "inverse_pairs": Variable((*STEP, "v", "v_other", "objects"), "pairs", "by inverse depths"),
    }

    def resolve(self, setup: Setup) -> Self:
        for step in self._steps.values():
            if step[0] >= setup.camera.resolution[0] or step[1] >= setup.camera.resolution[1]:
                raise SettingError(f"{max(step)} pixels do not fit in the image", "separation")
        return super().resolve(setup)

    def restore(self, axes: Counts) -> Self:
        return super().restore({key: axes[key][1:-1] for key in ("z_lo", "z_hi")})

    @property
    def _steps(self) -> dict[tuple[int, int], tuple[int, int]]:
        """The (columns, rows) between the pixels, for each index of direction and separation."""
        return {
            (i, j): (pixels, 0) if direction == "horizontal" else (0, pixels)
            for (i, direction), (j, pixels) in product(
                enumerate(self.direction), enumerate(self.separation)
            )
        }

    def count_box(self, trial: Trial, box: Part) -> Counts:
        ids = trial.view.ids
        beyond, escaped = self.bins + 1, self.bins + 2
        binnings = trial.binned(self.edges), trial.binned(self.inverse_depths)
        steps = self._steps.values()
        pairs = np.array([counting.pairs_of_each(binnings, step, ids, box) for step in steps])
        pairs = pairs.reshape(len(self.direction), len(self.separation), *pairs.shape[1:])
        pairs[..., beyond, :, :] += pairs[..., escaped, :, :]
        pairs[..., beyond, :] += pairs[..., escaped, :]
        known = pairs[..., :escaped, :escaped, : 1 if ids is None else 2]
        return {"pairs": known[:, :, 0], "inverse_pairs": known[:, :, 1, ::-1, ::-1]}

    def bytes_per_scene(self, setup: Setup) -> float:
        return 32 * (self.bins + 2) ** 2 * len(self._steps) * len(self.regions or [None])

    def _classes(self, name: str) -> Floats:
        return np.concatenate(
            [[0], self.edges if name == "z" else self.inverse_edges[::-1], [np.inf]]
        )

    def cell_axes(self, setup: Setup) -> dict[str, Axis]:
        axes = {
            "direction": Axis("direction", self.direction),
            "separation": Axis("separation", self.separation, "pixels"),
            "objects": Axis(
                "objects", ["same", "different"] if Data.IDS in setup.provides else ["any"]
            ),
        }
        for (name, units), suffix in product([("z", "m"), ("v", "1/m")], ["", "_other"]):
            axes |= bin_axes(name + suffix, self._classes(name), units)
        return axes

    def region_estimates(self, setup: Setup, region: Region | None) -> list[Estimate]:
        estimates = []
        for index, step in self._steps.items():
            formulas = PairTheory(setup, region, step, (self.edges, self.inverse_depths))
            for name in "zv":
                estimates += self._estimates(setup, formulas, index, name)
        return estimates

    def _estimates(
        self, setup: Setup, formulas: PairTheory, index: tuple[int, int], name: str
    ) -> list[Estimate]:
        step = formulas.step
        variable, table = (
            ("pairs", "neighbors") if name == "z" else ("inverse_pairs", "inverse_neighbors")
        )
        edges = self.edges if name == "z" else self.inverse_depths
        order = np.s_[:, :] if name == "z" else np.s_[::-1, ::-1]
        classes = self._classes(name)
        cells: dict[str, Any] = {f"{name}_lo": classes[:-1, None], f"{name}_hi": classes[1:, None]}
        cells |= bin_cells(f"{name}_other", classes)
        labels = {"direction": self.direction[index[0]], "separation": self.separation[index[1]]}
        estimate = partial(Estimate, labels=labels)

        def pairs(counts: Counts) -> tuple[Floats, Floats]:
            own = counts[variable][:, *index]
            return own, own.sum(axis=(1, 2, 3), keepdims=True)

        def joint(counts: Counts) -> tuple[ArrayLike, ArrayLike]:
            own, total = pairs(counts)
            return own @ np.ones(own.shape[-1]), total[..., 0]

        def first_order() -> Floats:
            z, separation = np.append(0, edges), max(np.divide(step, setup.camera.focal_xy))
            clear = paper.joint_depth(z[:, None], z, separation=separation, **setup.paper_slab())
            return np.asarray(np.diff(np.diff(clear, axis=0, append=0), axis=1, append=0)[order])

        def jumps(counts: Counts) -> tuple[ArrayLike, ArrayLike]:
            own, total = pairs(counts)
            nearer = np.minimum(*np.indices(own.shape[1:3])).ravel()
            by_bin = own[..., 1].reshape(len(own), -1)[:, np.argsort(nearer, kind="stable")]
            starts = np.searchsorted(np.sort(nearer), np.arange(self.bins + 2))
            return np.add.reduceat(by_bin, starts, axis=1)[:, 1:-1], total[:, 0, 0]

        def theory(formula: Callable[[int], Prediction], part: Any) -> Prediction:
            return select(formula("zv".index(name)), part)

        estimates = [
            estimate(
                table,
                f"Neighbouring pixels: joint probability of {name} and {name}\N{PRIME}",
                cells,
                joint,
                Plot("joint", name, LABELS[name], f"{name}_other", f"neighbour's {LABELS[name]}"),
                theory=partial(theory, formulas.joint, order),
                models={"paper": first_order},
                contrasts=_contrasts(self.bins + 2),
                note="" if Data.IDS in setup.provides else NO_IDS,
            )
        ]
        if Data.IDS not in setup.provides:
            return estimates
        by_object = {key: np.asarray(column)[..., None] for key, column in cells.items()}
        by_object["objects"] = np.array(["same", "different"])
        estimates.append(
            estimate(
                f"{table}_by_object",
                "The same, by object",
                {**by_object},
                pairs,
                theory=partial(theory, formulas.by_object, order),
                tested=False,
            )
        )
        if name == "z":
            title = "Discontinuities: neighbours on different objects, by the nearer one's depth"
            plot = Plot(x="z", x_label=LABELS["z"], y_label="share of all pairs")
            formula = partial(theory, formulas.discontinuities, np.s_[1:-1])
            estimates.append(
                estimate("discontinuities", title, bin_cells("z", edges), jumps, plot, formula)
            )
        return estimates


def _contrasts(classes: int) -> Ints:
    """Five ranges of depth each for the diagonal, its neighbours, and the cells on each side."""
    first, second = np.indices((classes, classes))
    apart = np.abs(first - second)
    kind = np.where(apart < 2, apart, 2 + (first < second))
    return np.asarray(5 * kind + 5 * np.minimum(first, second) // classes)


NO_IDS = (
    "Discontinuities, and same against different objects, are left out: maps have no object ids."
)
