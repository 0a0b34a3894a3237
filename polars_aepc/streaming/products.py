"""The sums that the least-squares rule needs, taken once the caps are known."""

from typing import Any, Self

import numpy as np

from polars_aepc.method import PAIRS
from polars_aepc.streaming.labels import Groups, NumberSums, spread_over, sum_by
from polars_aepc.streaming.ranks import Span
from polars_aepc.streaming.rows import Rows, Scope


class Products:
    """Sums over the labelled rows of a value's three parts, times each other and times y.

    Args:
        scope: How the rows are divided and labelled.
        caps: The lower and upper cap.
        labels: For a numeric target, the sums of all its labels, which give an anchor and a spread.
    """

    def __init__(self, scope: Scope, caps: Span, labels: Any) -> None:
        self._scope, self._caps, self._labels = scope, caps, labels
        self._clipped = NumberSums(scope.size)
        self._sums, self._squares = np.zeros((2, scope.size, 2))
        # The factors of y are the clipped value less its anchor, the two excesses, and 1.
        self._with_y = np.zeros((scope.size, scope.n_classes or 1, 4))

    def add(self, rows: Rows) -> None:
        """Count these rows too."""
        labels = rows.context.labels
        assert labels is not None
        labelled = ~np.isnan(labels) if self._scope.n_classes is None else labels >= 0
        rows = rows if labelled.all() else rows.where(labelled)
        groups, n_groups = rows.context.groups, self._scope.size
        clipped = rows.x.clip(*(spread_over(groups, cap) for cap in self._caps))
        self._clipped.add(groups, clipped)
        self._add_with_y(0, Rows(clipped - spread_over(groups, self._clipped.anchor), rows.context))
        self._add_with_y(3, Rows(np.ones(len(clipped)), rows.context))
        excess = Rows(rows.x - clipped, rows.context)
        for side, tail in enumerate([excess.where(excess.x < 0), excess.where(excess.x > 0)]):
            self._sums[:, side] += sum_by(tail.context.groups, tail.x, n_groups)
            self._squares[:, side] += sum_by(tail.context.groups, tail.x**2, n_groups)
            self._add_with_y(1 + side, tail)

    def merge(self, other: Self) -> None:
        """Count the other's rows too."""
        self._clipped.merge(other._clipped)
        self._sums += other._sums
        self._squares += other._squares
        self._with_y += other._with_y
        step = other._clipped.anchor - self._clipped.anchor
        self._with_y[:, :, 0] += step[:, None] * other._with_y[:, :, 3]

    def matrices(self) -> dict[str, np.ndarray]:
        """What `least_squares.steps` starts from."""
        clipped, count = self._clipped, self._clipped.count[:, None]
        means = np.column_stack([clipped.total, self._sums]) / count
        products = np.eye(3) * (np.column_stack([clipped.squares, self._squares]) / count)[:, None]
        # Where there is an excess the clipped part is the cap, and the other excess is 0.
        for i, cap in enumerate(self._caps, 1):
            products[:, 0, i] = products[:, i, 0] = _finite(cap - clipped.anchor) * means[:, i]
        S = products - means[:, :, None] * means[:, None, :]

        with_y = self._with_y / count[:, None]
        y_means = with_y[:, :, 3:]
        if self._scope.n_classes is None:
            y_spreads = self._labels.spread()[:, None, None]
        else:
            y_spreads = np.sqrt(y_means * (1 - y_means))
        c = _finite((with_y[:, :, :3] - y_means * means[:, None, :]) / y_spreads)
        A = c.mT @ c
        d = _peak_direction(S, A)
        entries = {f"{n}{i}{j}": m[:, i, j] for n, m in (("S", S), ("A", A)) for i, j in PAIRS}
        return entries | {f"d{i}": d[:, i] for i in range(3)}

    def _add_with_y(self, factor: int, rows: Rows) -> None:
        groups: Groups = rows.context.groups
        labels: Any = rows.context.labels
        if self._scope.n_classes is None:
            y = labels - spread_over(groups, self._labels.anchor)
            self._with_y[:, 0, factor] += sum_by(groups, rows.x * y, self._scope.size)
        else:
            cells: Any = 0 if groups is None else groups, labels
            np.add.at(self._with_y[:, :, factor], cells, rows.x)


def _peak_direction(S: np.ndarray, A: np.ndarray) -> np.ndarray:
    """S·w for the w that maximises wᵀAw / wᵀSw, found where S is the identity."""
    deviations = np.sqrt(S.diagonal(axis1=1, axis2=2))
    units = deviations[:, :, None] * deviations[:, None, :]
    variances, axes = np.linalg.eigh(_finite(S / units))
    whiten = _finite(axes / np.sqrt(variances)[:, None, :])
    best = np.linalg.eigh(_finite(whiten.mT @ _finite(A / units) @ whiten)).eigenvectors[:, :, -1:]
    return np.asarray(deviations * (_finite(S / units) @ whiten @ best)[:, :, 0])


def _finite(values: np.ndarray) -> np.ndarray:
    return np.where(np.isfinite(values), values, 0)
