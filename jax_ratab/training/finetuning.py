"""Fine-tuning an encoder and a head on labelled rows."""

from collections.abc import Callable
from dataclasses import dataclass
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
from jax_ratab.losses import weighted_mean
from jax_ratab.predictor import Network, Predictor
from jax_ratab.training.chunks import Examples, shuffled_chunks
from jax_ratab.training.loop import EarlyStopping, Metrics, Record, Trained, train
from jax_ratab.training.optimizer import adamw


@jax.tree_util.register_static
@dataclass(frozen=True)
class SupervisedLoss:
    """Cross-entropy or squared error, as an objective for the training loop."""

    classifies: bool

    def init(self, model: Network) -> None:
        """Nothing is carried between steps."""

    def update(self, model: Network, carried: None, step: Int[Array, ""]) -> None:
        """Nothing is carried between steps."""

    def __call__(
        self, model: Network, examples: Examples, carried: None, key: PRNGKeyArray
    ) -> Metrics:
        """The loss on one batch."""
        batch, target, weight = examples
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
    batch: Batch,
    target: npt.ArrayLike,
    *,
    n_classes: int | None = None,
    validation: tuple[Batch, npt.ArrayLike] | None = None,
    optimizer: optax.GradientTransformation | None = None,
    steps: int = 1000,
    batch_size: int = 256,
    patience: int = 500,
    seed: int = 0,
    on_record: Callable[[Record], None] | None = None,
) -> Trained[Predictor]:
    """Put a head on a copy of the encoder, and train all of it.

    Args:
        encoder: Any NNX module that maps a `Batch` to `(rows, d)`, or an `Ensemble` of them.
        batch: The labelled rows.
        target: Class codes from 0, or numbers on a scale near 1: a vector, or a column a target.
        n_classes: The number of classes; leave it out for regression.
        validation: Held-out rows and their target. With them, training stops early, and the
            weights that did best on them are the ones returned.
        optimizer: Any optax optimiser; `adamw(1e-3, steps)` by default.
        steps: The most batches to train on.
        batch_size: Rows to a batch.
        patience: Stop when the validation loss has not improved for this many steps.
        seed: Fixes the order of the rows and the dropout.
        on_record: Called with each line of the history as it is made.
    """
    target = _checked(target, batch, n_classes)
    objective = SupervisedLoss(classifies=n_classes is not None)
    encoders, rngs = as_ensemble(encoder), nnx.Rngs(seed)
    width, n_outputs = output_width(encoders, batch), n_classes or target.shape[1]
    predictor = Predictor(encoders, width, n_outputs, objective.classifies, rngs)

    stopping = None
    if validation is not None:
        held_out, held_out_target = validation[0], _checked(validation[1], validation[0], n_classes)

        def validate(networks: Ensemble[Any]) -> float:
            predictor.networks = networks
            return float(objective.per_row(infer(predictor, held_out), held_out_target).mean())

        # Train on at least twice as many rows as each validation reads.
        stopping = EarlyStopping(validate, 2 * held_out.n_rows // batch_size, patience)

    predictor.networks, history = train(
        predictor.networks,
        objective,
        optimizer or adamw(1e-3, steps),
        shuffled_chunks(batch, target, n_members=encoders.size, batch_size=batch_size, seed=seed),
        steps=steps,
        key=rngs(),
        stopping=stopping,
        on_record=on_record,
    )
    return Trained(predictor, history)


def _checked(target: npt.ArrayLike, batch: Batch, n_classes: int | None) -> np.ndarray:
    """The target as int32 codes or a float32 matrix. JAX would let a wrong index pass."""
    target = np.asarray(target)
    if not 0 < len(target) == batch.n_rows:
        raise ValueError(f"There are {batch.n_rows} rows and {len(target)} targets.")
    if n_classes is None:
        return target.astype(np.float32).reshape(len(target), -1)
    if target.ndim != 1 or not np.isin(target, np.arange(n_classes)).all():
        raise ValueError(f"The target must be a vector of class codes from 0 to {n_classes - 1}.")
    return target.astype(np.int32)
