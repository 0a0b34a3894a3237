"""Dates from microseconds: the local time, and what depends on the calendar.

The calendar and the time zones are not written again here. The encoding's own functions are run
once on every day, and the model holds their results as tables.
"""

from collections.abc import Callable
from functools import cache

import jax
import jax.numpy as jnp
import numpy as np
import polars as pl

from jax_ratab.encoding.dates import MICROSECONDS_IN_A_DAY, local_times

MISSING_TIME = np.iinfo(np.int64).min
"""NumPy's NaT."""

# After these 400 years the Gregorian calendar repeats, with the same weekdays.
_DAYS_IN_A_CYCLE = 146_097
# From 1800 to 2120, which covers every change of a clock that Polars knows.
_DAYS_WITH_CHANGES = np.arange(-62_091, 54_786)


def local(microseconds: jax.Array, time_zone: str | None) -> jax.Array:
    """Instants as local times in that zone. With no zone they are local already."""
    if time_zone is None:
        return microseconds
    changes, offsets = _changes_of_clock(time_zone)
    return microseconds + jnp.asarray(offsets)[(microseconds[:, None] >= changes).sum(axis=1)]


def by_day(function: Callable[[pl.Series], np.ndarray], microseconds: jax.Array) -> jax.Array:
    """A function of local times that depends only on their place in the calendar."""
    days = _as_times(np.arange(_DAYS_IN_A_CYCLE) * MICROSECONDS_IN_A_DAY)
    values, positions = np.unique(function(days), return_inverse=True)
    day = microseconds // MICROSECONDS_IN_A_DAY % _DAYS_IN_A_CYCLE
    table = jnp.asarray(positions.astype(np.min_scalar_type(len(values))))
    return jnp.asarray(values)[table[day].astype(int)]


@cache
def _changes_of_clock(time_zone: str) -> tuple[np.ndarray, np.ndarray]:
    """The instants at which a zone's offset changes, and its offsets before and after each."""

    def offsets(instants: np.ndarray) -> np.ndarray:
        times = local_times(_as_times(instants).dt.replace_time_zone("UTC"), time_zone)
        return np.asarray(times.to_physical().to_numpy() - instants)

    days = _DAYS_WITH_CHANGES * MICROSECONDS_IN_A_DAY
    # The first day counts as a change, so that there is always one.
    changed = np.r_[0, np.flatnonzero(np.diff(offsets(days)))]
    before, after = days[changed], days[changed + 1]
    while np.any(after - before > 1):
        middle = (before + after) // 2
        is_early = offsets(middle) == offsets(before)
        before, after = np.where(is_early, middle, before), np.where(is_early, after, middle)
    return after, offsets(np.r_[days[0], after])


def _as_times(microseconds: np.ndarray) -> pl.Series:
    return pl.Series(microseconds).cast(pl.Datetime("us"))
