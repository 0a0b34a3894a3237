"""Running passes over a source, and making sure that each sees the same rows."""

import math
from collections.abc import Mapping, Sequence
from functools import partial

from polars_aepc.display import Update
from polars_aepc.method import Settings, holds_classes
from polars_aepc.streaming.budget import Budget
from polars_aepc.streaming.coding import Census, Coding
from polars_aepc.streaming.fingerprints import Fingerprints
from polars_aepc.streaming.groups import GroupFit, divide
from polars_aepc.streaming.positions import Statistics
from polars_aepc.streaming.reading import Reading
from polars_aepc.streaming.search import Request
from polars_aepc.streaming.sorting import joined
from polars_aepc.streaming.sources import Pass, Source
from polars_aepc.tables import ColumnProfile, InputError, SourceChangedError


class Passes:
    """Reads a source as often as asked, starting with its groups and classes if it has any.

    Attributes:
        coding: The groups and the target.
        rows: The source's rows, once known.
        remark: What the progress bar says of the work in hand.
    """

    def __init__(
        self, source: Source, target: str | None, by: Sequence[str], budget: Budget, show: Update
    ) -> None:
        self._source, self._budget, self._show = source, budget, show
        self._n_passes, self._fingerprints = 0, Fingerprints()
        self.rows, self.coding, self.remark = source.rows, Coding(target), "keys"
        classes = target is not None and holds_classes(target, source.schema[target])
        if by or classes:
            empty = partial(Census, source.schema, by, target if classes else None)
            columns = [*by, *(self.coding.columns if classes else [])]
            census = source.summarise(self._new_pass(columns), empty)
            self._check_rows(census.rows)
            self.coding = census.coding(target)

    def read(
        self, requests: Mapping[str, Request], *, finds_roles: bool = False, may_hold: bool = False
    ) -> Reading:
        """One pass over all rows together, which fills the `requests` or holds a short table."""
        schema, coding = self._source.schema, self.coding.without_groups()
        profiles = {n: partial(ColumnProfile, n, schema[n]) for n in requests if finds_roles}
        most = self._budget.rows_to_hold(len(requests))
        holds = may_hold and self._source.is_local and (self.rows or 0) <= most
        empty = partial(Reading, coding, requests, profiles, most * holds)
        reading = self._source.summarise(self._new_pass([*requests, *coding.columns]), empty)
        self._check_rows(reading.rows)
        self._fingerprints.compare(reading.fingerprints)
        return reading

    def fit_groups(self, names: Sequence[str], settings: Settings) -> Statistics:
        """Each group's statistics: in one pass here, or in one for each task on a cluster."""
        source, budget, sizes = self._source, self._budget, self.coding.sizes
        assert sizes is not None
        n_values = sizes.sum() * len(names)
        in_memory = source.is_in_memory or n_values <= budget.sorted_values
        fit = GroupFit(names, self.coding, sizes, settings, budget, in_memory)
        n_tasks = 1 if source.is_local else math.ceil(n_values / budget.task_values)
        jobs = [partial(fit.run, own) for own in divide(sizes, range(len(sizes)), n_tasks)]
        results = source.run(self._new_pass([*names, *self.coding.columns]), jobs)
        for _, fingerprints in results:
            self._fingerprints.compare(fingerprints)
        return joined((statistics for statistics, _ in results), axis=1)

    def _new_pass(self, columns: Sequence[str]) -> Pass:
        self._n_passes += 1
        title, done = f"Fitting, pass {self._n_passes}", 0

        def advance(rows: int) -> None:
            nonlocal done
            done += rows
            self._show(title, done, self.rows, f"{done:,} rows, {self.remark}")

        # With no column at all, Polars would give no row either.
        columns = list(dict.fromkeys(columns)) or self._source.schema.names()[:1]
        return Pass(columns, self._budget.batch_rows, advance)

    def _check_rows(self, rows: int) -> None:
        if self.rows is not None and rows != self.rows:
            raise SourceChangedError.of(f"{rows:,} rows, not {self.rows:,}")
        if not rows:
            raise InputError("There is nothing to fit: the table has no rows.")
        self.rows = rows
