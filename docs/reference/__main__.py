from pathlib import Path

from docs.reference import PAGES

for name, write in PAGES.items():
    (Path(__file__).parents[1] / name).write_text(write(), encoding="utf-8")
