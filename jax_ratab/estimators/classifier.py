"""The classifier."""

import numpy as np
from sklearn.base import ClassifierMixin

from jax_ratab.estimators.base import RaTabEstimator
from jax_ratab.estimators.targets import Classes
from polars_aepc.inputs import TableLike


class RaTabClassifier(ClassifierMixin, RaTabEstimator[Classes]):  # type: ignore[misc]
    """Predicts a class: text, a boolean or a number. `RaTabEstimator` lists the parameters."""

    _kind = "RaTabClassifier"
    _target_type = Classes

    @property
    def classes_(self) -> np.ndarray:
        """The classes, sorted."""
        return self.target_.values

    def predict_proba(self, X: TableLike) -> np.ndarray:
        """Each row's probability of each of `classes_`: the mean over the ensemble."""
        odds = np.exp(self._outputs(X), dtype=np.float64)
        probabilities: np.ndarray = odds / odds.sum(axis=1, keepdims=True)
        return probabilities
