"""The regressor."""

from dataclasses import dataclass

import polars as pl
from sklearn.base import MultiOutputMixin, RegressorMixin

from jax_ratab.estimators.supervised import RaTabEstimator
from jax_ratab.estimators.targets import Values


@dataclass(kw_only=True, eq=False, repr=False)
class RaTabRegressor(MultiOutputMixin, RegressorMixin, RaTabEstimator[Values]):  # type: ignore[misc]
    """Predicts a number, or several, by least squares. `RaTabEstimator` lists the parameters.

    For several targets, `y` is a list of names, a table or a matrix. Each counts the same whatever
    its unit, and a row may lack some.
    """

    _kind = "RaTabRegressor"
    _target_type = Values

    def _prediction_columns(self, rows: pl.DataFrame) -> pl.DataFrame:
        values = self.predict(rows)
        if values.ndim == 1:
            return pl.DataFrame({"prediction": values})
        names = [f"prediction_{name}" for name in self.target_names_]
        return pl.DataFrame(list(map(pl.Series, names, values.T)))
