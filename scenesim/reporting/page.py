"""The report's page: the verdict and the figures first, and then what backs them."""

import base64
from collections.abc import Sequence
from importlib import resources
from typing import NamedTuple

import jinja2

from scenesim.comparison.compare import Comparison
from scenesim.comparison.tables import Table
from scenesim.comparison.verdicts import Verdict
from scenesim.reporting import wording
from scenesim.reporting.precision import describe_precision

MAX_ROWS = 120  # of a table on the page
OPEN_ROWS = 24  # of a table that stands among the figures


class Picture(NamedTuple):
    data: str  # a PNG file, in base 64
    width: int  # in the page's pixels

    @classmethod
    def of(cls, png: bytes, inches: float) -> "Picture":
        return cls(base64.b64encode(png).decode(), round(96 * inches))


class Section(NamedTuple):
    table: Table
    figure: Picture | None
    verdicts: list[Verdict]
    columns: list[str]
    rows: list[list[str]]  # none, if they are too many

    @property
    def is_result(self) -> bool:
        """A table without a figure is one if it is short, and does not restate another."""
        is_short = len(self.table.frame) <= OPEN_ROWS and "minus" not in self.table.frame
        return bool(self.figure or is_short) and not self.table.is_bookkeeping


def make_page(
    comparison: Comparison,
    figures: dict[str, Picture],
    scene: Picture | None,
    no_scene: str,
    error_maps: dict[str, Picture],
    overviews: Sequence[Picture] = (),
) -> str:
    template = resources.files("scenesim.reporting").joinpath("report.html").read_text("utf-8")
    pages = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    verdicts, summed = wording.verdict_rows(comparison), wording.summed_rows(comparison)
    sections = [
        _section(comparison, table, figures.get(name)) for name, table in comparison.tables.items()
    ]
    results = [each for each in sections if each.is_result]
    return pages.from_string(template).render(
        study=comparison.study,
        paragraphs=list(filter(None, comparison.study.settings.description.strip().split("\n\n"))),
        noun=comparison.study.source.noun,
        count=wording.scene_count(comparison),
        headline=wording.headline(comparison),
        strength=wording.strength(comparison),
        precision=comparison.precision and describe_precision(comparison.precision),
        has_tests=wording.has_tests(comparison),
        scene=scene,
        no_scene=no_scene,
        error_maps=error_maps,
        overviews=overviews,
        verdicts=verdicts,
        is_summed=len(summed) < len(verdicts),
        rejections=[row for row in summed if row.verdict is Verdict.INCONSISTENT],
        others=[row for row in summed if row.verdict is not Verdict.INCONSISTENT],
        results=sorted(results, key=lambda each: each.figure is None),
        more=[each for each in sections if not (each.is_result or each.table.is_bookkeeping)],
        bookkeeping=[each for each in sections if each.table.is_bookkeeping],
        study_text=comparison.run.text,
        versions=comparison.summary["versions"],
    )


def _section(comparison: Comparison, table: Table, figure: Picture | None) -> Section:
    verdicts = [each.verdict for each in comparison.judgements if each.table == table.name]
    columns: list[str] = []
    rows: list[list[str]] = []
    if len(table.frame) <= MAX_ROWS:
        frame = table.frame.drop(columns="theory_accuracy", errors="ignore")
        frame = frame.dropna(axis=1, how="all")
        columns = wording.headings(comparison, frame.columns)
        rows = [list(map(wording.number, row)) for row in frame.itertuples(index=False)]
    return Section(table, figure, list(dict.fromkeys(verdicts)), columns, rows)
