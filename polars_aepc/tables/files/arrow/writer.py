"""Writing Parquet or Arrow IPC, in which the columns that came from either keep their types."""

import itertools
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
from polars.io.plugins import register_io_source

from polars_aepc.tables.files.arrow.metadata import updated_metadata
from polars_aepc.tables.files.arrow.reader import ArrowFile, ArrowPart
from polars_aepc.tables.files.output import Output, merged, typed_batches, write_each
from polars_aepc.tables.files.part import Part

_ROW_GROUP_ROWS, _ROW_GROUP_BYTES = 1 << 17, 1 << 26
_ROWS_EXAMINED = 10_000


def write_arrow(output: Output, draft: Path, *, is_parquet: bool) -> None:
    """Write with PyArrow, since Polars would lose metadata and the order of categories."""
    try:
        _to_arrow(output.schema().to_frame())
    except pa.ArrowInvalid:
        _write_with_polars(output, draft, is_parquet)
        return
    copier = _Copier(output)
    schema = copier.schema()
    tables: Iterator[pa.Table] = (
        _in_schema(output, schema, kept, _to_arrow(new))
        for kept, new in output.batches(copier.copy)
    )
    if not is_parquet:
        with pa.ipc.new_file(draft, schema) as writer:
            write_each(writer.write_table, _row_groups(copier.with_one_dictionary(tables, schema)))
        return
    groups = _row_groups(tables)
    first = list(itertools.islice(groups, 1))
    repeating = [n for rows in first for n in schema.names if _suits_a_dictionary(rows[n])]
    with pq.ParquetWriter(draft, schema, compression="zstd", use_dictionary=repeating) as writer:
        write_each(writer.write_table, itertools.chain(first, groups))


class _Copier:
    """Reads the columns that are kept, as Arrow."""

    def __init__(self, output: Output) -> None:
        self._output, self._as_text = output, output.text_columns()
        self._precise = cache(ArrowFile.with_nanoseconds_if_any)

    def copy(self, part: Part, names: list[str] | None = None) -> Iterable[pa.Table]:
        names = self._output.kept(part) if names is None else names
        if isinstance(part, ArrowPart):
            return (
                pa.Table.from_batches([batch]) for batch in self._precise(part.arrow).batches(names)
            )
        return map(_to_arrow, typed_batches(part, names, self._as_text))

    def schema(self) -> pa.Schema:
        """Each column's field, which for a kept one is that of the files if they agree on it."""
        output = self._output
        own = [self._own_schema(part) for part in output.table.parts]
        found = [dict(zip(schema.names, schema, strict=True)) for schema in own]
        fields = []
        for default in _to_arrow(output.schema().to_frame()).schema:
            given = [each[default.name] for each in found if default.name in each]
            if default.name in output.new_schema:
                # A softened column keeps its description, and its non-nullable flag.
                fields.append(given[0].with_type(default.type) if given else default)
            elif len(given) < len(own):
                fields.append(default)
            else:
                fields.append(_common(given) or default)
        changed = [field for field in fields if field.name not in found[0]]
        changed += [f for f in fields if f.name in found[0] and f.type != found[0][f.name].type]
        return pa.schema(fields, updated_metadata(own[0].metadata or {}, changed))

    def with_one_dictionary(
        self, tables: Iterable[pa.Table], schema: pa.Schema
    ) -> Iterator[pa.Table]:
        """The tables with the same dictionaries in all, which is what an IPC file can hold."""
        found: dict[str, list[pa.Array]] = {f.name: [] for f in schema if _has_dictionary(f.type)}
        for part in self._output.table.parts:
            names = [name for name in self._output.kept(part) if name in found]
            for rows in self.copy(part, names) if names else []:
                for name in names:
                    column = rows[name].cast(schema.field(name).type)
                    found[name] = _unified(found[name], column).chunks[:1]
        for rows in tables:
            for name, first in found.items():
                column = _unified(first, rows[name]).slice(sum(map(len, first)))
                rows = rows.set_column(schema.get_field_index(name), schema.field(name), column)
            yield rows

    def _own_schema(self, part: Part) -> pa.Schema:
        if isinstance(part, ArrowPart):
            return self._precise(part.arrow).schema()
        rows = part.select(part.values.collect_schema().names(), self._as_text)
        return _to_arrow(rows.collect_schema().to_frame()).schema


def _common(fields: list[pa.Field]) -> pa.Field | None:
    if all(field == fields[0] for field in fields):
        return fields[0]
    try:
        return pa.unify_schemas([pa.schema([f]) for f in fields], promote_options="permissive")[0]
    except (pa.ArrowInvalid, pa.ArrowTypeError):
        return None


def _in_schema(output: Output, schema: pa.Schema, kept: pa.Table, new: pa.Table) -> pa.Table:
    found = dict(zip(kept.column_names + new.column_names, kept.columns + new.columns, strict=True))
    columns = []
    for field in schema:
        try:
            column = found[field.name]
            columns.append(column if column.type == field.type else column.cast(field.type))
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
            output.refuse(
                f"the files differ in the type of column {field.name!r} ({error}). Write a folder."
            )
    return pa.Table.from_arrays(columns, schema=schema)


def _row_groups(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    waiting: list[pa.Table] = []
    n_rows = n_bytes = 0
    for rows in tables:
        waiting.append(rows)
        n_rows, n_bytes = n_rows + len(rows), n_bytes + rows.get_total_buffer_size()
        if n_rows >= _ROW_GROUP_ROWS or n_bytes >= _ROW_GROUP_BYTES:
            yield pa.concat_tables(waiting)
            waiting, n_rows, n_bytes = [], 0, 0
    if waiting:
        yield pa.concat_tables(waiting)


def _suits_a_dictionary(column: pa.ChunkedArray) -> bool:
    """Whether values repeat. Dictionary encoding doubles the time for numbers that do not."""
    if not (pa.types.is_integer(column.type) or column.type in (pa.float32(), pa.float64())):
        return True
    start = column[:_ROWS_EXAMINED]
    return 2 * len(start.unique()) < len(start)


def _has_dictionary(dtype: pa.DataType) -> bool:
    inner = (dtype.field(i).type for i in range(dtype.num_fields))
    return pa.types.is_dictionary(dtype) or any(map(_has_dictionary, inner))


def _unified(first: list[pa.Array], column: pa.ChunkedArray) -> pa.ChunkedArray:
    return pa.chunked_array([*first, *column.chunks], column.type).unify_dictionaries()


def _to_arrow(rows: pl.DataFrame) -> pa.Table:
    return rows.to_arrow(compat_level=pl.CompatLevel.oldest())


def _write_with_polars(output: Output, draft: Path, is_parquet: bool) -> None:
    """For integers of 128 bits, which only Polars has."""
    schema = output.schema()

    def frames(*pushed_down: object) -> Iterator[pl.DataFrame]:
        for kept, new in output.batches(lambda part: typed_batches(part, output.kept(part), ())):
            yield merged(schema, kept, new).cast(schema)

    rows = register_io_source(frames, schema=schema)
    (rows.sink_parquet if is_parquet else rows.sink_ipc)(draft)
