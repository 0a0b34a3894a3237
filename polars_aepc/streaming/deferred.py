"""A fit and its transform as one lazy query."""

from collections.abc import Callable, Iterator
from functools import cache

import polars as pl
from polars.io.plugins import register_io_source

from polars_aepc.method import Settings
from polars_aepc.model import Model
from polars_aepc.streaming.choice import Columns, choose
from polars_aepc.streaming.fit import fit
from polars_aepc.streaming.sources import FrameSource
from polars_aepc.tables import SourceChangedError, by_name


def fit_then(
    transform: Callable[[pl.LazyFrame, Model], pl.LazyFrame],
    rows: pl.LazyFrame,
    target: str | None,
    columns: Columns,
    by: Columns,
    settings: Settings,
) -> pl.LazyFrame:
    """A query that fits the rows each time that it runs, and then streams them through."""
    schema = rows.collect_schema()
    if target is None:
        settings.check_without_target()
    names, keys, _ = choose(schema, target, columns, by, (), ())

    @cache
    def output_schema() -> pl.Schema:
        widened = [name for name in names if not schema[name].is_float()]
        if widened and columns is None:
            # Only their values show whether these are measurements, which become floats.
            own = FrameSource(rows.select(map(by_name, widened)))
            widened = fit(own, None, None, None, Settings()).columns
        return pl.Schema({**schema, **dict.fromkeys(widened, pl.Float64())})

    def batches(
        selected: list[str] | None, predicate: pl.Expr | None, n_rows: int | None, _: int | None
    ) -> Iterator[pl.DataFrame]:
        model = fit(FrameSource(rows), target, None if columns is None else names, keys, settings)
        result = transform(rows, model)
        if result.collect_schema() != output_schema():
            raise SourceChangedError.of("other columns to be measurements")
        result = result if n_rows is None else result.head(n_rows)
        result = result if predicate is None else result.filter(predicate)
        result = result if selected is None else result.select(map(by_name, selected))
        yield from result.collect_batches(engine="streaming")

    return register_io_source(batches, schema=output_schema)
