"""Opening a saved estimator of any kind."""

from jax_ratab import archive
from jax_ratab.estimators.classifier import RaTabClassifier
from jax_ratab.estimators.embedder import RaTabEmbedder
from jax_ratab.estimators.regressor import RaTabRegressor

Estimator = RaTabClassifier | RaTabRegressor | RaTabEmbedder


def load(path: archive.FilePath) -> Estimator:
    """Read what an estimator's `save` wrote. No code in the file is run.

    Raises:
        ModelFileError: The file is damaged, is not a model, or comes from a newer release.
    """
    builders: dict[str, archive.Builder[Estimator]] = {
        kind._kind: kind._from_archive for kind in (RaTabClassifier, RaTabRegressor, RaTabEmbedder)
    }
    return archive.read(path, builders)
