"""An estimator's parameters in a saved file, which holds no code and no path."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from jax_ratab.archive import Document
from jax_ratab.estimators.settings import listed

_LEFT_OUT = ("checkpoint_dir", "pretrained")


def name_of(choice: Any) -> str:
    """A name as it is, and for the user's own code a placeholder that no parameter accepts."""
    name = getattr(choice, "__name__", type(choice).__name__)
    return choice if isinstance(choice, str) else f"<{name}>"


def to_document(parameters: Mapping[str, Any]) -> Document:
    """The parameters as JSON can hold them."""
    stored = {name: value for name, value in parameters.items() if name not in _LEFT_OUT}
    stored["encoder"] = name_of(stored["encoder"])
    if not isinstance(stored["augmentation"], str | None):
        stored["augmentation"] = list(map(name_of, listed(stored["augmentation"])))
    if isinstance(stored.get("class_weight"), Mapping):
        # The keys of a JSON object would all come back as text.
        stored["class_weight"] = list(stored["class_weight"].items())
    if isinstance(stored["random_state"], np.random.RandomState):
        stored["random_state"] = None
    return stored


def from_document(stored: Document) -> dict[str, Any]:
    """The inverse of `to_document`. A path in a file is never followed."""
    parameters = {name: value for name, value in stored.items() if name not in _LEFT_OUT}
    if isinstance(parameters.get("class_weight"), list):
        parameters["class_weight"] = dict(parameters["class_weight"])
    return parameters
