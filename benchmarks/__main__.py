"""python -m benchmarks [SECTION...] prints each section's table. Leave the computer idle."""

import os
import subprocess
import sys

# One thread gives every peer its least CPU time.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ[variable] = "1"
os.environ["LP_NUM_THREADS"] = "0"

from benchmarks import (  # noqa: E402
    backends,
    commands,
    forests,
    functions,
    lenses,
    maps,
    meshes,
    natural,
    observer,
    observer_fit,
    pipeline,
    rendering,
    scale,
    scoring,
    small_scenes,
    tasks,
    theory,
    wait,
)

SECTIONS = {
    "render": rendering.render,
    "peers": rendering.all_peers,
    "occlusion": rendering.occlusion,
    "flow": rendering.flow_and_images,
    "forests": forests.main,
    "natural": natural.main,
    "lenses": lenses.main,
    "scenes": pipeline.whole_scenes,
    "small-scenes": small_scenes.main,
    "measures": pipeline.measures,
    "theory": theory.main,
    "functions": functions.main,
    "commands": commands.main,
    "wait": wait.main,
    "meshes": meshes.main,
    "maps": maps.main,
    "scoring": scoring.main,
    "tasks": tasks.main,
    "cores": scale.cores,
    "long": scale.long_runs,
    "safety": scale.safety,
    "huge": scale.huge_scenes,
    "backends": backends.main,
    "observer": observer.main,
    "observer-fit": observer_fit.main,
}

if unknown := set(sys.argv[1:]) - SECTIONS.keys():
    sys.exit(f"no section is named {unknown.pop()!r}: choose from {', '.join(SECTIONS)}")
if len(sys.argv) == 2:
    SECTIONS[sys.argv[1]]()
else:  # a process for each, so that none inherits another's memory or OpenGL context
    for name in sys.argv[1:] or SECTIONS:
        subprocess.run([sys.executable, "-m", "benchmarks", name], check=True)
