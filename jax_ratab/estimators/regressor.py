"""The regressor."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import numpy.typing as npt
import polars as pl
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils.validation import check_is_fitted

from jax_ratab import archive
from jax_ratab.encoding.lazy_columns import Frame, with_outputs
from jax_ratab.encoding.reading import TrainingTable
from jax_ratab.encoding.targets import NumericTarget, TargetLike
from jax_ratab.estimators.supervised import RaTabEstimator
from jax_ratab.networks.batch import Batch, sample_positions
from jax_ratab.tasks import (
    LOSSES,
    AbsoluteError,
    LossName,
    Task,
    Tweedie,
    WithQuantiles,
    point_task,
)
from jax_ratab.training import Examples, as_seen_by, rebatch
from polars_aepc.tables import ColumnError, InputError, ParameterError, TableLike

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
        quantiles_of = self._quantiles_at(quantiles)
        values = self._map(X, lambda batch: quantiles_of(self._predict(batch)))
        return values[:, 0] if len(self.target_names_) == 1 else values

    def predict_interval(self, X: TableLike, coverage: float = 0.9) -> np.ndarray:
        """Each row's lower and upper bound, between which this share of new labels falls."""
        return self.predict_quantiles(X, _ends_of(coverage))

    def with_predictions(self, frame: Frame, *, interval: float | None = None) -> Frame:
        """A Polars frame with `prediction` added, or `prediction_<target>` for each of several.

        A LazyFrame stays lazy, and streams. With an `interval`'s coverage, each such column is
        followed by its bounds, whose names end in `_lower` and `_upper`.
        """
        return with_outputs(frame, partial(self._prediction_columns, interval=interval))

    def score(self, X: TableLike, y: TargetLike, sample_weight: Any = None) -> float:
        """R² on the labelled rows. `y` and the weights are given as `fit` takes them."""
        labels, predictions, weight = self._scored(X, y, sample_weight)
        if labels.shape[1] != len(self.target_names_):
            raise ColumnError(
                f"Expected {len(self.target_names_)} target(s); got {labels.shape[1]}."
            )
        scores = [
            r2_score(own[present], predicted[present], sample_weight=weight[present])
            for own, predicted in zip(labels.T, predictions.reshape(labels.shape).T, strict=True)
            if (present := ~np.isnan(own)).any()
        ]
        return float(np.mean(scores))

    def _fit_target(self, table: TrainingTable) -> NumericTarget:
        task = LOSSES[self.loss]()
        if isinstance(task, Tweedie):
            value, position, index = table.counts.sort("value", "position").row(0)
            if not task.allows(value):
                raise ColumnError(
                    f"loss={self.loss!r} needs labels {task.domain}, but "
                    f"{table.target_names[index]!r} is {value:g} at index {position}."
                )
        centred = not isinstance(task, Tweedie)
        return NumericTarget.fit(table.labelled.labels, table.counts, centred=centred)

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
        task = self.predictor_.task
        point = point_task(task)
        loss = next(name for name, kind in LOSSES.items() if type(point) is kind)
        return document | {"task": {"loss": loss, "quantiles": point is not task}}, arrays

    def _saved_task(self, target: NumericTarget, document: archive.Document) -> Task:
        point = LOSSES[document["task"]["loss"]]()
        task = WithQuantiles(point) if document["task"]["quantiles"] else point
        task.adapt(np.ones((1, len(target.scalings))), np.ones(1))
        return task

    def _prediction_columns(self, rows: pl.DataFrame, interval: float | None) -> pl.DataFrame:
        names = [f"prediction_{name}" for name in self.target_names_]
        names = names if len(names) > 1 else ["prediction"]
        bounds_of = None if interval is None else self._quantiles_at(_ends_of(interval))
        endings = ["", "_lower", "_upper"] if bounds_of else [""]
        columns = [name + ending for name in names for ending in endings]

        def of_batch(batch: Batch) -> np.ndarray:
            outputs = self._predict(batch)
            values = self.target_.decode(outputs).reshape(batch.n_rows, len(names), 1)
            values = np.concatenate([values, bounds_of(outputs)], axis=2) if bounds_of else values
            return values.reshape(batch.n_rows, len(columns))

        return pl.DataFrame(list(map(pl.Series, columns, self._map(rows, of_batch).T)))

    def _quantiles_at(self, quantiles: npt.ArrayLike) -> Callable[[np.ndarray], np.ndarray]:
        """A function from the networks' outputs to these quantiles, as (rows, targets, levels)."""
        check_is_fitted(self)
        levels, task = _shares(quantiles, "quantiles"), self.predictor_.task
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
