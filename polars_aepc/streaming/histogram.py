"""Counting a crowded cell's values in finer bins."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from polars_aepc.streaming.ranks import Runs, Span

_FEWEST_BINS = 8
# More would add little but bytes for a cluster's workers to send.
_MOST_BINS_PER_GROUP = 1 << 14


@dataclass(frozen=True)
class Bins:
    """Equal steps through the floats of some cells. Each array has an entry for every cell.

    Steps are taken in the floats' own numbering, which is nearly linear across a narrow cell and
    logarithmic across a wide one, and lets a few passes separate any two values.
    """

    split: np.ndarray
    offset: np.ndarray
    origin: np.ndarray
    scale: np.ndarray
    first: np.ndarray
    per_group: np.ndarray

    @classmethod
    def cutting(
        cls, cells: Span, split: np.ndarray, expected: np.ndarray, room: int, *, linear: bool
    ) -> Self:
        """Share about `room` bins among the `split` cells, by their `expected` rows.

        Half of all floats lie very near zero, where a cell that touches it would waste its bins.
        With `linear`, such a cell is moved away from zero first.
        """
        room = min(room, _MOST_BINS_PER_GROUP * len(split))
        share = expected * split / (expected * split).sum()
        sizes = np.maximum((share * room).astype(np.int64), _FEWEST_BINS) * split
        low, high = (np.where(split, bound, 0).ravel() for bound in cells)
        offset = (high - low) - low
        offset = np.where(linear & (low <= 0) & (high >= 0) & np.isfinite(offset + high), offset, 0)
        origin = _ordinal(low + offset)
        # Slightly less, so that rounding cannot carry the last float into the next cell's bins.
        scale = sizes.ravel() / ((_ordinal(high + offset) - origin) + 1.0) * (1 - 1e-12)
        first = sizes.cumsum() - sizes.ravel()
        return cls(split.ravel(), offset, origin, scale, first, sizes.sum(axis=1))

    def find(self, x: np.ndarray, cell: np.ndarray) -> np.ndarray:
        """The bin of each value in a split cell."""
        steps = _ordinal(x + self.offset.take(cell)) - self.origin.take(cell)
        return np.asarray(self.first.take(cell) + (steps * self.scale.take(cell)).astype(np.intp))


class Histogram:
    """Each bin's count, and its least and greatest value, which are equal in a bin of ties."""

    def __init__(self, bins: Bins) -> None:
        self._bins = bins
        size = bins.per_group.sum()
        self._counts = np.zeros(size, np.int64)
        self._low, self._high = np.full(size, np.inf), np.full(size, -np.inf)

    def add(self, x: np.ndarray, cell: np.ndarray) -> None:
        """Count those of these values that are in a split cell."""
        index = self._bins.split.take(cell).nonzero()[0]
        x = x.take(index)
        place = self._bins.find(x, cell.take(index))
        np.add.at(self._counts, place, 1)
        np.minimum.at(self._low, place, x)
        np.maximum.at(self._high, place, x)

    def merge(self, other: Self) -> None:
        """Count the other's values too."""
        self._counts += other._counts
        np.minimum(self._low, other._low, out=self._low)
        np.maximum(self._high, other._high, out=self._high)

    def runs(self) -> Runs:
        """The bins that hold a value."""
        used = self._counts.nonzero()[0]
        groups = self._bins.per_group.cumsum().searchsorted(used, "right")
        return Runs(groups, self._low[used], self._high[used], self._counts[used])


def _ordinal(x: np.ndarray) -> np.ndarray:
    """Floats as integers of the same order, which differ by the number of floats between them."""
    bits = x.view(np.int64)
    return np.asarray((bits ^ ((bits >> 63) & np.iinfo(np.int64).max)).view(np.uint64))
