"""Whole jobs on `large-squares`, with one worker."""

import io
import itertools
import shutil
import tomllib
from functools import partial

import numpy as np
from matplotlib.figure import Figure

import scenesim as ss
from scenesim.runs.plan import Plan

NAME = "large-squares"


def save(figure):
    figure.savefig(io.BytesIO())


def bare_figures(count):
    for _ in range(count):
        figure = Figure(layout="constrained")
        figure.subplots().errorbar(range(20), range(20), 1)
        save(figure)


def read_all(folder):
    return [path.read_bytes() for path in folder.rglob("*") if path.is_file()]


def jobs(size, folder):
    scenes, *resolution = size
    study = ss.load_study(NAME, set={"viewer.resolution": resolution, "scenes": scenes})
    new = (folder / str(number) for number in itertools.count())
    bare = "its scenes alone", partial(Plan(study).measure, range(scenes))

    def case(name, call, floor):
        return name, floor[0], call, floor[1]

    text = ss.show_study(NAME)
    yield "`load_study`", "tomllib", partial(ss.load_study, NAME), partial(tomllib.loads, text)
    run = partial(ss.run, study, workers=1)
    yield case("`run`", run, bare)
    yield case("`run`, stored", lambda: run(out=next(new), report=False), bare)
    results = run(out=(stored := next(new)))
    reading = "reading its files", partial(read_all, stored / "results.zarr")
    yield case("`open_results`, and loading all", lambda: ss.open_results(stored).load(), reading)
    yield case("`remeasure`", partial(ss.remeasure, stored, ["disparity"], workers=1), bare)
    figures = partial(bare_figures, len(list(stored.rglob("*.png"))))
    yield "`report`", "as many bare figures", partial(ss.report, stored), figures
    comparison, figure = ss.compare(results), ("a bare figure", partial(bare_figures, 1))
    yield case("`plot`", lambda: save(ss.plot(comparison, "depth")), figure)
    yield case("`plot_scene`", lambda: save(ss.plot_scene(study.trial(0))), figure)
    yield case("`preview`", lambda: ss.preview(study, next(new)), figure)
    yield case("`fit_smoothness`", partial(ss.fit_smoothness, results), bare)
    yield case("`trial_table`", partial(ss.trial_table, study, workers=1), bare)

    def draw():
        return [eye.image() for index in range(scenes) for eye in study.trial(index).eyes()]

    def export(format):
        ss.export(study, out := next(new), format=format, workers=1)
        shutil.rmtree(out)

    pictures, data = ("its pictures", draw), ss.Dataset(study)
    yield case("`Dataset`", lambda: [data[index] for index in range(scenes)], pictures)
    for format in "middlebury", "kitti", "npz":
        yield case(f"`export`, {format}", partial(export, format), pictures)

    ss.export(study, pairs := next(new), workers=1)
    (answers := next(new)).mkdir()
    for path in pairs.glob("*/disp0.pfm"):
        shutil.copy(path, answers / f"{path.parent.name}.pfm")
    yield case("`score`", partial(ss.score, pairs, answers, workers=1), bare)
    yield case("`analyze`", partial(ss.analyze, pairs, workers=1), bare)
    yield case("`fit_clutter`", partial(ss.fit_clutter, study, scenes=scenes), bare)

    changes = {"viewer.resolution": resolution, "measures": "none"}
    moving = ss.load_study("shear", set=changes).trial(0)
    flow = np.asarray(moving.flow)
    yield (
        "`observe`",
        "`fit_planar_flow`",
        partial(ss.observe, flow, fov_deg=10, per_second=True),
        partial(ss.sfm.fit_planar_flow, flow, moving.camera),
    )
