"""Targets as a network learns them: class codes, or standardised numbers."""

from dataclasses import asdict, dataclass
from typing import NamedTuple, Protocol, Self

import numpy as np
import polars as pl

from jax_ratab.archive import Document
from jax_ratab.tables.missing import blank_as_null
from jax_ratab.tables.scaling import Scaling
from polars_aepc import ColumnError
from polars_aepc.columns import is_text

MOST_CLASSES = 1000


class Validation(NamedTuple):
    """A score on held-out rows, beside that of always predicting the mean or the commonest class.

    The same rows chose when to stop, so it is a little hopeful.
    """

    metric: str
    score: float
    baseline: float
    rows: int


class Target(Protocol):
    """The two-way link between labels and a network's outputs. No label given is null."""

    @property
    def n_classes(self) -> int | None:
        """None for regression."""

    @classmethod
    def fit(cls, labels: pl.Series) -> Self:
        """Learn from the training labels."""

    @staticmethod
    def clean(labels: pl.Series) -> pl.Series:
        """Check labels, and put them in the form that the other methods take. Nulls stay."""

    def knows(self, labels: pl.Series) -> np.ndarray:
        """Which of the labels `encode` can take."""

    def encode(self, labels: pl.Series) -> np.ndarray:
        """What `finetune` takes as its target."""

    def validate(self, guesses: np.ndarray, truth: pl.Series, training: pl.Series) -> Validation:
        """Score predictions, and the best constant for the training labels."""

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

    @classmethod
    def fit(cls, labels: pl.Series) -> Self:
        """The distinct labels, sorted."""
        values = labels.unique().sort()
        if not 2 <= len(values) <= MOST_CLASSES:
            raise ColumnError(
                f"The target {labels.name!r} has {len(values)} class(es); "
                f"a classifier needs from 2 to {MOST_CLASSES}."
            )
        return cls(values.to_numpy())

    @staticmethod
    def clean(labels: pl.Series) -> pl.Series:
        """Text, booleans, whole numbers, or any two numbers. Blank text is no label."""
        if is_text(labels.dtype):
            return blank_as_null(labels)
        if labels.dtype.is_integer() or labels.dtype == pl.Boolean:
            return labels
        labels = Values.clean(labels)
        if (labels % 1 != 0).any() and labels.drop_nulls().n_unique() > 2:
            raise ColumnError(
                f"The target {labels.name!r} is continuous, not classes. Fit a regression."
            )
        return labels

    def knows(self, labels: pl.Series) -> np.ndarray:
        """Which labels are among the classes."""
        return self.encode(labels) >= 0

    def encode(self, labels: pl.Series) -> np.ndarray:
        """Each label's position among the classes, or −1."""
        codes = {value: code for code, value in enumerate(self.values.tolist())}
        return np.array([codes.get(label, -1) for label in labels.to_list()], np.int32)

    def validate(self, guesses: np.ndarray, truth: pl.Series, training: pl.Series) -> Validation:
        """Accuracy."""
        labels, commonest = truth.to_numpy(), training.mode().min()
        score, baseline = (float(np.mean(labels == guess)) for guess in (guesses, commonest))
        return Validation("accuracy", score, baseline, len(labels))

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


@dataclass(frozen=True)
class Values:
    """The `Target` of a regressor."""

    scaling: Scaling
    n_classes = None

    @classmethod
    def fit(cls, labels: pl.Series) -> Self:
        """The labels' mean and deviation."""
        return cls(Scaling.fit(labels.to_numpy()))

    @staticmethod
    def clean(labels: pl.Series) -> pl.Series:
        """Finite numbers, as Float64."""
        if not (labels.dtype.is_numeric() or labels.dtype == pl.Boolean):
            raise ColumnError(f"The target {labels.name!r} is {labels.dtype}, not numbers.")
        labels = labels.cast(pl.Float64)
        if labels.is_infinite().any():
            row = labels.is_infinite().arg_true()[0]
            raise ColumnError(f"The target {labels.name!r} is infinite at index {row}.")
        return labels

    def knows(self, labels: pl.Series) -> np.ndarray:
        """Every number."""
        return np.ones(len(labels), bool)

    def validate(self, guesses: np.ndarray, truth: pl.Series, training: pl.Series) -> Validation:
        """The root of the mean squared error."""
        errors = (truth.to_numpy() - guess for guess in (guesses, self.scaling.mean))
        score, baseline = (float(np.hypot.reduce(e, initial=0) / len(e) ** 0.5) for e in errors)
        return Validation("RMSE", score, baseline, len(truth))

    def encode(self, labels: pl.Series) -> np.ndarray:
        """Standardised before any cast, so that a target near 1e9 keeps its digits."""
        return self.scaling.standardise(labels.to_numpy())

    def decode(self, outputs: np.ndarray) -> np.ndarray:
        """Values in the target's own unit."""
        return self.scaling.restore(outputs[:, 0])

    def to_document(self) -> Document:
        """The mean and the scale."""
        return asdict(self.scaling)

    @classmethod
    def from_document(cls, document: Document) -> Self:
        """The inverse of `to_document`."""
        return cls(Scaling(**document))
