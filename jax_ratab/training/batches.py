"""Cutting rows, in memory or from a stream, into batches of one shape."""

import itertools
import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Float, Shaped

from jax_ratab.batch import AnyArray, Batch

BATCH_SIZE = 256

Rows = tuple[Batch, np.ndarray | None]
"""Rows, and their target if they have one."""


class Examples(NamedTuple):
    """Weighted rows. Those of weight 0 are padding, and repeat other rows."""

    batch: Batch
    target: Shaped[AnyArray, "..."] | None
    weight: Float[AnyArray, "*rows"]


Batches = Iterator[tuple[int, Examples]]
"""Each step's epoch, from 1, and its examples, whose leading axes are (members, rows)."""


def shuffled(rows: Rows, *, n_members: int, size: int | None, seed: int) -> Batches:
    """Endless batches. Each member sees every row once an epoch, in its own order.

    An epoch's rows are spread evenly over its batches, so there is no tiny last batch.
    """
    rows = jax.tree.map(np.asarray, rows)
    n_rows, rng = rows[0].n_rows, np.random.default_rng(seed)
    if n_rows == 0:
        raise ValueError("There are no rows to train on.")
    size = min(size or BATCH_SIZE, 2 ** math.ceil(math.log2(n_rows)))
    n_batches = math.ceil(n_rows / size)
    for epoch in itertools.count(1):
        orders = np.stack([rng.permutation(n_rows) for _ in range(n_members)])
        for first in range(n_batches):
            yield epoch, _padded(rows, orders[:, first::n_batches], size)


def streamed(
    first_pass: Iterator[Rows], later: Iterable[Rows] | None, *, n_members: int, size: int | None
) -> Batches:
    """The stream's rows in their order, the same for every member. A pass over it is an epoch.

    Args:
        first_pass: The first epoch's pieces.
        later: What is iterated for each later epoch; None if the stream can be read only once.
        size: Rows to a batch; by default, as many as the first piece has.
    """
    first = next(first_pass)
    size = size or first[0].n_rows
    pieces: Iterable[Rows] | None = itertools.chain([first], first_pass)
    epoch = 1
    while pieces is not None:
        rows = None
        for rows in _recut(pieces, size):
            yield epoch, _padded(rows, np.tile(np.arange(rows[0].n_rows), (n_members, 1)), size)
        if rows is None:
            raise ValueError(f"The stream had no rows when it was iterated for epoch {epoch}.")
        epoch, pieces = epoch + 1, later


def _recut(pieces: Iterable[Rows], size: int) -> Iterator[Rows]:
    """The same rows, `size` at a time, and then those left over."""
    left = None
    for piece in pieces:
        if left is not None:
            piece = jax.tree.map(lambda *parts: np.concatenate(parts), left, piece)
        n_rows = piece[0].n_rows
        whole = n_rows - n_rows % size
        for start in range(0, whole, size):
            yield _take(piece, np.arange(start, start + size))
        left = _take(piece, np.arange(whole, n_rows)) if whole < n_rows else None
    if left is not None:
        yield left


def _padded(rows: Rows, positions: np.ndarray, size: int) -> Examples:
    """The rows at (members, rows) positions, repeated with weight 0 to fill `size`."""
    n_members, n_rows = positions.shape
    weight = np.tile(np.arange(size) < n_rows, (n_members, 1)).astype(np.float32)
    return Examples(*_take(rows, positions[:, np.arange(size) % n_rows]), weight)


def _take(rows: Rows, positions: np.ndarray) -> Rows:
    batch, target = rows
    return batch.take(positions), None if target is None else target[positions]
