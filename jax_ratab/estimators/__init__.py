"""The scikit-learn estimators, and every public name that needs Polars."""

from functools import partial

from jax_ratab import archive
from jax_ratab.encoding.notices import ColumnWarning, LabelWarning
from jax_ratab.encoding.table_encoder import TableEncoder
from jax_ratab.estimators.classifier import RaTabClassifier
from jax_ratab.estimators.embedder import RaTabEmbedder
from jax_ratab.estimators.recipe import PUBLISHED
from jax_ratab.estimators.regressor import RaTabRegressor
from jax_ratab.networks.encoders.protocols import NewEncoder
from polars_aepc.tables import ModelFileError
from polars_aepc.tables.files import PathOrFile

Estimator = RaTabClassifier | RaTabRegressor | RaTabEmbedder


def load(path: PathOrFile, *, encoder: NewEncoder | None = None) -> Estimator:
    """Read what an estimator's `save` wrote. If it had an `encoder` function, give that again.

    Raises:
        ModelFileError: The file is damaged, is not a model, or comes from a newer release.
    """
    builders: dict[str, archive.Builder[Estimator]] = {
        kind._kind: partial(kind._from_archive, encoder=encoder)
        for kind in (RaTabClassifier, RaTabRegressor, RaTabEmbedder)
    }
    return archive.read(path, builders)
