"""Opening table files."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Unpack

import polars as pl
import polars.selectors as cs

from polars_aepc.columns import require
from polars_aepc.errors import TableFileError
from polars_aepc.files import parquet
from polars_aepc.files.column_types import find_types
from polars_aepc.files.csv_reader import read_csv
from polars_aepc.files.find import Paths, TableFile, find_files
from polars_aepc.files.formats import EXTENSIONS, format_of
from polars_aepc.files.grid import Grid, without_blank_rows
from polars_aepc.files.options import Reading, ScanOptions
from polars_aepc.files.table import Table, as_written, combine
from polars_aepc.files.totals import check_last_row
from polars_aepc.files.xlsx_reader import read_xlsx
from polars_aepc.progress import Update, progress_bar, quiet

# A fit queries a wide table once for each few columns, and would plan the parsing of all each time.
_WIDE, _CELLS_HELD = 500, 20_000_000


def scan(path: Paths, **options: Unpack[ScanOptions]) -> pl.LazyFrame:
    """A LazyFrame of Parquet, Arrow IPC, CSV, TSV or xlsx files, read as the commands read them.

    A text file's encoding, separator and header row are found, and its column types are decided on
    all its rows, so it is read through during this call. `NA`, `?` and the like are missing values
    among numbers and dates; codes such as `00123` stay text; blank rows are dropped. The options
    are for what a file leaves unclear, and the error then names the one to give.

    Args:
        path: One or more files, patterns or folders, with the same columns. Folders named
            `key=value` become columns.
        text: Columns of a text file or a sheet to keep as text, whatever they look like.
        encoding: Any that Python knows.
        separator: One character.
        header_row: The header's row, counted from 1; or 0 if there is none.
        decimal: `"."` or `","`.
        date_order: `"dmy"` or `"mdy"`, for dates such as 01/02/2024.
        sheet: The name of a workbook's sheet.

    Raises:
        TableFileError: The file is missing, damaged or ambiguous, a row has the wrong number of
            fields, or a column of numbers holds a stray word.
    """
    reading = Reading(**options)
    table = read_files(find_files(path, reading.text), reading)
    require(reading.text, table.values.collect_schema(), table.source)
    return table.values


def read_files(files: Sequence[TableFile], reading: Reading, *, progress: bool = False) -> Table:
    """The files as one table."""
    with progress_bar(show=progress, delay=1) as show:
        tables: list[Table] = []
        for file in files:
            show("Reading", len(tables), len(files), file.path.name)
            tables.append(read_file(file, reading, show if len(files) == 1 else quiet))
    names = set(tables[0].values.collect_schema())
    checked = names if reading.checked is None else {*reading.checked, *reading.typed}
    table = combine(tables, names - checked)
    is_parsed = format_of(files[0].path) in ("csv", "xlsx")
    if is_parsed and len(names) > _WIDE and len(names) * table.n_rows <= _CELLS_HELD:
        return replace(table, rows=table.rows.collect(engine="streaming").lazy())
    return table


def read_file(file: TableFile, reading: Reading, show: Update = quiet) -> Table:
    """One file's rows, with the columns of its partition after its own."""
    table = read_own_columns(file, reading, show)
    return replace(table, rows=with_partition(table.rows, file))


def with_partition(rows: pl.LazyFrame, file: TableFile) -> pl.LazyFrame:
    """The rows with a column for each key of the file's partition that they lack."""
    schema = rows.collect_schema()
    return rows.with_columns(
        pl.lit(value, dtype).alias(name)
        for name, (value, dtype) in file.partition.items()
        if name not in schema
    )


def read_own_columns(file: TableFile, reading: Reading, show: Update = quiet) -> Table:
    """One file's rows, without its partition."""
    path, kind = file.path, format_of(file.path)
    if kind is None:
        raise TableFileError(f"{path} is not a kind of file that can be read ({EXTENSIONS}).")
    try:
        if kind == "csv":
            return _typed(read_csv(path, reading, show), reading, show)
        if kind == "xlsx":
            return _typed(read_xlsx(path, reading), reading, show)
        if kind == "parquet":
            rows, n_rows = parquet.scan(path)
        else:
            rows = pl.scan_ipc(path, glob=False)
            n_rows = rows.select(pl.len()).collect().item()
        return Table(str(path), rows, n_rows)
    except (pl.exceptions.PolarsError, OSError) as error:
        raise TableFileError(f"{path} cannot be read: {str(error).splitlines()[0]}") from error


def _typed(grid: Grid, reading: Reading, show: Update) -> Table:
    types = find_types(grid, reading, show)
    names = grid.cells.collect_schema().names()
    # A separator at the end of each row, or a margin, makes a column with no name and no cells.
    header = grid.header.names or [""] * len(names)
    names = [
        n for n, cell in zip(names, header, strict=True) if cell.strip() or n not in types.empty
    ]
    cells, n_rows = without_blank_rows(grid)
    rows = cells.select(cs.by_name(names)).select(
        *(types.value(name).alias(name) for name in names), pl.all().name.map(as_written)
    )
    dialect = replace(grid.dialect, decimal="." if grid.fractions else types.decimal or ".")
    table = Table(str(grid.source), rows, n_rows, dialect, types.codes, grid.strings)
    check_last_row(grid, table.values)
    return table
