"""Rows set aside in the order of their parts, so that each part can be read alone."""

import io
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO

import numpy as np

from polars_aepc.tables import InputError


def stable_order(numbers: np.ndarray, count: int) -> np.ndarray:
    """The positions that sort numbers up to `count`. NumPy sorts short integers in linear time."""
    return numbers.astype(np.min_scalar_type(count)).argsort(kind="stable")


class Spill:
    """A Float64 matrix in a file, in which each part has a stretch of rows of a known length."""

    def __init__(self, file: IO[bytes], sizes: np.ndarray, width: int) -> None:
        self._file, self._sizes, self._width = file, sizes, width
        self._starts = sizes.cumsum() - sizes
        self._ends, self._lock = self._starts.copy(), threading.Lock()

    def write(self, rows: np.ndarray, parts: np.ndarray) -> None:
        """Add each row to its part, or to none if that is the number after the last."""
        n_parts = len(self._sizes)
        counts = np.bincount(parts, minlength=n_parts)[:n_parts]
        ordered = rows.take(stable_order(parts, n_parts)[: counts.sum()], axis=0)
        try:
            for end, piece in zip(self._ends, np.split(ordered, counts.cumsum()), strict=False):
                self._file.seek(end * self._width * 8)
                self._file.write(piece.data)
            self._file.flush()
        except OSError as error:
            raise InputError(
                f"A fit in groups sets its rows aside in {tempfile.gettempdir()}, and could not "
                f"({error.strerror}). It needs {self._sizes.sum() * self._width * 8 / 1e9:.2g} GB "
                "there. Make room, or name another folder in TMPDIR."
            ) from error
        self._ends += counts

    def read(self, part: int, batch_rows: int) -> Iterator[np.ndarray]:
        """A part's rows, in the order in which they came."""
        for start in range(self._starts[part], self._ends[part], batch_rows):
            rows = np.empty((min(batch_rows, self._ends[part] - start), self._width))
            with self._lock:
                self._file.seek(start * self._width * 8)
                self._file.readinto(rows.data)  # type: ignore[attr-defined]
            yield rows


@contextmanager
def open_spill(sizes: np.ndarray, width: int, *, in_memory: bool) -> Iterator[Spill]:
    """A file that has no name, so that no one else can read it and it cannot be left behind."""
    file = io.BytesIO() if in_memory else tempfile.TemporaryFile()  # noqa: SIM115
    try:
        yield Spill(file, sizes, width)
    finally:
        # On a full disk, closing tries the failed write again, and would hide its error.
        with suppress(OSError):
            file.close()
