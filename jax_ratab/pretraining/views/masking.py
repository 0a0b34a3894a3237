"""The masking view."""

from dataclasses import dataclass
from typing import NamedTuple

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, PRNGKeyArray

from jax_ratab.networks.batch import Batch, Layout
from jax_ratab.pretraining.views.cell_swaps import CellView, by_part
from jax_ratab.pretraining.views.view import StepNumber


class Totals(NamedTuple):
    """Each numeric column's count and mean so far, and the count of each category."""

    counts: Float[Array, " numeric"]
    means: Float[Array, " numeric"]
    categories: list[Float[Array, " _codes"]]


@dataclass(frozen=True)
class Masking(CellView):
    """Each chosen cell becomes its column's training mean, or its most frequent category.

    Those are taken over the rows trained on so far, so a stream needs no pass of its own.
    """

    def init(self, encoder: nnx.Module, layout: Layout) -> Totals:
        """Counts of zero."""
        n = layout.n_numeric
        return Totals(
            jnp.zeros(n), jnp.zeros(n), [jnp.zeros(size) for size in layout.cardinalities]
        )

    def update(
        self,
        encoder: nnx.Module,
        batch: Batch,
        carried: Totals,
        key: PRNGKeyArray,
        step: StepNumber,
    ) -> Totals:
        """Add the cells of this batch that are not missing to the statistics."""
        numbers, codes, _ = by_part(jnp.logical_not(batch.missing), batch)
        counts = carried.counts + numbers.sum(axis=0)
        change = jnp.sum(batch.numeric - carried.means, axis=0, where=numbers)
        categories = [
            seen.at[column].add(present, mode="drop", wrap_negative_indices=False)
            for seen, column, present in zip(
                carried.categories, batch.categorical.T, codes.T, strict=True
            )
        ]
        return Totals(counts, carried.means + change / jnp.maximum(counts, 1), categories)

    def replacements(self, batch: Batch, carried: Totals, key: PRNGKeyArray) -> Batch:
        """One row of means and most frequent categories."""
        modes = jnp.array([seen.argmax() for seen in carried.categories], jnp.int32)
        return Batch(carried.means[None], modes[None], jnp.zeros_like(batch.missing[:1]))
