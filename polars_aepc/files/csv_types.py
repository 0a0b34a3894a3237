"""Which columns of a CSV file are numbers, dates or booleans, judged on all of its rows."""

from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from typing import NoReturn

import polars as pl

from polars_aepc.columns import by_name
from polars_aepc.errors import TableFileError
from polars_aepc.files import cells

Reader = Callable[[pl.Expr], pl.Expr]

_NUMBERS: list[Reader] = [cells.integer, cells.number, cells.comma_number]
# A column goes to the first of these that reads all of it.
_READERS: list[Reader] = [*_NUMBERS, cells.date, cells.datetime, cells.instant, cells.boolean]

_CELL = pl.col("cell")
_SAMPLE_ROWS = 1000
_FEW_VALUES = 20
_ZERO_PADDED = r"^0\d+$"
# Numbers and dates that no reader takes, and that must not pass for categories.
_FORMATTED = "^({})$".format(
    "|".join(
        [
            r"[+-]?[1-9]\d{0,2}([,.\s]\d{3})+([.,]\d+)?",  # 1,234.5
            r"[+-]?\p{Sc}\s?[+-]?\d[\d,.\s]*",  # $5
            r"[+-]?\d[\d,.\s]*[%\p{Sc}]",  # 5%
            r"(\d\d?[/.-]\d\d?[/.-]\d{4}|\d{4}[/.]\d\d?[/.]\d\d?)( [\d:]+( [AP]M)?)?",  # 31/12/2024
        ]
    )
)
# 1,234 and 1.234 are each a thousand times the other, depending on who wrote them.
_EITHER_WAY = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"


def nothing(text: pl.Expr) -> pl.Expr:
    """The reader of an empty column, which should take the type that other files give it."""
    return pl.lit(None)


def find_readers(
    text: pl.LazyFrame, path: Path, separator: str, checked: Collection[str]
) -> dict[str, Reader]:
    """A reader for each column that is not text.

    A column that is mostly numbers or dates, but not wholly, is an error if it is in `checked`.
    """
    readers: dict[str, Reader] = {}
    counts = _count(text, _plausible_readers(text))
    for name, count in counts.items():
        reader = max(_READERS, key=lambda reader: count.get(reader.__name__, 0))
        read = count.get(reader.__name__, 0)
        if count["filled"] == 0:
            readers[name] = nothing
        elif count["digits"] == count["present"] and (count["padded"] or reader != cells.integer):
            continue  # Codes such as 00123, or too long for Int64: a number would change them.
        elif read == count["present"] > 0:
            readers[name] = reader
        elif name in checked and _has_strays(count, read, reader):
            reason = "but the column should hold plain numbers, or dates as 2024-12-31. Correct it"
            _refuse(text, path, name, reader(_CELL).is_null(), reason)

    for name in _unproven_decimals(readers, counts, separator):
        del readers[name]
        if name in checked:
            reason = "which may have a thousands separator. Save numbers without one"
            _refuse(text, path, name, _CELL.str.contains(_EITHER_WAY), reason)
    return readers


def check_header(readers: dict[str, Reader], path: Path) -> None:
    """Refuse a file whose first row is data: it would be lost, and the columns misnamed."""
    names = pl.Series(
        [name for name, reader in readers.items() if reader in _NUMBERS], dtype=pl.String
    )
    names = pl.select(cells.present(pl.lit(names))).to_series().drop_nulls()
    numbers = pl.select(cells.number(pl.lit(names).str.replace(",", "."))).to_series()
    if numbers.is_empty() or numbers.has_nulls():
        return
    # Years, wavelengths and positions do serve as names, and they rise in even steps.
    steps = numbers.diff().drop_nulls()
    if steps.n_unique() == 1 and steps[0] > 0 and (len(steps) > 1 or steps[0] == 1):
        return
    raise TableFileError(
        f"{path} seems to have no header row: a column of numbers starts with {names[0]!r}. "
        "Add a first row of column names."
    )


def _plausible_readers(text: pl.LazyFrame) -> dict[str, list[Reader]]:
    """Spare the full pass the readers that understand nothing in the first rows."""
    sample = _count(text.head(_SAMPLE_ROWS), dict.fromkeys(text.collect_schema(), _READERS))
    return {
        name: [r for r in _READERS if count[r.__name__] or not count["present"]]
        for name, count in sample.items()
    }


def _count(text: pl.LazyFrame, readers: dict[str, list[Reader]]) -> dict[str, dict[str, int]]:
    def counts(name: str, readers: Iterable[Reader]) -> pl.Expr:
        value = cells.present(by_name(name))
        return pl.struct(
            [reader(value).count().alias(reader.__name__) for reader in readers],
            filled=(by_name(name).str.strip_chars() != "").sum(),
            present=value.count(),
            distinct=value.approx_n_unique(),
            digits=value.str.contains(r"^[+-]?\d+$").sum(),
            padded=value.str.contains(_ZERO_PADDED).sum(),
            formatted=(value.str.contains(_FORMATTED) & cells.number(value).is_null()).sum(),
            marked=value.str.contains("[.,]").sum(),
            either_way=value.str.contains(_EITHER_WAY).sum(),
        ).alias(name)

    query = text.select(counts(name, candidates) for name, candidates in readers.items())
    return query.collect(engine="streaming").row(0, named=True)


def _has_strays(count: dict[str, int], read: int, reader: Reader) -> bool:
    """Tell numbers with mistakes among them from categories such as `2`, `4`, `more`."""
    others = count["present"] - read
    if (
        reader == cells.boolean
        or count["padded"]
        or 2 * (read + count["formatted"]) <= count["present"]
    ):
        return False
    rare = others == 1 or 10 * others < count["present"]
    return rare or count["distinct"] > _FEW_VALUES or count["formatted"] > 0


def _unproven_decimals(
    readers: dict[str, Reader], counts: dict[str, dict[str, int]], separator: str
) -> list[str]:
    """The columns whose point or comma nothing in the file shows to be a decimal mark."""
    marks = {cells.number: ".", cells.comma_number: ","}
    marked = {name: marks[reader] for name, reader in readers.items() if reader in marks}
    doubtful = [name for name in marked if counts[name]["marked"] == counts[name]["either_way"]]
    proven = {mark for name, mark in marked.items() if name not in doubtful}
    decimal_marks = proven or ({".", ","} if separator == ";" else {"."})
    return [n for n in doubtful if marked[n] not in decimal_marks and counts[n]["marked"]]


def _refuse(text: pl.LazyFrame, path: Path, name: str, is_bad: pl.Expr, reason: str) -> NoReturn:
    value = cells.present(by_name(name)).alias("cell")
    rows = text.select(value).with_row_index(offset=2).drop_nulls()
    row, found = rows.filter(is_bad).head(1).collect().row(0)
    raise TableFileError(
        f"{path}: row {row} of column {name!r} is {found!r}, {reason}, or read the column as text "
        "(--categorical or --exclude; text= in Python)."
    )
