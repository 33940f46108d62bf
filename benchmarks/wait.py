"""The wait for `scenesim run small-squares`, beside another checkout named by SCENESIM_OTHER."""

import compileall
import os
import shutil
import statistics
import tempfile
from pathlib import Path

from benchmarks.timing import command, heading, row


def install(checkout, folder):
    """Copy the package and compile its bytecode, as pip would. Return the settings that run it."""
    shutil.copytree(checkout / "scenesim", folder / "scenesim")
    compileall.compile_dir(folder, quiet=1)
    return {"PYTHONPATH": str(folder), "NUMBA_CACHE_DIR": str(folder / "kernels")}


def run(env):
    """Return the wall and CPU seconds of one run."""
    with tempfile.TemporaryDirectory() as folder:
        return command("run", "small-squares", cwd=folder, env=env)[:2]


def main(repeats=5):
    checkouts = {"this": Path(__file__).parent.parent}
    if other := os.environ.get("SCENESIM_OTHER"):
        checkouts["other"] = Path(other).resolve()
    heading("`scenesim run small-squares`", "checkout", "use", "wall (s)", "CPU (s)")
    with tempfile.TemporaryDirectory() as folder:
        installed = {name: install(path, Path(folder, name)) for name, path in checkouts.items()}
        for name, env in installed.items():
            row(name, "first", *run(env))
        turns = [list(map(run, installed.values())) for _ in range(repeats)]
    for name, times in zip(checkouts, zip(*turns, strict=True), strict=True):
        row(name, "later", *map(statistics.median, zip(*times, strict=True)))
