"""Reading a table together with its target, its weights, and its groups or times."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from jax_ratab.estimators.targets import Target
from jax_ratab.tables.dates import local_times
from jax_ratab.tables.missing import nan_as_null
from jax_ratab.tables.pieces import pieces
from jax_ratab.tables.target_column import TargetLike
from polars_aepc import ColumnError, InputError
from polars_aepc.columns import by_name, is_text, quoted, require
from polars_aepc.inputs import TableLike, as_frame, as_target, keep_categories
from polars_aepc.progress import progress_bar


class Rows(NamedTuple):
    """Rows in memory.

    Attributes:
        features: Their columns, without those that have another role.
        labels: A column for each target, with null where there is no label.
        roles: `weight`, which is 0 for an unlabelled row; and perhaps `key`, a number that stands
            for the row's group or time.
    """

    features: pl.DataFrame
    labels: pl.DataFrame
    roles: pl.DataFrame

    @property
    def weight(self) -> np.ndarray:
        """Each row's weight."""
        return self.roles.get_column("weight").to_numpy()

    @property
    def key(self) -> np.ndarray | None:
        """Each row's group or time, if they have one."""
        return self.roles.get_column("key").to_numpy() if "key" in self.roles.columns else None

    def where(self, mask: np.ndarray) -> Self:
        """The rows under this mask."""
        return self if mask.all() else type(self)(*(frame.filter(mask) for frame in self))


class LabelledTable:
    """The arguments of `fit` that describe the same rows, which it reads a piece at a time.

    Each of `y`, `sample_weight`, `groups` and `time` is a column's name or an array. The columns
    that are named are no features, except for the time.

    Args:
        kind: The kind of target.
        names: The names of a matrix's columns.
        seed: Fixes the keys of groups.
        verbose: Whether a long pass shows its progress.

    Attributes:
        table: `X`, as a Polars frame.
        target_names: The name of each target.
        reserved: The columns that are no features.
        features: The others.
        split_by: `"groups"`, `"time"` or None.
    """

    def __init__(
        self,
        X: TableLike,
        y: TargetLike,
        kind: type[Target],
        *,
        sample_weight: Any = None,
        groups: Any = None,
        time: Any = None,
        names: Sequence[str] | None = None,
        seed: int = 0,
        verbose: bool = False,
    ) -> None:
        if groups is not None and time is not None:
            raise InputError("Give groups or time, not both. For other splits, pass X_val.")
        self._given, self._kind, self._seed, self._verbose = X, kind, seed, verbose
        self.table = X if isinstance(X, pl.LazyFrame) else as_frame(X, names)
        self.split_by = "groups" if groups is not None else "time" if time is not None else None
        self._targets = [self._column(part, "target") for part in kind.columns_of(y)]
        self._weight = self._column(sample_weight, "sample_weight")
        self._key = self._column(time if groups is None else groups, self.split_by or "")
        self.target_names = [getattr(target, "name", target) for target in self._targets]
        self.reserved = [name for name in (sample_weight, groups) if isinstance(name, str)]
        self.reserved += [getattr(t, "name", t) for t in self._targets if self._is_in_table(t)]
        self.features = [name for name in self.table.collect_schema() if name not in self.reserved]
        if not self.features:
            raise ColumnError(f"No column is left to learn from, beside {self.reserved}.")

    def like(self, X_val: TableLike, y_val: TargetLike) -> "LabelledTable | None":
        """Validation rows, if there are any. Columns that were named here have the same roles."""
        if X_val is not None and y_val is None and all(isinstance(t, str) for t in self._targets):
            y_val = self._targets[0] if len(self._targets) == 1 else self._targets
        if (X_val is None) != (y_val is None):
            raise InputError("X_val and y_val must be given together.")
        if X_val is None:
            return None
        frame = X_val if isinstance(X_val, pl.LazyFrame) else as_frame(X_val, self.features)
        is_weighted = isinstance(self._weight, str) and self._weight in frame.collect_schema()
        other = LabelledTable(
            frame, y_val, self._kind, sample_weight=self._weight if is_weighted else None
        )
        if sorted(other.target_names) == sorted(self.target_names):
            other._targets = [
                other._targets[other.target_names.index(n)] for n in self.target_names
            ]
        return other

    def __iter__(self) -> Iterator[Rows]:
        start = 0
        with progress_bar(show=self._verbose, delay=1) as update:
            for piece in pieces(self.table):
                yield self._rows(piece, start)
                start += piece.height
                update("Reading", start, None, f"{start:,} rows")

    @cached_property
    def _height(self) -> int:
        return int(self.table.lazy().select(pl.len()).collect().item())

    def _column(self, given: Any, role: str) -> Any:
        if isinstance(given, str):
            require([given], self.table.collect_schema(), "the table")
        if given is None or isinstance(given, str):
            return given
        return as_target(given, self._height, role)

    def _is_in_table(self, target: str | pl.Series) -> bool:
        """A column with the target's name and values is the target."""
        if isinstance(target, str) or target.name not in self.table.collect_schema():
            return isinstance(target, str)
        return self.table.lazy().select(by_name(target.name)).collect().to_series().equals(target)

    def _rows(self, piece: pl.DataFrame, start: int) -> Rows:
        def read(source: str | pl.Series) -> pl.Series:
            is_name = isinstance(source, str)
            column = piece[source] if isinstance(source, str) else source.slice(start, len(piece))
            if is_name and column.dtype == pl.Object:
                raise ColumnError(f"Column {source!r} must hold values of one type.")
            return nan_as_null(quoted(column))

        labels = pl.DataFrame([self._kind.clean(read(target), start) for target in self._targets])
        weight = 1.0 if self._weight is None else _weights(read(self._weight), start)
        is_labelled = np.any([column.is_not_null().to_numpy() for column in labels], axis=0)
        roles = {"weight": weight * is_labelled}
        if self.split_by == "time":
            roles["key"] = _times(read(self._key))
        elif self.split_by:
            roles["key"] = read(self._key).cast(pl.String).hash(self._seed).to_numpy() / 2.0**64
        features = pl.DataFrame([piece.get_column(name) for name in self.features])
        return Rows(keep_categories(features, self._given), labels, pl.DataFrame(roles))


def _weights(column: pl.Series, start: int) -> np.ndarray:
    if not (column.dtype.is_numeric() or column.dtype == pl.Boolean):
        raise ColumnError(f"sample_weight is {column.dtype}, not numbers.")
    weights = column.cast(pl.Float64).to_numpy()
    if len(bad := np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))):
        raise ColumnError(
            f"sample_weight must be finite and at least 0; it is {column[int(bad[0])]} at index "
            f"{start + bad[0]}."
        )
    return weights


def _times(column: pl.Series) -> np.ndarray:
    """Numbers in the order of the times. A row with no time comes first."""
    if is_text(column.dtype):
        column = local_times(column, None)
    if not (column.dtype.is_numeric() or column.dtype.is_temporal()):
        raise ColumnError(f"time must be numbers, dates or times; it is {column.dtype}.")
    return column.to_physical().cast(pl.Float64).fill_null(-np.inf).to_numpy()
