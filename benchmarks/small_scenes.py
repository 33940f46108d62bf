"""Small scenes, which are how precision is bought, beside a checkout named by SCENESIM_OTHER."""

import os
import statistics
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from benchmarks.timing import command, heading, row

# `small-squares` at 64 pixels, with only `depth` and `binocular`, as every version reads it.
STUDY = """
viewer = { fov_deg = 12, resolution = [64, 64], iod = 0.05 }
measures = { depth = {}, binocular = {} }

[[objects]]
kind = "clutter"
shape = "square"
equivalent_radius = 0.01
attenuation = 0.7
depth = [1, 4]

[[objects]]
kind = "plane"
distance = 5.57
slant_deg = 75
"""
# For each line that it reads, it measures 50 scenes and prints the CPU ms of one.
BARE = """
import sys, time, scenesim
try:
    from scenesim.runs.plan import Plan
except ImportError:
    from scenesim.studies.plan import Plan
plan = Plan(scenesim.load_study("small.toml"))
for turn, _ in enumerate(sys.stdin):
    start = time.process_time()
    plan.measure(range(50 * turn, 50 * turn + 50))
    print(20 * (time.process_time() - start), flush=True)
"""
FEW, MANY = 1_000, 11_000


def bare_scenes(checkouts, folder, turns=100):
    """Return each checkout's CPU ms for a scene. They take short turns, so as to share any load."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "cwd": folder}
    with ExitStack() as stack:
        children = [
            stack.enter_context(
                subprocess.Popen(
                    [sys.executable, "-c", BARE], env=os.environ | {"PYTHONPATH": path}, **pipes
                )
            )
            for path in checkouts
        ]
        times = [[] for _ in children]
        for _ in range(turns):
            for child, own in zip(children, times, strict=True):
                print(file=child.stdin, flush=True)
                own.append(float(child.stdout.readline()))
    return list(map(statistics.median, times))


def stored_run(checkout, folder, scenes):
    """Return the CPU ms of a whole command, with its start-up and its report."""
    with tempfile.TemporaryDirectory() as out:
        arguments = "run", "small.toml", "--scenes", scenes, "--workers", 1, "--out", f"{out}/run"
        return 1e3 * command(*arguments, cwd=folder, env={"PYTHONPATH": checkout})[1]


def stored_scenes(checkouts, folder, turns=5):
    """Return what a scene adds to each checkout's stored run, in CPU ms. They too take turns."""
    for path in checkouts:
        stored_run(path, folder, 10)  # which compiles whatever is left
    added = [[] for _ in checkouts]
    for _ in range(turns):
        for path, own in zip(checkouts, added, strict=True):
            own.append(stored_run(path, folder, MANY) - stored_run(path, folder, FEW))
    return [statistics.median(own) / (MANY - FEW) for own in added]


def main():
    checkouts = {"this": str(Path(__file__).parent.parent)}
    if other := os.environ.get("SCENESIM_OTHER"):
        checkouts["other"] = str(Path(other).resolve())
    title = "`small-squares` at 64², with `depth` and `binocular` (CPU ms a scene)"
    heading(title, "scenes", *checkouts, *(["share"] if other else []))
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "small.toml").write_text(STUDY)
        for name, timer in (("bare", bare_scenes), ("in a stored run", stored_scenes)):
            times = timer(checkouts.values(), folder)
            row(name, *times, *([times[0] / times[1]] if other else []))
