"""Targets as a network learns them: class codes, or standardised numbers."""

import warnings
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Literal, NamedTuple, Protocol, Self

import numpy as np
import polars as pl
from sklearn.exceptions import DataConversionWarning

from jax_ratab.archive import Document
from jax_ratab.tables.missing import blank_as_null
from jax_ratab.tables.scaling import Scaling
from jax_ratab.tables.target_column import TargetLike
from polars_aepc import ColumnError, ParameterError
from polars_aepc.columns import is_text
from polars_aepc.inputs import as_frame, is_frame

MOST_CLASSES = 1000

ClassWeight = Mapping[Any, float] | Literal["balanced"] | None


class Validation(NamedTuple):
    """A score on held-out rows, beside that of always predicting the mean or the commonest class.

    Rows are weighted as in training. With folds, each is predicted by the one member that did not
    train on it, so the whole ensemble tends to do better.
    """

    metric: str
    score: float
    baseline: float
    rows: int


class Target(Protocol):
    """The two-way link between labels, which have a column for each target, and network outputs."""

    @property
    def n_classes(self) -> int | None:
        """None for regression."""

    @staticmethod
    def columns_of(y: TargetLike) -> list[Any]:
        """Each target that `y` stands for, as a name or an array."""

    @staticmethod
    def clean(labels: pl.Series, start: int) -> pl.Series:
        """Check labels, the first of which is row `start`, and put them in one form. Nulls stay."""

    @classmethod
    def fit(cls, labels: pl.DataFrame) -> Self:
        """Learn from the labels of rows that have one."""

    def encode(self, labels: pl.DataFrame) -> np.ndarray:
        """What `finetune` takes as its target."""

    def validate(self, outputs: np.ndarray, truth: np.ndarray, weight: np.ndarray) -> Validation:
        """Score a network's outputs against encoded labels."""

    def decode(self, outputs: np.ndarray) -> np.ndarray:
        """Predictions, in the labels' own type or unit."""

    def to_document(self) -> Document:
        """What it learned, as JSON can hold it."""

    @classmethod
    def from_document(cls, document: Document) -> Self:
        """The inverse of `to_document`."""


@dataclass(frozen=True, eq=False)
class Classes:
    """The `Target` of a classifier."""

    values: np.ndarray

    @property
    def n_classes(self) -> int:
        """How many classes there are."""
        return len(self.values)

    @staticmethod
    def columns_of(y: TargetLike) -> list[Any]:
        """There is one target."""
        if isinstance(y, np.ndarray) and y.shape[1:] == (1,):
            message = "A column-vector y was passed when a 1d array was expected."
            warnings.warn(message, DataConversionWarning, stacklevel=5)
        return [y.collect() if isinstance(y, pl.LazyFrame) else y]

    @staticmethod
    def clean(labels: pl.Series, start: int) -> pl.Series:
        """Text, booleans or numbers. Blank text is no label."""
        if is_text(labels.dtype):
            return blank_as_null(labels)
        if labels.dtype.is_integer() or labels.dtype == pl.Boolean:
            return labels
        return Values.clean(labels, start)

    @staticmethod
    def check(values: pl.Series, least: int) -> None:
        """Refuse distinct labels that are too few or too many, or several fractions."""
        if values.dtype.is_float() and len(values) > 2 and (values % 1 != 0).any():
            raise ColumnError(
                f"The target {values.name!r} is continuous, not classes. Fit a regression."
            )
        if not least <= len(values) <= MOST_CLASSES:
            raise ColumnError(
                f"The target {values.name!r} has {len(values)} class(es); "
                f"a classifier needs from 2 to {MOST_CLASSES}."
            )

    @classmethod
    def fit(cls, labels: pl.DataFrame) -> Self:
        """The distinct labels, sorted."""
        values = labels.to_series().unique().sort()
        cls.check(values, least=2)
        return cls(values.to_numpy())

    def encode(self, labels: pl.DataFrame) -> np.ndarray:
        """Each label's position among the classes, or −1."""
        codes, column = self._codes(), labels.to_series()
        present = column.unique()
        found = pl.Series([codes.get(label, -1) for label in present], dtype=pl.Int32)
        return column.replace_strict(present, found).cast(pl.Int32).to_numpy()

    def weights(self, class_weight: ClassWeight, totals: np.ndarray) -> np.ndarray:
        """A weight for each class, given the total weight of each one's rows."""
        if class_weight == "balanced":
            return np.asarray(totals.mean() / totals)
        weights, codes = np.ones(self.n_classes), self._codes()
        given = class_weight if isinstance(class_weight, Mapping) else {}
        # A fold of a cross-validation may lack a class, but then it weights all those that it has.
        if (unknown := [c for c in given if c not in codes]) and not codes.keys() <= given.keys():
            raise ParameterError(f"class_weight has {unknown[0]!r}; the classes are {list(codes)}.")
        for label in given.keys() & codes.keys():
            weights[codes[label]] = given[label]
        if not weights.any():
            raise ParameterError("class_weight is zero for every class.")
        return weights

    def validate(self, outputs: np.ndarray, truth: np.ndarray, weight: np.ndarray) -> Validation:
        """Accuracy."""
        score = np.average(outputs.argmax(axis=1) == truth, weights=weight)
        commonest = np.bincount(truth + 1, weight)[1:].max() / weight.sum(dtype=float)
        return Validation("accuracy", float(score), float(commonest), len(truth))

    def decode(self, outputs: np.ndarray) -> np.ndarray:
        """The likeliest class."""
        classes: np.ndarray = self.values[outputs.argmax(axis=1)]
        return classes

    def to_document(self) -> Document:
        """The classes and their NumPy dtype."""
        return {"classes": self.values.tolist(), "dtype": self.values.dtype.name}

    @classmethod
    def from_document(cls, document: Document) -> Self:
        """The inverse of `to_document`."""
        return cls(np.array(document["classes"], document["dtype"]))

    def _codes(self) -> dict[Any, int]:
        return {value: code for code, value in enumerate(self.values.tolist())}


@dataclass(frozen=True)
class Values:
    """The `Target` of a regressor, with a scaling for each of its targets."""

    scalings: list[Scaling]
    n_classes = None

    @staticmethod
    def columns_of(y: TargetLike) -> list[Any]:
        """Several targets are a list of names, a table or a matrix."""
        if isinstance(y, list | tuple) and y and all(isinstance(name, str) for name in y):
            return list(dict.fromkeys(y))
        if is_frame(y):
            return as_frame(y).get_columns()
        shape = np.asarray(y, dtype=None if hasattr(y, "dtype") else object).shape
        if len(shape) == 2 and shape[1] > 1:
            return as_frame(y, [f"y{index}" for index in range(shape[1])]).get_columns()
        return [y]

    @staticmethod
    def clean(labels: pl.Series, start: int) -> pl.Series:
        """Finite numbers, as Float64."""
        if not (labels.dtype.is_numeric() or isinstance(labels.dtype, pl.Boolean | pl.Null)):
            raise ColumnError(f"The target {labels.name!r} is {labels.dtype}, not numbers.")
        labels = labels.cast(pl.Float64)
        if labels.is_infinite().any():
            row = start + labels.is_infinite().arg_true()[0]
            raise ColumnError(f"The target {labels.name!r} is infinite at index {row}.")
        return labels

    @classmethod
    def fit(cls, labels: pl.DataFrame) -> Self:
        """Each target's mean and deviation."""
        for column in labels:
            if not column.count():
                raise ColumnError(f"The target {column.name!r} has no value in any row.")
        return cls([Scaling.fit(column.drop_nulls().to_numpy()) for column in labels])

    def encode(self, labels: pl.DataFrame) -> np.ndarray:
        """Standardised before the cast, so that a target near 1e9 keeps its digits."""
        if labels.width != len(self.scalings):
            raise ColumnError(f"Expected {len(self.scalings)} target(s); got {labels.columns}.")
        columns = [s.standardise(y.to_numpy()) for s, y in zip(self.scalings, labels, strict=True)]
        return np.stack(columns, axis=1, dtype=np.float32)

    def validate(self, outputs: np.ndarray, truth: np.ndarray, weight: np.ndarray) -> Validation:
        """The root of the mean squared error; of several targets, the mean of those."""
        weights = np.ma.masked_array(weight[:, None] * np.ones(truth.shape), np.isnan(truth))
        scales = [scaling.scale for scaling in self.scalings]
        score, baseline = (
            float(np.mean(((weights * error**2).sum(axis=0) / weights.sum(axis=0)) ** 0.5 * scales))
            for error in (outputs - truth, truth)
        )
        return Validation("RMSE", score, baseline, len(truth))

    def decode(self, outputs: np.ndarray) -> np.ndarray:
        """Values in each target's own unit: a vector, or a column for each of several."""
        columns = [s.restore(column) for s, column in zip(self.scalings, outputs.T, strict=True)]
        return columns[0] if len(columns) == 1 else np.stack(columns, axis=1)

    def to_document(self) -> Document:
        """Each mean and scale."""
        return asdict(self)

    @classmethod
    def from_document(cls, document: Document) -> Self:
        """The inverse of `to_document`."""
        return cls([Scaling(**scaling) for scaling in document["scalings"]])
