"""Judging a predictor on held-out rows, and calibrating it on them."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from jax_ratab.batch import Batch
from jax_ratab.inference import infer
from jax_ratab.predictor import Predictor
from jax_ratab.training.batches import Examples

_SHARPNESS = (0.15, 2.0)


def out_of_fold(predictor: Predictor, rows: Batch, folds: np.ndarray) -> np.ndarray:
    """The predictor's output for each row, from the one member whose number is in `folds`."""
    own = [np.flatnonzero(folds == member) for member in range(predictor.networks.size)]
    longest = max(map(len, own))
    found = infer(predictor.networks, rows.take(np.stack([np.resize(r, longest) for r in own])))
    outputs = np.full((rows.n_rows, found.shape[-1]), np.nan, np.float32)
    for positions, part in zip(own, found, strict=True):
        outputs[positions] = part[: len(positions)]
    if predictor.classifies:
        return np.asarray(log_softmax(float(predictor.sharpness[...]) * outputs, axis=-1))
    return outputs


@dataclass(frozen=True)
class HeldOut:
    """Rows that all members are judged on together, or with `folds`, each member on its own."""

    rows: Examples
    folds: np.ndarray | None
    calibrate: bool

    def loss(self, predictor: Predictor) -> float:
        """The squared error or the cross-entropy; if it is to be calibrated, as it will be then."""
        outputs = self._outputs(predictor)
        if not predictor.classifies:
            target = np.asarray(self.rows.target)
            return self._mean(np.where(np.isnan(target), 0, outputs - target) ** 2)
        return self._cross_entropy(outputs, self._sharpness(outputs) if self.calibrate else 1.0)

    def sharpness(self, predictor: Predictor) -> float:
        """The power of the probabilities that fits these rows best (Guo et al. 2017)."""
        return self._sharpness(self._outputs(predictor))

    def _outputs(self, predictor: Predictor) -> np.ndarray:
        if self.folds is None:
            return infer(predictor, self.rows.batch)
        return out_of_fold(predictor, self.rows.batch, self.folds)

    def _sharpness(self, outputs: np.ndarray) -> float:
        def penalised(power: float) -> float:
            # A few rows that all happen to be right are no reason for certainty.
            return self._cross_entropy(outputs, power) + float(np.log(power) ** 2 / len(outputs))

        return float(minimize_scalar(penalised, bounds=_SHARPNESS, options={"xatol": 5e-3}).x)

    def _cross_entropy(self, outputs: np.ndarray, power: float) -> float:
        truth = np.asarray(self.rows.target)[:, None]
        return -self._mean(np.take_along_axis(log_softmax(power * outputs, axis=-1), truth, -1))

    def _mean(self, losses: np.ndarray) -> float:
        return float(np.average(losses.mean(axis=-1), weights=self.rows.weight))
