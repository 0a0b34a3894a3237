"""The second step of a fit: choosing the labelled rows that each member is validated on."""

from collections.abc import Sequence

import numpy as np

from jax_ratab.encoding.equal_rows import Copies
from jax_ratab.encoding.reading import TableRows, TrainingTable
from jax_ratab.encoding.targets import Target
from polars_aepc.tables import InputError

MOST_HELD_OUT = 50_000
_LEAST_LABELS = 25
# In a table that streams, a class with fewer rows is never held out at random.
_RARE_CLASS = 10


class Split:
    """The fold of each row of a table: the member that it validates, or −1 for none.

    If only fold 0 is used, it validates all members. That is so with a time, and when the labelled
    rows do not fit in memory; a row is then held out if its key reaches a cutoff.

    Args:
        columns: Those that the model learns from. Rows that are equal in them stay together.
        fraction: The most that one member is validated on, as a share of the labelled rows.
        n_folds: How many different sets of rows are held out.
    """

    def __init__(
        self,
        table: TrainingTable,
        target: Target,
        columns: Sequence[str],
        fraction: float,
        n_folds: int,
        seed: int,
    ) -> None:
        self._table, self.target, self._cutoff = table, target, np.inf
        self.n_folds = n_folds
        self._folds: np.ndarray | None = None
        self._copies = None if table.split_by else Copies(table.labelled, columns, seed)
        if not fraction or table.n_labelled < _LEAST_LABELS:
            return
        key = self._keys(table.labelled)
        if table.split_by and np.all(key == key[0]):
            raise InputError(
                f"All labelled rows have the same {table.split_by}, so none can be held out by it."
            )
        if table.split_by == "time" or len(key) < table.n_labelled:
            self._cutoff = cutoff(key, min(fraction, MOST_HELD_OUT / table.n_labelled))
        else:
            strata = target.strata(target.encode(table.labelled.labels))
            self._folds = stratified_folds(strata, _numbered(key), fraction, n_folds, seed)

    def folds(self, rows: TableRows) -> np.ndarray:
        """The fold of each of these rows of the table."""
        folds, is_labelled = np.full(len(rows.weight), -1), rows.weight > 0
        rows = rows.with_a_label()
        if self._folds is not None:
            positions = self._table.labelled.metadata["position"].to_numpy()
            folds[is_labelled] = self._folds[positions.searchsorted(rows.metadata["position"])]
            return folds
        held = self._keys(rows) >= self._cutoff
        if not self._table.split_by:
            strata = self.target.strata(self.target.encode(rows.labels))
            held &= self.target.stratum_sizes[strata] >= _RARE_CLASS
        folds[is_labelled] = np.where(held, 0, -1)
        return folds

    def parts(self, rows: TableRows, n_parts: int) -> np.ndarray:
        """Another division of the rows, for cross-fitting, that keeps the same rows together.

        With a time, the parts are periods.
        """
        if self._table.split_by != "time":
            # The key's later digits have no bearing on a row's fold.
            return np.asarray((self._keys(rows) * 2**40).astype(np.int64) % n_parts)
        times = self._keys(self._table.labelled)
        starts = np.quantile(times, np.arange(1, n_parts) / n_parts, method="higher")
        # Even if most rows have the first time, the later ones are another period.
        starts = starts.clip(times[times > times.min()].min(initial=times.max()))
        return np.asarray(starts.searchsorted(self._keys(rows), side="right"))

    def _keys(self, rows: TableRows) -> np.ndarray:
        """A number for each row's time, its group, or the row and its copies."""
        return self._copies.keys(rows) if self._copies else rows.metadata["split_key"].to_numpy()


def _numbered(key: np.ndarray) -> np.ndarray:
    """The keys numbered from 0, in the order in which they first occur."""
    _, firsts, inverse = np.unique(key, return_index=True, return_inverse=True)
    return np.asarray(firsts.argsort().argsort()[inverse])


def stratified_folds(
    strata: np.ndarray, groups: np.ndarray, fraction: float, n_folds: int, seed: int
) -> np.ndarray:
    """Each row's fold, or −1, such that each fold has its share of every stratum.

    The rows of a group, which are numbered from 0, stay together. A row or a group that is most of
    its stratum is never held out.
    """
    sizes = np.bincount(strata)
    # A group counts towards the rarest stratum that it has a row of.
    rarest_last = np.lexsort((strata, -sizes[strata]))
    group_strata = np.zeros(groups.max() + 1, int)
    group_strata[groups[rarest_last]] = strata[rarest_last]
    rows_in_stratum = np.bincount(groups, strata == group_strata[groups])
    free = np.flatnonzero(2 * rows_in_stratum <= sizes[group_strata])
    free = np.random.default_rng(seed).permutation(free)
    free = free[np.argsort(group_strata[free], kind="stable")]
    # In order of stratum, the groups go to equal parts in turn. The first parts are the folds, and
    # there are as many others as keep the folds within both limits. The last may be fractional.
    n_parts = max(1 / fraction, n_folds, n_folds * len(strata) / MOST_HELD_OUT)
    parts = np.full(len(group_strata), -1)
    parts[free] = np.arange(len(free)) % n_parts
    return np.asarray(np.where(parts < n_folds, parts, -1)[groups])


def cutoff(key: np.ndarray, share: float) -> float:
    """The key that about this share of the keys reach. Ties stay together."""
    values, counts = np.unique(key, return_counts=True)
    shares = 1 - counts.cumsum()[:-1] / len(key)
    return float(values[1 + np.abs(shares - share).argmin()])
