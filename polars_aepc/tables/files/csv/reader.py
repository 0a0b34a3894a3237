"""A CSV or TSV file as a `Grid`."""

import codecs
import itertools
import re
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import IO

import polars as pl

from polars_aepc.display import Update
from polars_aepc.tables import TableFileError
from polars_aepc.tables.files.csv.encoding import find_encoding
from polars_aepc.tables.files.csv.fields import CsvFile, as_field, unquote, unquoted
from polars_aepc.tables.files.csv.rows import check_rows
from polars_aepc.tables.files.formats import extension, open_unzipped
from polars_aepc.tables.files.grids import header as headers
from polars_aepc.tables.files.grids.grid import Dialect, Grid, column_names, without_footer
from polars_aepc.tables.files.options import ReadOptions, option

# In order of preference where two split the rows equally well: a cell seldom holds the first.
_SEPARATORS = ["\t", ";", "|", ","]
_HEAD_BLOCK_SIZE = 1 << 15
# These codecs drop the mark, and with it the byte order that an output must keep.
_MARKED = {"utf-8-sig": ["utf-8"], "utf-8": ["utf-8"]} | {
    name: [f"{name}-le", f"{name}-be"] for name in ("utf-16", "utf-32")
}


def read_csv(path: Path, name: str, reading: ReadOptions, show: Update) -> Grid:
    """Open the file, after reading it through to check each row's number of fields."""
    csv = _with_encoding(path, name, reading.encoding or find_encoding(path))
    try:
        csv = replace(csv, separator=reading.separator or _find_separator(csv))
        if csv.separator == "\t":
            # Most writers of TSV quote nothing, so two stray quotes must not join several rows.
            try:
                return _read(replace(csv, quotes_hold_separators=False), reading, show)
            except TableFileError:
                pass
        return _read(csv, reading, show)
    except UnicodeError as error:
        raise TableFileError(
            f"{name} is not all {csv.encoding} text. Name its encoding with {option('encoding')}; "
            "latin-1 takes any byte."
        ) from error


def _with_encoding(path: Path, name: str, encoding: str) -> CsvFile:
    encoding = codecs.lookup(encoding).name
    with open_unzipped(path) as file:
        start = file.read(4)
    for exact in _MARKED.get(encoding, [encoding] * encoding.startswith("utf")):
        if start.startswith(bom := "\ufeff".encode(exact)):
            return CsvFile(name, path, exact, bom)
    return CsvFile(name, path, encoding.removesuffix("-sig"), b"")


def _read(csv: CsvFile, reading: ReadOptions, show: Update) -> Grid:
    head = _head(csv, reading.header_row or 0)
    header = headers.find_header(_cells(head), csv.name, reading.header_row)
    names = column_names(header, csv.name, range(header.width))
    n_lines = header.start + sum(cell.count("\n") for row in head[: header.start] for cell in row)
    rows = check_rows(csv, header, n_lines, show)
    is_in_place = rows.is_standard and csv.suits_polars()
    if is_in_place:
        cells = _scan(csv.path, names, csv.separator, n_lines, '"')
    else:
        cells = _scan_a_copy(csv, names, header.start, rows.n_rows, show)
    fields = None
    if not rows.quotes_matter:
        fields = _scan(csv.path, names, csv.separator, n_lines, None) if is_in_place else cells
    elif not rows.has_needless_quotes:
        fields = cells.select(as_field(pl.all(), csv.separator))
    with open_unzipped(csv.path) as file:
        line_end = re.search("\r\n?|\n", file.read(1 << 20).decode(csv.encoding, "ignore"))
    header_fields = [] if header.names is None else head[header.start - 1] + [""]
    dialect = Dialect(
        separator=csv.separator,
        line_end=line_end[0] if line_end else "\n",
        header=dict(zip(names, header_fields, strict=False)),
    )
    grid = Grid(csv.name, cells, rows.n_rows, header, dialect, rows.first_blank)
    grid = without_footer(replace(grid, csv=csv, fields=fields))
    # Only a note under the table may have another number of fields.
    if rows.fault and rows.fault.row < grid.n_rows:
        raise rows.fault.error
    return grid


def _head(csv: CsvFile, more_rows: int = 0) -> list[list[str]]:
    """The fields of the first rows."""
    rows: Iterator[list[str]] = (
        row for block in csv.blocks(_HEAD_BLOCK_SIZE) for row in block.split_rows()
    )
    head = list(itertools.islice(rows, headers.LEAST_HEAD_ROWS))
    n_rows = headers.head_rows(max(map(len, head), default=1)) + more_rows
    return head + list(itertools.islice(rows, n_rows - len(head)))


def _cells(fields: list[list[str]]) -> list[list[str]]:
    return [list(map(unquote, row)) for row in fields]


def _find_separator(csv: CsvFile) -> str:
    """The separator that gives the longest run of rows of one width, and then the most numbers."""
    usual = "\t" if extension(csv.path.name) == ".tsv" else ","
    scores = {}
    for separator in _SEPARATORS:
        split = replace(csv, separator=separator, quotes_hold_separators=separator != "\t")
        rows = [row for row in _cells(_head(split)) if row != [""]]
        divided = [row for row in rows if len(row) > 1]
        # In a file of one column, some of the cells may hold a separator.
        least = len(rows) if usual == "\t" != separator else len(rows) / 3
        if divided and len(divided) >= least:
            widths = itertools.groupby(map(len, rows))
            run = max(len(list(run)) for width, run in widths if width > 1)
            scores[separator] = separator == usual == "\t", run, headers.share_of_values(divided)
    return max(scores, key=scores.__getitem__, default=usual)


def _scan(
    source: Path | IO[bytes], names: list[str], separator: str, skip_lines: int, quote: str | None
) -> pl.LazyFrame:
    return pl.scan_csv(
        source,
        separator=separator,
        skip_lines=skip_lines,
        quote_char=quote,
        has_header=False,
        schema=dict.fromkeys(names, pl.String),
        # Only blank rows and notes are still too short or too long.
        missing_columns="insert",
        extra_columns="ignore",
        truncate_ragged_lines=True,
        raise_if_empty=False,
        glob=False,
    )


def _scan_a_copy(
    csv: CsvFile, names: list[str], start: int, n_rows: int, show: Update
) -> pl.LazyFrame:
    """Copy the rows to a standard CSV in UTF-8, which is all that Polars reads."""
    with tempfile.TemporaryFile() as copy:
        # An empty first line keeps Polars from taking the first cell for a sign of compression.
        copy.write(b"\n")
        copy.flush()
        done = 0
        for fields in csv.fields(names, start, n_rows):
            fields.select(unquoted(pl.all())).write_csv(copy, include_header=False)
            show(f"Converting {csv.name}", done := done + fields.height, n_rows, "")
        copy.seek(0)
        # Polars keeps the file open, and it is gone when the query is.
        return _scan(copy, names, ",", 1, '"')
