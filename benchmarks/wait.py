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


def first_use(env):
    shutil.rmtree(env["NUMBA_CACHE_DIR"], ignore_errors=True)
    return run(env)


def main(first_turns=3, later_turns=9):
    checkouts = {"this": Path(__file__).parent.parent}
    if other := os.environ.get("SCENESIM_OTHER"):
        checkouts["other"] = Path(other).resolve()
    heading("`scenesim run small-squares`", "checkout", "use", "wall (s)", "CPU (s)")
    with tempfile.TemporaryDirectory() as folder:
        installed = [install(path, Path(folder, name)) for name, path in checkouts.items()]
        for use, time, count in ("first", first_use, first_turns), ("later", run, later_turns):
            turns = [list(map(time, installed)) for _ in range(count)]
            for name, times in zip(checkouts, zip(*turns, strict=True), strict=True):
                row(name, use, *map(statistics.median, zip(*times, strict=True)))
