"""Judging a predictor on rows that it was not trained on."""

from typing import NamedTuple, Self

import numpy as np
from flax import nnx

from jax_ratab.networks.batch import Batch
from jax_ratab.networks.inference import FrozenModule
from jax_ratab.tasks import Predictor
from jax_ratab.training.batches import Examples, as_seen_by

# The same rows are predicted many times, so a length that fits them is worth compiling.
_LENGTHS = (64, 128, 256)


def out_of_fold(predictor: Predictor, rows: Batch, folds: np.ndarray) -> np.ndarray:
    """The predictor's output for each row, from only the members that held out its fold."""
    return predictor.pooled(_by_variant(predictor, rows, folds))


def _by_variant(predictor: Predictor, rows: Batch, folds: np.ndarray) -> np.ndarray:
    """For each variant, the output of its member that held out the row."""
    own = [np.flatnonzero(folds == fold) for fold in range(predictor.n_folds)]
    longest, n_variants = max(map(len, own)), predictor.n_variants
    by_member = FrozenModule(predictor, "by_member", _LENGTHS)
    found = by_member(rows.take(np.stack([np.resize(r, longest) for r in own] * n_variants)))
    outputs = np.full((n_variants, rows.n_rows, found.shape[-1]), np.nan, np.float32)
    for fold, positions in enumerate(own):
        outputs[:, positions] = found[fold :: len(own), : len(positions)]
    return outputs


class HeldOut(NamedTuple):
    """Rows that were hidden from all members, or with `folds`, each from those of its fold."""

    examples: Examples
    folds: np.ndarray | None = None

    @classmethod
    def by_folds(cls, rows: Examples, folds: np.ndarray) -> Self:
        """Those of the training rows that are in a fold, as that fold's member sees them."""
        held = np.flatnonzero(folds >= 0)
        return cls(as_seen_by(folds[held], rows, held), folds[held])

    def by_member(self, predictor: Predictor) -> np.ndarray:
        """The outputs of the members that did not train on a row, as (members, rows, outputs)."""
        if self.folds is None:
            return FrozenModule(predictor, "by_member", _LENGTHS)(self.examples.batch)
        return _by_variant(predictor, self.examples.batch, self.folds)

    def predicted(self, predictor: Predictor) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The pooled outputs, the target and the weights, as a task's methods take them."""
        return predictor.pooled(self.by_member(predictor)), *self.labels

    @property
    def labels(self) -> tuple[np.ndarray, np.ndarray]:
        """The target and the weights."""
        return np.asarray(self.examples.target), np.asarray(self.examples.weight)

    def losses(self, predictor: Predictor, *, calibrate: bool) -> np.ndarray:
        """Each variant's mean loss. With `calibrate`, what it would be after calibrating."""
        task, losses = predictor.task, []
        for members in np.split(self.by_member(predictor), predictor.n_variants):
            outputs = task.pooled(members)
            if calibrate:
                outputs = nnx.clone(task).calibrate(outputs, *self.labels)
            losses.append(task.stopping_loss(outputs, *self.labels))
        return np.array(losses)
