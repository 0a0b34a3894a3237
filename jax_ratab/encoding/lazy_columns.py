"""Adding a model's output to a query, without running it yet."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

import polars as pl
from polars.io.plugins import register_io_source

from polars_aepc.tables import ColumnError, InputError, by_name, pieces, require, unused_name

Frame = TypeVar("Frame", pl.DataFrame, pl.LazyFrame)

# An embedding is far wider than the row that it comes from.
_CELLS_AT_ONCE = 2_000_000


def as_struct(
    names: Sequence[str], outputs: Callable[[pl.DataFrame], Iterable[pl.Series]], schema: pl.Schema
) -> pl.Expr:
    """An elementwise expression for the `outputs` of the columns that have these names."""

    def run(columns: Sequence[pl.Series]) -> pl.Series:
        found = outputs(pl.DataFrame(dict(zip(names, columns, strict=True))))
        return pl.DataFrame(dict(zip(schema, found, strict=True))).to_struct()

    return pl.map_batches(list(map(by_name, names)), run, pl.Struct(schema), is_elementwise=True)


def with_fields(frame: Frame, struct: pl.Expr, used: Sequence[str], added: pl.Schema) -> Frame:
    """The frame's columns, and then the fields that a struct has `added` from those it `used`."""
    schema: pl.Schema = _schema_of(frame)
    _check_room(schema, added)
    require(used, schema, "the table")
    name = unused_name("outputs", [*schema, *added])
    return frame.with_columns(struct.alias(name)).unnest(name)


def with_wide_outputs(frame: Frame, outputs: Callable[[pl.DataFrame], pl.DataFrame]) -> Frame:
    """The same for outputs so wide that a batch of Polars' own size would not fit in memory."""
    schema = _schema_of(frame)
    added = outputs(pl.DataFrame(schema=schema)).schema
    _check_room(schema, added)
    if isinstance(frame, pl.DataFrame):
        return frame.hstack(outputs(frame))

    def source(
        columns: list[str] | None, predicate: pl.Expr | None, n_rows: int | None, _: int | None
    ) -> Iterator[pl.DataFrame]:
        for rows in pieces_for(frame if n_rows is None else frame.head(n_rows), added):
            rows = rows.hstack(outputs(rows))
            rows = rows if predicate is None else rows.filter(predicate)
            yield rows if columns is None else rows.select(map(by_name, columns))

    return register_io_source(source, schema={**schema, **added})


def pieces_for(frame: pl.LazyFrame, added: pl.Schema) -> Iterator[pl.DataFrame]:
    """The rows in pieces, which are short enough for their `added` columns to stay small."""
    width = sum(dtype.size if isinstance(dtype, pl.Array) else 1 for dtype in added.values())
    for piece in pieces(frame):
        yield from piece.iter_slices(max(_CELLS_AT_ONCE // width, 1))


def _schema_of(frame: pl.DataFrame | pl.LazyFrame) -> pl.Schema:
    if not isinstance(frame, pl.DataFrame | pl.LazyFrame):
        raise InputError(f"Columns can be added to Polars frames only; got {type(frame)}.")
    return frame.collect_schema()


def _check_room(schema: pl.Schema, added: pl.Schema) -> None:
    if taken := [name for name in added if name in schema]:
        raise ColumnError(f"The table already has a column {taken[0]!r}. Rename it.")
