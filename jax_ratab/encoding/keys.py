"""Columns of many values that repeat: how often each value occurs, and its effect on the target."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from typing import Any, Self

import numpy as np
import polars as pl

from jax_ratab.encoding.dates import local_times
from jax_ratab.encoding.vocabulary import LEAST_ROWS, Vocabulary, common_values, stored_as

MOST_EFFECTS = 1_000_000
"""The limit on a column's values, times the number of effects that each one has."""

# Holidays fall on a day of the year, or on a month's first, second or later weekday.
DATE_PARTS: dict[str, Callable[[date], str]] = {
    "day": date.isoformat,
    "day of the year": lambda day: f"{day.month}-{day.day}",
    "weekday of the month": lambda day: f"{day.month}-{(day.day + 6) // 7}-{day.isoweekday()}",
}


@dataclass(frozen=True, eq=False)
class Key(Vocabulary):
    """What the labelled rows say about each value of a column, or of a part of its dates.

    Attributes:
        date_part: A name in `DATE_PARTS`, if the column holds dates.
        time_zone: The zone that those are read in.
        effects: For each value, the log of its count and then its effects, or NaN if unknown.
    """

    date_part: str | None
    time_zone: str | None
    effects: np.ndarray

    @classmethod
    def fit(cls, column: pl.Series, n_effects: int, date_part: str | None = None) -> Self:
        """Learn the values. All of their effects are unknown."""
        time_zone = getattr(column.dtype, "time_zone", None)
        cells = _cells(column, date_part, time_zone)
        values, _ = common_values(cells, MOST_EFFECTS // n_effects)
        unknown = np.full((len(values), 1 + n_effects), np.nan, np.float32)
        return cls(column.name, values, stored_as(cells.dtype), date_part, time_zone, unknown)

    @property
    def names(self) -> list[str]:
        """A name for each numeric column that it gives."""
        of = f" of {self.date_part}" * bool(self.date_part)
        effects = (f"effect {index}" for index in range(1, self.effects.shape[1]))
        return [f"{self.name}: {output}{of}" for output in ("count", *effects)]

    def encode(self, column: pl.Series) -> list[np.ndarray]:
        """The count and the effects, with NaN for a value that is missing, rare or new."""
        return list(self.look_up(self.locate(column), self.effects).T)

    def locate(self, column: pl.Series) -> np.ndarray:
        """Each row's position among the values, or −1."""
        positions = self.positions(_cells(column, self.date_part, self.time_zone))
        return np.where(positions < len(self.values), positions, -1)

    def look_up(self, positions: Any, effects: Any) -> Any:
        """Those rows' entries in a table like `effects`; in NumPy or JAX."""
        return effects.__array_namespace__().where(
            positions[:, None] < 0, np.nan, effects[positions]
        )

    def solve(
        self, positions: np.ndarray, residuals: np.ndarray, weight: np.ndarray, penalty: float
    ) -> np.ndarray:
        """Each value's mean residual, as if it had `penalty` more rows with a residual of 0."""
        totals = np.stack([self.counts(positions, weight * own) for own in residuals.T], axis=1)
        means = totals / (self.counts(positions, weight) + penalty)[:, None]
        return np.where(self.counts(positions)[:, None] < LEAST_ROWS, np.nan, means)


def _cells(column: pl.Series, date_part: str | None, time_zone: str | None) -> pl.Series:
    if date_part is None:
        return column
    days, positions = np.unique(
        local_times(column, time_zone).to_numpy().astype("datetime64[D]"), return_inverse=True
    )
    parts = [DATE_PARTS[date_part](day) if isinstance(day, date) else None for day in days.tolist()]
    return pl.Series(parts, dtype=pl.String).gather(positions)
