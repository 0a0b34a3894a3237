"""Running passes over a source, and making sure that each sees the same rows."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np

from polars_aepc.display import Update
from polars_aepc.method import holds_classes
from polars_aepc.streaming.budget import Budget
from polars_aepc.streaming.coding import Coding, Distinct
from polars_aepc.streaming.reading import Fingerprint, Reading
from polars_aepc.streaming.search import Request
from polars_aepc.streaming.sources import S, Source
from polars_aepc.tables import ColumnProfile, InputError, SourceChangedError


class Passes:
    """Reads a source as often as asked, starting with its groups and classes if it has any.

    Attributes:
        coding: The groups and the target.
        rows: The source's rows, once known.
        group_rows: The same for each group, after the first `read`.
    """

    def __init__(
        self, source: Source, target: str | None, by: Sequence[str], budget: Budget, show: Update
    ) -> None:
        self._source, self._budget, self._show = source, budget, show
        self._passes = 0
        self._fingerprints: dict[str, Fingerprint] = {}
        self.rows = source.rows
        self.group_rows: np.ndarray | None = None
        self.coding = Coding(target)
        classes = target is not None and holds_classes(target, source.schema[target])
        if by or classes:
            empty = partial(Distinct, source.schema, by, target if classes else None)
            columns = list(dict.fromkeys([*by, *(self.coding.columns if classes else [])]))
            distinct = self._run(columns, empty, "keys")
            self._check_rows(distinct.rows)
            self.coding = Coding(target, distinct.keys("groups"), distinct.keys("classes"))

    def read(
        self, requests: Mapping[str, Mapping[bool, Request]], shapes: Sequence[str], remark: str
    ) -> Reading:
        """One pass, which fills the `requests` and finds the `shapes` of some of their columns."""
        makers = {name: partial(ColumnProfile, name, self._source.schema[name]) for name in shapes}
        empty = partial(Reading, self.coding, requests, makers)
        reading = self._run([*requests, *self.coding.columns], empty, remark)
        self._check_rows(int(reading.rows.sum()))
        if self.group_rows is not None and (self.group_rows != reading.rows).any():
            raise SourceChangedError.of("rows in other groups")
        self.group_rows = reading.rows
        for name, fingerprint in reading.fingerprints.items():
            if self._fingerprints.setdefault(name, fingerprint) != fingerprint:
                raise SourceChangedError.of(f"other values in {name!r}")
        return reading

    def _run(self, columns: Sequence[str], empty: Callable[[], S], remark: str) -> S:
        self._passes += 1
        done = 0

        def advance(rows: int) -> None:
            nonlocal done
            done += rows
            self._show(f"Fitting, pass {self._passes}", done, self.rows, f"{done:,} rows, {remark}")

        # With no column at all, Polars would give no row either.
        columns = columns or self._source.schema.names()[:1]
        batching = self._budget.batching(len(columns), self.coding.scope.size)
        return self._source.summarise(columns, empty, batching, advance)

    def _check_rows(self, rows: int) -> None:
        if self.rows is not None and rows != self.rows:
            raise SourceChangedError.of(f"{rows:,} rows, not {self.rows:,}")
        if not rows:
            raise InputError("There is nothing to fit: the table has no rows.")
        self.rows = rows
