"""Each public function, measure and generator, small and large, beside a peer or a floor.

A family takes a size and an empty folder. It yields each function's name, the name of its peer or
floor, and two calls: its own and theirs. A call is timed before the next is asked for.
"""

import tempfile
from pathlib import Path

import cv2

from benchmarks.functions import arrays, models, scenes, studies
from benchmarks.timing import cpu_ms, heading, row, times

PIXELS = {"160 x 120": (160, 120), "1280 x 960": (1280, 960)}
FAMILIES = {
    "generators": (scenes.generators, {"1,000 objects": 1000, "200,000": 200_000}),
    "statistics": (scenes.measures, PIXELS),
    "verdicts": (scenes.verdicts, {"20 scenes of 160 x 120": (160, 120)}),
    "counts": (arrays.counts, PIXELS),
    "pictures": (arrays.pictures, PIXELS),
    "files": (arrays.files, PIXELS),
    "formulas": (models.formulas, {"10 depths": 10, "1,000": 1000}),
    "fits": (models.fits, {"60 trials": 60, "6,000": 6000}),
    "studies": (
        studies.jobs,
        {"4 scenes of 160 x 120": (4, 160, 120), "12 of 848 x 480": (12, 848, 480)},
    ),
}


def timed(family, size):
    with tempfile.TemporaryDirectory() as folder:
        return {
            (name, rival): cpu_ms(*calls, seconds=0.1, least=1)
            for name, rival, *calls in family(size, Path(folder))
        }


def table(title):
    cv2.setNumThreads(1)
    family, sizes = FAMILIES[title]
    columns = [cell for size in sizes for cell in (size, "ratio")]
    heading(f"{title.capitalize()}: ms, and the ratio to a peer or floor", "of", "beside", *columns)
    by_size = [timed(family, size) for size in sizes.values()]
    for names in by_size[0]:
        pairs = [each[names] for each in by_size]
        row(*names, *(cell for ours, theirs in pairs for cell in (ours, times(ours / theirs))))


def main():
    for title in FAMILIES:
        table(title)
