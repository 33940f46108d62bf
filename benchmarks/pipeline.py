"""Whole scenes and single measures, beside the best that moderngl, OpenCV and NumPy can do."""

import math
from functools import partial
from itertools import count

import numpy as np

import scenesim as ss
from benchmarks import peers
from benchmarks.timing import cpu_ms, heading, row, times
from scenesim.runs.plan import Plan

EDGES = np.linspace(1, 4, 21)
STUDIES = {"small-squares": 0.01, "large-squares": 0.04}


def opencv_gaps(depth, focal, radii):
    """One exact distance transform for each depth serves all the radii."""
    import cv2

    cv2.setNumThreads(1)
    counts, distance = np.zeros((20, len(radii)), int), np.empty_like(depth)
    for i, z in enumerate(EDGES[1:].tolist()):
        is_open = (depth > z).view(np.uint8)
        cv2.distanceTransform(is_open, cv2.DIST_L2, cv2.DIST_MASK_PRECISE, distance)
        for j, pixels in enumerate((radii * focal / z).tolist()):
            inner = np.s_[math.ceil(pixels) : len(depth) - math.ceil(pixels)]
            counts[i, j] = np.count_nonzero(
                distance[inner, inner] > math.sqrt(int(pixels**2) + 0.5)
            )
    return counts


def numpy_classes(values, low, high):
    """Equal bins by arithmetic, which is several times quicker than `np.histogram`."""
    return np.clip((values - low) * (20 / (high - low)) + 1, 0, 21).astype(np.int16)


def numpy_histograms(depth, ids):
    different = ids[:, 1:] != ids[:, :-1]
    counts = []
    for classes in (numpy_classes(depth, 1, 4), numpy_classes(1 / depth, 0.25, 1)):
        pairs = (classes[:, :-1] * 22 + classes[:, 1:]) * 2 + different
        counts += [np.bincount(classes.ravel()), np.bincount(pairs.ravel())]
    return counts


def numpy_binocular(left, right, focal):
    """By the other eye's nearest pixel: quicker than any shadow ray, though not exact."""
    columns = (
        np.arange(0.5, len(right), dtype=np.float32) + np.float32(focal * 0.05) / right
    ).astype(np.int32)
    both = np.take_along_axis(
        left, np.minimum(columns, len(right) - 1), axis=1
    ) > right * np.float32(0.999)
    return np.bincount((2 * numpy_classes(right, 1, 4) + both).ravel())


def draw_left_eye(trial):
    """No measure needs this depth, but the peers read it, so we draw it too."""
    ss.render(trial.scene, trial.other, ids=False)
    return 0


def whole_scenes():
    heading(
        "A whole scene: sampling, two eyes and four measures (ms)",
        "study",
        "scenesim",
        "peers",
        "lead",
        "as a run does it, without the left view",
        "lead",
    )
    for name, radius in STUDIES.items():
        study = ss.load_study(name)
        plan = Plan(study.with_settings({"measures.left": draw_left_eye}))
        first, radii = study.trial(0), np.array([0, 0.5, 1, 2]) * radius
        draw = peers.ModernGL([first.other, first.camera], ids=True)

        def ours(plan=plan, index=count()):  # noqa: B008
            plan.measure([next(index)])

        def as_run(plan=Plan(study), index=count()):  # noqa: B008
            plan.measure([next(index)])

        def theirs(study=study, draw=draw, radii=radii, index=count()):  # noqa: B008
            left, right = draw(*peers.triangles(study.scene(next(index)).shapes[0]))
            focal = draw.cameras[0].focal
            opencv_gaps(right, focal, radii)
            numpy_histograms(right, draw.ids)
            numpy_binocular(left, right, focal)

        # Each of ours follows the peers, who leave nothing of it in the caches.
        own, other, lean, _ = cpu_ms(ours, theirs, as_run, theirs, seconds=16)
        row(name, own, other, times(other / own), lean, times(other / lean))


def measures():
    heading("Measures of one 1024² view (ms)", "measure", "scenesim", "peer", "its time", "lead")
    for name, radius in STUDIES.items():
        trials, radii = (
            [ss.load_study(name).trial(i) for i in range(4)],
            np.array([0, 0.5, 1, 2]) * radius,
        )
        pairs = []
        for trial in trials:
            arguments = trial.depth, trial.camera, EDGES[1:], radii
            ours = partial(ss.measures.true_gap_counts, *arguments)
            theirs = partial(opencv_gaps, trial.depth, trial.camera.focal, radii)
            assert (ss.measures.gap_counts(*arguments)[0] == theirs()).all()
            pairs.append(cpu_ms(ours, theirs, seconds=0))
        own, other = np.mean(pairs, axis=0).tolist()
        row(
            f"gaps, 20 depths x 4 radii, {name}",
            own,
            "OpenCV, the disk's pixels only",
            other,
            times(other / own),
        )

        def histograms(trial=trials[0]):
            for edges in (EDGES, 1 / np.linspace(1, 0.25, 21)):
                classes = ss.measures.binned(trial.depth, edges)
                classes.counts(), classes.pairs((1, 0), trial.ids)

        own, other = cpu_ms(histograms, partial(numpy_histograms, trials[0].depth, trials[0].ids))
        row(f"depth and neighbours in z and v, {name}", own, "NumPy", other, times(other / own))
