"""Turning a frame into a `Batch`."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import accumulate, pairwise
from typing import Any, Literal, Self

import numpy as np
import polars as pl
from sklearn.exceptions import NotFittedError

import polars_aepc as aepc
from jax_ratab import archive
from jax_ratab.encoding import column_report, features
from jax_ratab.encoding.categories import Category
from jax_ratab.encoding.dates import Date
from jax_ratab.encoding.features import Feature
from jax_ratab.encoding.numbers import Number, as_numbers, fit_aepc
from jax_ratab.encoding.screening import Role, check_dtype, choose_columns, is_measurement
from jax_ratab.encoding.shuffled_file import ShuffledBatches, ShuffledFile
from jax_ratab.encoding.targets import TargetLike, split_target
from jax_ratab.encoding.text import Text
from jax_ratab.networks.batch import Batch, Layout
from polars_aepc import tables
from polars_aepc.tables.files import PathOrFile, TextType

Preprocessing = Literal["aepc", "quantile_clip"] | aepc.Settings | None
Columns = str | Sequence[str | int] | None

_SETTINGS = {"aepc": aepc.Settings(), "quantile_clip": aepc.Settings.quantile_clip(), None: None}
_FITS: dict[str, Callable[[pl.Series], Feature | None]] = {
    "date": Date.fit,
    "category": Category.fit,
    "text": Text.fit,
}
_NAMING_COLUMNS = ("categorical", "text", "exclude")


@dataclass(kw_only=True, eq=False)
class TableEncoder:
    """Learns from training rows how to turn a frame into a `Batch`.

    Text that holds numbers or dates is parsed, as in a file. Numbers go through AEPC, except flags
    and small codes, and are standardised; null, NaN and infinity are missing. Other text is
    categorical, with values seen once pooled, or gives components of its n-grams if it is words.
    Dates give a place on the timeline and in the year, month, week and day. Constant columns, and
    keys that do not repeat, are left out with a warning.

    Args:
        preprocessing: `"aepc"`, an `aepc.Settings`, `"quantile_clip"`, or None to only standardise.
        categorical: Columns to treat as categories, whatever their dtype or name.
        text: Columns to read as free text, beside those that are found to be.
        exclude: Columns to leave out.

    Attributes:
        columns_: The training table's columns, without the target.
        features_: What was learned about the columns that are used. A column may have several.
        skipped_: Each column that is left out, and why.
        text_types_: How each column of numbers or dates that came as text is parsed.
        doubts_: Why a column that looks like numbers or dates was read as text.

    >>> frame = pl.DataFrame({"age": ["20", "", "40"], "city": ["A", "A", "B"]})
    >>> encoder = TableEncoder().fit(frame)
    >>> encoder.columns_report_.rows()
    [('age', 'number', 'text parsed as integer', None), ('city', 'category', None, None)]
    >>> encoder.transform(frame).numeric[:, 0].tolist()
    [-1.0, 0.0, 1.0]
    """

    preprocessing: Preprocessing = "aepc"
    categorical: Columns = None
    text: Columns = None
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
        named = (column_names(getattr(self, name), frame.columns) for name in _NAMING_COLUMNS)
        roles, skipped, self.text_types_, self.doubts_ = choose_columns(
            frame, n_rows or sample.n_rows, *named
        )
        columns = {name: self.read(frame, name) for name in roles}
        if X_unlabeled is not None:
            [more] = tables.ReservoirSample.of(X_unlabeled, frame.columns).frames()
            tables.require(roles, more.columns, "the unlabelled rows")
            columns = {n: _extended(columns[n], self.read(more, n), roles[n]) for n in roles}
        numbers = {n: c for n, c in columns.items() if "number" in roles[n] and is_measurement(c)}
        alphas = fit_aepc(numbers, target, self.aepc_settings)
        fitted: list[Feature] = []
        for name, column in columns.items():
            own = [
                Number.fit(column, alphas.get(name)) if role == "number" else _FITS[role](column)
                for role in roles[name]
            ]
            fitted += [replace(feature, name=name) for feature in own if feature]
            skipped |= {} if any(own) else {name: "text in which no two rows share an n-gram"}
        if not fitted:
            reasons = column_report.listed(skipped)
            raise aepc.ColumnError(f"No column is left to learn from: {reasons}.")
        self.features_, self.columns_, self.skipped_ = fitted, frame.columns, skipped
        column_report.warn_about(skipped, self.doubts_)
        return self

    def transform(self, X: tables.TableLike) -> Batch:
        """Encode rows. Columns match by name, and are read as the types they had in training."""
        self._require_fitted()
        frame, used = tables.as_frame(X, self.columns_), self.used_columns
        tables.require(used, frame.columns, "the table")
        columns, numeric, codes = {name: self.read(frame, name) for name in used}, [], []
        for feature in self.features_:
            parts = feature.encode(columns[feature.name])
            if isinstance(feature, Category):
                codes += parts
            else:
                numeric += [part.astype(np.float32) for part in parts]
        return Batch.from_arrays(*(np.stack(p, axis=1) if p else None for p in (numeric, codes)))

    def read(self, frame: pl.DataFrame, name: str) -> pl.Series:
        """One of the frame's columns as its features take it, with text parsed as in training."""
        column = tables.safely_named(frame.get_column(name))
        check_dtype(column)
        if name in self.text_types_ and tables.is_text(column.dtype):
            return self.text_types_[name].parse(column)
        return column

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
        self._require_fitted()
        ordered = sorted(self.features_, key=lambda feature: isinstance(feature, Category))
        return [name for feature in ordered for name in feature.names]

    @property
    def places(self) -> list[range]:
        """Where each of `features_` is among those columns."""
        order = np.argsort([isinstance(f, Category) for f in self.features_], kind="stable")
        edges = pairwise(accumulate((len(self.features_[i].names) for i in order), initial=0))
        places = dict(zip(order, edges, strict=True))
        return [range(*places[index]) for index in sorted(order)]

    @property
    def sources(self) -> np.ndarray:
        """For each of those columns, the position in `used_columns` of the one it comes from."""
        used, sources = self.used_columns, np.empty(len(self.names), int)
        for feature, places in zip(self.features_, self.places, strict=True):
            sources[places] = used.index(feature.name)
        return sources

    @property
    def used_columns(self) -> list[str]:
        """The training table's columns that are not left out."""
        return list(dict.fromkeys(feature.name for feature in self.features_))

    @property
    def columns_report_(self) -> pl.DataFrame:
        """A row for each `column`: what it is `read_as`, any `note`, and why it is `left_out`."""
        self._require_fitted()
        return column_report.table(
            self.columns_, self.features_, self.text_types_, self.doubts_, self.skipped_
        )

    def save(self, path: PathOrFile) -> None:
        """Write it to one file, atomically, or to a binary file object."""
        archive.write(path, "TableEncoder", *self.to_archive())

    @classmethod
    def load(cls, path: PathOrFile) -> Self:
        """Read what `save` wrote."""
        return archive.read(path, {"TableEncoder": cls.from_archive})

    def to_archive(self) -> tuple[archive.Document, archive.Arrays]:
        """Its options and all that it learned, as its part of a saved file."""
        self._require_fitted()
        preprocessing: Any = self.preprocessing
        documents, arrays = features.to_archive(self.features_)
        table = {
            "preprocessing": preprocessing if preprocessing in _SETTINGS else asdict(preprocessing),
            **{name: _listed(getattr(self, name)) for name in _NAMING_COLUMNS},
            "columns": self.columns_,
            "skipped": self.skipped_,
            "text_types": {name: own._asdict() for name, own in self.text_types_.items()},
            "doubts": self.doubts_,
            "features": documents,
        }
        return {"table": table}, arrays

    @classmethod
    def from_archive(cls, document: archive.Document, arrays: archive.Arrays) -> Self:
        """The inverse of `to_archive`."""
        table = document["table"]
        if isinstance(preprocessing := table["preprocessing"], dict):
            preprocessing = aepc.Settings(**preprocessing)
        self = cls(preprocessing=preprocessing, **{name: table[name] for name in _NAMING_COLUMNS})
        self.columns_, self.skipped_ = table["columns"], table["skipped"]
        self.text_types_ = {name: TextType(**own) for name, own in table["text_types"].items()}
        self.features_, self.doubts_ = (
            features.from_archive(table["features"], arrays),
            table["doubts"],
        )
        return self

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
    names = []
    for column in _listed(columns) or []:
        names.append(name := by_position.get(column, str(column)))
        if str(column) in present and name != str(column):
            raise aepc.ColumnError(
                f"{column} could be the column of that name, or {name!r}, which is at that "
                f"position. Give the name as text: {str(column)!r} or {name!r}."
            )
    tables.require(names, present, "the features")
    return set(names)


def _extended(column: pl.Series, more: pl.Series, roles: list[Role]) -> pl.Series:
    """The column with `more` appended, unless their dtypes would give other text for a value."""
    if "number" in roles:
        column, more = as_numbers(column), as_numbers(more).alias(column.name)
    elif tables.is_text(column.dtype) and (tables.is_text(more.dtype) or more.dtype.is_integer()):
        column, more = column.cast(pl.String), more.cast(pl.String)
    return pl.concat([column, more]) if column.dtype == more.dtype else column
