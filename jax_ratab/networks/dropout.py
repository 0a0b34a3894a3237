"""Dropout, and giving it its randomness from outside."""

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, PRNGKeyArray

from jax_ratab.networks.randomness import split, uniform


class Dropout(nnx.Dropout):
    """Dropout with our own random numbers, which are faster on a CPU."""

    rngs: nnx.RngStream

    def __call__(self, inputs: Array, rate: Array | None = None) -> Array:  # type: ignore[override]
        """Zero a random share of the inputs, and scale up the rest. A `rate` replaces its own."""
        if self.deterministic or (rate is None and self.rate == 0):
            return inputs
        share = self.rate if rate is None else rate
        return jnp.where(self.draw(inputs.shape) >= share, inputs / (1 - share), 0)

    def draw(self, shape: tuple[int, ...]) -> Array:
        """New numbers from [0, 1)."""
        self.rngs.count[...] += 1
        return uniform(self.rngs.key[...], shape, self.rngs.count[...])


def reseed(module: nnx.Module, key: PRNGKeyArray) -> None:
    """Derive each of the module's random streams from `key`.

    `nnx.reseed` needs the streams' names, and gives streams of one name the same key.
    """
    streams = [node for _, node in nnx.iter_graph(module) if isinstance(node, nnx.RngKey)]
    for stream, own in zip(streams, split(key, len(streams)), strict=True):
        stream.set_value(own)
