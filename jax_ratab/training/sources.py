"""What `pretrain` and `finetune` take as rows: a `Batch`, or a stream of them."""

import itertools
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
import numpy.typing as npt

from jax_ratab.networks.batch import Batch
from jax_ratab.tasks import Task
from jax_ratab.training.batches import Batches, Examples, shuffled, streamed

Values = npt.ArrayLike | None
Labelled = tuple[Batch, npt.ArrayLike] | tuple[Batch, npt.ArrayLike, npt.ArrayLike]
"""Rows and their target, and perhaps their weights."""
Stream = Iterable[Batch | Labelled]


def open_source(
    rows: Batch | Stream,
    n_members: int,
    size: int | None,
    seed: int,
    task: Task | None = None,
    target: Values = None,
    weight: Values = None,
    hidden: np.ndarray | None = None,
) -> tuple[Examples, Batches]:
    """The first rows, which show the shapes, and an iterator of all the batches.

    A stream is iterated again for each epoch, unless it is an iterator. Without a task, any target
    is dropped.
    """
    if size is not None and size < 1:
        raise ValueError(f"batch_size must be at least 1; got {size!r}.")
    if isinstance(rows, Batch):
        if not rows.n_rows:
            raise ValueError("There are no rows to train on.")
        if rows.missing.ndim > 3 or n_members % math.prod(rows.missing.shape[:-2]):
            raise ValueError(f"There are {n_members} members, and rows for {len(rows.missing)}.")
        whole = checked_examples(task, rows, target, weight)
        return whole, shuffled(whole, n_members=n_members, size=size, seed=seed, hidden=hidden)
    if not (target is weight is hidden is None):
        raise ValueError(
            "A stream brings its own targets and weights, as (batch, target) pairs or (batch, "
            "target, weight), and has no folds."
        )
    stream = _CheckedStream(rows, task)
    pieces = iter(stream)
    if (first := next(pieces, None)) is None:
        raise ValueError("There are no rows to train on: the stream is empty.")
    later = None if isinstance(rows, Iterator) else stream
    first_pass = itertools.chain([first], pieces)
    return first, streamed(first_pass, later, n_members, size)


def checked_examples(
    task: Task | None, batch: Batch, target: Values = None, weight: Values = None
) -> Examples:
    """The rows as NumPy arrays, with a weight of 1 unless they have one."""
    weight = np.asarray(np.ones(batch.n_rows) if weight is None else weight, np.float32)
    if weight.shape != (batch.n_rows,) or not (np.isfinite(weight) & (weight >= 0)).all():
        raise ValueError(f"The weights must be {batch.n_rows} finite numbers, none below 0.")
    batch = Batch(*map(np.asarray, batch))
    if task is None:
        return Examples(batch, None, weight)
    if target is None:
        raise ValueError("Fine-tuning needs a target, or a stream of (batch, target) pairs.")
    if not 0 < len(target := np.asarray(target)) == batch.n_rows:
        raise ValueError(f"There are {batch.n_rows} rows and {len(target)} targets.")
    return Examples(batch, task.check_target(target), weight)


@dataclass
class _CheckedStream:
    """A stream's pieces that have rows, as NumPy arrays with the columns of the first."""

    stream: Stream
    task: Task | None
    columns: list[tuple[int, ...]] | None = None

    def __iter__(self) -> Iterator[Examples]:
        labels: list[Any]
        for item in self.stream:
            match item:
                case Batch():
                    batch, labels = item, []
                case (Batch() as batch, *labels) if len(labels) <= 2:
                    pass
                case _:
                    raise TypeError(
                        "Rows must be a Batch, or a stream of batches or of (batch, target) pairs; "
                        f"got a {type(self.stream).__name__} of {type(item).__name__}. "
                        "See Batch.from_arrays and TableEncoder."
                    )
            if not batch.n_rows:
                continue
            rows = checked_examples(self.task, batch, *labels)
            columns = [array.shape[1:] for array in jax.tree.leaves(rows)]
            self.columns = self.columns or columns
            if columns != self.columns:
                raise ValueError(f"The stream's columns changed from {self.columns} to {columns}.")
            yield rows
