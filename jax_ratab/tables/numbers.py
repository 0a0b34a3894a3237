"""Numeric columns: AEPC, then standardising."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from jax_ratab.tables.parsing import parse
from jax_ratab.tables.scaling import Scaling
from polars_aepc import FrameNamespace, Settings, col
from polars_aepc.columns import unused_name
from polars_aepc.files import cells

Parameters = dict[str, float | None]
"""AEPC's four numbers as JSON can hold them, with None for an infinite cap."""

_X = col("x")
_NO_CAP = {"lower_cap": -math.inf, "upper_cap": math.inf}
# In measuring the scale, a value counts as at most this many times the caps' distance beyond them.
_REACH = 10


@dataclass(frozen=True)
class Number:
    """A column of numbers, booleans, durations or times of day."""

    name: str
    scaling: Scaling
    aepc: Parameters | None

    @classmethod
    def fit(cls, column: pl.Series, fitted: dict[str, float] | None = None) -> Self:
        """Learn from a column that has a finite value, softened if AEPC was `fitted` to it."""
        x = as_numbers(column)
        if fitted is None:
            return cls(column.name, Scaling.fit(x.drop_nulls().to_numpy()), None)
        parameters = {key: None if math.isinf(value) else value for key, value in fitted.items()}
        softened = _soften(x, parameters).drop_nulls().to_numpy()
        # A share of a wild value, such as 999999999 for "unknown", is still wild, and would set a
        # scale on which all the other rows look the same.
        lower, upper = fitted["lower_cap"], fitted["upper_cap"]
        if reach := _REACH * (upper - lower):
            softened = softened.clip(lower - reach, upper + reach)
        return cls(column.name, Scaling.fit(softened), parameters)

    @property
    def width(self) -> int:
        """How many numeric features it gives."""
        return 1

    def encode(self, column: pl.Series) -> list[np.ndarray]:
        """The one feature, with NaN where it is missing."""
        x = as_numbers(column)
        return [self.scaling.as_input((_soften(x, self.aepc) if self.aepc else x).to_numpy())]


def fit_aepc(
    columns: Mapping[str, pl.Series], target: pl.Series | None, settings: Settings | None
) -> dict[str, dict[str, float] | None]:
    """Each column's caps and alphas, from one frame fit. With no settings, there are none."""
    if settings is None or not columns:
        return {}
    rows = pl.DataFrame({name: as_numbers(column) for name, column in columns.items()})
    names, y = rows.columns, None
    if target is not None:
        y = unused_name(target.name, names)
        rows = rows.with_columns(target.alias(y))
    model = FrameNamespace(rows).fit(y, columns=names, settings=settings, progress=False)
    return {name: model.parameters(name) for name in names}


def holds_numbers(dtype: pl.DataType) -> bool:
    """Whether `as_numbers` takes the dtype without parsing."""
    return dtype.is_numeric() or isinstance(dtype, pl.Boolean | pl.Duration | pl.Time)


def as_numbers(column: pl.Series) -> pl.Series:
    """Float64, with null for NaN and infinity. Durations and times are in seconds."""
    if isinstance(column.dtype, pl.Duration):
        column = column.dt.total_seconds(fractional=True)
    elif isinstance(column.dtype, pl.Time):
        column = column.to_physical() / 1e9
    elif not holds_numbers(column.dtype):
        column = parse(column, _number_or_flag, pl.Float64(), "numbers")
    column = column.cast(pl.Float64)
    return column.set(~column.is_finite(), None)


def _number_or_flag(text: pl.Expr) -> pl.Expr:
    return pl.coalesce(cells.number(text), cells.boolean(text).cast(pl.Float64))


def _soften(x: pl.Series, parameters: Parameters) -> pl.Series:
    fitted = {key: _NO_CAP[key] if value is None else value for key, value in parameters.items()}
    return x.to_frame("x").select(_X.aepc.transform(pl.DataFrame({"x": [fitted]}))).to_series()
