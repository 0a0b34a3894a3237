"""The classifier."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score

from jax_ratab.encoding.lazy_columns import Frame, with_outputs
from jax_ratab.encoding.reading import TrainingTable
from jax_ratab.encoding.targets import ClassTarget, TargetLike
from jax_ratab.estimators.settings import ClassWeight, Flag
from jax_ratab.estimators.supervised import RaTabEstimator
from jax_ratab.networks.batch import Batch
from jax_ratab.tasks import Classification
from polars_aepc.tables import TableLike


@dataclass(kw_only=True, eq=False, repr=False)
class RaTabClassifier(ClassifierMixin, RaTabEstimator[ClassTarget]):  # type: ignore[misc]
    """Predicts a class: text, a boolean or a number. `RaTabEstimator` lists the other parameters.

    Args:
        class_weight: A weight for some of the classes, or `"balanced"` for all to weigh the same.
        calibrate: Whether the probabilities' sharpness is fitted on the held-out rows.
    """

    class_weight: ClassWeight | None = None
    calibrate: Flag = True

    _kind = "RaTabClassifier"
    _target_type = ClassTarget

    @property
    def classes_(self) -> np.ndarray:
        """The classes, sorted."""
        return self.target_.values

    def predict_proba(self, X: TableLike) -> np.ndarray:
        """Each row's probability of each of `classes_`."""
        return self._map(X, self._probabilities)

    def with_predictions(self, frame: Frame) -> Frame:
        """A Polars frame with `prediction` added, and `probability_<class>` for each class.

        A LazyFrame stays lazy, and streams.
        """
        return with_outputs(frame, self._prediction_columns)

    def score(self, X: TableLike, y: TargetLike, sample_weight: Any = None) -> float:
        """The accuracy on the labelled rows. `y` and the weights are given as `fit` takes them."""
        labels, predictions, weight = self._scored(X, y, sample_weight)
        return float(accuracy_score(labels[:, 0], predictions, sample_weight=weight))

    def _fit_target(self, table: TrainingTable) -> ClassTarget:
        return ClassTarget.fit(table.counts, self.class_weight)

    def _task(self, target: ClassTarget) -> Classification:
        return Classification(len(target.values))

    def _probabilities(self, batch: Batch) -> np.ndarray:
        odds = np.exp(self._predict(batch), dtype=np.float64)
        probabilities: np.ndarray = odds / odds.sum(axis=1, keepdims=True)
        return probabilities

    def _prediction_columns(self, rows: pl.DataFrame) -> pl.DataFrame:
        probabilities = self.predict_proba(rows)
        classes = pl.Series("prediction", self.classes_.tolist())
        names = [f"probability_{label}" for label in classes.cast(pl.String)]
        likeliest = classes.gather(probabilities.argmax(axis=1))
        return pl.DataFrame([likeliest, *map(pl.Series, names, probabilities.T)])
