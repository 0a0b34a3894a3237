"""An encoder with a head."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float

from jax_ratab.batch import Batch
from jax_ratab.bins import Measured
from jax_ratab.ensemble import Ensemble


class Predictor(nnx.Module):
    """An ensemble of encoders, each with a linear head, that gives their mean prediction.

    Args:
        encoders: The encoders, which it takes over.
        width: The length of their output.
        n_outputs: The number of classes, or of targets.
        classifies: Whether the outputs are classes.

    Attributes:
        sharpness: The power to which class probabilities are raised, to calibrate them.
    """

    def __init__(
        self, encoders: Ensemble[Any], width: int, n_outputs: int, classifies: bool, rngs: nnx.Rngs
    ) -> None:
        heads = Ensemble.stack(
            [
                # From a head of zeros, the first steps cannot undo what pre-training built.
                nnx.Linear(width, n_outputs, kernel_init=nnx.initializers.zeros, rngs=rngs)
                for _ in range(encoders.size)
            ]
        )
        self.networks = Ensemble(Network(encoders.members, heads.members))
        self.classifies = classifies
        self.sharpness = Measured(jnp.ones(()))

    @property
    def encoders(self) -> Ensemble[Any]:
        """The encoders without their heads."""
        return Ensemble(self.networks.members.encoder)

    def __call__(self, batch: Batch) -> Float[Array, "rows outputs"]:
        """The mean of the members' values, or the log of their calibrated mean probabilities."""
        outputs = self.networks(batch)
        if self.classifies:
            pooled = jax.nn.logsumexp(jax.nn.log_softmax(outputs), axis=0)
            return jax.nn.log_softmax(self.sharpness[...] * pooled)
        return outputs.mean(axis=0)


class Network(nnx.Module):
    """One member of a `Predictor`."""

    def __init__(self, encoder: Callable[[Batch], Array], head: nnx.Linear) -> None:
        self.encoder = encoder
        self.head = head

    def __call__(self, batch: Batch) -> Float[Array, "rows outputs"]:
        """Values or logits."""
        return self.head(activated(self.encoder, self.encoder(batch)))


def activated(encoder: object, z: Array) -> Array:
    """Encodings as a linear head takes them: through the encoder's `activate`, or else ReLU."""
    return getattr(encoder, "activate", nnx.relu)(z)
