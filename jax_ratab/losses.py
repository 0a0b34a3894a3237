"""The two pre-training losses. Rows of weight 0 are padding, and change nothing."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Scalar

from jax_ratab.batch import AnyArray, Batch

Weights = Float[AnyArray, " rows"]
Reduction = Literal["sum", "mean"]


class Reconstruction(NamedTuple):
    """A decoder's guess at a batch: the numbers, and logits for each categorical column."""

    numeric: Float[Array, "rows numeric"]
    logits: Sequence[Float[Array, "rows _codes"]]


def reconstruction_loss(
    guess: Reconstruction,
    batch: Batch,
    weight: Weights | None = None,
    *,
    over_features: Reduction = "sum",
) -> Scalar:
    """Squared error for numbers and cross-entropy for categories; missing cells do not count.

    The mean over rows of the sum over features, as in the paper. `over_features="mean"` divides by
    the number of features, which keeps λ comparable between narrow and wide tables.

    >>> batch = Batch.from_arrays([[1.0, 2.0, jnp.nan]])
    >>> float(reconstruction_loss(Reconstruction(jnp.zeros((1, 3)), []), batch))
    5.0
    """
    # One-hot makes an unknown code cost nothing, where indexing would give NaN.
    entropies = [
        -(jax.nn.one_hot(codes, logits.shape[-1]) * jax.nn.log_softmax(logits)).sum(-1)
        for logits, codes in zip(guess.logits, batch.categorical.T, strict=True)
    ]
    errors = jnp.column_stack([(guess.numeric - batch.numeric) ** 2, *entropies])
    reduce = {"sum": jnp.sum, "mean": jnp.mean}[over_features]
    return weighted_mean(reduce(jnp.where(batch.missing, 0, errors), axis=-1), weight)


def contrastive_loss(
    first: Float[Array, "rows d"],
    second: Float[Array, "rows d"],
    weight: Weights | None = None,
    *,
    temperature: float | Scalar = 0.2,
) -> Scalar:
    """NT-Xent (Chen et al. 2020): each view must pick out its row's other view by cosine.

    Without weights this equals `optax.losses.ntxent`, which cannot leave padding out.

    >>> round(float(contrastive_loss(jnp.zeros((2, 4)), jnp.zeros((2, 4)))), 4)  # ln 3
    1.0986
    """
    rows = len(first)
    weight = jnp.tile(jnp.ones(rows) if weight is None else weight, 2)
    views = jnp.concatenate([first, second])
    # The floor is under the root, whose derivative at a zero vector is infinite.
    views *= jax.lax.rsqrt(jnp.maximum(jnp.sum(views**2, axis=-1, keepdims=True), 1e-12))
    positive = jnp.sum(views[:rows] * views[rows:], axis=-1) / temperature
    candidates = (weight > 0) & ~jnp.eye(2 * rows, dtype=bool)
    logits = jnp.where(candidates, views @ views.T / temperature, -1e9)
    return weighted_mean(jax.nn.logsumexp(logits, axis=-1) - jnp.tile(positive, 2), weight)


def weighted_mean(values: Float[Array, " rows"], weight: Weights | None) -> Scalar:
    """The weighted mean over rows, and 0 if no row has weight."""
    if weight is None:
        return values.mean()
    total = weight.sum()
    return (values * weight).sum() / jnp.where(total > 0, total, 1)
