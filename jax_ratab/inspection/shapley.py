"""Each column's contribution to a prediction, as sampled Shapley values.

A background row is turned into the row to explain, one column at a time and in a random order. Each
column is credited with the change that it makes, so the credits add up exactly (Štrumbelj and
Kononenko 2014). Each order is also taken in reverse, which shares out what two columns do together
evenly (Mitchell et al. 2022). The background is made from the columns' quantiles, and holds no row.
"""

from collections.abc import Callable

import numpy as np

from jax_ratab.encoding.table_encoder import TableEncoder
from jax_ratab.networks.batch import Batch

_N_QUANTILES = 64
_CELLS_AT_ONCE = 1_000_000


def column_quantiles(rows: Batch) -> np.ndarray:
    """Evenly spaced quantiles of each encoded column, in order, with NaN for its share of gaps."""
    return _spread_over(np.sort(_as_matrix(rows), axis=0), _N_QUANTILES)


class Explainer:
    """Explains a function of an encoder's batches.

    Args:
        quantiles: What `column_quantiles` gave for the training rows.
        n_calls: About how many rows the function may be given, for each that is explained.

    Attributes:
        base: The function's mean over the background.
    """

    def __init__(
        self,
        function: Callable[[Batch], np.ndarray],
        encoder: TableEncoder,
        quantiles: np.ndarray,
        n_calls: float,
    ) -> None:
        self._function, self._n_numeric = function, encoder.layout.n_numeric
        columns, rng = encoder.used_columns, np.random.default_rng(0)
        self._sources = encoder.sources
        n_pairs = int(np.clip(n_calls / len(columns) / 2, 1, _N_QUANTILES))
        background = _shuffled(_spread_over(quantiles, n_pairs), self._sources, rng)
        orders = rng.permuted(np.tile(np.arange(len(columns)), (n_pairs, 1)), axis=1)
        self._background = np.vstack([background, background])
        self._orders = np.vstack([orders, orders[:, ::-1]])
        # The step at which each order reaches each encoded column.
        self._steps = self._orders.argsort(axis=1)[:, self._sources]
        self._starts = np.tile(self._values(background), 2)
        self.base = float(self._starts.mean())

    def __call__(self, batch: Batch) -> np.ndarray:
        """The contributions, as (rows, the table's columns)."""
        rows, size = _as_matrix(batch), self._orders.size * len(self._sources)
        at_once = max(_CELLS_AT_ONCE // size, 1)
        starts = range(0, max(len(rows), 1), at_once)
        return np.vstack([self._contributions(rows[start : start + at_once]) for start in starts])

    def _contributions(self, rows: np.ndarray) -> np.ndarray:
        cells, background = rows[:, None], self._background
        is_same = (cells == background) | (np.isnan(cells) & np.isnan(background))
        # A step that changes no cell needs no call.
        row, order, place = np.nonzero(~is_same)
        changes = np.zeros((len(rows), *self._orders.shape), bool)
        changes[row, order, self._steps[order, place]] = True
        row, order, step = np.nonzero(changes)
        is_reached = self._steps[order] <= step[:, None]
        after = self._values(np.where(is_reached, rows[row], background[order]))
        is_first = np.diff(row * len(background) + order, prepend=-1) > 0
        before = np.where(is_first, self._starts[order], np.roll(after, 1))
        totals = np.zeros((len(rows), self._orders.shape[1]))
        np.add.at(totals, (row, self._orders[order, step]), after - before)
        return totals / len(background)

    def _values(self, matrix: np.ndarray) -> np.ndarray:
        numbers, codes = np.hsplit(matrix, [self._n_numeric])
        return self._function(Batch.from_arrays(numbers, np.nan_to_num(codes, nan=-1)))


def _as_matrix(batch: Batch) -> np.ndarray:
    """The numbers and then the codes, with NaN where they are missing."""
    cells = np.hstack([batch.numeric, batch.categorical], dtype=np.float32)
    return np.where(batch.missing, np.nan, cells)


def _spread_over(ordered: np.ndarray, count: int) -> np.ndarray:
    """The middle row of each of so many equal parts."""
    return ordered.take(((np.arange(count) + 0.5) * len(ordered) / count).astype(int), axis=0)


def _shuffled(quantiles: np.ndarray, sources: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each column in an order of its own. Those from one source have their gaps together."""
    rows = quantiles.copy()
    for column in rows.T:
        rng.shuffle(column[: np.count_nonzero(~np.isnan(column))])
    for source in np.unique(sources):
        rows[:, sources == source] = rng.permutation(rows[:, sources == source])
    return rows
