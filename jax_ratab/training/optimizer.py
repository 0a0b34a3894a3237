"""AdamW and Muon, in a form in which a new learning rate needs no new compilation.

An optax optimiser is a pair of closures, so each new one is compiled anew. These are pytrees with
their settings as leaves, which `jax.jit` takes as arguments. In `pretrain` and `finetune`, a rate
or a penalty may be a list, with a number for each member of an ensemble.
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
from jax_ratab.training.orthogonalize import orthogonalized_momentum
from jax_ratab.training.per_member import Setting, traced

Optimizer: TypeAlias = optax.GradientTransformation

_WARM_UP_STEPS = 60
_HEAD_SPEED = 4


def adamw(learning_rate: Setting, steps: int, weight_decay: Setting = 0.01) -> Optimizer:
    """AdamW with clipped gradients, a warm-up over 5% of `steps`, and then a cosine decay."""
    return deferred(_adamw, *map(traced, (learning_rate, steps, weight_decay)))


def muon(
    learning_rate: Setting,
    steps: int,
    weight_decay: Setting = 0.3,
    *,
    gate_rate: Setting = 0.0,
    sparsity: Setting = 0.0,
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
    return deferred(_muon, *map(traced, (learning_rate, steps, weight_decay, gate_rate, sparsity)))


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

    def penalised(role: str, gradient: jax.Array, value: jax.Array) -> jax.Array:
        return gradient + sparsity * jnp.sign(value) if role == "gates" else gradient

    def move(role: str, update: jax.Array, value: jax.Array) -> jax.Array:
        if role in ("kernel", "head"):
            update = (_HEAD_SPEED if role == "head" else 1) * update + weight_decay * value
        return -(gate_rate if role == "gates" else learning_rate) * update

    # As one vector, the small parameters take far less time to compile.
    rules = {"muon": orthogonalized_momentum(), "adam": optax.flatten(optax.scale_by_adam(b2=0.95))}

    def with_roles(roles: Any) -> Optimizer:
        return optax.chain(
            optax.clip_by_global_norm(1.0),
            optax.stateless(partial(jax.tree.map, penalised, roles)),
            optax.partition(rules, lambda _: jax.tree.map(_rule, roles)),
            optax.stateless(partial(jax.tree.map, move, roles)),
            optax.scale_by_schedule(schedule),
        )

    return _by_role(with_roles)


@jax.tree_util.register_static
class _ParameterRoles(tuple[str, ...]):
    """The role of each parameter, in the order of the pytree's leaves."""


def _by_role(with_roles: Callable[[Any], Optimizer]) -> Optimizer:
    """Roles are kept in the state, because `nnx.Optimizer` shows variable types only to `init`."""

    def optimizer(roles: _ParameterRoles, params: Any) -> Optimizer:
        return with_roles(jax.tree.unflatten(jax.tree.structure(params), roles))

    def init(params: Any) -> Any:
        nodes = jax.tree.leaves_with_path(params, lambda node: isinstance(node, nnx.Variable))
        roles = _ParameterRoles(
            _role(path, node) for path, node in nodes for _ in jax.tree.leaves(node)
        )
        return roles, optimizer(roles, params).init(params)

    def update(gradients: Any, state: Any, params: Any) -> Any:
        updates, inner = optimizer(state[0], params).update(gradients, state[1], params)
        return updates, (state[0], inner)

    return Optimizer(init, update)


def _rule(role: str) -> str:
    return "muon" if role == "kernel" else "adam"


def _role(path: Any, parameter: Any) -> str:
    if isinstance(parameter, Gate | HeadKernel):
        return "gates" if isinstance(parameter, Gate) else "head"
    # Flax gives a linear layer's weight no type of its own, but always calls it `kernel`.
    is_kernel = jax.tree_util.keystr(path[-1:], simple=True) == "kernel" and parameter.ndim == 2
    return "kernel" if is_kernel else "other"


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
