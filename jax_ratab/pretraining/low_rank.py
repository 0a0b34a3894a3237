"""Truncating a weight matrix to its largest singular values."""

from typing import Literal, get_args

import jax
import jax.numpy as jnp
from jax.scipy.linalg import cho_solve
from jaxtyping import Array, Float, PRNGKeyArray

Method = Literal["exact", "randomized", "tracked"]
Weight = Float[Array, "inputs outputs"]
Subspace = Float[Array, "directions outputs"]
"""Orthonormal rows: the `rank` directions that are kept, or the dropped ones if they are fewer."""

_OVERSAMPLING = 10
_POWER_ITERATIONS = 2
# This share of its trace is added to WᵀW, to keep it positive definite in float32.
_SHIFT = 2e-6


def truncate(
    weight: Weight,
    keep: float,
    method: Method = "exact",
    *,
    subspace: Subspace | None = None,
    key: PRNGKeyArray | None = None,
) -> Weight:
    """W·V·Vᵀ, where V spans the top round(keep · min(W.shape)) right singular vectors of W.

    Gradients flow through W but not V, so they stay finite at equal singular values, where the
    derivative of an SVD is NaN.

    Args:
        weight: The matrix W.
        keep: The share of the rank to keep. At least one direction is kept.
        method: `"exact"` takes an SVD, `"randomized"` takes one of a random `sketch`, and
            `"tracked"` takes one `track` step from `subspace`.
        subspace: The Vᵀ of a recent W. Without one, tracking starts from an SVD.
        key: For the random sketch; a fixed one by default.

    >>> truncate(jnp.diag(jnp.array([3.0, 1.0, 2.0])), keep=0.7).diagonal().tolist()
    [3.0, 0.0, 2.0]
    """
    check(keep, method)
    rank = kept_rank(weight, keep)
    if method == "randomized":
        subspace = sketch(weight, rank, jax.random.key(0) if key is None else key)
    elif method == "tracked" and subspace is not None:
        if subspace.shape != (rank, weight.shape[1]):
            raise ValueError(f"subspace must be {rank, weight.shape[1]}; got {subspace.shape}.")
        subspace = track(weight, rank, subspace)
    else:
        subspace = top_subspace(weight, rank)
    return project(weight, rank, subspace)


def check(keep: float, method: str) -> None:
    """Raise a `ValueError` for a share or a method that `truncate` does not take."""
    if not 0 < keep <= 1:
        raise ValueError(f"keep must lie in (0, 1]; got {keep!r}.")
    if method not in get_args(Method):
        raise ValueError(f"The SVD method must be one of {get_args(Method)}; got {method!r}.")


def kept_rank(weight: Weight, keep: float) -> int:
    """How many directions are kept."""
    return max(1, round(keep * min(weight.shape)))


def top_subspace(weight: Weight, rank: int) -> Subspace:
    """The leading right singular vectors or, if they are fewer, the rest, by an exact SVD."""
    drops_fewer = 0 < weight.shape[1] - rank < rank
    is_wide = len(weight) < weight.shape[1]
    *_, vt = jnp.linalg.svd(_constant(weight), full_matrices=drops_fewer and is_wide)
    return vt[rank:] if drops_fewer else vt[:rank]


def sketch(weight: Weight, rank: int, key: PRNGKeyArray) -> Subspace:
    """The leading right singular vectors, by a randomized SVD (Halko et al. 2011)."""
    weight = _constant(weight)
    size = min(rank + _OVERSAMPLING, *weight.shape)
    span = _orthonormal(jax.random.normal(key, (size, len(weight))) @ weight)
    for _ in range(_POWER_ITERATIONS):
        span = _orthonormal(span @ weight.T @ weight)
    *_, vt = jnp.linalg.svd(weight @ span.T, full_matrices=False)
    return vt[:rank] @ span


def track(weight: Weight, rank: int, subspace: Subspace) -> Subspace:
    """One step of subspace iteration, which is enough to follow a slowly changing weight.

    Dropped directions are the leading ones of (WᵀW)⁻¹, and converge as fast as the kept ones.
    """
    weight = _constant(weight)
    if len(subspace) == rank:
        return _orthonormal(subspace @ weight.T @ weight)
    gram = jnp.matmul(weight.T, weight, precision="highest")
    gram = gram / jnp.maximum(gram.trace(), 1e-30) + _SHIFT * jnp.eye(len(gram), dtype=gram.dtype)
    factor = jax.lax.linalg.cholesky(gram, symmetrize_input=False)
    return _orthonormal(cho_solve((factor, True), subspace.T).T)


def project(rows: Float[Array, "*rows outputs"], rank: int, subspace: Subspace) -> Array:
    """The part of each row, of a weight or of what it puts out, along the kept directions."""
    subspace = jax.lax.stop_gradient(subspace).astype(rows.dtype)
    along = rows @ subspace.T @ subspace
    return along if len(subspace) == rank else rows - along


def _orthonormal(rows: Subspace) -> Subspace:
    return jnp.transpose(jnp.linalg.qr(rows.T).Q)


def _constant(weight: Weight) -> Weight:
    # LAPACK has no half precision.
    return jax.lax.stop_gradient(weight).astype(jnp.promote_types(weight.dtype, jnp.float32))
