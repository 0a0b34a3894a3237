"""Samples and shuffled batches of tables that are read a piece at a time."""

import numpy as np
import polars as pl
import pytest

import polars_aepc as aepc
from jax_ratab import TableEncoder
from polars_aepc.tables import sampling

N = 10_050
ROWS = pl.DataFrame({"x": np.arange(N, dtype=float), "y": np.arange(N)})
ENCODER = TableEncoder().fit(ROWS, "y")


@pytest.fixture(autouse=True)
def little_memory(limit_memory):
    limit_memory(rows_in_a_sample=1000, bytes_shuffled_at_once=5000)


def order(batches):
    return np.stack([target for _, target in batches])


def test_a_sample_is_uniform_and_in_order():
    sample = sampling.ReservoirSample.of(ROWS.lazy())
    [frame] = sample.frames()
    assert (sample.n_rows, frame.height) == (N, 1000)
    assert frame["y"].is_sorted()
    assert np.histogram(frame["y"], 5)[0] == pytest.approx([200] * 5, abs=40)
    assert sampling.ReservoirSample.of(ROWS).frames()[0].equals(ROWS)


def test_every_pass_has_every_row_in_batches_of_one_shape():
    batches = ENCODER.batches(ROWS.lazy(), 100, target="y")
    first, second = order(batches), order(batches)
    assert first.shape == second.shape == (len(batches), 100) == (101, 100)
    assert set(first.flat) == set(second.flat) == set(range(N))
    assert (first != second).mean() > 0.99
    batch, target = next(iter(batches))
    np.testing.assert_array_equal(batch.numeric, ENCODER.transform(ROWS[target]).numeric)


def test_each_batch_of_a_sorted_table_is_a_fair_sample():
    means = order(ENCODER.batches(ROWS.lazy(), 100, target="y")).mean(axis=1)
    assert means.std() < 1.2 * ROWS["y"].std() / 10


def test_the_seed_fixes_the_order():
    first, again, other = (
        order(ENCODER.batches(ROWS.lazy(), 100, seed=seed, target="y")).tolist()
        for seed in (0, 0, 1)
    )
    assert first == again != other


@pytest.mark.parametrize(("n_rows", "shapes"), [(0, []), (3, [(8, 1)])])
def test_fewer_rows_than_a_batch(n_rows, shapes):
    assert [b.numeric.shape for b in ENCODER.batches(ROWS.lazy().head(n_rows), 8)] == shapes


def test_unlabelled_rows_are_left_out_of_labelled_batches():
    rows = ROWS.lazy().with_columns(pl.when(pl.col("y") >= N - 50).then("y"))
    assert sorted(order(ENCODER.batches(rows, 25, target="y")).flat) == list(range(N - 50, N))


def test_a_feature_cannot_be_the_target():
    with pytest.raises(aepc.ColumnError, match="among the encoder's features"):
        ENCODER.batches(ROWS, 8, target="x")
