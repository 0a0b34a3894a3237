"""The statistics of many groups: the rows are cut into parts by group, and each part is sorted."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from polars_aepc.method import Settings
from polars_aepc.streaming.budget import Budget
from polars_aepc.streaming.coding import BatchArrays, Coding
from polars_aepc.streaming.fingerprints import Fingerprints
from polars_aepc.streaming.positions import Statistics
from polars_aepc.streaming.search import Request, Search, Summary, add_arrays, finish
from polars_aepc.streaming.sorting import by_sorting, joined
from polars_aepc.streaming.spill import open_spill, stable_order
from polars_aepc.streaming.threads import Map, read_ahead, threads
from polars_aepc.tables import SourceChangedError

# With more, each batch would be written in pieces too small to be quick.
_MOST_PARTS = 256
_MOST_PARTS_AT_ONCE = 4
_ROWS_TO_TRANSPOSE = 2048


def divide(sizes: np.ndarray, groups: range, n_parts: int) -> list[range]:
    """Runs of these groups with about equally many rows. Several groups make several runs."""
    own = sizes[groups.start : groups.stop]
    middles = (own.cumsum() - own / 2) / own.sum()
    starts = groups.start + np.unique((middles * n_parts).astype(int), return_index=True)[1]
    return list(map(range, starts, [*starts[1:], groups.stop]))


@dataclass(frozen=True)
class GroupFit:
    """Fits some columns in each group. It handles rows as matrices: columns, label, group.

    Attributes:
        in_memory: Whether the rows are in memory already, and so may be set aside there.
    """

    names: Sequence[str]
    coding: Coding
    sizes: np.ndarray
    settings: Settings
    budget: Budget
    in_memory: bool

    def run(
        self, groups: range, batches: Iterable[pl.DataFrame]
    ) -> tuple[Statistics, Fingerprints]:
        """The statistics of these groups, as (columns, groups), and all rows' fingerprints."""
        fingerprints = Fingerprints()
        with threads(most=_MOST_PARTS_AT_ONCE) as in_parallel:
            matrices = read_ahead(self._matrices(batches, fingerprints))
            return self._in_parts(groups, matrices, in_parallel), fingerprints

    def _matrices(
        self, batches: Iterable[pl.DataFrame], fingerprints: Fingerprints
    ) -> Iterator[np.ndarray]:
        counts = np.zeros_like(self.sizes)
        for batch in batches:
            columns, labels, groups = arrays = self.coding.arrays(batch, self.names)
            assert groups is not None
            fingerprints.add(arrays, self.names, self.coding.target)
            counts += np.bincount(groups, minlength=len(counts))
            if (counts > self.sizes).any():
                break
            # Polars makes rows of columns faster than NumPy does.
            every = [*columns, labels.values if labels else groups, groups]
            frame = pl.DataFrame([pl.Series(str(i), array) for i, array in enumerate(every)])
            yield frame.to_numpy(order="c")
        if (counts != self.sizes).any():
            raise SourceChangedError.of("other numbers of rows in the groups")

    def _in_parts(
        self, groups: range, matrices: Iterable[np.ndarray], in_parallel: Map
    ) -> Statistics:
        n_parts = math.ceil(self._n_values(groups) / self.budget.sorted_values)
        parts = divide(self.sizes, groups, min(max(n_parts, 1), _MOST_PARTS))
        part_of = np.full(len(self.sizes), len(parts))
        part_of[groups] = np.arange(len(parts)).repeat(list(map(len, parts)))
        sizes = np.array([self.sizes[part].sum() for part in parts])
        with open_spill(sizes, len(self.names) + 2, in_memory=self.in_memory) as spill:
            for rows in matrices:
                spill.write(rows, part_of.take(rows[:, -1].astype(np.intp)))
            readers = (partial(spill.read, index) for index in range(len(parts)))
            return joined(in_parallel(self._of_part, zip(parts, readers, strict=True)), axis=1)

    @np.errstate(all="ignore")
    def _of_part(self, part: tuple[range, Callable[[int], Iterator[np.ndarray]]]) -> Statistics:
        groups, read = part
        if self._n_values(groups) <= 2 * self.budget.sorted_values:
            (rows,) = read(self._n_values(groups))
            arrays = self._arrays(rows, stable_order(rows[:, -1] - groups.start, len(groups)))
            del rows
            return by_sorting([arrays], self.sizes[groups], self.settings, map)
        if len(groups) > 1:
            return self._in_parts(groups, read(self.budget.batch_rows), map)

        def one_pass(requests: dict[int, Request]) -> dict[int, Summary]:
            summaries = {index: request() for index, request in requests.items()}
            for rows in read(self.budget.batch_rows):
                arrays = self._arrays(rows, np.arange(len(rows)))
                columns = [arrays.columns[index] for index in summaries]
                add_arrays(summaries.values(), arrays._replace(columns=columns), map)
            return summaries

        room, no_labels = self.budget.room(len(self.names)), self.coding.labels(np.empty(0))
        new = partial(Search, self.settings, room, no_labels, sees_all=True)
        return finish({index: new() for index in range(len(self.names))}, one_pass)

    def _arrays(self, rows: np.ndarray, order: np.ndarray) -> BatchArrays:
        """The rows in this order. They are turned into columns in pieces that fit in the cache."""
        columns = np.empty(rows.shape[::-1])
        for start in range(0, len(rows), _ROWS_TO_TRANSPOSE):
            piece = slice(start, start + _ROWS_TO_TRANSPOSE)
            columns[:, piece] = rows.take(order[piece], axis=0).T
        return BatchArrays(list(columns[:-2]), self.coding.labels(columns[-2]))

    def _n_values(self, groups: range) -> int:
        return int(self.sizes[groups].sum()) * (len(self.names) + 2)
