"""Two optimisers, whose numbers change without compiling.

An optax optimiser is a pair of closures, so each new one is compiled anew. These are pytrees with
their numbers as leaves.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax.tree_util import Partial

_Build = Callable[..., optax.GradientTransformation]

_WARM_UP_STEPS = 60
_HEAD_SPEED = 4


def adamw(
    learning_rate: float, steps: int, weight_decay: float = 0.01
) -> optax.GradientTransformation:
    """AdamW with clipped gradients, a warm-up over 5% of `steps`, and then a cosine decay."""
    return _as_pytree(_adamw, learning_rate, steps, weight_decay)


def muon(
    learning_rate: float,
    steps: int,
    weight_decay: float = 0.3,
    *,
    gate_rate: float = 0.0,
    sparsity: float = 0.0,
) -> optax.GradientTransformation:
    """Muon (Jordan et al. 2024) for the linear layers and Adam for the rest, on a cosine schedule.

    Args:
        learning_rate: The peak rate, reached after 60 steps or 30% of `steps`. A `Predictor`'s
            head, which starts at zero, moves four times as fast.
        steps: When the rate has decayed to 0.
        weight_decay: Of the linear layers' kernels.
        gate_rate: The peak rate of an `MLP`'s gates.
        sparsity: The L1 penalty on those gates.
    """
    return _as_pytree(_muon, learning_rate, steps, weight_decay, gate_rate, sparsity)


def _adamw(learning_rate: float, steps: float, weight_decay: float) -> optax.GradientTransformation:
    by_percent = optax.warmup_cosine_decay_schedule(0.1, 1.0, warmup_steps=5, decay_steps=100)
    return optax.chain(
        optax.clip_by_global_norm(1.0),
        optax.adamw(
            lambda step: learning_rate * by_percent(100 * step / steps), weight_decay=weight_decay
        ),
    )


def _muon(
    learning_rate: float, steps: float, weight_decay: float, gate_rate: float, sparsity: float
) -> optax.GradientTransformation:
    def schedule(step: jax.Array) -> jax.Array:
        warmth = jnp.minimum(0.1 + 0.9 * step / jnp.minimum(_WARM_UP_STEPS, 0.3 * steps), 1)
        return warmth * (1 + jnp.cos(jnp.pi * jnp.minimum(step / steps, 1))) / 2

    adam, decay = optax.scale_by_adam(b2=0.95), optax.add_decayed_weights(weight_decay)
    by_role = {
        "kernel": [
            # Three iterations do as well here as the usual five, and are much of a step's time.
            optax.contrib.scale_by_muon(ns_steps=3, weight_dimension_numbers=_matrices),
            _each(lambda update, kernel: 0.2 * max(kernel.shape) ** 0.5 * update),
            decay,
            optax.scale(-learning_rate),
        ],
        "head": [adam, optax.scale(_HEAD_SPEED), decay, optax.scale(-learning_rate)],
        "gates": [
            _each(lambda gradient, gates: gradient + sparsity * jnp.sign(gates)),
            adam,
            optax.scale(-gate_rate),
        ],
        "other": [adam, optax.scale(-learning_rate)],
    }
    return optax.chain(
        optax.clip_by_global_norm(1.0),
        optax.partition({role: optax.chain(*parts) for role, parts in by_role.items()}, _roles),
        optax.scale_by_schedule(schedule),
    )


def _roles(params: Any) -> Any:
    def role(path: Any, array: jax.Array) -> str:
        names = jax.tree_util.keystr(path, simple=True, separator=".").split(".")
        if "kernel" in names and array.ndim == 2:
            return "head" if names[0] == "head" else "kernel"
        return "gates" if "gates" in names else "other"

    return jax.tree.map_with_path(role, params)


def _matrices(kernels: Any) -> Any:
    return jax.tree.map(lambda _: optax.contrib.MuonDimensionNumbers(), kernels)


def _each(change: Callable[[jax.Array, jax.Array], jax.Array]) -> optax.GradientTransformation:
    return optax.stateless(partial(jax.tree.map, change))


def _init(build: _Build, numbers: tuple[float, ...], params: Any) -> Any:
    return build(*numbers).init(params)


def _update(
    build: _Build, numbers: tuple[float, ...], gradients: Any, state: Any, params: Any = None
) -> Any:
    return build(*numbers).update(gradients, state, params)


def _as_pytree(build: _Build, *numbers: float) -> optax.GradientTransformation:
    arguments = Partial(build), tuple(map(float, numbers))
    return optax.GradientTransformation(Partial(_init, *arguments), Partial(_update, *arguments))
