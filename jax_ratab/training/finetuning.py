"""Fine-tuning an encoder and a head on labelled rows."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Unpack

import jax
import jax.numpy as jnp
import numpy as np
import numpy.typing as npt
import optax
from flax import nnx
from jaxtyping import Array, Int, PRNGKeyArray

from jax_ratab.networks.batch import Batch, Metrics, weighted_mean
from jax_ratab.networks.dropout import reseed
from jax_ratab.networks.ensemble import Ensemble
from jax_ratab.networks.inference import output_width
from jax_ratab.tasks import Classification, Network, Predictor, SquaredError, Task
from jax_ratab.training.batches import BATCH_SIZE, Examples, as_seen_by
from jax_ratab.training.loop import EarlyStopping, RunOptions, Trained, train
from jax_ratab.training.optimizer import adamw
from jax_ratab.training.per_member import Setting, traced
from jax_ratab.training.sources import Labelled, Stream, checked_examples, open_source
from jax_ratab.training.topology import optimizers_for
from jax_ratab.training.validation import HeldOut


class SupervisedLoss(NamedTuple):
    """A task's loss, as an objective for the training loop."""

    task: Task
    encoder_options: dict[str, Any]

    def __call__(
        self, model: Network, examples: Examples, key: PRNGKeyArray, step: Int[Array, ""]
    ) -> Metrics:
        """The loss on one batch."""
        reseed(model, key)
        outputs = self.task.from_head(model(examples.batch, **self.encoder_options))
        losses = self.task.loss(outputs, jnp.asarray(examples.target))
        if losses.shape != examples.weight.shape:
            raise ValueError(f"A task's loss must be one number a row; got shape {losses.shape}.")
        return {"loss": weighted_mean(losses, examples.weight)}


def finetune(
    encoder: nnx.Module,
    rows: Batch | Stream,
    target: npt.ArrayLike | None = None,
    *,
    task: Task | None = None,
    n_classes: int | None = None,
    weight: npt.ArrayLike | None = None,
    validation: Labelled | None = None,
    folds: npt.ArrayLike | None = None,
    n_variants: int = 1,
    encoder_options: Mapping[str, Setting] | None = None,
    calibrate: bool = False,
    optimizer: optax.GradientTransformation | None = None,
    steps: int = 1000,
    batch_size: int | None = None,
    patience: int = 500,
    seed: int = 0,
    **options: Unpack[RunOptions],
) -> Trained[Predictor]:
    """Put a head on a copy of the encoder, and train all of it.

    Args:
        encoder: Any NNX module that maps a `Batch` to `(rows, d)`, or an `Ensemble` of them.
            A `Predictor` goes on training with the heads and the task that it has.
        rows: A `Batch` of all the labelled rows, which is shuffled, or a stream of
            `(batch, target)` or `(batch, target, weight)`, which is not. A `Batch` with a leading
            axis of members gives each its own encoding of the rows.
        target: Class codes from 0, or numbers in any unit. Several targets are the columns of a
            matrix, in which NaN is missing. A stream's unit is measured on its first rows.
        task: What is predicted, and by which loss; `SquaredError()` by default.
        n_classes: Short for `task=Classification(n_classes)`.
        weight: Each row's weight in the loss.
        validation: Held-out rows, their target and perhaps their weights. With them, training
            stops early, and the weights that did best on them are the ones returned.
        folds: In place of `validation`: for each row, the member of the ensemble that is validated
            on it and not trained on it, or −1. A variant's members stop at the same step.
        n_variants: The members are in this many equal runs, each of which is validated and
            stopped on its own. `folds` then numbers the members within a run.
        encoder_options: Keywords for the encoder's call in training, such as an `MLP`'s `noise`.
            Each is a number, or a list with one for each member.
        calibrate: Whether the task is calibrated on the held-out rows, if there are any.
        optimizer: Any optax optimiser; `adamw(1e-3, steps)` by default.
        steps: The most batches to train on.
        batch_size: Rows to a batch: by default 256, or as many as a stream's first batch has.
        patience: Stop when the validation loss has not improved for this many steps. A `T2GFormer`
            freezes its topology the first time, and stops the second.
        seed: Fixes the order of the rows and the dropout.
        options: `time_limit`, `devices`, `checkpoint_dir` and the others of `RunOptions`.
    """
    if task is not None and n_classes is not None:
        raise ValueError("Give task or n_classes, not both.")
    if not isinstance(task, Task | None):
        raise ValueError(f"task must be an instance of a Task; got {task!r}.")
    earlier = nnx.clone(encoder) if isinstance(encoder, Predictor) else None
    if earlier:
        task, n_variants, encoders = task or earlier.task, earlier.n_variants, earlier.encoders
    elif isinstance(encoder, Ensemble):
        encoders = nnx.clone(encoder)
    else:
        encoders = Ensemble.stack([encoder])
    task = nnx.clone(task or (SquaredError() if n_classes is None else Classification(n_classes)))
    n_members, hidden = encoders.size, None
    if n_variants < 1 or n_members % n_variants:
        raise ValueError(f"n_variants must divide the {n_members} members; got {n_variants!r}.")
    n_folds = n_members // n_variants
    if folds is not None:
        folds = _checked_folds(folds, rows, n_folds, validation)
        hidden = folds == np.arange(n_members)[:, None] % n_folds
    first, batches = open_source(rows, n_members, batch_size, seed, task, target, weight, hidden)
    predictor = earlier or _new_predictor(encoders, task, first, hidden, n_variants)
    predictor.task = task

    held_out = stopping = None
    if validation is not None:
        held_out = HeldOut(checked_examples(task, *validation))
    elif folds is not None:
        held_out = HeldOut.by_folds(first, folds)
    if held_out:

        def validate(networks: Ensemble[Any]) -> np.ndarray:
            predictor.networks = networks
            return held_out.losses(predictor, calibrate=calibrate).repeat(n_folds)

        # Between validations, each member trains on at least four times the rows that it validates.
        size = batch_size or (BATCH_SIZE if isinstance(rows, Batch) else first.batch.n_rows)
        every = 4 * len(held_out.examples.weight) // (size if folds is None else size * n_folds)
        stopping = EarlyStopping(validate, every, patience, (held_out, calibrate, n_variants))

    predictor.networks, history = train(
        predictor.networks,
        SupervisedLoss(task, {name: traced(x) for name, x in (encoder_options or {}).items()}),
        optimizers_for(encoders, optimizer or adamw(1e-3, steps)),
        batches,
        steps=steps,
        key=jax.random.key(seed),
        stopping=stopping,
        **options,
    )
    if held_out and calibrate:
        task.calibrate(*held_out.predicted(predictor))
    return Trained(predictor, history)


def _new_predictor(
    encoders: Ensemble[Any], task: Task, rows: Examples, hidden: np.ndarray | None, n_variants: int
) -> Predictor:
    """Each member starts from the task's best constant for the rows that it may train on."""
    target, weight = np.asarray(rows.target), np.asarray(rows.weight / (rows.weight.mean() or 1))
    task.adapt(target, weight)
    biases = np.empty((encoders.size, task.n_outputs(target)))
    n_different = 1 if hidden is None else encoders.size // n_variants
    for fold in range(n_different):
        own = weight if hidden is None else weight * ~hidden[fold]
        biases[fold::n_different] = task.initial_outputs(target, own)
    width = output_width(encoders, as_seen_by(0, rows, np.arange(1)).batch)
    return Predictor(encoders, width, biases, task, n_variants)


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
