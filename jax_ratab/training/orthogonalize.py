"""Muon's update (Jordan et al. 2024): a kernel's momentum, with its singular values near 1.

Newton-Schulz iterations would be over half of a step's time. Their effect is to multiply the
momentum by one small matrix, which changes slowly, so that matrix is kept for a few steps.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float, Scalar

_MOMENTUM = 0.95
# Three iterations do as well here as the usual five.
_ITERATIONS, _COEFFICIENTS = 3, (3.4445, -4.775, 2.0315)
_STEPS_KEPT = 6
# A kernel this narrow gets a new matrix at every step. That is cheap, and it trains better.
_SMALL_SIDE = 32


class Preconditioner(NamedTuple):
    """What orthogonalised a recent momentum, and the norm of the result."""

    matrix: Float[Array, "short short"]
    norm: Scalar


class MuonState(NamedTuple):
    """The steps so far, and each kernel's momentum and `Preconditioner`."""

    steps: Array
    momenta: list[Array]
    preconditioners: list[Preconditioner]


def orthogonalized_momentum() -> optax.GradientTransformation:
    """For a pytree of matrices. The entries of an update are about as large as Adam's."""
    return optax.GradientTransformation(_init, _update)


def _init(params: Any) -> MuonState:
    kernels = jax.tree.leaves(params)
    blank = [Preconditioner(jnp.zeros((min(k.shape),) * 2), jnp.zeros(())) for k in kernels]
    blank = optax.tree.cast(blank, jnp.float32)
    return MuonState(jnp.int32(0), list(map(jnp.zeros_like, kernels)), blank)


def _update(updates: Any, state: MuonState, params: Any = None) -> tuple[Any, MuonState]:
    gradients, structure = jax.tree.flatten(updates)
    momenta = [_MOMENTUM * old + new for old, new in zip(state.momenta, gradients, strict=True)]
    nesterov = [_MOMENTUM * own + new for own, new in zip(momenta, gradients, strict=True)]
    steps = _same_for_all_members(state.steps)
    large = [index for index, own in enumerate(nesterov) if min(own.shape) > _SMALL_SIDE]
    kept = jax.lax.cond(
        (steps < _STEPS_KEPT) | (steps % _STEPS_KEPT == 0),
        lambda: {index: _preconditioner(nesterov[index]) for index in large},
        lambda: {index: state.preconditioners[index] for index in large},
    )
    preconditioners = [kept.get(i) or _preconditioner(own) for i, own in enumerate(nesterov)]
    moves = map(_preconditioned, nesterov, preconditioners)
    return jax.tree.unflatten(structure, moves), MuonState(
        state.steps + 1, momenta, preconditioners
    )


def _preconditioner(momentum: Array) -> Preconditioner:
    """Newton-Schulz on the Gram matrix of the shorter side."""
    tall = (momentum if len(momentum) > momentum.shape[1] else momentum.T).astype(jnp.float32)
    (a, b, c), identity = _COEFFICIENTS, jnp.eye(tall.shape[1], dtype=jnp.float32)
    # A GPU's default precision would lose the small singular values, which are squared here.
    with jax.default_matmul_precision("highest"):
        gram, matrix = tall.T @ tall, identity
        gram /= gram.trace() + 1e-30
        for index in range(_ITERATIONS):
            factor = a * identity + b * gram + c * gram @ gram
            matrix, gram = matrix @ factor if index else factor, factor @ gram @ factor
    return Preconditioner(matrix, jnp.sqrt(gram.trace()))


def _preconditioned(momentum: Array, by: Preconditioner) -> Array:
    move = momentum @ by.matrix if len(momentum) > momentum.shape[1] else by.matrix @ momentum
    size = 0.2 * max(move.shape) ** 0.5 * by.norm
    scaled: Array = size * jax.lax.rsqrt(jnp.sum(move**2) + 1e-30) * move
    return scaled.astype(momentum.dtype)


@jax.custom_batching.custom_vmap
def _same_for_all_members(steps: Array) -> Array:
    """Under `vmap`, one count for all. With one for each, `cond` would run both of its branches."""
    return steps


@_same_for_all_members.def_vmap
def _first_member(size: int, is_mapped: list[bool], steps: Array) -> tuple[Array, bool]:
    return steps[0], False
