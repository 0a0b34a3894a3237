"""Quantiles beside a regression's prediction, calibrated on held-out rows.

The head has an output for each of a few levels, trained by the pinball loss. A level is held as its
normal score, so 0.95 is 1.645. Between levels, a row's quantiles are linear in that score.
"""

from typing import Self

import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float
from scipy.special import ndtr, ndtri

from jax_ratab.networks.batch import AnyArray
from jax_ratab.networks.initializers import on_device
from jax_ratab.networks.variables import Measured
from jax_ratab.tasks.absolute_error import AbsoluteError
from jax_ratab.tasks.regression import ScaledRegression, by_target, weighted_quantiles
from jax_ratab.tasks.task import Outputs, Task, Unit, Validation

_TRAINED_SCORES = np.linspace(-2.45, 2.45, 15)
_CALIBRATED_SCORES = np.linspace(-3.5, 3.5, 281)
# Beyond the outermost levels, a row's quantiles go on for this far with a slope of 1.
_REACH = 30.0
_ROWS_CAPPED = 3


class WithQuantiles(Task):
    """Another regression, and the quantiles of its targets.

    The outputs are that regression's, and then each target's quantiles. Those are learned for
    asinh((y − median) / spread), which has the same order as y but no long tails.

    Args:
        point: The regression that gives the prediction.

    Attributes:
        positions: For each target and calibrated level, the trained level that stands for it.
        span: The range of each target's labels. No quantile is further from the prediction.
    """

    def __init__(self, point: ScaledRegression) -> None:
        self.point, self.median = point, AbsoluteError()
        self.positions = Measured(on_device(_CALIBRATED_SCORES[None]))
        self.span = Measured(on_device([0]))

    def check_target(self, target: np.ndarray) -> np.ndarray:
        """As the regression does."""
        return self.point.check_target(target)

    def n_outputs(self, target: np.ndarray) -> int:
        """A prediction and 15 quantiles for each target."""
        return int(target.shape[1]) * (1 + len(_TRAINED_SCORES))

    def adapt(self, target: np.ndarray, weight: np.ndarray) -> None:
        """Measure the targets. A calibration that it already has is kept."""
        self.point.adapt(target, weight)
        self.median.adapt(target, weight)
        spans = [np.ptp(values) for values, _ in by_target(target, weight)]
        self.span.set_value(on_device(spans))
        shape = target.shape[1], len(_CALIBRATED_SCORES)
        self.positions.set_value(on_device(np.broadcast_to(self.positions[...], shape)))

    def initial_outputs(self, target: np.ndarray, weight: np.ndarray) -> np.ndarray:
        """The regression's, and the quantiles of all rows."""
        targets = by_target(self._compressed_on_host(target), weight)
        quantiles = [weighted_quantiles(*own, ndtr(_TRAINED_SCORES)) for own in targets]
        return np.concatenate([self.point.initial_outputs(target, weight), *quantiles])

    def from_head(self, values: Array) -> Array:
        """The predictions in their own units. The quantiles stay as they are."""
        n = self._n_targets
        return jnp.concatenate([self.point.from_head(values[..., :n]), values[..., n:]], axis=-1)

    def loss(self, outputs: Outputs, target: Array) -> Float[Array, " rows"]:
        """The regression's loss, plus the mean pinball loss."""
        predictions, quantiles = self._parts(outputs)
        compressed = jnp.arcsinh((target - self.median.centre[...]) / self.median.scale[...])
        misses = jnp.nan_to_num(compressed)[..., None] - quantiles
        levels = ndtr(_TRAINED_SCORES).astype(np.float32)
        pinball = jnp.maximum(levels * misses, (levels - 1) * misses).mean(axis=-1)
        pinball = jnp.where(jnp.isnan(target), 0, pinball).mean(axis=-1)
        return self.point.loss(jnp.asarray(predictions), target) + pinball

    def validation_loss(self, outputs: Outputs, target: Array) -> Float[Array, " rows"]:
        """Only the regression's decides when to stop, since the quantiles are calibrated later."""
        return self.point.loss(outputs[:, : self._n_targets], target)

    def stopping_loss(self, outputs: np.ndarray, target: np.ndarray, weight: np.ndarray) -> float:
        """The mean loss, with the few worst rows' cut down to the next.

        Otherwise one row that nothing could predict would choose the step, and often an early one.
        """
        losses = self.row_losses(outputs, target)
        cap = np.sort(losses)[-1 - min(_ROWS_CAPPED, len(losses) // 100)]
        return float(np.average(np.minimum(losses, cap), weights=weight))

    def calibrate(self, outputs: np.ndarray, target: np.ndarray, weight: np.ndarray) -> np.ndarray:
        """Find where the labels fall among their rows' quantiles (Kuleshov et al. 2018)."""
        scores, knots = self._knots(outputs)
        labels = self._compressed_on_host(target)[..., None]
        upper = (knots < labels).sum(axis=-1, keepdims=True).clip(1, len(scores) - 1)
        low, high = (np.take_along_axis(knots, own, axis=-1) for own in (upper - 1, upper))
        share = ((labels - low) / (high - low).clip(1e-12)).clip(0, 1)
        found = scores[upper - 1] + share * np.diff(scores)[upper - 1]
        positions = []
        for values, weights in by_target(found[..., 0], weight):
            # As in split conformal prediction, a new row counts as one more among these.
            levels = 0.5 + (ndtr(_CALIBRATED_SCORES) - 0.5) * (1 + 1 / len(values))
            positions.append(weighted_quantiles(values, weights, levels.clip(0, 1)))
        self.positions.set_value(on_device(positions))
        return outputs

    def for_drift_either_way(self) -> Self:
        """A copy that allows on both sides for what the held-out rows needed on either."""
        task, positions = nnx.clone(self), np.asarray(self.positions[...])
        outer = np.maximum(positions, -positions[:, ::-1])
        mirrored = np.where(_CALIBRATED_SCORES > 0, outer, -outer[:, ::-1])
        mirrored[:, len(_CALIBRATED_SCORES) // 2] = 0
        task.positions.set_value(on_device(mirrored))
        return task

    def score(
        self, outputs: np.ndarray, target: np.ndarray, weight: np.ndarray, unit: Unit = 1.0
    ) -> Validation:
        """The regression's."""
        return self.point.score(outputs[:, : self._n_targets], target, weight, unit)

    def quantiles(
        self, outputs: np.ndarray, levels: np.ndarray
    ) -> Float[np.ndarray, "rows targets levels"]:
        """The quantiles that pooled outputs stand for. They never cross."""
        scores, knots = self._knots(outputs)
        calibration = np.asarray(self.positions[...])
        positions = np.array([np.interp(ndtri(levels), _CALIBRATED_SCORES, p) for p in calibration])
        upper = scores.searchsorted(positions).clip(1, len(scores) - 1)
        low, high = (np.take_along_axis(knots, own[None], axis=-1) for own in (upper - 1, upper))
        share = (positions - scores[upper - 1]) / np.diff(scores)[upper - 1]
        compressed = np.minimum(low + share * (high - low), high)
        centre, scale = (own[:, None] for own in self._centre_and_scale())
        # A network extrapolates along a line, which sinh would turn into an explosion.
        values = centre + scale * np.sinh(compressed.clip(-100, 100))
        predictions, span = outputs[:, : self._n_targets, None], np.asarray(self.span[...])[:, None]
        return np.asarray(values.clip(predictions - span, predictions + span))

    @property
    def _n_targets(self) -> int:
        return int(self.positions.shape[0])

    def _parts(self, outputs: AnyArray) -> tuple[AnyArray, AnyArray]:
        """The predictions, and the quantiles as (rows, targets, levels)."""
        n = self._n_targets
        return outputs[:, :n], outputs[:, n:].reshape(len(outputs), n, len(_TRAINED_SCORES))

    def _knots(self, outputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The levels' scores and each row's sorted quantiles, with one more far beyond each end."""

        def extended(inner: np.ndarray) -> np.ndarray:
            return np.concatenate([inner[..., :1] - _REACH, inner, inner[..., -1:] + _REACH], -1)

        return extended(_TRAINED_SCORES), extended(np.sort(self._parts(outputs)[1]).astype(float))

    def _centre_and_scale(self) -> tuple[np.ndarray, np.ndarray]:
        return np.asarray(self.median.centre[...], float), np.asarray(self.median.scale[...], float)

    def _compressed_on_host(self, target: np.ndarray) -> np.ndarray:
        centre, scale = self._centre_and_scale()
        return np.asarray(np.arcsinh((target - centre) / scale))


def point_task(task: Task) -> Task:
    """The task that gives the prediction, without any quantiles beside it."""
    return task.point if isinstance(task, WithQuantiles) else task
