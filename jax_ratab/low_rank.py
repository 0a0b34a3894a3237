"""Truncating a weight matrix to its largest singular values."""

from typing import Literal, get_args

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

Method = Literal["exact", "tracked"]
Weight = Float[Array, "inputs outputs"]
Subspace = Float[Array, "outputs rank"]


def truncate(
    weight: Weight, keep: float, method: Method = "exact", *, subspace: Subspace | None = None
) -> Weight:
    """W·V·Vᵀ, where V spans the top round(keep · min(W.shape)) right singular vectors of W.

    Gradients flow through W but not V, so they stay finite at equal singular values, where the
    derivative of an SVD is NaN.

    Args:
        weight: The matrix W.
        keep: The share of the rank to keep. At least one direction is kept.
        method: `"exact"` takes an SVD. `"tracked"` takes one `track` step from `subspace`.
        subspace: The V of a recent W. Without one, tracking starts from an SVD.

    >>> truncate(jnp.diag(jnp.array([3.0, 1.0, 2.0])), keep=0.7).diagonal().tolist()
    [3.0, 0.0, 2.0]
    """
    check(keep, method)
    if method == "tracked" and subspace is not None:
        return project(weight, track(weight, subspace))
    return project(weight, top_subspace(weight, keep))


def check(keep: float, method: str) -> None:
    """Raise a `ValueError` for a share or a method that `truncate` does not take."""
    if not 0 < keep <= 1:
        raise ValueError(f"keep must lie in (0, 1]; got {keep!r}.")
    if method not in get_args(Method):
        raise ValueError(f"The SVD method must be one of {get_args(Method)}; got {method!r}.")


def top_subspace(weight: Weight, keep: float) -> Subspace:
    """The leading right singular vectors, by an exact SVD."""
    rank = max(1, round(keep * min(weight.shape)))
    _, _, vt = jnp.linalg.svd(jax.lax.stop_gradient(weight), full_matrices=False)
    return jnp.transpose(vt[:rank])


def track(weight: Weight, subspace: Subspace) -> Subspace:
    """One step of subspace iteration, which is enough to follow a slowly changing weight."""
    weight = jax.lax.stop_gradient(weight)
    return jnp.linalg.qr(weight.T @ (weight @ subspace)).Q


def project(weight: Weight, subspace: Subspace) -> Weight:
    """The part of the weight that lies in the subspace."""
    subspace = jax.lax.stop_gradient(subspace)
    return weight @ subspace @ subspace.T
