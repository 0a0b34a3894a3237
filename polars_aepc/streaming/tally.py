"""One pass's record of a column: counts in every cell, and a closer look at the open ones."""

from typing import Any, Self

import numpy as np

from polars_aepc.method import SIDES
from polars_aepc.streaming.cells import Cells
from polars_aepc.streaming.histogram import Histogram
from polars_aepc.streaming.labels import spread_over
from polars_aepc.streaming.ranks import Ranks, Runs, Span
from polars_aepc.streaming.rows import Rows, Scope, concatenate, no_rows
from polars_aepc.streaming.sieve import Sieve

# Sifted rows wait until there are enough to repay NumPy's cost per call.
_ROWS_TO_SETTLE = 1 << 15


class Tally:
    """Every row is counted, so what a tally shows is proved, however its cells were chosen.

    Attributes:
        n_kept: How many rows it holds.
    """

    def __init__(self, scope: Scope, cells: Cells) -> None:
        self.n_kept = 0
        self._scope, self._cells = scope, cells
        self._counts = np.zeros(cells.starts.size, np.int64)
        self._kept = [no_rows(scope)]
        self._waiting: list[Rows] = []
        self._histogram = Histogram(cells.bins) if cells.bins else None
        self._sieve = Sieve(cells) if scope.n_groups is None else None
        # The labels of the rows that are in a tail and not kept.
        self._tails = {side: _TailLabels(scope) for side in SIDES if scope.labelled}

    def add(self, rows: Rows) -> None:
        """Count these rows too."""
        if self._sieve is None:
            self._settle(rows)
            return
        self._waiting.append(rows.where(self._sieve.sift(rows.x, self._counts)))
        if sum(len(part.x) for part in self._waiting) >= _ROWS_TO_SETTLE:
            self._settle_waiting()

    def merge(self, other: Self) -> None:
        """Count the other's rows too. Its cells are the same."""
        self._keep(other.kept())
        self._counts += other._counts
        if self._histogram and other._histogram:
            self._histogram.merge(other._histogram)
        for side, tail in self._tails.items():
            tail.merge(other._tails[side])

    def kept(self) -> Rows:
        """The rows in the kept cells."""
        self._settle_waiting()
        self._kept = [concatenate(self._kept)]
        return self._kept[0]

    def ranks(self, extremes: Span) -> Ranks:
        """All that it knows of the values' order."""
        kept = self.kept()
        runs = self._counted_runs()
        if self._histogram:
            runs = Runs(*map(np.concatenate, zip(runs, self._histogram.runs(), strict=True)))
        return Ranks(kept.x, kept.context.groups, extremes, runs)

    def tail_labels(self, side: str, cap: np.ndarray, count: np.ndarray) -> Any:
        """The sums of the labels of the `count` rows beyond `cap`; None if it saw other rows."""
        kept, tail = self.kept(), _TailLabels(self._scope)
        limit = spread_over(kept.context.groups, cap)
        tail.merge(self._tails[side])
        tail.add(kept.where(kept.x < limit if side == "lower" else kept.x > limit))
        body = self._cells.body
        all_beyond = body.low <= cap if side == "lower" else body.high >= cap
        complete = (tail.rows == count) & (all_beyond | (self._tails[side].rows == 0))
        return tail.sums if complete.all() else None

    def narrowed(self, cells: Cells) -> Self | None:
        """The same rows of one group in other cells; None if those need rows that are gone."""
        kept, runs = self.kept(), self._counted_runs()
        cell = cells.find(runs.low, None)
        if (cell != cells.find(runs.high, None)).any() or cells.kept[0, cell].any():
            return None
        tally = type(self)(self._scope, cells)
        tally._tails = self._tails
        np.add.at(tally._counts, cell, runs.counts)
        tally.add(kept)
        tally._settle_waiting()
        return tally

    def __getstate__(self) -> dict[str, Any]:
        """A worker sends counts, not the rows that were waiting to be counted."""
        self._settle_waiting()
        return vars(self)

    def _settle_waiting(self) -> None:
        if self._waiting:
            self._settle(concatenate(self._waiting))
            self._waiting = []

    def _settle(self, rows: Rows) -> None:
        cell = self._cells.find(rows.x, rows.context.groups)
        np.add.at(self._counts, cell, 1)
        self._keep(rows.where(self._cells.kept.take(cell)))
        if self._histogram:
            self._histogram.add(rows.x, cell)
        for side, tail in self._tails.items():
            tail.add(rows.where(self._cells.tails[side].take(cell)))

    def _keep(self, rows: Rows) -> None:
        if len(rows.x):
            self._kept.append(rows)
            self.n_kept += len(rows.x)

    def _counted_runs(self) -> Runs:
        """The cells of which it has only a count."""
        cell = ((self._counts > 0) & ~self._cells.open.ravel()).nonzero()[0]
        low, high = (bound.take(cell) for bound in self._cells.bounds)
        return Runs(cell // self._cells.starts.shape[1], low, high, self._counts[cell])


class _TailLabels:
    def __init__(self, scope: Scope) -> None:
        self.rows, self.sums = np.zeros(scope.size, np.int64), scope.label_sums()

    def add(self, rows: Rows) -> None:
        self.rows += rows.context.counts
        self.sums.add(rows.context.groups, rows.context.labels)

    def merge(self, other: Self) -> None:
        self.rows += other.rows
        self.sums.merge(other.sums)
