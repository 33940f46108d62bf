"""Where an algorithm went wrong, in its median scene and in its worst."""

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import BoundaryNorm
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from scenesim.comparison.compare import Comparison
from scenesim.counting.errors import metric_ratios
from scenesim.measures.scores import Score
from scenesim.reporting.labels import Labels
from scenesim.reporting.style import ShownFigure, keep_as_text, styled
from scenesim.studies.study import Study

STEPS = [0, 0.25, 0.5, 1, 2, 3, 6, 12]  # of the error, in pixels
WIDTH = 9.2  # inches
BAD2 = 2  # its place among the metrics
NO_ANSWER, NO_TRUTH = "#00a6d6", "#d9d9d9"


def plot_error_maps(comparison: Comparison, name: str, study: Study) -> Figure:
    """Scenes are ranked by bad2, in the first variant. `study` must have the algorithm itself."""
    tallies = comparison.run.counts(name)["by_pixels"].isel(dict.fromkeys(study.dims, 0))
    above, below = metric_ratios(tallies.to_numpy().sum(axis=1))
    shares = above[:, BAD2] / np.maximum(below[:, BAD2], 1)
    order = np.argsort(shares, kind="stable")
    measure = study.variants[0].measures[name]
    assert isinstance(measure, Score)
    rows, columns = study.source.setups[0].camera.shape
    height = float(np.clip(4.0 * rows / columns, 1.5, 5))
    colors = colormaps["magma_r"].with_extremes(bad=NO_ANSWER)
    norm = BoundaryNorm(STEPS, colors.N, extend="max")
    with styled():
        figure = ShownFigure(figsize=(WIDTH, 2 * height + 1.0), layout="constrained")
        axes = figure.subplots(2, 2)
        for (left, right), word, index in zip(
            axes, ("Median", "Worst"), order[[(len(order) - 1) // 2, -1]].tolist(), strict=True
        ):
            trial = study.trial(index)
            answer, truth = measure.answer_and_truth(trial)
            shape = rows, columns, -1
            error = np.linalg.norm((answer - truth.flow).reshape(shape), axis=2)
            no_truth = np.isnan(truth.flow.reshape(shape)).any(axis=2)
            left.imshow(measure.pictures(trial)[0])
            drawn = right.imshow(error, cmap=colors, norm=norm, interpolation="nearest")
            grey = colormaps["gray"].with_extremes(under=NO_TRUTH, bad=(0, 0, 0, 0))
            right.imshow(
                np.where(no_truth, -1, np.nan), grey, vmin=0, vmax=1, interpolation="nearest"
            )
            left.set_title(f"{word}: scene {index}")
            right.set_title(f"{shares[index]:.1%} of pixels are off by over 2, or lack an answer")
            left.set_axis_off()
            right.set_axis_off()
        if study.dims:
            labels, first = Labels(study), study.variants[0].labels
            place = ", ".join(labels[dim].at(value) for dim, value in first.items())
            keep_as_text([figure.suptitle(place)])
        figure.colorbar(
            drawn, ax=axes[:, 1], shrink=0.7, label=f"error in {measure.quantity} (pixels)"
        )
        keys = [
            Patch(color=NO_ANSWER, label="no answer"),
            Patch(color=NO_TRUTH, label="no surface"),
        ]
        figure.legend(handles=keys, loc="outside lower right", ncols=2)
    return figure
