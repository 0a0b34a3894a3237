"""Centres, shares and the Gaussian process's scales, on arrays."""

import numpy as np
import pytest

from jax_ratab import SquaredError
from jax_ratab.blending.centres import Centres, gathered
from jax_ratab.blending.gaussian_process import _likeliest
from jax_ratab.blending.shares import best_shares

POINTS = np.random.default_rng(0).normal(size=(300, 4)).astype(np.float32)
ONES = np.ones((300, 1), np.float32)


def test_equal_points_share_a_centre_with_their_weighted_mean_score():
    rows = Centres(*np.float32([[[0], [0], [5]], [[1], [4], [7]], [[2], [1], [1]]]))
    centres = gathered(rows, most=9)
    assert np.hstack(centres).tolist() == [[0, 2, 3], [5, 7, 1]]


def test_too_many_points_are_averaged_and_no_label_is_lost():
    copies = Centres(*(np.tile(part, (3, 1)) for part in (POINTS, POINTS[:, :1], ONES)))
    centres = gathered(copies, most=40)
    assert len(centres.points) == 40
    assert centres.weight.sum() == 900
    np.testing.assert_allclose(centres.points[:, :1], centres.scores, atol=1e-5)


@pytest.mark.parametrize(("n_rows", "least", "most"), [(10, 0.3, 0.75), (3000, 0.75, 0.85)])
def test_shares_leave_the_equal_ones_as_the_rows_allow(n_rows, least, most):
    target, first, second = np.random.default_rng(0).normal(size=(3, n_rows, 1)).astype(np.float32)
    target += 3 * np.random.default_rng(1).normal(size=target.shape) * (n_rows < 100)
    members = np.stack([first, 2 * second])[:, None] + target * (n_rows > 100)
    shares = best_shares(SquaredError(), members, [], target, np.ones(n_rows), np.full(2, 0.5))
    assert shares.sum() == pytest.approx(1)
    assert least < shares[0] < most


def test_the_gaussian_process_finds_the_curved_column_and_the_noise():
    noise = 0.1 * np.random.default_rng(1).normal(size=(300, 1))
    scores = np.sin(3 * POINTS[:, :1]) + noise
    scales = _likeliest(POINTS.astype(float), scores, ONES[:, 0], np.arange(4))
    assert scales.nearness[0] > 4 * scales.nearness[1:].max()
    assert scales.noise == pytest.approx(0.01, rel=0.5)
