import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jax_ratab import truncate
from jax_ratab.pretraining import low_rank


def numpy_truncate(weight, rank):
    u, s, vt = np.linalg.svd(weight.astype(np.float64), full_matrices=False)
    return u[:, :rank] * s[:rank] @ vt[:rank], vt[:rank].T


def random_matrix(shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


@pytest.mark.parametrize("method", ["exact", "randomized", "tracked"])
@pytest.mark.parametrize(
    ("shape", "keep", "rank"),
    [((20, 10), 0.7, 7), ((10, 20), 0.36, 4), ((8, 10), 0.9, 7), ((6, 6), 1, 6), ((6, 6), 0.01, 1)],
)
def test_truncation_matches_numpy(method, shape, keep, rank):
    weight = random_matrix(shape)
    expected, _ = numpy_truncate(weight, rank)
    np.testing.assert_allclose(truncate(weight, keep, method), expected, atol=1e-4)


def test_the_gradient_treats_the_subspace_as_constant():
    weight, direction = random_matrix((20, 10)), random_matrix((20, 10), seed=1)
    gradient = jax.grad(lambda w: (truncate(w, 0.7) * direction).sum())(weight)
    _, v = numpy_truncate(weight, 7)
    np.testing.assert_allclose(gradient, direction @ v @ v.T, atol=1e-4)


@pytest.mark.parametrize("rank", [10, 22])
def test_tracking_follows_a_drifting_weight(rank):
    weight, drift = random_matrix((32, 32)), random_matrix((32, 32), seed=1) / 100
    first = subspace = low_rank.top_subspace(weight, rank)
    assert len(first) == 10
    for _ in range(50):
        weight = weight + drift
        subspace = low_rank.track(weight, rank, subspace)
    errors = [np.linalg.norm(weight - low_rank.project(weight, rank, s)) for s in (subspace, first)]
    optimum = np.linalg.norm(weight - numpy_truncate(weight, rank)[0])
    assert errors[0] < 1.01 * optimum < errors[1] / 1.1


@pytest.mark.parametrize("scale", [1e-10, 1, 1e10])
@pytest.mark.parametrize("rank", [0, 1, 3])
def test_tracking_a_singular_weight_drops_none_of_it(rank, scale):
    weight = scale * random_matrix((64, rank)) @ random_matrix((rank, 64), seed=1)
    subspace = low_rank.track(weight, 45, jnp.eye(64)[45:])
    np.testing.assert_allclose(subspace @ subspace.T, np.eye(19), atol=1e-5)
    np.testing.assert_allclose(low_rank.project(weight, 45, subspace), weight, atol=1e-3 * scale)


def test_a_sketch_of_part_of_the_rank_is_nearly_optimal():
    weight = random_matrix((96, 96))
    optimum = np.linalg.norm(weight - numpy_truncate(weight, 48)[0])
    a, b = (truncate(weight, 0.5, "randomized", key=jax.random.key(i)) for i in (0, 1))
    assert optimum < np.linalg.norm(weight - a) < 1.02 * optimum
    assert np.linalg.matrix_rank(a, tol=1e-3) == 48
    assert not np.allclose(a, b, atol=1e-3)


@pytest.mark.parametrize("method", ["exact", "randomized", "tracked"])
@pytest.mark.parametrize("scale", [0.0, 1.0])
def test_equal_singular_values_give_finite_gradients(method, scale):
    def loss(weight):
        return (truncate(weight, 0.5, method, subspace=jnp.eye(6)[:3]) ** 2).sum()

    value, gradient = jax.value_and_grad(loss)(scale * jnp.eye(6))
    assert value == pytest.approx(3 * scale)
    assert np.isfinite(gradient).all()


@pytest.mark.parametrize(("keep", "method"), [(0, "exact"), (1.5, "exact"), (0.5, "guessed")])
def test_bad_arguments(keep, method):
    with pytest.raises(ValueError, match="must"):
        truncate(jnp.eye(2), keep, method)
