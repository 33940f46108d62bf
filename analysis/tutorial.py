"""Follow the tutorial and keep its pictures: python analysis/tutorial.py [FOLDER]"""

import re
import shutil
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import scenesim as ss

PAGE = Path(__file__).parents[1] / "docs" / "tutorial.md"


def block(language):
    return re.search(rf"^```{language}\n(.*?)^```", PAGE.read_text("utf-8"), re.M | re.S)[1]


def follow(scenes):
    """Take its steps in the present folder, and return the names that its script leaves."""
    Path("berry.toml").write_text(block("toml"), encoding="utf-8")
    ss.run("berry.toml", scenes=scenes, out="berry", report=False)
    exec(block("py"), names := {})
    return names


def main(folder="analysis/output"):
    folder = Path(folder).absolute()
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        names = follow(scenes=2000)
        print(names["comparison"])
        names["figure"].savefig(folder / "tutorial-figure.png", dpi=110)
        ss.preview("berry.toml", "preview")
        shutil.copy("preview/preview.png", folder / "tutorial-preview.png")


if __name__ == "__main__":
    main(*sys.argv[1:])
