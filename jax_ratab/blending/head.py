"""A head that predicts from a row's distance to some centres."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float

from jax_ratab.networks.batch import AnyArray, Batch
from jax_ratab.networks.encoders.embedding import RowEmbedding
from jax_ratab.networks.ensemble import Ensemble
from jax_ratab.networks.initializers import on_device
from jax_ratab.networks.variables import Measured

# This is added to a squared distance, so that rounding near 0 is not magnified by the root.
_SOFTENING = 1e-4


def similarity(points: Any, centres: Any, *, smooth: bool) -> Any:
    """exp(−r) for each distance r, or if `smooth`, the Matérn 3/2 kernel; in NumPy or JAX."""
    xp = points.__array_namespace__()
    squares = points @ (-2 * centres.T) + (centres**2).sum(axis=1)
    squares += (points**2).sum(axis=1, keepdims=True) + _SOFTENING
    distances = xp.sqrt(xp.maximum(squares, _SOFTENING))
    return (1 + distances) * xp.exp(-distances) if smooth else xp.exp(-distances)


class Expansion(NamedTuple):
    """A linear function of a row's inputs, plus a weighted sum of kernels around centres."""

    origin: Float[AnyArray, " inputs"]
    projection: Float[AnyArray, "inputs directions"]
    centres: Float[AnyArray, "centres directions"]
    coefficients: Float[AnyArray, "centres scores"]
    slopes: Float[AnyArray, "inputs scores"]
    intercept: Float[AnyArray, " scores"]

    def scores(self, inputs: Any, *, smooth: bool) -> Any:
        """An estimate of each target, or of each class's indicator."""
        inputs = inputs - self.origin
        kernels = similarity(inputs @ self.projection, self.centres, smooth=smooth)
        return kernels @ self.coefficients + inputs @ self.slopes + self.intercept


def linked(scores: Any, floor: Any, power: Any, *, classifies: bool) -> Any:
    """Scores as a task's outputs: logits of (max(s, 0) + floor)^power, or max(s, floor)."""
    xp = scores.__array_namespace__()
    if classifies:
        return power * xp.log(xp.maximum(scores, 0) + floor)
    return xp.maximum(scores, floor)


class KernelHead(nnx.Module):
    """An `Expansion` of the networks' features or, with an `embedding`, of the columns themselves.

    Args:
        expansion: Its kernel is smooth if it is of the columns.
        link: The floor and the power of `linked`.
        embedding: What makes the columns a vector.
    """

    def __init__(
        self, expansion: Expansion, link: Float[AnyArray, " 2"], embedding: RowEmbedding | None
    ) -> None:
        for name, array in expansion._asdict().items():
            setattr(self, name, Measured(on_device(array)))
        self.link, self.embedding = Measured(on_device(link)), embedding

    @property
    def expansion(self) -> Expansion:
        """Its arrays."""
        return Expansion(*(getattr(self, name)[...] for name in Expansion._fields))

    def __call__(
        self, encoders: Ensemble[Any], batch: Batch, *, classifies: bool
    ) -> Float[Array, "rows scores"]:
        """Each row's outputs."""
        inputs = encoders.features(batch) if self.embedding is None else self.embedding(batch)
        # The coefficients are large and cancel, so a GPU's default precision is not enough.
        with jax.default_matmul_precision("highest"):
            scores = self.expansion.scores(inputs, smooth=self.embedding is not None)
        return jnp.asarray(linked(scores, *self.link[...], classifies=classifies))
