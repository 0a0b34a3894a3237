"""The classifier."""

import copy
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Self, TypeGuard

import jax
import numpy as np
import polars as pl
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from jax_ratab.encoding.lazy_columns import Frame, as_struct, with_fields
from jax_ratab.encoding.reading import TrainingTable
from jax_ratab.encoding.targets import ClassTarget, TargetLike
from jax_ratab.estimators.base import RaTabModel
from jax_ratab.estimators.continuation import may_be_the_same
from jax_ratab.estimators.settings import ClassWeight, Flag, Share, check_settings
from jax_ratab.estimators.supervised import RaTabEstimator
from jax_ratab.inspection.metrics import ClassOutcomes
from jax_ratab.tasks import Classification, Predictor
from polars_aepc.tables import ParameterError, TableLike


@dataclass(kw_only=True, eq=False, repr=False)
class RaTabClassifier(ClassifierMixin, RaTabEstimator[ClassTarget]):  # type: ignore[misc]
    """Predicts a class: text, a boolean or a number. `RaTabEstimator` lists the other parameters.

    Args:
        class_weight: A weight for some of the classes, or `"balanced"` for all to weigh the same.
        calibrate: Whether the probabilities' sharpness is fitted on the held-out rows.
        threshold: Of two classes, the positive one is predicted from this probability up. It and
            `pos_label` can be set after the fit.
        pos_label: The positive class of two, for the threshold, `evaluate` and `explain`. By
            default it is the second of `classes_`.
    """

    class_weight: ClassWeight | None = None
    calibrate: Flag = True
    threshold: Share | None = None
    pos_label: Any = None

    _kind = "RaTabClassifier"
    _target_type = ClassTarget

    @property
    def classes_(self) -> np.ndarray:
        """The classes, sorted."""
        return self.target_.values

    def predict_proba(self, X: TableLike) -> np.ndarray:
        """Each row's probability of each of `classes_`."""
        return self._map(X, lambda batch: _probabilities(self._predict(batch)))

    def expr(self, *, probabilities: bool = False) -> pl.Expr:
        """An elementwise Polars expression for the `prediction`, from the columns by name.

        With `probabilities`, it is a struct of the columns that `with_predictions` adds.
        """
        check_is_fitted(self)
        # A query that runs later is not changed by a new fit or a new threshold.
        outputs = copy.copy(self)._prediction_columns
        struct = as_struct(self.table_encoder_.used_columns, outputs, self._prediction_schema)
        return struct.alias("prediction") if probabilities else struct.struct.field("prediction")

    def with_predictions(self, frame: Frame) -> Frame:
        """A Polars frame with `prediction` added, and `probability_<class>` for each class.

        A LazyFrame stays lazy, and streams.
        """
        struct, used = self.expr(probabilities=True), self.table_encoder_.used_columns
        return with_fields(frame, struct, used, self._prediction_schema)

    def score(self, X: TableLike, y: TargetLike, sample_weight: Any = None) -> float:
        """The accuracy on the labelled rows. `y` and the weights are given as `fit` takes them."""
        found = self.outcomes(X, y, sample_weight)
        assert isinstance(found, ClassOutcomes)
        return found.accuracy

    def evaluate(self, X: TableLike, y: TargetLike, sample_weight: Any = None) -> dict[str, float]:
        """The usual metrics on the labelled rows, by scikit-learn's scorer names without `neg_`.

        `y` and the weights are given as `fit` takes them.
        """
        return self.outcomes(X, y, sample_weight).metrics()

    def _goes_on_from(self, source: RaTabModel | None, table: TrainingTable) -> TypeGuard[Self]:
        return (
            isinstance(source, RaTabClassifier)
            and may_be_the_same(source.target_names_, table.target_names)
            and not set(source.classes_.tolist()).isdisjoint(table.counts.to_series())
        )

    def _fit_target(self, table: TrainingTable, earlier: ClassTarget | None) -> ClassTarget:
        target = ClassTarget.fit(
            table.counts, self.class_weight, earlier.values if earlier else None
        )
        self._positive(target)
        return target

    def _task(self, target: ClassTarget) -> Classification:
        return Classification(len(target.values))

    def _positive(self, target: ClassTarget) -> int | None:
        """The position of the positive class, if there are two."""
        if len(target.values) == 2:
            return 1 if self.pos_label is None else target.position(self.pos_label, "pos_label")
        for name in ("threshold", "pos_label"):
            if getattr(self, name) is not None:
                raise ParameterError(f"{name} is for two classes; there are {len(target.values)}.")
        return None

    def _chosen(self, probabilities: Any) -> Any:
        """The position of each row's predicted class; in NumPy or JAX."""
        if self.threshold is None:
            return probabilities.argmax(axis=1)
        check_settings(self)
        positive = self._positive(self.target_)
        return ((probabilities[:, positive] >= self.threshold) == bool(positive)).astype(int)

    def _decode(self, outputs: np.ndarray) -> np.ndarray:
        return np.asarray(self.classes_[self._chosen(_probabilities(outputs))])

    def _explained(self, of: Any) -> Callable[[np.ndarray], np.ndarray]:
        code = self._positive(self.target_) if of is None else self.target_.position(of, "of")
        if code is None:
            raise ParameterError(f"Name the class to explain: of= one of {self.classes_.tolist()}.")
        return lambda outputs: _probabilities(outputs)[:, code]

    def _exported(self, outputs: jax.Array) -> dict[str, jax.Array]:
        probabilities = _probabilities(outputs)
        return {"prediction": self._chosen(probabilities), "probabilities": probabilities}

    def _outcomes(
        self, predictor: Predictor, labels: np.ndarray, outputs: np.ndarray, weight: np.ndarray
    ) -> ClassOutcomes:
        probabilities, positive = _probabilities(outputs), self._positive(self.target_)
        return ClassOutcomes(labels, probabilities, self._chosen(probabilities), weight, positive)

    @property
    def _prediction_schema(self) -> pl.Schema:
        classes = pl.Series(self.classes_.tolist())
        names = [f"probability_{label}" for label in classes.cast(pl.String)]
        return pl.Schema({"prediction": classes.dtype, **dict.fromkeys(names, pl.Float64())})

    def _prediction_columns(self, rows: pl.DataFrame) -> Iterator[pl.Series]:
        probabilities = self.predict_proba(rows)
        yield pl.Series(self.classes_.tolist()).gather(self._chosen(probabilities))
        yield from map(pl.Series, probabilities.T)


def _probabilities(outputs: Any) -> Any:
    """From logits to float64 that add up to 1; in NumPy or JAX."""
    odds = outputs.__array_namespace__().exp(outputs.astype(np.float64))
    return odds / odds.sum(axis=1, keepdims=True)
