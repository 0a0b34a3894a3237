"""Choosing the labelled rows that a network is validated on and not trained on."""

from dataclasses import dataclass

import numpy as np

from polars_aepc import InputError

MOST_ROWS = 50_000
_LEAST_LABELS = 25


@dataclass(frozen=True)
class HoldOut:
    """How rows are held out.

    Attributes:
        fraction: The most that one network is validated on, as a share of the labelled rows.
        n_folds: How many different sets of rows are held out, one for each member; or 1 for all.
        split_by: `"groups"`, whose rows stay together; `"time"`, for the latest rows; or None.
    """

    fraction: float
    n_folds: int
    split_by: str | None
    seed: int

    def folds(self, classes: np.ndarray | None, key: np.ndarray | None, n_rows: int) -> np.ndarray:
        """For each row, the fold that holds it out, or −1.

        Each fold has its share of every class. A row or a group that is most of its class is never
        held out, and nor is anything from a tiny table.
        """
        if not self.fraction or n_rows < _LEAST_LABELS:
            return np.full(n_rows, -1)
        if self.split_by == "time" and key is not None:
            return np.where(key >= self.cutoff(key, n_rows), 0, -1)
        rng = np.random.default_rng(self.seed)
        classes = np.zeros(n_rows, int) if classes is None else classes
        groups = np.arange(n_rows) if key is None else self._distinct(key)[1]
        sizes = np.bincount(classes)
        # A group counts towards the rarest class that it has.
        rarest_last = np.lexsort((classes, -sizes[classes]))
        strata = np.zeros(groups.max() + 1, int)
        strata[groups[rarest_last]] = classes[rarest_last]
        members_of_stratum = np.bincount(groups, classes == strata[groups])
        free = rng.permutation(np.flatnonzero(2 * members_of_stratum <= sizes[strata]))
        free = free[np.argsort(strata[free], kind="stable")]
        # The groups are dealt round a circle of seats, of which the first few are the folds.
        n_seats = max(1 / self.fraction, self.n_folds, self.n_folds * n_rows / MOST_ROWS)
        seats = np.full(len(strata), -1)
        seats[free] = np.arange(len(free)) % n_seats
        return np.where(seats < self.n_folds, seats, -1)[groups]

    def share(self, n_rows: int) -> float:
        """The share of so many rows that is held out for all members together."""
        return min(self.fraction, MOST_ROWS / n_rows)

    def cutoff(self, key: np.ndarray, n_rows: int) -> float:
        """The least key that is held out, judged from a sample of `n_rows`. Ties stay together."""
        values, codes = self._distinct(key)
        shares = 1 - np.bincount(codes).cumsum()[:-1] / len(key)
        return float(values[1 + np.abs(shares - self.share(n_rows)).argmin()])

    def _distinct(self, key: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        values, codes = np.unique(key, return_inverse=True)
        if len(values) == 1:
            raise InputError(
                f"All labelled rows have the same {self.split_by}, so none can be held out by it."
            )
        return values, codes
