"""Predicting numbers."""

from abc import abstractmethod
from collections.abc import Iterator

import jax
import jax.numpy as jnp
import numpy as np
import numpy.typing as npt
from jaxtyping import Array, Float

from jax_ratab.networks.initializers import on_device
from jax_ratab.networks.variables import Measured
from jax_ratab.tasks.task import Outputs, Task, Unit, Validation, on_host

_NEAR_ONE = 4

_error = jax.jit(lambda task, outputs, target: task.error(outputs, target))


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


class ScaledRegression(Regression):
    """A regression that measures its targets' unit, so that it trains alike in any.

    Its outputs are in the targets' own units, and its loss is on a scale near 1.

    Attributes:
        metric: The name of its score.
        centre: Each target's best constant, which a head's value of 0 stands for.
        scale: Each target's unit.
    """

    metric: str

    def __init__(self) -> None:
        self.centre = Measured(on_device([0]))
        self.scale = Measured(on_device([1]))

    @abstractmethod
    def measure(self, values: np.ndarray, weight: np.ndarray) -> tuple[float, float]:
        """The centre and the scale of one target's values."""

    @abstractmethod
    def in_own_unit(self, mean_error: np.ndarray, scale: np.ndarray) -> np.ndarray:
        """The score that a mean `error` stands for, where the targets have this scale."""

    def adapt(self, target: np.ndarray, weight: np.ndarray) -> None:
        """Measure each target. One that is constant gets a scale of 1."""
        centre, scale = np.transpose([self.measure(*own) for own in by_target(target, weight)])
        self.centre.set_value(on_device(centre))
        self.scale.set_value(on_device(np.where(scale > 0, scale, 1)))

    def from_head(self, values: Array) -> Array:
        """The head gives the distance from the centre, in units of the scale."""
        return jnp.add(self.centre[...], self.scale[...] * values)

    def score(
        self, outputs: np.ndarray, target: np.ndarray, weight: np.ndarray, unit: Unit = 1.0
    ) -> Validation:
        """The mean of the targets' scores. The baseline predicts the centre."""
        weights, scale = weight[:, None] * ~np.isnan(target), np.asarray(self.scale[...]) * unit
        totals = weights.sum(axis=0, dtype=float)

        def score_of(own: np.ndarray) -> float:
            errors = np.where(weights > 0, on_host(_error, self, own, target), 0)
            means = (weights * errors).sum(axis=0, dtype=float) / np.where(totals > 0, totals, 1)
            return float(self.in_own_unit(means, scale)[totals > 0].mean())

        constant = np.broadcast_to(self.centre[...], outputs.shape)
        return Validation(self.metric, score_of(outputs), score_of(constant), len(target))


class SquaredError(ScaledRegression):
    """Predicts each target's mean."""

    metric = "RMSE"

    def measure(self, values: np.ndarray, weight: np.ndarray) -> tuple[float, float]:
        """The mean and the deviation. A target on a scale near 1 keeps its unit."""
        mean = np.average(values, weights=weight)
        deviation = np.average((values - mean) ** 2, weights=weight) ** 0.5
        return mean, 1.0 if 1 / _NEAR_ONE < deviation < _NEAR_ONE else deviation

    def error(self, outputs: Outputs, target: Array) -> Outputs:
        """The square of each difference."""
        return jnp.square((outputs - target) / self.scale[...])

    def in_own_unit(self, mean_error: np.ndarray, scale: np.ndarray) -> np.ndarray:
        """The root of the mean."""
        return np.asarray(np.sqrt(mean_error) * scale)


def by_target(target: np.ndarray, weight: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each target's values that are present, and their weights; a single 0 if there are none."""
    for values in target.astype(float).T:
        counts = ~np.isnan(values) & (weight > 0)
        yield (values[counts], weight[counts]) if counts.any() else (np.zeros(1), np.ones(1))


def weighted_quantiles(values: np.ndarray, weight: np.ndarray, levels: npt.ArrayLike) -> np.ndarray:
    """The least value that each level's share of the weight is at or below."""
    return np.asarray(
        np.quantile(values, np.asarray(levels), weights=weight, method="inverted_cdf")
    )
