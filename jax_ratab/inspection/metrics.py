"""Predictions beside their labels, and scikit-learn's metrics of them."""

import math
import warnings
from collections.abc import Callable
from functools import partial
from typing import NamedTuple, Self

import numpy as np
import polars as pl
from sklearn import metrics

from jax_ratab.tasks import LOSSES, Tweedie, Validation
from polars_aepc.tables import ColumnError

# A class is rare if the commonest has over this many times its rows.
_RARE = 4

_OF_NUMBERS = {
    "root_mean_squared_error": metrics.root_mean_squared_error,
    "mean_squared_error": metrics.mean_squared_error,
    "mean_absolute_error": metrics.mean_absolute_error,
    "median_absolute_error": metrics.median_absolute_error,
    "r2": metrics.r2_score,
}


class ClassOutcomes(NamedTuple):
    """A classifier's answers for labelled rows. Classes are given by their positions.

    Attributes:
        truth: Each row's class, or −1 for one that the model lacks, and gives a probability of 0.
        positive: Of two classes, the one that precision and recall are about.
    """

    truth: np.ndarray
    probabilities: np.ndarray
    predicted: np.ndarray
    weight: np.ndarray
    positive: int | None

    @property
    def shares(self) -> np.ndarray:
        """Each class's share of the rows."""
        totals = np.bincount(self.truth + 1, self.weight, self.probabilities.shape[1] + 1)
        return np.asarray(totals[1:] / totals.sum())

    @property
    def accuracy(self) -> float:
        """The share of the rows whose class was predicted."""
        return float(np.average(self.truth == self.predicted, weights=self.weight))

    def constant(self) -> Self:
        """The outcomes of predicting the classes' shares for every row."""
        shares = np.broadcast_to(self.shares / self.shares.sum(), self.probabilities.shape)
        return self._replace(probabilities=shares, predicted=shares.argmax(axis=1))

    @property
    def judged(self) -> list[int]:
        """The positive class, or else every class, as far as some rows have it and some do not."""
        varies = (self.shares > 0) & (self.shares < 1)
        return [code for code in np.flatnonzero(varies).tolist() if self.positive in (None, code)]

    def area(self, metric: Callable[..., float]) -> float:
        """The mean over the `judged` classes of a metric that ranks each against the rest."""
        areas = [
            metric(self.truth == code, self.probabilities[:, code], sample_weight=self.weight)
            for code in self.judged
        ]
        return float(np.mean(areas)) if areas else math.nan

    def metrics(self) -> dict[str, float]:
        """A metric that these rows leave undefined, such as the AUC of one class, is NaN."""
        if not self.shares.any():
            raise ColumnError("No row has a label that is one of the model's classes.")
        weighted = {"sample_weight": self.weight}
        n_classes, hard = self.probabilities.shape[1], (self.truth, self.predicted)
        with_unknown = np.pad(self.probabilities, [(0, 0), (1, 0)])
        given = {"labels": np.arange(-1, n_classes), **weighted}
        ending, labels = ("_macro", None) if self.positive is None else ("", [self.positive])
        found = {"roc_auc_ovr" if ending else "roc_auc": self.area(metrics.roc_auc_score)}
        if not ending:
            found["average_precision"] = self.area(metrics.average_precision_score)
        found["log_loss"] = metrics.log_loss(self.truth, with_unknown, **given)
        found["brier_score"] = metrics.brier_score_loss(
            self.truth, with_unknown, scale_by_half=n_classes == 2, **given
        )
        *scores, _ = metrics.precision_recall_fscore_support(
            *hard, labels=labels, average="macro", zero_division=0, **weighted
        )
        found |= zip((name + ending for name in ("precision", "recall", "f1")), scores, strict=True)
        # These warn if a class is in no row.
        with warnings.catch_warnings(category=UserWarning, action="ignore"):
            found["matthews_corrcoef"] = metrics.matthews_corrcoef(*hard, **weighted)
            found["balanced_accuracy"] = metrics.balanced_accuracy_score(*hard, **weighted)
        found["accuracy"] = self.accuracy
        return {name: float(value) for name, value in found.items()}


class NumberOutcomes(NamedTuple):
    """A regressor's answers for labelled rows, with a column for each target.

    Attributes:
        truth: With NaN for a target that a row lacks.
        loss: The name of the model's.
        bounds: From a coverage to the intervals, as (rows, targets, 2).
    """

    truth: np.ndarray
    predicted: np.ndarray
    weight: np.ndarray
    loss: str
    bounds: Callable[[float], np.ndarray]

    def constant(self) -> Self:
        """The outcomes of predicting each target's mean for every row."""
        weights = self.weight[:, None] * ~np.isnan(self.truth)
        means = np.nansum(weights * self.truth, axis=0) / weights.sum(axis=0).clip(1e-300)
        return self._replace(predicted=np.broadcast_to(means, self.truth.shape))

    def metrics(self) -> dict[str, float]:
        """The deviance of a loss that has one is added, if the labels allow it."""
        # One row has no R², which is then NaN.
        with warnings.catch_warnings(category=UserWarning, action="ignore"):
            found = {name: self.mean_of(metric) for name, metric in _OF_NUMBERS.items()}
        if not np.any(self.truth == 0):
            relative = metrics.mean_absolute_percentage_error
            found["mean_absolute_percentage_error"] = self.mean_of(relative)
        task, least = LOSSES[self.loss](), np.nanmin(self.truth, initial=1)
        if isinstance(task, Tweedie) and task.allows(least) and np.all(self.predicted > 0):
            deviance = partial(metrics.mean_tweedie_deviance, power=task.power)
            found[f"mean_{self.loss}_deviance"] = self.mean_of(deviance)
        return found

    def mean_of(self, metric: Callable[..., float]) -> float:
        """The mean over the targets of a metric, each on the rows that have that target."""
        is_uniform = np.all(self.weight == self.weight[0])
        scores = [
            metric(y[has], predicted[has], sample_weight=None if is_uniform else self.weight[has])
            for y, predicted in zip(self.truth.T, self.predicted.T, strict=True)
            if (has := ~np.isnan(y)).any()
        ]
        return float(np.mean(scores))

    def coverage(self, wanted: float) -> float:
        """The share of the labels that lie within the intervals of this coverage."""
        lower, upper = np.moveaxis(self.bounds(wanted), -1, 0)
        is_within = (lower <= self.truth) & (self.truth <= upper)
        return float(np.average(is_within, weights=self.weight[:, None] * ~np.isnan(self.truth)))


Outcomes = ClassOutcomes | NumberOutcomes


def compared(outcomes: Outcomes) -> pl.DataFrame:
    """Each `metric`, for the `model` and for a `constant` prediction."""
    own, constant = outcomes.metrics(), outcomes.constant().metrics()
    rows = [(name, value, constant.get(name)) for name, value in own.items()]
    return pl.DataFrame(rows, ["metric", "model", "constant"], orient="row")


def headline(outcomes: Outcomes, validation: Validation) -> Validation:
    """The score to lead with. Where a class is rare, accuracy says little, so it is the ROC AUC."""
    if not isinstance(outcomes, ClassOutcomes):
        return validation
    shares = outcomes.shares[outcomes.shares > 0]
    if outcomes.judged and shares.max() > _RARE * shares.min():
        return Validation("ROC AUC", outcomes.area(metrics.roc_auc_score), 0.5, validation.rows)
    return Validation("accuracy", outcomes.accuracy, float(shares.max(initial=0)), validation.rows)
