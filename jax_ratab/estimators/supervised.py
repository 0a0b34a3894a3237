"""What the classifier and the regressor share: fitting to labels, and saving."""

from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self, TypeGuard

import numpy as np

from jax_ratab import archive
from jax_ratab.blending import Blend, Blender
from jax_ratab.encoding.cross_fitting import without_labels
from jax_ratab.encoding.encoded_table import EncodedTable
from jax_ratab.encoding.folds import Split
from jax_ratab.encoding.labelled_table import FinetuningRows, LabelledTable, known_labels
from jax_ratab.encoding.reading import TrainingTable
from jax_ratab.encoding.targets import TargetLike
from jax_ratab.estimators import recipe, warm_start
from jax_ratab.estimators.architecture import blend_arrays, restore_blend
from jax_ratab.estimators.base import RaTabModel
from jax_ratab.estimators.continuation import Continuation
from jax_ratab.estimators.predicting import SupervisedModel, T, Trial
from jax_ratab.estimators.settings import SupervisedSettings
from jax_ratab.estimators.stages import Finetuner, Run, pretrain_members, starting_members
from jax_ratab.inspection.shapley import column_quantiles
from jax_ratab.inspection.watching import TrainingSummary
from jax_ratab.networks.batch import sample_positions
from jax_ratab.networks.encoders.protocols import NewEncoder
from jax_ratab.networks.ensemble import Ensemble
from jax_ratab.networks.inference import infer
from jax_ratab.tasks import Classification, Predictor, Task, Validation
from jax_ratab.training import Examples
from polars_aepc.tables import TableLike, has_names

# With a time, the first fine-tuning gets this share of what is left, and the second the rest.
_TRIAL_SHARE = 0.4
_ROWS_FOR_QUANTILES = 4000


@dataclass(kw_only=True, eq=False, repr=False)
class RaTabEstimator(SupervisedSettings, SupervisedModel[T]):
    """Pre-trains one network, and fine-tunes an ensemble of its copies and of new networks.

    `SupervisedSettings` lists the other parameters, and `SupervisedModel` the attributes.

    Args:
        pretrained: A fitted estimator, or its saved file, in place of pre-training. Its columns,
            their encoding and its kind of network are taken over. If it predicts the same target,
            this fit goes on from its predictions.
    """

    pretrained: RaTabModel | archive.FilePath | None = None

    # The classifier makes this a parameter.
    calibrate = True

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
        source = warm_start.fitted_model(self.pretrained, X_unlabeled)

        # Read.
        names = source.table_encoder_.columns_ if source else None
        arguments |= {"names": names, "seed": run.seed, "verbose": self.verbose}
        table = TrainingTable(X, y, self._target_type, **arguments)
        table.require_labels()
        validation = table.validation_table(X_val, y_val)
        for where, own in ("the table", table), ("the validation rows", validation):
            if own and self.preprocessing is not None:
                own.drop_wild_labels(where)
        earlier = source if self._goes_on_from(source, table) else None
        target = self._fit_target(table, earlier and earlier.target_)

        # Encode without the labels.
        wanted = self._new_table_encoder()
        encoder = without_labels(wanted)
        if source:
            encoder = warm_start.borrowed_encoder(source, wanted, table.features, table.reserved)
        encoded = EncodedTable(table, X_unlabeled, encoder)

        # Split, and encode with them.
        fraction = 0 if validation else self.validation_fraction
        is_mlp = (source.network_.encoder if source else self.encoder) == "mlp"
        task = self._task(target)
        classifies = isinstance(task, Classification)
        shape = table.n_labelled, encoder.layout.n_columns
        lineup = recipe.lineup(self, shape, is_mlp=is_mlp, classifies=classifies)
        going_on = earlier and Continuation(earlier, target, task, table.n_labelled)
        lineup = going_on.lineup if going_on else lineup
        n_folds = lineup.n_folds if self.folds else 1
        split = Split(table, target, encoder.used_columns, fraction, n_folds, run.seed)
        labelled = LabelledTable(encoded, split, None if source else wanted, run.seed)
        rows, layout = labelled.rows(validation), labelled.encoder.layout

        # Pre-train, and fine-tune. Only a classifier's calibration bears on when to stop.
        start: Ensemble[Any] | Predictor
        if earlier and going_on:
            network, start, task = earlier.network_, going_on.start, going_on.start.task
        else:
            network, start = starting_members(run, lineup, encoded, source)
        n_earlier = going_on.n_earlier if going_on else 0
        plan = recipe.for_finetuning(self, network, lineup, table.n_labelled, n_earlier, layout)
        finetuner, calibrates = Finetuner(run, network, lineup), self.calibrate and classifies
        pretraining = source.history_["pretrain"] if source else []
        if not source and recipe.pretrains(self):
            assert isinstance(start, Ensemble)
            with finetuner.compiling(start, task, rows, plan, calibrates):
                start, pretraining = pretrain_members(run, network, lineup, start, encoded)
        refits = table.split_by == "time" and rows.held_out is not None and not validation
        predictor, finetuning = finetuner.train(
            start, task, rows, plan, calibrates, _TRIAL_SHARE if refits else 1
        )
        history = {"pretrain": pretraining, "finetune": finetuning}

        # Blend the members and any kernel heads.
        heads = recipe.heads(self, task, layout, rows, run.seed)
        if going_on:
            known = rows.held_out and known_labels(rows.held_out, target)
            predictor = going_on.part_way(predictor, known, calibrate=calibrates)
        blender = going_on.blender(predictor, heads) if going_on else Blender(predictor, heads)
        blend, trial = self._blended(blender, predictor, rows, target)

        # Learn from the latest rows too, for as many epochs as they found best.
        if refits:
            every_row, task = labelled.all_rows(), self._task_for_the_future(blend.task)
            plan = recipe.for_refitting(plan, finetuning, self.validation_fraction)
            refit = finetuner.train(start, task, every_row, plan, calibrate=False)
            # A refit that the time limit cut far short is worse than none.
            if 2 * refit.history[-1]["step"] >= plan.steps:
                rows, history["refit"] = every_row, refit.history
                predictor = refit.model
                if going_on:
                    predictor = going_on.part_way(predictor, None, calibrate=False)
                blend = blender.blend(predictor, rows.training)
        if going_on:
            going_on.steady(blend, len(trial.outputs) if trial else 0)

        # Keep what `check` and `explain` need to know about the rows.
        encoder, sample = labelled.encoder, table.sample.features
        times = [table.split_column] if table.split_by == "time" else []
        summary = TrainingSummary.of(encoder, sample, times)
        some = encoder.transform(sample[sample_positions(sample.height, _ROWS_FOR_QUANTILES)])
        self._set_fitted(encoder, has_names(X), network, blend.encoders, history, summary)
        self._set_predictor(blend, target, table.target_names, column_quantiles(some))
        if not going_on:
            self._finish(rows.training)
        self.validation_ = trial and self.validate(trial)
        return trial

    def __sklearn_clone__(self) -> Self:
        # A clone of the pre-trained model would be unfitted.
        clone: Self = super().__sklearn_clone__()
        clone.pretrained = self.pretrained
        return clone

    @abstractmethod
    def _goes_on_from(self, source: RaTabModel | None, table: TrainingTable) -> TypeGuard[Self]:
        """Whether the pre-trained model predicts this table's target, in the same way."""

    @abstractmethod
    def _fit_target(self, table: TrainingTable, earlier: T | None) -> T:
        """Learn how to encode the table's labels, to suit a model with any `earlier` encoding."""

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
        labels, weight = rows.held_out.labels
        own_weight = weight / np.maximum(target.weights(labels), 1e-30)
        return blend, Trial(blend, rows.held_out, outputs, own_weight)

    def _to_archive(self) -> tuple[archive.Document, archive.Arrays]:
        document, arrays = super()._to_archive()
        document["target"] = {"names": self.target_names_, **self.target_.to_document()}
        document["validation"] = self.validation_ and self.validation_._asdict()
        document["variants"] = self.predictor_.n_variants
        return document, arrays | blend_arrays(self.predictor_) | {"quantiles": self._quantiles}

    @classmethod
    def _from_archive(
        cls, document: archive.Document, arrays: archive.Arrays, encoder: NewEncoder | None
    ) -> Self:
        self = super()._from_archive(document, arrays, encoder)
        target = cls._target_type.from_document(document["target"])
        task, layout = self._saved_task(target, document), self.table_encoder_.layout
        predictor = restore_blend(arrays, self.encoders_, layout, task, document["variants"])
        quantiles = np.broadcast_to(
            arrays["quantiles"], (len(arrays["quantiles"]), layout.n_columns)
        )
        self._set_predictor(predictor, target, document["target"]["names"], quantiles)
        self.validation_ = document["validation"] and Validation(**document["validation"])
        return self
