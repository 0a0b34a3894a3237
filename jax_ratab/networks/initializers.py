"""New weights. Each operation that JAX runs eagerly is compiled for its shape, so these run few."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
import numpy as np
import numpy.typing as npt
from flax import nnx
from jaxtyping import Array, PRNGKeyArray

from jax_ratab.networks.randomness import centred


def on_device(values: npt.ArrayLike) -> Array:
    """The values as float32, without compiling anything."""
    array: Array = jax.device_put(np.array(values, np.float32))
    return array


def filled(value: float) -> nnx.Initializer:
    """A Flax initialiser of this constant."""
    return lambda key, shape, dtype=None: on_device(np.full(shape, value))


@partial(jax.jit, static_argnums=1)
def drawn(key: PRNGKeyArray, shape: tuple[int, ...], deviation: float) -> Array:
    """Uniform weights with a mean of 0."""
    return deviation * centred(key, shape)


def linear(inputs: int, outputs: int, rngs: nnx.Rngs, gain: float = 1.0) -> nnx.Linear:
    """A layer whose outputs have `gain` times the variance of its inputs."""

    def kernel(key: PRNGKeyArray, shape: Sequence[int], dtype: Any = None) -> Array:
        weights: Array = drawn(key, tuple(shape), (gain / max(inputs, 1)) ** 0.5)
        return weights

    return nnx.Linear(inputs, outputs, kernel_init=kernel, bias_init=filled(0), rngs=rngs)
