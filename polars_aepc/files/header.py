"""Which row of a sheet or a text file is the header, judged on its first rows."""

import itertools
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from polars_aepc.errors import TableFileError
from polars_aepc.files.cells import MISSING
from polars_aepc.files.options import option

MOST_COLUMNS = 50_000

Row = Sequence[str]
Rows = dict[int, Row]
"""The rows that are not blank, by their index."""

_KINDS = {
    "number": re.compile(r"[+−-]?(\d[\d,.'\s]*|[.,]\d+)(e[+-]?\d+)?|[+-]?inf", re.IGNORECASE),
    "date": re.compile(r"\d{1,4}[/-]\d\d?[/-]\d{1,4}([ T].*)?"),
}
_YEAR = re.compile(r"(19|20)\d\d")
_LEAST_RISING_NAMES = 8


class Header(NamedTuple):
    """Where a table starts.

    Attributes:
        names: The header's cells, or None if there is no header.
        width: The number of columns.
        start: How many rows come before the first row of data.
    """

    names: Row | None
    width: int
    start: int


class _Start(NamedTuple):
    """A table's first row."""

    row: int
    is_header: bool


def head_rows(width: int) -> int:
    """How many rows to judge by, of a table with so many columns."""
    return min(max(50_000 // max(width, 1), 10), 200)


def find_header(rows: Sequence[Row], source: Path, header_row: int | None) -> Header:
    """The header has words where the rows under it have numbers or dates. Above it are titles."""
    filled = {i: row for i, row in enumerate(rows) if _filled(row)}
    if not filled:
        raise TableFileError(f"{source} is empty.")
    if header_row and header_row - 1 not in filled:
        raise TableFileError(f"{source}: row {header_row} is empty, so it cannot be the header.")
    index = header_row - 1 if header_row else None
    if header_row is None:
        index = _find(filled, source)
    first = min(filled) if index is None else index
    if (width := len(rows[first])) > MOST_COLUMNS:
        raise TableFileError(f"{source} has {width:,} columns; the limit is {MOST_COLUMNS:,}.")
    return Header(None, width, first) if index is None else Header(rows[index], width, index + 1)


def _find(rows: Rows, source: Path) -> int | None:
    """The header's index, or None if the first row is data."""
    top, later = min(rows), list(rows.values())[len(rows) // 2 :]
    width = Counter(map(len, later)).most_common(1)[0][0]
    whole = {i: row for i, row in rows.items() if len(row) == width}
    typed = _typed_columns([row for row in later if len(row) == width]) if len(rows) > 1 else {}
    found = _above_values(whole, typed) if typed else _among_words(rows, whole)
    if found is not None and (found.is_header or found.row == top):
        return found.row if found.is_header else None
    if top not in whole and _filled(rows[top]) > 1:
        # Most likely a header over ragged rows, and the error for those says more.
        return top
    raise TableFileError(
        f"{source}: it is unclear whether row {top + 1} is a title, the header or data. Give the "
        f"header's row with {option('header_row')}, or 0 if there is none; or, if the rows are "
        f"split wrongly, {option('separator')}."
    )


def _above_values(rows: Rows, typed: dict[int, str]) -> _Start | None:
    """The fullest row that has words in typed columns, before the first that has values there."""
    widest, ranks = max(map(_filled, rows.values())), {}
    for i, row in rows.items():
        kinds = Counter(_kind(row[j]) == kind for j, kind in typed.items() if _kind(row[j]))
        if kinds[True] > kinds[False] and 2 * _filled(row) > widest:
            break
        if kinds[False] and 2 * _filled(row) >= widest:
            # A row that has some values too may be data with a stray word.
            ranks[i] = not kinds[True], _filled(row)
    if ranks:
        return _Start(max(ranks, key=ranks.__getitem__), is_header=True)
    if _numbers_as_names(row, [below for j, below in rows.items() if j > i]):
        return _Start(i, is_header=True)
    return None if kinds[False] else _Start(i, is_header=False)


def _among_words(rows: Rows, whole: Rows) -> _Start | None:
    """The first full row, if those above it are a title or pairs such as `Author, Kim`."""
    widest = max(map(_filled, whole.values()))
    first = next(i for i, row in whole.items() if 2 * _filled(row) > widest)
    if any(_filled(row) > (2 if widest > 3 else 1) for i, row in rows.items() if i < first):
        return None
    # It is data if most of its cells come again in their columns.
    others = [row for row in whole.values() if row != whole[first]]
    again = sum(any(row[j] == cell != "" for row in others) for j, cell in enumerate(whole[first]))
    return _Start(first, is_header=2 * again <= len(whole[first]))


def _filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _kind(cell: str) -> str | None:
    if (cell := cell.strip()).lower() in MISSING:
        return None
    return next((kind for kind, pattern in _KINDS.items() if pattern.fullmatch(cell)), "word")


def _typed_columns(rows: list[Row]) -> dict[int, str]:
    """The columns that hold mostly numbers or mostly dates."""
    typed = {}
    for j, column in enumerate(zip(*rows, strict=True)):
        counts = Counter(filter(None, map(_kind, column)))
        for kind in _KINDS:
            if 2 * counts[kind] > counts.total():
                typed[j] = kind
    return typed


def _numbers_as_names(row: Row, below: list[Row]) -> bool:
    """Years, positions and wavelengths serve as names, and the rows under them look different."""
    places = [j for j, cell in enumerate(row) if _kind(cell) == "number"]

    def pattern(row: Row) -> bool:
        names = [row[j].strip() for j in places]
        if all(map(_YEAR.fullmatch, names)):
            return True
        if len(names) > 1 and names == list(map(str, range(len(names)))):
            return True
        try:
            rises = all(a < b for a, b in itertools.pairwise(map(float, names)))
        except ValueError:
            return False
        return rises and len(names) >= _LEAST_RISING_NAMES

    return bool(places) and pattern(row) and not any(map(pattern, below))
