"""Regression to the median."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from jax_ratab.tasks.regression import ScaledRegression, weighted_quantiles


class AbsoluteError(ScaledRegression):
    """Predicts each target's median, so that a few wild labels do little harm."""

    metric = "MAE"

    def measure(self, values: np.ndarray, weight: np.ndarray) -> tuple[float, float]:
        """The median, and the mean distance from it."""
        median = float(weighted_quantiles(values, weight, 0.5))
        return median, np.average(np.abs(values - median), weights=weight)

    def error(self, outputs: Array, target: Array) -> Array:
        """The distance of each output from its target."""
        return jnp.abs((outputs - target) / self.scale[...])

    def in_own_unit(self, mean_error: np.ndarray, scale: np.ndarray) -> np.ndarray:
        """The mean distance."""
        return np.asarray(mean_error * scale)
