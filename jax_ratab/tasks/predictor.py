"""An ensemble of encoders with their heads."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from jax_ratab.networks.batch import Batch
from jax_ratab.networks.encoders.protocols import Encoder, activated
from jax_ratab.networks.ensemble import Ensemble
from jax_ratab.networks.variables import HeadKernel
from jax_ratab.tasks.task import Outputs, Task


class Predictor(nnx.Module):
    """An ensemble of encoders, each with a linear head, whose outputs a task pools.

    Args:
        encoders: The encoders, which it takes over.
        width: The length of their output.
        biases: A row for each member, with what its head gives for every row before training.
        task: What the outputs mean.
    """

    def __init__(self, encoders: Ensemble[Any], width: int, biases: np.ndarray, task: Task) -> None:
        self.networks = Ensemble(Network(encoders.members, Head(width, biases)))
        self.task = task

    @property
    def encoders(self) -> Ensemble[Any]:
        """The encoders without their heads."""
        return Ensemble(self.networks.members.encoder)

    def __call__(self, batch: Batch) -> Outputs:
        """The pooled outputs: values for a regression, and log probabilities for classes."""
        return self.task.pool(self.task.from_head(self.networks(batch)))

    def by_member(self, batch: Batch) -> Float[Array, "members rows outputs"]:
        """What each member would give if it were the only one."""
        return jax.vmap(self.task.pool)(self.task.from_head(self.networks(batch))[:, None])


class Head(nnx.Module):
    """A linear layer for each member. From zero weights, early steps cannot undo pre-training."""

    def __init__(self, width: int, biases: Float[np.ndarray, "members outputs"]) -> None:
        shape = len(biases), width, biases.shape[1]
        self.kernel = HeadKernel(jax.device_put(np.zeros(shape, np.float32)))
        self.bias = nnx.Param(jax.device_put(biases.astype(np.float32)))


class Network(nnx.Module):
    """One member of a `Predictor`."""

    def __init__(self, encoder: Encoder, head: Head) -> None:
        self.encoder, self.head = encoder, head

    def __call__(self, batch: Batch) -> Outputs:
        """The values of the member's head."""
        hidden = activated(self.encoder, self.encoder(batch))
        return jnp.add(hidden @ self.head.kernel[...], self.head.bias[...])
