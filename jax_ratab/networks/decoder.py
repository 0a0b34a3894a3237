"""Mapping an encoding back to the row."""

import itertools
from collections.abc import Callable, Sequence
from typing import NamedTuple

from flax import nnx
from jaxtyping import Array, Float

from jax_ratab.networks.batch import Layout


class Reconstruction(NamedTuple):
    """A decoder's guess at a batch: the numbers, and logits for each categorical column."""

    numeric: Float[Array, "rows numeric"]
    logits: Sequence[Float[Array, "rows _codes"]]


Decoder = Callable[[Float[Array, "rows width"]], Reconstruction]


class MLPDecoder(nnx.Module):
    """Hidden layers, then a value for each numeric column and logits for each categorical."""

    def __init__(self, width: int, layout: Layout, *, n_hidden: int = 1, rngs: nnx.Rngs) -> None:
        self.layout = layout
        self.hidden = nnx.List([nnx.Linear(width, width, rngs=rngs) for _ in range(n_hidden)])
        self.output = nnx.Linear(width, layout.n_numeric + sum(layout.cardinalities), rngs=rngs)

    def __call__(self, z: Float[Array, "rows width"]) -> Reconstruction:
        """Guess the row that each encoding came from."""
        for layer in self.hidden:
            z = nnx.relu(layer(z))
        cells = self.output(z)
        ends = itertools.accumulate(self.layout.cardinalities, initial=self.layout.n_numeric)
        logits = [cells[:, start:end] for start, end in itertools.pairwise(ends)]
        return Reconstruction(cells[:, : self.layout.n_numeric], logits)
