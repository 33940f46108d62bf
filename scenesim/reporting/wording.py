"""The phrases that the page and the terminal share."""

import math
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from scenesim.comparison.compare import Comparison
from scenesim.comparison.sensitivity import LARGEST, MUST_SEE
from scenesim.comparison.verdicts import Judgement, Verdict
from scenesim.reporting.labels import Labels

MAX_UNSUMMED = 12  # rows of verdicts


class VerdictRow(NamedTuple):
    """A judgement, or several that are alike, as text."""

    table: str
    place: str  # the conditions and regions that tell it from the table's other rows
    verdict: Verdict
    p: str
    error: str
    detectable: str
    scenes_needed: str
    others: str
    reason: str


def verdict_rows(comparison: Comparison) -> list[VerdictRow]:
    """Return a row for each judgement."""
    labels = Labels(comparison.study)
    told_apart = {
        name: [column for column in table.groups if table.frame[column].nunique() > 1]
        for name, table in comparison.tables.items()
    }
    rows = []
    for each in comparison.judgements:
        keys = [key for key in each.where if key in told_apart[each.table]]
        rows.append(_row([each], ", ".join(labels[key].at(each.where[key]) for key in keys)))
    return rows


def summed_rows(comparison: Comparison) -> list[VerdictRow]:
    """Return few rows: a table's like verdicts share one, but each rejection keeps its own."""
    rows = verdict_rows(comparison)
    if len(rows) <= MAX_UNSUMMED:
        return rows
    sizes = Counter(row.table for row in rows)
    alike: dict[tuple[str, Verdict], list[int]] = {}
    for place, row in enumerate(rows):
        alike.setdefault((row.table, row.verdict), []).append(place)
    summed = []
    for (table, verdict), places in alike.items():
        if verdict is Verdict.INCONSISTENT or len(places) == 1:
            summed += [rows[place] for place in places]
        else:
            count = "all" if len(places) == sizes[table] else f"{len(places)} of"
            judgements = [comparison.judgements[place] for place in places]
            summed.append(_row(judgements, f"{count} {sizes[table]}"))
    return summed


def _row(alike: list[Judgement], place: str) -> VerdictRow:
    """Give the worst figures among judgements that share a table and a verdict."""
    p_value = min((each.p_value for each in alike if each.p_value is not None), default=None)
    detectable = [each.sensitivity.detectable_error for each in alike if each.outcome]
    neediest = max(alike, key=lambda each: each.scenes_needed or 0)
    models = dict.fromkeys(name for each in alike for name in each.other_errors)
    others = [
        f"{name.replace('_', ' ')} {_largest(each.other_errors.get(name) for each in alike)}"
        for name in models
    ]
    reasons = {each.reason for each in alike if not each.scenes_needed} | {neediest.reason}
    return VerdictRow(
        table=neediest.table,
        place=place,
        verdict=neediest.verdict,
        p="< 1e-12" if p_value is not None and p_value < 1e-12 else number(p_value, 2),
        error=_largest(each.max_abs_error for each in alike),
        detectable=percent(max(detectable, key=lambda e: e or math.inf)) if detectable else "",
        scenes_needed=f"{neediest.scenes_needed:,}" if neediest.scenes_needed else "",
        others=", ".join(others),
        reason=reasons.pop() if len(reasons) == 1 else "see each comparison's own note",
    )


def _largest(errors: Iterable[float | None]) -> str:
    return number(max((error for error in errors if error is not None), default=None), 2)


def headings(comparison: Comparison, columns: Iterable[str]) -> list[str]:
    """Put the swept settings in words. The other columns keep the names that the files have."""
    labels = Labels(comparison.study)
    return [str(labels[name]) if name in comparison.study.dims else name for name in columns]


def has_tests(comparison: Comparison) -> bool:
    """Whether any table was put to a test, even to one too weak for a verdict."""
    return any(each.outcome for each in comparison.judgements)


def headline(comparison: Comparison) -> tuple[Verdict, str]:
    """Return the run's overall verdict, and a sentence that says it."""
    tally = Counter(each.verdict for each in comparison.judgements)
    accepted, rejected = tally[Verdict.CONSISTENT], tally[Verdict.INCONSISTENT]
    total, untested = tally.total(), tally[Verdict.UNTESTED]
    if untested == total:
        if any(each.scenes_needed for each in comparison.judgements):
            return Verdict.UNTESTED, "Too few scenes to tell whether the theory holds."
        return Verdict.UNTESTED, "Nothing here is tested against a theory."
    ending = f"at \N{GREEK SMALL LETTER ALPHA} = {comparison.study.settings.alpha:g}"
    ending += f", and {untested} could not be tested." if untested else "."
    if total == 1:
        subject = "The one comparison"
    elif accepted == total:
        subject = f"All {total} comparisons"
    else:
        subject = f"{rejected or accepted} of {total} comparisons"
    if rejected:
        verb = "rejects" if total == 1 else "reject"
        return Verdict.INCONSISTENT, f"{subject} {verb} the theory {ending}"
    verb = "is" if accepted == 1 else "are"
    return Verdict.CONSISTENT, f"{subject} {verb} consistent with theory {ending}"


def strength(comparison: Comparison) -> str:
    """Say what error the consistent comparisons would have seen, and what the weak ones need."""
    sentences = []
    accepted = [each for each in comparison.judgements if each.verdict is Verdict.CONSISTENT]
    if errors := [each.sensitivity.detectable_error or 0 for each in accepted]:
        sentences.append(
            f"Each that is consistent would have rejected an error of {percent(max(errors))}."
        )
    if needed := [each.scenes_needed for each in comparison.judgements if each.scenes_needed]:
        weak = len(needed) if len(needed) > 1 else "one"
        span = " to ".join(f"{scenes:,}" for scenes in sorted({min(needed), max(needed)}))
        sentences.append(
            f"About {span} scenes would settle the {weak} that could have missed an error of "
            f"{percent(MUST_SEE)}."
        )
    return " ".join(sentences)


def percent(error: float | None) -> str:
    """Write a detectable error, which is None if it is too large to give."""
    return f"> {LARGEST:.0%}" if error is None else f"{100 * error:.2g}%"


def scene_count(comparison: Comparison) -> str:
    done, planned, noun = comparison.scenes, comparison.study.scenes, comparison.study.source.noun
    if done < planned:
        return f"{done:,} of {planned:,} {noun}s (unfinished)"
    return f"1 {noun}" if done == 1 else f"{done:,} {noun}s"


def number(value: object, digits: int = 4) -> str:
    if isinstance(value, float):
        digits = 6 if value.is_integer() else digits  # a count of trials is not 1.24e+03
        return "" if math.isnan(value) else f"{value:.{digits}g}"
    return "" if value is None else str(value)
