"""The regressor."""

from sklearn.base import RegressorMixin

from jax_ratab.estimators.base import RaTabEstimator
from jax_ratab.estimators.targets import Values


class RaTabRegressor(RegressorMixin, RaTabEstimator[Values]):  # type: ignore[misc]
    """Predicts a number, by least squares. `RaTabEstimator` lists the parameters."""

    _kind = "RaTabRegressor"
    _target_type = Values
