"""What is known of the order of a column's values, in each group."""

from typing import NamedTuple

import numpy as np

from polars_aepc.streaming.labels import Groups, count_by


class Span(NamedTuple):
    """Closed bounds on a quantity. The last axis is the group."""

    low: np.ndarray
    high: np.ndarray

    @property
    def known(self) -> np.ndarray:
        """Where the bounds leave no doubt."""
        return np.asarray(~(self.low < self.high))

    def meets(self, other: "Span") -> np.ndarray:
        """Where the two have a point in common."""
        return np.asarray((self.low <= other.high) & (other.low <= self.high))

    def within(self, other: "Span") -> "Span":
        """Both bounds moved inside the other's."""
        return Span(self.low.clip(*other), self.high.clip(*other))


class Runs(NamedTuple):
    """Sets of rows: for each, its group, bounds on its values, and its number of rows."""

    groups: np.ndarray
    low: np.ndarray
    high: np.ndarray
    counts: np.ndarray


class Ranks:
    """Single values and counted runs of values, put in order. No two runs may overlap.

    Attributes:
        rows: How many values each group has.
        extremes: Each group's least and greatest value.
    """

    def __init__(
        self, x: np.ndarray, groups: Groups, extremes: Span, runs: Runs | None = None
    ) -> None:
        n_groups = len(extremes.low)
        runs = runs or Runs(*np.empty((4, 0), np.int64))
        # The ends of each group's stretch of the values, and of the runs.
        self._value_ends = np.append(0, count_by(groups, len(x), n_groups).cumsum())
        self._run_ends = np.append(0, count_by(runs.groups, 0, n_groups).cumsum())
        self._x = np.sort(x) if groups is None else x.take(_order(x, groups))
        order = _order(runs.low, runs.groups)
        self._runs = runs = Runs(*(field.take(order) for field in runs))
        self._in_runs = np.append(0, runs.counts.cumsum())
        values_before = _bisect(self._x, self._value_ends, runs.low, runs.groups)
        self._first_row_of_run = values_before + self._in_runs[:-1]
        self._row_after_runs = np.append(0, self._first_row_of_run + runs.counts)
        row_ends = self._value_ends + self._in_runs[self._run_ends]
        self._first_row, self.rows = row_ends[:-1], np.diff(row_ends)
        self.extremes = extremes

    def value(self, rank: np.ndarray) -> Span:
        """Bounds on the value with this many below it. Beyond either end, that end's extreme."""
        low = np.where(rank < 0, *self.extremes)
        high = low.copy()
        inside = ((rank >= 0) & (rank < self.rows)).nonzero()[0]
        row = (self._first_row + rank)[inside]
        runs_begun = self._first_row_of_run.searchsorted(row, "right")
        past_runs = self._row_after_runs[runs_begun] <= row
        single, in_run, run = inside[past_runs], inside[~past_runs], runs_begun[~past_runs] - 1
        low[single] = high[single] = self._x[(row - self._in_runs[runs_begun])[past_runs]]
        low[in_run], high[in_run] = self._runs.low[run], self._runs.high[run]
        return Span(low, high).within(self.extremes)

    def below(self, limit: Span) -> Span:
        """Bounds on the number of values that are less than `limit`."""
        fewest = self._before(limit.low, self._runs.high)
        return Span(fewest, self._before(limit.high, self._runs.low))

    def above(self, limit: Span) -> Span:
        """Bounds on the number of values that are greater than `limit`."""
        others = self.below(Span(*np.nextafter(limit, np.inf)))
        return Span(self.rows - others.high, self.rows - others.low)

    def _before(self, limit: np.ndarray, run_bounds: np.ndarray) -> np.ndarray:
        group = np.arange(len(self.rows))
        values = _bisect(self._x, self._value_ends, limit, group)
        runs = _bisect(run_bounds, self._run_ends, limit, group)
        return np.asarray(values + self._in_runs[runs] - self._first_row)


def _order(x: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """The positions that sort by group, then by value."""
    order = x.argsort()
    # A stable sort of small integers is a radix sort, and several times as fast as `lexsort`.
    groups = groups.take(order).astype(np.min_scalar_type(groups.max(initial=0)))
    return order.take(groups.argsort(kind="stable"))


def _bisect(x: np.ndarray, ends: np.ndarray, limit: np.ndarray, group: np.ndarray) -> np.ndarray:
    """The first position, in each group's sorted stretch of `x`, that is not below its limit."""
    if len(ends) == 2:
        return np.asarray(x.searchsorted(limit))
    start, stop = np.broadcast_arrays(ends[group], ends[group + 1], limit)[:2]
    for _ in range(int(np.diff(ends).max()).bit_length()):
        middle = (start + stop) // 2
        onward = (x.take(middle, mode="clip") < limit) & (start < stop)
        start, stop = np.where(onward, middle + 1, start), np.where(onward, stop, middle)
    return start
