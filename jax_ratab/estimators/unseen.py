"""Rows that a model is judged on, each by networks that did not train on it."""

from typing import NamedTuple, Self

import numpy as np

from jax_ratab.batch import Batch
from jax_ratab.estimators.labelled import Split
from jax_ratab.inference import infer
from jax_ratab.predictor import Predictor
from jax_ratab.training.batches import Examples, taken
from jax_ratab.training.validation import out_of_fold


class UnseenRows(NamedTuple):
    """Encoded rows, and with `folds`, the one member that each was hidden from."""

    examples: Examples
    folds: np.ndarray | None = None

    @classmethod
    def of(cls, split: Split) -> Self | None:
        """The rows that a fit held out, if it did."""
        if split.folds is not None and isinstance(split.training, Examples):
            held = split.folds >= 0
            return cls(taken(split.training, held), split.folds[held])
        return cls(split.validation) if split.validation else None

    def where(self, rows: np.ndarray) -> Self:
        """Some of them."""
        return type(self)(
            taken(self.examples, rows), None if self.folds is None else self.folds[rows]
        )

    def outputs(self, predictor: Predictor, batch: Batch | None = None) -> np.ndarray:
        """The predictor's outputs for these rows, or for a changed `batch` of them."""
        batch = self.examples.batch if batch is None else batch
        if self.folds is None:
            return infer(predictor, batch)
        return out_of_fold(predictor, batch, self.folds)
