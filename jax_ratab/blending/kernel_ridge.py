"""Kernel ridge regression on the leading singular directions of the networks' features."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import scipy.linalg
from sklearn.utils.extmath import randomized_svd

from jax_ratab.blending.centres import Centres, gathered
from jax_ratab.blending.head import Expansion, similarity
from jax_ratab.blending.rows import Fold, HeadRows
from jax_ratab.networks.batch import Batch, sample_positions
from jax_ratab.networks.ensemble import Ensemble
from jax_ratab.networks.inference import FrozenModule
from jax_ratab.training import take_rows

MOST_CENTRES = 10_000
_DIRECTIONS = 64
# A bandwidth is in units of the typical distance between two rows.
_BANDWIDTHS, _RIDGES = (0.3, 1.0, 3.0), (0.003, 0.02, 0.15, 1.0)
_ROWS_FOR_TUNING, _ROWS_FOR_THE_SVD = 2500, 3000
_ROWS_PROJECTED_AT_ONCE, _ROWS_COMPARED_AT_ONCE = 4096, 128


class KernelRidge:
    """Fits the head whose kernel is exp(−distance / bandwidth).

    Each row is a centre. Beyond `MOST_CENTRES`, near rows share one, which has their mean score and
    counts as much as they all do.
    """

    embedding = None

    def __init__(self) -> None:
        self._bandwidth, self._ridge = 1.0, 0.15

    def tune(self, folds: Sequence[Fold]) -> list[np.ndarray]:
        """Choose the bandwidth and the ridge, and give the scores of each fold's held-out rows."""
        problems = []
        for encoders, training, held_out, _ in folds:
            projection = _Projection(encoders, training.batch)
            problems.append([projection.of(rows, training.mean) for rows in (training, held_out)])
        errors, n_held = np.zeros(len(_BANDWIDTHS) * len(_RIDGES)), 0
        for problem in problems:
            if n_held < _ROWS_FOR_TUNING:
                errors += list(self._errors(*(_at_most(_ROWS_FOR_TUNING, own) for own in problem)))
                n_held += len(problem[1].points)
        settings = list(itertools.product(_BANDWIDTHS, _RIDGES))
        self._bandwidth, self._ridge = settings[errors.argmin()]
        scores = []
        for fold, (rows, held) in zip(folds, problems, strict=True):
            centres, coefficients = self._solved(rows)
            pieces = _kernel_pieces(held.points / self._bandwidth, centres)
            scores.append(np.vstack([own @ coefficients for own in pieces]) + fold.training.mean)
        return scores

    def fit(self, encoders: Ensemble[Any], rows: HeadRows) -> Expansion:
        """The head for these rows."""
        projection = _Projection(encoders, rows.batch)
        centres, coefficients = self._solved(projection.of(rows, rows.mean))
        slopes = np.zeros((len(projection.origin), len(rows.mean)))
        matrix = projection.matrix / self._bandwidth
        return Expansion(projection.origin, matrix, centres, coefficients, slopes, rows.mean)

    def _solved(self, rows: Centres) -> tuple[np.ndarray, np.ndarray]:
        """The centres, in units of the bandwidth, and their coefficients."""
        centres = gathered(rows, MOST_CENTRES)
        points = centres.points / self._bandwidth
        return points, _coefficients(_kernel(points, points), centres, self._ridge)

    def _errors(self, training: Centres, held: Centres) -> Iterator[float]:
        """The squared error of each bandwidth with each ridge."""
        centres = gathered(training, MOST_CENTRES)
        for bandwidth in _BANDWIDTHS:
            points = centres.points / bandwidth
            among, across = _kernel(points, points), _kernel(held.points / bandwidth, points)
            for ridge in _RIDGES:
                misses = across @ _coefficients(among, centres, ridge) - held.scores
                yield float(np.sum(held.weight * misses**2))


class _Projection:
    """From rows to the leading directions of their features, in which two are about 1 apart."""

    def __init__(self, encoders: Ensemble[Any], rows: Batch) -> None:
        self._features = FrozenModule(encoders, "features", lengths=[1024])
        features = self._features(rows.take(sample_positions(rows.n_rows, _ROWS_FOR_THE_SVD)))
        self.origin = features.mean(axis=0)
        count = min(_DIRECTIONS, *features.shape)
        _, values, vectors = randomized_svd(features - self.origin, count, n_iter=2, random_state=0)
        distance = float(np.sqrt(2 * np.sum(values**2) / len(features)))
        self.matrix = vectors.T / (distance if distance > 1e-4 else 1)

    def of(self, rows: HeadRows, intercept: np.ndarray) -> Centres:
        """Each row's point, and its scores less the intercept."""
        size, points = _ROWS_PROJECTED_AT_ONCE, []
        for start in range(0, rows.batch.n_rows, size):
            features = self._features(rows.batch.take(slice(start, start + size)))
            points.append((features - self.origin) @ self.matrix)
        return Centres(np.vstack(points), rows.scores - intercept, rows.weight)


def _at_most(most: int, rows: Centres) -> Centres:
    return take_rows(rows, sample_positions(len(rows.points), most))


def _kernel_pieces(points: np.ndarray, centres: np.ndarray) -> Iterator[np.ndarray]:
    """The kernel's rows, a few at a time, so that the steps between stay in the cache."""
    for start in range(0, len(points), _ROWS_COMPARED_AT_ONCE):
        yield similarity(points[start : start + _ROWS_COMPARED_AT_ONCE], centres, smooth=False)


def _kernel(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    return np.vstack(list(_kernel_pieces(points, centres)))


def _coefficients(kernel: np.ndarray, centres: Centres, ridge: float) -> np.ndarray:
    """(K + ridge / weight)⁻¹ · scores. Scores that have the same weights share a factorisation."""
    coefficients, shared = np.zeros_like(centres.scores), dict[bytes, list[int]]()
    for column, weight in enumerate(centres.weight.T):
        shared.setdefault(weight.tobytes(), []).append(column)
    for columns in shared.values():
        # The least ridge keeps the matrix positive definite in float32.
        ridges = (ridge / centres.weight[:, columns[0]].clip(1e-9)).clip(_RIDGES[0])
        matrix = kernel.copy()
        matrix[np.diag_indices_from(matrix)] += ridges
        factor = scipy.linalg.cho_factor(matrix.T, lower=True, overwrite_a=True, check_finite=False)
        coefficients[:, columns] = scipy.linalg.cho_solve(
            factor, centres.scores[:, columns], check_finite=False
        )
    return coefficients
