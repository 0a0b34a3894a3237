"""Opening table files."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Unpack

import polars as pl

from polars_aepc.display import Update, progress_bar, quiet
from polars_aepc.tables import TableFileError, check_row_count, require
from polars_aepc.tables.files.delta import read_delta
from polars_aepc.tables.files.formats import EXTENSIONS, Format, format_of, format_of_content
from polars_aepc.tables.files.grids.part import GridPart
from polars_aepc.tables.files.locations.find import Paths, TableFile, find_files
from polars_aepc.tables.files.locations.urls import Url
from polars_aepc.tables.files.options import ReadOptions, ScanOptions
from polars_aepc.tables.files.part import Part
from polars_aepc.tables.files.table import Table, combine

# A wide text table is parsed once and held, since a fit queries it for every few columns.
_WIDE, _CELLS_HELD = 500, 20_000_000


def scan(path: Paths, **options: Unpack[ScanOptions]) -> pl.LazyFrame:
    """A LazyFrame of Parquet, Arrow, CSV, NDJSON, xlsx or Delta, read as the commands read it.

    A text file's encoding, separator and header row are found, and its column types are decided on
    all its rows, so it is read through during this call. `NA`, `?` and the like are missing values
    among numbers and dates; codes such as `00123` stay text; blank rows are dropped. The options
    are for what a file leaves unclear, and the error then names the one to give.

    Args:
        path: One or more files, patterns, folders or URLs, with the same columns. Folders named
            `key=value` become columns.
        text: Columns of a text file or a sheet to keep as text, whatever they look like.
        encoding: Any that Python knows.
        separator: One character.
        header_row: The header's row, counted from 1; or 0 if there is none.
        decimal: `"."` or `","`.
        date_order: `"dmy"` or `"mdy"`, for dates such as 01/02/2024.
        sheet: The name of a workbook's sheet.
        keep_totals: Whether a row that holds the sum of others is data. By default it is an error.
        storage_options: The credentials and settings of an object store, as Polars takes them.

    Raises:
        TableFileError: The file is missing, damaged or ambiguous, a row has the wrong number of
            fields, or a column of numbers holds a stray word.
    """
    reading = ReadOptions(**options)
    table = read_files(find_files(path, reading), reading)
    require(reading.text, table.values.collect_schema(), table.source)
    return table.values


def read_files(
    files: Sequence[TableFile], reading: ReadOptions, *, progress: bool = False
) -> Table:
    """The files as one table."""
    with progress_bar(show=progress, delay=1) as show:
        parts: list[Part] = []
        for file in files:
            show("Reading", len(parts), len(files), file.location.name)
            parts.append(read_file(file, reading, show if len(files) == 1 else quiet))
    names = set(parts[0].values.collect_schema())
    checked = names if reading.checked is None else {*reading.checked, *reading.typed}
    table = combine(parts, names - checked)
    is_parsed = isinstance(parts[0], GridPart)
    if is_parsed and len(names) > _WIDE and len(names) * table.n_rows <= _CELLS_HELD:
        return replace(table, values=table.values.collect(engine="streaming").lazy())
    return table


def read_file(file: TableFile, reading: ReadOptions, show: Update = quiet) -> Part:
    """One file's rows, without its partition."""
    with file.naming_damage():
        part = _read(file, reading, show)
    check_row_count(part.n_rows, str(file))
    return part


def _read(file: TableFile, reading: ReadOptions, show: Update) -> Part:
    """Choose the reader. Each is imported on first use, to keep start-up quick."""
    location = file.location
    if location.is_dir():
        return read_delta(file)
    if not (file.stamp[0] or isinstance(location, Url)):
        raise TableFileError(f"{file} is empty.")
    if isinstance(location, Url) and (location.is_web or _format(file, location) != "parquet"):
        location = location.download()
    kind = _format(file, location)
    if kind in ("parquet", "ipc"):
        from polars_aepc.tables.files.arrow.reader import read_arrow

        return read_arrow(file, location, kind)
    assert isinstance(location, Path)
    if kind == "ndjson":
        from polars_aepc.tables.files.ndjson import read_ndjson

        return read_ndjson(file, location)
    if kind == "xlsx":
        from polars_aepc.tables.files.xlsx.reader import read_xlsx

        return GridPart.of(file, read_xlsx(location, str(file), reading), reading, show)
    from polars_aepc.tables.files.csv.reader import read_csv

    return GridPart.of(file, read_csv(location, str(file), reading, show), reading, show)


def _format(file: TableFile, location: Path | Url) -> Format:
    if not (kind := format_of(file.location.name)):
        with location.open("rb") as content:
            kind = format_of_content(content.read(4), file.location.name)
    if not kind:
        raise TableFileError(f"{file} is not a kind of file that can be read ({EXTENSIONS}).")
    return kind
