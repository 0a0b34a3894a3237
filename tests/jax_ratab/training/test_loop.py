"""The loop, on a linear model whose steps NumPy can repeat."""

import gc
import itertools
import math
import os
from types import SimpleNamespace

import jax
import numpy as np
import optax
import pytest
import threadpoolctl
from flax import nnx
from jax.extend.backend import get_backend

from jax_ratab import Batch, DivergenceError, Ensemble, SquaredError, Topology
from jax_ratab.training import loop, step
from jax_ratab.training.batches import Examples
from jax_ratab.training.finetuning import SupervisedLoss
from jax_ratab.training.loop import EarlyStopping, train
from jax_ratab.training.topology import optimizers_for

STEPS_AN_EPOCH, MEMBERS, ROWS = 15, 2, 5
SGD = optax.sgd(0.01)


class Line(nnx.Module):
    def __init__(self, kind=nnx.Param):
        self.slope = kind(jax.numpy.zeros((2, 1)))

    def __call__(self, batch):
        return batch.numeric @ self.slope[...]


def batches():
    rng = np.random.default_rng(0)
    for number in itertools.count():
        x = rng.normal(size=(MEMBERS, ROWS, 2)).astype(np.float32)
        batch = Batch(x, x[..., :0].astype(np.int32), np.zeros_like(x, bool))
        target, weight = x @ np.float32([[2], [-1]]), rng.random(x.shape[:-1], np.float32)
        yield 1 + number // STEPS_AN_EPOCH, Examples(batch, target, weight)


def numpy_run(steps):
    slopes, losses = np.zeros((MEMBERS, 2, 1)), []
    for _, ((x, *_), y, weight) in itertools.islice(batches(), steps):
        share = (weight / weight.sum(axis=1, keepdims=True))[..., None]
        losses.append((share * (x @ slopes - y) ** 2).sum() / MEMBERS)
        slopes -= 0.01 * 2 * x.transpose(0, 2, 1) @ (share * (x @ slopes - y))
    return slopes, losses


def run(steps, optimizer=SGD, source=None, kind=nnx.Param, **options):
    model, history = train(
        Ensemble.stack([Line(kind), Line(kind)]),
        SupervisedLoss(SquaredError(), {}),
        optimizers_for(Line(kind), optimizer),
        source or batches(),
        steps=steps,
        key=jax.random.key(0),
        **options,
    )
    return np.asarray(model.members.slope[...]), history


def scripted(losses, patience):
    losses = iter(np.array(losses))
    return EarlyStopping(lambda _: next(losses), every=1, patience=patience)


def test_weighted_steps_and_the_history_of_each_epoch_match_numpy():
    (slopes, history), (expected, losses) = run(47), numpy_run(47)
    np.testing.assert_allclose(slopes, expected, atol=1e-5)
    assert history == [
        {"epoch": epoch, "step": end, "loss": pytest.approx(np.mean(losses[start:end]), rel=1e-5)}
        for epoch, (start, end) in enumerate(itertools.pairwise([0, 15, 30, 45, 47]), 1)
    ]


def test_training_ends_with_its_batches_and_validates_once_more():
    stopping = EarlyStopping(lambda _: 1.0, every=99, patience=99)
    slopes, history = run(100, source=itertools.islice(batches(), 26), stopping=stopping)
    np.testing.assert_allclose(slopes, numpy_run(26)[0], atol=1e-5)
    assert history[-1]["validation"] == 1


def test_early_stopping_restores_each_members_best_weights():
    losses = [[3, 3], [1, 2], [2, 1], [2, 2], [2, 2], [0, 0]]
    slopes, history = run(1000, stopping=scripted(losses, patience=40))
    assert history[-1]["step"] == 100
    np.testing.assert_allclose(slopes, [numpy_run(40)[0][0], numpy_run(60)[0][1]], atol=1e-5)


def test_a_topology_has_its_own_rate_and_freezes_at_the_first_stall():
    np.testing.assert_allclose(np.abs(run(1, kind=Topology)[0]), 0.01, rtol=1e-4)
    losses = [2, 3, 3, 1, 3, 3, 0]
    slopes, history = run(1000, kind=Topology, stopping=scripted(losses, patience=40))
    assert history[-1]["step"] == 120
    np.testing.assert_array_equal(slopes, run(60, kind=Topology)[0])


@pytest.mark.parametrize("steps", [1, 29])
def test_nan_is_an_error_even_from_the_last_step(steps):
    with pytest.raises(DivergenceError, match="NaN"):
        run(steps, optax.sgd(np.inf))


def test_no_setting_of_the_process_is_left_changed():
    def settings():
        return threadpoolctl.threadpool_info(), jax.config.values, dict(os.environ)

    before = settings()
    run(1)
    with pytest.raises(DivergenceError):
        run(1, source=((epoch, e._replace(target=e.target + np.inf)) for epoch, e in batches()))
    assert settings() == before


@pytest.fixture
def slow_steps(monkeypatch):
    """A clock on which each step takes one second."""
    now, run_steps = [0], step.run_steps

    def timed(*arguments, **options):
        first, end = arguments[-1]
        now[0] += end - first
        return run_steps(*arguments, **options)

    monkeypatch.setattr(step, "run_steps", timed)
    monkeypatch.setattr(loop, "time", SimpleNamespace(monotonic=lambda: now[0]))


@pytest.mark.parametrize("limit", [0.5, 3, 27.5])
def test_a_time_limit_stops_within_a_step(slow_steps, limit):
    slopes, history = run(1000, time_limit=limit)
    assert history[-1]["step"] == math.ceil(limit)
    np.testing.assert_allclose(slopes, numpy_run(math.ceil(limit))[0], atol=1e-5)


def test_a_run_that_ran_out_of_time_in_a_chunk_resumes_there(slow_steps, tmp_path):
    for limit in 7, 5, 20, 100:
        slopes, history = run(47, time_limit=limit, checkpoint_dir=tmp_path)
    np.testing.assert_array_equal(slopes, run(47)[0])
    assert history == [pytest.approx(record) for record in run(47)[1]]


def test_the_compiled_code_of_earlier_networks_is_freed(monkeypatch):
    monkeypatch.setattr(step, "_MOST_PROGRAMS_COMPILED", 2)
    monkeypatch.setattr(step, "_compiled", set())
    counts = []
    for rate in range(1, 8):
        run(1, optax.sgd(rate / 100))
        gc.collect()
        modules = (own.hlo_modules()[0] for own in get_backend().live_executables())
        counts.append(sum("run_steps" in module.name for module in modules))
    assert counts[2:] == [1, 2, 1, 2, 1]
