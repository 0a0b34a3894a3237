"""Numeric columns: AEPC, then standardising."""

import math
import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from jax_ratab.encoding.cleaning import parse
from jax_ratab.encoding.scaling import Scaling
from polars_aepc import FrameNamespace, Settings
from polars_aepc.tables import parsers, unused_name

AEPCParameters = dict[str, float | None]
"""AEPC's four numbers as JSON can hold them, with None for an infinite cap."""

_FIELDS = ("lower_cap", "upper_cap", "lower_alpha", "upper_alpha")
# In measuring the scale, a value counts as at most this many times the caps' distance beyond them.
_MOST_CAP_DISTANCES = 10


@dataclass(frozen=True)
class Number:
    """A column of numbers, booleans, durations or times of day."""

    name: str
    scaling: Scaling
    aepc: AEPCParameters | None

    @classmethod
    def fit(cls, column: pl.Series, aepc: AEPCParameters | None = None) -> Self:
        """Learn the scale of a column that has a finite value, after softening it with `aepc`."""
        x = as_numbers(column).drop_nulls().to_numpy()
        values = _soften(x, **aepc).clip(*_scale_limits(x, aepc)) if aepc else x
        return cls(column.name, Scaling.fit(values), aepc)

    @property
    def names(self) -> list[str]:
        """It gives one numeric column."""
        return [self.name]

    def encode(self, column: pl.Series) -> list[np.ndarray]:
        """The one feature, with NaN where it is missing."""
        return [_encode(_as_float64(column).to_numpy(), self.aepc, self.scaling)]


def encode_together(numbers: Sequence[Number], matrix: Any) -> Any:
    """What `encode` gives, for a NumPy or JAX matrix with a column for each of the features."""
    # None becomes NaN, which no value is beyond.
    aepc = {key: np.array([(n.aepc or {}).get(key) for n in numbers], float) for key in _FIELDS}
    means, scales = np.transpose([(n.scaling.mean, n.scaling.scale) for n in numbers])
    return _encode(matrix, aepc, Scaling(means, scales))


def _encode(x: Any, aepc: Mapping[str, Any] | None, scaling: Scaling) -> Any:
    xp = x.__array_namespace__()
    x = xp.where(xp.isfinite(x), x, np.nan)
    return scaling.as_input(_soften(x, **aepc) if aepc else x)


def fit_aepc(
    columns: Mapping[str, pl.Series], target: pl.Series | None, settings: Settings | None
) -> dict[str, AEPCParameters]:
    """Each column's caps and alphas. Rows past the end of the `target` are unlabelled."""
    if settings is None or not columns:
        return {}
    rows = pl.DataFrame({name: as_numbers(column) for name, column in columns.items()})
    names, y = rows.columns, None
    if target is not None:
        y = unused_name(target.name, names)
        rows = rows.with_columns(target.alias(y).extend_constant(None, rows.height - len(target)))
    model = FrameNamespace(rows).fit(y, columns=names, settings=settings, progress=False)
    return {
        name: {key: None if math.isinf(value) else value for key, value in fitted.items()}
        for name in names
        if (fitted := model.parameters(name))
    }


def holds_numbers(dtype: pl.DataType) -> bool:
    """Whether `as_numbers` takes the dtype without parsing."""
    return dtype.is_numeric() or isinstance(dtype, pl.Boolean | pl.Duration | pl.Time)


def as_numbers(column: pl.Series) -> pl.Series:
    """Float64, with null for NaN and infinity. Durations and times are in seconds."""
    column = _as_float64(column)
    return column.set(~column.is_finite(), None)


def _as_float64(column: pl.Series) -> pl.Series:
    dtype = column.dtype
    if isinstance(dtype, pl.Float64):
        return column
    if isinstance(dtype, pl.Duration):
        column = column.dt.total_seconds(fractional=True)
    elif isinstance(dtype, pl.Time):
        column = column.to_physical() / 1e9
    elif not (holds_numbers(dtype) or isinstance(dtype, pl.Null)):
        column = parse(column, _number_or_flag, pl.Float64(), "numbers")
    return column.cast(pl.Float64)


def _number_or_flag(text: pl.Expr) -> pl.Expr:
    return pl.coalesce(parsers.number(text), parsers.boolean(text).cast(pl.Float64))


def _scale_limits(x: np.ndarray, aepc: AEPCParameters) -> tuple[float, float]:
    """The range within which values count towards the scale.

    A share of a wild value, such as 999999999 for "unknown", is still wild. It would set a scale on
    which all the other rows look the same.
    """
    lower, upper = aepc["lower_cap"], aepc["upper_cap"]
    # A side that is turned off has no cap, so the quantile that would have bounded it stands in.
    upper = np.quantile(x, 0.995) if upper is None else upper
    lower = np.quantile(x, 0.005) if lower is None else lower
    # The caps of a column that is nearly constant coincide, and its other values give the spread.
    spread = abs(upper - lower) or np.median(np.abs(x[x != upper] - upper) if np.ptp(x) else 0)
    return lower - _MOST_CAP_DISTANCES * spread, upper + _MOST_CAP_DISTANCES * spread


def _soften(x: Any, **parameters: Any) -> Any:
    """AEPC's map on arrays. Planning a query for each column would be most of one row's time."""
    for side, is_beyond in ("lower", operator.lt), ("upper", operator.gt):
        cap, alpha = parameters[f"{side}_cap"], parameters[f"{side}_alpha"]
        if cap is not None:
            x = x.__array_namespace__().where(is_beyond(x, cap), (1 - alpha) * cap + alpha * x, x)
    return x
