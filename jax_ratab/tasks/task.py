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

    Rows are weighted as in training. With folds, each is predicted by the members that did not
    train on it, so the whole ensemble tends to do better.
    """

    metric: str
    score: float
    baseline: float
    rows: int

    @property
    def constant(self) -> str:
        """What the baseline predicts, in words."""
        if self.metric in ("accuracy", "ROC AUC"):
            return "the commonest class"
        return "the median" if self.metric == "MAE" else "the mean"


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

    def mix(
        self, outputs: Float[Array, "parts rows outputs"], shares: Float[Array, " parts"]
    ) -> Outputs:
        """One member's outputs that stand for these in their shares, which add up to 1."""
        return jnp.sum(shares[:, None, None] * outputs, axis=0)

    def validation_loss(self, outputs: Outputs, target: Array) -> Float[Array, " rows"]:
        """The loss that held-out rows are judged by: by default the same."""
        return self.loss(outputs, target)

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
        """The weighted mean of `validation_loss`, for any number of rows on the host."""
        return float(np.average(self.row_losses(outputs, target), weights=weight))

    def stopping_loss(self, outputs: np.ndarray, target: np.ndarray, weight: np.ndarray) -> float:
        """What early stopping minimises: by default `mean_loss`."""
        return self.mean_loss(outputs, target, weight)

    def row_losses(self, outputs: np.ndarray, target: np.ndarray) -> np.ndarray:
        """`validation_loss`, for any number of rows on the host."""
        return on_host(_loss, self, outputs, target)

    def pooled(self, outputs: Float[np.ndarray, "members rows outputs"]) -> np.ndarray:
        """`pool`, for any number of rows on the host."""
        return on_host(_pool, self, outputs.swapaxes(0, 1))


def on_host(compiled: Callable[..., Array], task: Task, *arrays: np.ndarray) -> np.ndarray:
    """A compiled function's result for each of any number of rows, which are the first axis."""
    n_rows = len(arrays[0])
    return np.asarray(compiled(task, *(array[padding(n_rows)] for array in arrays)))[:n_rows]


def padding(n_rows: int) -> np.ndarray:
    """The rows' positions, repeated up to a power of two, so that few lengths are compiled."""
    return np.asarray(np.arange(2 ** math.ceil(math.log2(max(n_rows, 1024)))) % n_rows)


_loss = jax.jit(lambda task, outputs, target: task.validation_loss(outputs, target))
_pool = jax.jit(lambda task, by_row: task.pool(by_row.swapaxes(0, 1)))
