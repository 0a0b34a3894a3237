"""Judging a predictor on rows that it was not trained on."""

from typing import NamedTuple, Self

import numpy as np
from flax import nnx

from jax_ratab.networks.batch import Batch
from jax_ratab.networks.inference import FrozenModule, infer
from jax_ratab.tasks import Predictor
from jax_ratab.training.batches import Examples, as_seen_by


def out_of_fold(predictor: Predictor, rows: Batch, folds: np.ndarray) -> np.ndarray:
    """The predictor's output for each row, from the one member whose number is in `folds`."""
    own = [np.flatnonzero(folds == member) for member in range(predictor.networks.size)]
    longest = max(map(len, own))
    by_member = FrozenModule(predictor, "by_member")
    found = by_member(rows.take(np.stack([np.resize(r, longest) for r in own])))
    outputs = np.full((rows.n_rows, found.shape[-1]), np.nan, np.float32)
    for positions, part in zip(own, found, strict=True):
        outputs[positions] = part[: len(positions)]
    return outputs


class HeldOut(NamedTuple):
    """Rows that were hidden from all members, or with `folds`, each from the member named there."""

    examples: Examples
    folds: np.ndarray | None = None

    @classmethod
    def by_folds(cls, rows: Examples, folds: np.ndarray) -> Self:
        """Those of the training rows that are in a fold, as that fold's member sees them."""
        held = np.flatnonzero(folds >= 0)
        return cls(as_seen_by(folds[held], rows, held), folds[held])

    def predicted(self, predictor: Predictor) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The predictor's outputs, the target and the weights, as a task's methods take them."""
        batch, target, weight = self.examples
        if self.folds is None:
            return infer(predictor, batch), np.asarray(target), np.asarray(weight)
        return out_of_fold(predictor, batch, self.folds), np.asarray(target), np.asarray(weight)

    def loss(self, predictor: Predictor, *, calibrate: bool = False) -> float:
        """The task's mean loss. With `calibrate`, what it would be after calibrating on these."""
        task, (outputs, target, weight) = predictor.task, self.predicted(predictor)
        if calibrate:
            outputs = nnx.clone(task).calibrate(outputs, target, weight)
        return task.mean_loss(outputs, target, weight)
