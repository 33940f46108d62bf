"""People's responses, from files or DataFrames with one row a trial."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from scenesim.errors import InputError, suggestion
from scenesim.fits.people import (
    SUBJECTS,
    Source,
    as_text,
    as_words,
    name_sources,
    require,
    subjects_of,
)
from scenesim.fits.responses.stimuli import OPTIONAL, REQUIRED, complete_stimuli
from scenesim.formats.files import PathLike
from scenesim.formats.table_rows import NO_VALUE
from scenesim.formats.tables import column_names, read_table

SLANT, TILT, FARTHER = "reported_slant_deg", "reported_tilt_deg", "reported_farther"
LIMITS = {SLANT: 90, TILT: 360}
SIDES_DEG = {"top-far": 90, "bottom-far": 270, "left-far": 180, "right-far": 0}
# What may be asked, and the columns that hold the answers once they have been read.
ASKS = {"orientation": (SLANT, TILT), "tilt": (TILT,)} | dict.fromkeys(SIDES_DEG, (FARTHER,))
YES, NO = ("1", "yes", "y", "true"), ("0", "no", "n", "false")
# Programs repeat a session's distance and aperture on rows of instructions, but never these.
OF_A_TRIAL = ("slant_deg", "tilt_deg")
MAX_RESPONSES = 100_000
_ABSENT = np.inf  # no cell can hold this


class Responses(NamedTuple):
    """The trials that have an answer, with `subject` and every column of motion."""

    table: pd.DataFrame
    ask: str
    passed_over: int  # rows that held no trial, such as instructions and further headers
    unanswered: int

    def notes(self) -> list[str]:
        counts = {
            "Rows passed over, since they hold no stimulus and no response": self.passed_over,
            "Trials left out, since they have no response": self.unanswered,
        }
        return [f"{what}: {count:,}." for what, count in counts.items() if count]


@dataclass(frozen=True)
class Question:
    """What was asked, and which columns hold the answers and name the subject."""

    ask: str
    columns: tuple[str, ...]
    subject: str | None

    @classmethod
    def of(
        cls, header: list[str], ask: str | None, response: Sequence[str], subject: str | None
    ) -> "Question":
        """Fill in from a table's header whatever is not given."""
        ask = ask or _guess_ask(header, response)
        if ask not in ASKS:
            raise InputError(f"ask must be one of {', '.join(ASKS)}, got {ask!r}")
        usual = ("response",) if ask in SIDES_DEG else ASKS[ask]
        if response and len(response) != len(usual):
            wanted = "one column" if len(usual) == 1 else "two columns, the slant's and the tilt's,"
            raise InputError(f"response must name {wanted} for {ask!r}, got {', '.join(response)}")
        subject = subject or next((name for name in SUBJECTS if name in header), None)
        question = cls(ask, tuple(response) or usual, subject)
        names = [*REQUIRED, *OPTIONAL, *question.numbers, *question.text]
        if twice := [name for name in names if names.count(name) > 1]:
            raise InputError(f"the column {twice[0]!r} cannot serve two purposes: give it a copy")
        return question

    @property
    def numbers(self) -> tuple[str, ...]:
        return () if self.ask in SIDES_DEG else self.columns

    @property
    def text(self) -> tuple[str, ...]:
        answers = self.columns if self.ask in SIDES_DEG else ()
        return (*answers, self.subject) if self.subject else answers


def read_responses(
    trials: Source | Sequence[Source],
    ask: str | None,
    response: str | Sequence[str],
    keys: Mapping[str, str] | None,
    subject: str | None,
) -> Responses:
    """Read one table or several. One that names no subject is a subject of its own."""
    columns = [response] if isinstance(response, str) else response
    parts = []
    for name, source in name_sources(trials).items():
        if isinstance(source, pd.DataFrame):
            question = Question.of(list(map(str, source)), ask, columns, subject)
            parts.append(_understand(_take(source, question), question, keys or {}, name))
        else:
            question = Question.of(column_names(source, REQUIRED), ask, columns, subject)
            given = _read(source, question)
            try:
                parts.append(_understand(given, question, keys or {}, name))
            except InputError as error:
                raise InputError(f"{source}: {error}") from None
        if question.ask != parts[0].ask:
            raise InputError("only some of the tables have reported slants: ask for 'tilt' alone")
    count = sum(len(part.table) for part in parts)
    if not 0 < count <= MAX_RESPONSES:
        raise InputError(f"a fit takes from 1 to {MAX_RESPONSES:,} trials, got {count:,}")
    tables, asks, passed_over, unanswered = zip(*parts, strict=True)
    return Responses(pd.concat(tables), asks[0], sum(passed_over), sum(unanswered))


def _guess_ask(header: list[str], response: Sequence[str]) -> str:
    # A slant's column with a mistaken name must be refused, and not pass for tilt alone.
    has_slant = any("report" in name and "slant" in name for name in header)
    if len(response) == 2 or (not response and has_slant):
        return "orientation"
    if not response and TILT in header:
        return "tilt"
    raise InputError(
        f"the responses need columns named {SLANT} and {TILT}, or the latter alone. For others, "
        f"set response to their column, and ask to one of {', '.join(ASKS)}"
    )


def _read(path: PathLike, question: Question) -> pd.DataFrame:
    table = read_table(
        path,
        required=(*REQUIRED, *question.numbers),
        optional=dict.fromkeys(OPTIONAL, _ABSENT) | dict.fromkeys(question.numbers, np.nan),
        marking=(*OF_A_TRIAL, *question.numbers),
        text=question.text,
    )
    return table.loc[:, (table != _ABSENT).all()]


def _take(frame: pd.DataFrame, question: Question) -> pd.DataFrame:
    """Return what `_read` would of the frame's file."""
    for name in (*REQUIRED, *question.numbers, *question.text):
        if name not in frame:
            likely = suggestion(name, list(map(str, frame)))
            raise InputError(f"the trials need a column named {name!r}. {likely}")
    # A row of instructions has no values, and the header of a joined file repeats the names.
    marks = (*OF_A_TRIAL, *question.numbers)
    given = frame[np.any([_has_value(frame[name]) & (frame[name] != name) for name in marks], 0)]
    table = pd.DataFrame(index=given.index)
    for name in (name for name in (*REQUIRED, *OPTIONAL, *question.numbers) if name in given):
        table[name] = pd.to_numeric(given[name], errors="coerce").to_numpy(np.float64)
        is_missed = ~_has_value(given[name]) & (name in question.numbers)
        require(given, name, (table[name].abs() < np.inf) | is_missed, "must be a number")
    for name in question.text:
        table[name] = list(map(as_text, given[name]))
    table.attrs["passed_over"] = len(frame) - len(given)
    return table


def _has_value(cells: pd.Series) -> pd.Series:
    return cells.notna() & ~cells.astype(str).str.strip().str.lower().isin(NO_VALUE)


def _understand(
    given: pd.DataFrame, question: Question, keys: Mapping[str, str], name: str
) -> Responses:
    """`name` is the subject's, if the table has none."""
    table, is_answered = complete_stimuli(given), np.ones(len(given), bool)
    if keys and question.ask not in SIDES_DEG:
        raise InputError(f"keys are for these questions alone: {', '.join(SIDES_DEG)}")
    for ours, theirs in zip(ASKS[question.ask], question.columns, strict=True):
        if ours == FARTHER:
            table[ours] = _yes_or_no(given, theirs, keys)
        else:
            rule = f"must lie from -{LIMITS[ours]} to {LIMITS[ours]}"
            require(given, theirs, ~(given[theirs].abs() > LIMITS[ours]), rule)
            table[ours] = given[theirs]
        is_answered &= table[ours].notna().to_numpy()
    if TILT in table and _is_in_radians(table[is_answered]):
        raise InputError(
            f"the column {question.columns[-1]!r} seems to be in radians, since no answer passes "
            "6.3 whatever the true tilt: give degrees"
        )
    table["subject"] = subjects_of(given, question.subject, name)
    unanswered = int(np.count_nonzero(~is_answered))
    return Responses(table[is_answered], question.ask, given.attrs["passed_over"], unanswered)


def _is_in_radians(table: pd.DataFrame) -> bool:
    """In degrees, answers could stay so near 0 only if the true tilts did."""
    reported, is_far_from_0 = table[TILT], np.cos(np.radians(table["tilt_deg"])) < 0.9
    return bool(is_far_from_0.sum() >= 10 and reported.nunique() > 1 and reported.abs().max() < 6.3)


def _yes_or_no(given: pd.DataFrame, column: str, keys: Mapping[str, str]) -> pd.Series:
    """Return 1, 0, or NaN for no answer."""
    words = as_words(given[column], keys)
    rule = "must be 1 or 0, or yes or no, unless --key RESPONSE=ANSWER says which it means"
    require(given, column, words.isna() | words.isin([*YES, *NO]), rule)
    return words.isin(YES).astype(np.float64).where(words.notna())
