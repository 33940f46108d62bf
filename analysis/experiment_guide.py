"""Follow docs/experiments.md to the letter, in a new folder, and draw its pictures.

python analysis/experiment_guide.py FOLDER
"""

import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
from PIL import Image

DOCS = Path(__file__).parent.parent / "docs"
SIDE = 330  # pixels of each eye's picture


def follow(folder):
    text = (DOCS / "experiments.md").read_text("utf-8")
    for language, code in re.findall(r"^```(\w+)\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
        if language == "toml":
            name = code.splitlines()[0].removeprefix("# ")
            (folder / name).write_text(code, encoding="utf-8")
        else:
            program = ["sh", "-e"] if language == "sh" else [sys.executable]
            subprocess.run([*program, "-c", code], cwd=folder, check=True)


def draw(folder):
    trial = pd.read_csv(folder / "stimuli/trials.csv").query("condition == 'two-eyes'").iloc[4]
    pair = Image.new("RGB", (2 * SIDE, SIDE))
    for place, column in enumerate(["left_image", "right_image"]):
        picture = Image.open(folder / "stimuli" / trial[column])
        pair.paste(picture.resize((SIDE, SIDE), Image.Resampling.LANCZOS), (place * SIDE, 0))
    pictures = {"trial": pair, "fit": Image.open(folder / "fitted/fit.png").convert("RGB")}
    for name, picture in pictures.items():
        picture.quantize(method=Image.Quantize.MAXCOVERAGE).save(
            DOCS / f"images/experiment-{name}.png", optimize=True
        )


if __name__ == "__main__":
    out = Path(sys.argv[1])
    out.mkdir()
    follow(out)
    draw(out)
