"""Whether a numeric column is a flag, a code or a key, judged from a pass over its values."""

from typing import Any, Self

import numpy as np
import polars as pl

from polars_aepc import roles

# Repeats are looked for among this many of the lowest values: all of them would not fit.
_LOWEST = 1 << 16


def is_integral(dtype: pl.DataType) -> bool:
    """Whether the dtype holds whole numbers only. Databases export their keys as decimals."""
    return dtype.is_integer() or (isinstance(dtype, pl.Decimal) and dtype.scale == 0)


class Shape:
    """What the rules in `roles` need to know of a column."""

    def __init__(self, name: str, dtype: pl.DataType) -> None:
        self._integral, self._present, self._rows = is_integral(dtype), 0, 0
        self._flag = True
        # pandas and NumPy hold a key as floats once one is missing.
        self._key = roles.named_like_a_key(name)
        self._lowest, self._highest = pl.Series(dtype=dtype), pl.Series(dtype=dtype)

    def add(self, column: pl.Series) -> None:
        """Count these values too."""
        self._rows += len(column)
        if self._flag or self._key:
            x = column.cast(pl.Float64).to_numpy()
            self._present += int(np.count_nonzero(~np.isnan(x)))
            self._flag = self._flag and not ((x > 1) | (x < 0) | (x % 1 > 0)).any()
            self._key = self._key and not (x % 1 > 0).any()
        if self._integral:
            self._extend(column.drop_nulls(), column.top_k(1))

    def merge(self, other: Self) -> None:
        """Count the other's values too."""
        self._rows += other._rows
        self._present += other._present
        self._flag, self._key = self._flag and other._flag, self._key and other._key
        self._extend(other._lowest, other._highest)

    def role(self) -> str | None:
        """Why the column should be left alone, if so."""
        if self._present and self._flag:
            return "a 0/1 flag"
        if self._present and self._key:
            return roles.NAMED_LIKE_A_KEY
        if self._lowest.is_empty():
            return None
        ends: list[Any] = [self._highest.item(), self._lowest.min()]
        span = int(ends[0]) - int(ends[1])
        if roles.is_small_code(span):
            return f"whole numbers from {ends[1]} to {ends[0]}, such as a month or a code"
        repeats = len(self._lowest) - self._lowest.n_unique()
        if roles.numbers_the_rows(self._rows, self._rows - repeats, span):
            return roles.NUMBERS_THE_ROWS
        return None

    def _extend(self, values: pl.Series, highest: pl.Series) -> None:
        if len(self._lowest) == _LOWEST:
            values = values.filter(values < self._lowest.max())
        if len(values):
            self._lowest = pl.concat([self._lowest, values]).bottom_k(_LOWEST)
        self._highest = pl.concat([self._highest, highest]).drop_nulls().top_k(1)
