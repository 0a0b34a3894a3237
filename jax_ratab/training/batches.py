"""Cutting rows, in memory or from a stream, into batches of one shape."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import jax
import numpy as np
from jaxtyping import Float, Shaped

from jax_ratab.networks.batch import AnyArray, Batch

R = TypeVar("R")

BATCH_SIZE = 256


class Examples(NamedTuple):
    """Weighted rows, and their target if they have one. Padding has a weight of 0."""

    batch: Batch
    target: Shaped[AnyArray, "..."] | None
    weight: Float[AnyArray, "*rows"]


Batches = Iterator[tuple[int, Examples]]
"""Each step's epoch, from 1, and its examples, whose leading axes are (members, rows)."""


def shuffled(
    rows: Examples, *, n_members: int, size: int | None, seed: int, hidden: np.ndarray | None = None
) -> Batches:
    """Endless batches. Each member sees every row once an epoch, in its own order.

    An epoch's rows are spread evenly over its batches, so there is no tiny last batch. A member
    never sees the rows that are `hidden` from it, as (members, rows), not even as padding.
    """
    rows = jax.tree.map(np.asarray, rows)
    n_rows, rng = len(rows.weight), np.random.default_rng(seed)
    own = [np.arange(n_rows)] * n_members if hidden is None else list(map(np.flatnonzero, ~hidden))
    if not all(map(len, own)):
        raise ValueError("There are no rows to train on.")
    size = min(size or BATCH_SIZE, 2 ** math.ceil(math.log2(n_rows)))
    n_batches = math.ceil(max(map(len, own)) / size)
    for epoch in itertools.count(1):
        # A member with fewer rows than there are batches repeats some of them.
        orders = [np.resize(rng.permutation(r), max(len(r), n_batches)) for r in own]
        for first in range(n_batches):
            yield epoch, _padded(rows, [order[first::n_batches] for order in orders], size)


def streamed(
    first_pass: Iterator[Examples], later: Iterable[Examples] | None, members: int, size: int | None
) -> Batches:
    """The stream's rows in their order, the same for every member. A pass over it is an epoch.

    Args:
        first_pass: The first epoch's pieces.
        later: What is iterated for each later epoch; None if the stream can be read only once.
        size: Rows to a batch; by default, as many as the first piece has.
    """
    first = next(first_pass)
    size = size or len(first.weight)
    pieces: Iterable[Examples] | None = itertools.chain([first], first_pass)
    epoch = 1
    while pieces is not None:
        rows = None
        for rows in rebatch(pieces, size):
            yield epoch, _padded(rows, [np.arange(len(rows.weight))] * members, size)
        if rows is None:
            raise ValueError(f"The stream had no rows when it was iterated for epoch {epoch}.")
        epoch, pieces = epoch + 1, later


def rebatch(pieces: Iterable[R], size: int) -> Iterator[R]:
    """The same rows, `size` at a time, and then those left over. A piece is a pytree of arrays."""
    left = None
    for piece in pieces:
        if left is not None:
            piece = concat_rows([left, piece])
        n_rows = count_rows(piece)
        whole = n_rows - n_rows % size
        for start in range(0, whole, size):
            yield take_rows(piece, np.arange(start, start + size))
        left = take_rows(piece, np.arange(whole, n_rows)) if whole < n_rows else None
    if left is not None:
        yield left


def count_rows(rows: object) -> int:
    """The number of rows in a pytree of arrays."""
    return len(jax.tree.leaves(rows)[0])


def concat_rows(pieces: Sequence[R]) -> R:
    """The rows of several pytrees of arrays, as one."""
    whole: R = jax.tree.map(lambda *parts: np.concatenate(parts), *pieces)
    return whole


def take_rows(rows: R, positions: Any) -> R:
    """A pytree's rows at these positions, or under this mask."""
    some: R = jax.tree.map(lambda array: array[positions], rows)
    return some


def as_seen_by(members: np.ndarray | int, rows: Examples, positions: np.ndarray) -> Examples:
    """The rows at these positions. Where each fold has its own batch, `members` says whose."""
    missing = rows.batch.missing
    index = (members % len(missing), positions) if missing.ndim == 3 else positions
    return Examples(take_rows(rows.batch, index), *take_rows(rows[1:], positions))


def _padded(rows: Examples, positions: Sequence[np.ndarray], size: int) -> Examples:
    """The rows at each member's positions, repeated with weight 0 to fill `size`."""
    slots, members = np.arange(size), np.arange(len(positions))[:, None]
    examples = as_seen_by(members, rows, np.stack([own[slots % len(own)] for own in positions]))
    is_real = slots < np.array([[len(own)] for own in positions])
    return examples._replace(weight=examples.weight * is_real)
