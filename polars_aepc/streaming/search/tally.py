"""One pass over a long column."""

from typing import Any, Self

import numpy as np

from polars_aepc.streaming.labels import Labels, label_statistics
from polars_aepc.streaming.positions import Statistics
from polars_aepc.streaming.search.sieve import Sieve
from polars_aepc.streaming.search.tails import TailLabels
from polars_aepc.streaming.search.windows import Span, Spans, Windows, after

# Sifted rows wait until there are enough to repay NumPy's cost per call.
_ROWS_TO_SETTLE = 1 << 15


class Tally:
    """Counts every value, and holds those in some windows, so what it shows is proved.

    Args:
        spans: The windows.
        room: About how many values it may hold.
        no_labels: The labels of no rows, or None without a target.

    Attributes:
        windows: What it knows of the values' order, once it is settled.
    """

    def __init__(self, spans: Spans, room: int, no_labels: Labels | None) -> None:
        self._room, self._no_labels = room, no_labels
        self.totals: Any = no_labels and no_labels.sums
        self._tails = TailLabels(spans, no_labels) if no_labels and spans else None
        self._waiting: list[tuple[np.ndarray, np.ndarray | None]] = []
        self._watch(Windows(spans))

    def add(self, x: np.ndarray, labels: Labels | None, extremes: Span) -> None:
        """Take in these finite values and their labels."""
        self.windows.count(len(x), extremes)
        index, others_below = self._sieve.sift(x)
        self.windows.counts += others_below
        self._waiting.append((x.take(index), labels and labels.values.take(index)))
        if labels:
            self.totals += labels.sums
        if sum(len(values) for values, _ in self._waiting) >= min(_ROWS_TO_SETTLE, self._room):
            self.settle()

    def settle(self) -> None:
        """Put the rows that are waiting in the windows and the tails."""
        if self._waiting:
            values, labels = zip(*self._waiting, strict=True)
            x, self._waiting = np.concatenate(values), []
            self.windows.add(x)
            if self._tails and self._no_labels:
                self._tails.add(x, Labels(np.concatenate(labels), self._no_labels.n_classes))
            self._make_room()

    def merge(self, other: Self) -> None:
        """Take in the other's rows. Its windows are the same."""
        other.settle()
        self.windows.merge(other.windows)
        self.totals = self.totals and self.totals + other.totals
        if self._tails and other._tails:
            self._tails.merge(other._tails)
        else:
            self._tails = None
        self._make_room()

    def label_statistics(self, spans: Spans) -> Statistics | None:
        """The target's statistics, given the exact caps, or None if it lacks rows for them."""
        if self._no_labels is None:
            return {}
        tails = self._tails and self._tails.sums(spans)
        return label_statistics(self.totals, tails) if tails else None

    def _make_room(self) -> None:
        self.windows.fit_in(self._room)
        if self._tails and self._tails.n_held > self._room:
            self._tails = None

    def _watch(self, windows: Windows) -> None:
        spans = [span for span in windows.spans.values() if span.low < span.high]
        ranges = [(span.low, after(span.high)) for span in spans]
        if self._tails:
            lower, upper = self._tails.ranges
            ranges += [lower, (after(upper.low), upper.high)]
        self.windows, self._sieve = windows, Sieve(windows.edges, ranges)
