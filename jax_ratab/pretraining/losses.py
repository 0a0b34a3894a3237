"""The pre-training losses, and two measures of embeddings. Rows of weight 0 change nothing."""

from collections.abc import Sequence
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Scalar

from jax_ratab.networks.batch import Batch, Metrics, Weights, weighted_mean
from jax_ratab.networks.decoder import Reconstruction

Vectors = Float[Array, "rows d"]
Reduction = Literal["sum", "mean"]


def reconstruction_loss(
    guess: Reconstruction,
    batch: Batch,
    weight: Weights | None = None,
    *,
    over_features: Reduction = "sum",
    cell_weight: Float[Array, "rows columns"] | float = 1.0,
) -> Scalar:
    """Squared error for numbers and cross-entropy for categories; missing cells do not count.

    The mean over rows of the sum over features, as in the paper. `over_features="mean"` divides by
    the number of features, which keeps λ comparable between narrow and wide tables.

    >>> batch = Batch.from_arrays([[1.0, 2.0, jnp.nan]])
    >>> float(reconstruction_loss(Reconstruction(jnp.zeros((1, 3)), []), batch))
    5.0
    """
    errors = [(guess.numeric - batch.numeric) ** 2]
    if guess.logits:
        errors.append(_cross_entropies(guess.logits, batch))
    weighted = cell_weight * jnp.hstack(errors)
    reduce = {"sum": jnp.sum, "mean": jnp.mean}[over_features]
    return weighted_mean(reduce(jnp.where(batch.missing, 0, weighted), axis=-1), weight)


def _cross_entropies(logits: Sequence[Array], batch: Batch) -> Float[Array, "rows categorical"]:
    """All columns at once, since each would be compiled apart. An unknown code costs nothing."""
    counts = np.array([own.shape[-1] for own in logits])
    columns = np.arange(len(counts)).repeat(counts)
    codes = np.concatenate([np.arange(count) for count in counts])
    joined = jnp.hstack(list(logits))
    joined -= jax.lax.stop_gradient(joined.max(axis=-1, keepdims=True))
    by_column = jax.nn.one_hot(columns, len(counts), dtype=joined.dtype)
    chosen = jnp.where(batch.categorical[:, columns] == codes, joined, 0)
    totals, own = jnp.matmul(jnp.stack([jnp.exp(joined), chosen]), by_column, precision="highest")
    is_known = (batch.categorical >= 0) & (batch.categorical < counts)
    return jnp.where(is_known, jnp.log(totals + 1e-30) - own, 0)


def contrastive_loss(
    first: Vectors,
    second: Vectors,
    weight: Weights | None = None,
    *,
    temperature: float | Scalar = 0.2,
) -> Scalar:
    """NT-Xent (Chen et al. 2020): each view must pick out its row's other view by cosine.

    Without weights this equals `optax.losses.ntxent`, which cannot leave padding out.

    >>> round(float(contrastive_loss(jnp.zeros((2, 4)), jnp.zeros((2, 4)))), 4)  # ln 3
    1.0986
    """
    views = jnp.concatenate([first, second])
    return contrast_metrics(views, weight, temperature=temperature)["contrast"]


def alignment(first: Vectors, second: Vectors, weight: Weights | None = None) -> Scalar:
    """The mean of ‖u − u⁺‖² over the two views of each row, at unit length (Wang and Isola 2020).

    It is 0 when the views agree, and 2 when they are unrelated.

    >>> float(alignment(jnp.eye(2), -jnp.eye(2)))
    4.0
    """
    return weighted_mean(jnp.sum((_unit(first) - _unit(second)) ** 2, axis=-1), weight)


def uniformity(embeddings: Vectors, weight: Weights | None = None) -> Scalar:
    """The log of the mean of exp(−2‖uᵢ − uⱼ‖²) over pairs of rows, at unit length.

    It is 0 when all rows coincide, or there is no pair, and nears −4 as they spread evenly. It
    compares 1,024 rows with all the others at a time.

    >>> round(float(uniformity(jnp.eye(3))), 4)
    -4.0
    """
    units = _unit(embeddings)
    weights = jnp.ones(len(units)) if weight is None else jnp.asarray(weight)
    sums = jax.lax.map(
        lambda row: _closeness(units @ units[row], row, weights),
        jnp.arange(len(units)),
        batch_size=min(1024, len(units)),
    )
    return _log_mean_over_pairs(sums, weights)


def contrast_metrics(
    views: Float[Array, "both_views d"], weight: Weights | None, *, temperature: float | Scalar
) -> Metrics:
    """`contrastive_loss`, `alignment` and `uniformity`, of all first views and then all second."""
    rows, units = len(views) // 2, _unit(views)
    weights = jnp.ones(rows) if weight is None else jnp.asarray(weight)
    both, cosines = jnp.tile(weights, 2), jax.lax.stop_gradient(units @ units.T)
    sums = _closeness(cosines[:rows, :rows], jnp.arange(rows)[:, None], weights)
    losses = _ntxent(units, jnp.asarray(1 / temperature, units.dtype), cosines, both > 0)
    return {
        "contrast": weighted_mean(losses, both),
        "alignment": weighted_mean(2 - 2 * cosines.diagonal(rows), weights),
        "uniformity": _log_mean_over_pairs(sums, weights),
    }


@jax.custom_vjp
def _ntxent(units: Array, scale: Scalar, cosines: Array, real: Array) -> Float[Array, " views"]:
    """Each view's loss. Its gradient is written by hand, since symmetry halves the work."""
    return _ntxent_forward(units, scale, cosines, real)[0]


def _ntxent_forward(units: Array, scale: Scalar, cosines: Array, real: Array) -> tuple[Array, Any]:
    candidates = real[:, None] & real & ~jnp.eye(len(units), dtype=bool)
    logits = jnp.where(candidates, scale * cosines, -1e9)
    maxima = logits.max(axis=-1)
    exponentials = jnp.exp(logits - maxima[:, None])
    totals = exponentials.sum(axis=-1)
    positive = jnp.tile(cosines.diagonal(len(units) // 2), 2)
    saved = units, scale, logits, maxima, exponentials, totals
    return jnp.log(totals) + maxima - scale * positive, saved


def _ntxent_backward(saved: Any, upstream: Array) -> tuple[Array, Scalar, None, None]:
    units, scale, logits, maxima, exponentials, totals = saved
    as_anchor = (upstream / totals)[:, None] * exponentials
    as_candidate = (upstream / totals) * jnp.exp(logits - maxima)
    half = len(units) // 2
    as_pair = (upstream[:half] + upstream[half:])[:, None] * units.reshape(2, half, -1)[::-1]
    gradient = (as_anchor + as_candidate) @ units - as_pair.reshape(units.shape)
    return scale * gradient, jnp.vdot(gradient, units) / 2, None, None


_ntxent.defvjp(_ntxent_forward, _ntxent_backward)


def _unit(vectors: Vectors) -> Vectors:
    # The square is clipped before the root is taken, whose derivative at zero is infinite.
    return vectors * jax.lax.rsqrt(jnp.maximum(jnp.sum(vectors**2, -1, keepdims=True), 1e-12))


def _closeness(cosines: Float[Array, "*some rows"], own: Array, weights: Array) -> Array:
    """The weighted sum of exp(−2‖uᵢ − uⱼ‖²) over the rows j other than `own`."""
    others = jnp.where(jnp.arange(len(weights)) == own, 0, weights)
    return jnp.sum(others * jnp.exp(4 * cosines - 4), axis=-1)


def _log_mean_over_pairs(sums: Float[Array, " rows"], weights: Array) -> Scalar:
    pairs = jnp.sum(weights * (weights.sum() - weights))
    return jnp.log(
        jnp.where(pairs > 0, jnp.sum(weights * sums) / jnp.where(pairs > 0, pairs, 1), 1)
    )
