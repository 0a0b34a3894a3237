"""What `pretrain` and `finetune` take as rows: a `Batch`, or a stream of them."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import numpy as np
import numpy.typing as npt

from jax_ratab.batch import Batch
from jax_ratab.training.batches import Batches, Examples, shuffled, streamed

Labelled = tuple[Batch, npt.ArrayLike] | tuple[Batch, npt.ArrayLike, npt.ArrayLike]
"""Rows and their target, and perhaps their weights."""
Stream = Iterable[Batch | Labelled]
TargetCheck = Callable[[Any, Batch], np.ndarray | None]
"""Gives a batch's target as it is trained on, from what came with the batch."""


class Source(NamedTuple):
    """The first rows, which show the shapes, and then all the batches."""

    first: Examples
    batches: Batches


def open_source(
    rows: Batch | Stream,
    target: npt.ArrayLike | None,
    check: TargetCheck,
    *,
    n_members: int,
    size: int | None,
    seed: int,
    weight: npt.ArrayLike | None = None,
    folds: np.ndarray | None = None,
) -> Source:
    """Start reading. A stream is iterated again for each epoch, unless it is an iterator."""
    if size is not None and size < 1:
        raise ValueError(f"batch_size must be at least 1; got {size!r}.")
    if isinstance(rows, Batch):
        if not rows.n_rows:
            raise ValueError("There are no rows to train on.")
        whole = checked(check, rows, target, weight)
        return Source(
            whole, shuffled(whole, n_members=n_members, size=size, seed=seed, folds=folds)
        )
    if not (target is weight is folds is None):
        raise ValueError(
            "A stream brings its own targets and weights, as (batch, target) pairs or (batch, "
            "target, weight), and has no folds."
        )
    stream = _Checked(rows, check)
    pieces = iter(stream)
    if (first := next(pieces, None)) is None:
        raise ValueError("There are no rows to train on: the stream is empty.")
    later = None if isinstance(rows, Iterator) else stream
    first_pass = itertools.chain([first], pieces)
    return Source(first, streamed(first_pass, later, n_members=n_members, size=size))


def checked(
    check: TargetCheck,
    batch: Batch,
    target: npt.ArrayLike | None = None,
    weight: npt.ArrayLike | None = None,
) -> Examples:
    """The rows as NumPy arrays, with a weight of 1 unless they have one."""
    weight = np.asarray(np.ones(batch.n_rows) if weight is None else weight, np.float32)
    if weight.shape != (batch.n_rows,) or not (np.isfinite(weight) & (weight >= 0)).all():
        raise ValueError(f"The weights must be {batch.n_rows} finite numbers, none below 0.")
    return Examples(Batch(*map(np.asarray, batch)), check(target, batch), weight)


@dataclass
class _Checked:
    """A stream's pieces that have rows, as NumPy arrays with the columns of the first."""

    stream: Stream
    check: TargetCheck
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
            rows = checked(self.check, batch, *labels)
            columns = [array.shape[1:] for array in jax.tree.leaves(rows)]
            self.columns = self.columns or columns
            if columns != self.columns:
                raise ValueError(f"The stream's columns changed from {self.columns} to {columns}.")
            yield rows
