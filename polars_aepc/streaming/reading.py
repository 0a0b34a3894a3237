"""One pass over a block of columns, with all their rows together."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Self

import polars as pl

from polars_aepc.streaming.coding import BatchArrays, Coding
from polars_aepc.streaming.fingerprints import Fingerprints
from polars_aepc.streaming.search import Request, add_arrays
from polars_aepc.streaming.threads import Map
from polars_aepc.tables import ColumnProfile


class Reading:
    """A `Summary` that holds each column's own.

    Args:
        coding: The target.
        requests: Makers of each column's summary.
        profiles: Makers of a `ColumnProfile`, for the columns whose role is still to be found.
        rows_to_hold: While it has no more rows than this, it holds them and makes no summaries.
    """

    def __init__(
        self,
        coding: Coding,
        requests: Mapping[str, Request],
        profiles: Mapping[str, Callable[[], ColumnProfile]],
        rows_to_hold: int,
    ) -> None:
        self._coding, self._requests, self._rows_to_hold = coding, requests, rows_to_hold
        self._held: list[BatchArrays] = []
        self.rows, self.fingerprints = 0, Fingerprints()
        self.summaries: dict[str, Any] = {}
        self.profiles = {name: empty() for name, empty in profiles.items()}

    def add(self, batch: pl.DataFrame, in_parallel: Map) -> None:
        """Count these rows too."""
        self.rows += batch.height
        for name, profile in self.profiles.items():
            profile.add(batch[name])
        names = list(self._requests)
        self._held.append(self._coding.arrays(batch, names))
        self.fingerprints.add(self._held[-1], names, self._coding.target)
        while self._held and self.rows > self._rows_to_hold:
            self.summaries = self.summaries or {n: new() for n, new in self._requests.items()}
            add_arrays(self.summaries.values(), self._held.pop(0), in_parallel)

    def merge(self, other: Self) -> None:
        """Count the other's rows too. Neither may hold any."""
        self.rows += other.rows
        self.fingerprints.merge(other.fingerprints)
        for name, summary in other.summaries.items():
            if self.summaries.setdefault(name, summary) is not summary:
                self.summaries[name].merge(summary)
        for name, profile in self.profiles.items():
            profile.merge(other.profiles[name])

    def held(self, names: Iterable[str]) -> list[BatchArrays]:
        """All the rows of these columns, if they were few enough to hold."""
        place = {name: index for index, name in enumerate(self._requests)}
        kept = [place[name] for name in names]
        return [
            BatchArrays([arrays.columns[i] for i in kept], arrays.labels) for arrays in self._held
        ]
