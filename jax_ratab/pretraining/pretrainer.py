"""An encoder with the modules that pre-training adds to it, and the loss of one batch."""

import copy
from collections.abc import Callable
from functools import partial
from typing import Any, Generic, Literal, TypeVar

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import PRNGKeyArray, Scalar

from jax_ratab.networks.batch import Batch, Layout, Metrics, Weights
from jax_ratab.networks.decoder import Decoder, MLPDecoder
from jax_ratab.networks.dropout import reseed
from jax_ratab.networks.encoders.protocols import Mirrors, activated
from jax_ratab.networks.inference import output_width
from jax_ratab.networks.initializers import linear
from jax_ratab.networks.randomness import split
from jax_ratab.pretraining.denoising import Denoiser
from jax_ratab.pretraining.losses import Reduction, contrast_metrics, reconstruction_loss
from jax_ratab.pretraining.views.ratab import RaTabView
from jax_ratab.pretraining.views.view import StepNumber, View

E = TypeVar("E", bound=nnx.Module)
DecoderChoice = Literal["mlp", "mirror"] | Callable[..., Decoder]


class Carried(nnx.Variable[Any]):
    """An array that the view carries from step to step. It is not trained."""


class Pretrainer(nnx.Module, Generic[E]):
    """An encoder, a decoder, a projector and a view, for a training step of one's own.

    Args:
        encoder: Any NNX module that maps a `Batch` to `(rows, d)`. It is trained in place.
        layout: The columns of the batches.
        view: How the second view is made; `RaTabView()` by default.
        decoder: `"mlp"`; `"mirror"`, which is `encoder.mirror(rngs=)`; or a class that is called
            as `MLPDecoder` is.
        noise: The share of the second view's cells that are swapped between rows. Above 0, the
            clean row is reconstructed from that view; see `Denoiser`.

    >>> from jax_ratab import MLP
    >>> batch, rngs = Batch.from_arrays([[0.5, -1.0], [1.0, 0.0]]), nnx.Rngs(0)
    >>> model = Pretrainer(MLP(batch.layout(), width=8, rngs=rngs), batch.layout(), rngs=rngs)
    >>> gradients, metrics = nnx.grad(Pretrainer.loss, has_aux=True)(model, batch, rngs())
    >>> sorted(metrics)
    ['alignment', 'contrast', 'loss', 'reconstruction', 'uniformity']
    """

    def __init__(
        self,
        encoder: E,
        layout: Layout,
        *,
        view: View | None = None,
        decoder: DecoderChoice = "mlp",
        noise: float = 0.0,
        rngs: nnx.Rngs,
    ) -> None:
        width = output_width(encoder, layout.blank())
        self.encoder = encoder
        self.decoder = _new_decoder(decoder, encoder, width, layout, rngs)
        self.projector = linear(width, width, rngs)
        self.denoiser = Denoiser(noise, width, layout, rngs=rngs) if noise else None
        # A view that compares by identity may have been edited since it was last compiled in.
        self.view = nnx.static(copy.copy(view or RaTabView()))
        arrays, structure = jax.tree.flatten(self.view.init(encoder, layout))
        self.carried = nnx.List(map(Carried, arrays))
        self.carried_structure = nnx.static(structure)

    def loss(
        self,
        batch: Batch,
        key: PRNGKeyArray,
        step: StepNumber = 0,
        weight: Weights | None = None,
        reconstruction_weight: float | Scalar = 0.5,
        temperature: float | Scalar = 0.2,
        over_features: Reduction = "sum",
    ) -> tuple[Scalar, Metrics]:
        """λ·reconstruction + (1 − λ)·contrast, and the metrics of a history.

        It updates what the view carries, as `nnx.BatchNorm` does its statistics, so call it under
        `nnx.jit` and `nnx.grad`, or hand the module's state on yourself.

        Args:
            batch: The rows, which are each other's negatives.
            key: Fixes the second view.
            step: The number of this step. At 0 a tracked SVD is updated, so the default is right
                but slow.
            weight: Each row's weight in both losses.
            reconstruction_weight: λ.
            temperature: τ of the contrastive loss.
            over_features: Whether a row's reconstruction error is its cells' sum or their mean.
        """
        update_key, view_key, decoder_key = split(key, 3)
        # The copy shares the variables, so that batch statistics still reach the encoder.
        plain: Any = nnx.clone(self.encoder, variables=False)
        plain.set_attributes(deterministic=True, raise_if_not_found=False)
        carried = self._advance_view(batch, weight, update_key, step)
        reseed(self.decoder, decoder_key)
        error = partial(
            reconstruction_loss, batch=batch, weight=weight, over_features=over_features
        )
        z = plain(batch)
        if self.denoiser is None:
            z_aug = self.view(plain, batch, carried, view_key)
            reconstruction = error(self.decoder(z))
        else:
            noise_key, view_key = split(view_key)
            noisy, cells = self.denoiser.corrupt(batch, noise_key)
            z_aug = self.view(plain, noisy, carried, view_key)
            reconstruction = error(self.decoder(z_aug), cell_weight=cells) + self.denoiser.loss(
                activated(plain, z_aug), batch, weight, cells, over_features
            )
        metrics = contrast_metrics(
            self.projector(jnp.concatenate([z, z_aug])), weight, temperature=temperature
        )
        share = reconstruction_weight
        loss = share * reconstruction + (1 - share) * metrics["contrast"]
        return loss, {"loss": loss, "reconstruction": reconstruction, **metrics}

    def _advance_view(
        self, batch: Batch, weight: Weights | None, key: PRNGKeyArray, step: StepNumber
    ) -> Any:
        if weight is not None:
            batch = batch._replace(missing=batch.missing | (weight == 0)[:, None])
        carried = jax.tree.unflatten(self.carried_structure, [array[...] for array in self.carried])
        carried = jax.lax.stop_gradient(self.view.update(self.encoder, batch, carried, key, step))
        for variable, array in zip(self.carried, jax.tree.leaves(carried), strict=True):
            variable.set_value(array)
        return carried


def _new_decoder(
    choice: DecoderChoice, encoder: Any, width: int, layout: Layout, rngs: nnx.Rngs
) -> Any:
    if callable(choice):
        return choice(width, layout, rngs=rngs)
    if choice == "mlp":
        return MLPDecoder(width, layout, rngs=rngs)
    if choice != "mirror":
        raise ValueError(f"decoder must be 'mlp', 'mirror' or a class; got {choice!r}.")
    if not issubclass(type(encoder), Mirrors):
        raise ValueError(f"{type(encoder).__name__} has no `mirror` method to make its decoder.")
    return encoder.mirror(rngs=rngs)
