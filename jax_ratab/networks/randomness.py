"""Random numbers from a hash of a key and each position.

XLA fuses the hash into the operations around it. On a CPU it cannot fuse JAX's own generator, each
use of which is a loop that takes a tenth of a second to compile.
"""

import math
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray, UInt32

Count = Array | int

_ODD = np.uint32(0x9E3779B9)


def split(key: PRNGKeyArray, n_keys: int = 2, count: Count = 0) -> PRNGKeyArray:
    """New keys of the same type, and other ones for each `count`."""
    words = jax.random.key_data(key)
    offsets = _mix(_positions((n_keys, *words.shape)) + _mix(jnp.uint32(count) + _ODD))
    # The old key is not hashed, since XLA may take minutes to compile a chain of hashes.
    keys: Array = jax.random.wrap_key_data(words * _ODD + offsets, impl=jax.random.key_impl(key))
    return keys


def uniform(key: PRNGKeyArray, shape: Sequence[int], count: Count = 0) -> Float[Array, "..."]:
    """Numbers from [0, 1), and other ones for each `count`."""
    return (_bits(key, shape, count) >> 8).astype(jnp.int32).astype(jnp.float32) / 2**24


def centred(key: PRNGKeyArray, shape: Sequence[int]) -> Float[Array, "..."]:
    """Uniform numbers with a mean of 0 and a variance of 1."""
    return (2 * uniform(key, shape) - 1) * math.sqrt(3)


def _bits(key: PRNGKeyArray, shape: Sequence[int], count: Count) -> UInt32[Array, "..."]:
    first, second = jax.random.key_data(key)[:2]
    stream = _mix(_mix(second) + jnp.uint32(count))
    return _mix(_mix(_positions(shape) + (first ^ stream)) + stream)


def _positions(shape: Sequence[int]) -> UInt32[Array, "..."]:
    return jax.lax.iota(jnp.uint32, math.prod(shape)).reshape(shape)


def _mix(x: UInt32[Array, "..."]) -> UInt32[Array, "..."]:
    """A permutation of the 32-bit integers, with the constants of Wellons's lowbias32."""
    x = (x ^ (x >> 16)) * np.uint32(0x7FEB352D)
    x = (x ^ (x >> 15)) * np.uint32(0x846CA68B)
    return x ^ (x >> 16)
