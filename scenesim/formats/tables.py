"""CSV: the tables that scenesim writes, and the numbers in tables that users bring."""

import math
import re
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from scenesim.errors import InputError
from scenesim.formats.files import PathLike, reading, target
from scenesim.formats.table_rows import (
    NO_VALUE,
    NUMBER,
    Section,
    Wanted,
    header_keys,
    is_number,
    split_table,
)

MAX_BYTES = 200_000_000
FORMULA = re.compile(r"\s*[-=+@]|[\t\r]")
GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")  # a decimal, or a whole number of thousands


def write_table(frame: pd.DataFrame, path: PathLike, *, append: bool = False) -> None:
    """Write a table as UTF-8 CSV. `append` adds the rows to a table that has these columns."""
    with target(path, "a table", [".csv"]).open("ab" if append else "wb") as file:
        file.write(table_text(frame, header=not append).encode())


def table_text(frame: pd.DataFrame, *, header: bool = True) -> str:
    """Return a table as CSV, without its index and with empty cells for missing values.

    Text that a spreadsheet would run as a formula gets an apostrophe before it.
    """
    safe = frame.rename(columns=_inert)
    for index, dtype in enumerate(frame.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            safe.isetitem(index, frame.iloc[:, index].map(_inert))
    # With this line ending, text that holds either of its characters is quoted.
    return str(safe.to_csv(header=header, index=False, lineterminator="\r\n"))


def read_table(
    path: PathLike,
    *,
    required: Sequence[str],
    optional: Mapping[str, float] | None = None,
    marking: Sequence[str] | None = None,
    text: Sequence[str] = (),
) -> pd.DataFrame:
    """Return the named columns as finite floats, indexed by each row's number in the file.

    `optional` gives the value for a column that is absent; a default of NaN also lets its cells
    be empty, even if it is required. The columns in `text` are required too, and stay text. Others
    are ignored. A row holds no data if it has no value in any of the `marking` columns, which by
    default are all those required. Such rows and further headers are passed over, and
    `attrs["passed_over"]` counts them. docs/formats.md#tables says what else is understood.
    """
    defaults = dict(optional or {})
    wanted = Wanted(required, list(defaults), marking or required, text)
    with reading(path, "a CSV table") as file:
        delimiter, sections, passed_over = split_table(_read_text(file), wanted)
        numbers = [number for section in sections for number, _ in section.rows]
        if not numbers:
            raise InputError("has no rows of numbers below its header")
        for name in defaults:
            _point_out_misspelt(name, sections[0])
        columns = {
            name: [cell for section in sections for cell in section.column(name)]
            for name in sections[0].places
        }
        words = {name: columns.pop(name) for name in text}
        comma = _has_decimal_commas(columns, numbers, delimiter)
        table = pd.DataFrame(index=pd.Index(numbers, name="row"))
        for name in dict.fromkeys((*required, *defaults)):
            if name in columns:
                may_be_empty = math.isnan(defaults.get(name, 0))
                table[name] = [
                    _number(cell, number, name, comma, may_be_empty)
                    for number, cell in zip(numbers, columns[name], strict=True)
                ]
            else:
                table[name] = float(defaults[name])
        table = table.assign(**words)
        table.attrs["passed_over"] = passed_over
        return table


def column_names(path: PathLike, required: Sequence[str]) -> list[str]:
    """Return the names in the header that `read_table` would find, in lower case, joined by _."""
    with reading(path, "a CSV table") as file:
        return header_keys(_read_text(file), Wanted(required, (), required))


def _read_text(file: Path) -> str:
    if file.stat().st_size > MAX_BYTES:
        raise InputError(f"has over {MAX_BYTES:,} bytes, which is the limit for a table")
    # A byte that is not UTF-8 can do no harm outside a number, and is refused within one.
    return file.read_text(encoding="utf-8-sig", errors="replace")


def _inert(cell: Any) -> Any:
    risky = isinstance(cell, str) and FORMULA.match(cell) and not NUMBER.fullmatch(cell)
    return f"'{cell}" if risky else cell


def _point_out_misspelt(name: str, section: Section) -> None:
    if name not in section.places and (likely := section.likely(name)):
        warnings.warn(
            f"no column is named {name!r}, so its default is used. {likely}", stacklevel=3
        )


def _has_decimal_commas(columns: dict[str, list[str]], numbers: list[int], delimiter: str) -> bool:
    """Tell the decimal mark from the numbers; refuse if it could as well be marking thousands."""
    first: dict[tuple[str, bool], str] = {}
    for mark in ".,":
        marked = (
            (name, number, cell)
            for name, cells in columns.items()
            for number, cell in zip(numbers, cells, strict=True)
            if mark in cell and is_number(cell)
        )
        for name, number, cell in marked:
            sure = not GROUPED.fullmatch(cell.replace("\N{MINUS SIGN}", "-"))
            first.setdefault((mark, sure), f"{cell[:60]!r} in row {number}, column {name!r}")
            if sure:
                break
    points, commas = (first.get((mark, True)) or first.get((mark, False)) for mark in ".,")
    if points and commas:
        raise InputError(
            f"has both {points} and {commas}: use one decimal mark, and no thousands separator"
        )
    mark = "," if commas else "."
    usual = "," if delimiter == ";" else "."
    if mark != usual and (mark, False) in first and (mark, True) not in first:
        raise InputError(
            f"{first[mark, False]}, could be a decimal or thousands: "
            "save it with no thousands separator, or with another number of decimals"
        )
    return bool(commas)


def _number(cell: str, row: int, name: str, comma: bool, may_be_empty: bool) -> float:
    if may_be_empty and cell.lower() in NO_VALUE:
        return math.nan
    plain = cell.replace("\N{MINUS SIGN}", "-").replace("," if comma else ".", ".")
    if not NUMBER.fullmatch(plain) or not math.isfinite(value := float(plain)):
        found = repr(cell[:60]) if cell else "an empty cell"
        raise InputError(f"row {row}, column {name!r}: expected a number, got {found}")
    return value
