"""One pass over a block of columns."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from polars_aepc.streaming.coding import Coding
from polars_aepc.streaming.rows import Rows
from polars_aepc.streaming.search import Request
from polars_aepc.streaming.sources import Map
from polars_aepc.tables import ColumnProfile, unnamed


@dataclass
class Fingerprint:
    """A checksum of a column and its extremes, which do not depend on the order of its rows."""

    checksum: int = 0
    low: float = math.inf
    high: float = -math.inf

    def add(self, values: np.ndarray, salt: np.ndarray | None, *extremes: float) -> None:
        """Count these values too. `salt` ties each to its group."""
        bits = values.view(f"u{values.itemsize}")
        bits = bits if salt is None else bits * salt
        self.merge(Fingerprint(int(bits.sum(dtype=np.uint64)), *extremes))

    def merge(self, other: "Fingerprint") -> None:
        """Count the other's values too."""
        self.checksum = (self.checksum + other.checksum) % 2**64
        self.low, self.high = min(self.low, other.low), max(self.high, other.high)


class Reading:
    """A `Summary` that holds each column's own, and what shows whether the source has changed.

    Args:
        coding: The groups and the target.
        requests: For each column, makers of its summaries: at True by group, at False of all rows.
        shapes: Makers of a `ColumnProfile`, for the columns whose role is still to be found.
    """

    def __init__(
        self,
        coding: Coding,
        requests: Mapping[str, Mapping[bool, Request]],
        shapes: Mapping[str, Callable[[], ColumnProfile]],
    ) -> None:
        self._coding = coding
        self.rows = np.zeros(coding.scope.size, np.int64)
        self.summaries: dict[str, dict[bool, Any]] = {
            name: {grouped: empty() for grouped, empty in request.items()}
            for name, request in requests.items()
        }
        self.shapes = {name: empty() for name, empty in shapes.items()}
        labels = [] if coding.target is None else [coding.target]
        self.fingerprints = {name: Fingerprint() for name in [*requests, *labels]}

    def add(self, batch: pl.DataFrame, in_parallel: Map) -> None:
        """Count these rows too."""
        context = self._coding.context(batch)
        salt = None if context.groups is None else context.groups.astype(np.uint64) * 2 + 1
        self.rows += context.counts
        if self._coding.target is not None and context.labels is not None:
            self.fingerprints[self._coding.target].add(context.labels, salt)

        @np.errstate(all="ignore")
        def add_column(column: pl.Series) -> None:
            name = column.name
            if name in self.shapes:
                self.shapes[name].add(unnamed(column))
            x = column.cast(pl.Float64).rechunk().to_numpy()
            rows = Rows.finite(x, context)
            self.fingerprints[name].add(x, salt, *rows.extremes)
            for grouped, summary in self.summaries[name].items():
                summary.add(rows if grouped else rows.pooled)

        list(in_parallel(add_column, [batch[name] for name in self.summaries]))

    def merge(self, other: Self) -> None:
        """Count the other's rows too."""
        self.rows += other.rows
        for name, summaries in self.summaries.items():
            for grouped, summary in summaries.items():
                summary.merge(other.summaries[name][grouped])
        for name, shape in self.shapes.items():
            shape.merge(other.shapes[name])
        for name, fingerprint in self.fingerprints.items():
            fingerprint.merge(other.fingerprints[name])
