"""The base class of tasks."""

import math
from abc import abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

Outputs = Float[Array, "rows outputs"]
Unit = float | np.ndarray


class Validation(NamedTuple):
    """A score on held-out rows, beside the `baseline` score of a constant prediction.

    Rows are weighted as in training. With folds, each is predicted by the one member that did not
    train on it, so the whole ensemble tends to do better.
    """

    metric: str
    score: float
    baseline: float
    rows: int

    @property
    def constant(self) -> str:
        """What the baseline predicts, in words."""
        return {"accuracy": "the commonest class", "MAE": "the median"}.get(self.metric, "the mean")


class Task(nnx.Module):
    """What a network's outputs mean: their number, their loss, and how they are pooled and scored.

    A subclass must give `loss`. The methods that take JAX arrays are compiled, with the task's
    other attributes as constants.
    """

    def check_target(self, target: np.ndarray) -> np.ndarray:
        """The target as the other methods get it: by default float32, a column for each target."""
        return target.astype(np.float32).reshape(len(target), -1)

    def n_outputs(self, target: np.ndarray) -> int:
        """How many numbers the network gives for a row: by default one for each target."""
        return int(target.shape[1])

    def adapt(self, target: np.ndarray, weight: np.ndarray) -> None:
        """Measure the training rows' target, before any training."""

    def initial_outputs(self, target: np.ndarray, weight: np.ndarray) -> np.ndarray:
        """What the head gives for every row before training. The best constant saves steps."""
        return np.zeros(self.n_outputs(target))

    def from_head(self, values: Float[Array, "*rows outputs"]) -> Float[Array, "*rows outputs"]:
        """A member's outputs, from its head's values, which are on a scale near 1."""
        return values

    @abstractmethod
    def loss(self, outputs: Outputs, target: Array) -> Float[Array, " rows"]:
        """Each row's loss, for the outputs of one member or for pooled ones."""

    def pool(self, outputs: Float[Array, "members rows outputs"]) -> Outputs:
        """The ensemble's outputs, on the same scale as a member's: by default their mean."""
        return outputs.mean(axis=0)

    def calibrate(self, outputs: np.ndarray, target: np.ndarray, weight: np.ndarray) -> np.ndarray:
        """Adjust `pool`'s variables to fit held-out rows' pooled outputs, and give the new ones."""
        return outputs

    def score(
        self, outputs: np.ndarray, target: np.ndarray, weight: np.ndarray, unit: Unit = 1.0
    ) -> Validation:
        """By default the loss, beside that of `initial_outputs`. Targets are in `unit`s."""
        first = self.from_head(jnp.asarray(self.initial_outputs(target, weight)))
        constant = np.broadcast_to(first, outputs.shape)
        score, baseline = (self.mean_loss(own, target, weight) for own in (outputs, constant))
        return Validation("loss", score, baseline, len(target))

    def mean_loss(self, outputs: np.ndarray, target: np.ndarray, weight: np.ndarray) -> float:
        """The weighted mean of `loss`, for any number of rows on the host."""
        return float(np.average(on_host(_loss, self, outputs, target), weights=weight))


def on_host(
    compiled: Callable[..., Array], task: Task, outputs: np.ndarray, target: np.ndarray
) -> np.ndarray:
    """A compiled function's result for each of any number of rows."""
    # The rows are repeated up to a power of two, so that few lengths are compiled.
    rows = np.arange(2 ** math.ceil(math.log2(max(len(target), 1024)))) % len(target)
    return np.asarray(compiled(task, outputs[rows], target[rows]))[: len(target)]


_loss = jax.jit(lambda task, outputs, target: task.loss(outputs, target))
