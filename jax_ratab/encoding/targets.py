"""Labels as a network learns them: class codes, or standardised numbers."""

import warnings
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any, Literal, Self, TypeAlias

import numpy as np
import polars as pl
from sklearn.exceptions import DataConversionWarning

from jax_ratab.archive import Document
from jax_ratab.encoding.cleaning import blank_as_null, nan_as_null
from jax_ratab.encoding.scaling import Scaling, power_of_two
from jax_ratab.encoding.wild_labels import extremes
from polars_aepc import tables

MOST_CLASSES = 1000
_MOST_EFFECTS = 16

ClassWeight = Mapping[Any, float] | Literal["balanced"] | None
TargetLike: TypeAlias = Any
"""An array, a Series, or the name of a column of the table."""


def split_target(frame: pl.DataFrame, y: TargetLike) -> tuple[pl.DataFrame, pl.Series]:
    """The features, and the target with null for each unlabelled row.

    A column with the target's name and values is not left among the features.
    """
    if isinstance(y, str):
        tables.require([y], frame.columns, "the table")
        y = frame.get_column(y)
    target = tables.as_target(y, frame.height)
    if target.name in frame.columns and frame.get_column(target.name).equals(target):
        frame = frame[[name for name in frame.columns if name != target.name]]
    return frame, nan_as_null(tables.safely_named(target))


class ClassTarget:
    """One target, whose labels are these sorted `values` and whose encoding is their positions."""

    unit = np.ones(1)

    def __init__(self, values: np.ndarray) -> None:
        self.values = values
        self.stratum_sizes = self._weights = np.ones(len(values))
        self._codes = {value: code for code, value in enumerate(values.tolist())}

    @classmethod
    def fit(
        cls, counts: pl.DataFrame, class_weight: ClassWeight, known: np.ndarray | None = None
    ) -> Self:
        """Learn from what `count` gave. Any `known` classes are kept, though no row has them."""
        present, *found = (column.to_numpy() for column in counts)
        self = cls(present if known is None else np.union1d(known, present))
        _check_classes(pl.Series(counts.columns[0], self.values.tolist()), least=2)
        sizes, totals = np.zeros((2, len(self.values)))
        positions = [self._codes[value] for value in present.tolist()]
        sizes[positions], totals[positions] = found
        weights = self._read(class_weight)
        if class_weight == "balanced":
            weights[positions] = totals.mean() / totals[positions]
        self.stratum_sizes, self._weights = sizes, weights / np.average(weights, weights=totals)
        return self

    @staticmethod
    def columns_of(y: TargetLike) -> list[Any]:
        """There is one target."""
        if isinstance(y, np.ndarray) and y.shape[1:] == (1,):
            message = "A column-vector y was passed when a 1d array was expected."
            warnings.warn(message, DataConversionWarning, stacklevel=5)
        return [y.collect() if isinstance(y, pl.LazyFrame) else y]

    @staticmethod
    def clean(labels: pl.Series, start: int) -> pl.Series:
        """Check labels, the first of which is row `start`. Blank text is no label."""
        is_exact = (
            tables.is_text(labels.dtype) or labels.dtype.is_integer() or labels.dtype == pl.Boolean
        )
        return blank_as_null(labels) if is_exact else NumericTarget.clean(labels, start)

    @staticmethod
    def count(labels: pl.DataFrame, metadata: pl.DataFrame, so_far: pl.DataFrame) -> pl.DataFrame:
        """Add a piece's labels to the counts so far: each class, its rows and their weight."""
        [name], weight = labels.columns, metadata["weight"]
        new = labels.with_columns(pl.lit(1.0).alias(f"{name}_n"), weight.alias(f"{name}_w"))
        counts = (pl.concat([so_far, new]) if so_far.width else new).group_by(name).sum()
        _check_classes(counts.to_series(), least=0)
        return counts.sort(name)

    def encode(self, labels: pl.DataFrame) -> np.ndarray:
        """Each label's position among the classes, or −1."""
        present = labels.to_series().unique()
        found = pl.Series([self._codes.get(label, -1) for label in present], dtype=pl.Int32)
        return labels.to_series().replace_strict(present, found).cast(pl.Int32).to_numpy()

    def as_array(self, labels: pl.DataFrame) -> np.ndarray:
        """The labels as metrics take them, which is as they are encoded."""
        return self.encode(labels)

    def restore(self, encoded: np.ndarray) -> np.ndarray:
        """The same, from their encoding."""
        return encoded

    def position(self, label: Any, parameter: str) -> int:
        """The position of a class, which may be given as it is printed."""
        printed = {str(value): code for value, code in self._codes.items()}
        printed = {text.lower(): code for text, code in printed.items()} | printed
        if (code := self._codes.get(label, printed.get(str(label)))) is None:
            raise tables.ParameterError(
                f"{parameter} is {label!r}; the classes are {list(self._codes)}."
            )
        return code

    def as_predicted(self, outputs: np.ndarray) -> np.ndarray:
        """Probabilities are predicted as the network gives them."""
        return outputs

    def for_aepc(self, labels: pl.DataFrame) -> pl.Series:
        """Text, since AEPC would take numbers for amounts."""
        return labels.to_series().cast(pl.String)

    def for_effects(self, labels: pl.DataFrame) -> np.ndarray:
        """An indicator of each class, or of the second of two. Many classes have random codes."""
        n_classes = len(self.values)
        codes = np.eye(n_classes)[:, 1:] if n_classes == 2 else np.eye(n_classes)
        if n_classes > _MOST_EFFECTS:
            codes = np.random.default_rng(0).normal(size=(n_classes, _MOST_EFFECTS))
        return np.asarray(codes[self.encode(labels)])

    def to_document(self) -> Document:
        """The classes and their NumPy dtype."""
        return {"classes": self.values.tolist(), "dtype": self.values.dtype.name}

    @classmethod
    def from_document(cls, document: Document) -> Self:
        """The inverse of `to_document`."""
        return cls(np.array(document["classes"], document["dtype"]))

    def strata(self, encoded: np.ndarray) -> np.ndarray:
        """The groups of rows that each fold gets its share of: the classes, and −1 if unknown."""
        return encoded

    def weights(self, encoded: np.ndarray) -> np.ndarray:
        """The weight of each row's class, which is 1 on average and for an unknown class."""
        return np.asarray(np.append(self._weights, 1)[encoded])

    def _read(self, class_weight: ClassWeight) -> np.ndarray:
        given, codes = class_weight if isinstance(class_weight, Mapping) else {}, self._codes
        # A fold of a cross-validation may lack a class, but then it weights all those that it has.
        if (unknown := [c for c in given if c not in codes]) and not codes.keys() <= given.keys():
            raise tables.ParameterError(
                f"class_weight has {unknown[0]!r}; the classes are {list(codes)}."
            )
        weights = np.array([given.get(label, 1) for label in codes], float)
        if not weights.any():
            raise tables.ParameterError("class_weight is zero for every class.")
        return weights


def _check_classes(values: pl.Series, least: int) -> None:
    """Refuse distinct labels that are too few or too many, or several fractions."""
    if values.dtype.is_float() and len(values) > 2 and (values % 1 != 0).any():
        raise tables.ColumnError(f"The target {values.name!r} is continuous. Fit a regression.")
    if not least <= len(values) <= MOST_CLASSES:
        raise tables.ColumnError(
            f"The target {values.name!r} has {len(values)} class(es); "
            f"a classifier needs from 2 to {MOST_CLASSES}."
        )


class NumericTarget:
    """One or more targets, each less a constant and divided by its `unit`.

    Attributes:
        non_negative: Whether each has no negative label, and so gets no negative prediction.
        factors: What each one's predictions are multiplied by, so that their mean is the labels'.
    """

    stratum_sizes = np.array([np.inf])

    def __init__(
        self, scalings: list[Scaling], non_negative: list[bool], factors: list[float]
    ) -> None:
        self.scalings, self.unit = scalings, np.array([scaling.scale for scaling in scalings])
        self.non_negative, self.factors = non_negative, factors

    @classmethod
    def fit(cls, labels: pl.DataFrame, extremes: pl.DataFrame, *, centred: bool = True) -> Self:
        """Learn from a sample of the labels, and from what `count` gave."""
        scalings, non_negative = [], []
        for index, column in enumerate(labels):
            if not column.count():
                raise tables.ColumnError(f"The target {column.name!r} has no value in any row.")
            scaling = Scaling.fit(column.drop_nulls().to_numpy())
            scalings.append(scaling if centred else Scaling(0.0, abs(scaling.mean) or 1.0))
            non_negative.append(bool((extremes.filter(target=index)["value"] >= 0).all()))
        return cls(scalings, non_negative, [1.0] * labels.width)

    @staticmethod
    def columns_of(y: TargetLike) -> list[Any]:
        """Several targets are a list of names, a table or a matrix."""
        if isinstance(y, list | tuple) and y and all(isinstance(name, str) for name in y):
            return list(dict.fromkeys(y))
        if tables.is_frame(y):
            return tables.as_frame(y).get_columns()
        shape = np.asarray(y, dtype=None if hasattr(y, "dtype") else object).shape
        if len(shape) == 2 and shape[1] > 1:
            return tables.as_frame(y, [f"y{index}" for index in range(shape[1])]).get_columns()
        return [y]

    @staticmethod
    def clean(labels: pl.Series, start: int) -> pl.Series:
        """Check that labels, the first of which is row `start`, are finite numbers."""
        if not (labels.dtype.is_numeric() or isinstance(labels.dtype, pl.Boolean | pl.Null)):
            raise tables.ColumnError(f"The target {labels.name!r} is {labels.dtype}, not numbers.")
        labels = labels.cast(pl.Float64)
        if labels.is_infinite().any():
            row = start + labels.is_infinite().arg_true()[0]
            raise tables.ColumnError(f"The target {labels.name!r} is infinite at index {row}.")
        return labels

    @staticmethod
    def count(labels: pl.DataFrame, metadata: pl.DataFrame, so_far: pl.DataFrame) -> pl.DataFrame:
        """Keep each target's extremes, which a sample might miss."""
        return extremes(labels, metadata["position"], so_far)

    def as_array(self, labels: pl.DataFrame) -> np.ndarray:
        """The labels with a column for each target, and NaN for one that is missing."""
        if labels.width != len(self.scalings):
            raise tables.ColumnError(
                f"Expected {len(self.scalings)} target(s); got {labels.columns}."
            )
        return labels.to_numpy()

    def encode(self, labels: pl.DataFrame) -> np.ndarray:
        """Standardised before the cast, so that a target near 1e9 keeps its digits."""
        pairs = zip(self.scalings, self.as_array(labels).T, strict=True)
        return np.stack([scaling.standardise(y) for scaling, y in pairs], axis=1, dtype=np.float32)

    def restore(self, encoded: Any) -> Any:
        """The inverse of `encode`, for an array whose second axis starts with the targets.

        This method and the next two work in NumPy or JAX.
        """
        columns = [s.restore(encoded[:, i]) for i, s in enumerate(self.scalings)]
        return encoded.__array_namespace__().stack(columns, axis=1)

    def in_range(self, encoded: Any) -> Any:
        """As `restore`, with 0 for a negative value of a target that has none."""
        floors = np.where(self.non_negative, 0, -np.inf).reshape(-1, *[1] * (encoded.ndim - 2))
        return self.restore(encoded).clip(floors)

    def decode(self, outputs: Any) -> Any:
        """The predictions: a vector, or a column for each of several targets."""
        values = self.in_range(outputs) * np.array(self.factors)
        return values[:, 0] if len(self.scalings) == 1 else values

    def as_predicted(self, outputs: np.ndarray) -> np.ndarray:
        """The encoding of what `decode` gives, which is what a score must judge."""
        values = self.decode(outputs).reshape(len(outputs), -1)
        return self.encode(pl.DataFrame(values, orient="row"))

    def suits(self, labels: pl.DataFrame) -> bool:
        """Whether other labels are about as large as those that it was fitted to."""
        sizes = np.sqrt(np.ma.masked_invalid(self.encode(labels) ** 2).mean(axis=0))
        return bool(np.all((sizes > 0.01) & (sizes < 10)))

    def match_means(self, outputs: np.ndarray, encoded: np.ndarray, weight: np.ndarray) -> None:
        """Set the `factors` from these rows. Cutting predictions off at 0 raises their mean."""
        labels = self.restore(encoded)
        wanted = weight @ np.nan_to_num(labels).clip(0)
        found = weight @ np.where(np.isnan(labels), 0, self.in_range(outputs))
        applies = np.logical_and(self.non_negative, found > 0)
        self.factors = np.divide(wanted, found, np.ones(len(found)), where=applies).tolist()

    def for_aepc(self, labels: pl.DataFrame) -> pl.Series | None:
        """The target, unless there are several."""
        return labels.to_series() if labels.width == 1 else None

    def for_effects(self, labels: pl.DataFrame) -> np.ndarray:
        """The first 16 targets on a scale near 1, with NaN for a label that is missing."""
        return np.asarray(labels.to_numpy() / list(map(power_of_two, self.unit)))[:, :_MOST_EFFECTS]

    def to_document(self) -> Document:
        """Each target's constant, unit, sign and factor."""
        scalings = list(map(asdict, self.scalings))
        return {"scalings": scalings, "non_negative": self.non_negative, "factors": self.factors}

    @classmethod
    def from_document(cls, document: Document) -> Self:
        """The inverse of `to_document`."""
        scalings = [Scaling(**scaling) for scaling in document["scalings"]]
        return cls(scalings, document["non_negative"], document["factors"])

    def strata(self, encoded: np.ndarray) -> np.ndarray:
        """All rows are in one stratum."""
        return np.zeros(len(encoded), int)

    def weights(self, encoded: np.ndarray) -> float:
        """No row weighs more because of its label."""
        return 1.0


Target = ClassTarget | NumericTarget
