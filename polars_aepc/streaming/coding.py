"""Groups and classes as numbers, which every pass and every worker share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from polars_aepc.model import Keys, key_column
from polars_aepc.streaming.budget import check_limits
from polars_aepc.streaming.labels import Groups, Labels
from polars_aepc.streaming.threads import Map
from polars_aepc.tables import SourceChangedError, as_floats, by_name, unused_name

# Each batch's distinct keys wait to be combined, until there are this many.
_KEYS_TO_COMBINE = 1 << 20


class BatchArrays(NamedTuple):
    """Some rows as arrays: each column as Float64, in which null is NaN, and their labels."""

    columns: Sequence[np.ndarray]
    labels: Labels | None
    groups: Groups = None


class KeyCounts:
    """The distinct rows of some columns, and how often each occurs."""

    def __init__(self, schema: pl.Schema, names: Sequence[str]) -> None:
        self._keys = [key_column(name, schema[name]) for name in names]
        self._names, self._count = list(map(by_name, names)), unused_name("count", names)
        self._parts: list[pl.DataFrame] = []
        self.add(schema.to_frame())

    def __len__(self) -> int:
        """There are at least this many."""
        return max(part.height for part in self._parts)

    def add(self, batch: pl.DataFrame) -> None:
        """Count these rows too."""
        self._extend([batch.group_by(self._keys).agg(pl.len().cast(pl.Int64).alias(self._count))])

    def merge(self, other: Self) -> None:
        """Count the other's rows too."""
        self._extend(other._parts)

    def result(self) -> tuple[pl.DataFrame, np.ndarray]:
        """The keys in order, and their counts."""
        found = self._combined().sort(self._names, nulls_last=True)
        return found.select(self._names), found[self._count].to_numpy()

    def _extend(self, parts: list[pl.DataFrame]) -> None:
        self._parts += parts
        if sum(part.height + 1000 for part in self._parts) > _KEYS_TO_COMBINE:
            self._parts = [self._combined()]

    def _combined(self) -> pl.DataFrame:
        return pl.concat(self._parts).group_by(self._names).agg(by_name(self._count).sum())


class Census:
    """A `Summary` of the groups and the classes that occur. It stops soon past their limits."""

    def __init__(self, schema: pl.Schema, by: Sequence[str], class_column: str | None) -> None:
        self.rows = 0
        columns = {"groups": by, "classes": [] if class_column is None else [class_column]}
        self._counts = {kind: KeyCounts(schema, names) for kind, names in columns.items() if names}

    def add(self, batch: pl.DataFrame, in_parallel: Map) -> None:
        """Count these rows too."""
        self.rows += batch.height
        for counts in self._counts.values():
            counts.add(batch)
        self._check_limits()

    def merge(self, other: Self) -> None:
        """Count the other's rows too."""
        self.rows += other.rows
        for kind, counts in self._counts.items():
            counts.merge(other._counts[kind])
        self._check_limits()

    def coding(self, target: str | None) -> "Coding":
        """Numbers for what it found."""
        groups = sizes = classes = None
        if "groups" in self._counts:
            keys, sizes = self._counts["groups"].result()
            groups = Keys(keys)
        if "classes" in self._counts:
            classes = Keys(self._counts["classes"].result()[0].drop_nulls())
        check_limits(len(groups or ()), len(classes or ()))
        return Coding(target, classes, groups, sizes)

    def _check_limits(self) -> None:
        # One of the classes may be null, which is none.
        n_groups, n_classes = (len(self._counts.get(kind, ())) for kind in ("groups", "classes"))
        check_limits(n_groups, n_classes - 1)


@dataclass(frozen=True)
class Coding:
    """Turns a batch into `BatchArrays`.

    Attributes:
        sizes: Each group's number of rows.
    """

    target: str | None
    classes: Keys | None = None
    groups: Keys | None = None
    sizes: np.ndarray | None = None

    @property
    def columns(self) -> list[str]:
        """The keys and the target, which it reads."""
        by = [] if self.groups is None else self.groups.names
        return list(dict.fromkeys([*by, *([] if self.target is None else [self.target])]))

    def without_groups(self) -> "Coding":
        """The same for all rows together."""
        return Coding(self.target, self.classes)

    def labels(self, values: np.ndarray) -> Labels | None:
        """Labels with these values or class numbers, if there is a target."""
        if self.classes is None:
            return None if self.target is None else Labels(values, None)
        return Labels(values.astype(np.intp, copy=False), len(self.classes))

    def arrays(self, batch: pl.DataFrame, names: Sequence[str]) -> BatchArrays:
        """These columns of a batch."""
        groups = None if self.groups is None else _numbers(self.groups, batch, nulls=0)
        values = np.empty(0)
        if self.target is not None and self.classes is not None:
            values = _numbers(self.classes, batch, nulls=batch[self.target].null_count())
        elif self.target is not None:
            values = as_floats(batch[self.target])
        return BatchArrays([as_floats(batch[name]) for name in names], self.labels(values), groups)


def _numbers(keys: Keys, batch: pl.DataFrame, nulls: int) -> np.ndarray:
    numbers = keys.numbers(batch)
    if numbers.null_count() != nulls:
        raise SourceChangedError.of(f"new values in {', '.join(map(repr, keys.names))}")
    return numbers.fill_null(-1).to_numpy()
