"""Writing a table back, with some columns changed or added and the rest as they came."""

from collections.abc import Collection
from pathlib import Path

import polars as pl

from polars_aepc.columns import by_name
from polars_aepc.errors import TableFileError
from polars_aepc.files.atomic import replacing
from polars_aepc.files.formats import EXTENSIONS, extension, format_of, is_gzipped
from polars_aepc.files.table import Table, as_written, values_of
from polars_aepc.files.xlsx_writer import write_xlsx
from polars_aepc.progress import Tally, Update, quiet


def check_format(path: Path) -> None:
    """Refuse an output whose extension names no format that can be written."""
    if format_of(path) is None:
        raise TableFileError(f"Cannot write {path}: its name must end in {EXTENSIONS}.")


def write_table(
    table: Table,
    rows: pl.LazyFrame,
    path: Path,
    *,
    changed: Collection[str] = (),
    show: Update = quiet,
) -> int:
    """Stream `rows` to a file in the format of its extension, and give their number.

    Args:
        table: Where the rows came from.
        rows: `table.rows`, with any columns added, and new values in those that are `changed`.
    """
    check_format(path)
    kind, schema = format_of(path), values_of(rows).collect_schema()
    present = rows.collect_schema()
    spelled = {n for n in schema if as_written(n) in present and n not in changed}
    # Text is kept whole in any format: with its spaces, and `NA` where that is all there is.
    text = {n for n in spelled if schema[n] in (pl.String, pl.Null)}
    verbatim = spelled if kind == "csv" else text
    if kind == "xlsx":
        verbatim |= spelled & set(table.strings)
    columns = [by_name(as_written(n) if n in verbatim else n).alias(n) for n in schema]
    if kind in ("csv", "xlsx"):
        _check_flat(schema, path)
    tally = Tally(show, f"Writing {path.name}", table.n_rows)
    with replacing(path) as draft:
        if kind == "xlsx":
            # A cell such as NA among numbers has no value, only its spelling.
            gaps = {n: by_name(as_written(n)) for n in spelled - verbatim}
            write_xlsx(tally.watch(rows), columns, gaps, draft, path)
        elif kind == "parquet":
            tally.watch(rows.select(columns)).sink_parquet(draft)
        elif kind == "ipc":
            tally.watch(rows.select(columns)).sink_ipc(draft)
        else:
            _write_csv(table, tally.watch(rows.select(columns)), draft)
    return tally.rows


def _check_flat(schema: pl.Schema, path: Path) -> None:
    for name, dtype in schema.items():
        if dtype.is_nested() or isinstance(dtype, pl.Binary | pl.Duration):
            raise TableFileError(
                f"Cannot write {path}: its format cannot hold column {name!r}, which is {dtype}. "
                "Write Parquet."
            )


def _write_csv(table: Table, rows: pl.LazyFrame, path: Path) -> None:
    dialect = table.dialect
    has_new_columns = rows.collect_schema().len() > table.values.collect_schema().len()
    rows.sink_csv(
        path,
        separator="\t" if extension(path) == ".tsv" else dialect.separator,
        decimal_comma=dialect.decimal == ",",
        line_terminator=dialect.line_end,
        include_bom=dialect.bom,
        include_header=dialect.has_header or has_new_columns,
        compression="gzip" if is_gzipped(path) else "uncompressed",
        check_extension=False,
    )
