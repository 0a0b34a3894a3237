"""What the classifier and the regressor share: parameters, fitting, embedding and saving."""

from collections.abc import Sequence
from typing import Any, ClassVar, Generic, Literal, Self, TypeVar

import jax
import numpy as np
import polars as pl
from flax import nnx
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from jax_ratab import archive, low_rank
from jax_ratab.batch import Batch
from jax_ratab.estimators import stages, weights
from jax_ratab.estimators.feature_graph import edge_table
from jax_ratab.estimators.parameters import check_parameters, storable
from jax_ratab.estimators.rows import Rows
from jax_ratab.estimators.targets import Target, Validation
from jax_ratab.inference import infer
from jax_ratab.losses import Reduction
from jax_ratab.tables.encoder import Columns, Preprocessing, TableEncoder
from jax_ratab.tables.target_column import TargetLike, split_target
from jax_ratab.views import View
from polars_aepc import InputError
from polars_aepc.inputs import TableLike, as_frame, keep_categories

T = TypeVar("T", bound=Target)

_TABLE_PARAMETERS = ("preprocessing", "categorical", "exclude")


class RaTabEstimator(BaseEstimator, Generic[T]):  # type: ignore[misc]
    """AEPC, RaTab pre-training and fine-tuning of an ensemble, behind `fit` and `predict`.

    Args:
        encoder: The kind of network: `"mlp"`, `"ft_transformer"` or `"t2g_former"`.
        augmentation: `"ratab"`, `"masking"`, `"shuffling"`, `"cutmix"`, `"mixup"`, a `View`, a list
            of those to combine, or None for no pre-training.
        preprocessing: `"aepc"`, an `aepc.Settings`, `"quantile_clip"`, or None to only standardise.
        keep: The share of a layer's rank that RaTab's view keeps.
        svd: `"tracked"`, `"exact"` or `"randomized"`.
        layers: The name of each layer that RaTab's view truncates.
        view_dropout: The dropout rate of RaTab's view.
        corruption: The share of cells that masking, shuffling and CutMix replace.
        decoder: `"mlp"`, or `"mirror"` for one like the encoder.
        reconstruction_weight: λ, the share of the pre-training loss that is reconstruction.
        temperature: τ of the contrastive loss.
        over_features: Whether a row's reconstruction error is its cells' `"sum"` or `"mean"`.
        categorical: Columns to treat as categories, whatever their dtype or name.
        exclude: Columns to leave out.
        n_members: The size of the ensemble.
        n_blocks: A transformer's blocks, which sets its width and dropout to the published ones. By
            default it is 3 on an accelerator, and on a CPU 2 of width 32.
        width: The size of the hidden layers or the tokens; 256 for the MLP by default.
        n_frequencies: The MLP's periodic features for each numeric column.
        dropout: The dropout rate in fine-tuning; 0.1 for the MLP by default.
        pretrain_steps: Batches to pre-train on. By default it follows the number of rows.
        finetune_steps: The most batches to fine-tune on. By default it follows the number of rows.
        learning_rate: The peak rate of both stages.
        batch_size: Rows to a batch.
        validation_fraction: The share of labelled rows held out for early stopping, unless
            `X_val` is given. With 0, every row is trained on and nothing stops early.
        random_state: Fixes the hold-out, the weights and the order of the rows.
        verbose: Whether to show progress bars.
        checkpoint_dir: Where to save both stages as they go, so that the same fit again resumes.
            With it, a `random_state` of None counts as 0.

    Attributes:
        table_encoder_: The fitted `TableEncoder`; its `skipped_` lists the columns left out.
        predictor_: The fitted `Predictor`.
        validation_: The `Validation` on the held-out rows, or None if there were none.
        history_: A record for each epoch of `"pretrain"` and of `"finetune"`.
    """

    _kind: ClassVar[str]
    _target_type: ClassVar[type[Any]]
    target_: T

    def __init__(
        self,
        *,
        encoder: Literal["mlp", "ft_transformer", "t2g_former"] = "mlp",
        augmentation: str | View | Sequence[str | View] | None = "ratab",
        preprocessing: Preprocessing = "aepc",
        keep: float = 0.7,
        svd: low_rank.Method = "tracked",
        layers: str | Sequence[str] = "last_layer",
        view_dropout: float = 0.1,
        corruption: float = 0.3,
        decoder: Literal["mlp", "mirror"] = "mlp",
        reconstruction_weight: float = 0.5,
        temperature: float = 0.2,
        over_features: Reduction = "sum",
        categorical: Columns = None,
        exclude: Columns = None,
        n_members: int = 4,
        n_blocks: int | None = None,
        width: int | None = None,
        n_frequencies: int = 8,
        dropout: float | None = None,
        pretrain_steps: int | None = None,
        finetune_steps: int | None = None,
        learning_rate: float = 2e-3,
        batch_size: int = 256,
        validation_fraction: float = 0.15,
        random_state: int | np.random.RandomState | None = None,
        verbose: bool = False,
        checkpoint_dir: archive.FilePath | None = None,
    ) -> None:
        self.encoder = encoder
        self.augmentation = augmentation
        self.preprocessing = preprocessing
        self.keep = keep
        self.svd = svd
        self.layers = layers
        self.view_dropout = view_dropout
        self.corruption = corruption
        self.decoder = decoder
        self.reconstruction_weight = reconstruction_weight
        self.temperature = temperature
        self.over_features = over_features
        self.categorical = categorical
        self.exclude = exclude
        self.n_members = n_members
        self.n_blocks = n_blocks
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
        self.checkpoint_dir = checkpoint_dir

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
        parameters = self.get_params()
        check_parameters(parameters)
        # Only a fit that repeats itself can resume.
        repeats = self.random_state is None and self.checkpoint_dir is not None
        seed = int(check_random_state(0 if repeats else self.random_state).randint(2**30))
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

        network = stages.describe_network(parameters, jax.default_backend())
        encoders, pretrain_history = stages.run_pretraining(
            parameters,
            weights.new_encoders(network, table.layout, nnx.Rngs(seed)),
            Batch(*map(np.concatenate, zip(batch, *unlabelled, strict=True))),
            seed + 1,
        )
        predictor, finetune_history = stages.run_finetuning(
            parameters,
            encoders,
            (batch.take(training.labels.is_not_null().to_numpy()), target.encode(labels)),
            target.n_classes,
            validation,
            seed + 2,
        )

        self.table_encoder_, self.target_, self.predictor_ = table, target, predictor
        self.network_, self.target_name_ = network, rows.target_name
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

    def feature_graph(self, X: TableLike) -> pl.DataFrame:
        """The edges that a T2G-Former learned: `member`, `block`, `from`, `to` and `weight`.

        The weight is the share of `to`'s attention that goes to `from`, as a mean over these rows.
        A null `to` is the readout, which the prediction is made from.
        """
        check_is_fitted(self)
        table = self.table_encoder_
        return edge_table(self.predictor_.encoders, table.transform(X), table.names)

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
        document = {
            "parameters": storable(parameters),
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
        frame, labels, name = split_target(as_frame(X, names), y)
        if labels.dtype != pl.Null:
            labels = self._target_type.clean(labels)
        if labels.null_count() == len(labels):
            raise InputError(f"None of the {len(labels)} rows has a value of {name!r}.")
        return Rows(keep_categories(frame, X), labels, name)

    def _outputs(self, X: TableLike) -> np.ndarray:
        check_is_fitted(self)
        return infer(self.predictor_, self.table_encoder_.transform(X))
