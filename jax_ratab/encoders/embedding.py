"""Turning the cells of a row into one vector."""

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from jax_ratab.batch import Batch, Layout

_CATEGORY_SIZE = 8
_FREQUENCY_SCALE = 8.0
# The waves start out quieter than the plain number, which generalises better from few rows.
_AMPLITUDE = 0.25


class RowEmbedding(nnx.Module):
    """Each number with its periodic features, each category's vector, and the missing flags.

    Sines and cosines at learned frequencies (Gorishniy et al. 2022) let an MLP follow sharp changes
    along one column. An unknown or missing category is the zero vector. A missing flag starts
    with no effect, so a gap in a column that had none in training reads as the column's mean.

    Attributes:
        size: The length of the output vector.
    """

    def __init__(self, layout: Layout, n_frequencies: int, *, rngs: nnx.Rngs) -> None:
        n_categorical = len(layout.cardinalities)
        self.layout = layout
        self.size = layout.n_numeric * (2 + 2 * n_frequencies) + n_categorical * (
            1 + _CATEGORY_SIZE
        )
        self.frequencies = nnx.Param(
            _FREQUENCY_SCALE * jax.random.normal(rngs.params(), (layout.n_numeric, n_frequencies))
        )
        self.categories = nnx.Param(
            jax.random.normal(rngs.params(), (sum(layout.cardinalities), _CATEGORY_SIZE))
            / _CATEGORY_SIZE**0.5
        )
        self.missing_scale = nnx.Param(jnp.zeros(layout.n_numeric + n_categorical))

    def __call__(self, batch: Batch) -> Float[Array, "rows size"]:
        """Embed each row."""
        angles = jax.lax.collapse(jnp.expand_dims(batch.numeric, -1) * self.frequencies[...], 1)
        flags = batch.missing * self.missing_scale[...]
        parts = [batch.numeric, _AMPLITUDE * jnp.sin(angles), _AMPLITUDE * jnp.cos(angles), flags]
        if self.layout.cardinalities:
            vectors = category_vectors(self.categories[...], self.layout, batch)
            parts.append(jax.lax.collapse(vectors, 1))
        return jnp.concatenate(parts, axis=-1)


def category_vectors(
    table: Float[Array, "codes d"], layout: Layout, batch: Batch
) -> Float[Array, "rows categorical d"]:
    """Each category's row of a table that has every column's codes, or zeros if it has none."""
    codes, counts = batch.categorical, np.array(layout.cardinalities)
    known = (codes >= 0) & (codes < counts) & ~batch.missing[:, layout.n_numeric :]
    vectors = table[jnp.where(known, codes, 0) + counts.cumsum() - counts]
    return jnp.where(known[..., None], vectors, 0)
