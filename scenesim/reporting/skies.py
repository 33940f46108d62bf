"""Hemispherical pictures: the canopy against the sky, under each of a study's conditions."""

import numpy as np
from matplotlib.figure import Figure

from scenesim.measures.canopy import Canopy, pixel_zeniths
from scenesim.reporting.labels import Labels
from scenesim.reporting.scenes import SIDE
from scenesim.reporting.style import ShownFigure, styled
from scenesim.studies.study import Study
from scenesim.trials.setup import Data

MAX_PICTURES, ACROSS, INCHES = 6, 3, 3.4
SKY, CANOPY, PAGE = (205, 228, 250), (28, 48, 24), (255, 255, 255)


def plot_skies(study: Study) -> Figure | None:
    """Draw the first scene with the rings of the measure `canopy`, if the study has that."""
    names = [name for name, own in study.variants[0].measures.items() if isinstance(own, Canopy)]
    if not names or Data.GEOMETRY not in study.source.setups[0].provides:
        return None
    shown = list(zip(study.variants, study.source.trials(0), strict=True))[:MAX_PICTURES]
    across, down = min(len(shown), ACROSS), -(-len(shown) // ACROSS)
    labels = Labels(study)
    with styled():
        figure = ShownFigure(figsize=(across * INCHES, down * (INCHES + 0.4)), layout="constrained")
        for place, (variant, trial) in enumerate(shown, 1):
            small, measure = trial.without_targets.shrink(SIDE), variant.measures[names[0]]
            assert isinstance(measure, Canopy)
            picture = np.where(np.isinf(small.depth)[..., None], SKY, CANOPY)
            picture[np.isnan(small.depth)] = PAGE
            ax = figure.add_subplot(down, across, place)
            ax.imshow(picture.astype(np.uint8), interpolation="bilinear")
            zeniths = np.degrees(pixel_zeniths(small.camera.grid)).reshape(small.depth.shape)
            rings = measure.rings_in(trial.camera)
            if min(zeniths.shape) > 1:
                ax.contour(zeniths, rings, colors="#f5a000", linewidths=0.7)
            ax.set_title("\n".join(labels[key].at(at) for key, at in variant.labels.items()), y=1)
            caption = f"rings from {rings[0]:g}° to {rings[-1]:g}°"
            ax.annotate(caption, (0.5, -0.01), xycoords="axes fraction", ha="center", va="top")
            ax.set_axis_off()
    return figure
