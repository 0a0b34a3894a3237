"""The classifier."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from sklearn.base import ClassifierMixin

from jax_ratab.batch import Batch
from jax_ratab.estimators.supervised import RaTabEstimator
from jax_ratab.estimators.targets import Classes, ClassWeight
from polars_aepc.inputs import TableLike


@dataclass(kw_only=True, eq=False, repr=False)
class RaTabClassifier(ClassifierMixin, RaTabEstimator[Classes]):  # type: ignore[misc]
    """Predicts a class: text, a boolean or a number. `RaTabEstimator` lists the other parameters.

    Args:
        class_weight: A weight for some of the classes, or `"balanced"` for all to weigh the same.
        calibrate: Whether the probabilities' sharpness is fitted on the held-out rows.
    """

    class_weight: ClassWeight = None
    calibrate: bool = True

    _kind = "RaTabClassifier"
    _target_type = Classes

    @property
    def classes_(self) -> np.ndarray:
        """The classes, sorted."""
        return self.target_.values

    def predict_proba(self, X: TableLike) -> np.ndarray:
        """Each row's probability of each of `classes_`."""
        return self._map(X, self._probabilities)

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
