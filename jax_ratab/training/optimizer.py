"""AdamW and Muon, in a form in which a new learning rate needs no new compilation.

An optax optimiser is a pair of closures, so each new one is compiled anew. These are pytrees with
their settings as leaves, which `jax.jit` takes as arguments.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import optax
from flax import nnx
from jax.tree_util import Partial

from jax_ratab.networks.variables import Gate, HeadKernel

Optimizer: TypeAlias = optax.GradientTransformation

_WARM_UP_STEPS = 60
_HEAD_SPEED = 4


def adamw(learning_rate: float, steps: int, weight_decay: float = 0.01) -> Optimizer:
    """AdamW with clipped gradients, a warm-up over 5% of `steps`, and then a cosine decay."""
    return deferred(_adamw, *map(float, (learning_rate, steps, weight_decay)))


def muon(
    learning_rate: float,
    steps: int,
    weight_decay: float = 0.3,
    *,
    gate_rate: float = 0.0,
    sparsity: float = 0.0,
) -> Optimizer:
    """Muon (Jordan et al. 2024) for the linear layers and Adam for the rest, on a cosine schedule.

    Args:
        learning_rate: The peak rate, reached after 60 steps or 30% of `steps`. A `Predictor`'s
            head, which starts at zero, moves four times as fast.
        steps: When the rate has decayed to 0.
        weight_decay: Of the linear layers' kernels.
        gate_rate: The peak rate of `Gate` parameters, such as an `MLP`'s.
        sparsity: The L1 penalty on those gates.
    """
    return deferred(_muon, *map(float, (learning_rate, steps, weight_decay, gate_rate, sparsity)))


def _adamw(learning_rate: float, steps: float, weight_decay: float) -> Optimizer:
    by_percent = optax.warmup_cosine_decay_schedule(0.1, 1.0, warmup_steps=5, decay_steps=100)
    return optax.chain(
        optax.clip_by_global_norm(1.0),
        optax.adamw(
            lambda step: learning_rate * by_percent(100 * step / steps), weight_decay=weight_decay
        ),
    )


def _muon(
    learning_rate: float, steps: float, weight_decay: float, gate_rate: float, sparsity: float
) -> Optimizer:
    def schedule(step: jax.Array) -> jax.Array:
        warm_up = jnp.minimum(0.1 + 0.9 * step / jnp.minimum(_WARM_UP_STEPS, 0.3 * steps), 1)
        return warm_up * (1 + jnp.cos(jnp.pi * jnp.minimum(step / steps, 1))) / 2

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
        _partition({role: optax.chain(*parts) for role, parts in by_role.items()}),
        optax.scale_by_schedule(schedule),
    )


@jax.tree_util.register_static
class _ParameterRoles(tuple[str, ...]):
    """The role of each parameter, in the order of the pytree's leaves."""


def _partition(by_role: dict[str, Optimizer]) -> Optimizer:
    """Roles are kept in the state, because `nnx.Optimizer` shows variable types only to `init`."""

    def partition(roles: _ParameterRoles, params: Any) -> Optimizer:
        structure = jax.tree.structure(params)
        return optax.partition(by_role, lambda _: jax.tree.unflatten(structure, roles))

    def init(params: Any) -> Any:
        nodes = jax.tree.leaves_with_path(params, lambda node: isinstance(node, nnx.Variable))
        roles = _ParameterRoles(
            _role(path, node) for path, node in nodes for _ in jax.tree.leaves(node)
        )
        return roles, partition(roles, params).init(params)

    def update(gradients: Any, state: Any, params: Any) -> Any:
        updates, inner = partition(state[0], params).update(gradients, state[1], params)
        return updates, (state[0], inner)

    return Optimizer(init, update)


def _role(path: Any, parameter: Any) -> str:
    if isinstance(parameter, Gate | HeadKernel):
        return "gates" if isinstance(parameter, Gate) else "head"
    # Flax gives a linear layer's weight no type of its own, but always calls it `kernel`.
    is_kernel = jax.tree_util.keystr(path[-1:], simple=True) == "kernel" and parameter.ndim == 2
    return "kernel" if is_kernel else "other"


def _matrices(kernels: Any) -> Any:
    return jax.tree.map(lambda _: optax.contrib.MuonDimensionNumbers(), kernels)


def _each(change: Callable[[jax.Array, jax.Array], jax.Array]) -> Optimizer:
    return optax.stateless(partial(jax.tree.map, change))


def deferred(build: Callable[..., Optimizer], *arguments: Any) -> Optimizer:
    """`build(*arguments)` as a pytree, which is built only inside a compiled function."""
    recipe = Partial(build, *arguments)
    return Optimizer(Partial(_init, recipe), Partial(_update, recipe))


def as_pytree(optimizer: Optimizer) -> Optimizer:
    """Any optax optimiser in a form that can be an argument of a compiled function."""
    return Optimizer(*(f if isinstance(f, Partial) else Partial(f) for f in optimizer))


def _init(recipe: Partial, params: Any) -> Any:
    return recipe().init(params)


def _update(recipe: Partial, gradients: Any, state: Any, params: Any = None) -> Any:
    return recipe().update(gradients, state, params)
