"""The loop, on a linear model whose steps NumPy can repeat."""

import itertools

import jax
import numpy as np
import optax
import pytest
import threadpoolctl
from flax import nnx

from jax_ratab import Batch, DivergenceError, Ensemble
from jax_ratab.training.chunks import Examples
from jax_ratab.training.finetuning import SupervisedLoss
from jax_ratab.training.loop import EarlyStopping, train

STEPS, MEMBERS, ROWS = 3, 2, 5
SGD = optax.sgd(0.1)


class Line(nnx.Module):
    def __init__(self):
        self.slope = nnx.Param(jax.numpy.zeros((2, 1)))

    def __call__(self, batch):
        return batch.numeric @ self.slope[...]


def chunks():
    rng = np.random.default_rng(0)
    while True:
        x = rng.normal(size=(STEPS, MEMBERS, ROWS, 2)).astype(np.float32)
        batch = Batch(x, x[..., :0].astype(np.int32), np.zeros_like(x, bool))
        yield Examples(batch, x @ np.float32([[2], [-1]]), rng.random(x.shape[:-1], np.float32))


def numpy_slopes(steps):
    slopes = np.zeros((MEMBERS, 2, 1))
    batches = (b for c in chunks() for b in zip(c.batch.numeric, c.target, c.weight, strict=True))
    for x, y, weight in itertools.islice(batches, steps):
        share = (weight / weight.sum(axis=1, keepdims=True))[..., None]
        slopes -= 0.1 * 2 * x.transpose(0, 2, 1) @ (share * (x @ slopes - y))
    return slopes


def run(steps, optimizer=SGD, source=None, **options):
    model, history = train(
        Ensemble.stack([Line(), Line()]),
        SupervisedLoss(classifies=False),
        optimizer,
        source or chunks(),
        steps=steps,
        key=jax.random.key(0),
        **options,
    )
    return np.asarray(model.members.slope[...]), history


def test_weighted_steps_match_numpy_and_stop_within_a_chunk():
    slopes, history = run(7)
    np.testing.assert_allclose(slopes, numpy_slopes(7), atol=1e-5)
    assert [record["step"] for record in history] == [3, 6, 7]


def test_training_ends_with_its_chunks():
    slopes, _ = run(100, source=itertools.islice(chunks(), 2))
    np.testing.assert_allclose(slopes, numpy_slopes(6), atol=1e-5)


def test_early_stopping_restores_each_members_best_weights():
    losses = iter(np.array([[3, 3], [1, 2], [2, 1], [2, 2], [2, 2], [0, 0]]))
    slopes, history = run(100, stopping=EarlyStopping(lambda _: next(losses), every=1, patience=6))
    assert history[-1]["step"] == 15
    np.testing.assert_allclose(slopes, [numpy_slopes(6)[0], numpy_slopes(9)[1]], atol=1e-5)


@pytest.mark.parametrize("steps", [1, 9])
def test_nan_is_an_error_even_from_the_last_step(steps):
    with pytest.raises(DivergenceError, match="NaN"):
        run(steps, optax.sgd(np.inf))


def test_blas_threads_are_put_back():
    before = threadpoolctl.threadpool_info()
    run(1)
    assert threadpoolctl.threadpool_info() == before
