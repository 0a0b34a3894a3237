"""Cleaning a column: finding its missing cells, and parsing it if it arrives as text."""

from collections.abc import Callable

import polars as pl

from polars_aepc.tables import ColumnError, is_text, parsers


def nan_as_null(column: pl.Series) -> pl.Series:
    """The column, of any dtype, with null for NaN."""
    return column.fill_nan(None) if column.dtype.is_float() else column


def blank_as_null(column: pl.Series) -> pl.Series:
    """Text as String, with null where it is blank: a file cannot tell "" from null.

    A column of any other dtype stays as it is.
    """
    if not is_text(column.dtype):
        return column
    column = column.cast(pl.String)
    return column.set(column.str.strip_chars() == "", None)


def as_strings(column: pl.Series) -> pl.Series:
    """A column of any dtype as String, with null for NaN. A duration is in seconds."""
    if isinstance(column.dtype, pl.Duration):
        column = column.dt.total_seconds(fractional=True)
    return column if column.dtype == pl.String else nan_as_null(column).cast(pl.String)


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
