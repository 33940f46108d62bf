"""Seven set-ups that have no closed form: python analysis/any_viewer.py [SCENES]

Each is run, and judged against its own theory and against a density that is 10% off.
"""

import sys
import tempfile
from pathlib import Path

from random_studies import MESH

import scenesim as ss

CLUTTER = {"kind": "clutter", "shape": "square", "width": 0.3, "density": 14, "depth": [1, 3]}
BOX = {"x_range": [-0.6, 0.9], "y_range": [-0.5, 0.7]}
VIEWER = {"fov_deg": 30, "resolution": [64, 64], "iod": 0.1}
USUAL = {"depth": {}, "gaps": {"bins": 4, "ratios": [0, 1]}, "neighbors": {}, "binocular": {}}


def set_ups(mesh):
    """Each one's changes to the clutter and the viewer, and its measures."""
    grain = {"shape": "mesh", "mesh": {"path": mesh}, "width": None, "scale": 0.15}
    turning = {"velocity": [0.8, 0.1, 0.5], "angular_velocity": [0, -0.8, 0], "sway": [0, 0.1, 0]}
    return {
        "toe-in eyes": ({}, {"eyes": "toe-in", "convergence": 1.5}, USUAL | {"disparity": {}}),
        "an oblique box": (BOX, {"position": [-1.5, -0.3, 0], "look_at": [0, 0, 2]}, USUAL),
        "clumps": ({"clumps": {"size": 10, "spread": 0.2}}, {}, USUAL),
        "opaque clumps": ({"clumps": {"size": 100, "spread": 0.2}}, {}, USUAL),
        "mesh grains": (grain | {"orientation": "planophile"}, {}, USUAL),
        "a fisheye": (
            BOX | {"depth": [0.3, 2]},
            {"lens": "fisheye", "fov_deg": 180},
            {name: USUAL[name] for name in ("depth", "neighbors", "binocular")},
        ),
        "a curved path": (
            {},
            {"motion": turning, "frames": 6, "rate": 15, "iod": 0},
            {"viewpoints": {"bins": 3}, "speed": {}},
        ),
    }


def main(scenes=5000):
    print(
        "| Set-up | Verdicts | Least p | Best detectable error | Least p, density 10% low, high |"
    )
    print("|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        (mesh := Path(folder, "grain.obj")).write_text(MESH)
        for name, (clutter, viewer, measures) in set_ups(mesh).items():
            study = ss.Study(objects=[CLUTTER | clutter], viewer=VIEWER | viewer, measures=measures)
            results = ss.run(study, scenes=scenes, workers=1)
            right, *wrong = (
                ss.compare(results, set={"objects.clutter.density": CLUTTER["density"] * factor})
                for factor in (1, 0.9, 1.1)
            )
            counts = right.verdicts["verdict"].value_counts()
            columns = [
                name,
                ", ".join(f"{count} {verdict}" for verdict, count in counts.items()),
                f"{right.verdicts['p_value'].min():.2g}",
                f"{right.verdicts['detectable_error'].min():.1%}",
                ", ".join(f"{each.verdicts['p_value'].min():.0e}" for each in wrong),
            ]
            print(f"| {' | '.join(columns)} |", flush=True)
            for row in right.verdicts.query("verdict != 'consistent'").itertuples():
                print(f"{name}, {row.statistic}: {row.reason}", file=sys.stderr)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
