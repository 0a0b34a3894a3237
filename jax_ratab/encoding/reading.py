"""The first step of a fit: reading a table with its target, weights, and groups or times."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from jax_ratab.encoding.cleaning import nan_as_null
from jax_ratab.encoding.dates import local_times
from jax_ratab.encoding.notices import LabelWarning, warn
from jax_ratab.encoding.targets import NumericTarget, Target, TargetLike
from jax_ratab.encoding.wild_labels import wild_labels
from polars_aepc import tables
from polars_aepc.display import progress_bar
from polars_aepc.tables.files import TextType, type_text


class TableRows(NamedTuple):
    """Some rows of a table, in memory.

    Attributes:
        features: Their columns, without those that have another role.
        labels: A column for each target, with null where there is no label.
        metadata: Each row's `position` in the table; its `weight`, which is 0 if it has no label;
            and its `split_key`, a number for its group or time, or else a random one.
    """

    features: pl.DataFrame
    labels: pl.DataFrame
    metadata: pl.DataFrame

    @property
    def weight(self) -> np.ndarray:
        """Each row's weight."""
        return self.metadata["weight"].to_numpy()

    def with_a_label(self) -> Self:
        """The rows that have a label and a weight."""
        mask = self.weight > 0
        return self if mask.all() else type(self)(*(frame.filter(mask) for frame in self))


class TrainingTable:
    """The rows that `fit` was given. Making it reads them once, and iterating reads them again.

    Each of `y`, `sample_weight`, `groups` and `time` is a column's name or an array. The columns
    that are named are not features, except for the time.

    Args:
        kind: The kind of target, or None to learn from no labels.
        names: The names of a matrix's columns.
        seed: Fixes the keys of rows and groups.
        verbose: Whether a long pass shows its progress.

    Attributes:
        frame: `X`, as a Polars frame.
        reserved: The columns that are not features.
        features: The other columns.
        split_by: `"groups"`, `"time"` or None.
        split_column: The name of that column or array.
        sample: All `n_rows` rows if they fit in memory, and otherwise a uniform sample.
        labelled: Likewise, of the `n_labelled` rows that have a label.
        counts: What the kind of target counted over all rows.
    """

    def __init__(
        self,
        X: tables.TableLike,
        y: TargetLike,
        kind: type[Target] | None,
        *,
        sample_weight: Any = None,
        groups: Any = None,
        time: Any = None,
        names: Sequence[str] | None = None,
        seed: int = 0,
        verbose: bool = False,
    ) -> None:
        if kind and y is None:
            raise tables.InputError("fit requires y to be passed, but the target y is None.")
        if groups is not None and time is not None:
            raise tables.InputError("Give groups or time, not both. For other splits, pass X_val.")
        self._original, self._seed, self._verbose = X, seed, verbose
        self._kind: type[Target] = kind or NumericTarget
        self.frame = X if isinstance(X, pl.LazyFrame) else tables.as_frame(X, names)
        self.split_by = "groups" if groups is not None else "time" if time is not None else None
        self._targets = [self._column(y, "target") for y in (kind.columns_of(y) if kind else [])]
        self._weight = self._column(sample_weight, "sample_weight")
        self._key = self._column(time if groups is None else groups, self.split_by or "")
        self.split_column: str = getattr(self._key, "name", self._key)
        self.target_names = [getattr(target, "name", target) for target in self._targets]
        self.reserved = [n for n in (sample_weight, groups) if isinstance(n, str)]
        self.reserved += [getattr(t, "name", t) for t in self._targets if self._is_in_table(t)]
        self.reserved += [self._column(y, "target")] if isinstance(y, str) and not kind else []
        self.features = [name for name in self.frame.collect_schema() if name not in self.reserved]
        if not self.features:
            raise tables.ColumnError(f"No column is left to learn from, beside {self.reserved}.")
        self._wild: list[list[float]] = [[] for _ in self._targets]
        self._time_type: TextType | None = None
        self._read()

    def drop_wild_labels(self, source: str) -> None:
        """From now on, read the rows of any wild labels as unlabelled, and warn about them."""
        if self._kind is not NumericTarget:
            return
        found = []
        for index, (name, sample) in enumerate(
            zip(self.target_names, self.labelled.labels, strict=True)
        ):
            wild = wild_labels(self.counts.filter(target=index), sample, self.n_labelled)
            self._wild[index] = wild["value"].to_list()
            found += [
                f"{name!r} is {y:g} at index {i}" for y, i in wild["value", "position"].rows()
            ]
        if found:
            problem = f"In {source}, {', and '.join(found)}, far beyond all the other labels."
            remedy = "Correct it, or turn preprocessing off to keep it."
            warn(LabelWarning(f"{problem} Such a row is read as unlabelled. {remedy}"))
            self._read()

    def require_labels(self) -> None:
        """Raise an `InputError` unless some row has a label."""
        if not self.n_labelled:
            raise tables.InputError(
                f"None of the {self.n_rows} rows has a value of "
                f"{' or '.join(map(repr, self.target_names))} and a weight above zero."
            )

    def validation_table(
        self, X_val: tables.TableLike, y_val: TargetLike
    ) -> "TrainingTable | None":
        """Validation rows, if there are any. Columns that were named here have the same roles."""
        if X_val is not None and y_val is None and all(isinstance(t, str) for t in self._targets):
            y_val = self._targets[0] if len(self._targets) == 1 else self._targets
        if (X_val is None) != (y_val is None):
            raise tables.InputError("X_val and y_val must be given together.")
        if X_val is None:
            return None
        frame = X_val if isinstance(X_val, pl.LazyFrame) else tables.as_frame(X_val, self.features)
        is_weighted = isinstance(self._weight, str) and self._weight in frame.collect_schema()
        weight = self._weight if is_weighted else None
        return TrainingTable(frame, y_val, self._kind, sample_weight=weight)

    def in_order(self, rows: TableRows, targets: list[str]) -> TableRows:
        """Some of its rows, with their targets in this order if they have these names."""
        if sorted(targets) != sorted(self.target_names):
            return rows
        order = list(map(self.target_names.index, targets))
        return rows._replace(labels=rows.labels[:, order])

    def __iter__(self) -> Iterator[TableRows]:
        start, rng = 0, np.random.default_rng([self._seed, 1])
        with progress_bar(show=self._verbose, delay=1) as update:
            for piece in tables.pieces(self.frame):
                yield self._rows(piece, start, rng)
                start += piece.height
                update("Reading", start, None, f"{start:,} rows")

    def _read(self) -> None:
        sample, labelled = tables.ReservoirSample(self.frame), tables.ReservoirSample(self.frame)
        self.counts = pl.DataFrame()
        for rows in self:
            sample.add(*rows)
            labelled.add(*(rows := rows.with_a_label()))
            if self._targets:
                self.counts = self._kind.count(rows.labels, rows.metadata, self.counts)
        self.sample, self.n_rows = TableRows(*sample.frames()), sample.n_rows
        self.labelled, self.n_labelled = TableRows(*labelled.frames()), labelled.n_rows

    @cached_property
    def _height(self) -> int:
        return int(self.frame.lazy().select(pl.len()).collect().item())

    def _column(self, given: Any, role: str) -> Any:
        if isinstance(given, str):
            tables.require([given], self.frame.collect_schema(), "the table")
        if given is None or isinstance(given, str):
            return given
        return tables.as_target(given, self._height, role)

    def _is_in_table(self, target: str | pl.Series) -> bool:
        """A column with the target's name and values is the target."""
        if isinstance(target, str) or target.name not in self.frame.collect_schema():
            return isinstance(target, str)
        own = self.frame.lazy().select(tables.by_name(target.name)).collect()
        return own.to_series().equals(target)

    def _rows(self, piece: pl.DataFrame, start: int, rng: np.random.Generator) -> TableRows:
        def read(source: str | pl.Series) -> pl.Series:
            is_name = isinstance(source, str)
            column = piece[source] if isinstance(source, str) else source.slice(start, len(piece))
            if is_name and column.dtype == pl.Object:
                raise tables.ColumnError(f"Column {source!r} must hold values of one type.")
            return nan_as_null(tables.safely_named(column))

        labels = [self._kind.clean(read(target), start) for target in self._targets]
        labels = [
            y.set(y.is_in(w), None) if w else y for y, w in zip(labels, self._wild, strict=True)
        ]
        weight = 1.0 if self._weight is None else _weights(read(self._weight), start)
        is_labelled = np.any([column.is_not_null().to_numpy() for column in labels], axis=0)
        weight = np.broadcast_to(weight * is_labelled, len(piece))
        if self.split_by == "groups":
            key = read(self._key).cast(pl.String).hash(self._seed).to_numpy() / 2.0**64
        else:
            key = self._times(read(self._key)) if self.split_by else rng.random(len(piece))
        position = np.arange(start, start + len(piece))
        features = pl.DataFrame([piece.get_column(name) for name in self.features])
        return TableRows(
            tables.keep_categories(features, self._original),
            pl.DataFrame(labels or None, height=len(piece)),
            pl.DataFrame({"position": position, "weight": weight, "split_key": key}),
        )

    def _times(self, column: pl.Series) -> np.ndarray:
        """Numbers in the order of the times. A row with no time comes first."""
        if tables.is_text(column.dtype):
            if self._time_type is None:
                types, _ = type_text(column.cast(pl.String).to_frame())
                self._time_type = types.get(column.name)
            column = self._time_type.parse(column) if self._time_type else local_times(column, None)
        if isinstance(column.dtype, pl.Date | pl.Datetime):
            column = column.dt.epoch("us")
        if not (column.dtype.is_numeric() or column.dtype.is_temporal()):
            raise tables.ColumnError(f"time must be numbers, dates or times; it is {column.dtype}.")
        return column.to_physical().cast(pl.Float64).fill_null(-np.inf).to_numpy()


def _weights(column: pl.Series, start: int) -> np.ndarray:
    if not (column.dtype.is_numeric() or column.dtype == pl.Boolean):
        raise tables.ColumnError(f"sample_weight is {column.dtype}, not numbers.")
    weights = column.cast(pl.Float64).to_numpy()
    if len(bad := np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))):
        raise tables.ColumnError(
            f"sample_weight must be finite and at least 0; it is {column[int(bad[0])]} at index "
            f"{start + bad[0]}."
        )
    return weights
