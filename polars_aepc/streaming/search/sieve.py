"""Counting the bulk of a column with a few comparisons, which are far cheaper than sorting it."""

import math
from collections.abc import Iterable, Sequence

import numpy as np


class Sieve:
    """Picks out the values in some ranges, and only counts the others.

    Args:
        edges: Rising values, which cut the line into cells. A cell includes its lower edge.
        ranges: The first edge of each wanted range, and the edge after it.
    """

    def __init__(self, edges: Sequence[float], ranges: Iterable[tuple[float, float]]) -> None:
        starts = np.array([-math.inf, *edges])
        wanted = np.zeros(len(starts), bool)
        for low, high in ranges:
            wanted |= (low <= starts) & (starts < high)
        self._wanted = wanted
        # An edge between two wanted cells needs no comparison.
        self._compared = (~(wanted[:-1] & wanted[1:])).nonzero()[0]
        self._cuts = starts[1:][self._compared, None]
        self._boundaries = (wanted[:-1] != wanted[1:])[self._compared].nonzero()[0]

    def sift(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The positions of the wanted values, and how many of the others are below each edge."""
        is_below = x < self._cuts
        below = np.zeros(len(self._wanted), np.int64)
        below[self._compared + 1] = [np.count_nonzero(row) for row in is_below]
        is_wanted = np.full(len(x), self._wanted[-1])
        for boundary in self._boundaries:
            is_wanted ^= is_below[boundary]
        others = (below[1:] - below[:-1]) * ~self._wanted[:-1]
        return is_wanted.nonzero()[0], others.cumsum()
