"""Regression to the mean of counts and amounts, whose variance grows with that mean."""

import jax.numpy as jnp
import numpy as np
from jax.scipy.special import xlogy
from jaxtyping import Array

from jax_ratab.tasks.regression import ScaledRegression

# The exponential of a head's value stays finite, and above zero, for any row.
_LARGEST_LOG = 20.0


class Tweedie(ScaledRegression):
    """Predicts the mean of an amount that is often 0, such as a cost, by the Tweedie deviance.

    The head gives the log of the mean, so the columns' effects multiply.

    Args:
        power: From 1 to 2. The variance is taken to grow as the mean to this power.
    """

    metric = "Tweedie deviance"

    def __init__(self, power: float = 1.5) -> None:
        super().__init__()
        if not 1 <= power <= 2:
            raise ValueError(f"power must be from 1 to 2; got {power!r}.")
        self.power = float(power)

    @property
    def domain(self) -> str:
        """The labels that it allows, in words."""
        return "above 0" if self.power == 2 else "of at least 0"

    def allows(self, label: float) -> bool:
        """Whether the label has a deviance."""
        return label > 0 if self.power == 2 else label >= 0

    def check_target(self, target: np.ndarray) -> np.ndarray:
        """Refuse labels that have no deviance."""
        target = super().check_target(target)
        if not self.allows(least := np.nanmin(target, initial=1)):
            raise ValueError(f"The {self.metric} needs labels {self.domain}; got {least:g}.")
        return target

    def measure(self, values: np.ndarray, weight: np.ndarray) -> tuple[float, float]:
        """The mean is both the best constant and the unit."""
        mean = np.average(values, weights=weight) or 1.0
        return mean, mean

    def from_head(self, values: Array) -> Array:
        """The head gives the log of the mean, in units of the scale."""
        return jnp.multiply(self.scale[...], jnp.exp(values.clip(-_LARGEST_LOG, _LARGEST_LOG)))

    def error(self, outputs: Array, target: Array) -> Array:
        """Each output's deviance (Jørgensen 1987)."""
        # A prediction of exactly 0 would give NaN for a label of 0.
        mean = jnp.maximum(outputs / self.scale[...], 1e-12)
        y, p = target / self.scale[...], self.power
        if p == 1:
            half = xlogy(y, y) - y * jnp.log(mean) - y + mean
        elif p == 2:
            half = jnp.log(mean / y) + y / mean - 1
        else:
            of_mean = mean ** (2 - p) / (2 - p) - y * mean ** (1 - p) / (1 - p)
            half = y ** (2 - p) / ((1 - p) * (2 - p)) + of_mean
        return jnp.multiply(2, half)

    def in_own_unit(self, mean_error: np.ndarray, scale: np.ndarray) -> np.ndarray:
        """The mean deviance."""
        return np.asarray(mean_error * scale ** (2 - self.power))


class Poisson(Tweedie):
    """Predicts the mean of a count."""

    metric = "Poisson deviance"

    def __init__(self) -> None:
        super().__init__(power=1)


class Gamma(Tweedie):
    """Predicts the mean of an amount above 0, whose errors are in proportion to it."""

    metric = "gamma deviance"

    def __init__(self) -> None:
        super().__init__(power=2)
