"""Counting, for each column of text, the cells that each parser can read."""

from collections import Counter
from collections.abc import Collection, Iterable
from typing import Literal, NamedTuple

import polars as pl
import polars.selectors as cs

from polars_aepc.tables import Reader, parsers


class Kind(NamedTuple):
    """A way to parse a column. `choice` is the decimal mark or date order that it assumes."""

    read: Reader
    family: Literal["number", "date", "other"]
    choice: str | None = None


def _dates(name: str, read: Reader, choice: str | None = None) -> dict[str, Kind]:
    return {
        f"{name} date": Kind(parsers.as_date(read), "date", choice),
        f"{name} datetime": Kind(read, "date", choice),
    }


KINDS: dict[str, Kind] = {
    "integer": Kind(parsers.integer, "number"),
    "number": Kind(parsers.number, "number", "."),
    "comma number": Kind(parsers.with_decimal_comma(parsers.number), "number", ","),
    "grouped number": Kind(parsers.grouped_number, "number", "."),
    "grouped comma number": Kind(parsers.with_decimal_comma(parsers.grouped_number), "number", ","),
    "amount": Kind(parsers.amount, "number", "."),
    "comma amount": Kind(parsers.with_decimal_comma(parsers.amount), "number", ","),
    "ISO date": Kind(parsers.iso_date, "date"),
    **_dates("year-first", parsers.year_first),
    **_dates("day-first", parsers.day_first, "dmy"),
    **_dates("month-first", parsers.month_first, "mdy"),
    **_dates("named", parsers.month_named),
    "instant": Kind(parsers.instant, "date"),
    "time": Kind(parsers.time, "other"),
    "duration": Kind(parsers.duration, "other"),
    "boolean": Kind(parsers.boolean, "other"),
}
"""In order of preference, which puts the quickest first."""

CODE = r"^(0\d+|\+\d{8,})$"
"""Digits with leading zeros, or a telephone number."""

AMOUNTS = ("amount", "comma amount")
ZERO = "^[0.,]+$"

_COMMON_KINDS = ("integer", "ISO date", "boolean", *(kind for kind in KINDS if "number" in kind))
_BOUND = r"^[<>~≈≤≥]\s?[+-]?\d[\d,.\s]*$"
# These read as amounts, but are as likely to be categories: `36 months`, `12a`, `(1)` and `2-`.
_LABEL = r"^(\d+\s?\p{L}{4,}|\d+\p{L}+|\(\d\d?\)|\d\d?-)$"
_CELL, _VALUE = pl.col("cell"), pl.col("value")

Counts = Counter[str]


def count_cells(
    text: pl.LazyFrame, names: Collection[str], kinds: Collection[str]
) -> dict[str, Counts]:
    """For each column, the cells that each kind reads, and those that match some patterns.

    `distinct` is about how many values there are, and `units` is 0, 1, or 2 for several. The rarer
    kinds are slow, and are tried only on columns with digits that no common kind accounts for.
    """
    marks = {"digits": r"^[+-]?\d+$", "padded": CODE, "marked": "[.,]", "with digits": r"\d"}
    flags = {name: _VALUE.str.contains(pattern) for name, pattern in marks.items()}
    flags |= {"filled": _CELL.str.strip_chars() != "", "present": _VALUE.is_not_null()}
    flags |= _readable(kind for kind in kinds if kind in _COMMON_KINDS)
    counts = _count(text, names, flags, distinct=_VALUE.approx_n_unique())
    unexplained = [
        name
        for name, count in counts.items()
        if max(count[kind] for kind in _COMMON_KINDS) < count["with digits"]
    ]
    if not unexplained:
        return counts
    marks = {"lettered": r"^\p{L}.*\d|\d[A-DF-Z]", "bound": _BOUND, "label": _LABEL}
    flags = {name: _VALUE.str.contains(pattern) for name, pattern in marks.items()}
    flags |= {"zero": _VALUE.str.contains(ZERO), "unit": parsers.unit(_VALUE)}
    flags |= _readable(kind for kind in kinds if kind not in _COMMON_KINDS)
    unit = pl.col("unit")
    more = _count(
        text,
        unexplained,
        flags,
        **{"with unit": unit.count(), "priced": unit.str.contains(r"\p{Sc}").sum()},
        units=unit.count().sign() + (unit.min() != unit.max()).fill_null(False),
    )
    return {name: Counter({**count, **more.get(name, {})}) for name, count in counts.items()}


def _readable(kinds: Iterable[str]) -> dict[str, pl.Expr]:
    return {kind: KINDS[kind].read(_VALUE).is_not_null() for kind in kinds}


def _count(
    text: pl.LazyFrame, names: Collection[str], flags: dict[str, pl.Expr], **aggregates: pl.Expr
) -> dict[str, Counts]:
    """The sum of each boolean among the `flags`, and the `aggregates`, which may use the others."""
    found = (
        stacked(text, names)
        .with_columns(value=parsers.present(_CELL))
        .with_columns(**flags)
        .group_by("column")
        .agg(cs.boolean().cast(pl.Int64).sum(), **aggregates)
        .collect(engine="streaming")
    )
    counts = {row.pop("column"): row for row in found.to_dicts()}
    return {name: Counter(counts.get(name, {})) for name in names}


def stacked(text: pl.LazyFrame, names: Collection[str]) -> pl.LazyFrame:
    """The columns under each other, as `column` and `cell`: one query for any number of them."""
    return (
        text.select(cs.by_name(names))
        .unpivot(variable_name="\0", value_name="\1")
        .select(column="\0", cell="\1")
    )
