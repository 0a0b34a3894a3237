"""The MLP, its decoders and ensembles, against NumPy."""

import subprocess
import sys

import numpy as np
import pytest
from flax import nnx

from jax_ratab import MLP, Batch, Ensemble, Layout, MLPDecoder, infer

LAYOUT = Layout(2, (3, 2))
BATCH = Batch.from_arrays([[0.5, -1], [np.nan, 2], [1, 1]], [[0, 1], [2, -1], [3, 0]])


def mlp(seed=0, **options):
    encoder = MLP(LAYOUT, width=10, rngs=nnx.Rngs(seed), **options)
    encoder.eval()
    return encoder


def linear(layer, x):
    return x @ np.asarray(layer.kernel[...]) + np.asarray(layer.bias[...])


def numpy_hidden(encoder):
    known = np.repeat([[1, 1], [1, 0], [0, 1]], [3, 2], axis=1)
    one_hot = np.array([[1, 0, 0, 0, 1], [0, 0, 1, 0, 0], [0, 0, 0, 1, 0]])
    codes = known * (one_hot - np.repeat([1 / 3, 1 / 2], [3, 2]))
    flags = BATCH.missing * np.asarray(encoder.embedding.missing_scale[...])
    x = np.hstack([BATCH.numeric, codes, flags])
    return linear(encoder.second_layer, linear(encoder.first_layer, x).clip(0)).clip(0)


def test_the_mlp_matches_numpy():
    encoder = mlp()
    encoder.embedding.missing_scale[...] += 0.5
    expected = linear(encoder.last_layer, numpy_hidden(encoder))
    np.testing.assert_allclose(encoder(BATCH), expected, atol=1e-5)


@pytest.mark.parametrize("mirror", [False, True])
def test_the_decoders_match_numpy(mirror):
    decoder = mlp().mirror(rngs=nnx.Rngs(0)) if mirror else MLPDecoder(10, LAYOUT, rngs=nnx.Rngs(0))
    z = np.random.default_rng(0).normal(size=(3, 10))
    numeric, logits = decoder(z)
    assert [part.shape[1] for part in (numeric, *logits)] == [2, 3, 2]
    hidden = linear(decoder.hidden[0], z).clip(0)
    expected = linear(
        decoder.output, linear(decoder.hidden[1], hidden).clip(0) if mirror else hidden
    )
    np.testing.assert_allclose(np.hstack([numeric, *logits]), expected, atol=1e-5)


def test_an_ensemble_is_its_members_side_by_side():
    members = [mlp(seed) for seed in range(3)]
    ensemble = Ensemble.stack(members)
    np.testing.assert_allclose(ensemble(BATCH), [member(BATCH) for member in members], atol=1e-5)
    np.testing.assert_array_equal(ensemble.member(2)(BATCH), members[2](BATCH))
    with pytest.raises(IndexError):
        ensemble.member(3)


@pytest.mark.parametrize("n_rows", [0, 1, 17, 1025])
def test_inference_takes_any_number_of_rows_and_turns_dropout_off(n_rows):
    encoder, positions = mlp(), np.arange(n_rows) % 3
    expected = np.asarray(encoder(BATCH))[positions]
    encoder.train()
    np.testing.assert_allclose(infer(encoder, BATCH.take(positions)), expected, atol=1e-5)
    assert not encoder.dropout.deterministic


def test_the_array_parts_load_neither_polars_nor_sklearn():
    code = "import sys, jax_ratab; assert not {'polars', 'sklearn'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_an_ensemble_in_training_draws_new_dropout_at_each_call():
    ensemble = Ensemble.stack([mlp(0, dropout=0.5), mlp(1, dropout=0.5)])
    ensemble.train()
    assert not np.allclose(ensemble(BATCH), ensemble(BATCH))
