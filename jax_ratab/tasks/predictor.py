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
        n_variants: The members are in this many equal runs, each with settings of its own.
    """

    def __init__(
        self,
        encoders: Ensemble[Any],
        width: int,
        biases: np.ndarray,
        task: Task,
        n_variants: int = 1,
    ) -> None:
        self.networks = Ensemble(Network(encoders.members, Head(width, biases)))
        self.task, self.n_variants = task, n_variants

    @property
    def n_folds(self) -> int:
        """The number of members of each variant. Member m holds out fold m % n_folds."""
        return self.networks.size // self.n_variants

    @property
    def encoders(self) -> Ensemble[Any]:
        """The encoders without their heads."""
        return Ensemble(self.networks.members.encoder)

    def __call__(self, batch: Batch) -> Outputs:
        """The pooled outputs: values for a regression, and log probabilities for classes."""
        return self.task.pool(self.by_member(batch))

    def by_member(self, batch: Batch) -> Float[Array, "members rows outputs"]:
        """Each member's outputs, before they are pooled."""
        return self.task.from_head(self.networks(batch))

    def pooled(self, outputs: Float[np.ndarray, "members rows outputs"]) -> np.ndarray:
        """Pool, on the host, the outputs of equally many members of each variant."""
        return self.task.pooled(outputs)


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

    def __call__(self, batch: Batch, **options: Array) -> Outputs:
        """The values of the member's head. The `options` go to the encoder."""
        hidden = activated(self.encoder, self.encoder(batch, **options))
        return jnp.add(hidden @ self.head.kernel[...], self.head.bias[...])
