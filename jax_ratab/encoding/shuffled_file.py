"""Shuffling more rows than memory holds, through a temporary file."""

import math
import tempfile
import weakref
from collections.abc import Iterator, Sequence
from typing import Any, Generic, TypeVar

import jax
import numpy as np

from jax_ratab.training import concat_rows, count_rows, rebatch, take_rows

R = TypeVar("R")

_BYTES_SHUFFLED_AT_ONCE = 16_000_000


class ShuffledFile(Generic[R]):
    """Rows in an unnamed temporary file, which is deleted with this object or its process.

    Each piece is shuffled as it is written. A pass goes in rounds, each of which takes the same
    share of every piece and shuffles those. So every round is a fair sample of the whole, however
    the pieces were sorted. Each pass has a new order.
    """

    def __init__(self, seed: int) -> None:
        self._rng = np.random.default_rng(seed)
        self._ends = [0]
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    @property
    def n_rows(self) -> int:
        """How many rows it has."""
        return self._ends[-1]

    def add(self, piece: R) -> None:
        """Write more rows: a pytree of arrays, with the columns of those before."""
        arrays, self._structure = jax.tree.flatten(piece)
        self._record = np.dtype([("", array.dtype, array.shape[1:]) for array in arrays])
        self._names = self._record.names or ()
        records = np.empty(len(arrays[0]), self._record)
        for name, array in zip(self._names, arrays, strict=True):
            records[name] = array
        self._file.seek(self.n_rows * self._record.itemsize)
        self._file.write(self._shuffled(records.view(np.uint8)).data)
        self._ends.append(self.n_rows + len(records))

    def __iter__(self) -> Iterator[R]:
        n_bytes = self.n_rows and self.n_rows * self._record.itemsize
        n_rounds = math.ceil(n_bytes / _BYTES_SHUFFLED_AT_ONCE)
        starts, lengths = np.array(self._ends[:-1]), np.diff(self._ends)
        # Each piece starts at a random share, so that every pass combines other shares.
        offsets = self._rng.integers(max(n_rounds, 1), size=len(lengths))
        for number in range(n_rounds):
            share = (offsets + number) % n_rounds
            first, last = (starts + lengths * edge // n_rounds for edge in (share, share + 1))
            records = self._shuffled(self._read(first, last)).view(self._record)[:, 0]
            rows: R = jax.tree.unflatten(self._structure, [records[name] for name in self._names])
            yield rows

    def _read(self, first: Sequence[Any], last: Sequence[Any]) -> np.ndarray:
        content, size = bytearray(), self._record.itemsize
        for start, end in zip(first, last, strict=True):
            self._file.seek(start * size)
            content += self._file.read((end - start) * size)
        return np.frombuffer(content, np.uint8)

    def _shuffled(self, content: np.ndarray) -> np.ndarray:
        rows = content.reshape(-1, self._record.itemsize)
        return rows.take(self._rng.permutation(len(rows)), axis=0)


class ShuffledBatches(Generic[R]):
    """A `ShuffledFile`'s rows in batches of one size. Each pass has every row, in a new order.

    The last batch is filled up with rows from the first.
    """

    def __init__(self, file: ShuffledFile[R], size: int) -> None:
        self._file, self._size = file, size

    def __len__(self) -> int:
        return math.ceil(self._file.n_rows / self._size)

    def __iter__(self) -> Iterator[R]:
        first = None
        for batch in rebatch(self._file, self._size):
            first = batch if first is None else first
            if short := self._size - count_rows(batch):
                batch = concat_rows([batch, take_rows(first, np.arange(short) % count_rows(first))])
            yield batch
