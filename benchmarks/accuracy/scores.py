"""How predictions are scored."""

import numpy as np
import polars as pl
from sklearn import metrics

NAMES = ("error", "log_loss", "auc", "average_precision", "calibration_error")


def score(predictions: np.ndarray, truth: pl.Series, training: pl.Series) -> dict[str, float]:
    """RMSE for values. For probabilities, the error rate and the other scores that apply."""
    if predictions.ndim == 1:
        return {"error": metrics.root_mean_squared_error(truth.to_numpy(), predictions)}
    # A class that the few labels happened to lack has a probability of 0.
    classes = np.unique(np.concatenate([truth.to_numpy(), training.to_numpy()]))
    chances = np.zeros((len(truth), len(classes)))
    chances[:, np.searchsorted(classes, np.unique(training.to_numpy()))] = predictions
    is_true = truth.to_numpy()[:, None] == classes
    right = is_true[np.arange(len(truth)), chances.argmax(axis=1)]
    scores = {
        "error": 1 - right.mean(),
        "log_loss": -np.log(chances[is_true].clip(1e-7)).mean(),
        "auc": metrics.roc_auc_score(is_true, chances),
        "calibration_error": _calibration_error(chances.max(axis=1), right),
    }
    if len(classes) == 2:
        rarer = is_true.sum(axis=0).argmin()
        scores["average_precision"] = metrics.average_precision_score(
            is_true[:, rarer], chances[:, rarer]
        )
    return scores


def loss(scores: dict[str, float]) -> float:
    """Log loss for probabilities, and RMSE for values."""
    return float(scores.get("log_loss", scores["error"]))


def _calibration_error(confidence: np.ndarray, right: np.ndarray) -> float:
    """The mean gap between confidence and accuracy, over ten bins of as many rows each."""
    gaps = (confidence - right)[np.argsort(confidence)]
    return float(np.mean([abs(part.mean()) for part in np.array_split(gaps, 10)]))
