"""The sums of the labels in each tail, taken before the caps are known exactly."""

from dataclasses import replace
from typing import Any, Self

import numpy as np

from polars_aepc.method import SIDES
from polars_aepc.streaming.labels import Labels
from polars_aepc.streaming.search.windows import Span, Spans


class TailLabels:
    """Sums the labels of the rows that are surely in a tail, and holds the rows that may be.

    Args:
        spans: Where each cap lies, if that is known.
        no_labels: The labels of no rows.

    Attributes:
        n_held: How many rows it holds.
    """

    def __init__(self, spans: Spans, no_labels: Labels) -> None:
        self._caps = [spans.get((side, "cap"), Span()) for side in SIDES]
        self._sums = dict.fromkeys(SIDES, no_labels.sums)
        self._held, self.n_held = [(np.empty(0), no_labels)], 0

    @property
    def ranges(self) -> list[Span]:
        """The values whose rows it must be given."""
        lower, upper = self._caps
        return [Span(high=lower.high), Span(low=upper.low)]

    def add(self, x: np.ndarray, labels: Labels) -> None:
        """Take in these rows too."""
        lower, upper = self._caps
        in_tails = x < lower.low, x > upper.high
        for side, mask in zip(SIDES, in_tails, strict=True):
            self._sums[side] += labels.take(mask.nonzero()[0]).sums
        may_be = ((x < lower.high) | (x > upper.low)) & ~in_tails[0] & ~in_tails[1]
        index = may_be.nonzero()[0]
        self._held.append((x.take(index), labels.take(index)))
        self.n_held += len(index)

    def merge(self, other: Self) -> None:
        """Take in the other's rows. Its spans are the same."""
        self._sums = {side: sums + other._sums[side] for side, sums in self._sums.items()}
        self._held += other._held
        self.n_held += other.n_held

    def narrow(self, spans: Spans) -> None:
        """Decide more rows, now that the caps are known to lie in these spans too."""
        pairs = zip(SIDES, self._caps, strict=True)
        self._caps = [spans[side, "cap"].within(old) for side, old in pairs]
        held, self._held, self.n_held = self._held, [], 0
        self.add(*_concatenate(held))

    def sums(self, spans: Spans) -> dict[str, Any] | None:
        """Each tail's sums, given the exact caps, or None if one is not where it was expected."""
        pairs = zip(SIDES, self._caps, strict=True)
        if any(spans[side, "cap"].misses(expected) for side, expected in pairs):
            return None
        self.narrow(spans)
        return self._sums


def _concatenate(parts: list[tuple[np.ndarray, Labels]]) -> tuple[np.ndarray, Labels]:
    values, labels = zip(*parts, strict=True)
    every = np.concatenate([own.values for own in labels])
    return np.concatenate(values), replace(labels[0], values=every)
