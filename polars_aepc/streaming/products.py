"""The sums that the least-squares rule needs, taken once the caps are known."""

from dataclasses import replace
from typing import Any, Self

import numpy as np

from polars_aepc.method import PAIRS
from polars_aepc.streaming.labels import ClassSums, Labels, NumberSums, spread_over, sum_by


class Products:
    """Sums over the labelled rows of a value's three parts, times each other and times y.

    The parts are the value clipped to the caps, and its excesses below and above them.

    Args:
        lower_cap: Each group's.
        upper_cap: Each group's.
        totals: The sums of all the labels.
    """

    def __init__(self, lower_cap: np.ndarray, upper_cap: np.ndarray, totals: Any) -> None:
        self._caps, self._totals, n_groups = (lower_cap, upper_cap), totals, len(lower_cap)
        self._has_classes = isinstance(totals, ClassSums)
        self._clipped = NumberSums.of(np.empty(0), np.empty(0, np.intp), n_groups)
        self._sums, self._squares = np.zeros((2, n_groups, 2))
        # The factors of y are the clipped value less its anchor, the two excesses, and 1.
        self._with_y = np.zeros((n_groups, totals.counts.shape[1] if self._has_classes else 1, 4))

    def add(self, x: np.ndarray, labels: Labels | None) -> None:
        """Take in these finite values and their labels."""
        assert labels is not None
        if not (known := labels.are_known()).all():
            x, labels = x[known], labels.take(known.nonzero()[0])
        groups, n_groups = labels.groups, labels.n_groups
        clipped = x.clip(*(spread_over(groups, cap) for cap in self._caps))
        self._clipped += NumberSums.of(clipped, groups, n_groups)
        if not self._has_classes:
            labels = replace(labels, values=self._totals.centred(labels.values, groups))
        self._add_with_y(0, clipped - spread_over(groups, self._anchor), labels)
        self._add_with_y(3, np.ones(len(x)), labels)
        for side, in_tail in enumerate([x < clipped, x > clipped]):
            index = in_tail.nonzero()[0]
            excess, own = x.take(index) - clipped.take(index), labels.take(index)
            self._sums[:, side] += sum_by(own.groups, excess, n_groups)
            self._squares[:, side] += sum_by(own.groups, excess**2, n_groups)
            self._add_with_y(1 + side, excess, own)

    def merge(self, other: Self) -> None:
        """Take in the other's rows."""
        self._clipped += other._clipped
        self._sums += other._sums
        self._squares += other._squares
        self._with_y += other._with_y
        self._with_y[:, :, 0] += (other._anchor - self._anchor)[:, None] * other._with_y[:, :, 3]

    def matrices(self) -> dict[str, np.ndarray]:
        """What `least_squares.steps` starts from."""
        clipped, count = self._clipped, self._clipped.count[:, None]
        means = np.column_stack([clipped.total * clipped.unit, self._sums]) / count
        squares = np.column_stack([clipped.squares * clipped.unit**2, self._squares]) / count
        products = np.eye(3) * squares[:, None]
        # Where there is an excess the clipped part is the cap, and the other excess is 0.
        for i, cap in enumerate(self._caps, 1):
            products[:, 0, i] = products[:, i, 0] = _finite(cap - self._anchor) * means[:, i]
        S = products - means[:, :, None] * means[:, None, :]

        with_y = self._with_y / count[:, None]
        y_means = with_y[:, :, 3:]
        if self._has_classes:
            y_spreads = np.sqrt(y_means * (1 - y_means))
        else:
            y_spreads = self._totals.spread()[:, None, None]
        c = _finite((with_y[:, :, :3] - y_means * means[:, None, :]) / y_spreads)
        pair = {"S": S, "A": c.mT @ c}
        return {f"{name}{i}{j}": m[:, i, j] for name, m in pair.items() for i, j in PAIRS}

    @property
    def _anchor(self) -> np.ndarray:
        return np.asarray(self._clipped.anchor * self._clipped.unit)

    def _add_with_y(self, factor: int, x: np.ndarray, labels: Labels) -> None:
        sums = self._with_y[:, :, factor]
        if not self._has_classes:
            sums[:, 0] += sum_by(labels.groups, x * labels.values, labels.n_groups)
        else:
            sums += np.bincount(labels.cells(), x, sums.size).reshape(sums.shape)


def _finite(values: np.ndarray) -> np.ndarray:
    return np.where(np.isfinite(values), values, 0)
