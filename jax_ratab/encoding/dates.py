"""Date and datetime columns: a place on the timeline, and in each cycle of the calendar."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from jax_ratab.encoding.cleaning import parse
from jax_ratab.encoding.scaling import Scaling
from polars_aepc.tables import is_text, parsers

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
        days = _days(times)
        cycles = [
            cycle
            for cycle, length in _DAYS_IN.items()
            if np.ptp(days) >= 0.8 * length and np.ptp(_phase(times, cycle)) > 1e-6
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
        angles = [2 * np.pi * _phase(times, cycle) for cycle in self.cycles]
        waves = [wave(angle) for angle in angles for wave in (np.sin, np.cos)]
        return [self.scaling.as_input(_days(times)), *waves]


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


def _days(times: pl.Series) -> np.ndarray:
    return (times.dt.epoch("us") / 86_400e6).to_numpy()


def _phase(times: pl.Series, cycle: str) -> np.ndarray:
    """How far through the cycle each time is, from 0 to 1."""
    if cycle == "month":
        return ((times.dt.day() - 1) / times.dt.days_in_month()).cast(pl.Float64).to_numpy()
    phase: np.ndarray = _days(times) / _DAYS_IN[cycle] % 1
    return phase
