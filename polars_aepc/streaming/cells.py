"""The plan for one pass over a column: which values to count, to keep, and to count finely."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from polars_aepc.streaming.histogram import Bins
from polars_aepc.streaming.labels import Groups
from polars_aepc.streaming.ranks import Ranks, Span
from polars_aepc.streaming.windows import Location


@dataclass(frozen=True)
class Cells:
    """Each group's number line, cut at the ends of the windows. Cells are numbered row by row.

    Attributes:
        starts: (groups, cells): each cell's least value, from −inf up, padded with inf.
        kept: (groups, cells): where the rows themselves are kept.
        body: Values below `body.low` or above `body.high` are expected to be in a tail.
        bins: Finer cuts for the open cells that hold too many rows to keep.
    """

    starts: np.ndarray
    kept: np.ndarray
    body: Span
    bins: Bins | None = None

    @classmethod
    def keeping_all(cls, n_groups: int) -> Self:
        """One kept cell for each group."""
        body = Span(np.full(n_groups, -np.inf), np.full(n_groups, np.inf))
        return cls(body.low[:, None], np.ones((n_groups, 1), bool), body)

    @classmethod
    def around(cls, location: Location, *, at_gaps: bool = False) -> Self:
        """Cells that keep every row in an open window, unless all of a cell's values are equal.

        A window that spans a gap between two clusters never narrows, if each cluster fills one of
        its bins. `at_gaps` gives each its own cell, at the price of more cells.
        """
        spans, opened, proves = zip(*location.windows.values(), strict=True)
        low, high = (np.stack(bound, axis=1) for bound in zip(*spans, strict=True))
        is_open = np.stack(opened, axis=1)
        cut = np.hstack([is_open | np.stack(end, axis=1) for end in zip(*proves, strict=True)])
        cuts = np.where(cut, np.hstack([low, np.nextafter(high, np.inf)]), np.inf)
        gaps = _gaps(location) if at_gaps else []
        cuts = np.sort(np.column_stack([np.full(len(cuts), -np.inf), cuts, *gaps]), axis=1)
        cuts[:, 1:][cuts[:, 1:] == cuts[:, :-1]] = np.inf
        cuts.sort(axis=1)
        # Bisection wants a power of two.
        width = 1 << int((cuts < np.inf).sum(axis=1).max() - 1).bit_length()
        starts = np.full((len(cuts), width), np.inf)
        starts[:, : cuts.shape[1]] = cuts[:, :width]

        kept = np.zeros(starts.shape, bool)
        for i in range(low.shape[1]):
            kept |= is_open[:, [i]] & (low[:, [i]] <= starts) & (starts <= high[:, [i]])
        body = Span(location.tails["lower"].cap.low, location.tails["upper"].cap.high)
        return cls(starts, kept & (starts < _ends(starts)), body)

    def within_memory(self, ranks: Ranks, weight: int, room: int, *, linear: bool) -> Self:
        """The same cells, with bins in place of kept rows where those would not fit.

        Args:
            ranks: What is known of the values.
            weight: How many rows each of those stands for.
            room: How many bins there may be. Twice as many rows may be kept.
            linear: As for `Bins.cutting`.
        """
        bounds = self.bounds
        fewer = ranks.below(Span(*[bounds.low.T] * 2)).low
        more = ranks.above(Span(*[bounds.high.T] * 2)).low
        expected = (ranks.rows - fewer - more).T * self.kept * weight
        per_group = expected.sum(axis=1, keepdims=True)
        if per_group.sum() <= 2 * room:
            return self
        crowded = self.kept & (per_group > 2 * room / len(per_group))
        bins = Bins.cutting(bounds, crowded, expected, room, linear=linear)
        return replace(self, kept=self.kept & ~crowded, bins=bins)

    @cached_property
    def bounds(self) -> Span:
        """(groups, cells): each cell's least and greatest value."""
        return Span(self.starts, _ends(self.starts))

    @cached_property
    def open(self) -> np.ndarray:
        """(groups, cells): where rows are kept or put in bins."""
        return self.kept | self.bins.split.reshape(self.kept.shape) if self.bins else self.kept

    @cached_property
    def tails(self) -> dict[str, np.ndarray]:
        """For each side, (groups, cells): the cells beyond the body whose rows are not kept."""
        return {
            "lower": (self.bounds.high < self.body.low[:, None]) & ~self.kept,
            "upper": (self.bounds.low > self.body.high[:, None]) & ~self.kept,
        }

    def find(self, x: np.ndarray, groups: Groups) -> np.ndarray:
        """The cell of each value."""
        width = self.starts.shape[1]
        if groups is None:
            cuts = self.starts[0, 1:, None]
            return np.asarray((cuts[cuts < np.inf, None] <= x).sum(0, np.uint8).astype(np.intp))
        cell, starts = groups.astype(np.intp) * width, self.starts.ravel()
        while width := width // 2:
            cell += (starts[width:].take(cell) <= x) * width
        return np.asarray(cell)


def _gaps(location: Location) -> list[np.ndarray]:
    return [
        np.where((below.high < above.low) & ~(below.known & above.known), cut, np.inf)
        for below, above in location.ends
        for cut in (np.nextafter(below.high, np.inf), above.low)
    ]


def _ends(starts: np.ndarray) -> np.ndarray:
    following = np.hstack([starts[:, 1:], np.full((len(starts), 1), np.inf)])
    return np.asarray(np.nextafter(following, -np.inf))
