"""Turning a frame into a `Batch`."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from itertools import accumulate, pairwise
from typing import Any, Literal, Self

import numpy as np
import polars as pl
from sklearn.exceptions import NotFittedError

import polars_aepc as aepc
from jax_ratab import archive
from jax_ratab.encoding.categories import Category
from jax_ratab.encoding.dates import Date
from jax_ratab.encoding.numbers import Number, as_numbers, fit_aepc, holds_numbers
from jax_ratab.encoding.scaling import Scaling
from jax_ratab.encoding.screening import check_dtype, is_measurement, reason_to_leave_out
from jax_ratab.encoding.shuffled_file import ShuffledBatches, ShuffledFile
from jax_ratab.encoding.targets import TargetLike, split_target
from jax_ratab.networks.batch import Batch, Layout
from polars_aepc import tables

Preprocessing = Literal["aepc", "quantile_clip"] | aepc.Settings | None
Columns = str | Sequence[str | int] | None
Feature = Number | Date | Category

_SETTINGS = {"aepc": aepc.Settings(), "quantile_clip": aepc.Settings.quantile_clip(), None: None}
_KINDS: dict[str, type[Feature]] = {"number": Number, "date": Date, "category": Category}


@dataclass(kw_only=True, eq=False)
class TableEncoder:
    """Learns from training rows how to turn a frame into a `Batch`.

    Numbers go through AEPC, except flags and small codes, and are standardised; null, NaN and
    infinity are missing. Text is categorical, with values seen once pooled. Dates give a place on
    the timeline and in the year, month, week and day. Keys and constant columns are left out.

    Args:
        preprocessing: `"aepc"`, an `aepc.Settings`, `"quantile_clip"`, or None to only standardise.
        categorical: Columns to treat as categories, whatever their dtype or name.
        exclude: Columns to leave out.

    Attributes:
        columns_: The training table's columns, without the target.
        features_: What was learned about each column that is used.
        skipped_: Each column that is left out, and why.

    >>> frame = pl.DataFrame({"id": [7, 8, 9], "age": [20, None, 40], "city": ["A", "A", "B"]})
    >>> encoder = TableEncoder().fit(frame)
    >>> encoder.skipped_
    {'id': 'named like a key'}
    >>> encoder.transform(frame).numeric[:, 0].tolist()
    [-1.0, 0.0, 1.0]
    """

    preprocessing: Preprocessing = "aepc"
    categorical: Columns = None
    exclude: Columns = None

    def fit(
        self,
        X: tables.TableLike,
        y: TargetLike = None,
        *,
        X_unlabeled: tables.TableLike = None,
        n_rows: int | None = None,
    ) -> Self:
        """Learn from these rows. A large LazyFrame is read once, and a uniform sample is used.

        Args:
            X: The table.
            y: The target for AEPC, as an array or a column's name.
            X_unlabeled: More rows for the caps, scales and vocabularies. `X` alone decides which
                columns are used, and as what.
            n_rows: If `X` is itself a sample, the number of rows that it was drawn from.
        """
        is_array = not (y is None or isinstance(y, str))
        sample = tables.ReservoirSample.of(tables.as_frame(X) if is_array else X)
        [frame], target = sample.frames(), None
        if y is not None:
            frame, target = split_target(frame, y)
        if frame.is_empty():
            raise aepc.InputError(f"There is nothing to learn from: the table is {frame.shape}.")
        if frame.height == 1:
            raise aepc.InputError("There is nothing to learn from one sample: no column varies.")
        frame = tables.keep_categories(frame, X)
        kinds, skipped = self._choose_kinds(frame, n_rows or sample.n_rows)
        columns = {name: tables.safely_named(frame[name]) for name in kinds}
        if X_unlabeled is not None:
            [more] = tables.ReservoirSample.of(X_unlabeled, frame.columns).frames()
            tables.require(kinds, more.columns, "the unlabelled rows")
            columns = {n: _extended(columns[n], more[n], kind) for n, kind in kinds.items()}
        numbers = {n: c for n, c in columns.items() if kinds[n] is Number and is_measurement(c)}
        fitted = fit_aepc(numbers, target, self.aepc_settings)
        self.features_: list[Feature] = [
            replace(Number.fit(c, fitted[n]) if n in fitted else kinds[n].fit(c), name=n)
            for n, c in columns.items()
        ]
        self.columns_, self.skipped_ = frame.columns, skipped
        return self

    def transform(self, X: tables.TableLike) -> Batch:
        """Encode rows. Columns match by name, and are read as the types they had in training."""
        self._require_fitted()
        frame = tables.as_frame(X, self.columns_)
        tables.require(self.used_columns, frame.columns, "the table")
        numeric, codes = [], []
        for feature in self.features_:
            column = tables.safely_named(frame.get_column(feature.name))
            check_dtype(column)
            if isinstance(feature, Category):
                codes.append(feature.encode(column))
            else:
                numeric += [part.astype(np.float32) for part in feature.encode(column)]
        return Batch.from_arrays(*(np.stack(p, axis=1) if p else None for p in (numeric, codes)))

    def fit_transform(self, X: tables.TableLike, y: TargetLike = None) -> Batch:
        """`fit`, then `transform` on the same rows."""
        X = X.collect() if isinstance(X, pl.LazyFrame) else X
        return self.fit(X, y).transform(X)

    def batches(
        self, X: tables.TableLike, size: int, *, seed: int = 0, target: str | None = None
    ) -> ShuffledBatches[Any]:
        """Shuffled batches of exactly `size` rows, from a table of any length and in any order.

        The table is read now, once, and encoded into a temporary file. Each pass over the result
        has every row, in a new order; the last batch is filled up with rows of the first.

        Args:
            target: A column of numbers or class codes. With it the items are `(batch, target)`, as
                `finetune` takes them, and rows where it is missing are left out.
        """
        if size < 1:
            raise aepc.ParameterError(f"size must be at least 1; got {size!r}.")
        file = ShuffledFile[Any](seed)
        for piece in tables.pieces(X, self.columns_):
            if target is None:
                file.add(self.transform(piece))
                continue
            if target in self.names:
                raise aepc.ColumnError(f"The target {target!r} is among the encoder's features.")
            labels = split_target(piece, target)[1]
            tables.require_numbers(target, labels.dtype)
            batch = self.transform(piece.filter(labels.is_not_null()))
            file.add((batch, labels.drop_nulls().to_numpy()))
        return ShuffledBatches(file, size)

    @property
    def is_fitted(self) -> bool:
        """Whether it has learned from a table, or was loaded."""
        return hasattr(self, "features_")

    @property
    def layout(self) -> Layout:
        """The columns of the batches that it makes."""
        self._require_fitted()
        cardinalities = [f.cardinality for f in self.features_ if isinstance(f, Category)]
        return Layout(len(self.names) - len(cardinalities), tuple(cardinalities))

    @property
    def names(self) -> list[str]:
        """A name for each column of its batches: the numeric ones, and then the categorical."""
        return [name for names in self._names_by_feature().values() for name in names]

    @property
    def places(self) -> dict[str, slice]:
        """Where each feature is among those columns. A date takes several."""
        names = self._names_by_feature()
        edges = pairwise(accumulate(map(len, names.values()), initial=0))
        return {name: slice(*own) for name, own in zip(names, edges, strict=True)}

    @property
    def used_columns(self) -> list[str]:
        """The training table's columns that are not left out."""
        return [feature.name for feature in self.features_]

    def save(self, path: archive.FilePath) -> None:
        """Write it to one file, atomically."""
        archive.write(path, "TableEncoder", {"table": self.to_document()}, {})

    @classmethod
    def load(cls, path: archive.FilePath) -> Self:
        """Read what `save` wrote."""
        return archive.read(path, {"TableEncoder": lambda d, _: cls.from_document(d["table"])})

    def to_document(self) -> archive.Document:
        """Its options and all that it learned, as JSON can hold them."""
        self._require_fitted()
        kinds = {feature_type: kind for kind, feature_type in _KINDS.items()}
        preprocessing: Any = self.preprocessing
        return {
            "preprocessing": preprocessing if preprocessing in _SETTINGS else asdict(preprocessing),
            "categorical": _listed(self.categorical),
            "exclude": _listed(self.exclude),
            "columns": self.columns_,
            "skipped": self.skipped_,
            "features": [{"kind": kinds[type(f)], **asdict(f)} for f in self.features_],
        }

    @classmethod
    def from_document(cls, document: archive.Document) -> Self:
        """The inverse of `to_document`."""
        preprocessing = document["preprocessing"]
        if isinstance(preprocessing, dict):
            preprocessing = aepc.Settings(**preprocessing)
        categorical, exclude = document["categorical"], document["exclude"]
        encoder = cls(preprocessing=preprocessing, categorical=categorical, exclude=exclude)
        encoder.columns_, encoder.skipped_ = document["columns"], document["skipped"]
        encoder.features_ = [_feature(**fields) for fields in document["features"]]
        return encoder

    @property
    def aepc_settings(self) -> aepc.Settings | None:
        """The settings that `preprocessing` stands for."""
        if isinstance(self.preprocessing, aepc.Settings):
            return self.preprocessing
        if self.preprocessing not in _SETTINGS:
            raise aepc.ParameterError(
                f"preprocessing must be an aepc.Settings or one of {list(_SETTINGS)}; "
                f"got {self.preprocessing!r}."
            )
        return _SETTINGS[self.preprocessing]

    def _choose_kinds(
        self, frame: pl.DataFrame, n_rows: int
    ) -> tuple[dict[str, type[Feature]], dict[str, str]]:
        """The kind of each column that is used, and why each of the others is not."""
        categorical = column_names(self.categorical, frame.columns)
        exclude = column_names(self.exclude, frame.columns)
        kinds: dict[str, type[Feature]] = {}
        skipped = {}
        for name, column in zip(frame.columns, map(tables.safely_named, frame), strict=True):
            if name in exclude:
                skipped[name] = "excluded"
                continue
            check_dtype(column)
            if reason := reason_to_leave_out(column, n_rows, wanted=name in categorical):
                skipped[name] = reason
            elif name in categorical or tables.is_text(column.dtype):
                kinds[name] = Category
            else:
                kinds[name] = Number if holds_numbers(column.dtype) else Date
        if not kinds:
            reasons = ", ".join(f"{name!r} ({reason})" for name, reason in skipped.items())
            raise aepc.ColumnError(f"No column is left to learn from: {reasons}.")
        return kinds, skipped

    def _names_by_feature(self) -> dict[str, list[str]]:
        self._require_fitted()
        ordered = sorted(self.features_, key=lambda feature: isinstance(feature, Category))
        return {f.name: f.names if isinstance(f, Date) else [f.name] for f in ordered}

    def _require_fitted(self) -> None:
        if not self.is_fitted:
            raise NotFittedError("This TableEncoder is not fitted yet. Call fit first.")


def _listed(columns: Columns) -> list[str | int] | None:
    if columns is None:
        return None
    columns = [columns] if isinstance(columns, str) else columns
    return [column if isinstance(column, str) else int(column) for column in columns]


def column_names(columns: Columns, present: Sequence[str]) -> set[str]:
    """The names of columns given by name or by position."""
    by_position: dict[str | int, str] = dict(enumerate(present))
    names = [by_position.get(column, str(column)) for column in _listed(columns) or []]
    tables.require(names, present, "the features")
    return set(names)


def _extended(column: pl.Series, more: pl.Series, kind: type[Feature]) -> pl.Series:
    """The column with `more` appended, unless their dtypes would give other text for a value."""
    check_dtype(more := tables.safely_named(more))
    if kind is Number:
        column, more = as_numbers(column), as_numbers(more).alias(column.name)
    elif tables.is_text(column.dtype) and (tables.is_text(more.dtype) or more.dtype.is_integer()):
        column, more = column.cast(pl.String), more.cast(pl.String)
    return pl.concat([column, more]) if column.dtype == more.dtype else column


def _feature(kind: str, **fields: Any) -> Feature:
    if "scaling" in fields:
        fields["scaling"] = Scaling(**fields["scaling"])
    return _KINDS[kind](**fields)
