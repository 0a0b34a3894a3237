"""The values, other than null, that stand for a missing cell."""

import polars as pl

from polars_aepc.tables import is_text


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
