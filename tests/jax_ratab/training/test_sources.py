"""Rows in memory and streams, as batches."""

import itertools

import numpy as np
import pytest

from jax_ratab import Batch, Classification
from jax_ratab.training.sources import open_source


def numbered(start, stop):
    rows = np.arange(start, stop)
    return Batch.from_arrays(rows[:, None]), rows


def batches(rows, target=None, *, size, count):
    _, steps = open_source(rows, 2, size, 0, Classification(99), target)
    return list(itertools.islice(steps, count))


def real_rows(steps, member=0):
    return [(epoch, e.target[member][e.weight[member] > 0].tolist()) for epoch, e in steps]


def test_each_member_sees_each_row_once_an_epoch_in_even_batches():
    steps = batches(*numbered(0, 33), size=16, count=6)
    assert [epoch for epoch, _ in steps] == [1, 1, 1, 2, 2, 2]
    for _, (batch, target, weight) in steps:
        assert (weight.shape, *weight.sum(axis=-1)) == ((2, 16), 11, 11)
        np.testing.assert_array_equal(batch.numeric[..., 0], target)
    epochs = [
        tuple(row for _, rows in real_rows(own, member) for row in rows)
        for own in (steps[:3], steps[3:])
        for member in (0, 1)
    ]
    assert all(sorted(epoch) == list(range(33)) for epoch in epochs)
    assert len(set(epochs)) == 4


def test_fewer_rows_than_a_batch_count_once():
    [(_, rows)] = real_rows(batches(*numbered(0, 5), size=None, count=1))
    assert sorted(rows) == list(range(5))


@pytest.mark.parametrize(
    ("size", "expected"), [(None, [[0, 1, 2], [3, 4, 5], [6]]), (4, [[0, 1, 2, 3], [4, 5, 6]])]
)
def test_a_stream_is_cut_to_one_size_and_repeated_if_it_can_be(size, expected):
    stream = [numbered(0, 0), numbered(0, 3), numbered(3, 4), numbered(4, 7)]
    steps = batches(stream, size=size, count=2 * len(expected))
    assert real_rows(steps) == [(epoch, rows) for epoch in (1, 2) for rows in expected]
    assert {examples.weight.shape for _, examples in steps} == {(2, len(expected[0]))}
    assert real_rows(batches(iter(stream), size=size, count=99)) == [(1, r) for r in expected]


def test_a_stream_may_reuse_its_buffer():
    def stream():
        batch, target = numbered(0, 3)
        for _ in range(2):
            yield batch, target
            target += 3

    assert real_rows(batches(stream(), size=2, count=9)) == [(1, [0, 1]), (1, [2, 3]), (1, [4, 5])]


class UsedUp:
    pieces = None

    def __iter__(self):
        self.pieces = self.pieces or iter([numbered(0, 2)])
        return self.pieces


@pytest.mark.parametrize(
    ("rows", "error", "message"),
    [
        (numbered(0, 0)[0], ValueError, "no rows"),
        ([], ValueError, "stream is empty"),
        (UsedUp(), ValueError, "no rows when it was iterated for epoch 2"),
        (
            [numbered(0, 2), (Batch.from_arrays([[1, 2]]), np.ones(1))],
            ValueError,
            "columns changed",
        ),
        (np.ones((3, 2)), TypeError, "Batch.from_arrays"),
    ],
)
def test_bad_rows(rows, error, message):
    with pytest.raises(error, match=message):
        batches(rows, size=2, count=5)
