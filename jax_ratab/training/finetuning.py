"""Fine-tuning an encoder and a head on labelled rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import numpy as np
import numpy.typing as npt
import optax
from flax import nnx
from jaxtyping import Array, Float, Int, PRNGKeyArray

from jax_ratab.batch import AnyArray, Batch
from jax_ratab.ensemble import Ensemble, as_ensemble
from jax_ratab.inference import infer, output_width
from jax_ratab.losses import Metrics, weighted_mean
from jax_ratab.predictor import Network, Predictor
from jax_ratab.randomness import reseed
from jax_ratab.training.batches import BATCH_SIZE, Examples
from jax_ratab.training.history import Record
from jax_ratab.training.loop import EarlyStopping, Folder, Trained, train
from jax_ratab.training.optimizer import adamw
from jax_ratab.training.sources import Stream, open_source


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
        return {"loss": weighted_mean(self.per_row(model(batch), target), weight)}

    def per_row(self, outputs: AnyArray, target: AnyArray | None) -> Float[Array, " rows"]:
        """Each row's loss."""
        losses: Array = (
            optax.losses.softmax_cross_entropy_with_integer_labels(outputs, target)
            if self.classifies
            else optax.losses.squared_error(outputs, target).mean(axis=-1)
        )
        return losses


def finetune(
    encoder: nnx.Module,
    rows: Batch | Stream,
    target: npt.ArrayLike | None = None,
    *,
    n_classes: int | None = None,
    validation: tuple[Batch, npt.ArrayLike] | None = None,
    optimizer: optax.GradientTransformation | None = None,
    steps: int = 1000,
    batch_size: int | None = None,
    patience: int = 500,
    seed: int = 0,
    devices: Sequence[Any] | None = None,
    checkpoint_dir: Folder | None = None,
    checkpoint_every: int = 500,
    on_progress: Callable[[Record], None] | None = None,
) -> Trained[Predictor]:
    """Put a head on a copy of the encoder, and train all of it.

    Args:
        encoder: Any NNX module that maps a `Batch` to `(rows, d)`, or an `Ensemble` of them.
        rows: A `Batch` of all the labelled rows, which is shuffled, or a stream of
            `(batch, target)` pairs, which is not.
        target: Class codes from 0, or numbers on a scale near 1: a vector, or a column a target.
        n_classes: The number of classes; leave it out for regression.
        validation: Held-out rows and their target. With them, training stops early, and the
            weights that did best on them are the ones returned.
        optimizer: Any optax optimiser; `adamw(1e-3, steps)` by default.
        steps: The most batches to train on.
        batch_size: Rows to a batch: by default 256, or as many as a stream's first batch has.
        patience: Stop when the validation loss has not improved for this many steps. A `T2GFormer`
            freezes its topology the first time, and stops the second.
        seed: Fixes the order of the rows and the dropout.
        devices: Those that share each batch; all of them by default.
        checkpoint_dir: Where to save the run as it goes. The same call again resumes it.
        checkpoint_every: The least number of steps between two checkpoints.
        on_progress: Called every 20 steps with the current epoch's record so far.
    """
    check = partial(_checked, n_classes=n_classes)
    objective = SupervisedLoss(classifies=n_classes is not None)
    encoders, rngs = as_ensemble(encoder), nnx.Rngs(seed)
    source = open_source(rows, target, check, n_members=encoders.size, size=batch_size, seed=seed)
    first, first_target = source.first
    assert first_target is not None
    width, n_outputs = output_width(encoders, first), n_classes or first_target.shape[1]
    predictor = Predictor(encoders, width, n_outputs, objective.classifies, rngs)

    stopping = None
    if validation is not None:
        held_out, held_out_target = validation[0], check(validation[1], validation[0])

        def validate(networks: Ensemble[Any]) -> float:
            predictor.networks = networks
            return float(objective.per_row(infer(predictor, held_out), held_out_target).mean())

        # Train on at least twice as many rows as each validation reads.
        size = batch_size or (BATCH_SIZE if isinstance(rows, Batch) else first.n_rows)
        every = 2 * held_out.n_rows // size
        stopping = EarlyStopping(validate, every, patience, (held_out, held_out_target))

    predictor.networks, history = train(
        predictor.networks,
        objective,
        optimizer or adamw(1e-3, steps),
        source.batches,
        steps=steps,
        key=rngs(),
        stopping=stopping,
        devices=devices,
        checkpoint_dir=checkpoint_dir,
        checkpoint_every=checkpoint_every,
        on_progress=on_progress,
    )
    return Trained(predictor, history)


def _checked(target: npt.ArrayLike | None, batch: Batch, n_classes: int | None) -> np.ndarray:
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
