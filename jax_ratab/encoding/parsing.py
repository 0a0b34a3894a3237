"""Reading a column that arrives in another dtype than it had in training."""

from collections.abc import Callable

import polars as pl

from jax_ratab.encoding.missing import nan_as_null
from polars_aepc import ColumnError
from polars_aepc.tables import is_text, parsers


def parse(
    column: pl.Series, reader: Callable[[pl.Expr], pl.Expr], dtype: pl.DataType, expected: str
) -> pl.Series:
    """Read text, or a column with nothing in it, as `dtype`; anything else is an error."""
    if nan_as_null(column).null_count() == len(column):
        return pl.repeat(None, len(column), dtype=dtype, eager=True)
    if not is_text(column.dtype):
        raise ColumnError(f"Column {column.name!r} is {column.dtype}, but should hold {expected}.")
    text = parsers.present(pl.lit(column.cast(pl.String)))
    rows = pl.select(text=text).with_columns(value=reader(pl.col("text")))
    unread = rows.filter(pl.col("text").is_not_null() & pl.col("value").is_null())
    if unread.height:
        raise ColumnError(
            f"Column {column.name!r} should hold {expected}, but has {unread.item(0, 'text')!r}."
        )
    return rows.get_column("value")
