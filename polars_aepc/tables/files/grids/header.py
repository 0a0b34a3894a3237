"""Where a table starts and ends in a sheet or a text file: its header, and the notes under it."""

import itertools
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from polars_aepc.tables import MISSING, TableFileError
from polars_aepc.tables.files.options import option

MOST_COLUMNS = 50_000
LEAST_HEAD_ROWS = 10
FOOTER_ROWS = 30
"""How many rows from the end a note may be."""

Row = Sequence[str]
NumberedRows = dict[int, Row]
"""The rows that are not blank, by their index."""

_KINDS = {
    "number": re.compile(
        r"[(+−$€£¥₩₹\s-]{,3}(\d[\d,.'\s]*|[.,]\d+)(e[+-]?\d+)?[)%€\s-]{,3}|[+-]?inf", re.IGNORECASE
    ),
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
    return min(max(50_000 // max(width, 1), LEAST_HEAD_ROWS), 200)


def find_header(rows: Sequence[Row], source: str, header_row: int | None) -> Header:
    """Find the row that has words where those below have numbers or dates, under any titles."""
    filled = {i: row for i, row in enumerate(rows) if _filled(row)}
    if not filled:
        raise TableFileError(f"{source} is empty.")
    if header_row and header_row - 1 not in filled:
        raise TableFileError(f"{source}: row {header_row} is empty, so it cannot be the header.")
    index = header_row - 1 if header_row else None
    end = (None if header_row else find_footer(filled)) or len(rows)
    filled = _with_equal_widths({i: row for i, row in filled.items() if i < end})
    if header_row is None:
        index = _find(filled, source)
    first = min(filled) if index is None else index
    if (width := len(filled[first])) > MOST_COLUMNS:
        raise TableFileError(f"{source} has {width:,} columns; the limit is {MOST_COLUMNS:,}.")
    return Header(None, width, first) if index is None else Header(filled[index], width, index + 1)


def find_footer(rows: NumberedRows) -> int | None:
    """The index of the first of the notes under a table, if it has any.

    Notes come after a blank row, and none of them looks like a row of the table above.
    """
    indexes, cells = list(rows), list(rows.values())
    for k in range(max(len(rows) - FOOTER_ROWS, 1), len(rows)):
        # Where every row has a blank one after it, a blank row marks no end.
        if indexes[k] - 1 in rows or indexes[k - 1] - 1 not in rows:
            continue
        above = [row for row in cells[:k] if _filled(row) > 1][-FOOTER_ROWS:]
        table = [row for row in above[1:] if len(row) == len(above[-1])]
        typed = _typed_columns(table)
        if table and not any(_is_record(row, len(table[0]), typed) for row in cells[k:]):
            return indexes[k]
    return None


def share_of_values(rows: Sequence[Row]) -> float:
    """The share of cells that are numbers or dates."""
    kinds = [_kind(cell) for row in rows[:LEAST_HEAD_ROWS] for cell in row[:100]]
    return sum(kind in _KINDS for kind in kinds) / len(kinds)


def _is_record(row: Row, width: int, typed: dict[int, str]) -> bool:
    """Whether several cells are filled, with values rather than words where values belong."""
    fits = Counter(
        _kind(cell) == typed[j] for j, cell in enumerate(row) if j in typed and _kind(cell)
    )
    is_full = 2 * _filled(row) > width and not fits[False]
    return _filled(row) > 1 and (fits[True] >= max(fits[False], 1) or is_full)


def _with_equal_widths(rows: NumberedRows) -> NumberedRows:
    """The rows, with the header made as wide as the data if only a last separator differs."""
    later = list(rows.values())[len(rows) // 2 :]
    width = _usual_width(later)
    usual = [row for row in later if len(row) == width]
    if 2 * len(usual) <= len(later):
        return rows
    all_end_in_a_separator = not any(row[-1].strip() for row in usual)

    def adjusted(row: Row) -> Row:
        if len(row) == width - 1 and all_end_in_a_separator and row[-1].strip():
            return [*row, ""]
        return row[:-1] if len(row) == width + 1 and not row[-1].strip() else row

    return {i: adjusted(row) for i, row in rows.items()}


def _usual_width(rows: Sequence[Row]) -> int:
    return Counter(map(len, rows)).most_common(1)[0][0]


def _find(rows: NumberedRows, source: str) -> int | None:
    """The header's index, or None if the first row is data."""
    top, later = min(rows), list(rows.values())[len(rows) // 2 :]
    width = _usual_width(later)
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


def _above_values(rows: NumberedRows, typed: dict[int, str]) -> _Start | None:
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


def _among_words(rows: NumberedRows, whole: NumberedRows) -> _Start | None:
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
    """Whether a row's numbers are names, such as years, unlike those of the rows below."""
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
