"""The sums that the least-squares rule needs, taken once the caps are known."""

from typing import Any, Self

import numpy as np

from polars_aepc.least_squares import PAIRS
from polars_aepc.streaming.labels import Groups, spread_over, sum_by
from polars_aepc.streaming.ranks import Span
from polars_aepc.streaming.rows import Rows, Scope


class Products:
    """Sums over the labelled rows of a value's three parts, times each other and times y.

    Args:
        scope: How the rows are divided and labelled.
        caps: The lower and upper cap.
        anchor: For a numeric target, the label that its sums are taken from.
    """

    def __init__(self, scope: Scope, caps: Span, anchor: np.ndarray | None) -> None:
        self._scope, self._caps, self._anchor = scope, caps, anchor
        # Measuring from a cap keeps the digits of values far from zero.
        self._centre = np.where(np.isfinite(caps.low), caps.low, caps.high)
        self._sums, self._squares = np.zeros((2, scope.size, 3))
        self._with_y = np.zeros((scope.size, 1 if scope.n_classes is None else scope.n_classes, 3))

    def add(self, rows: Rows) -> None:
        """Count these rows too."""
        labels = rows.context.labels
        assert labels is not None
        labelled = labels >= 0 if self._anchor is None else ~np.isnan(labels)
        rows = rows if labelled.all() else rows.where(labelled)
        groups = rows.context.groups
        clipped = rows.x.clip(*(spread_over(groups, cap) for cap in self._caps))
        self._add_part(0, Rows(clipped - spread_over(groups, self._centre), rows.context))
        excess = Rows(rows.x - clipped, rows.context)
        self._add_part(1, excess.where(excess.x < 0))
        self._add_part(2, excess.where(excess.x > 0))

    def merge(self, other: Self) -> None:
        """Count the other's rows too."""
        self._sums += other._sums
        self._squares += other._squares
        self._with_y += other._with_y

    def matrices(self, labels: Any) -> dict[str, np.ndarray]:
        """What `least_squares.steps` starts from, given the sums of the same rows' labels."""
        count = labels.count[:, None]
        means = self._sums / count
        products = np.eye(3) * (self._squares / count)[:, None, :]
        # Where there is an excess the clipped part is the cap, and the other excess is 0.
        for i, cap in enumerate(self._caps, 1):
            reach = np.where(np.isfinite(cap), cap - self._centre, 0)
            products[:, 0, i] = products[:, i, 0] = reach * means[:, i]
        S = products - means[:, :, None] * means[:, None, :]

        if self._anchor is None:
            y_means = labels.shares()
            y_spreads = np.sqrt(y_means * (1 - y_means))
        else:
            y_means, y_spreads = labels.total[:, None] / count, labels.spread()[:, None]
        c = self._with_y / count[:, None] - y_means[:, :, None] * means[:, None, :]
        c = _finite(c / y_spreads[:, :, None])
        A = c.mT @ c
        d = _peak_direction(S, A)
        entries = {f"{n}{i}{j}": m[:, i, j] for n, m in (("S", S), ("A", A)) for i, j in PAIRS}
        return entries | {f"d{i}": d[:, i] for i in range(3)}

    def _add_part(self, part: int, rows: Rows) -> None:
        x, n_groups = rows.x, self._scope.size
        groups: Groups = rows.context.groups
        labels: Any = rows.context.labels
        self._sums[:, part] += sum_by(groups, x, n_groups)
        self._squares[:, part] += sum_by(groups, x * x, n_groups)
        if self._anchor is None:
            cells: Any = 0 if groups is None else groups, labels
            np.add.at(self._with_y[:, :, part], cells, x)
        else:
            y = labels - spread_over(groups, self._anchor)
            self._with_y[:, 0, part] += sum_by(groups, x * y, n_groups)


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
