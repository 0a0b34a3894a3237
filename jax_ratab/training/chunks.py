"""Cutting rows in memory into the chunks that the training loop consumes."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Float, Shaped

from jax_ratab.batch import AnyArray, Batch

STEPS_PER_CHUNK = 20


class Examples(NamedTuple):
    """Weighted rows. In a chunk, every array's leading axes are (steps, members, rows)."""

    batch: Batch
    target: Shaped[AnyArray, "..."] | None
    weight: Float[AnyArray, "*rows"]


def shuffled_chunks(
    batch: Batch, target: np.ndarray | None, *, n_members: int, batch_size: int, seed: int
) -> Iterator[Examples]:
    """Endless chunks of one shape. Each member sees every row once an epoch, in its own order.

    An epoch's rows are spread evenly over its batches, so there is no tiny last batch, and the
    batches are filled up with rows of weight 0.
    """
    n_rows = batch.n_rows
    if n_rows == 0:
        raise ValueError("There are no rows to train on.")
    rows = jax.tree.map(np.asarray, (batch, target))
    size = min(batch_size, 2 ** math.ceil(math.log2(n_rows)))
    batches = _positions(n_rows, n_members, size, np.random.default_rng(seed))

    def gather(positions: np.ndarray) -> Examples:
        batch, target = jax.tree.map(lambda array: array[positions], rows)
        return Examples(batch, target, (positions >= 0).astype(np.float32))

    while True:
        yield gather(np.stack([next(batches) for _ in range(STEPS_PER_CHUNK)]))


def _positions(
    n_rows: int, n_members: int, size: int, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """The (members, size) row numbers of batch after batch, with −1 for padding."""
    n_batches = math.ceil(n_rows / size)
    while True:
        order = np.full((n_members, size * n_batches), -1)
        order[:, :n_rows] = [rng.permutation(n_rows) for _ in range(n_members)]
        yield from np.moveaxis(order.reshape(n_members, size, n_batches), -1, 0)
