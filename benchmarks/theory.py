"""The theory of a study with the four usual measures, by closed forms and by sight lines."""

import time

import scenesim as ss
from benchmarks.timing import heading, row
from scenesim.runs.plan import Plan

TOE_IN = {"viewer.eyes": "toe-in", "viewer.convergence": 2.5}
BOX = {"objects.clutter.x_range": [-0.5, 0.5], "objects.clutter.y_range": [-0.3, 0.3]}
CASES = {
    "the paper's large squares, by closed forms": {},
    "toe-in eyes": TOE_IN,
    "a box, seen obliquely": BOX | {"viewer.position": [-1, 0, 0], "viewer.look_at": [0, 0, 2.5]},
    "clumps of 10": {"objects.clutter.clumps": {"size": 10, "spread": 0.1}},
    "clumps of 500": {"objects.clutter.clumps": {"size": 500, "spread": 0.3}},
    "tight clumps of 500": {"objects.clutter.clumps": {"size": 500, "spread": 0.1}},
}


def predict(changes):
    """Work out every table's theory. The study is new, so that nothing is remembered."""
    plan = Plan(ss.load_study("large-squares", set=changes))
    for measure in plan.variants[0].measures.values():
        for estimate in measure.estimates(plan.setups[0], {}):
            if estimate.theory:
                estimate.theory()


def main():
    heading("Theory for depth, gaps, neighbours and two eyes", "Study", "CPU (s)")
    for changes in ({}, TOE_IN):  # which load their libraries and compile the kernels
        predict(changes)
    for name, changes in CASES.items():
        start = time.process_time()
        predict(changes)
        row(name, time.process_time() - start)
