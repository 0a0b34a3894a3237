"""The statistics of rows that fit in memory, found by sorting each group of each column."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from polars_aepc.method import SIDES, Settings
from polars_aepc.streaming.coding import BatchArrays
from polars_aepc.streaming.labels import Labels, label_statistics
from polars_aepc.streaming.positions import Statistics, locate
from polars_aepc.streaming.products import Products
from polars_aepc.streaming.threads import Map

# Short columns are taken several at a time, to repay NumPy's cost per call.
_VALUES_AT_ONCE = 1 << 19


def by_sorting(
    batches: Sequence[BatchArrays], sizes: np.ndarray, settings: Settings, in_parallel: Map
) -> Statistics:
    """Each statistic as (columns, groups), for rows that come in groups of these sizes."""
    n_columns, labels, n_groups = len(batches[0].columns), batches[0].labels, len(sizes)
    if labels:
        values = np.concatenate([arrays.labels.values for arrays in batches if arrays.labels])
        groups = np.arange(n_groups).repeat(sizes) if n_groups > 1 else None
        labels = Labels(values, labels.n_classes, groups, n_groups)
    length = max(sizes.sum(), n_groups * ((labels and labels.n_classes) or 1))
    width = max(_VALUES_AT_ONCE // length, 1)

    @np.errstate(all="ignore")
    def of_some(start: int) -> Statistics:
        some = range(start, min(start + width, n_columns))
        pieces = [arrays.columns[index] for index in some for arrays in batches]
        x = np.concatenate(pieces) if len(pieces) > 1 else pieces[0]
        found = _statistics(x.reshape(len(some), -1), sizes, labels, settings)
        return {name: values.reshape(len(some), n_groups) for name, values in found.items()}

    return joined(in_parallel(of_some, range(0, n_columns, width)), axis=0)


def joined(parts: Iterable[Statistics], axis: int) -> Statistics:
    """The statistics of more columns, along axis 0, or of more groups, along axis 1."""
    parts = list(parts)
    return {name: np.concatenate([part[name] for part in parts], axis) for name in parts[0]}


class SortedRuns:
    """An `Order` with a set of values for each column of a matrix and each of its groups.

    Args:
        matrix: (columns, rows), with the rows in the order of their groups and no infinity.
        sizes: Each group's number of rows.
    """

    def __init__(self, matrix: np.ndarray, sizes: np.ndarray) -> None:
        ordered = matrix.copy()
        for start, stop in itertools.pairwise([0, *sizes.cumsum().tolist()]):
            ordered[:, start:stop].sort()
        self._values, self.rows = ordered.ravel(), np.tile(sizes, len(matrix))
        self.starts = self.rows.cumsum() - self.rows
        # NaN is sorted last, and is below nothing.
        self.rows = self.below(np.inf, 0)

    def value(self, rank: Any, direction: int) -> np.ndarray:
        """See `Order`."""
        rank = np.maximum(np.minimum(rank, self.rows - 1), 0).astype(np.intp)
        return np.asarray(self._values.take(self.starts + rank))

    def below(self, limit: Any, direction: int) -> np.ndarray:
        """See `Order`. This is a binary search in all runs at once."""
        count = np.zeros_like(self.rows)
        for bit in reversed(range(int(self.rows.max()).bit_length())):
            more = np.minimum(count + (1 << bit), self.rows)
            count = np.where(self._values.take(self.starts + more - 1) < limit, more, count)
        return count


def _statistics(
    matrix: np.ndarray, sizes: np.ndarray, labels: Labels | None, settings: Settings
) -> Statistics:
    """Each run of one column's rows in one group counts as a group of its own here."""
    is_finite = np.isfinite(matrix)
    if has_gaps := not is_finite.all():
        matrix = np.where(is_finite, matrix, np.nan)
    runs = SortedRuns(matrix, sizes)
    found = locate(runs, settings).statistics
    if labels is None:
        return found
    n_runs = len(runs.starts)

    def labels_where(mask: np.ndarray) -> Labels:
        index = np.flatnonzero(mask)
        counts = np.diff(index.searchsorted(runs.starts), append=len(index))
        own = np.arange(n_runs).repeat(counts)
        return Labels(labels.values.take(index % len(labels.values)), labels.n_classes, own, n_runs)

    def for_each_row(caps: np.ndarray) -> np.ndarray:
        by_column = caps.reshape(len(matrix), -1)
        return by_column if len(sizes) == 1 else by_column.repeat(sizes, axis=1)

    needs_products = settings.alpha_rule == "least_squares"
    of_finite = labels_where(is_finite) if has_gaps or needs_products else None
    totals = of_finite.sums if of_finite and has_gaps else labels.sums.repeated(len(matrix))
    lower, upper = (found[f"{side}_cap"] for side in SIDES)
    in_tails = matrix < for_each_row(lower), matrix > for_each_row(upper)
    tails = {side: labels_where(mask).sums for side, mask in zip(SIDES, in_tails, strict=True)}
    found |= label_statistics(totals, tails)
    if needs_products:
        products = Products(lower, upper, totals)
        products.add(matrix[is_finite], of_finite)
        found |= products.matrices()
    return found
