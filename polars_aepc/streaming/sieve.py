"""Counting the bulk of a column with a few comparisons, the fastest thing that NumPy does."""

import numpy as np

from polars_aepc.streaming.cells import Cells


class Sieve:
    """Counts the values of one group in the cells that are neither open nor in a tail."""

    def __init__(self, cells: Cells) -> None:
        real = cells.starts[0] < np.inf
        wanted = (cells.open | cells.tails["lower"] | cells.tails["upper"])[0, real].tolist()
        starts = cells.starts[0].tolist()
        self._bulk = [cell for cell, is_wanted in enumerate(wanted) if not is_wanted]
        self._n_cells, self._last_is_wanted = len(wanted), wanted[-1]
        self._cuts = [
            (cell, starts[cell], wanted[cell - 1] != wanted[cell])
            for cell in range(1, len(wanted))
            if not (wanted[cell - 1] and wanted[cell])
        ]

    def sift(self, x: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """Add the bulk's rows to their cells' `counts`, and give a mask of the other rows."""
        wanted, below = np.full(len(x), self._last_is_wanted), np.empty(len(x), bool)
        rows_before = {0: 0, self._n_cells: len(x)}
        for cell, start, changes in self._cuts:
            rows_before[cell] = int(np.count_nonzero(np.less(x, start, out=below)))
            if changes:
                wanted ^= below
        for cell in self._bulk:
            counts[cell] += rows_before[cell + 1] - rows_before[cell]
        return wanted
