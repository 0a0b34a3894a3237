"""Date and datetime columns: a place on the timeline, and in each cycle of the calendar."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from jax_ratab.encoding.cleaning import parse
from jax_ratab.encoding.scaling import Scaling
from polars_aepc.tables import is_text, parsers

MICROSECONDS_IN_A_DAY = 86_400_000_000

_DAYS_IN = {"year": 365.2425, "month": 365.2425 / 12, "week": 7.0, "day": 1.0}


@dataclass(frozen=True)
class Date:
    """A column of dates or datetimes, read in the time zone that it had in training."""

    name: str
    scaling: Scaling
    time_zone: str | None
    cycles: list[str]

    @classmethod
    def fit(cls, column: pl.Series) -> Self:
        """Learn from a column that has a value.

        A cycle is used if the rows nearly cover it, so that later rows have phases like theirs.
        """
        time_zone = getattr(column.dtype, "time_zone", None)
        times = local_times(column, time_zone).drop_nulls()
        days, in_month = as_days(times), month_phase(times)
        cycles = [
            cycle
            for cycle, length in _DAYS_IN.items()
            if np.ptp(days) >= 0.8 * length and np.ptp(_phase(cycle, days, in_month)) > 1e-6
        ]
        return cls(column.name, Scaling.fit(days), time_zone, cycles)

    @property
    def names(self) -> list[str]:
        """A name for each numeric column that it gives."""
        waves = (f"{self.name}: {wave} of {c}" for c in self.cycles for wave in ("sine", "cosine"))
        return [self.name, *waves]

    def encode(self, column: pl.Series) -> list[np.ndarray]:
        """The standardised time, then each cycle's sine and cosine; NaN where it is missing."""
        times = local_times(column, self.time_zone)
        in_month = month_phase(times) if "month" in self.cycles else None
        return self.encode_days(as_days(times), in_month)

    def encode_days(self, days: Any, in_month: Any) -> list[Any]:
        """The same from `as_days` and, if it has that cycle, `month_phase`; in NumPy or JAX."""
        xp = days.__array_namespace__()
        angles = [2 * np.pi * _phase(cycle, days, in_month) for cycle in self.cycles]
        waves = [wave(angle) for angle in angles for wave in (xp.sin, xp.cos)]
        return [self.scaling.as_input(days), *waves]


def local_times(column: pl.Series, time_zone: str | None) -> pl.Series:
    """Dates, datetimes or ISO text, as local times in that zone."""
    if not isinstance(column.dtype, pl.Date | pl.Datetime):
        zoned = (
            is_text(column.dtype)
            and pl.select(parsers.instant(pl.lit(column.cast(pl.String))).count()).item()
        )
        column = parse(
            column, parsers.instant if zoned else parsers.datetime, pl.Datetime(), "ISO dates"
        )
    if getattr(column.dtype, "time_zone", None):
        column = column.dt.convert_time_zone(time_zone) if time_zone else column
        column = column.dt.replace_time_zone(None)
    return column.cast(pl.Datetime("us"))


def as_days(times: pl.Series) -> np.ndarray:
    """The days since 1970, with NaN for a time that is missing."""
    return (times.dt.epoch("us") / float(MICROSECONDS_IN_A_DAY)).to_numpy()


def month_phase(times: pl.Series) -> np.ndarray:
    """How far through its month each time's day is, from 0 to 1."""
    return ((times.dt.day() - 1) / times.dt.days_in_month()).cast(pl.Float64).to_numpy()


def _phase(cycle: str, days: Any, in_month: Any) -> Any:
    return in_month if cycle == "month" else days / _DAYS_IN[cycle] % 1
