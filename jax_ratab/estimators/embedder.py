"""The embedder, which learns without labels."""

from typing import Any, Self

import jax
import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags

from jax_ratab.encoding.encoded_table import EncodedTable
from jax_ratab.encoding.reading import TrainingTable
from jax_ratab.estimators import recipe
from jax_ratab.estimators.base import RaTabModel
from jax_ratab.estimators.stages import Run, new_encoders, pretrain_encoders
from jax_ratab.inspection.watching import TrainingSummary
from jax_ratab.networks.inference import output_width
from polars_aepc.tables import TableLike, has_names


class RaTabEmbedder(ClassNamePrefixFeaturesOutMixin, TransformerMixin, RaTabModel):  # type: ignore[misc]
    """Pre-trains on rows without labels, and turns each row into a vector.

    A classifier or regressor starts from one that is given as `pretrained`. `ModelSettings` lists
    the parameters.
    """

    _kind = "RaTabEmbedder"

    def fit(self, X: TableLike, y: Any = None, *, X_unlabeled: TableLike = None) -> Self:
        """Pre-train on the rows of `X` and `X_unlabeled`. A large LazyFrame streams.

        `y` is not learned from. If it is a column's name, that column is left out.
        """
        run, X = Run.start(self), self._checked(X, least_rows=1)
        table = TrainingTable(X, y, None, verbose=self.verbose)
        encoded = EncodedTable(table, X_unlabeled, self._new_table_encoder())
        network = recipe.architecture(self, encoded.encoder.layout, jax.default_backend())
        network = network._replace(members=self.n_members or 1)
        encoders = new_encoders(run, network, encoded)
        encoders, history = pretrain_encoders(run, network, encoders, encoded, time_share=1)
        summary, stages = (
            TrainingSummary.of(encoded.encoder, encoded.frames[0]),
            {"pretrain": history},
        )
        self._set_fitted(encoded.encoder, has_names(X), network, encoders, stages, summary)
        return self

    def transform(self, X: TableLike) -> np.ndarray:
        """The same as `embed`."""
        return self.embed(X)

    @property
    def _n_features_out(self) -> int:
        width = output_width(self.encoders_, self.table_encoder_.layout.blank())
        return self.encoders_.size * width

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags
