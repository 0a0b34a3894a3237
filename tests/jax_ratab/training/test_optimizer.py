"""Which of Muon's rules each parameter gets."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax import nnx

from jax_ratab import MLP, Ensemble, Layout, Predictor, SquaredError, muon
from jax_ratab.training.orthogonalize import orthogonalized_momentum

RATE, GATE_RATE, WARM_UP = 0.01, 0.5, 0.1
MUON = muon(RATE, 1000, weight_decay=0, gate_rate=GATE_RATE)


def first_moves(module):
    """How each parameter moves in one step of `nnx.Optimizer`, from a random gradient."""
    rng, before = np.random.default_rng(0), jax.tree.map(np.array, nnx.state(module, nnx.Param))
    gradients = jax.tree.map(lambda array: jnp.float32(rng.normal(size=array.shape)), before)
    nnx.Optimizer(module, MUON, wrt=nnx.Param).update(module, gradients)
    moves = jax.tree.map(np.subtract, nnx.state(module, nnx.Param), before)
    return {".".join(path): move[...] / WARM_UP for path, move in nnx.to_flat_state(moves)}


def assert_adam(move, rate):
    """Adam's first step moves every entry by the rate."""
    np.testing.assert_allclose(np.abs(move), rate, rtol=0.01)


def assert_muon(move):
    """Muon's step is nearly orthogonal, and scaled by the longer side."""
    singular_values = np.linalg.svd(move, compute_uv=False)[:2]
    assert singular_values == pytest.approx([RATE * 0.2 * max(move.shape) ** 0.5] * 2, rel=0.35)


def test_a_predictors_kernels_head_gates_and_the_rest():
    encoder = MLP(Layout(3, (60,)), width=8, gates=True, rngs=nnx.Rngs(0))
    predictor = Predictor(Ensemble.stack([encoder]), 8, np.zeros((1, 2)), SquaredError())
    moves = first_moves(predictor.networks.member(0))
    assert_muon(moves["encoder.first_layer.kernel"])
    assert_adam(moves["head.kernel"], 4 * RATE)
    assert_adam(moves["encoder.embedding.gates"], GATE_RATE)
    for name in "head.bias", "encoder.first_layer.bias", "encoder.embedding.categories":
        assert_adam(moves[name], RATE)


@pytest.mark.parametrize("name", ["gates", "head", "kernel"])
def test_an_attributes_name_gives_it_no_role(name):
    linear, table = nnx.Module(), nnx.Module()
    setattr(linear, name, nnx.Linear(8, 16, rngs=nnx.Rngs(0)))
    setattr(table, name, nnx.Embed(8, 16, rngs=nnx.Rngs(0)))
    moves = first_moves(linear) | first_moves(table)
    assert_muon(moves[f"{name}.kernel"])
    assert_adam(moves[f"{name}.bias"], RATE)
    assert_adam(moves[f"{name}.embedding"], RATE)


@pytest.mark.parametrize("shape", [(200, 40), (40, 200)])
def test_a_step_is_optaxs_muon_whenever_its_preconditioner_is_new(shape):
    matrix = optax.contrib.MuonDimensionNumbers()
    ours = orthogonalized_momentum()
    theirs = optax.contrib.scale_by_muon(ns_steps=3, weight_dimension_numbers=matrix)
    gradients = jnp.float32(np.random.default_rng(0).normal(size=(61, *shape)))

    def moves(optimizer):
        def step(state, gradient):
            return optimizer.update(gradient, state)[::-1]

        return np.asarray(jax.lax.scan(step, optimizer.init(gradients[0]), gradients)[1])

    found, expected = moves(ours), 0.2 * 200**0.5 * moves(theirs)
    errors = np.linalg.norm(found - expected, axis=(1, 2)) / np.linalg.norm(expected, axis=(1, 2))
    # Optax corrects the momentum's bias, which has faded by the later steps.
    assert errors[[0, 60]].max() < 0.01
    assert errors[50:].max() < 0.4
