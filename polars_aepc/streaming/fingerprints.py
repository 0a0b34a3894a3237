"""Noticing that two passes over a source saw different values."""

import math
from collections.abc import Sequence
from typing import Self

import numpy as np

from polars_aepc.streaming.coding import BatchArrays
from polars_aepc.tables import SourceChangedError


class Fingerprints:
    """For each column, a checksum and the greatest value. Neither depends on the rows' order.

    The checksum is the sum of the bits, which doubling 4,096 floats would leave as it was.
    """

    def __init__(self) -> None:
        self._found: dict[str, tuple[int, float]] = {}

    def add(self, arrays: BatchArrays, names: Sequence[str], target: str | None) -> None:
        """Count these rows too."""
        columns = dict(zip(names, arrays.columns, strict=True))
        if target is not None and arrays.labels:
            columns[target] = arrays.labels.values.astype(np.float64, copy=False)
        for name, x in columns.items():
            self._extend(name, int(x.view(np.uint64).sum()), float(np.fmax.reduce(x)))

    def merge(self, other: Self) -> None:
        """Count the other's rows too."""
        for name, own in other._found.items():
            self._extend(name, *own)

    def compare(self, later: Self) -> None:
        """Raise a `SourceChangedError` if a later pass's differ, and learn its other columns."""
        for name, own in later._found.items():
            if self._found.setdefault(name, own) != own:
                raise SourceChangedError.of(f"other values in {name!r}")

    def _extend(self, name: str, checksum: int, greatest: float) -> None:
        total, so_far = self._found.get(name, (0, -math.inf))
        # `max` keeps its first argument if the second is NaN.
        self._found[name] = (total + checksum) % 2**64, max(so_far, greatest)
