"""A Gaussian process on the columns, which is steadier than a network where labels are few.

Its kernel is Matérn 3/2 plus linear, and both have a scale for each column. It holds no row: it is
approximated around random centres (FITC; Snelson and Ghahramani 2005).
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.linalg
from flax import nnx
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from threadpoolctl import threadpool_limits

from jax_ratab.blending.head import Expansion, KernelHead, similarity
from jax_ratab.blending.rows import Fold, HeadRows
from jax_ratab.networks.batch import Batch, Layout, sample_positions
from jax_ratab.networks.encoders.embedding import RowEmbedding
from jax_ratab.networks.ensemble import Ensemble
from jax_ratab.networks.inference import FrozenModule

_CENTRES, _DIRECTIONS = 512, 64
_ROWS_FOR_THE_SCALES, _ITERATIONS = 300, 15
# The prior deviations of the logs of the columns' scales about their mean, and of the other logs.
_SPREAD_OF_SCALES, _SPREAD_OF_OTHERS = 0.35, 3.0


class Scales(NamedTuple):
    """The kernel's settings. The first two have an entry for each input."""

    nearness: np.ndarray
    linear: np.ndarray
    amplitude: float
    noise: float


class GaussianProcess:
    """Fits the head on the columns of a layout, which are measured on these rows."""

    def __init__(self, layout: Layout, rows: Batch, seed: int) -> None:
        self.embedding = self.new_embedding(layout, seed)
        self.embedding.adapt(rows)
        self._inputs, self._seed = FrozenModule(self.embedding, lengths=[1024]), seed

    @staticmethod
    def new_embedding(layout: Layout, seed: int) -> RowEmbedding:
        """The numbers as they are, and the categories as one-hot or random vectors."""
        return RowEmbedding(layout, n_bins=0, gates=False, rngs=nnx.Rngs(seed))

    def tune(self, folds: Sequence[Fold]) -> list[np.ndarray]:
        """The scores of each fold's held-out rows. A fit chooses its own settings."""
        return [
            self.fit(encoders, training).scores(self._inputs(held_out.batch), smooth=True)
            for encoders, training, held_out, _ in folds
        ]

    def fit(self, encoders: Ensemble[Any], rows: HeadRows) -> Expansion:
        """The head for these rows, none of which may lack a score."""
        inputs, scores = self._inputs(rows.batch).astype(float), rows.scores - rows.mean
        origin, weight = inputs.mean(axis=0), rows.weight[:, 0].clip(1e-6)
        inputs -= origin
        some = sample_positions(len(inputs), _ROWS_FOR_THE_SCALES)
        # Two classes' indicators say the same thing.
        standard = scores[some, -1:] if scores.shape[1] == 2 else scores[some]
        standard = standard / (np.sqrt(np.mean(standard**2)) or 1)
        # On matrices this small, threads cost more than they gain.
        with threadpool_limits(1, user_api="blas"):
            scales = _likeliest(inputs[some], standard, weight[some], self.embedding.columns)
            projection, centres = self._random_centres(inputs * scales.nearness)
            projection *= scales.nearness[:, None]
            weights = _posterior_mean(inputs, inputs @ projection, centres, scores, weight, scales)
        return Expansion(origin, projection, centres, *weights, rows.mean)

    def _random_centres(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The points' leading directions, and normal draws that are spread along them alike."""
        _, values, vectors = np.linalg.svd(points, full_matrices=False)
        # As many directions as rows would span the rows themselves.
        count = min(_DIRECTIONS, len(values), max(len(points) // 4, 1))
        draws = np.random.default_rng(self._seed).normal(size=(_CENTRES, count))
        return vectors[:count].T, draws * values[:count] / len(points) ** 0.5


class KeptProcess:
    """A fitted head that stays as it is, for a model that goes on training without its old rows."""

    def __init__(self, head: KernelHead) -> None:
        assert head.embedding is not None
        self.embedding, self._inputs = head.embedding, FrozenModule(head.embedding, lengths=[1024])
        self._expansion = Expansion(*map(np.asarray, head.expansion))

    def tune(self, folds: Sequence[Fold]) -> list[np.ndarray]:
        """The scores of each fold's held-out rows."""
        inputs = (self._inputs(fold.held_out.batch) for fold in folds)
        return [self._expansion.scores(own, smooth=True) for own in inputs]

    def fit(self, encoders: Ensemble[Any], rows: HeadRows) -> Expansion:
        """The head as it was."""
        return self._expansion


def _posterior_mean(
    inputs: np.ndarray,
    points: np.ndarray,
    centres: np.ndarray,
    scores: np.ndarray,
    weight: np.ndarray,
    scales: Scales,
) -> tuple[np.ndarray, np.ndarray]:
    """The centres' coefficients, and the inputs' slopes."""
    among = similarity(centres, centres, smooth=True) + 1e-4 * np.eye(len(centres))
    factor = np.linalg.cholesky(among / scales.amplitude)
    across = similarity(centres, points, smooth=True)
    curved = scipy.linalg.solve_triangular(factor, across, lower=True).T
    features = np.hstack([curved, inputs * scales.linear])
    # What the centres miss of a row's variance counts as noise.
    noise = scales.noise / weight + (scales.amplitude - np.sum(curved**2, axis=1)).clip(0)
    covariance = scipy.linalg.cho_factor(features @ features.T + np.diag(noise))
    found = features.T @ scipy.linalg.cho_solve(covariance, scores)
    coefficients = scipy.linalg.solve_triangular(factor.T, found[: len(centres)])
    return coefficients, scales.linear[:, None] * found[len(centres) :]


def _likeliest(
    inputs: np.ndarray, scores: np.ndarray, weight: np.ndarray, columns: np.ndarray
) -> Scales:
    """The scales of the greatest marginal likelihood, under a prior that keeps them alike."""
    n_columns, n_scores = columns.max() + 1, scores.shape[1]
    start = np.log([*np.repeat([1.0, 0.5], n_columns) / n_columns**0.5, 1.0, 0.2])

    def unpacked(logs: np.ndarray) -> Scales:
        nearness, linear = np.exp(logs[:-2]).reshape(2, -1)[:, columns]
        return Scales(nearness, linear, *np.exp(logs[-2:]))

    def loss_and_gradient(logs: np.ndarray) -> tuple[float, np.ndarray]:
        scales = unpacked(logs)
        points, lines, noise = (
            inputs * scales.nearness,
            inputs * scales.linear,
            scales.noise / weight,
        )
        distances = cdist(points, points)
        decays = scales.amplitude * np.exp(-distances)
        curved = (1 + distances) * decays
        factor = scipy.linalg.cho_factor(curved + lines @ lines.T + np.diag(noise + 1e-4))
        inverse = scipy.linalg.cho_solve(factor, np.eye(len(inputs)))
        solved = inverse @ scores
        loss = np.sum(scores * solved) / 2 + n_scores * np.log(factor[0].diagonal()).sum()

        by_entry = (n_scores * inverse - solved @ solved.T) / 2
        by_square = by_entry * decays
        by_input = [
            2 * (np.sum(points * (by_square @ points), axis=0) - by_square.sum(axis=1) @ points**2),
            2 * np.sum(lines * (by_entry @ lines), axis=0),
        ]
        by_column = [np.bincount(columns, own, n_columns) for own in by_input]
        gradient = np.hstack([*by_column, np.sum(by_entry * curved), by_entry.diagonal() @ noise])

        moves = logs - start
        own = moves[:-2].reshape(2, -1)
        own = (own - 0.9 * own.mean(axis=1, keepdims=True)) / _SPREAD_OF_SCALES**2
        pull = np.append(own, moves[-2:] / _SPREAD_OF_OTHERS**2)
        return float(loss + moves @ pull / 2), gradient + pull

    bounds, options = np.stack([start - 7, start + 4], axis=1), {"maxiter": _ITERATIONS}
    return unpacked(minimize(loss_and_gradient, start, jac=True, bounds=bounds, options=options).x)
