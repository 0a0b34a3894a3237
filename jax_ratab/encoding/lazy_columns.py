"""Adding a model's output to a query, without running it yet."""

from collections.abc import Callable, Iterator
from typing import TypeVar

import polars as pl
from polars.io.plugins import register_io_source

from polars_aepc.tables import ColumnError, InputError, by_name, pieces

Frame = TypeVar("Frame", pl.DataFrame, pl.LazyFrame)

# An embedding is far wider than the row that it comes from.
_CELLS_AT_ONCE = 2_000_000


def with_outputs(frame: Frame, outputs: Callable[[pl.DataFrame], pl.DataFrame]) -> Frame:
    """The frame's columns and then the `outputs` of its rows. A LazyFrame stays lazy."""
    if not isinstance(frame, pl.DataFrame | pl.LazyFrame):
        raise InputError(f"Columns can be added to Polars frames only; got {type(frame)}.")
    empty = pl.DataFrame(schema=frame.collect_schema())
    added = outputs(empty).schema
    if taken := [name for name in added if name in empty.columns]:
        raise ColumnError(f"The table already has a column {taken[0]!r}. Rename it.")
    if isinstance(frame, pl.DataFrame):
        return frame.hstack(outputs(frame))

    def source(
        columns: list[str] | None, predicate: pl.Expr | None, n_rows: int | None, _: int | None
    ) -> Iterator[pl.DataFrame]:
        for rows in pieces_for(frame if n_rows is None else frame.head(n_rows), added):
            rows = rows.hstack(outputs(rows))
            rows = rows if predicate is None else rows.filter(predicate)
            yield rows if columns is None else rows.select(map(by_name, columns))

    return register_io_source(source, schema={**empty.schema, **added})


def pieces_for(frame: pl.LazyFrame, added: pl.Schema) -> Iterator[pl.DataFrame]:
    """The rows in pieces, which are short enough for their `added` columns to stay small."""
    width = sum(dtype.size if isinstance(dtype, pl.Array) else 1 for dtype in added.values())
    for piece in pieces(frame):
        yield from piece.iter_slices(max(_CELLS_AT_ONCE // width, 1))
