"""Counting, for each column of text, the cells that each kind of value accounts for."""

from collections.abc import Collection, Iterable
from typing import Literal, NamedTuple

import polars as pl
import polars.selectors as cs

from polars_aepc.files import cells
from polars_aepc.files.cells import Reader


class Kind(NamedTuple):
    """A way to read a column. Where a cell fits two, their `choice` is what must be settled."""

    read: Reader
    family: Literal["number", "date", "other"]
    choice: str | None = None


def _dates(name: str, read: Reader, choice: str | None = None) -> dict[str, Kind]:
    return {
        f"{name} date": Kind(cells.as_date(read), "date", choice),
        f"{name} datetime": Kind(read, "date", choice),
    }


KINDS: dict[str, Kind] = {
    "integer": Kind(cells.integer, "number"),
    "number": Kind(cells.number, "number", "."),
    "comma number": Kind(cells.comma_number, "number", ","),
    "grouped number": Kind(cells.grouped_number, "number", "."),
    "grouped comma number": Kind(cells.grouped_comma_number, "number", ","),
    "ISO date": Kind(cells.iso_date, "date"),
    **_dates("year-first", cells.year_first),
    **_dates("day-first", cells.day_first, "dmy"),
    **_dates("month-first", cells.month_first, "mdy"),
    **_dates("named", cells.month_named),
    "instant": Kind(cells.instant, "date"),
    "time": Kind(cells.time, "other"),
    "boolean": Kind(cells.boolean, "other"),
}
"""In order of preference, which puts the quickest first."""

CODE = r"^(0\d+|\+\d{8,})$"
"""Digits with leading zeros, or a telephone number."""

_AMOUNT = r"[+-]?\d[\d,.\s]*"
# Numbers and dates that no kind takes, and that must not pass for categories.
_FORMATTED = "|".join(
    [
        rf"[+-]?\p{{Sc}}\s?{_AMOUNT}",  # $5
        rf"{_AMOUNT}[%\p{{Sc}}]",  # 5%
        r"\d\d?/\d\d?/\d\d( [\d:]+( [AP]M)?)?",  # 1/31/24
    ]
)
# These are as likely to be categories, such as `36 months`, unless there are many of them.
_ANNOTATED = "|".join(
    [
        rf"[<>~≈≤≥]\s?{_AMOUNT}",  # <5
        rf"\({_AMOUNT}\)|{_AMOUNT}-",  # (5) and 5-
        r"[+-]?\d+([.,]\d+\s?|\s)[\p{L}°/²³]{1,8}",  # 5 kg
    ]
)
_CELL = pl.col("cell")

Counts = dict[str, int]


def count_cells(
    text: pl.LazyFrame, names: Collection[str], kinds: Iterable[str]
) -> dict[str, Counts]:
    """For each column, the cells that each kind reads, and those with some telling marks."""
    value = pl.col("value")
    marks = {
        "digits": r"^[+-]?\d+$",
        "padded": CODE,
        "marked": "[.,]",
        "lettered": r"^\p{L}.*\d|\d[A-DF-Z]",
        "formatted": f"^({_FORMATTED})$",
        "annotated": f"^({_ANNOTATED})$",
    }
    flags = {name: value.str.contains(pattern) for name, pattern in marks.items()}
    flags |= {name: KINDS[name].read(value).is_not_null() for name in kinds}
    flags |= {"filled": _CELL.str.strip_chars() != "", "present": value.is_not_null()}
    found = (
        stacked(text, names)
        .with_columns(value=cells.present(_CELL))
        .with_columns(**flags)
        .group_by("column")
        .agg(pl.col(*flags).cast(pl.Int64).sum(), distinct=value.approx_n_unique())
        .collect(engine="streaming")
    )
    counts = {row.pop("column"): row for row in found.to_dicts()}
    return {name: counts.get(name) or dict.fromkeys([*flags, "distinct"], 0) for name in names}


def stacked(text: pl.LazyFrame, names: Collection[str]) -> pl.LazyFrame:
    """The columns under each other, as `column` and `cell`: one query for any number of them."""
    return (
        text.select(cs.by_name(names))
        .unpivot(variable_name="\0", value_name="\1")
        .select(column="\0", cell="\1")
    )
