"""The regressor."""

import polars as pl
from sklearn.base import MultiOutputMixin, RegressorMixin

from jax_ratab.encoding.reading import TrainingTable
from jax_ratab.encoding.targets import NumericTarget
from jax_ratab.estimators.supervised import RaTabEstimator
from jax_ratab.tasks import SquaredError


class RaTabRegressor(MultiOutputMixin, RegressorMixin, RaTabEstimator[NumericTarget]):  # type: ignore[misc]
    """Predicts a number, or several, by least squares. `RaTabEstimator` lists the parameters.

    For several targets, `y` is a list of names, a table or a matrix. Each counts the same whatever
    its unit, and a row may lack some.
    """

    _kind = "RaTabRegressor"
    _target_type = NumericTarget

    def _fit_target(self, table: TrainingTable) -> NumericTarget:
        return NumericTarget.fit(table.labelled.labels)

    def _task(self, target: NumericTarget) -> SquaredError:
        return SquaredError()

    def _prediction_columns(self, rows: pl.DataFrame) -> pl.DataFrame:
        values = self.predict(rows)
        if values.ndim == 1:
            return pl.DataFrame({"prediction": values})
        names = [f"prediction_{name}" for name in self.target_names_]
        return pl.DataFrame(list(map(pl.Series, names, values.T)))
