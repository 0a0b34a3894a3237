"""Writing a table back, with columns added."""

from pathlib import Path

import polars as pl

from polars_aepc.errors import TableFileError
from polars_aepc.files import parquet
from polars_aepc.files.atomic import replacing
from polars_aepc.files.read import TEXT_SUFFIXES, Table


def check_format(path: Path) -> None:
    """Refuse an output whose extension names no format that can be written."""
    if path.suffix.lower() not in (known := TEXT_SUFFIXES + parquet.SUFFIXES):
        raise TableFileError(f"Cannot write {path}: its name must end in {', '.join(known)}.")


def write_table(table: Table, added: pl.DataFrame, path: Path) -> None:
    """Write the table's columns as they came, then `added`, in the format of `path`'s extension."""
    check_format(path)
    suffix = path.suffix.lower()
    rows = table.values if suffix in parquet.SUFFIXES else table.verbatim
    rows = pl.concat([rows, added.lazy()], how="horizontal")
    with replacing(path) as draft:
        if suffix in parquet.SUFFIXES:
            rows.sink_parquet(draft)
            return
        for name, dtype in rows.collect_schema().items():
            if dtype.is_nested() or isinstance(dtype, pl.Binary | pl.Duration):
                raise TableFileError(
                    f"Cannot write {path}: CSV cannot hold column {name!r}, which is {dtype}. "
                    "Write Parquet."
                )
        separator = "\t" if suffix == ".tsv" else table.separator
        rows.sink_csv(draft, separator=separator, decimal_comma=table.decimal_comma)
