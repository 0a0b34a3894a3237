"""Reading a table a piece at a time, and keeping a sample of it."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from polars_aepc.inputs import TableLike, as_frame

_CELLS_IN_A_PIECE = 2_000_000
_CELLS_IN_A_SAMPLE = 16_000_000
_LEAST_SAMPLE = 10_000


def pieces(table: TableLike, names: Sequence[str] | None = None) -> Iterator[pl.DataFrame]:
    """A LazyFrame's rows in order, a few million cells at a time; any other table whole.

    There is always a piece, which may have no rows. A matrix's columns are `names`.
    """
    if not isinstance(table, pl.LazyFrame):
        yield as_frame(table, names)
        return
    schema = table.collect_schema()
    size = max(_CELLS_IN_A_PIECE // max(len(schema), 1), 1000)
    batches = iter(table.collect_batches(chunk_size=size, engine="streaming"))
    yield next(batches, pl.DataFrame(schema=schema))
    yield from batches


class Sample:
    """A uniform sample of the rows that are added, in their order. It has them all while they fit.

    The same rows always give the same sample.

    Args:
        table: Where the rows come from. Only a LazyFrame's can be too many.

    Attributes:
        n_rows: How many rows were added.
    """

    def __init__(self, table: TableLike) -> None:
        self.n_rows = 0
        self._most = math.inf
        if isinstance(table, pl.LazyFrame):
            width = max(len(table.collect_schema()), 1)
            self._most = max(_CELLS_IN_A_SAMPLE // width, _LEAST_SAMPLE)
        self._rng = np.random.default_rng(0)
        # Each row draws a lot, and those with the lowest are kept.
        self._kept: list[tuple[np.ndarray, Sequence[pl.DataFrame]]] = []
        self._cutoff = 1.0

    @classmethod
    def of(cls, table: TableLike, names: Sequence[str] | None = None) -> "Sample":
        """The sample of a whole table."""
        sample = cls(table)
        for piece in pieces(table, names):
            sample.add(piece)
        return sample

    @property
    def is_whole(self) -> bool:
        """Whether it has every row."""
        return self.n_rows <= self._most

    def add(self, *frames: pl.DataFrame) -> None:
        """Offer more rows, whose columns are spread over these frames."""
        height = frames[0].height
        self.n_rows += height
        self._kept.append(self._thinned(self._rng.random(height), frames))
        self._shrink(slack=1.25)

    def frames(self) -> list[pl.DataFrame]:
        """The rows that were kept, in as many frames as they came in."""
        self._shrink(slack=1)
        return [pl.concat(parts) for parts in zip(*(kept[1] for kept in self._kept), strict=True)]

    def _shrink(self, slack: float) -> None:
        if sum(len(lots) for lots, _ in self._kept) > slack * self._most:
            lots, most = np.concatenate([lots for lots, _ in self._kept]), int(self._most)
            self._cutoff = np.partition(lots, most)[most]
            for index, kept in enumerate(self._kept):
                self._kept[index] = self._thinned(*kept)

    def _thinned(
        self, lots: np.ndarray, frames: Sequence[pl.DataFrame]
    ) -> tuple[np.ndarray, Sequence[pl.DataFrame]]:
        keep = lots < self._cutoff
        return (lots, frames) if keep.all() else (lots[keep], [f.filter(keep) for f in frames])
