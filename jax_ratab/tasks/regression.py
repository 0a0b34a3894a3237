"""Predicting numbers."""

from abc import abstractmethod

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jax_ratab.tasks.task import Outputs, Task, Unit, Validation


class Regression(Task):
    """The base of tasks whose target is numbers, with NaN for one that is missing."""

    @abstractmethod
    def error(self, outputs: Outputs, target: Array) -> Outputs:
        """The loss of each output. The target has no NaN here."""

    def loss(self, outputs: Outputs, target: Array) -> Float[Array, " rows"]:
        """The mean `error` of a row's outputs, in which a missing target counts as no error."""
        is_missing = jnp.isnan(target)
        # A NaN would reach the gradient even from the branch that `where` does not take.
        errors = self.error(outputs, jnp.where(is_missing, 1, target))
        if errors.shape not in (outputs.shape, target.shape):
            raise ValueError(f"error must give the shape {outputs.shape}; got {errors.shape}.")
        return jnp.where(is_missing, 0, errors).mean(axis=-1)


class SquaredError(Regression):
    """Predicts each target's mean. Targets should be on a scale near 1."""

    def error(self, outputs: Outputs, target: Array) -> Outputs:
        """The square of each difference."""
        return (outputs - target) ** 2

    def initial_outputs(self, target: np.ndarray, weight: np.ndarray) -> np.ndarray:
        """Each target's mean. One more row of zeros is counted, in case a target has no value."""
        return np.asarray(weight @ np.nan_to_num(target) / (weight @ ~np.isnan(target) + 1))

    def score(
        self, outputs: np.ndarray, target: np.ndarray, weight: np.ndarray, unit: Unit = 1.0
    ) -> Validation:
        """The mean of the targets' RMSEs. The baseline predicts 0, a standardised target's mean."""
        weights = np.ma.masked_array(weight[:, None] * np.ones(target.shape), np.isnan(target))
        score, baseline = (
            float(np.mean(((weights * error**2).sum(axis=0) / weights.sum(axis=0)) ** 0.5 * unit))
            for error in (outputs - target, target)
        )
        return Validation("RMSE", score, baseline, len(target))
