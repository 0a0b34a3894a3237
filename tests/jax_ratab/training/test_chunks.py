import numpy as np
import pytest

from jax_ratab import Batch
from jax_ratab.training.chunks import STEPS_PER_CHUNK, shuffled_chunks


def first_chunk(n_rows, batch_size):
    rows = np.arange(n_rows)
    batch = Batch.from_arrays(rows[:, None])
    return next(shuffled_chunks(batch, rows, n_members=2, batch_size=batch_size, seed=0))


def test_each_member_sees_each_row_once_an_epoch_in_even_batches():
    chunk = first_chunk(33, batch_size=16)
    assert chunk.weight.shape == (STEPS_PER_CHUNK, 2, 16)
    assert (chunk.weight.sum(axis=-1) == 11).all()
    np.testing.assert_array_equal(chunk.batch.numeric[..., 0], chunk.target)
    epochs = [
        tuple(chunk.target[steps, member][chunk.weight[steps, member] > 0])
        for steps in (slice(0, 3), slice(3, 6))
        for member in (0, 1)
    ]
    assert all(sorted(epoch) == list(range(33)) for epoch in epochs)
    assert len(set(epochs)) == 4


def test_fewer_rows_than_a_batch_are_not_repeated():
    assert (first_chunk(5, batch_size=256).weight.sum(axis=-1) == 5).all()


def test_no_rows():
    with pytest.raises(ValueError, match="no rows"):
        first_chunk(0, batch_size=16)
