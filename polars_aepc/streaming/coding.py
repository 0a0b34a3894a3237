"""Groups and classes as numbers, which every pass and every worker share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from polars_aepc.model import Keys, key_column
from polars_aepc.streaming.budget import check_limits
from polars_aepc.streaming.rows import Context, Scope
from polars_aepc.streaming.sources import Map
from polars_aepc.tables import SourceChangedError, by_name


class Distinct:
    """A `Summary` of the groups and classes that occur. It stops at once past the limits."""

    def __init__(self, schema: pl.Schema, by: Sequence[str], class_column: str | None) -> None:
        self.rows = 0
        self._columns = {"groups": by, "classes": [] if class_column is None else [class_column]}
        self._found = self._distinct(schema.to_frame())

    def add(self, batch: pl.DataFrame, in_parallel: Map) -> None:
        """Count these rows too."""
        self.rows += batch.height
        self._extend(self._distinct(batch))

    def merge(self, other: Self) -> None:
        """Count the other's rows too."""
        self.rows += other.rows
        self._extend(other._found)

    def keys(self, kind: str) -> Keys | None:
        """The `"groups"` or the `"classes"` in order, if they were asked for."""
        if kind not in self._found:
            return None
        return Keys(self._found[kind].sort(map(by_name, self._columns[kind]), nulls_last=True))

    def _distinct(self, batch: pl.DataFrame) -> dict[str, pl.DataFrame]:
        found = {
            kind: batch.select(key_column(name, batch.schema[name]) for name in names).unique()
            for kind, names in self._columns.items()
            if names
        }
        return {kind: f.drop_nulls() if kind == "classes" else f for kind, f in found.items()}

    def _extend(self, found: dict[str, pl.DataFrame]) -> None:
        self._found = {k: pl.concat([f, found[k]]).unique() for k, f in self._found.items()}
        check_limits(*(len(self._found.get(kind, ())) for kind in self._columns))


@dataclass(frozen=True)
class Coding:
    """Turns a batch's keys and target into a `Context`."""

    target: str | None
    groups: Keys | None = None
    classes: Keys | None = None

    @property
    def columns(self) -> list[str]:
        """The columns that it reads."""
        by = [] if self.groups is None else self.groups.names
        return list(dict.fromkeys([*by, *([] if self.target is None else [self.target])]))

    @property
    def scope(self) -> Scope:
        """How it divides and labels rows."""
        n_groups, n_classes = (None if k is None else len(k) for k in (self.groups, self.classes))
        return Scope(n_groups, self.target is not None, n_classes)

    def context(self, batch: pl.DataFrame) -> Context:
        """The group and label of each row."""
        groups = None if self.groups is None else _numbers(self.groups, batch, nulls=0)
        labels = None
        if self.target is not None and self.classes is not None:
            labels = _numbers(self.classes, batch, nulls=batch[self.target].null_count())
        elif self.target is not None:
            labels = batch[self.target].cast(pl.Float64).to_numpy()
            if (infinite := np.isinf(labels)).any():
                labels = np.where(infinite, np.nan, labels)
        return Context(self.scope, batch.height, groups, labels)


def _numbers(keys: Keys, batch: pl.DataFrame, nulls: int) -> np.ndarray:
    numbers = keys.numbers(batch)
    if numbers.null_count() != nulls:
        raise SourceChangedError.of(f"new values in {', '.join(map(repr, keys.names))}")
    return numbers.fill_null(-1).to_numpy()
