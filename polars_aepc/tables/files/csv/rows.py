"""Checking that each row of a text file has all its fields. Polars would pad a short one."""

import re
from typing import NamedTuple

import polars as pl

from polars_aepc.display import Update, counted
from polars_aepc.tables import TableFileError
from polars_aepc.tables.files.csv.fields import CsvFile, LineBlock
from polars_aepc.tables.files.formats import has_endless_line
from polars_aepc.tables.files.grids.header import FOOTER_ROWS, Header

# The regular expression for a wider row is too slow.
_MOST_COLUMNS_MATCHED = 1000
_BYTES_OF_TITLES = 1 << 15


class BadRow(NamedTuple):
    """A row that is wrong, by its index among the rows under the header."""

    row: int
    error: TableFileError


class CheckedRows(NamedTuple):
    """What the check found.

    Attributes:
        n_rows: The rows under the header, up to the last that is not blank.
        quotes_matter: Whether a quoted field may hold a separator or a line end.
        has_needless_quotes: Whether a field may have quotes that it could do without.
        first_blank: The index of the first blank row among those, if any may be.
        is_standard: Whether Polars can split the file as it is.
        fault: The first bad row, if it is so near the end that it may be a note.
    """

    n_rows: int
    quotes_matter: bool = False
    has_needless_quotes: bool = False
    first_blank: int | None = None
    is_standard: bool = True
    fault: BadRow | None = None


def check_rows(csv: CsvFile, header: Header, header_lines: int, show: Update) -> CheckedRows:
    """Check the rows with one quick query, and split them into fields only if that fails."""
    return _if_ordinary(csv, header.width, header_lines) or _examine(csv, header, show)


def _if_ordinary(csv: CsvFile, width: int, header_lines: int) -> CheckedRows | None:
    """None unless the file is UTF-8, and each line is a full row, but for blanks at the end."""
    if not csv.suits_polars() or not 1 < width <= _MOST_COLUMNS_MATCHED:
        return None
    if has_endless_line(csv.path) or not next(csv.blocks(_BYTES_OF_TITLES)).is_standard:
        return None
    separator, line = _escaped(csv.separator), pl.col("line")
    inside = '[^"]' if csv.quotes_hold_separators else f'[^"{separator}]'
    field = rf'(?:"(?:{inside}|"")*"|[^"\r{separator}]*)'
    # Counting separators is faster than matching fields, and is enough on most lines.
    special = pl.when(line.str.contains('["\r]')).then(line)
    has_all_separators = line.str.count_matches(csv.separator, literal=True) == width - 1
    has_all_fields = pl.col("special").str.contains(
        f"^{field}(?:{separator}{field}){{{width - 1}}}$"
    )
    query = (
        pl.scan_lines(csv.path, glob=False)
        .slice(header_lines)
        .with_row_index("number", offset=1)
        .filter(_is_filled(line, csv.separator))
        .with_columns(special=special, has_all_separators=has_all_separators)
        .select(
            full=has_all_fields.fill_null(pl.col("has_all_separators")).sum(),
            last=pl.col("number").max().fill_null(0),
            quotes_matter=(pl.col("special").is_not_null() & ~pl.col("has_all_separators")).any(),
            has_needless_quotes=pl.col("special").str.contains(_needless_quotes(separator)).any(),
        )
    )
    try:
        full, last, *quoting = query.collect(engine="streaming").row(0)
    except pl.exceptions.ComputeError:
        return None
    return CheckedRows(full, *quoting) if full == last else None


def _examine(csv: CsvFile, header: Header, show: Update) -> CheckedRows:
    found, offset, separator = CheckedRows(0), -header.start, _escaped(csv.separator)
    for block in csv.blocks():
        row = pl.col("row")
        rows = block.rows().to_frame("row").with_columns(index=pl.int_range(pl.len()) + offset)
        open_quotes = [offset + i for i in block.open_quotes]
        offset += rows.height
        rows = rows.filter(pl.col("index") >= 0).with_columns(
            # The blank rows of a single column are its missing values.
            is_filled=_is_filled(row, block.separator) | (header.width == 1),
            width=row.str.count_matches(block.separator, literal=True) + 1,
            has_open_quote=pl.col("index").is_in(open_quotes),
        )
        blank, filled = rows.filter(~pl.col("is_filled")), rows.filter("is_filled")
        needless = not block.is_standard or re.search(_needless_quotes(separator), block.text)
        has_first_blank = found.first_blank is None and blank.height
        found = CheckedRows(
            n_rows=filled.item(-1, "index") + 1 if filled.height else found.n_rows,
            quotes_matter=found.quotes_matter or '"' in block.text,
            has_needless_quotes=found.has_needless_quotes or bool(needless),
            first_blank=blank.item(0, "index") if has_first_blank else found.first_blank,
            is_standard=found.is_standard and block.is_standard,
            fault=found.fault or _first_bad_row(csv, header, block, filled),
        )
        if found.fault and found.n_rows - found.fault.row > FOOTER_ROWS:
            raise found.fault.error
        show(f"Checking {csv.name}", found.n_rows, None, f"{found.n_rows:,} rows")
    return found


def _first_bad_row(
    csv: CsvFile, header: Header, block: LineBlock, rows: pl.DataFrame
) -> BadRow | None:
    bad = rows.filter((pl.col("width") != header.width) | pl.col("has_open_quote"))
    if bad.is_empty():
        return None
    row, index, width, has_open_quote = bad.select("row", "index", "width", "has_open_quote").row(0)
    shown = row[:60].replace(block.separator, csv.separator)
    cause = f"{counted(width, 'field')}, but the table has {header.width} columns: {shown!r}"
    if has_open_quote:
        cause = (
            "a quote that is not closed where its field ends. Inside a quoted field, a quote is "
            'written as "".'
        )
    return BadRow(index, TableFileError(f"{csv.name}: row {header.start + index + 1} has {cause}"))


def _is_filled(row: pl.Expr, separator: str) -> pl.Expr:
    separator = _escaped(separator)
    blank = r'(?:"\s*"|\s*)'
    return ~row.str.contains(f"^{blank}(?:{separator}{blank})*$")


def _needless_quotes(separator: str) -> str:
    """A pattern that every such field matches, and little else."""
    return rf'"[^"\r\n{separator}]+"'


def _escaped(character: str) -> str:
    return rf"\x{ord(character):02x}"
