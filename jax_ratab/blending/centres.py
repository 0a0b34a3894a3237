"""Gathering rows into a bounded number of centres."""

from typing import NamedTuple

import numpy as np
import scipy.sparse
from jaxtyping import Float
from sklearn.metrics import pairwise_distances_argmin

from jax_ratab.networks.batch import sample_positions


class Centres(NamedTuple):
    """Each centre's place, and its rows' mean scores and total weights."""

    points: Float[np.ndarray, "centres directions"]
    scores: Float[np.ndarray, "centres scores"]
    weight: Float[np.ndarray, "centres scores"]


def gathered(rows: Centres, most: int) -> Centres:
    """A centre for each different point, or if they are too many, the means of near ones."""
    points, numbers = np.unique(rows.points, axis=0, return_inverse=True)
    groups = np.arange(len(points))
    if len(points) > most:
        nearest = pairwise_distances_argmin(points, points[sample_positions(len(points), most)])
        groups = np.unique(nearest, return_inverse=True)[1]
    by_point, by_row = _membership(groups), _membership(groups[numbers.ravel()])
    weight = by_row @ rows.weight
    scores = by_row @ (rows.weight * rows.scores) / weight.clip(1e-9)
    return Centres(by_point @ points / by_point.sum(axis=1)[:, None], scores, weight)


def _membership(groups: np.ndarray) -> scipy.sparse.csr_array:
    """The matrix that sums each group's rows."""
    ones = np.ones(len(groups), np.float32)
    return scipy.sparse.csr_array((ones, (groups, np.arange(len(groups)))))
