"""Parquet and Arrow IPC files. Polars reads their values where it does so rightly; else PyArrow."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
from polars.io.plugins import register_io_source

from polars_aepc.tables import ColumnError, TableFileError
from polars_aepc.tables.arrow_types import cast_for_polars
from polars_aepc.tables.files.formats import Format
from polars_aepc.tables.files.locations.find import TableFile
from polars_aepc.tables.files.locations.folders import PathOrUrl
from polars_aepc.tables.files.locations.urls import Url
from polars_aepc.tables.files.part import Part

# Polars decodes a row group whole. PyArrow is slower, but takes one a page at a time.
_MOST_ROWS_DECODED_WHOLE = 1 << 22
_BATCH_ROWS = 1 << 17
_YEARS_OF_NANOSECONDS = (1678, 2261)


@dataclass(frozen=True)
class ArrowFile:
    """A file as PyArrow reads it, with all its types and metadata.

    Attributes:
        has_int96: Whether it has the timestamps that Spark and Impala write.
        int96_unit: The unit for those. Nanoseconds, which are the default of every reader, cannot
            hold a date such as 9999-12-31.
    """

    location: PathOrUrl
    is_parquet: bool
    has_int96: bool = False
    int96_unit: Literal["us", "ns"] = "us"

    def schema(self) -> pa.Schema:
        """Its columns."""
        with self.open() as reader:
            return reader.schema_arrow if self.is_parquet else reader.schema

    def batches(self, names: Sequence[str]) -> Iterator[pa.RecordBatch]:
        """Some of its columns, a part of the rows at a time."""
        with self.open(names) as reader:
            if self.is_parquet:
                # A batch must not span row groups, each of which has dictionaries of its own.
                for group in range(reader.num_row_groups):
                    for batch in reader.iter_batches(_BATCH_ROWS, [group], names):
                        yield batch.select(names)
            else:
                for i in range(reader.num_record_batches):
                    batch = reader.get_batch(i).select(names)
                    # Nothing else checks an IPC file's offsets before they are followed.
                    batch.validate(full=True)
                    yield batch

    def with_nanoseconds_if_any(self) -> "ArrowFile":
        """The same file, with INT96 in nanoseconds if microseconds would round any of them."""
        if not self.has_int96:
            return self
        import pyarrow.compute as pc

        fine = replace(self, int96_unit="ns")
        pairs = zip(self.schema(), fine.schema(), strict=True)
        names = [a.name for a, b in pairs if a != b and pa.types.is_timestamp(a.type)]
        rounded, outside = set(), set()
        for batches in zip(self.batches(names), fine.batches(names), strict=True) if names else []:
            for name, micros, nanos in zip(names, *(b.columns for b in batches), strict=True):
                year, (first, last) = pc.year(micros), _YEARS_OF_NANOSECONDS
                fits = pc.and_(pc.greater_equal(year, first), pc.less_equal(year, last))
                outside |= {name} if fits.false_count else set()
                rounded |= {name} if pc.max(pc.nanosecond(nanos.filter(fits))).as_py() else set()
        if rounded and outside:
            raise ColumnError(
                f"{self.location} has nanoseconds in column {min(rounded)!r}, and years that "
                f"nanoseconds cannot count to in column {min(outside)!r}. Round or drop either."
            )
        return fine if rounded else self

    @contextmanager
    def open(self, names: Sequence[str] = ()) -> Iterator[Any]:
        """PyArrow's reader, which may skip any columns but these.

        The file is not mapped into memory, since one that is then cut short kills the process.
        """
        location = self.location
        with location.open() if isinstance(location, Url) else pa.OSFile(str(location)) as file:
            if not self.is_parquet:
                places = map(pa.ipc.open_file(file).schema.get_field_index, names)
                options = pa.ipc.IpcReadOptions(included_fields=[*places])
                yield pa.ipc.open_file(file, options=options)
                return
            yield pq.ParquetFile(
                file,
                buffer_size=1 << (23 if isinstance(location, Url) else 20),
                pre_buffer=False,
                coerce_int96_timestamp_unit=self.int96_unit,
            )


@dataclass(frozen=True, kw_only=True)
class ArrowPart(Part):
    """A Parquet or Arrow IPC file, with the sizes of any `row_groups` that Polars can read."""

    arrow: ArrowFile
    row_groups: Sequence[int]

    def cuts(self, least_rows: int) -> list[int]:
        """See `Part`."""
        found, row = [0], 0
        for size in self.row_groups:
            row += size
            if row - found[-1] >= least_rows and self.n_rows - row >= least_rows:
                found.append(row)
        return found


def read_arrow(file: TableFile, location: PathOrUrl, kind: Format) -> Part:
    """A file's rows, which stream even if they are one huge row group."""
    is_parquet = kind == "parquet"
    arrow = ArrowFile(location, is_parquet)
    try:
        schema = arrow.schema()
    except pa.ArrowNotImplementedError:
        # Polars has integers of 128 bits, and Arrow has not.
        values = _scan(location, is_parquet)
        n_rows = values.select(pl.len()).collect().item()
        return Part(file=file, format=kind, values=values, n_rows=n_rows)
    for name, count in Counter(schema.names).items():
        if count > 1:
            raise TableFileError(f"{file} has {count} columns named {name!r}. Rename them.")
    try:
        empty = cast_for_polars(pa.Table.from_batches([], schema))
    except ColumnError as error:
        raise TableFileError(f"{file}: {error}") from None
    with arrow.open() as reader:
        if is_parquet:
            groups = map(reader.metadata.row_group, range(reader.num_row_groups))
            sizes = [group.num_rows for group in groups]
            has_int96 = any(column.physical_type == "INT96" for column in reader.schema)
            arrow = replace(arrow, has_int96=has_int96)
            suits_polars = not has_int96 and max(sizes, default=0) <= _MOST_ROWS_DECODED_WHOLE
        else:
            sizes, suits_polars = list(map(len, arrow.batches(schema.names[:1]))), False
    if suits_polars := suits_polars and empty.schema == schema:
        values = _scan(location, is_parquet)
    else:
        dtypes = _to_polars(empty).schema
        values = register_io_source(
            partial(_frames, file, arrow, dtypes), schema=dtypes, is_pure=True
        )
    dtypes = values.collect_schema()
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    return ArrowPart(
        file=file,
        format=kind,
        values=values,
        n_rows=sum(sizes),
        index=[n for n in index if isinstance(n, str) and n in dtypes and dtypes[n].is_numeric()],
        arrow=arrow,
        row_groups=sizes if suits_polars else [],
    )


def _scan(location: PathOrUrl, is_parquet: bool) -> pl.LazyFrame:
    scan = pl.scan_parquet if is_parquet else pl.scan_ipc
    if isinstance(location, Path):
        return scan(location, glob=False, hive_partitioning=False)
    options = dict(location.storage_options) or None
    url = f"{location.origin}/{location.key}"
    return scan(url, glob=False, hive_partitioning=False, storage_options=options)


def _to_polars(rows: pa.Table | pa.RecordBatch) -> pl.DataFrame:
    """Convert under numbered names, since Polars changes an empty name and expands `^a$`."""
    frame = pl.DataFrame(rows.rename_columns(list(map(str, range(rows.num_columns)))))
    frame.columns = rows.schema.names
    return frame


def _frames(
    file: TableFile,
    arrow: ArrowFile,
    schema: pl.Schema,
    columns: list[str] | None,
    predicate: pl.Expr | None,
    n_rows: int | None,
    batch_size: int | None,
) -> Iterator[pl.DataFrame]:
    with file.naming_damage():
        for batch in arrow.batches(columns or schema.names()):
            frame = _to_polars(cast_for_polars(batch))
            if n_rows is not None:
                frame, n_rows = frame.head(n_rows), max(n_rows - frame.height, 0)
            yield frame if predicate is None else frame.filter(predicate)
            if n_rows == 0:
                return
