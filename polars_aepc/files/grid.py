"""A text file or a sheet as named columns of text, before any of them has a type."""

import unicodedata
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from polars_aepc.columns import unused_name
from polars_aepc.errors import TableFileError
from polars_aepc.files.header import Header
from polars_aepc.files.options import Decimal, option


@dataclass(frozen=True)
class Dialect:
    """How a table was written down, so that it can be written back the same way."""

    separator: str = ","
    decimal: Decimal = "."
    line_end: str = "\n"
    bom: bool = False
    has_header: bool = True


@dataclass(frozen=True)
class Grid:
    """The cells under the header, as they are written.

    Attributes:
        source: The file, for messages.
        cells: Every row, blank ones too, so that a row's number can be told.
        n_rows: How many those are.
        header: Where they start.
        fractions: The columns in which a workbook stores fractions, spelled here with a point.
        strings: The columns in which a workbook stores nothing but text.
    """

    source: Path
    cells: pl.LazyFrame
    n_rows: int
    header: Header
    dialect: Dialect
    fractions: Collection[str] = ()
    strings: Collection[str] = ()


def column_names(header: Header, source: Path) -> list[str]:
    """Names lose the spaces around them. A column with none is called by its position."""
    cells = header.names or [""] * header.width
    # macOS stores é, and each Korean syllable, as several characters that no keyboard types.
    names = [unicodedata.normalize("NFC", cell.strip()) for cell in cells]
    # pandas leaves the name of its index blank, and expects it back so.
    keeps_blank = header.names is not None
    names = [n if n or (i == 0 and keeps_blank) else f"column_{i + 1}" for i, n in enumerate(names)]
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise TableFileError(
            f"{source} has {count} columns named {name!r} in row {header.start}. Rename them, or "
            f"give the header's row with {option('header_row')}, or 0 if there is none."
        )
    return names


def without_blank_rows(grid: Grid) -> tuple[pl.LazyFrame, int]:
    """The rows that have something, and their number. A single column's blanks are its nulls."""
    if grid.header.width == 1:
        return grid.cells, grid.n_rows
    index = unused_name("index", grid.cells.collect_schema())
    numbered = grid.cells.with_row_index(index)
    is_blank = _is_blank(pl.concat_str(pl.exclude(index), ignore_nulls=True))
    suspects = numbered.filter(_is_blank(pl.nth(1)))
    blank = suspects.select(pl.col(index).filter(is_blank)).collect(engine="streaming").to_series()
    if blank.is_empty():
        return grid.cells, grid.n_rows
    # By number, since a filter on the cells would make every query read every column.
    rows = numbered.filter(~pl.col(index).is_in(blank.implode())).drop(index)
    return rows, grid.n_rows - len(blank)


def _is_blank(text: pl.Expr) -> pl.Expr:
    return text.fill_null("").str.strip_chars() == ""
