"""What all estimators share: the parameters of encoding and pre-training, embedding, and saving."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Self

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted

from jax_ratab import archive, low_rank
from jax_ratab.batch import Batch
from jax_ratab.encoders.mlp import Activation
from jax_ratab.ensemble import Ensemble
from jax_ratab.estimators import weights
from jax_ratab.estimators.feature_graph import edge_table
from jax_ratab.estimators.parameters import restored, storable
from jax_ratab.inference import Frozen
from jax_ratab.losses import Reduction
from jax_ratab.tables.encoder import Columns, Preprocessing, TableEncoder
from jax_ratab.tables.lazy_columns import Frame, with_outputs
from jax_ratab.tables.pieces import pieces
from jax_ratab.training.history import Record
from jax_ratab.views import View
from polars_aepc import InputError
from polars_aepc.columns import by_name, require
from polars_aepc.inputs import TableLike, has_names

_TABLE_PARAMETERS = ("preprocessing", "categorical", "exclude")


@dataclass(kw_only=True, eq=False, repr=False)
class RaTabModel(BaseEstimator):  # type: ignore[misc]
    """A table's encoding through AEPC, and networks that RaTab pre-trains on it.

    Args:
        encoder: The kind of network: `"mlp"`, `"ft_transformer"` or `"t2g_former"`.
        augmentation: `"ratab"`, `"masking"`, `"shuffling"`, `"cutmix"`, `"mixup"`, a `View`, a list
            of those to combine, or None for no pre-training.
        preprocessing: `"aepc"`, an `aepc.Settings`, `"quantile_clip"`, or None to only standardise.
        categorical: Columns to treat as categories, whatever their dtype or name.
        exclude: Columns to leave out.
        keep: The share of a layer's rank that RaTab's view keeps.
        svd: `"tracked"`, `"exact"` or `"randomized"`.
        layers: The name of each layer that RaTab's view truncates.
        view_dropout: The dropout rate of RaTab's view.
        corruption: The share of cells that masking, shuffling and CutMix replace.
        noise: The share of the second view's cells that are swapped between rows, for the decoder
            to restore. With 0 it restores the first view, as published.
        decoder: `"mlp"`, or `"mirror"` for one like the encoder.
        reconstruction_weight: λ, the share of the pre-training loss that is reconstruction.
        temperature: τ of the contrastive loss.
        over_features: Whether a row's reconstruction error is its cells' `"sum"` or `"mean"`.
        n_members: The number of networks.
        n_blocks: A transformer's blocks, which sets its width and dropout to the published ones. By
            default it is 3 on an accelerator, and on a CPU 2 of width 32.
        width: The size of the hidden layers or the tokens; 128 for the MLP by default.
        dropout: The dropout rate in fine-tuning; 0.15 for the MLP by default.
        n_bins: The MLP's ramps for each numeric column: by default 48, or down to 8 if there are
            many columns.
        gates: Whether the MLP learns a scale for each column, with which it can turn one off.
        activation: The MLP's: `"silu"` or `"relu"`.
        optimizer: `"muon"` or `"adamw"`.
        pretrain_steps: Batches to pre-train on; by default 600, or fewer for a tiny table.
        learning_rate: The peak rate. By default it follows the optimiser and the batch size.
        batch_size: Rows to a batch. By default it follows the number of rows.
        random_state: Fixes the hold-out, the weights and the order of the rows.
        verbose: Whether to show progress bars.
        time_limit: Seconds after which `fit` starts no more steps, and returns what it has.
        checkpoint_dir: Where to save training as it goes, so that the same fit again resumes. With
            it, a `random_state` of None counts as 0.

    Attributes:
        table_encoder_: The fitted `TableEncoder`; its `skipped_` lists the columns left out.
        encoders_: The fitted `Ensemble` of encoders.
        history_: A record for each epoch of `"pretrain"`, and of `"finetune"` if there was any.
    """

    encoder: Literal["mlp", "ft_transformer", "t2g_former"] = "mlp"
    augmentation: str | View | Sequence[str | View] | None = "ratab"
    preprocessing: Preprocessing = "aepc"
    categorical: Columns = None
    exclude: Columns = None
    keep: float = 0.7
    svd: low_rank.Method = "tracked"
    layers: str | Sequence[str] = "last_layer"
    view_dropout: float = 0.1
    corruption: float = 0.3
    noise: float = 0.15
    decoder: Literal["mlp", "mirror"] = "mlp"
    reconstruction_weight: float = 0.5
    temperature: float = 0.2
    over_features: Reduction = "sum"
    n_members: int = 1
    n_blocks: int | None = None
    width: int | None = None
    dropout: float | None = None
    n_bins: int | None = None
    gates: bool = True
    activation: Activation = "silu"
    optimizer: Literal["muon", "adamw"] = "muon"
    pretrain_steps: int | None = None
    learning_rate: float | None = None
    batch_size: int | None = None
    random_state: int | np.random.RandomState | None = None
    verbose: bool = False
    time_limit: float | None = None
    checkpoint_dir: archive.FilePath | None = None

    _kind: ClassVar[str]

    def embed(self, X: TableLike) -> np.ndarray:
        """Each row's encodings by the members, side by side: `(rows, n_members · width)`."""
        return self._map(X, lambda batch: np.hstack(list(self._embed(batch))))

    def with_embeddings(self, frame: Frame) -> Frame:
        """A Polars frame with `embedding`, a column of arrays. A LazyFrame stays lazy."""
        return with_outputs(frame, lambda rows: pl.DataFrame({"embedding": self.embed(rows)}))

    def feature_graph(self, X: TableLike) -> pl.DataFrame:
        """The edges that a T2G-Former learned: `member`, `block`, `from`, `to` and `weight`.

        The weight is the share of `to`'s attention that goes to `from`, as a mean over these rows.
        A null `to` is the readout, which the prediction is made from.
        """
        check_is_fitted(self)
        table = self.table_encoder_
        return edge_table(self.encoders_, table.transform(X), table.names)

    def save(self, path: archive.FilePath) -> None:
        """Write the preprocessing and the weights to one file, atomically. `load` reads it."""
        check_is_fitted(self)
        archive.write(path, self._kind, *self._to_archive())

    @classmethod
    def load(cls, path: archive.FilePath) -> Self:
        """Read a saved estimator of this class; `jax_ratab.load` reads one of any."""
        return archive.read(path, {cls._kind: cls._from_archive})

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _new_table_encoder(self) -> TableEncoder:
        return TableEncoder(**{name: getattr(self, name) for name in _TABLE_PARAMETERS})

    def _set_fitted(
        self,
        table: TableEncoder,
        named: bool,
        network: archive.Document,
        encoders: Ensemble[Any],
        history: Mapping[str, list[Record]],
    ) -> None:
        self.table_encoder_, self.network_, self.history_ = table, network, history
        self.encoders_, self._embed = encoders, Frozen(encoders)
        self.n_features_in_ = len(table.columns_)
        self.__dict__.pop("feature_names_in_", None)
        if named:
            self.feature_names_in_ = np.array(table.columns_, dtype=object)

    def _checked(self, X: TableLike, least_rows: int) -> TableLike:
        """A table as it is, and anything else as a matrix that scikit-learn would accept."""
        if has_names(X):
            return X
        if isinstance(X, list | tuple):
            # NumPy would make text of the numbers in a row that has both.
            X = np.array(X, dtype=object)
        return check_array(X, dtype=None, ensure_all_finite=False, ensure_min_samples=least_rows)

    def _map(self, X: TableLike, function: Callable[[Batch], np.ndarray]) -> np.ndarray:
        """A function of the encoded rows, for a piece of the table at a time."""
        return np.concatenate([function(batch) for batch in self._batches(X)])

    def _batches(self, X: TableLike) -> Iterator[Batch]:
        check_is_fitted(self)
        X, table = self._checked(X, least_rows=0), self.table_encoder_
        if isinstance(X, np.ndarray) and X.shape[1] != self.n_features_in_:
            raise InputError(
                f"X has {X.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )
        if isinstance(X, pl.LazyFrame):
            used = [feature.name for feature in table.features_]
            require(used, X.collect_schema(), "the table")
            X = X.select(map(by_name, used))
        return map(table.transform, pieces(X, table.columns_))

    def _to_archive(self) -> tuple[archive.Document, archive.Arrays]:
        parameters = self.get_params(deep=False)
        document = {
            "parameters": storable(
                {k: parameters[k] for k in parameters if k not in _TABLE_PARAMETERS}
            ),
            "table": self.table_encoder_.to_document(),
            "named": hasattr(self, "feature_names_in_"),
            "network": self.network_,
            "history": self.history_,
        }
        return document, weights.encoder_arrays(self.encoders_)

    @classmethod
    def _from_archive(cls, document: archive.Document, arrays: archive.Arrays) -> Self:
        table, network = TableEncoder.from_document(document["table"]), document["network"]
        own = {name: getattr(table, name) for name in _TABLE_PARAMETERS}
        self = cls(**restored(document["parameters"]), **own)
        encoders = weights.restore_encoders(arrays, network, table.layout)
        self._set_fitted(table, document["named"], network, encoders, document["history"])
        return self
