"""Denoising: cells of the second view are swapped, and the row is restored from that view."""

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, PRNGKeyArray, Scalar

from jax_ratab.networks.batch import Batch, Layout, Weights, weighted_mean
from jax_ratab.networks.bins import QuantileBins
from jax_ratab.networks.initializers import linear
from jax_ratab.pretraining.losses import Reduction
from jax_ratab.pretraining.views.cell_swaps import Shuffling

_N_BINS = 8
# Copying a cell that was left alone teaches less than inferring one from the others.
_WEIGHT_IF_UNCHANGED = 0.2


class Denoiser(nnx.Module):
    """Swaps cells between rows, and guesses from an encoding each number's octile.

    The decoder's squared error asks only for a column's mean given the others. The bins ask for its
    whole distribution, which has more of what a target depends on.

    Args:
        noise: The share of cells that are swapped.
        width: The length of an encoding.
        layout: The columns.
    """

    def __init__(self, noise: float, width: int, layout: Layout, *, rngs: nnx.Rngs) -> None:
        self.shuffling = nnx.static(Shuffling(noise))
        self.bins = QuantileBins(layout.n_numeric, _N_BINS)
        self.output = linear(width, max(layout.n_numeric * _N_BINS, 1), rngs)

    def corrupt(self, batch: Batch, key: PRNGKeyArray) -> tuple[Batch, Float[Array, "rows _"]]:
        """The noisy rows, and the weight of each cell in restoring them."""
        noisy = self.shuffling.change_rows(batch, (), key)
        changed = jnp.hstack([a != b for a, b in zip(noisy[:2], batch[:2], strict=True)])
        return noisy, jnp.where(changed, 1.0, _WEIGHT_IF_UNCHANGED)

    def loss(
        self,
        hidden: Float[Array, "rows width"],
        batch: Batch,
        weight: Weights | None,
        cell_weight: Float[Array, "rows _"],
        over_features: Reduction,
    ) -> Scalar:
        """The squared error of a linear prediction of the clean row's ramps."""
        ramps = self.bins(batch.numeric)
        n = ramps.shape[1]
        guess = self.output(hidden)[:, : n * _N_BINS].reshape(ramps.shape)
        errors = jnp.sum((guess - ramps) ** 2, axis=-1) * (cell_weight * ~batch.missing)[:, :n]
        total = weighted_mean(errors.sum(axis=-1), weight)
        return total / batch.missing.shape[1] if over_features == "mean" else total
