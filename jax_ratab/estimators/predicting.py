"""What a fitted classifier and a fitted regressor share: predicting, judging and exporting."""

import os
from abc import abstractmethod
from collections.abc import Callable, Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

import jax
import numpy as np
import polars as pl
from flax import nnx
from sklearn.utils.validation import check_is_fitted

from jax_ratab.blending import Blend
from jax_ratab.encoding.reading import TrainingTable
from jax_ratab.encoding.targets import Target, TargetLike
from jax_ratab.estimators.base import RaTabModel
from jax_ratab.inspection.metrics import Outcomes
from jax_ratab.inspection.shapley import Explainer
from jax_ratab.networks.encoders.transformer import Transformer
from jax_ratab.networks.inference import FrozenModule
from jax_ratab.tasks import Predictor, Validation
from jax_ratab.training import Examples, HeldOut
from polars_aepc.tables import InputError, TableLike, unused_name
from polars_aepc.tables.files import PathOrFile, replacing

T = TypeVar("T", bound=Target)

# Explaining a row may take this many multiplications, which two cores do in some 30 ms.
_PRODUCTS_TO_EXPLAIN, _MOST_CALLS = 8e8, 2000


class Trial(NamedTuple):
    """A predictor, labelled rows that it was not trained on, and its outputs for them.

    With folds, a row's outputs are from the members and the heads that were fitted without it.

    Attributes:
        weight: The rows' own weights, without their classes'.
    """

    predictor: Predictor
    rows: HeldOut
    outputs: np.ndarray
    weight: np.ndarray


class SupervisedModel(RaTabModel, Generic[T]):
    """A model that predicts a target.

    Attributes:
        predictor_: The fitted `Predictor`, which blends the members and any kernel heads.
        target_names_: The name of each target.
        validation_: The `Validation` on the held-out rows, or None if there were none.
    """

    _target_type: ClassVar[type[Any]]

    def predict(self, X: TableLike) -> np.ndarray:
        """A prediction for each row, in the labels' own type or the target's own unit.

        Columns match by name, and extra ones are ignored. One row may be a dict.
        """
        return self._map(X, lambda batch: self._decode(self._predict(batch)))

    def explain(self, X: TableLike, *, of: Any = None) -> pl.DataFrame:
        """Each column's contribution to each row's prediction, as sampled Shapley values.

        There is a column for each that the model uses, and then `base`, which is the prediction
        before anything is known about the row. A row adds up to the prediction, or for a
        classifier to the probability of a class. The same row always gets the same explanation.

        Args:
            X: The rows. A column of theirs that is named `base` gets a trailing underscore.
            of: Which class or target. Of two classes, it is the positive one by default.
        """
        check_is_fitted(self)
        explained, used = self._explained(of), self.table_encoder_.used_columns
        explainer = Explainer(
            lambda batch: explained(self._predict(batch)),
            self.table_encoder_,
            self._quantiles,
            min(_PRODUCTS_TO_EXPLAIN / self._products_for_a_row, _MOST_CALLS),
        )
        names = [unused_name(name, used) if name == "base" else name for name in used]
        contributions = self._map(X, explainer)
        columns = dict(zip(names, contributions.T, strict=True))
        return pl.DataFrame(columns | {"base": np.full(len(contributions), explainer.base)})

    def to_onnx(self, path: PathOrFile) -> None:
        """Write one ONNX file that predicts from raw columns. It needs the `onnx` extra.

        Each column that is used is a 1-D input of its own name: float64 for numbers, with NaN for a
        gap; strings for categories, with `""`; and int64 microseconds for dates, with NumPy's NaT.
        The outputs are `prediction`, and for a classifier `probabilities`.

        Raises:
            InputError: The model has something that ONNX cannot express, such as free text.
        """
        check_is_fitted(self)
        if not find_spec("onnx"):
            raise InputError("Exporting needs the onnx package. Install it: pip install onnx")
        from jax_ratab.export import onnx_model

        classes = getattr(self, "classes_", None)
        model = onnx_model(self.table_encoder_, self.predictor_, self._exported, classes)
        if not isinstance(path, str | os.PathLike):
            path.write(model.SerializeToString())
            return
        with replacing(Path(path)) as draft:
            draft.write_bytes(model.SerializeToString())

    def outcomes(self, X: TableLike, y: TargetLike, sample_weight: Any = None) -> Outcomes:
        """The predictions for all labelled rows beside their labels, which metrics are made of."""
        check_is_fitted(self)
        X, names = self._checked(X, least_rows=1), self.table_encoder_.columns_
        self._check_width(X)
        table = TrainingTable(X, y, self._target_type, sample_weight=sample_weight, names=names)
        table.require_labels()
        pieces = (table.in_order(rows.with_a_label(), self.target_names_) for rows in table)
        found = [
            (self.target_.as_array(r.labels), self._map(r.features, self._predict), r.weight)
            for r in pieces
        ]
        return self._outcomes(self.predictor_, *map(np.concatenate, zip(*found, strict=True)))

    def trial_on(self, X: TableLike, y: TargetLike, sample_weight: Any = None) -> Trial:
        """The predictor with other labelled rows, or with a sample of a large LazyFrame's."""
        names = self.table_encoder_.columns_
        table = TrainingTable(X, y, self._target_type, sample_weight=sample_weight, names=names)
        rows = table.in_order(table.labelled, self.target_names_)
        batch = self.table_encoder_.transform(rows.features)
        examples = Examples(batch, self.target_.encode(rows.labels), rows.weight)
        return Trial(self.predictor_, HeldOut(examples), self._predict(batch), rows.weight)

    def outcomes_of(self, trial: Trial) -> Outcomes:
        """Its predictions beside their labels."""
        labels = self.target_.restore(trial.rows.labels[0])
        return self._outcomes(trial.predictor, labels, trial.outputs, trial.weight)

    def validate(self, trial: Trial) -> Validation:
        """The score on its rows, beside a trivial baseline's."""
        outputs, unit = self.target_.as_predicted(trial.outputs), self.target_.unit
        return trial.predictor.task.score(outputs, *trial.rows.labels, unit)

    @abstractmethod
    def _decode(self, outputs: np.ndarray) -> np.ndarray:
        """From the predictor's outputs to what `predict` gives."""

    @abstractmethod
    def _explained(self, of: Any) -> Callable[[np.ndarray], np.ndarray]:
        """A function from the predictor's outputs to the number that `explain` shares out."""

    @abstractmethod
    def _exported(self, outputs: jax.Array) -> Mapping[str, jax.Array]:
        """From the predictor's outputs to the ONNX model's, with a class as its position."""

    @abstractmethod
    def _outcomes(
        self, predictor: Predictor, labels: np.ndarray, outputs: np.ndarray, weight: np.ndarray
    ) -> Outcomes:
        """The outcomes for labels in the form that the target's `as_array` gives."""

    def _set_predictor(
        self, predictor: Blend, target: T, names: list[str], quantiles: np.ndarray
    ) -> None:
        self.predictor_, self._predict = predictor, FrozenModule(predictor)
        self.target_, self.target_names_, self._quantiles = target, names, quantiles
        weights = nnx.state((predictor.networks, predictor.heads), nnx.Not(nnx.RngState))
        is_transformer = isinstance(predictor.encoders.members, Transformer)
        n_uses = quantiles.shape[1] if is_transformer else 1
        self._products_for_a_row = n_uses * sum(x.size for x in jax.tree.leaves(weights))
