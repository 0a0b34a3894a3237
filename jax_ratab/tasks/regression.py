"""Predicting numbers, by squared error or by a subclass's loss."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jax_ratab.tasks.task import Outputs, Task, Unit, Validation


class Regression(Task):
    """The target is numbers on a scale near 1, with NaN for one that is missing.

    For another loss, override `error`.
    """

    def error(self, outputs: Outputs, target: Array) -> Outputs:
        """The loss of each output, which is its squared error. The target has no NaN here."""
        return (outputs - target) ** 2

    def loss(self, outputs: Outputs, target: Array) -> Float[Array, " rows"]:
        """The mean `error` of a row's outputs, in which a missing target counts as no error."""
        is_missing = jnp.isnan(target)
        # A NaN would reach the gradient even from the branch that `where` does not take.
        errors = self.error(outputs, jnp.where(is_missing, 1, target))
        return jnp.where(is_missing, 0, errors).mean(axis=-1)

    def initial_outputs(self, target: np.ndarray, weight: np.ndarray) -> np.ndarray:
        """Each target's mean, counting one more row of zeros in case it has no value."""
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
