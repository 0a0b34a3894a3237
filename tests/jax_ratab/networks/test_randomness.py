"""Random numbers from a hash."""

import jax
import numpy as np
import pytest
from scipy.stats import kstest

from jax_ratab.networks.randomness import split, uniform


@pytest.mark.parametrize("kind", ["threefry2x32", "rbg"])
def test_keys_and_counts_give_independent_uniform_numbers(kind):
    key = jax.random.key(0, impl=kind)
    keys = [key, *split(key), *split(key, count=1)]
    assert {own.dtype for own in keys} == {key.dtype}
    draws = np.array([uniform(own, (20_000,), count) for own in keys for count in (2, 3)])
    assert kstest(draws.ravel(), "uniform").pvalue > 0.001
    with_neighbours = np.vstack([draws[:, 1:], draws[:, :-1]])
    assert np.abs(np.corrcoef(with_neighbours) - np.eye(20)).max() < 0.03
