"""What all estimators share: embedding, reading new rows, looking for drift, and saving."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted

from jax_ratab import archive
from jax_ratab.encoding.lazy_columns import Frame, with_wide_outputs
from jax_ratab.encoding.table_encoder import TableEncoder
from jax_ratab.estimators.architecture import Architecture, encoder_arrays
from jax_ratab.estimators.feature_graph import edge_table
from jax_ratab.estimators.settings import ModelSettings, name_of, restored, storable
from jax_ratab.inspection.watching import TrainingSummary, Watcher
from jax_ratab.networks.batch import Batch
from jax_ratab.networks.encoders.protocols import NewEncoder
from jax_ratab.networks.ensemble import Ensemble
from jax_ratab.networks.inference import FrozenModule
from jax_ratab.training import Record
from polars_aepc import tables
from polars_aepc.tables.files import PathOrFile

_TABLE_PARAMETERS = ("preprocessing", "categorical", "text", "exclude")


class RaTabModel(ModelSettings, BaseEstimator):  # type: ignore[misc]
    """A table's encoding through AEPC, and networks that RaTab pre-trains on it.

    Attributes:
        table_encoder_: The fitted `TableEncoder`.
        encoders_: The fitted `Ensemble` of encoders.
        history_: A record for each epoch of `"pretrain"`, and of `"finetune"` if there was any.
        summary_: The `TrainingSummary` that `check` compares with; None before format 4.
    """

    _kind: ClassVar[str]

    @property
    def columns_report_(self) -> pl.DataFrame:
        """A row for each `column`: what it is `read_as`, any `note`, and why it is `left_out`."""
        check_is_fitted(self)
        return self.table_encoder_.columns_report_

    def embed(self, X: tables.TableLike) -> np.ndarray:
        """Each row's encodings by the members, side by side: `(rows, members · width)`."""
        return self._map(X, lambda batch: np.hstack(list(self._embed(batch))))

    def with_embeddings(self, frame: Frame) -> Frame:
        """A Polars frame with `embedding`, a column of arrays. A LazyFrame stays lazy."""
        return with_wide_outputs(frame, lambda rows: pl.DataFrame({"embedding": self.embed(rows)}))

    def check(self, X: tables.TableLike) -> pl.DataFrame:
        """Look for drift from the training rows, in one streaming pass. It needs no labels.

        There is a row for each column that is used, with the shares of its `rows` that are missing,
        in each tail, or new categories, each beside the fitted share. `moved` lists which of
        `"missing"`, `"lower"`, `"upper"`, `"new"` and `"body"` changed by more than chance would.
        `broken` says why a column seems plainly wrong, if it does. Either makes `drifted` true.
        """
        check_is_fitted(self)
        if self.summary_ is None:
            raise tables.InputError(
                "This model is from a release that kept no summary of its rows. Fit it again."
            )
        watcher = Watcher(self.table_encoder_, self.summary_)
        for piece in self._pieces(X):
            watcher.add(piece)
        return watcher.report()

    def feature_graph(self, X: tables.TableLike) -> pl.DataFrame:
        """The edges that a T2G-Former learned: `member`, `block`, `from`, `to` and `weight`.

        The weight is the share of `to`'s attention that goes to `from`, as a mean over these rows.
        A null `to` is the readout, which the prediction is made from.
        """
        check_is_fitted(self)
        table = self.table_encoder_
        return edge_table(self.encoders_, table.transform(X), table.names)

    def save(self, path: PathOrFile) -> None:
        """Write the model to one file, atomically, or to a binary file object. `load` reads it."""
        check_is_fitted(self)
        archive.write(path, self._kind, *self._to_archive())

    @classmethod
    def load(cls, path: PathOrFile, *, encoder: NewEncoder | None = None) -> Self:
        """Read a saved estimator of this class; `jax_ratab.load` reads one of any."""
        return archive.read(path, {cls._kind: partial(cls._from_archive, encoder=encoder)})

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
        network: Architecture,
        encoders: Ensemble[Any],
        history: Mapping[str, list[Record]],
        summary: TrainingSummary | None,
    ) -> None:
        self.summary_ = summary
        self.table_encoder_, self.network_, self.history_ = table, network, history
        self.encoders_, self._embed = encoders, FrozenModule(encoders)
        self.n_features_in_ = len(table.columns_)
        self.__dict__.pop("feature_names_in_", None)
        if named:
            self.feature_names_in_ = np.array(table.columns_, dtype=object)

    def _checked(self, X: tables.TableLike, least_rows: int) -> tables.TableLike:
        """A table as it is, and anything else as a matrix that scikit-learn would accept."""
        if tables.has_names(X):
            return X
        if isinstance(X, list | tuple):
            # NumPy would make text of the numbers in a row that has both.
            X = np.array(X, dtype=object)
        return check_array(X, dtype=None, ensure_all_finite=False, ensure_min_samples=least_rows)

    def _check_width(self, X: tables.TableLike) -> None:
        if isinstance(X, np.ndarray) and X.shape[1] != self.n_features_in_:
            raise tables.InputError(
                f"X has {X.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )

    def _map(self, X: tables.TableLike, function: Callable[[Batch], np.ndarray]) -> np.ndarray:
        """A function of the encoded rows, for a piece of the table at a time."""
        pieces = self._pieces(X)
        return np.concatenate([function(self.table_encoder_.transform(own)) for own in pieces])

    def _pieces(self, X: tables.TableLike) -> Iterator[pl.DataFrame]:
        check_is_fitted(self)
        X, table = self._checked(X, least_rows=0), self.table_encoder_
        self._check_width(X)
        if isinstance(X, pl.LazyFrame):
            tables.require(table.used_columns, X.collect_schema(), "the table")
            X = X.select(map(tables.by_name, table.used_columns))
        return tables.pieces(X, table.columns_)

    def _to_archive(self) -> tuple[archive.Document, archive.Arrays]:
        parameters = {k: v for k, v in self.get_params(False).items() if k not in _TABLE_PARAMETERS}
        document, arrays = self.table_encoder_.to_archive()
        document |= {
            "parameters": storable(parameters),
            "named": hasattr(self, "feature_names_in_"),
            "network": self.network_._asdict() | {"encoder": name_of(self.network_.encoder)},
            "history": self.history_,
            "summary": self.summary_ and self.summary_.to_document(),
        }
        return document, arrays | encoder_arrays(self.encoders_)

    @classmethod
    def _from_archive(
        cls, document: archive.Document, arrays: archive.Arrays, encoder: NewEncoder | None
    ) -> Self:
        table = TableEncoder.from_archive(document, arrays)
        own = {name: getattr(table, name) for name in _TABLE_PARAMETERS}
        self = cls(**restored(document["parameters"]), **own)
        network = Architecture(**document["network"])
        if str(network.encoder).startswith("<"):
            if encoder is None:
                raise tables.ModelFileError(
                    f"The model has an encoder of your own, {network.encoder}, and its file holds "
                    "no code. Give that function again: load(path, encoder=...)."
                )
            self.encoder, network = encoder, network._replace(encoder=encoder)
        encoders = network.restore(table.layout, arrays)
        summary = document["summary"] and TrainingSummary.from_document(document["summary"])
        self._set_fitted(table, document["named"], network, encoders, document["history"], summary)
        return self
