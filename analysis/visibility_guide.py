"""Draw the pictures of docs/visibility.md from its own studies.

python analysis/visibility_guide.py [FOLDER]
"""

import re
import sys
import tomllib
from pathlib import Path

from matplotlib.figure import Figure

import scenesim as ss

GUIDE = Path(__file__).parent.parent / "docs" / "visibility.md"


def main(folder="analysis/output"):
    texts = re.findall(r"^```toml\n(.*?)^```", GUIDE.read_text("utf-8"), re.MULTILINE | re.DOTALL)
    leaves, fixation = (ss.Study(**tomllib.loads(text)) for text in texts)
    Path(folder).mkdir(parents=True, exist_ok=True)

    figure = Figure(figsize=(4.5, 3.2), layout="constrained")
    results = ss.run(leaves, precision={"half_occlusion_at": 0.005})
    ss.plot(results, "half_occlusion_at", ax=figure.subplots())
    figure.savefig(Path(folder, "visibility-sweep.png"), dpi=100)

    figure = ss.plot(ss.run(fixation), "horizontal_disparity")
    figure.savefig(Path(folder, "visibility-disparity.png"), dpi=85)


if __name__ == "__main__":
    main(*sys.argv[1:])
