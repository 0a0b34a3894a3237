"""A token for each cell of a row, and cells from tokens."""

import itertools

import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from jax_ratab.networks.batch import Batch, Layout
from jax_ratab.networks.bins import QuantileBins
from jax_ratab.networks.decoder import Reconstruction
from jax_ratab.networks.encoders.embedding import category_vectors
from jax_ratab.networks.initializers import drawn, on_device

Tokens = Float[Array, "rows tokens width"]


class Tokenizer(nnx.Module):
    """The readout token, then x·w + b for each number and an embedding + b for each category.

    An unknown or missing category is b alone. So is a missing number, unless `missing_vectors`
    gives each column a vector to add, which starts at zero. With `n_bins`, each of a number's
    ramps adds a vector of its own, which also starts at zero.
    """

    def __init__(
        self, layout: Layout, width: int, *, missing_vectors: bool, n_bins: int, rngs: nnx.Rngs
    ) -> None:
        self.layout = layout
        self.readout = _uniform(1, width, rngs)
        self.slopes = _uniform(layout.n_numeric, width, rngs)
        self.categories = _uniform(sum(layout.cardinalities), width, rngs)
        self.biases = _uniform(layout.n_columns, width, rngs)
        self.missing = (
            nnx.Param(on_device(np.zeros(self.biases.shape))) if missing_vectors else None
        )
        self.bins = QuantileBins(layout.n_numeric, n_bins) if n_bins else None
        shape = layout.n_numeric, n_bins, width
        self.ramps = nnx.Param(on_device(np.zeros(shape))) if n_bins else None

    def __call__(self, batch: Batch) -> Tokens:
        """The tokens of each row."""
        cells = jnp.expand_dims(batch.numeric, -1) * self.slopes[...]
        if self.bins is not None and self.ramps is not None:
            cells += jnp.einsum("rcb,cbw->rcw", self.bins(batch.numeric), self.ramps[...])
        if self.layout.cardinalities:
            vectors = category_vectors(self.categories[...], self.layout, batch)
            cells = jnp.concatenate([cells, vectors], axis=1)
        if self.missing is not None:
            cells += jnp.expand_dims(batch.missing, -1) * self.missing[...]
        readout = jnp.broadcast_to(self.readout[...], (batch.n_rows, *self.readout.shape))
        return jnp.concatenate([readout, cells + self.biases[...]], axis=1)


class Detokenizer(nnx.Module):
    """The reverse: each column's value or logits, by a linear map of its own token."""

    def __init__(self, layout: Layout, width: int, *, rngs: nnx.Rngs) -> None:
        n_outputs = layout.n_numeric + sum(layout.cardinalities)
        self.layout = layout
        self.weights = _uniform(n_outputs, width, rngs)
        self.biases = nnx.Param(on_device(np.zeros(n_outputs)))

    def __call__(self, tokens: Tokens) -> Reconstruction:
        """The cells of each row. The readout token has none."""
        n, cells = self.layout.n_numeric, tokens[:, 1:]
        ends = itertools.accumulate(self.layout.cardinalities, initial=n)
        logits = [
            cells[:, column] @ self.weights[start:end].T + self.biases[start:end]
            for column, (start, end) in enumerate(itertools.pairwise(ends), n)
        ]
        return Reconstruction((cells[:, :n] * self.weights[:n]).sum(-1) + self.biases[:n], logits)


def _uniform(count: int, width: int, rngs: nnx.Rngs) -> nnx.Param[Array]:
    """Drawn from U(±1/√width)."""
    return nnx.Param(drawn(rngs.params(), (count, width), (3 * width) ** -0.5))
