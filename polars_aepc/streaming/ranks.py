"""What is known of the order of a column's values, in each group."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from polars_aepc.streaming.labels import Groups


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
        self, x: np.ndarray, groups: Groups, extremes: Span, runs: Sequence[Runs] = ()
    ) -> None:
        n_groups = len(extremes.low)
        if groups is None:
            x, groups = np.sort(x), np.zeros(len(x), np.uint8)
        parts = [Runs(groups, x, x, np.ones(len(x), np.int64)), *runs]
        groups, low, high, counts = (np.concatenate(field) for field in zip(*parts, strict=True))
        # A stable sort merges sorted stretches in linear time, and sorts small integers by radix.
        order = low.argsort(kind="stable" if n_groups == 1 else None)
        if n_groups > 1:
            groups = groups.astype(np.min_scalar_type(n_groups))
            order = order[groups.take(order).argsort(kind="stable")]
        # One run past the end keeps every look-up in range.
        self._low, self._high = np.append(low.take(order), 0), np.append(high.take(order), 0)
        self._rows_before = np.append(0, counts.take(order).cumsum())
        sizes = np.bincount(groups, minlength=n_groups) if n_groups > 1 else np.array([len(low)])
        self._stops = sizes.cumsum()
        self._starts = self._stops - sizes
        self._first_row = self._rows_before[self._starts]
        self.rows: np.ndarray = self._rows_before[self._stops] - self._first_row
        self.extremes = extremes

    def value(self, rank: np.ndarray) -> Span:
        """Bounds on the value with this many below it. Beyond either end, that end's extreme."""
        row = self._first_row + np.maximum(rank, 0)
        run = self._rows_before.searchsorted(row, "right") - 1
        ends = [rank < 0, rank >= self.rows]
        low, high = (
            np.where(ends[0], self.extremes.low, np.where(ends[1], self.extremes.high, bound[run]))
            for bound in (self._low, self._high)
        )
        return Span(low, high).within(self.extremes)

    def below(self, limit: Span) -> Span:
        """Bounds on the number of values that are less than `limit`."""
        return Span(self._before(self._high, limit.low), self._before(self._low, limit.high))

    def above(self, limit: Span) -> Span:
        """Bounds on the number of values that are greater than `limit`."""
        others = self.below(Span(*np.nextafter(limit, np.inf)))
        return Span(self.rows - others.high, self.rows - others.low)

    def _before(self, bounds: np.ndarray, limit: np.ndarray) -> np.ndarray:
        """The rows in each group's runs whose bound is less than the limit, by bisection."""
        if len(self.rows) == 1:
            return np.asarray(self._rows_before[bounds[:-1].searchsorted(limit)])
        start, stop = self._starts, self._stops
        for _ in range(int((stop - start).max()).bit_length()):
            middle = (start + stop) // 2
            onward = (bounds[middle] < limit) & (start < stop)
            start, stop = np.where(onward, middle + 1, start), np.where(onward, stop, middle)
        return np.asarray(self._rows_before[start] - self._first_row)
