"""What the classifier and the regressor share: fitting to labels, and predicting."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np
import polars as pl
from sklearn.base import is_classifier

from jax_ratab import archive
from jax_ratab.estimators import warm_start, weights
from jax_ratab.estimators.base import RaTabModel
from jax_ratab.estimators.embedder import RaTabEmbedder
from jax_ratab.estimators.holdout import HoldOut
from jax_ratab.estimators.labelled import LabelledRows, validation_rows
from jax_ratab.estimators.rows import LabelledTable
from jax_ratab.estimators.stages import Stages
from jax_ratab.estimators.targets import Target, Validation
from jax_ratab.estimators.unlabelled import AllRows
from jax_ratab.estimators.unseen import UnseenRows
from jax_ratab.inference import Frozen
from jax_ratab.predictor import Predictor
from jax_ratab.tables.lazy_columns import Frame, with_outputs
from jax_ratab.tables.target_column import TargetLike
from polars_aepc import InputError
from polars_aepc.inputs import TableLike, has_names

T = TypeVar("T", bound=Target)

_PRETRAINING_SHARE = 0.3
# In less time than this, compiling a second stage would leave too little for the first.
_SECONDS_FOR_BOTH_STAGES = 20


@dataclass(kw_only=True, eq=False, repr=False)
class RaTabEstimator(RaTabModel, Generic[T]):
    """Pre-trains one network, and fine-tunes an ensemble of its copies.

    `RaTabModel` lists the other parameters and attributes.

    Args:
        n_members: The size of the ensemble.
        pretrained: A fitted `RaTabEmbedder`, or its saved file, in place of pre-training. Its
            columns, their encoding and its kind of network are taken over.
        finetune_steps: The most batches to fine-tune on. By default it follows the table's shape.
        validation_fraction: The most that a member is validated on and not trained on, as a share
            of the labelled rows, unless `X_val` is given. With 0, nothing stops early.
        folds: Whether each member holds out other rows, so that the ensemble learns from all.

    Attributes:
        predictor_: The fitted `Predictor`.
        target_names_: The name of each target.
        validation_: The `Validation` on the held-out rows, or None if there were none.
    """

    n_members: int = 5
    pretrained: RaTabEmbedder | archive.FilePath | None = None
    finetune_steps: int | None = None
    validation_fraction: float = 0.2
    folds: bool = True

    _target_type: ClassVar[type[Any]]

    def fit(
        self,
        X: TableLike,
        y: TargetLike,
        *,
        sample_weight: Any = None,
        groups: Any = None,
        time: Any = None,
        X_unlabeled: TableLike = None,
        X_val: TableLike = None,
        y_val: TargetLike = None,
    ) -> Self:
        """Pre-train on the features of all rows, then fine-tune on those with a label.

        Args:
            X: A Polars, pandas or Arrow table, or a NumPy matrix. A large LazyFrame streams.
            y: An array, a Series, or the name of a column of `X`. Null and NaN mean unlabelled.
            sample_weight: Each row's weight in the loss, as an array or a column's name.
            groups: Likewise, each row's group. A group's rows are held out together.
            time: Likewise, each row's time. The latest rows are held out.
            X_unlabeled: More rows to learn the encoding from and to pre-train on.
            X_val: Rows to stop early and to calibrate on, in place of any hold-out.
            y_val: Their labels. If `y` names columns, those of `X_val` by default.
        """
        roles = {"sample_weight": sample_weight, "groups": groups, "time": time}
        self.fit_with_hold_out(X, y, X_unlabeled=X_unlabeled, X_val=X_val, y_val=y_val, **roles)
        return self

    def fit_with_hold_out(
        self,
        X: TableLike,
        y: TargetLike,
        *,
        X_unlabeled: TableLike = None,
        X_val: TableLike = None,
        y_val: TargetLike = None,
        **roles: Any,
    ) -> UnseenRows | None:
        """As `fit`, and give the rows that were held out, which the estimator does not keep."""
        stages = Stages(self.get_params(deep=False))
        if y is None:
            raise InputError("fit requires y to be passed, but the target y is None.")
        X, embedder = self._checked(X, least_rows=1), None
        if self.pretrained is not None:
            embedder = warm_start.fitted_embedder(self.pretrained)
            if X_unlabeled is not None:
                raise InputError(
                    "With pretrained, X_unlabeled has no use. Give it to the embedder."
                )
        source = LabelledTable(
            X,
            y,
            self._target_type,
            **roles,
            names=embedder and embedder.table_encoder_.columns_,
            seed=stages.seed,
            verbose=self.verbose,
        )
        given = source.like(X_val, y_val)
        hold_out = HoldOut(
            0 if given else self.validation_fraction,
            self.n_members if self.folds else 1,
            source.split_by,
            stages.seed,
        )
        class_weight = getattr(self, "class_weight", None)
        labelled = LabelledRows[T](source, self._target_type, class_weight, hold_out)

        table = self._new_table_encoder()
        if embedder:
            table = warm_start.borrowed_encoder(embedder, table, source.features, source.reserved)
        else:
            rows = AllRows(source.table, labelled.sample, X_unlabeled)
            table = rows.fit(table, labelled.labels_for_aepc())
        split = labelled.split(table, stages.seed)
        if given:
            split = split._replace(validation=labelled.encode(given, table))

        if embedder:
            network: archive.Document = {**embedder.network_, "members": self.n_members}
            members = embedder.encoders_.repeated(self.n_members)
            pretraining = embedder.history_["pretrain"]
        else:
            network = stages.describe(table.layout)
            has_time = (self.time_limit or np.inf) >= _SECONDS_FOR_BOTH_STAGES
            members, pretraining = stages.pretrain(
                network, table, rows, shared=True, time_share=_PRETRAINING_SHARE * has_time
            )
        predictor, finetuning = stages.finetune(
            members, split, table.layout, labelled.target.n_classes, labelled.n_labelled
        )

        history = {"pretrain": pretraining, "finetune": finetuning}
        self._set_fitted(table, has_names(X), network, predictor.encoders, history)
        self._set_predictor(predictor, labelled.target, source.target_names)
        unseen = UnseenRows.of(split)
        self.validation_ = unseen and self.validate(unseen)
        return unseen

    def unseen_rows(self, X: TableLike, y: TargetLike) -> UnseenRows:
        """Other labelled rows, or a sample of a large LazyFrame's, encoded for `validate`."""
        table = LabelledTable(X, y, self._target_type, names=self.table_encoder_.columns_)
        return UnseenRows(validation_rows(table, self.table_encoder_, self.target_))

    def validate(self, rows: UnseenRows) -> Validation:
        """The score on those rows, beside a trivial baseline's."""
        _, truth, weight = rows.examples
        outputs = rows.outputs(self.predictor_)
        return self.target_.validate(outputs, np.asarray(truth), np.asarray(weight))

    def predict(self, X: TableLike) -> np.ndarray:
        """A prediction for each row, in the labels' own type or the target's own unit.

        Columns match by name, and extra ones are ignored. One row may be a dict.
        """
        return self._map(X, lambda batch: self.target_.decode(self._predict(batch)))

    def with_predictions(self, frame: Frame) -> Frame:
        """A Polars frame with `prediction` added. A LazyFrame stays lazy, and streams.

        A classifier also adds `probability_<class>` for each class. Several targets give
        `prediction_<target>` for each.
        """
        return with_outputs(frame, self._prediction_columns)

    def __sklearn_clone__(self) -> Self:
        # A clone of the embedder would be unfitted.
        clone: Self = super().__sklearn_clone__()
        clone.pretrained = self.pretrained
        return clone

    @abstractmethod
    def _prediction_columns(self, rows: pl.DataFrame) -> pl.DataFrame:
        """What `with_predictions` adds to these rows."""

    def _set_predictor(self, predictor: Predictor, target: T, names: list[str]) -> None:
        self.predictor_, self._predict = predictor, Frozen(predictor)
        self.target_, self.target_names_ = target, names

    def _to_archive(self) -> tuple[archive.Document, archive.Arrays]:
        document, arrays = super()._to_archive()
        document["target"] = {"names": self.target_names_, **self.target_.to_document()}
        document["validation"] = self.validation_ and self.validation_._asdict()
        return document, arrays | weights.head_arrays(self.predictor_)

    @classmethod
    def _from_archive(cls, document: archive.Document, arrays: archive.Arrays) -> Self:
        self = super()._from_archive(document, arrays)
        predictor = weights.restore_predictor(arrays, self.encoders_, is_classifier(self))
        target = document["target"]
        self._set_predictor(predictor, cls._target_type.from_document(target), target["names"])
        self.validation_ = document["validation"] and Validation(**document["validation"])
        return self
