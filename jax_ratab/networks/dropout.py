"""Dropout, and giving it its randomness from outside."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, PRNGKeyArray, UInt32


class Dropout(nnx.Dropout):
    """Dropout whose mask is a hash of the key and each position.

    XLA fuses the hash into the operations around it. On a CPU it cannot fuse JAX's own random
    generator, which is slow there.
    """

    rngs: nnx.RngStream

    def __call__(self, inputs: Array) -> Array:  # type: ignore[override]
        """Zero a random share `rate` of the inputs, and scale up the rest."""
        if self.deterministic or self.rate == 0:
            return inputs
        first, second = jax.random.key_data(self.rngs.key[...])[:2]
        self.rngs.count[...] += 1
        positions = jax.lax.iota(jnp.uint32, math.prod(inputs.shape)).reshape(inputs.shape)
        bits = _mix(_mix(positions + first) ^ _mix(second + self.rngs.count[...]))
        return jnp.where(bits >= np.uint32(self.rate * 2**32), inputs / (1 - self.rate), 0)


def _mix(x: UInt32[Array, "..."]) -> UInt32[Array, "..."]:
    """A permutation of the 32-bit integers, with the constants of Wellons's lowbias32."""
    x = (x ^ (x >> 16)) * np.uint32(0x7FEB352D)
    x = (x ^ (x >> 15)) * np.uint32(0x846CA68B)
    return x ^ (x >> 16)


def reseed(module: nnx.Module, key: PRNGKeyArray) -> None:
    """Derive each of the module's random streams from `key`.

    `nnx.reseed` needs the streams' names, and gives streams of one name the same key.
    """
    streams = [node for _, node in nnx.iter_graph(module) if isinstance(node, nnx.RngKey)]
    for stream, own in zip(streams, jax.random.split(key, len(streams)), strict=True):
        stream.set_value(own)
