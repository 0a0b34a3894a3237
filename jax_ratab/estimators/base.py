"""What the classifier and the regressor share: parameters, fitting, embedding and saving."""

import math
from typing import Any, ClassVar, Generic, Literal, Self, TypeVar

import numpy as np
import polars as pl
from flax import nnx
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from jax_ratab import archive, low_rank
from jax_ratab.batch import Batch
from jax_ratab.ensemble import Ensemble
from jax_ratab.estimators import weights
from jax_ratab.estimators.parameters import check_parameters
from jax_ratab.estimators.rows import Rows
from jax_ratab.estimators.targets import Target, Validation
from jax_ratab.inference import infer
from jax_ratab.predictor import Predictor
from jax_ratab.progress import training_bar
from jax_ratab.tables.encoder import Columns, Preprocessing, TableEncoder
from jax_ratab.tables.target_column import TargetLike, split_target
from jax_ratab.training.finetuning import finetune
from jax_ratab.training.loop import Trained
from jax_ratab.training.optimizer import adamw
from jax_ratab.training.pretraining import pretrain
from jax_ratab.views.ratab import RaTabView
from polars_aepc import InputError
from polars_aepc.inputs import TableLike, as_frame, keep_categories

T = TypeVar("T", bound=Target)

_TABLE_PARAMETERS = ("preprocessing", "categorical", "exclude")
_ENCODER_PARAMETERS = ("width", "n_frequencies", "dropout")


class RaTabEstimator(BaseEstimator, Generic[T]):  # type: ignore[misc]
    """AEPC, RaTab pre-training and fine-tuning of an ensemble, behind `fit` and `predict`.

    Args:
        encoder: The kind of network: `"mlp"`.
        augmentation: `"ratab"`, or None for no pre-training.
        preprocessing: `"aepc"`, an `aepc.Settings`, `"quantile_clip"`, or None to only standardise.
        keep: The share of the last layer's rank that the second view keeps.
        svd: `"tracked"` or `"exact"`.
        categorical: Columns to treat as categories, whatever their dtype or name.
        exclude: Columns to leave out.
        n_members: The size of the ensemble.
        width: The size of the hidden layers.
        n_frequencies: Periodic features for each numeric column.
        dropout: The dropout rate in fine-tuning.
        pretrain_steps: Batches to pre-train on. By default it follows the number of rows.
        finetune_steps: The most batches to fine-tune on. By default it follows the number of rows.
        learning_rate: The peak rate of both stages.
        batch_size: Rows to a batch.
        validation_fraction: The share of labelled rows held out for early stopping, unless
            `X_val` is given. With 0, every row is trained on and nothing stops early.
        random_state: Fixes the hold-out, the weights and the order of the rows.
        verbose: Whether to show progress bars.

    Attributes:
        table_encoder_: The fitted `TableEncoder`; its `skipped_` lists the columns left out.
        predictor_: The fitted `Predictor`.
        validation_: The `Validation` on the held-out rows, or None if there were none.
        history_: The records of `"pretrain"` and of `"finetune"`.
    """

    _kind: ClassVar[str]
    _target_type: ClassVar[type[Any]]
    target_: T

    def __init__(
        self,
        *,
        encoder: Literal["mlp"] = "mlp",
        augmentation: Literal["ratab"] | None = "ratab",
        preprocessing: Preprocessing = "aepc",
        keep: float = 0.7,
        svd: low_rank.Method = "tracked",
        categorical: Columns = None,
        exclude: Columns = None,
        n_members: int = 4,
        width: int = 256,
        n_frequencies: int = 8,
        dropout: float = 0.1,
        pretrain_steps: int | None = None,
        finetune_steps: int | None = None,
        learning_rate: float = 2e-3,
        batch_size: int = 256,
        validation_fraction: float = 0.15,
        random_state: int | np.random.RandomState | None = None,
        verbose: bool = False,
    ) -> None:
        self.encoder = encoder
        self.augmentation = augmentation
        self.preprocessing = preprocessing
        self.keep = keep
        self.svd = svd
        self.categorical = categorical
        self.exclude = exclude
        self.n_members = n_members
        self.width = width
        self.n_frequencies = n_frequencies
        self.dropout = dropout
        self.pretrain_steps = pretrain_steps
        self.finetune_steps = finetune_steps
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.validation_fraction = validation_fraction
        self.random_state = random_state
        self.verbose = verbose

    def fit(
        self,
        X: TableLike,
        y: TargetLike,
        *,
        X_unlabeled: TableLike = None,
        X_val: TableLike = None,
        y_val: TargetLike = None,
    ) -> Self:
        """Pre-train on all rows but the held-out ones, then fine-tune on those with a label.

        Args:
            X: A Polars, pandas or Arrow table, or a NumPy matrix. It is read into memory.
            y: An array, a Series, or the name of a column of `X`. Null and NaN mean unlabelled.
            X_unlabeled: More rows to pre-train on, encoded as `X` is.
            X_val: Rows to stop early on, in place of a hold-out.
            y_val: Their labels. If `y` is a name, that column of `X_val` by default.
        """
        check_parameters(self.get_params())
        seed = int(check_random_state(self.random_state).randint(2**30))
        if X_val is not None and y_val is None and isinstance(y, str):
            y_val = y
        if (X_val is None) != (y_val is None):
            raise InputError("X_val and y_val must be given together.")
        rows = self._rows(X, y)
        if X_val is not None:
            training, held_out = rows, self._rows(X_val, y_val, rows.frame.columns).labelled()
        else:
            training, held_out = rows.hold_out(
                self.validation_fraction, by_class=is_classifier(self), seed=seed
            )

        labels = training.labels.drop_nulls()
        target: T = self._target_type.fit(labels)
        table = TableEncoder(**{name: getattr(self, name) for name in _TABLE_PARAMETERS})
        # To AEPC, text is classes and numbers are values.
        as_target = training.labels.cast(pl.String) if target.n_classes else training.labels
        batch = table.fit_transform(training.frame, as_target)
        unlabelled = [] if X_unlabeled is None else [table.transform(X_unlabeled)]
        held_out_batch = table.transform(held_out.frame)
        validation = None
        if len(held_out.labels):
            known = target.knows(held_out.labels)
            if not known.any():
                raise InputError("No validation row has a label like those of the training rows.")
            validation = held_out_batch.take(known), target.encode(held_out.labels.filter(known))

        options = {name: getattr(self, name) for name in _ENCODER_PARAMETERS}
        network = {"encoder": self.encoder, "options": options, "members": self.n_members}
        encoders, pretrain_history = self._pretrain(
            weights.new_encoders(network, table.layout, nnx.Rngs(seed)),
            Batch(*map(np.concatenate, zip(batch, *unlabelled, strict=True))),
            seed + 1,
        )
        predictor, finetune_history = self._finetune(
            encoders,
            batch.take(training.labels.is_not_null().to_numpy()),
            target.encode(labels),
            target.n_classes,
            validation,
            seed + 2,
        )

        self.table_encoder_, self.target_, self.predictor_ = table, target, predictor
        self.network_, self.target_name_ = network, labels.name
        self.history_ = {"pretrain": pretrain_history, "finetune": finetune_history}
        self.validation_ = None
        if validation:
            predictions = target.decode(infer(predictor, held_out_batch))
            self.validation_ = target.validate(predictions, held_out.labels, labels)
        return self

    def predict(self, X: TableLike) -> np.ndarray:
        """A prediction for each row, in the labels' own type or the target's own unit.

        Columns match by name, and extra ones are ignored.
        """
        outputs = self._outputs(X)
        return self.target_.decode(outputs)

    def embed(self, X: TableLike) -> np.ndarray:
        """Each row's encodings by the members, side by side: `(rows, n_members · width)`."""
        check_is_fitted(self)
        return np.hstack(list(infer(self.predictor_.encoders, self.table_encoder_.transform(X))))

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The training table's columns, without the target."""
        return np.array(self.table_encoder_.columns_, dtype=object)

    @property
    def n_features_in_(self) -> int:
        """The number of `feature_names_in_`."""
        return len(self.table_encoder_.columns_)

    def save(self, path: archive.FilePath) -> None:
        """Write the preprocessing and the weights to one file, atomically. `load` reads it."""
        check_is_fitted(self)
        parameters = {k: v for k, v in self.get_params().items() if k not in _TABLE_PARAMETERS}
        if isinstance(self.random_state, np.random.RandomState):
            parameters["random_state"] = None
        document = {
            "parameters": parameters,
            "table": self.table_encoder_.to_document(),
            "target": {"name": self.target_name_, **self.target_.to_document()},
            "network": self.network_,
            "validation": self.validation_ and self.validation_._asdict(),
            "history": self.history_,
        }
        archive.write(path, self._kind, document, weights.to_arrays(self.predictor_))

    @classmethod
    def load(cls, path: archive.FilePath) -> Self:
        """Read a saved estimator of this class; `jax_ratab.load` reads one of any."""
        return archive.read(path, {cls._kind: cls._from_archive})

    @classmethod
    def _from_archive(cls, document: archive.Document, arrays: archive.Arrays) -> Self:
        table = TableEncoder.from_document(document["table"])
        self = cls(**document["parameters"], **{n: getattr(table, n) for n in _TABLE_PARAMETERS})
        self.table_encoder_, self.network_ = table, document["network"]
        self.target_name_ = document["target"].pop("name")
        self.target_ = cls._target_type.from_document(document["target"])
        self.predictor_ = weights.from_arrays(
            arrays, self.network_, table.layout, is_classifier(self)
        )
        self.validation_ = document["validation"] and Validation(**document["validation"])
        self.history_ = document["history"]
        return self

    def _rows(self, X: TableLike, y: TargetLike, names: list[str] | None = None) -> Rows:
        frame, labels = split_target(as_frame(X, names), y)
        if labels.dtype != pl.Null:
            labels = self._target_type.clean(labels)
        if labels.null_count() == len(labels):
            raise InputError(f"None of the {len(labels)} rows has a value of {labels.name!r}.")
        return Rows(keep_categories(frame, X), labels)

    def _outputs(self, X: TableLike) -> np.ndarray:
        check_is_fitted(self)
        return infer(self.predictor_, self.table_encoder_.transform(X))

    def _pretrain(self, encoders: Ensemble[Any], batch: Batch, seed: int) -> Trained[Ensemble[Any]]:
        if self.augmentation is None:
            return Trained(encoders, [])
        steps = self.pretrain_steps or self._steps(batch, epochs=20, least=100, most=600)
        with training_bar("Pre-training", steps, show=self.verbose) as on_record:
            return pretrain(
                encoders,
                batch,
                view=RaTabView(keep=self.keep, svd=self.svd),
                optimizer=adamw(self.learning_rate, steps),
                steps=steps,
                batch_size=self.batch_size,
                seed=seed,
                on_record=on_record,
            )

    def _finetune(
        self,
        encoders: Ensemble[Any],
        batch: Batch,
        target: np.ndarray,
        n_classes: int | None,
        validation: tuple[Batch, np.ndarray] | None,
        seed: int,
    ) -> Trained[Predictor]:
        steps = self.finetune_steps or self._steps(batch, epochs=50, least=300, most=4000)
        with training_bar("Fine-tuning", steps, show=self.verbose) as on_record:
            return finetune(
                encoders,
                batch,
                target,
                n_classes=n_classes,
                validation=validation,
                optimizer=adamw(self.learning_rate, steps),
                steps=steps,
                batch_size=self.batch_size,
                patience=max(steps // 3, 100),
                seed=seed,
                on_record=on_record,
            )

    def _steps(self, batch: Batch, *, epochs: int, least: int, most: int) -> int:
        return min(max(epochs * math.ceil(batch.n_rows / self.batch_size), least), most)
