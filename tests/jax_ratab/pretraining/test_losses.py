import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from jax_ratab import (
    Batch,
    Reconstruction,
    alignment,
    contrastive_loss,
    reconstruction_loss,
    uniformity,
)
from jax_ratab.pretraining.losses import contrast_metrics

FIRST, SECOND = np.random.default_rng(0).normal(size=(2, 6, 4)).astype(np.float32)


def numpy_ntxent(first, second, temperature):
    views = np.concatenate([first, second])
    views /= np.linalg.norm(views, axis=1, keepdims=True)
    odds = np.exp(views @ views.T / temperature)
    n = len(views)
    return np.mean(
        [-np.log(odds[i, (i + n // 2) % n] / np.delete(odds[i], i).sum()) for i in range(n)]
    )


@pytest.mark.parametrize("temperature", [0.1, 1.0])
def test_contrast_matches_numpy_and_optax(temperature):
    loss = contrastive_loss(FIRST, SECOND, temperature=temperature)
    assert loss == pytest.approx(numpy_ntxent(FIRST, SECOND, temperature), rel=1e-5)
    pairs = np.tile(np.arange(6), 2)
    assert loss == pytest.approx(
        float(optax.losses.ntxent(np.vstack([FIRST, SECOND]), pairs, temperature)), rel=1e-5
    )


def test_the_gradient_of_contrast_matches_optax():
    pairs = np.tile(np.arange(6), 2)
    expected = jax.grad(lambda z: optax.losses.ntxent(jnp.vstack([z, SECOND]), pairs, 0.2))(FIRST)
    np.testing.assert_allclose(jax.grad(contrastive_loss)(FIRST, SECOND), expected, atol=1e-5)


@pytest.mark.parametrize(("n_rows", "n_real"), [(6, 4), (1100, 1100)])
def test_alignment_and_uniformity_match_their_formulas(n_rows, n_real):
    views = np.random.default_rng(0).normal(size=(2, n_rows, 3)).astype(np.float32)
    u, v = (views / np.linalg.norm(views, axis=-1, keepdims=True))[:, :n_real]
    distances = ((u[:, None] - u) ** 2).sum(-1)[np.triu_indices(n_real, 1)]
    expected = pytest.approx(
        [((u - v) ** 2).sum(-1).mean(), np.log(np.exp(-2 * distances).mean())], rel=1e-4
    )
    weight = np.float32(np.arange(n_rows) < n_real)
    assert [float(alignment(*views, weight)), float(uniformity(views[0], weight))] == expected
    metrics = jax.jit(contrast_metrics)(np.vstack(views), weight, temperature=0.2)
    assert [float(metrics["alignment"]), float(metrics["uniformity"])] == expected


def test_one_row_has_no_pair():
    assert uniformity(FIRST[:1]) == 0


def test_padding_is_neither_an_anchor_nor_a_negative():
    loss = contrastive_loss(FIRST, SECOND, jnp.array([1.0, 1, 1, 1, 0, 0]))
    assert loss == pytest.approx(numpy_ntxent(FIRST[:4], SECOND[:4], 0.2), rel=1e-5)


@pytest.mark.parametrize(
    ("weight", "expected"), [([1.0, 1], np.log(3)), ([1.0, 0], 0), ([0.0, 0], 0)]
)
def test_all_zero_pairs(weight, expected):
    zeros = jnp.zeros((2, 4))
    loss, gradient = jax.value_and_grad(contrastive_loss)(zeros, zeros, jnp.array(weight))
    assert loss == pytest.approx(expected)
    assert np.isfinite(gradient).all()


def test_reconstruction_skips_missing_and_unknown_cells():
    batch = Batch.from_arrays([[1, 2], [np.nan, 3], [0, 0]], [[1], [-1], [7]])
    guess = Reconstruction(jnp.ones((3, 2)), [jnp.log(jnp.array([[0.75, 0.25]] * 3))])
    per_row = np.array([0 + 1 - np.log(0.25), 4, 1 + 1])
    assert reconstruction_loss(guess, batch) == pytest.approx(per_row.mean())
    assert reconstruction_loss(guess, batch, over_features="mean") == pytest.approx(
        per_row.mean() / 3
    )
    weight = np.array([2.0, 0, 1])
    assert reconstruction_loss(guess, batch, weight) == pytest.approx(
        np.average(per_row, weights=weight)
    )
