"""Truncating a weight matrix to its largest singular values."""

from typing import Literal, get_args

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

Method = Literal["exact", "randomized", "tracked"]
Weight = Float[Array, "inputs outputs"]
Subspace = Float[Array, "outputs directions"]
"""Orthonormal columns: the directions that are kept, and then, if they are fewer, all the rest."""

_OVERSAMPLING = 10
_POWER_ITERATIONS = 2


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
        subspace: The V of a recent W. Without one, tracking starts from an SVD.
        key: For the random sketch; a fixed one by default.

    >>> truncate(jnp.diag(jnp.array([3.0, 1.0, 2.0])), keep=0.7).diagonal().tolist()
    [3.0, 0.0, 2.0]
    """
    check(keep, method)
    rank = kept_rank(weight, keep)
    if method == "randomized":
        subspace = sketch(weight, rank, jax.random.key(0) if key is None else key)
    elif method == "tracked" and subspace is not None:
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
    """The leading right singular vectors, by an exact SVD."""
    complete = _drops_fewer(weight, rank)
    vt = jnp.linalg.svd(_constant(weight), full_matrices=complete and rank < weight.shape[1]).Vh
    return vt.T if complete else vt[:rank].T


def sketch(weight: Weight, rank: int, key: PRNGKeyArray) -> Subspace:
    """The leading right singular vectors, by a randomized SVD (Halko et al. 2011)."""
    weight = _constant(weight)
    size = min(rank + _OVERSAMPLING, *weight.shape)
    span = jnp.linalg.qr(weight.T @ jax.random.normal(key, (len(weight), size))).Q
    for _ in range(_POWER_ITERATIONS):
        span = jnp.linalg.qr(weight.T @ (weight @ span)).Q
    return span @ top_subspace(weight @ span, rank)[:, :rank]


def track(weight: Weight, rank: int, subspace: Subspace) -> Subspace:
    """One step of subspace iteration, which is enough to follow a slowly changing weight."""
    weight = _constant(weight)
    mode = "complete" if _drops_fewer(weight, rank) else "reduced"
    return jnp.linalg.qr(weight.T @ (weight @ subspace[:, :rank]), mode=mode).Q


def project(rows: Float[Array, "*rows outputs"], rank: int, subspace: Subspace) -> Array:
    """The part of each row, of a weight or of what it puts out, that lies in the subspace."""
    subspace = jax.lax.stop_gradient(subspace).astype(rows.dtype)
    if subspace.shape[1] > rank:
        dropped = subspace[:, rank:]
        return rows - rows @ dropped @ dropped.T
    return rows @ subspace @ subspace.T


def _drops_fewer(weight: Weight, rank: int) -> bool:
    return weight.shape[1] - rank < rank


def _constant(weight: Weight) -> Weight:
    # LAPACK has no half precision.
    return jax.lax.stop_gradient(weight).astype(jnp.promote_types(weight.dtype, jnp.float32))
