"""Every command, on small and large input, beside the imports that it cannot avoid."""

import shutil
import tempfile
from pathlib import Path

import numpy as np

import scenesim as ss
from benchmarks import responses
from benchmarks.timing import command, heading, process, row, times

SIZES = {
    "small": {"width": 160, "height": 120, "scenes": 4, "exported": 2, "trials": 60},
    "large": {"width": 1280, "height": 960, "scenes": 200, "exported": 20, "trials": 6000},
}
PARSING = "typer"
CHECKING = f"{PARSING}, numpy, pydantic.main"
WRITING = f"{CHECKING}, numba, pandas"
DRAWING = f"{CHECKING}, numba, matplotlib.figure"
FITTING = f"{CHECKING}, pandas, scipy.optimize, matplotlib.figure"
REPORTING = f"{FITTING}, numba, zarr"
PIXELS = "--set viewer.resolution=[{width},{height}]"
# Each command's name, its floor, and what follows the name. Later ones use earlier ones' files.
COMMANDS = [
    ("--help", PARSING, ""),
    ("list", PARSING, ""),
    ("show", PARSING, "large-disks"),
    ("preview", DRAWING, f"large-disks {PIXELS}"),
    ("run", REPORTING, f"large-disks {PIXELS} --scenes {{scenes}} --out run"),
    ("report", REPORTING, "run"),
    ("measure", REPORTING, "run disparity"),
    ("priors", FITTING, "run"),
    ("export", WRITING, f"large-disks {PIXELS} --scenes {{exported}} --out pairs"),
    ("analyze", REPORTING, "pairs"),
    ("fit", FITTING, "pairs"),
    ("score", REPORTING, "pairs answers"),
    ("observe", DRAWING, "flow.npy --fov-deg 10 --per-second"),
    ("fit-observer", DRAWING, "reports.csv"),
    ("fit-choices", FITTING, "choices.csv"),
]
BUILT_IN = ["bare-tree", "canopy", "fixating-eyes", "moving-viewer", "shear"]


def write_inputs(folder, size):
    changes = {"viewer.resolution": [size["width"], size["height"]], "measures": "none"}
    moving = ss.load_study("shear", set=changes)
    np.save(folder / "flow.npy", moving.trial(0).flow)
    responses.reports(size["trials"]).to_csv(folder / "reports.csv", index=False)
    responses.choices(size["trials"]).to_csv(folder / "choices.csv", index=False)


def time_all(size):
    """Return each command's wall and CPU seconds."""
    with tempfile.TemporaryDirectory() as temporary:
        write_inputs(folder := Path(temporary), size)
        spent = []
        for name, _, rest in COMMANDS:
            if name == "score":
                (folder / "answers").mkdir()
                for path in folder.glob("pairs/*/disp0.pfm"):
                    shutil.copy(path, folder / "answers" / f"{path.parent.name}.pfm")
            spent.append(command(name, *rest.format(**size).split(), cwd=folder)[:2])
        return spent


def main():
    time_all(SIZES["small"])  # compiles the kernels
    floors = {
        floor: min(process("-c", f"import {floor}")[0] for _ in range(2))
        for floor in {floor for _, floor, _ in COMMANDS}
    }
    columns = "imports", "small", "ratio", "large", "large, CPU"
    heading("Commands, with start-up (wall s)", "scenesim ...", *columns)
    for (name, floor, _), small, large in zip(
        COMMANDS, *map(time_all, SIZES.values()), strict=True
    ):
        row(f"`{name}`", floors[floor], small[0], times(small[0] / floors[floor]), *large)

    heading("Built-in studies, with their reports", "scenesim run ...", "wall (s)", "CPU (s)")
    with tempfile.TemporaryDirectory() as folder:
        for name in BUILT_IN:
            command("run", name, "--scenes", 2, "--out", f"warm/{name}", cwd=folder)
            row(f"`{name}`", *command("run", name, cwd=folder)[:2])
