"""RaTab: self-supervised learning on tables, in JAX.

The estimators and `TableEncoder` load on first use, so the parts that work on arrays need neither
Polars nor scikit-learn.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from jax_ratab.networks.batch import Batch, Layout
from jax_ratab.networks.decoder import MLPDecoder, Reconstruction
from jax_ratab.networks.encoders import MLP, FTTransformer
from jax_ratab.networks.encoders.t2g_former import FeatureGraph, T2GFormer, Topology
from jax_ratab.networks.ensemble import Ensemble
from jax_ratab.networks.inference import infer
from jax_ratab.pretraining.losses import (
    alignment,
    contrastive_loss,
    reconstruction_loss,
    uniformity,
)
from jax_ratab.pretraining.low_rank import truncate
from jax_ratab.pretraining.pretrainer import Pretrainer
from jax_ratab.pretraining.views import CutMix, Masking, Mixup, RaTabView, Shuffling, View
from jax_ratab.tasks import (
    AbsoluteError,
    Classification,
    Gamma,
    Poisson,
    Predictor,
    Regression,
    SquaredError,
    Task,
    Tweedie,
    Validation,
)
from jax_ratab.training import DivergenceError, adamw, finetune, muon, out_of_fold, pretrain

if TYPE_CHECKING:
    from jax_ratab.encoding.notices import ColumnWarning, LabelWarning
    from jax_ratab.encoding.table_encoder import TableEncoder
    from jax_ratab.estimators import load
    from jax_ratab.estimators.classifier import RaTabClassifier
    from jax_ratab.estimators.embedder import RaTabEmbedder
    from jax_ratab.estimators.recipe import PUBLISHED
    from jax_ratab.estimators.regressor import RaTabRegressor
    from polars_aepc import ModelFileError

__all__ = [
    "MLP",
    "PUBLISHED",
    "AbsoluteError",
    "Batch",
    "Classification",
    "ColumnWarning",
    "CutMix",
    "DivergenceError",
    "Ensemble",
    "FTTransformer",
    "FeatureGraph",
    "Gamma",
    "LabelWarning",
    "Layout",
    "MLPDecoder",
    "Masking",
    "Mixup",
    "ModelFileError",
    "Poisson",
    "Predictor",
    "Pretrainer",
    "RaTabClassifier",
    "RaTabEmbedder",
    "RaTabRegressor",
    "RaTabView",
    "Reconstruction",
    "Regression",
    "Shuffling",
    "SquaredError",
    "T2GFormer",
    "TableEncoder",
    "Task",
    "Topology",
    "Tweedie",
    "Validation",
    "View",
    "adamw",
    "alignment",
    "contrastive_loss",
    "finetune",
    "infer",
    "load",
    "muon",
    "out_of_fold",
    "pretrain",
    "reconstruction_loss",
    "truncate",
    "uniformity",
]

# Hidden from type checkers, which would otherwise accept any name.
if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.estimators"), name)
