"""Reading a table in pieces, and keeping a uniform random sample of its rows."""

import math
from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np
import polars as pl

from polars_aepc.tables.inputs import TableLike, as_frame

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


class ReservoirSample:
    """A uniform sample of the rows that are added, in their order. It has them all while they fit.

    Each row draws a random priority, and the rows with the lowest are kept. The same rows always
    give the same sample.

    Args:
        table: Where the rows come from. A table that is already in memory is kept whole.
        most_rows: The limit for a LazyFrame, by default as many rows as make 16 million cells.

    Attributes:
        n_rows: How many rows were added.
    """

    def __init__(self, table: TableLike, most_rows: int | None = None) -> None:
        self.n_rows, self._most = 0, math.inf
        if isinstance(table, pl.LazyFrame):
            width = max(len(table.collect_schema()), 1)
            self._most = most_rows or max(_CELLS_IN_A_SAMPLE // width, _LEAST_SAMPLE)
        self._rng, self._cutoff = np.random.default_rng(0), 1.0
        self._kept: list[tuple[np.ndarray, Sequence[pl.DataFrame]]] = []

    @classmethod
    def of(
        cls, table: TableLike, names: Sequence[str] | None = None, most_rows: int | None = None
    ) -> Self:
        """The sample of a whole table. A matrix's columns are `names`."""
        sample = cls(table, most_rows)
        for piece in pieces(table, names):
            sample.add(piece)
        return sample

    def add(self, *frames: pl.DataFrame) -> None:
        """Offer more rows, whose columns may be spread over several frames."""
        self.n_rows += frames[0].height
        self._kept.append(self._below_cutoff(self._rng.random(frames[0].height), frames))
        self._shrink(slack=1.25)

    def frames(self) -> list[pl.DataFrame]:
        """The rows that were kept, in as many frames as they came in."""
        self._shrink(slack=1)
        return [pl.concat(parts) for parts in zip(*(kept[1] for kept in self._kept), strict=True)]

    def _shrink(self, slack: float) -> None:
        if sum(len(priorities) for priorities, _ in self._kept) > slack * self._most:
            priorities, most = np.concatenate([own for own, _ in self._kept]), int(self._most)
            self._cutoff = np.partition(priorities, most)[most]
            for index, kept in enumerate(self._kept):
                self._kept[index] = self._below_cutoff(*kept)

    def _below_cutoff(
        self, priorities: np.ndarray, frames: Sequence[pl.DataFrame]
    ) -> tuple[np.ndarray, Sequence[pl.DataFrame]]:
        keep = priorities < self._cutoff
        return priorities[keep], frames if keep.all() else [frame.filter(keep) for frame in frames]
