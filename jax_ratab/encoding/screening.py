"""Choosing the columns that a model learns from, and those of them that AEPC softens."""

import polars as pl

from jax_ratab.encoding.cleaning import blank_as_null
from jax_ratab.encoding.numbers import as_numbers
from polars_aepc.tables import AN_INDEX, ColumnError, ColumnProfile, is_text, named_like_an_index

_ROWS_TO_JUDGE_TEXT = 10


def check_dtype(column: pl.Series) -> None:
    """Refuse a column that no feature can be made of."""
    name, dtype = column.name, column.dtype
    if dtype == pl.Object:
        raise ColumnError(f"Column {name!r} must hold values of one type. Cast it, or exclude it.")
    if dtype.is_nested() or isinstance(dtype, pl.Binary | pl.BaseExtension):
        raise ColumnError(f"Column {name!r} is {dtype}, which is no feature. Exclude it.")


def reason_to_leave_out(column: pl.Series, n_rows: int, *, wanted: bool) -> str | None:
    """Why a column, or this sample of its `n_rows`, is of no use. A `wanted` one is never a key."""
    dtype = column.dtype
    values = (as_numbers(column) if dtype.is_float() else blank_as_null(column)).drop_nulls()
    if values.is_empty():
        return "empty"
    distinct = values.n_unique()
    if distinct == 1 and len(values) == len(column):
        return "constant"
    if not wanted and dtype.is_numeric() and named_like_an_index(column.name):
        return AN_INDEX
    if wanted or distinct <= 2:
        return None
    if reason := ColumnProfile.of(values).why_a_key(share_seen=len(column) / n_rows):
        return reason
    if is_text(dtype) and len(values) >= _ROWS_TO_JUDGE_TEXT and distinct > 0.9 * len(values):
        return "text that hardly ever repeats"
    return None


def is_measurement(column: pl.Series) -> bool:
    """Whether a numeric column is other than a flag or a small code, such as a month."""
    return not ColumnProfile.of(as_numbers(column)).why_a_code()
