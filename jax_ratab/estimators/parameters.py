"""The values that the estimators' parameters may take, checked before any work is done."""

from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any, get_args

from jax_ratab import low_rank
from jax_ratab.encoders import ENCODERS
from polars_aepc import ParameterError

_Rule = tuple[Callable[[Any], bool], str]


def _one_of(*choices: str | None) -> _Rule:
    return (lambda value: value in choices), f"one of {list(choices)}"


def _whole(least: int, *, optional: bool = False) -> _Rule:
    def holds(value: Any) -> bool:
        return optional if value is None else isinstance(value, Integral) and int(value) >= least

    return holds, f"a whole number from {least}"


def _real(holds: Callable[[float], bool], interval: str) -> _Rule:
    return (lambda value: isinstance(value, Real) and holds(float(value))), f"in {interval}"


_RULES: dict[str, _Rule] = {
    "encoder": _one_of(*ENCODERS),
    "augmentation": _one_of("ratab", None),
    "keep": _real(lambda x: 0 < x <= 1, "(0, 1]"),
    "svd": _one_of(*get_args(low_rank.Method)),
    "n_members": _whole(1),
    "width": _whole(1),
    "n_frequencies": _whole(0),
    "dropout": _real(lambda x: 0 <= x < 1, "[0, 1)"),
    "pretrain_steps": _whole(1, optional=True),
    "finetune_steps": _whole(1, optional=True),
    "learning_rate": _real(lambda x: x > 0, "(0, inf)"),
    "batch_size": _whole(2),
    "validation_fraction": _real(lambda x: 0 <= x < 1, "[0, 1)"),
}


def check_parameters(parameters: Mapping[str, Any]) -> None:
    """Raise a `ParameterError` that names the first bad value."""
    for name, (holds, expected) in _RULES.items():
        if not holds(parameters[name]):
            raise ParameterError(f"{name} must be {expected}; got {parameters[name]!r}.")
