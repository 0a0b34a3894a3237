"""Fine-tuning an encoder and a head on labelled rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpy.typing as npt
import optax
from flax import nnx
from jaxtyping import Array, Int, PRNGKeyArray

from jax_ratab.batch import Batch
from jax_ratab.ensemble import Ensemble, as_ensemble
from jax_ratab.inference import output_width
from jax_ratab.losses import Metrics, weighted_mean
from jax_ratab.predictor import Network, Predictor
from jax_ratab.randomness import reseed
from jax_ratab.training.batches import BATCH_SIZE, Examples, taken
from jax_ratab.training.history import Record
from jax_ratab.training.loop import EarlyStopping, Folder, Trained, train
from jax_ratab.training.optimizer import adamw
from jax_ratab.training.sources import Labelled, Stream, checked, open_source
from jax_ratab.training.validation import HeldOut


@jax.tree_util.register_static
@dataclass(frozen=True)
class SupervisedLoss:
    """Cross-entropy or squared error, as an objective for the training loop."""

    classifies: bool

    def __call__(
        self, model: Network, examples: Examples, key: PRNGKeyArray, step: Int[Array, ""]
    ) -> Metrics:
        """The loss on one batch."""
        batch, target, weight = examples
        reseed(model, key)
        outputs = model(batch)
        if self.classifies:
            losses = optax.losses.softmax_cross_entropy_with_integer_labels(outputs, target)
        else:
            assert target is not None
            losses = jnp.mean(jnp.where(jnp.isnan(target), 0, outputs - target) ** 2, axis=-1)
        return {"loss": weighted_mean(losses, weight)}


def finetune(
    encoder: nnx.Module,
    rows: Batch | Stream,
    target: npt.ArrayLike | None = None,
    *,
    n_classes: int | None = None,
    weight: npt.ArrayLike | None = None,
    validation: Labelled | None = None,
    folds: npt.ArrayLike | None = None,
    calibrate: bool = False,
    optimizer: optax.GradientTransformation | None = None,
    steps: int = 1000,
    batch_size: int | None = None,
    patience: int = 500,
    seed: int = 0,
    time_limit: float | None = None,
    devices: Sequence[Any] | None = None,
    checkpoint_dir: Folder | None = None,
    checkpoint_every: int = 500,
    on_progress: Callable[[Record], None] | None = None,
) -> Trained[Predictor]:
    """Put a head on a copy of the encoder, and train all of it.

    Args:
        encoder: Any NNX module that maps a `Batch` to `(rows, d)`, or an `Ensemble` of them.
        rows: A `Batch` of all the labelled rows, which is shuffled, or a stream of
            `(batch, target)` or `(batch, target, weight)`, which is not.
        target: Class codes from 0, or numbers on a scale near 1: a vector, or a column a target.
            A NaN among those does not count.
        n_classes: The number of classes; leave it out for regression.
        weight: Each row's weight in the loss.
        validation: Held-out rows, their target and perhaps their weights. With them, training
            stops early, and the weights that did best on them are the ones returned.
        folds: In place of `validation`: for each row, the member of the ensemble that is validated
            on it and not trained on it, or −1. All members stop at the same step.
        calibrate: Whether to fit the sharpness of class probabilities on the held-out rows.
        optimizer: Any optax optimiser; `adamw(1e-3, steps)` by default.
        steps: The most batches to train on.
        batch_size: Rows to a batch: by default 256, or as many as a stream's first batch has.
        patience: Stop when the validation loss has not improved for this many steps. A `T2GFormer`
            freezes its topology the first time, and stops the second.
        seed: Fixes the order of the rows and the dropout.
        time_limit: Seconds after which no more steps are started.
        devices: Those that share each batch; all of them by default.
        checkpoint_dir: Where to save the run as it goes. The same call again resumes it.
        checkpoint_every: The least number of steps between two checkpoints.
        on_progress: Called every 20 steps with the current epoch's record so far.
    """
    check = partial(_checked_target, n_classes=n_classes)
    objective = SupervisedLoss(classifies=n_classes is not None)
    encoders, rngs = as_ensemble(encoder), nnx.Rngs(seed)
    if folds is not None:
        folds = _checked_folds(folds, rows, encoders.size, validation)
    source = open_source(
        rows,
        target,
        check,
        n_members=encoders.size,
        size=batch_size,
        seed=seed,
        weight=weight,
        folds=folds,
    )
    first = source.first
    assert first.target is not None
    width, n_outputs = output_width(encoders, first.batch), n_classes or first.target.shape[1]
    predictor = Predictor(encoders, width, n_outputs, objective.classifies, rngs)
    # Starting from the best constant, the first steps need not be spent on finding it.
    own = (first.weight * (1 if folds is None else folds != m) for m in range(encoders.size))
    biases = [_best_constant(np.asarray(first.target), np.asarray(w), n_classes) for w in own]
    predictor.networks.members.head.bias = nnx.Param(jnp.asarray(np.array(biases, np.float32)))

    held_out = stopping = None
    if validation is not None:
        held_out = HeldOut(checked(check, *validation), None, calibrate)
    elif folds is not None:
        held_out = HeldOut(taken(first, folds >= 0), folds[folds >= 0], calibrate)
    if held_out:

        def validate(networks: Ensemble[Any]) -> float:
            predictor.networks = networks
            return held_out.loss(predictor)

        # Each member trains on at least four times as many rows as it is validated on.
        size = batch_size or (BATCH_SIZE if isinstance(rows, Batch) else first.batch.n_rows)
        every = 4 * held_out.rows.batch.n_rows // (size if folds is None else size * encoders.size)
        stopping = EarlyStopping(validate, every, patience, (held_out.rows, folds, calibrate))

    predictor.networks, history = train(
        predictor.networks,
        objective,
        optimizer or adamw(1e-3, steps),
        source.batches,
        steps=steps,
        key=rngs(),
        stopping=stopping,
        time_limit=time_limit,
        devices=devices,
        checkpoint_dir=checkpoint_dir,
        checkpoint_every=checkpoint_every,
        on_progress=on_progress,
    )
    if held_out and calibrate and n_classes:
        predictor.sharpness.set_value(jnp.asarray(np.float32(held_out.sharpness(predictor))))
    return Trained(predictor, history)


def _best_constant(target: np.ndarray, weight: np.ndarray, n_classes: int | None) -> np.ndarray:
    """The log of each class's share, or each target's mean, as if there were one more row."""
    if n_classes:
        counts = np.bincount(target, weight, n_classes) + 1
        return np.asarray(np.log(counts / counts.sum()))
    return np.asarray(weight @ np.nan_to_num(target) / (weight @ ~np.isnan(target) + 1))


def _checked_folds(
    folds: npt.ArrayLike, rows: Batch | Stream, n_members: int, validation: Labelled | None
) -> np.ndarray:
    folds = np.asarray(folds)
    if validation is not None or not isinstance(rows, Batch):
        raise ValueError("folds go with a Batch of all the rows, and without validation=.")
    is_valid = folds.shape == (rows.n_rows,) and np.isin(folds, range(-1, n_members)).all()
    if not (is_valid and folds.max(initial=-1) >= 0):
        raise ValueError(
            f"folds must give each of the {rows.n_rows} rows a member from 0 to {n_members - 1}, "
            "or −1, and hold some row out."
        )
    return folds


def _checked_target(
    target: npt.ArrayLike | None, batch: Batch, n_classes: int | None
) -> np.ndarray:
    """The target as int32 codes or a float32 matrix. JAX would let a wrong index pass."""
    if target is None:
        raise ValueError("Fine-tuning needs a target, or a stream of (batch, target) pairs.")
    target = np.asarray(target)
    if not 0 < len(target) == batch.n_rows:
        raise ValueError(f"There are {batch.n_rows} rows and {len(target)} targets.")
    if n_classes is None:
        return target.astype(np.float32).reshape(len(target), -1)
    if target.ndim != 1 or not np.isin(target, np.arange(n_classes)).all():
        raise ValueError(f"The target must be a vector of class codes from 0 to {n_classes - 1}.")
    return target.astype(np.int32)
