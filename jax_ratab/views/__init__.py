"""Views: ways to make a second encoding of a row for contrastive learning."""

from jax_ratab.views.cutmix import CutMix
from jax_ratab.views.masking import Masking
from jax_ratab.views.mixup import Mixup
from jax_ratab.views.ratab import RaTabView
from jax_ratab.views.shuffling import Shuffling
from jax_ratab.views.view import View

__all__ = ["VIEWS", "CutMix", "Masking", "Mixup", "RaTabView", "Shuffling", "View"]

VIEWS: dict[str, type[View]] = {
    "ratab": RaTabView,
    "masking": Masking,
    "shuffling": Shuffling,
    "cutmix": CutMix,
    "mixup": Mixup,
}
"""The estimators' `augmentation` values."""
