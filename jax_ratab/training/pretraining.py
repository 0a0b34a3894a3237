"""Pre-training an encoder on unlabelled rows."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import jax
import optax
from flax import nnx
from jaxtyping import Array, Int, PRNGKeyArray

from jax_ratab.batch import Batch, Layout
from jax_ratab.decoder import MLPDecoder
from jax_ratab.ensemble import Ensemble, as_ensemble
from jax_ratab.inference import output_width
from jax_ratab.losses import Reduction, contrastive_loss, reconstruction_loss
from jax_ratab.training.chunks import Examples, shuffled_chunks
from jax_ratab.training.loop import Metrics, Record, Trained, train
from jax_ratab.training.optimizer import adamw
from jax_ratab.views import View
from jax_ratab.views.ratab import RaTabView, path_to

E = TypeVar("E", bound=nnx.Module)


class Pretrainer(nnx.Module):
    """An encoder with the decoder and the projector that only pre-training needs."""

    def __init__(self, encoder: Any, decoder: MLPDecoder, projector: nnx.Linear) -> None:
        self.encoder = encoder
        self.decoder = decoder
        self.projector = projector


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class PretrainingLoss:
    """λ·reconstruction + (1 − λ)·contrast, as an objective for the training loop."""

    view: View
    reconstruction_weight: float
    temperature: float
    over_features: Reduction = field(metadata={"static": True})

    def init(self, model: Pretrainer) -> Any:
        """What the view carries between steps."""
        return self.view.init(model.encoder)

    def update(self, model: Pretrainer, carried: Any, step: Int[Array, ""]) -> Any:
        """What the view carries into this step."""
        return self.view.update(model.encoder, carried, step)

    def __call__(
        self, model: Pretrainer, examples: Examples, carried: Any, key: PRNGKeyArray
    ) -> Metrics:
        """The loss and its two parts. The first view is the plain encoder, with dropout off."""
        batch, _, weight = examples
        model.encoder.set_attributes(deterministic=True, raise_if_not_found=False)
        z = model.encoder(batch)
        z_aug = self.view(model.encoder, batch, carried, key)
        reconstruction = reconstruction_loss(
            model.decoder(z), batch, weight, over_features=self.over_features
        )
        contrast = contrastive_loss(
            model.projector(z), model.projector(z_aug), weight, temperature=self.temperature
        )
        share = self.reconstruction_weight
        loss = share * reconstruction + (1 - share) * contrast
        return {"loss": loss, "reconstruction": reconstruction, "contrast": contrast}


def pretrain(
    encoder: E,
    batch: Batch,
    *,
    layer: nnx.Linear | None = None,
    view: View | None = None,
    optimizer: optax.GradientTransformation | None = None,
    steps: int = 1000,
    batch_size: int = 256,
    reconstruction_weight: float = 0.5,
    temperature: float = 0.2,
    over_features: Reduction = "sum",
    seed: int = 0,
    on_record: Callable[[Record], None] | None = None,
) -> Trained[E]:
    """A copy of the encoder, trained to reconstruct rows and to match their two views.

    Args:
        encoder: Any NNX module that maps a `Batch` to `(rows, d)`, or an `Ensemble` of them.
        batch: All the rows to learn from.
        layer: The encoder's `nnx.Linear` to truncate, if it is not `encoder.last_layer`.
        view: How the second view is made; `RaTabView()` by default.
        optimizer: Any optax optimiser; `adamw(1e-3, steps)` by default.
        steps: How many batches to train on.
        batch_size: Rows to a batch, and so the number of negatives.
        reconstruction_weight: λ, the share of the loss that is reconstruction.
        temperature: τ of the contrastive loss.
        over_features: Whether a row's reconstruction error is the sum or the mean of its cells'.
        seed: Fixes the decoder, the projector, the order of the rows and the dropout.
        on_record: Called with each line of the history as it is made.
    """
    if not (0 <= reconstruction_weight <= 1 and temperature > 0):
        raise ValueError(
            "reconstruction_weight must lie in [0, 1] and temperature be above 0; "
            f"got {reconstruction_weight!r} and {temperature!r}."
        )
    view = view or RaTabView()
    if layer is not None:
        if not isinstance(view, RaTabView):
            raise ValueError(f"Only RaTabView truncates a layer; the view is {view!r}.")
        owner = encoder.members if isinstance(encoder, Ensemble) else encoder
        view = replace(view, layer=path_to(layer, owner))

    encoders = as_ensemble(encoder)
    # An encoder's own layout may have room for codes that these rows happen to lack.
    layout = getattr(encoders.members, "layout", None)
    layout = layout if isinstance(layout, Layout) else batch.layout()
    width, rngs, members = output_width(encoders, batch), nnx.Rngs(seed), range(encoders.size)
    decoders = Ensemble.stack([MLPDecoder(width, layout, rngs=rngs) for _ in members])
    projectors = Ensemble.stack([nnx.Linear(width, width, rngs=rngs) for _ in members])

    model, history = train(
        Ensemble(Pretrainer(encoders.members, decoders.members, projectors.members)),
        PretrainingLoss(view, float(reconstruction_weight), float(temperature), over_features),
        optimizer or adamw(1e-3, steps),
        shuffled_chunks(batch, None, n_members=encoders.size, batch_size=batch_size, seed=seed),
        steps=steps,
        key=rngs(),
        on_record=on_record,
    )
    trained: Any = Ensemble(model.members.encoder)
    return Trained(trained if isinstance(encoder, Ensemble) else trained.member(0), history)
