"""Telling measurements from keys, flags and codes, which must not be clipped."""

import re
from typing import Any, Self

import polars as pl

from polars_aepc.tables.columns import is_text, unnamed

NAMED_LIKE_A_KEY = "named like a key"
AN_INDEX = "the index of a pandas frame"

_SMALL_RANGE = 32
# Repeats are looked for among this many of the lowest values, so that memory stays bounded.
_MOST_VALUES_KEPT = 1 << 16
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_a-zA-Z]+")


def named_like_a_key(name: str) -> bool:
    """Whether the name has `id` or the like as a word of its own, at either end.

    >>> [named_like_a_key(name) for name in ("customerID", "order_key", "citric acid", "key")]
    [True, True, False, False]
    """
    words = [word.lower() for word in _WORD.findall(name)]
    ends = {*words[:1], *words[-1:]}
    return bool(ends & {"id", "uuid", "guid"}) or words[1:][-1:] == ["key"]


def named_like_an_index(name: str) -> bool:
    """Whether the name is one that pandas or Dask gives to a saved index that had none.

    >>> [named_like_an_index(name) for name in ("__index_level_0__", "Unnamed: 0", "", "index")]
    [True, True, True, False]
    """
    return bool(re.fullmatch(r"|Unnamed: 0|__index_level_\d+__|__null_dask_index__", name))


def is_integral(dtype: pl.DataType) -> bool:
    """Whether the dtype holds whole numbers only. Databases export their keys as decimals."""
    return dtype.is_integer() or (isinstance(dtype, pl.Decimal) and dtype.scale == 0)


class ColumnProfile:
    """A summary of a column's values, added batch by batch, from which its role is judged.

    Whole numbers are recognised by value, since pandas and NumPy hold integers as floats once one
    is missing. Only row numbers need an integer dtype.
    """

    def __init__(self, name: str, dtype: pl.DataType) -> None:
        self._dtype, self._has_key_name = dtype, named_like_a_key(name)
        # This turns false once the values rule out every role, and then no more are looked at.
        self._may_have_role = dtype.is_numeric()
        self._n_values, self._lowest = 0, pl.Series(dtype=dtype)
        self._extremes: list[Any] = []

    @classmethod
    def of(cls, column: pl.Series) -> Self:
        """The profile of a column that is in memory."""
        profile = cls(column.name, column.dtype)
        profile.add(column)
        return profile

    def add(self, column: pl.Series) -> None:
        """Count these values too."""
        # Most floats show in their first value that they are not whole, and that check is quick.
        if self._may_have_role and self._dtype.is_float() and len(column):
            self._may_have_role = not (column.item(0) or 0) % 1 > 0
        if not self._may_have_role:
            return
        column = unnamed(column)
        values = column.filter(column.is_finite() if self._dtype.is_float() else ~column.is_null())
        self._may_have_role = is_integral(self._dtype) or (values.cast(pl.Float64) % 1 == 0).all()
        self._extend(len(values), [values.min(), values.max()], values)

    def merge(self, other: Self) -> None:
        """Count the other's values too."""
        self._may_have_role &= other._may_have_role
        self._extend(other._n_values, other._extremes, other._lowest)

    def why_no_measurement(self) -> str | None:
        """Why AEPC should leave the column alone, if it should."""
        return self.why_a_key() or self.why_a_code()

    def why_a_key(self, share_seen: float = 1.0) -> str | None:
        """Why the column only identifies rows, if it does. It may have been given a sample."""
        is_whole = self._may_have_role and self._n_values > 0
        if self._has_key_name and (is_whole or is_text(self._dtype)):
            return NAMED_LIKE_A_KEY
        if is_whole and is_integral(self._dtype) and self._lowest.is_unique().all():
            # Up to half of the numbered rows may have been filtered out.
            is_dense = share_seen * self._span() < 2 * self._n_values
            return "numbers the rows" if is_dense and self._n_values >= _SMALL_RANGE else None
        return None

    def why_a_code(self) -> str | None:
        """Why the column is a flag or a small code, such as a month, if it is."""
        if not (self._may_have_role and self._n_values and self._span() < _SMALL_RANGE):
            return None
        least, most = map(int, self._extremes)
        if least >= 0 and most <= 1:
            return "a 0/1 flag"
        return f"whole numbers from {least} to {most}, such as a month or a code"

    def _span(self) -> int:
        return int(self._extremes[1]) - int(self._extremes[0]) if self._extremes else 0

    def _extend(self, n_values: int, extremes: list[Any], values: pl.Series) -> None:
        if not (self._may_have_role and n_values):
            return
        self._n_values += n_values
        self._extremes = [end([*self._extremes, *extremes]) for end in (min, max)]
        if not is_integral(self._dtype):
            self._may_have_role = self._has_key_name or self._span() < _SMALL_RANGE
            return
        if len(self._lowest) == _MOST_VALUES_KEPT:
            values = values.filter(values < self._lowest.max())
        if len(values):
            self._lowest = pl.concat([self._lowest, values]).bottom_k(_MOST_VALUES_KEPT)
