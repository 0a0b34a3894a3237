"""Which columns a model should not learn from, and which AEPC should not touch."""

import numpy as np
import polars as pl

from jax_ratab.tables.missing import blank_as_null
from jax_ratab.tables.numbers import as_numbers
from polars_aepc import ColumnError, roles
from polars_aepc.columns import is_text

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
    if not wanted and dtype.is_numeric() and roles.named_like_an_index(column.name):
        return roles.AN_INDEX
    if wanted or distinct <= 2:
        return None
    if roles.named_like_a_key(column.name) and (is_text(dtype) or _is_whole(values)):
        return roles.NAMED_LIKE_A_KEY
    share = len(column) / n_rows
    if dtype.is_integer() and roles.numbers_the_rows(len(column), distinct, share * _span(values)):
        return roles.NUMBERS_THE_ROWS
    if is_text(dtype) and len(values) >= _ROWS_TO_JUDGE_TEXT and distinct > 0.9 * len(values):
        return "text that hardly ever repeats"
    return None


def is_measurement(column: pl.Series) -> bool:
    """Whether a numeric column is other than a flag or a small code, such as a month."""
    values = as_numbers(column).drop_nulls()
    return not (_is_whole(values) and roles.is_small_code(_span(values)))


def _is_whole(values: pl.Series) -> bool:
    """Judged by value: pandas and NumPy hold integers as floats once one is missing."""
    return values.dtype.is_numeric() and bool((values.cast(pl.Float64) % 1 == 0).all())


def _span(values: pl.Series) -> float:
    return float(np.ptp(values.cast(pl.Float64).to_numpy()))
