"""Opening table files."""

import glob
import os
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from polars_aepc.columns import by_name, family, require
from polars_aepc.errors import ColumnError, TableFileError
from polars_aepc.files import cells, csv_layout, csv_types, parquet

TEXT_SUFFIXES = (".csv", ".tsv", ".txt")

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


@dataclass(frozen=True)
class Table:
    """Rows from files, with what it takes to write them back as they came.

    Attributes:
        values: The columns, typed.
        verbatim: The same rows, with a CSV's cells as they are written.
        separator: A CSV's separator.
        decimal_comma: Whether a CSV's numbers have a decimal comma.
    """

    values: pl.LazyFrame
    verbatim: pl.LazyFrame
    separator: str = ","
    decimal_comma: bool = False


def scan(path: Paths, *, text: Collection[str] = ()) -> pl.LazyFrame:
    """A LazyFrame of CSV or Parquet files, read as the commands read them.

    A CSV's separator is found, and its column types are decided on all its rows, so the file is
    read through during this call. `NA`, `?` and the like are missing values among numbers and
    dates; codes such as `00123` stay text; blank rows are dropped.

    Args:
        path: One or more files, patterns or folders of Parquet files, with the same columns.
        text: CSV columns to keep as text, whatever they look like.

    Raises:
        TableFileError: The file is missing or damaged, a row has the wrong number of fields, or
            a column of numbers holds a stray word.
    """
    return read_table(path, text=text).values


def read_table(
    path: Paths, *, text: Collection[str] = (), used: Collection[str] | None = None
) -> Table:
    """Like `scan`. If `used` is given, a stray word in any other column just leaves it as text."""
    paths = find_files(path)
    tables = [_read_file(path, text, used) for path in paths]
    values = stack([(str(path), t.values) for path, t in zip(paths, tables, strict=True)])
    verbatim = pl.concat([table.verbatim for table in tables], how="diagonal_relaxed")
    return Table(values, verbatim, tables[0].separator, tables[0].decimal_comma)


def find_files(paths: Paths) -> list[Path]:
    """The files that `paths` name, with those of each folder or pattern in order of name."""
    found = []
    for path in map(Path, [paths] if isinstance(paths, str | os.PathLike) else paths):
        if path.is_dir():
            files = [file for file in sorted(path.rglob("*")) if _is_table(file, path)]
            if not files:
                raise TableFileError(f"The folder {path} holds no Parquet file.")
            if any("=" in str(file.parent.relative_to(path)) for file in files):
                raise TableFileError(
                    f"The folder {path} has Hive partitions, whose columns would be lost. Read it "
                    "with pl.scan_parquet, or name its files with a pattern."
                )
        elif path.exists():
            files = [path]
        elif not (files := sorted(map(Path, glob.glob(str(path), recursive=True)))):  # noqa: PTH207
            raise TableFileError(f"{path} does not exist.")
        found += files
    if not found:
        raise TableFileError("No file was given.")
    return found


def _is_table(file: Path, folder: Path) -> bool:
    """Writers keep unfinished and bookkeeping files under names that start with . or _."""
    hidden = any(part.startswith((".", "_")) for part in file.relative_to(folder).parts)
    return file.suffix.lower() in parquet.SUFFIXES and file.is_file() and not hidden


def _read_file(path: Path, text: Collection[str], used: Collection[str] | None) -> Table:
    if not path.is_file():
        raise TableFileError(f"{path} is a folder." if path.is_dir() else f"{path} does not exist.")
    try:
        if path.suffix.lower() in parquet.SUFFIXES:
            rows = parquet.scan(path)
            return Table(rows, rows)
        if path.suffix.lower() in TEXT_SUFFIXES:
            return _read_csv(path, text, used)
    except pl.exceptions.PolarsError as error:
        raise TableFileError(f"{path} cannot be read: {str(error).splitlines()[0]}") from error
    known = ", ".join(TEXT_SUFFIXES + parquet.SUFFIXES)
    raise TableFileError(f"{path} is not a kind of file that can be read ({known}).")


def _read_csv(path: Path, text: Collection[str], used: Collection[str] | None) -> Table:
    rows, separator = csv_layout.scan_text(path)
    names = rows.collect_schema().names()
    checked = set(names if used is None else used) - set(text)
    readers = csv_types.find_readers(rows, path, separator, checked)
    csv_types.check_header(readers, path)
    readers = {name: reader for name, reader in readers.items() if name not in text}
    verbatim = csv_layout.without_blank_rows(rows)
    values = verbatim.with_columns(
        reader(cells.present(by_name(name))).alias(name) for name, reader in readers.items()
    )
    return Table(values, verbatim, separator, cells.comma_number in readers.values())


def stack(frames: Sequence[tuple[str, pl.LazyFrame]]) -> pl.LazyFrame:
    """The rows of several named frames, with columns matched by name.

    Integers may meet floats, but numbers may not meet text, which would turn them into text.
    """
    first_source, first = frames[0]
    names = first.collect_schema().names()
    seen: dict[str, tuple[str, pl.DataType]] = {}
    for source, frame in frames:
        schema = frame.collect_schema()
        require(names, schema, source)
        require(schema, names, first_source)
        for name, dtype in schema.items():
            if dtype == pl.Null:
                continue
            other_source, other = seen.setdefault(name, (source, dtype))
            if family(dtype) != family(other):
                raise ColumnError(
                    f"Column {name!r} is {other} in {other_source} but {dtype} in {source}."
                )
    return pl.concat([frame for _, frame in frames], how="diagonal_relaxed")
