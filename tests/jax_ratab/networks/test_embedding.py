"""The MLP's inputs: ramps, one-hot codes, vectors and gates."""

import numpy as np
import pytest
from flax import nnx

from jax_ratab import Batch, Layout
from jax_ratab.networks.bins import QuantileBins
from jax_ratab.networks.encoders.embedding import RowEmbedding


def adapted(values, n_bins=4):
    bins, rows = QuantileBins(1, n_bins), Batch.from_arrays(np.reshape(values, (-1, 1)))
    bins.adapt(rows)
    return bins, rows


def test_ramps_lie_between_quantiles_and_are_centred():
    bins, rows = adapted([*range(101), np.nan])
    assert bins.edges[...].tolist() == [[0, 25, 50, 75, 100]]
    ramps = bins(np.float32([[-9], [60], [900]])) + bins.means[...]
    np.testing.assert_allclose(ramps[:, 0], [[0] * 4, [1, 1, 0.4, 0], [1] * 4], atol=1e-6)
    np.testing.assert_allclose(bins(rows.numeric[:-1]).mean(axis=0), 0, atol=1e-6)


def test_a_column_that_is_mostly_zero_spends_its_bins_on_the_rest():
    bins, _ = adapted([0] * 900 + list(range(1, 101)), n_bins=16)
    assert len(np.unique(bins.edges[...])) >= 13


@pytest.mark.parametrize("values", [[3.0] * 5, [np.nan] * 5])
def test_a_constant_or_empty_column_has_finite_ramps(values):
    assert np.isfinite(adapted(values)[0](np.float32([[0], [3], [9]]))).all()


@pytest.mark.parametrize("n_codes", [3, 100])
def test_unknown_and_missing_categories_are_zeros(n_codes):
    embedding = RowEmbedding(Layout(0, (n_codes,)), n_bins=0, gates=False, rngs=nnx.Rngs(0))
    vectors = np.asarray(embedding(Batch.from_arrays(None, [[0], [1], [n_codes], [-1]])))
    assert vectors.shape == (4, embedding.size)
    assert not np.allclose(vectors[0], vectors[1])
    assert not vectors[2:].any()


@pytest.mark.parametrize("column", range(4))
def test_a_closed_gate_hides_its_column_and_no_other(column):
    embedding = RowEmbedding(Layout(2, (100, 3)), n_bins=4, gates=True, rngs=nnx.Rngs(0))
    embedding.gates[...] = embedding.gates[...].at[column].set(0)
    cells = np.vstack([np.zeros(4), np.eye(4)])
    first, *changed = np.asarray(embedding(Batch.from_arrays(cells[:, :2], cells[:, 2:])))
    assert [(row == first).all() for row in changed] == [c == column for c in range(4)]
