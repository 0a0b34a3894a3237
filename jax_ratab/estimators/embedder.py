"""The embedder, which learns without labels."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags

from jax_ratab.estimators.base import RaTabModel
from jax_ratab.estimators.stages import Stages
from jax_ratab.estimators.unlabelled import AllRows
from jax_ratab.inference import output_width
from jax_ratab.tables.pieces import Sample, pieces
from polars_aepc.columns import require
from polars_aepc.inputs import TableLike, has_names, keep_categories


@dataclass(kw_only=True, eq=False, repr=False)
class RaTabEmbedder(ClassNamePrefixFeaturesOutMixin, TransformerMixin, RaTabModel):  # type: ignore[misc]
    """Pre-trains on rows without labels, and turns each row into a vector.

    A classifier or regressor starts from one that is given as `pretrained`. `RaTabModel` lists the
    parameters.
    """

    _kind = "RaTabEmbedder"

    def fit(self, X: TableLike, y: Any = None, *, X_unlabeled: TableLike = None) -> Self:
        """Pre-train on the rows of `X` and `X_unlabeled`. A large LazyFrame streams.

        `y` is not learned from. If it is a column's name, that column is left out.
        """
        stages, X = Stages(self.get_params()), self._checked(X, least_rows=1)
        sample, target = Sample(X), [y] if isinstance(y, str) else []
        for piece in pieces(X):
            require(target, piece.columns, "the table")
            features = pl.DataFrame([column for column in piece if column.name not in target])
            sample.add(keep_categories(features, X))
        rows = AllRows(X, sample, X_unlabeled)
        table = rows.fit(self._new_table_encoder())
        network = stages.describe(table.layout)
        encoders, history = stages.pretrain(network, table, rows, shared=False)
        self._set_fitted(table, has_names(X), network, encoders, {"pretrain": history})
        return self

    def transform(self, X: TableLike) -> np.ndarray:
        """The same as `embed`."""
        return self.embed(X)

    @property
    def _n_features_out(self) -> int:
        return self.encoders_.size * output_width(
            self.encoders_, self.table_encoder_.layout.blank()
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags
