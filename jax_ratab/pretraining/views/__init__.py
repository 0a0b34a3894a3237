"""Views: ways to make a second encoding of a row for contrastive learning."""

from jax_ratab.pretraining.views.cutmix import CutMix
from jax_ratab.pretraining.views.masking import Masking
from jax_ratab.pretraining.views.mixup import Mixup
from jax_ratab.pretraining.views.ratab import RaTabView
from jax_ratab.pretraining.views.shuffling import Shuffling
from jax_ratab.pretraining.views.view import View

__all__ = ["VIEWS", "CutMix", "Masking", "Mixup", "RaTabView", "Shuffling", "View"]

VIEWS: dict[str, type[View]] = {
    "ratab": RaTabView,
    "masking": Masking,
    "shuffling": Shuffling,
    "cutmix": CutMix,
    "mixup": Mixup,
}
"""The estimators' `augmentation` values."""
