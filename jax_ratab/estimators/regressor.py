"""The regressor."""

import copy
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Self, TypeGuard

import jax
import numpy as np
import numpy.typing as npt
import polars as pl
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils.validation import check_is_fitted

from jax_ratab import archive
from jax_ratab.encoding.lazy_columns import Frame, as_struct, with_fields
from jax_ratab.encoding.reading import TrainingTable
from jax_ratab.encoding.targets import NumericTarget, TargetLike
from jax_ratab.estimators.base import RaTabModel
from jax_ratab.estimators.continuation import may_be_the_same
from jax_ratab.estimators.supervised import RaTabEstimator
from jax_ratab.inspection.metrics import NumberOutcomes
from jax_ratab.networks.batch import Batch, sample_positions
from jax_ratab.tasks import (
    LOSSES,
    AbsoluteError,
    LossName,
    Predictor,
    Task,
    Tweedie,
    WithQuantiles,
    point_task,
)
from jax_ratab.training import Examples, as_seen_by, rebatch
from polars_aepc.tables import ColumnError, InputError, ParameterError, TableLike, require

_ROWS_FOR_THE_MEAN = 500_000


@dataclass(kw_only=True, eq=False, repr=False)
class RaTabRegressor(MultiOutputMixin, RegressorMixin, RaTabEstimator[NumericTarget]):  # type: ignore[misc]
    """Predicts a number, or several, and their quantiles. `RaTabEstimator` has more parameters.

    For several targets, `y` is a list of names, a table or a matrix. Each counts the same whatever
    its unit, and a row may lack some. A target with no negative label gets no negative prediction.

    Args:
        loss: `"squared_error"`; `"absolute_error"` to predict the median; `"poisson"` for counts;
            `"gamma"` for amounts above 0; or `"tweedie"` for amounts that are often 0.
    """

    loss: LossName = "squared_error"

    _kind = "RaTabRegressor"
    _target_type = NumericTarget

    def predict_quantiles(self, X: TableLike, quantiles: npt.ArrayLike) -> np.ndarray:
        """The target's quantiles at these levels, calibrated on held-out rows. They never cross.

        The shape is `(rows, quantiles)`, or `(rows, targets, quantiles)` for several targets.
        """
        check_is_fitted(self)
        quantiles_of = self._quantiles_at(quantiles, self.predictor_)
        values = self._map(X, lambda batch: quantiles_of(self._predict(batch)))
        return values[:, 0] if len(self.target_names_) == 1 else values

    def predict_interval(self, X: TableLike, coverage: float = 0.9) -> np.ndarray:
        """Each row's lower and upper bound, between which this share of new labels falls."""
        return self.predict_quantiles(X, _ends_of(coverage))

    def expr(self, *, interval: float | None = None) -> pl.Expr:
        """An elementwise Polars expression for the `prediction`, from the columns by name.

        With several targets or an `interval`, it is a struct of what `with_predictions` adds.
        """
        struct, schema = self._struct(interval)
        return struct.alias("prediction") if len(schema) > 1 else struct.struct.field("prediction")

    def with_predictions(self, frame: Frame, *, interval: float | None = None) -> Frame:
        """A Polars frame with `prediction` added, or `prediction_<target>` for each of several.

        A LazyFrame stays lazy, and streams. With an `interval`'s coverage, each such column is
        followed by its bounds, whose names end in `_lower` and `_upper`.
        """
        struct, schema = self._struct(interval)
        return with_fields(frame, struct, self.table_encoder_.used_columns, schema)

    def score(self, X: TableLike, y: TargetLike, sample_weight: Any = None) -> float:
        """R² on the labelled rows. `y` and the weights are given as `fit` takes them."""
        found = self.outcomes(X, y, sample_weight)
        assert isinstance(found, NumberOutcomes)
        return found.mean_of(r2_score)

    def evaluate(
        self,
        X: TableLike,
        y: TargetLike,
        sample_weight: Any = None,
        *,
        interval: float | None = None,
    ) -> dict[str, float]:
        """The usual metrics on the labelled rows, by scikit-learn's scorer names without `neg_`.

        `y` and the weights are given as `fit` takes them. Each metric is a mean over the targets.
        With an `interval`, `interval_coverage` is the share of labels that such intervals hold.
        """
        found = self.outcomes(X, y, sample_weight)
        assert isinstance(found, NumberOutcomes)
        coverage = {} if interval is None else {"interval_coverage": found.coverage(interval)}
        return found.metrics() | coverage

    def _goes_on_from(self, source: RaTabModel | None, table: TrainingTable) -> TypeGuard[Self]:
        return (
            isinstance(source, RaTabRegressor)
            and may_be_the_same(source.target_names_, table.target_names)
            and isinstance(source.predictor_.task, WithQuantiles)
            and source._fitted_loss == self.loss
            and source.target_.suits(table.labelled.labels)
        )

    def _fit_target(self, table: TrainingTable, earlier: NumericTarget | None) -> NumericTarget:
        task = LOSSES[self.loss]()
        if isinstance(task, Tweedie):
            value, position, index = table.counts.sort("value", "position").row(0)
            if not task.allows(value):
                raise ColumnError(
                    f"loss={self.loss!r} needs labels {task.domain}, but "
                    f"{table.target_names[index]!r} is {value:g} at index {position}."
                )
        centred = not isinstance(task, Tweedie)
        target = NumericTarget.fit(table.labelled.labels, table.counts, centred=centred)
        if earlier is None:
            return target
        non_negative = np.logical_and(earlier.non_negative, target.non_negative).tolist()
        return NumericTarget(earlier.scalings, non_negative, earlier.factors)

    def _task(self, target: NumericTarget) -> Task:
        return WithQuantiles(LOSSES[self.loss]())

    def _task_for_the_future(self, task: Task) -> Task:
        assert isinstance(task, WithQuantiles)
        return task.for_drift_either_way()

    def _finish(self, rows: Examples | Iterable[Examples]) -> None:
        if LOSSES[self.loss] is AbsoluteError or not any(self.target_.non_negative):
            return
        if isinstance(rows, Examples):
            some = as_seen_by(0, rows, sample_positions(len(rows.weight), _ROWS_FOR_THE_MEAN))
        else:
            some = next(rebatch(rows, _ROWS_FOR_THE_MEAN))
        self.target_.match_means(
            self._predict(some.batch), np.asarray(some.target), np.asarray(some.weight)
        )

    def _to_archive(self) -> tuple[archive.Document, archive.Arrays]:
        document, arrays = super()._to_archive()
        has_quantiles = isinstance(self.predictor_.task, WithQuantiles)
        return document | {"task": {"loss": self._fitted_loss, "quantiles": has_quantiles}}, arrays

    @property
    def _fitted_loss(self) -> str:
        point = point_task(self.predictor_.task)
        return next(name for name, kind in LOSSES.items() if type(point) is kind)

    def _saved_task(self, target: NumericTarget, document: archive.Document) -> Task:
        point = LOSSES[document["task"]["loss"]]()
        task = WithQuantiles(point) if document["task"]["quantiles"] else point
        task.adapt(np.ones((1, len(target.scalings))), np.ones(1))
        return task

    def _decode(self, outputs: np.ndarray) -> np.ndarray:
        return np.asarray(self.target_.decode(outputs))

    def _explained(self, of: Any) -> Callable[[np.ndarray], np.ndarray]:
        names = self.target_names_
        if of is None and len(names) > 1:
            raise ParameterError(f"Name the target to explain: of= one of {names}.")
        require([] if of is None else [of], names, "the model's targets")
        index = 0 if of is None else names.index(of)
        return lambda outputs: self._by_target(outputs)[:, index]

    def _exported(self, outputs: jax.Array) -> dict[str, jax.Array]:
        return {"prediction": self.target_.decode(outputs)}

    def _outcomes(
        self, predictor: Predictor, labels: np.ndarray, outputs: np.ndarray, weight: np.ndarray
    ) -> NumberOutcomes:
        def bounds(coverage: float) -> np.ndarray:
            return self._quantiles_at(_ends_of(coverage), predictor)(outputs)

        return NumberOutcomes(labels, self._by_target(outputs), weight, self._fitted_loss, bounds)

    def _by_target(self, outputs: np.ndarray) -> np.ndarray:
        return self._decode(outputs).reshape(len(outputs), len(self.target_names_))

    def _struct(self, interval: float | None) -> tuple[pl.Expr, pl.Schema]:
        """The columns that `with_predictions` adds, and their names."""
        check_is_fitted(self)
        # A query that runs later is not changed by a new fit.
        self = copy.copy(self)
        names = [f"prediction_{name}" for name in self.target_names_]
        names = names if len(names) > 1 else ["prediction"]
        ends = None if interval is None else _ends_of(interval)
        bounds_of = ends and self._quantiles_at(ends, self.predictor_)
        endings = ["", "_lower", "_upper"] if bounds_of else [""]
        schema = pl.Schema({name + end: pl.Float64() for name in names for end in endings})

        def of_batch(batch: Batch) -> np.ndarray:
            outputs = self._predict(batch)
            values = self._by_target(outputs)[..., None]
            values = np.concatenate([values, bounds_of(outputs)], axis=2) if bounds_of else values
            return values.reshape(batch.n_rows, len(schema))

        def columns(rows: pl.DataFrame) -> Iterable[pl.Series]:
            return map(pl.Series, self._map(rows, of_batch).T)

        return as_struct(self.table_encoder_.used_columns, columns, schema), schema

    def _quantiles_at(
        self, quantiles: npt.ArrayLike, predictor: Predictor
    ) -> Callable[[np.ndarray], np.ndarray]:
        """A function from its outputs to these quantiles, as (rows, targets, levels)."""
        levels, task = _shares(quantiles, "quantiles"), predictor.task
        if not isinstance(task, WithQuantiles):
            raise InputError(
                "This model is from a release that learned no quantiles. Fit it again."
            )
        return lambda outputs: self.target_.in_range(task.quantiles(outputs, levels))


def _ends_of(coverage: float) -> list[float]:
    """The levels of the central interval that has this coverage."""
    if np.ndim(coverage):
        raise ParameterError(f"coverage must be one number; got {coverage!r}.")
    [share] = _shares(coverage, "coverage")
    return [(1 - share) / 2, (1 + share) / 2]


def _shares(given: npt.ArrayLike, name: str) -> np.ndarray:
    shares = np.atleast_1d(given)
    is_numbers = shares.ndim == 1 and shares.size and shares.dtype.kind in "fiu"
    if not (is_numbers and ((shares > 0) & (shares < 1)).all()):
        raise ParameterError(f"{name} must be above 0 and below 1; got {given!r}.")
    return shares.astype(float)
