"""Delta tables, whose log says which rows are current."""

import importlib.util

import polars as pl
import polars.selectors as cs

from polars_aepc.tables import TableFileError
from polars_aepc.tables.files.locations.find import TableFile
from polars_aepc.tables.files.locations.urls import Url
from polars_aepc.tables.files.part import Part

_LAST_NANOSECOND_IN_MICROS = (2**63 - 1) // 1000


def read_delta(file: TableFile) -> Part:
    """Read the latest version. Every pass sees that one, even if the table is written to."""
    if not importlib.util.find_spec("deltalake"):
        raise TableFileError(f"{file} is a Delta table: install this package with [delta].")
    from deltalake import DeltaTable
    from deltalake.exceptions import DeltaError
    from pyarrow.dataset import ParquetReadOptions

    options = dict(file.location.storage_options) if isinstance(file.location, Url) else {}
    try:
        table = DeltaTable(str(file), storage_options=options or None)
        values = pl.scan_delta(table)
        # Polars reads Spark's INT96 as nanoseconds, and gives the last of those for 9999-12-31.
        overflows = (cs.datetime().dt.epoch("us") == _LAST_NANOSECOND_IN_MICROS).any()
        found = values.select(pl.len().alias(""), overflows).collect(engine="streaming")
        n_rows, *has_overflowed = found.row(0)
        if any(has_overflowed):
            micros = {"parquet_read_options": ParquetReadOptions(coerce_int96_timestamp_unit="us")}
            values = pl.scan_delta(table, use_pyarrow=True, pyarrow_options=micros)
        values.collect_schema()
    except DeltaError as error:
        raise TableFileError(f"{file} cannot be read: {str(error).splitlines()[0]}") from error
    return Part(file=file, format="parquet", values=values, n_rows=n_rows)
