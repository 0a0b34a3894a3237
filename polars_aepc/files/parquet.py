"""Parquet files, whatever the size of their row groups."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import polars as pl
from polars.io.plugins import register_io_source

# Polars decodes a row group whole. PyArrow is slower, but takes one a page at a time.
_MOST_ROWS_DECODED_WHOLE = 1 << 22
_BATCH_ROWS = 1 << 17


def scan(path: Path) -> tuple[pl.LazyFrame, int]:
    """A file's rows, which stream even if they are one huge row group, and their number."""
    rows = pl.scan_parquet(path, glob=False)
    schema, n_rows = rows.collect_schema(), rows.select(pl.len()).collect().item()
    # The count is in the footer, and spares a small file the time that PyArrow takes to load.
    if n_rows > _MOST_ROWS_DECODED_WHOLE and max(_row_group_sizes(path)) > _MOST_ROWS_DECODED_WHOLE:
        rows = register_io_source(partial(_pages, path, schema), schema=schema, is_pure=True)
    return rows, n_rows


def cuts(path: Path, least_rows: int) -> list[int]:
    """The rows at which the file can be cut cheaply into parts of at least `least_rows`."""
    sizes, found, row = _row_group_sizes(path), [0], 0
    if max(sizes, default=0) > _MOST_ROWS_DECODED_WHOLE:
        return found
    total = sum(sizes)
    for size in sizes:
        row += size
        if row - found[-1] >= least_rows and total - row >= least_rows:
            found.append(row)
    return found


def _row_group_sizes(path: Path) -> list[int]:
    import pyarrow.parquet

    metadata = pyarrow.parquet.read_metadata(path)
    return [metadata.row_group(i).num_rows for i in range(metadata.num_row_groups)]


def _pages(
    path: Path,
    schema: pl.Schema,
    columns: list[str] | None,
    predicate: pl.Expr | None,
    n_rows: int | None,
    batch_size: int | None,
) -> Iterator[pl.DataFrame]:
    import pyarrow.parquet

    with pyarrow.parquet.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as file:
        for batch in file.iter_batches(_BATCH_ROWS, columns=columns):
            frame = pl.DataFrame(batch)
            frame = pl.DataFrame([frame[name].cast(schema[name]) for name in columns or schema])
            if n_rows is not None:
                frame, n_rows = frame.head(n_rows), max(n_rows - frame.height, 0)
            yield frame if predicate is None else frame.filter(predicate)
            if n_rows == 0:
                return
