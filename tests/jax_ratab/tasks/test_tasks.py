"""The tasks that ship, and those that a user writes."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx
from sklearn.metrics import log_loss

from jax_ratab import (
    MLP,
    AbsoluteError,
    Batch,
    Classification,
    Ensemble,
    Gamma,
    Regression,
    SquaredError,
    Task,
    adamw,
    finetune,
    infer,
)
from jax_ratab.tasks import WithQuantiles

RNG = np.random.default_rng(0)
X = RNG.normal(size=(600, 2))
ROWS, WEIGHT = Batch.from_arrays(X), RNG.random(600)


def train(target, task, members=1, **options):
    encoders = [MLP(ROWS.layout(), width=16, dropout=0, rngs=nnx.Rngs(m)) for m in range(members)]
    options |= {"task": task, "optimizer": adamw(1e-2, 200), "steps": 200}
    return finetune(Ensemble.stack(encoders), ROWS, target, **options)


class Quantiles(Regression):
    def __init__(self, *levels):
        self.levels = levels

    def n_outputs(self, target):
        return len(self.levels)

    def error(self, outputs, target):
        levels = jnp.array(self.levels)
        return jnp.maximum(levels * (target - outputs), (levels - 1) * (target - outputs))


@dataclass
class Poisson(Task):
    exposure: float = 1.0

    def loss(self, outputs, target):
        return (self.exposure * jnp.exp(outputs) - target * outputs)[:, 0]

    def pool(self, outputs):
        return jax.nn.logsumexp(outputs, axis=0) - np.log(len(outputs))


def test_a_regression_with_its_own_loss_and_width_ignores_missing_targets():
    y = X[:, 0] + np.random.default_rng(1).normal(size=600)
    predictor, _ = train(np.where(np.arange(600) % 5, y, np.nan), Quantiles(0.1, 0.9))
    below = y[:, None] < infer(predictor, ROWS)
    assert below.mean(axis=0) == pytest.approx([0.1, 0.9], abs=0.03)


def test_a_task_of_ones_own_is_trained_pooled_validated_and_scored_by_its_own_rules():
    counts = np.random.default_rng(1).poisson(2 * np.exp(X[:, 0]))
    predictor, history = train(counts, Poisson(2), members=2, validation=(ROWS, counts, WEIGHT))
    outputs, members = infer(predictor, ROWS), infer(predictor.networks, ROWS)
    assert np.abs(outputs[:, 0] - X[:, 0]).mean() < 0.15
    np.testing.assert_allclose(np.exp(outputs), np.exp(members).mean(axis=0), rtol=1e-4)
    expected = np.average(2 * np.exp(outputs[:, 0]) - counts * outputs[:, 0], weights=WEIGHT)
    assert min(r.get("validation", 9) for r in history) == pytest.approx(expected, rel=1e-4)
    metric, score, baseline, rows = predictor.task.score(outputs, counts[:, None], WEIGHT)
    assert (metric, score, baseline, rows) == ("loss", pytest.approx(expected, rel=1e-4), 2, 600)


def test_a_loss_with_a_link_needs_only_its_error():
    class LogLinear(Regression):
        def error(self, outputs, target):
            return jnp.exp(outputs) - target * outputs

    rates = 200 * np.exp(X[:, 0] / 2)
    predictor, _ = train(np.random.default_rng(1).poisson(rates), LogLinear())
    assert np.median(np.abs(np.exp(infer(predictor, ROWS)[:, 0]) / rates - 1)) < 0.1


@pytest.mark.parametrize("task", [None, AbsoluteError()])
def test_raw_prices_train_as_standardised_ones_do(task):
    standard, prices = (infer(train(y, task)[0], ROWS) for y in (X[:, 0], 2e5 + 8e4 * X[:, 0]))
    np.testing.assert_allclose((prices - 2e5) / 8e4, standard, atol=0.1)
    assert np.abs(standard - X[:, :1]).mean() < 0.05


def test_absolute_error_ignores_wild_labels():
    predictor, _ = train(X[:, 0] + 100 * (np.arange(600) % 10 == 0), AbsoluteError())
    assert np.abs(infer(predictor, ROWS)[:, 0] - X[:, 0]).mean() < 0.1


@pytest.mark.parametrize("scale", [1e-4, 1, 1e4])
def test_the_first_prediction_does_not_depend_on_the_scale_of_the_weights(scale):
    encoder, still = MLP(ROWS.layout(), width=16, rngs=nnx.Rngs(0)), adamw(0, 1)
    options = {"weight": np.full(600, scale), "optimizer": still, "steps": 1}
    predictor, _ = finetune(encoder, ROWS, np.full(600, 10), **options)
    np.testing.assert_allclose(infer(predictor, ROWS), 10, rtol=0.01)


def test_the_mean_losses_match_their_formulas():
    logits, codes = RNG.normal(size=(600, 3)), RNG.integers(3, size=600)
    expected = log_loss(codes, jax.nn.softmax(logits), sample_weight=WEIGHT)
    assert Classification(3).mean_loss(logits, codes, WEIGHT) == pytest.approx(expected, rel=1e-5)
    target = np.array([[1, np.nan], [2, 4]])
    assert SquaredError().mean_loss(np.zeros((2, 2)), target, [3, 1]) == (3 * 0.5 + 10) / 4


def test_calibrating_leaves_the_task_that_was_given():
    task, y = Classification(2), X[:, 0] > 0
    predictor, _ = train(y, task, validation=(ROWS, y ^ (WEIGHT < 0.3)), calibrate=True)
    assert predictor.task.sharpness[...] < task.sharpness[...] == 1


def test_mistakes_in_a_task_are_named():
    class Unsummed(Task):
        def loss(self, outputs, target):
            return (outputs - target) ** 2

    class Summed(Regression):
        def error(self, outputs, target):
            return jnp.abs(outputs - target).mean(axis=-1)

    for task, options, message in [
        (Summed(), {}, r"error must give the shape \(256, 1\); got \(256,\)"),
        (Unsummed(), {}, r"one number a row; got shape \(256, 1\)"),
        (SquaredError(), {"n_classes": 2}, "not both"),
        (Gamma(), {}, "gamma deviance needs labels above 0"),
        (SquaredError, {}, "an instance of a Task"),
    ]:
        with pytest.raises(ValueError, match=message):
            train(X[:, 0], task, **options)


def test_a_predictor_works_inside_jit_and_grad():
    predictor, _ = train(X[:, 0] > 0, Classification(2), members=2)
    np.testing.assert_allclose(jax.jit(lambda b: predictor(b))(ROWS), predictor(ROWS), atol=1e-5)
    slopes = jax.grad(lambda x: predictor(ROWS._replace(numeric=x))[:, 1].sum())(ROWS.numeric)
    assert slopes[:, 0].mean() > 5 * abs(slopes[:, 1].mean())


def test_a_few_rows_that_nothing_predicts_do_not_choose_when_to_stop():
    task, target, weight = WithQuantiles(SquaredError()), np.zeros((400, 1)), np.ones(400)
    early, late = np.full((400, 16), 0.5), np.full((400, 16), 0.1)
    late[:3] = 30
    assert task.mean_loss(late, target, weight) > task.mean_loss(early, target, weight)
    assert task.stopping_loss(late, target, weight) == pytest.approx(0.01)
