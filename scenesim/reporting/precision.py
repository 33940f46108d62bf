"""What users are told of a run that is to stop at a precision."""

from collections.abc import Callable
from typing import Any

from scenesim.comparison.fewer_pixels import advise_fewer_pixels
from scenesim.comparison.precision import Precision, PrecisionGoal
from scenesim.runs.batch import Batch
from scenesim.runs.plan import Plan

LONG_RUN = 5000  # scenes


class AnnouncedGoal(PrecisionGoal):
    """Says early what makes a run long, while stopping it still saves time."""

    def __init__(self, precision: Precision, plan: Plan, tell: Callable[[str], None]) -> None:
        super().__init__(precision, plan)
        self._tell, self._has_advised = tell, False

    def take(self, batch: Batch) -> None:
        super().take(batch)
        if self._has_advised or not self.has_looked or self.scenes == self.plan.scenes:
            return
        self._has_advised = True
        rare = dict.fromkeys(cells.table for cells in self.parts() if cells.has_rare_cells())
        if rare and self.expected > LONG_RUN:
            self._tell(
                f"rare cells in {', '.join(rare)} may keep this run going to its cap of "
                f"{self.plan.scenes:,} scenes. To wait only for some tables, name them: "
                "--precision TABLE=SEM"
            )
        elif advice := advise_fewer_pixels(self):
            self._tell(advice)


def describe_precision(record: dict[str, Any]) -> str:
    scenes, counts = record["scenes"], record["cells_short"]
    if record["reached"]:
        return f"Stopped at {scenes:,} scenes, with the precision asked."
    if not counts and (blank := record.get("blank_tables")):
        return (
            f"Stopped at {scenes:,} scenes, without the precision asked: every cell of "
            f"{', '.join(blank)} is blank."
        )
    if not counts:
        return f"The cap of {scenes:,} scenes is too low to trust that the precision is reached."
    tables = ", ".join(f"{count:,} in {table}" for table, count in counts.items())
    return (
        f"The cap of {scenes:,} scenes left {sum(counts.values()):,} cell(s) short of the "
        f"precision asked: {tables}. The summary lists them. Worst: "
        f"{_describe_cell(record['short'][0])}."
    )


def _describe_cell(cell: dict[str, Any]) -> str:
    place = ", ".join(
        f"{key} {value:.4g}" if isinstance(value, float) else f"{key} {value}"
        for key, value in cell["where"].items()
    )
    state = "is too rare to judge" if cell["is_rare"] else f"has sem {cell['sem']:.2g}"
    return f"{cell['table']} ({place}) {state}" if place else f"{cell['table']} {state}"
