"""Views: ways to make a second encoding of a row for contrastive learning."""

from jax_ratab.pretraining.views.cell_swaps import CutMix, Shuffling
from jax_ratab.pretraining.views.masking import Masking
from jax_ratab.pretraining.views.mixup import Mixup
from jax_ratab.pretraining.views.ratab import RaTabView
from jax_ratab.pretraining.views.view import View

VIEWS: dict[str, type[View]] = {
    "ratab": RaTabView,
    "masking": Masking,
    "shuffling": Shuffling,
    "cutmix": CutMix,
    "mixup": Mixup,
}
"""The estimators' `augmentation` values."""
