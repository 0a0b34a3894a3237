"""Predicting a class, by cross-entropy."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from scipy.optimize import minimize_scalar

from jax_ratab.networks.initializers import on_device
from jax_ratab.networks.variables import Measured
from jax_ratab.tasks.task import Outputs, Task, Unit, Validation

_SHARPNESS_RANGE = (0.15, 2.0)


class Classification(Task):
    """The target is class codes from 0, and the pooled outputs are log probabilities.

    To calibrate them, the probabilities are raised to the power `sharpness`.
    """

    def __init__(self, n_classes: int) -> None:
        self.n_classes, self.sharpness = n_classes, Measured(on_device(1))

    def check_target(self, target: np.ndarray) -> np.ndarray:
        """The codes as int32. JAX would let one that is out of range pass."""
        if target.ndim != 1 or not np.isin(target, np.arange(self.n_classes)).all():
            most = self.n_classes - 1
            raise ValueError(f"The target must be a vector of class codes from 0 to {most}.")
        return target.astype(np.int32)

    def n_outputs(self, target: np.ndarray) -> int:
        """A logit for each class."""
        return self.n_classes

    def initial_outputs(self, target: np.ndarray, weight: np.ndarray) -> np.ndarray:
        """The log of each class's share, counting one more row of each so that none is zero."""
        counts = np.bincount(target, weight, self.n_classes) + 1
        return np.asarray(np.log(counts / counts.sum()))

    def loss(self, outputs: Outputs, target: Array) -> Float[Array, " rows"]:
        """Cross-entropy."""
        is_true = jax.nn.one_hot(target, self.n_classes, dtype=bool)
        return -jnp.where(is_true, jax.nn.log_softmax(outputs), 0).sum(axis=-1)

    def pool(self, outputs: Float[Array, "members rows classes"]) -> Outputs:
        """The log of the members' mean probabilities, calibrated."""
        pooled = jax.nn.logsumexp(jax.nn.log_softmax(outputs), axis=0)
        return jax.nn.log_softmax(self.sharpness[...] * pooled)

    def mix(
        self, outputs: Float[Array, "parts rows classes"], shares: Float[Array, " parts"]
    ) -> Outputs:
        """The log of the weighted mean of the probabilities."""
        weighted = jax.nn.log_softmax(outputs) + jnp.log(shares)[:, None, None]
        return jax.nn.logsumexp(weighted, axis=0)

    def calibrate(self, outputs: np.ndarray, target: np.ndarray, weight: np.ndarray) -> np.ndarray:
        """Fit the sharpness, which is temperature scaling (Guo et al. 2017)."""

        def penalised(power: float) -> float:
            # The penalty keeps a few rows that all happen to be right from giving certainty.
            penalty = float(np.log(power) ** 2 / len(target))
            return self.mean_loss(np.float32(power) * outputs, target, weight) + penalty

        best = minimize_scalar(penalised, bounds=_SHARPNESS_RANGE, options={"xatol": 5e-3}).x
        self.sharpness.set_value(on_device(np.asarray(self.sharpness.get_value()) * best))
        return np.asarray(np.float32(best) * outputs)

    def score(
        self, outputs: np.ndarray, target: np.ndarray, weight: np.ndarray, unit: Unit = 1.0
    ) -> Validation:
        """Accuracy. The code −1 is a class that training lacked, and counts as an error."""
        score = np.average(outputs.argmax(axis=1) == target, weights=weight)
        commonest = np.bincount(target + 1, weight)[1:].max() / weight.sum(dtype=float)
        return Validation("accuracy", float(score), float(commonest), len(target))
