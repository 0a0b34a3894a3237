"""Mapping an encoding back to the row."""

import itertools

from flax import nnx
from jaxtyping import Array, Float

from jax_ratab.batch import Layout
from jax_ratab.losses import Reconstruction


class MLPDecoder(nnx.Module):
    """One hidden layer, then a value for each numeric column and logits for each categorical."""

    def __init__(self, width: int, layout: Layout, *, rngs: nnx.Rngs) -> None:
        self.layout = layout
        self.hidden = nnx.Linear(width, width, rngs=rngs)
        self.output = nnx.Linear(width, layout.n_numeric + sum(layout.cardinalities), rngs=rngs)

    def __call__(self, z: Float[Array, "rows width"]) -> Reconstruction:
        """Guess the row that each encoding came from."""
        cells = self.output(nnx.relu(self.hidden(z)))
        ends = itertools.accumulate(self.layout.cardinalities, initial=self.layout.n_numeric)
        logits = [cells[:, start:end] for start, end in itertools.pairwise(ends)]
        return Reconstruction(cells[:, : self.layout.n_numeric], logits)
