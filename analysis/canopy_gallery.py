"""Draw docs/images/canopy.png: the skies in the reports of the studies of docs/canopy.md."""

import re
import tomllib
from pathlib import Path

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from PIL import Image

import scenesim as ss
from scenesim.reporting.skies import plot_skies

DOCS = Path(__file__).parents[1] / "docs"


def skies(text):
    figure = plot_skies(ss.Study(**tomllib.loads(text)))
    title = figure.axes[0].title
    title.set_text(title.get_text() or "stand")
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())[..., :3]


if __name__ == "__main__":
    studies = re.findall(r"```toml\n(.*?)```", (DOCS / "canopy.md").read_text("utf-8"), re.DOTALL)
    gallery = Image.fromarray(np.hstack([skies(text) for text in studies])).quantize(32)
    gallery.save(DOCS / "images/canopy.png", optimize=True)
