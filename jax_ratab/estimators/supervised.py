"""What the classifier and the regressor share: fitting to labels, and predicting."""

from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, NamedTuple, Self, TypeVar

import numpy as np
from sklearn.utils.validation import check_is_fitted

from jax_ratab import archive
from jax_ratab.blending import Blend, Blender
from jax_ratab.encoding.cross_fitting import without_labels
from jax_ratab.encoding.encoded_table import EncodedTable
from jax_ratab.encoding.folds import Split
from jax_ratab.encoding.labelled_table import FinetuningRows, LabelledTable, known_labels
from jax_ratab.encoding.reading import TrainingTable
from jax_ratab.encoding.targets import Target, TargetLike
from jax_ratab.estimators import recipe, warm_start
from jax_ratab.estimators.architecture import blend_arrays, restore_blend
from jax_ratab.estimators.base import RaTabModel
from jax_ratab.estimators.embedder import RaTabEmbedder
from jax_ratab.estimators.settings import SupervisedSettings
from jax_ratab.estimators.stages import Finetuner, Run, pretrain_members, starting_members
from jax_ratab.networks.encoders.protocols import NewEncoder
from jax_ratab.networks.inference import FrozenModule, infer
from jax_ratab.tasks import Classification, Predictor, Task, Validation
from jax_ratab.training import Examples, HeldOut
from polars_aepc.tables import TableLike, has_names

T = TypeVar("T", bound=Target)

# With a time, the first fine-tuning gets this share of what is left, and the second the rest.
_TRIAL_SHARE = 0.4


class Trial(NamedTuple):
    """A predictor, labelled rows that it was not trained on, and its outputs for them.

    With folds, a row's outputs are from the members and the heads that were fitted without it.
    """

    predictor: Predictor
    rows: HeldOut
    outputs: np.ndarray


@dataclass(kw_only=True, eq=False, repr=False)
class RaTabEstimator(SupervisedSettings, RaTabModel, Generic[T]):
    """Pre-trains one network, and fine-tunes an ensemble of its copies and of new networks.

    `SupervisedSettings` lists the other parameters, and `RaTabModel` the other attributes.

    Args:
        pretrained: A fitted `RaTabEmbedder`, or its saved file, in place of pre-training. Its
            columns, their encoding and its kind of network are taken over.

    Attributes:
        predictor_: The fitted `Predictor`, which blends the members and any kernel heads.
        target_names_: The name of each target.
        validation_: The `Validation` on the held-out rows, or None if there were none.
    """

    pretrained: RaTabEmbedder | archive.FilePath | None = None

    # The classifier makes this a parameter.
    calibrate = True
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
            time: Likewise, each row's time. The latest rows choose when to stop, and are then
                learned from.
            X_unlabeled: More rows to learn the encoding from and to pre-train on.
            X_val: Rows to stop early and to calibrate on, in place of any hold-out.
            y_val: Their labels. If `y` names columns, those of `X_val` by default.
        """
        roles = {"sample_weight": sample_weight, "groups": groups, "time": time}
        self.fit_keeping_held_out(X, y, X_unlabeled=X_unlabeled, X_val=X_val, y_val=y_val, **roles)
        return self

    def fit_keeping_held_out(
        self,
        X: TableLike,
        y: TargetLike,
        *,
        X_unlabeled: TableLike = None,
        X_val: TableLike = None,
        y_val: TargetLike = None,
        **arguments: Any,
    ) -> Trial | None:
        """As `fit`, and give the rows that were held out, which the estimator does not keep."""
        run, X = Run.start(self), self._checked(X, least_rows=1)
        embedder = warm_start.fitted_embedder(self.pretrained, X_unlabeled)

        # Read.
        names = embedder.table_encoder_.columns_ if embedder else None
        arguments |= {"names": names, "seed": run.seed, "verbose": self.verbose}
        table = TrainingTable(X, y, self._target_type, **arguments)
        table.require_labels()
        validation = table.validation_table(X_val, y_val)
        for source, own in ("the table", table), ("the validation rows", validation):
            if own and self.preprocessing is not None:
                own.drop_wild_labels(source)
        target = self._fit_target(table)

        # Encode without the labels.
        wanted = self._new_table_encoder()
        encoder = without_labels(wanted)
        if embedder:
            encoder = warm_start.borrowed_encoder(embedder, wanted, table.features, table.reserved)
        encoded = EncodedTable(table, X_unlabeled, encoder)

        # Split, and encode with them.
        fraction = 0 if validation else self.validation_fraction
        is_mlp = (embedder.network_.encoder if embedder else self.encoder) == "mlp"
        task = self._task(target)
        classifies = isinstance(task, Classification)
        shape = table.n_labelled, encoder.layout.n_columns
        lineup = recipe.lineup(self, shape, is_mlp=is_mlp, classifies=classifies)
        n_folds = lineup.n_folds if self.folds else 1
        split = Split(table, target, encoder.used_columns, fraction, n_folds, run.seed)
        labelled = LabelledTable(encoded, split, None if embedder else wanted, run.seed)
        rows, layout = labelled.rows(validation), labelled.encoder.layout

        # Pre-train, and fine-tune. Only a classifier's calibration bears on when to stop.
        network, encoders = starting_members(run, lineup, encoded, embedder)
        plan = recipe.for_finetuning(self, network, lineup, table.n_labelled, layout)
        finetuner, calibrates = Finetuner(run, network, lineup), self.calibrate and classifies
        pretraining = embedder.history_["pretrain"] if embedder else []
        if not embedder and recipe.pretrains(self):
            with finetuner.compiling(encoders, task, rows, plan, calibrates):
                encoders, pretraining = pretrain_members(run, network, lineup, encoders, encoded)
        refits = table.split_by == "time" and rows.held_out is not None and not validation
        predictor, finetuning = finetuner.train(
            encoders, task, rows, plan, calibrates, _TRIAL_SHARE if refits else 1
        )
        history = {"pretrain": pretraining, "finetune": finetuning}

        # Blend the members and any kernel heads.
        blender = Blender(predictor, recipe.heads(self, task, layout, rows, run.seed))
        blend, trial = self._blended(blender, predictor, rows, target)

        # Learn from the latest rows too, for as many epochs as they found best.
        if refits:
            every_row, task = labelled.all_rows(), self._task_for_the_future(blend.task)
            plan = recipe.for_refitting(plan, finetuning, self.validation_fraction)
            refit = finetuner.train(encoders, task, every_row, plan, calibrate=False)
            # A refit that the time limit cut far short is worse than none.
            if 2 * refit.history[-1]["step"] >= plan.steps:
                rows, history["refit"] = every_row, refit.history
                blend = blender.blend(refit.model, rows.training)

        self._set_fitted(labelled.encoder, has_names(X), network, blend.encoders, history)
        self._set_predictor(blend, target, table.target_names)
        self._finish(rows.training)
        self.validation_ = trial and self.validate(trial)
        return trial

    def trial_on(self, X: TableLike, y: TargetLike) -> Trial:
        """The predictor with other labelled rows, or with a sample of a large LazyFrame's."""
        table = TrainingTable(X, y, self._target_type, names=self.table_encoder_.columns_)
        rows = table.in_order(table.labelled, self.target_names_)
        batch = self.table_encoder_.transform(rows.features)
        examples = Examples(batch, self.target_.encode(rows.labels), rows.weight)
        return Trial(self.predictor_, HeldOut(examples), self._predict(batch))

    def validate(self, trial: Trial) -> Validation:
        """The score on its rows, beside a trivial baseline's."""
        outputs, unit = self.target_.as_predicted(trial.outputs), self.target_.unit
        return trial.predictor.task.score(outputs, *trial.rows.labels, unit)

    def predict(self, X: TableLike) -> np.ndarray:
        """A prediction for each row, in the labels' own type or the target's own unit.

        Columns match by name, and extra ones are ignored. One row may be a dict.
        """
        return self._map(X, lambda batch: self.target_.decode(self._predict(batch)))

    def __sklearn_clone__(self) -> Self:
        # A clone of the embedder would be unfitted.
        clone: Self = super().__sklearn_clone__()
        clone.pretrained = self.pretrained
        return clone

    @abstractmethod
    def _fit_target(self, table: TrainingTable) -> T:
        """Learn how to encode the table's labels."""

    @abstractmethod
    def _task(self, target: T) -> Task:
        """What the networks learn for that target."""

    def _task_for_the_future(self, task: Task) -> Task:
        """A task that was calibrated on the latest rows, for the rows that will come after them."""
        return task

    def _finish(self, rows: Examples | Iterable[Examples]) -> None:
        """Adjust the fitted model to the rows that it was trained on."""

    def _saved_task(self, target: T, document: archive.Document) -> Task:
        """A task with variables of the shapes that the saved file has."""
        return self._task(target)

    def _scored(
        self, X: TableLike, y: TargetLike, weight: Any
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The labels, predictions and weights of the labelled rows, given as `fit` takes them."""
        check_is_fitted(self)
        X, names = self._checked(X, least_rows=1), self.table_encoder_.columns_
        self._check_width(X)
        table = TrainingTable(X, y, self._target_type, sample_weight=weight, names=names)
        table.require_labels()
        pieces = (table.in_order(rows.with_a_label(), self.target_names_) for rows in table)
        found = [(r.labels.to_numpy(), self.predict(r.features), r.weight) for r in pieces]
        labels, predictions, weights = map(np.concatenate, zip(*found, strict=True))
        return labels, predictions, weights

    def _blended(
        self, blender: Blender, predictor: Predictor, rows: FinetuningRows, target: T
    ) -> tuple[Blend, Trial | None]:
        """The blend, tuned and calibrated on any held-out rows."""
        if rows.held_out is None:
            return blender.blend(predictor, rows.training), None
        known = known_labels(rows.held_out, target)
        outputs = blender.tune(predictor, rows.training, rows.folds, known)
        if self.calibrate:
            outputs = predictor.task.calibrate(outputs, *known.labels)
        blend = blender.blend(predictor, rows.training)
        if len(outputs) < rows.held_out.examples.batch.n_rows:
            # Validation rows of a class that training lacked are scored too.
            outputs = infer(blend, rows.held_out.examples.batch)
        return blend, Trial(blend, rows.held_out, outputs)

    def _set_predictor(self, predictor: Blend, target: T, names: list[str]) -> None:
        self.predictor_, self._predict = predictor, FrozenModule(predictor)
        self.target_, self.target_names_ = target, names

    def _to_archive(self) -> tuple[archive.Document, archive.Arrays]:
        document, arrays = super()._to_archive()
        document["target"] = {"names": self.target_names_, **self.target_.to_document()}
        document["validation"] = self.validation_ and self.validation_._asdict()
        document["variants"] = self.predictor_.n_variants
        return document, arrays | blend_arrays(self.predictor_)

    @classmethod
    def _from_archive(
        cls, document: archive.Document, arrays: archive.Arrays, encoder: NewEncoder | None
    ) -> Self:
        self = super()._from_archive(document, arrays, encoder)
        target = cls._target_type.from_document(document["target"])
        task, layout = self._saved_task(target, document), self.table_encoder_.layout
        predictor = restore_blend(arrays, self.encoders_, layout, task, document["variants"])
        self._set_predictor(predictor, target, document["target"]["names"])
        self.validation_ = document["validation"] and Validation(**document["validation"])
        return self
