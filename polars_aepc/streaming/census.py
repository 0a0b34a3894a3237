"""The first pass over a column, which knows nothing of its values."""

from typing import Self

import numpy as np

from polars_aepc.method import Settings
from polars_aepc.streaming.guess import Guess
from polars_aepc.streaming.ranks import Span
from polars_aepc.streaming.rows import Rows, Scope
from polars_aepc.streaming.sample import Sample


class Census:
    """Each group's totals, a sample, and a try at finishing in this one pass.

    Args:
        scope: How the rows are divided and labelled.
        settings: Which quantiles make the caps.
        room: How many values the sample and the guess may each hold.
        stride: The sample's first stride.
        whole: Whether it will see all rows, not a share to be merged. Only then does it guess.
    """

    def __init__(
        self, scope: Scope, settings: Settings, room: int, stride: int, *, whole: bool
    ) -> None:
        self.rows = np.zeros(scope.size, np.int64)
        self.labels = scope.label_sums() if scope.labelled else None
        # Shares draw apart, or files that repeat would all give the same rows.
        self.sample = Sample(scope, room, stride, seed=0 if whole else None)
        self.guess = Guess(scope, settings, room) if whole else None
        self._low, self._high = np.full(scope.size, np.inf), np.full(scope.size, -np.inf)

    def add(self, rows: Rows) -> None:
        """Count these rows too."""
        x, context, extremes = rows
        self.rows += context.counts
        if context.groups is None:
            self._extend(*extremes)
        else:
            np.minimum.at(self._low, context.groups, x)
            np.maximum.at(self._high, context.groups, x)
        if self.labels:
            self.labels.merge(context.label_sums)
        self.sample.add(rows)
        if self.guess:
            self.guess.add(rows, self.extremes)

    def merge(self, other: Self) -> None:
        """Count the other's rows too."""
        self.rows += other.rows
        self._extend(other._low, other._high)
        if self.labels:
            self.labels.merge(other.labels)
        self.sample.merge(other.sample)

    def extremes(self) -> Span:
        """Each group's least and greatest value, or 0 if it has none."""
        return Span(*np.where(self.rows > 0, [self._low, self._high], 0))

    def _extend(self, low: np.ndarray | float, high: np.ndarray | float) -> None:
        np.minimum(self._low, low, out=self._low)
        np.maximum(self._high, high, out=self._high)
