"""Pre-training an encoder on unlabelled rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar, Unpack

import jax
import optax
from flax import nnx
from jaxtyping import Array, Int, PRNGKeyArray

from jax_ratab.networks.batch import Batch, Layout, Metrics
from jax_ratab.networks.encoders.protocols import HasLayout
from jax_ratab.networks.ensemble import Ensemble
from jax_ratab.pretraining.losses import Reduction
from jax_ratab.pretraining.pretrainer import DecoderChoice, Pretrainer
from jax_ratab.pretraining.views.ratab import RaTabView, layer_name
from jax_ratab.pretraining.views.view import View
from jax_ratab.training.batches import Examples
from jax_ratab.training.loop import RunOptions, Trained, train
from jax_ratab.training.optimizer import adamw
from jax_ratab.training.sources import Stream, open_source
from jax_ratab.training.topology import optimizers_for

E = TypeVar("E", bound=nnx.Module)
Layer = nnx.Linear | str


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class PretrainingLoss:
    """`Pretrainer.loss`, as an objective for the training loop."""

    reconstruction_weight: float
    temperature: float
    over_features: Reduction = field(metadata={"static": True})

    def __call__(
        self, model: Pretrainer[Any], examples: Examples, key: PRNGKeyArray, step: Int[Array, ""]
    ) -> Metrics:
        """The loss on one batch, with its parts."""
        return model.loss(examples.batch, key, step, weight=examples.weight, **vars(self))[1]


def pretrain(
    encoder: E,
    rows: Batch | Stream,
    *,
    layer: Layer | Sequence[Layer] | None = None,
    view: View | None = None,
    decoder: DecoderChoice = "mlp",
    noise: float = 0.0,
    layout: Layout | None = None,
    optimizer: optax.GradientTransformation | None = None,
    steps: int = 1000,
    batch_size: int | None = None,
    reconstruction_weight: float = 0.5,
    temperature: float = 0.2,
    over_features: Reduction = "sum",
    seed: int = 0,
    **options: Unpack[RunOptions],
) -> Trained[E]:
    """A copy of the encoder, trained to reconstruct rows and to match their two views.

    Args:
        encoder: Any NNX module that maps a `Batch` to `(rows, d)`, or an `Ensemble` of them.
        rows: A `Batch` of all the rows, which is shuffled, or a stream of batches, which is not.
        layer: The encoder's `nnx.Linear` to truncate, its name, or several; `"last_layer"` by
            default.
        view: How the second view is made; `RaTabView()` by default.
        decoder: `"mlp"`, `"mirror"`, or a class that is called as `MLPDecoder` is.
        noise: The share of the second view's cells to swap between rows. Above 0, the clean row is
            reconstructed from that view.
        layout: The columns; by default `encoder.layout`, or else what the rows show.
        optimizer: Any optax optimiser; `adamw(1e-3, steps)` by default.
        steps: How many batches to train on, unless a stream that cannot be repeated ends first.
        batch_size: Rows to a batch, and so the number of negatives: by default 256, or as many as
            a stream's first batch has.
        reconstruction_weight: λ, the share of the loss that is reconstruction.
        temperature: τ of the contrastive loss.
        over_features: Whether a row's reconstruction error is the sum or the mean of its cells'.
        seed: Fixes the decoder, the projector, the order of the rows and the second view.
        options: `time_limit`, `devices`, `checkpoint_dir` and the others of `RunOptions`.
    """
    if not (0 <= reconstruction_weight <= 1 and temperature > 0):
        raise ValueError(
            "reconstruction_weight must lie in [0, 1] and temperature be above 0; "
            f"got {reconstruction_weight!r} and {temperature!r}."
        )
    is_ensemble = isinstance(encoder, Ensemble)
    given: Any = encoder
    template = given.members if is_ensemble else given
    members = [given.member(i) for i in range(given.size)] if is_ensemble else [given]
    view = _with_layers(view or RaTabView(), template, layer)
    first, batches = open_source(rows, len(members), batch_size, seed)
    layout = layout or _layout(template, first.batch, is_whole=isinstance(rows, Batch))
    rngs = nnx.Rngs(seed)
    pretrainers = [
        Pretrainer(m, layout, view=view, decoder=decoder, noise=noise, rngs=rngs) for m in members
    ]
    for pretrainer in pretrainers:
        if pretrainer.denoiser is not None:
            pretrainer.denoiser.bins.adapt(first.batch)
    model, history = train(
        Ensemble.stack(pretrainers),
        PretrainingLoss(float(reconstruction_weight), float(temperature), over_features),
        optimizers_for(template, optimizer or adamw(1e-3, steps)),
        batches,
        steps=steps,
        key=rngs(),
        **options,
    )
    trained: Any = Ensemble(model.members.encoder)
    return Trained(trained if is_ensemble else trained.member(0), history)


def _with_layers(view: View, encoder: nnx.Module, layer: Layer | Sequence[Layer] | None) -> View:
    if layer is None:
        return view
    if not isinstance(view, RaTabView):
        raise ValueError(f"layer= goes with a RaTabView alone; give it its layers in {view!r}.")
    layers = [layer] if isinstance(layer, Layer) else layer
    return replace(view, layers=[layer_name(encoder, own) for own in layers])


def _layout(encoder: nnx.Module, first: Batch, *, is_whole: bool) -> Layout:
    # An encoder's own layout may have room for codes that these rows happen to lack.
    if isinstance(encoder, HasLayout) and isinstance(encoder.layout, Layout):
        return encoder.layout
    if not is_whole and first.categorical.shape[1]:
        raise ValueError("A stream's first batch may lack some categories; pass layout=.")
    return first.layout()
