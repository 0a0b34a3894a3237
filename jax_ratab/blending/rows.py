"""The rows that a kernel head is fitted on, and those that it is tried on."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from jax_ratab.networks.batch import Batch, sample_positions
from jax_ratab.networks.ensemble import Ensemble
from jax_ratab.tasks import Classification, Predictor, Task
from jax_ratab.training import Examples, HeldOut, as_seen_by, rebatch, take_rows

MOST_ROWS = 100_000


class HeadRows(NamedTuple):
    """Rows with what a head regresses on: the targets, or an indicator of each class.

    Attributes:
        weight: For each row and score, with a mean of 1. It is 0 for a target that is missing.
    """

    batch: Batch
    scores: Float[np.ndarray, "rows scores"]
    weight: Float[np.ndarray, "rows scores"]

    @property
    def mean(self) -> np.ndarray:
        """Of each score."""
        totals = self.weight.sum(axis=0, dtype=float).clip(1e-9)
        return np.asarray((self.weight * self.scores).sum(axis=0, dtype=float) / totals, np.float32)


class Fold(NamedTuple):
    """Some members, the rows that they trained on, and the rows that they did not.

    Attributes:
        positions: Where `held_out` lies among all of the held-out rows.
    """

    encoders: Ensemble[Any]
    training: HeadRows
    held_out: HeadRows
    positions: np.ndarray


def head_rows(task: Task, rows: Examples) -> HeadRows:
    """The rows, with their target as scores."""
    target = np.asarray(rows.target)
    if isinstance(task, Classification):
        target = np.eye(task.n_classes, dtype=np.float32)[target]
    weight = rows.weight[:, None] / (rows.weight.mean() or 1) * ~np.isnan(target)
    return HeadRows(rows.batch, np.nan_to_num(target), np.asarray(weight, np.float32))


def in_memory(rows: Examples | Iterable[Examples]) -> Examples:
    """The rows, or the first of a shuffled stream."""
    return rows if isinstance(rows, Examples) else next(rebatch(rows, MOST_ROWS))


def sampled(task: Task, rows: Examples, fold: int = 0, folds: np.ndarray | None = None) -> HeadRows:
    """At most `MOST_ROWS` of the rows that are not in the fold, as its members see them."""
    own = np.flatnonzero((rows.weight > 0) & (True if folds is None else folds != fold))
    return head_rows(task, as_seen_by(fold, rows, own[sample_positions(len(own), MOST_ROWS)]))


def by_fold(
    predictor: Predictor, rows: Examples, folds: np.ndarray | None, held_out: HeldOut
) -> list[Fold]:
    """Each fold, or the one hold-out that all members share."""
    task, encoders, found = predictor.task, predictor.encoders, []
    if held_out.folds is None:
        held = head_rows(task, held_out.examples)
        return [Fold(encoders, sampled(task, rows), held, np.arange(len(held.scores)))]
    for fold in np.unique(held_out.folds):
        members = [encoders.member(m) for m in range(fold, encoders.size, predictor.n_folds)]
        positions = np.flatnonzero(held_out.folds == fold)
        held = head_rows(task, take_rows(held_out.examples, positions))
        found.append(
            Fold(Ensemble.stack(members), sampled(task, rows, fold, folds), held, positions)
        )
    return found
