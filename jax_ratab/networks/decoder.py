"""Mapping an encoding back to the row."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax
from flax import nnx
from jaxtyping import Array, Float

from jax_ratab.networks.batch import Layout
from jax_ratab.networks.initializers import linear


class Reconstruction(NamedTuple):
    """A decoder's guess at a batch: the numbers, and logits for each categorical column."""

    numeric: Float[Array, "rows numeric"]
    logits: Sequence[Float[Array, "rows _codes"]]


Decoder = Callable[[Float[Array, "rows width"]], Reconstruction]


class MLPDecoder(nnx.Module):
    """Hidden layers, then a value for each numeric column and logits for each categorical."""

    def __init__(self, width: int, layout: Layout, *, n_hidden: int = 1, rngs: nnx.Rngs) -> None:
        self.layout = layout
        self.hidden = nnx.List([linear(width, width, rngs) for _ in range(n_hidden)])
        self.output = linear(width, layout.n_numeric + sum(layout.cardinalities), rngs)

    def __call__(self, z: Float[Array, "rows width"]) -> Reconstruction:
        """Guess the row that each encoding came from."""
        for layer in self.hidden:
            z = nnx.relu(layer(z))
        sizes = self.layout.n_numeric, *self.layout.cardinalities
        # The gradient of slices would be a sum of padded arrays, which is very slow to compile.
        numeric, *logits = jax.lax.split(self.output(z), sizes, axis=1)
        return Reconstruction(numeric, logits)
