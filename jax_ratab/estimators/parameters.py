"""The values that the estimators' parameters may take, checked before any work is done."""

import os
from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any, get_args

import numpy as np

from jax_ratab import low_rank
from jax_ratab.encoders import ENCODERS
from jax_ratab.encoders.mlp import Activation
from jax_ratab.losses import Reduction
from jax_ratab.views import VIEWS, View
from polars_aepc import ParameterError

_Rule = tuple[Callable[[Any], bool], str]


def listed(value: Any) -> list[Any]:
    """A parameter that may be one thing or several, as a list."""
    return list(value) if isinstance(value, list | tuple) else [value]


def _one_of(*choices: str) -> _Rule:
    return (lambda value: value in choices), f"one of {list(choices)}"


def _whole(least: int) -> _Rule:
    return (lambda x: isinstance(x, Integral) and int(x) >= least), f"a whole number from {least}"


def _optional(rule: _Rule) -> _Rule:
    return (lambda value: value is None or rule[0](value)), f"{rule[1]}, or None"


def _is_augmentation(value: Any) -> bool:
    return bool(listed(value)) and all(
        isinstance(v, View) or v in list(VIEWS) for v in listed(value)
    )


def _real(holds: Callable[[float], bool], interval: str) -> _Rule:
    return (lambda value: isinstance(value, Real) and holds(float(value))), f"in {interval}"


def _is_class_weight(value: Any) -> bool:
    if not isinstance(value, Mapping):
        return isinstance(value, str) and value == "balanced"
    return all(isinstance(x, Real) and 0 <= float(x) < np.inf for x in value.values())


_FLAG: _Rule = (lambda value: isinstance(value, bool | np.bool_)), "True or False"
_RULES: dict[str, _Rule] = {
    "encoder": _one_of(*ENCODERS),
    "augmentation": _optional((_is_augmentation, f"one of {list(VIEWS)}, a View, a list of those")),
    "keep": _real(lambda x: 0 < x <= 1, "(0, 1]"),
    "svd": _one_of(*get_args(low_rank.Method)),
    "layers": (lambda x: all(isinstance(name, str) for name in listed(x)), "a name or names"),
    "view_dropout": _real(lambda x: 0 <= x < 1, "[0, 1)"),
    "corruption": _real(lambda x: 0 <= x <= 1, "[0, 1]"),
    "noise": _real(lambda x: 0 <= x <= 1, "[0, 1]"),
    "decoder": _one_of("mlp", "mirror"),
    "reconstruction_weight": _real(lambda x: 0 <= x <= 1, "[0, 1]"),
    "temperature": _real(lambda x: x > 0, "(0, inf)"),
    "over_features": _one_of(*get_args(Reduction)),
    "n_members": _whole(1),
    "n_blocks": _optional(_whole(1)),
    "width": _optional(_whole(1)),
    "n_bins": _optional(_whole(0)),
    "gates": _FLAG,
    "activation": _one_of(*get_args(Activation)),
    "optimizer": _one_of("muon", "adamw"),
    "folds": _FLAG,
    "calibrate": _FLAG,
    "class_weight": _optional((_is_class_weight, "'balanced', a dict of weights from 0")),
    "time_limit": _optional(_real(lambda x: 0 < x < np.inf, "(0, inf)")),
    "dropout": _optional(_real(lambda x: 0 <= x < 1, "[0, 1)")),
    "pretrain_steps": _optional(_whole(1)),
    "finetune_steps": _optional(_whole(1)),
    "learning_rate": _optional(_real(lambda x: x > 0, "(0, inf)")),
    "batch_size": _optional(_whole(2)),
    "validation_fraction": _real(lambda x: 0 <= x < 1, "[0, 1)"),
    "checkpoint_dir": _optional((lambda x: isinstance(x, str | os.PathLike), "a path")),
}


def check_parameters(parameters: Mapping[str, Any]) -> None:
    """Raise a `ParameterError` that names the first bad value."""
    for name, (holds, expected) in _RULES.items():
        if name in parameters and not holds(parameters[name]):
            raise ParameterError(f"{name} must be {expected}; got {parameters[name]!r}.")


def storable(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """The parameters for a saved file, which holds no code and no path.

    A `View` is left as its class's name, so fitting again is an error until it is set anew.
    """
    stored = _without_paths(parameters)
    if isinstance(stored.get("class_weight"), Mapping):
        # The keys of a JSON object would all come back as text.
        stored["class_weight"] = list(stored["class_weight"].items())
    if isinstance(stored["random_state"], np.random.RandomState):
        stored["random_state"] = None
    if any(isinstance(view, View) for view in listed(stored["augmentation"])):
        views = listed(stored["augmentation"])
        stored["augmentation"] = [
            v if isinstance(v, str) else f"<{type(v).__name__}>" for v in views
        ]
    return stored


def restored(stored: Mapping[str, Any]) -> dict[str, Any]:
    """The inverse of `storable`."""
    parameters = _without_paths(stored)
    if isinstance(parameters.get("class_weight"), list):
        parameters["class_weight"] = dict(parameters["class_weight"])
    return parameters


def _without_paths(parameters: Mapping[str, Any]) -> dict[str, Any]:
    return {n: parameters[n] for n in parameters if n not in ("checkpoint_dir", "pretrained")}
