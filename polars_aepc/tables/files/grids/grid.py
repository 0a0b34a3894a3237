"""A text file or a sheet as named columns of text, before any of them has a type."""

import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace

import polars as pl

from polars_aepc.tables import TableFileError, unused_name
from polars_aepc.tables.files.csv.fields import CsvFile
from polars_aepc.tables.files.grids.header import FOOTER_ROWS, Header, NumberedRows, find_footer
from polars_aepc.tables.files.options import option


@dataclass(frozen=True)
class Dialect:
    """How a text file was written down, so that it can be written back the same way.

    Attributes:
        header: The field that named each column, with any spaces and quotes.
    """

    separator: str = ","
    line_end: str = "\n"
    header: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Grid:
    """The cells under the header, as they are written.

    Attributes:
        source: The file, for messages.
        cells: Every row, blank ones too, so that errors can give a row's number.
        n_rows: How many those are.
        header: Where they start.
        first_blank: The index of the first blank row, if there is one.
        n_notes: How many rows of notes were under them.
        csv: The text file that they are from, if it is one.
        fields: The cells with any quotes that they have in that file, if Polars can read them so.
        stored: If they are from a sheet, each column's cells as the Python values that it stores.
        fractions: The columns in which a sheet stores fractions, written here with a point.
    """

    source: str
    cells: pl.LazyFrame
    n_rows: int
    header: Header
    dialect: Dialect = field(default_factory=Dialect)
    first_blank: int | None = None
    n_notes: int = 0
    csv: CsvFile | None = None
    fields: pl.LazyFrame | None = None
    stored: Mapping[str, list[object]] = field(default_factory=dict)
    fractions: Collection[str] = ()

    @property
    def has_blank_rows(self) -> bool:
        """Whether any row is to be dropped. A single column's blank rows are its missing values."""
        is_within = self.first_blank is not None and self.first_blank < self.n_rows
        return is_within and self.header.width > 1


def column_names(header: Header, source: str, positions: Iterable[int]) -> list[str]:
    """The header's names, stripped. A column with no name is `column_N`, by its position."""
    cells = header.names or [""] * header.width
    # macOS stores é, and each Korean syllable, as several characters that no keyboard types.
    names = [unicodedata.normalize("NFC", cell.strip()) for cell in cells]
    # pandas leaves the name of its index blank, and expects it back so.
    keeps_blank = header.names is not None
    placed = zip(positions, names, strict=True)
    names = [n if n or (i == 0 and keeps_blank) else f"column_{i + 1}" for i, n in placed]
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise TableFileError(
            f"{source} has {count} columns named {name!r} in row {header.start}. Rename them, or "
            f"give the header's row with {option('header_row')}, or 0 if there is none."
        )
    return names


def without_footer(grid: Grid) -> Grid:
    """The grid up to its last row of data."""
    n_rows, n_notes = grid.n_rows, 0
    if grid.has_blank_rows:
        index = unused_name("index", grid.cells.collect_schema())
        filled = grid.cells.with_row_index(index).filter(is_filled(pl.exclude(index)))
        last = filled.tail(2 * FOOTER_ROWS).collect(engine="streaming")
        # With the names above it, one row is enough to show what the table's rows look like.
        rows: NumberedRows = {-1: last.columns[1:]}
        rows |= {i: [cell or "" for cell in row] for i, *row in last.iter_rows()}
        if (first_note := find_footer(rows)) is not None:
            n_notes = sum(i >= first_note for i in rows)
            n_rows = max(i for i in rows if i < first_note) + 1
    return replace(grid, cells=grid.cells.head(n_rows), n_rows=n_rows, n_notes=n_notes)


def is_filled(cells: pl.Expr) -> pl.Expr:
    """Whether a row has anything but spaces in any of these columns."""
    return pl.concat_str(cells, ignore_nulls=True).str.contains(r"\S")
