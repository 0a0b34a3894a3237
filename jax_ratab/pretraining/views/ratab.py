"""RaTab's view: the same row through a slightly weaker copy of the encoder."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, PRNGKeyArray

from jax_ratab.networks.batch import Batch, Layout
from jax_ratab.networks.dropout import reseed
from jax_ratab.pretraining import low_rank
from jax_ratab.pretraining.low_rank import Subspace
from jax_ratab.pretraining.views.view import StepNumber, View

Subspaces = list[Subspace]


@dataclass(frozen=True)
class RaTabView(View):
    """Encode with a layer's weight truncated and with dropout on (Eo et al. 2025).

    The encoder's own weight is never overwritten, and gradients reach it from both views.

    Attributes:
        layers: The name of each `nnx.Linear` to truncate, such as `"blocks.0.expand"`. With none,
            the view is dropout alone.
        keep: The share of a weight's rank that is kept.
        svd: `"exact"` and `"randomized"` take an SVD at every step. `"tracked"` takes one at the
            start, and then follows the weight with a subspace iteration every `track_every` steps.
            The weight changes fastest early on, so updates are four times as frequent in the first
            5 of those intervals, and twice as frequent in the next 10.
        dropout: The rate given to the encoder's `nnx.Dropout` layers in this view.
    """

    layers: str | Sequence[str] = "last_layer"
    keep: float = 0.7
    svd: low_rank.Method = "tracked"
    dropout: float = 0.1
    track_every: int = 20

    def __post_init__(self) -> None:
        low_rank.check(self.keep, self.svd)
        if not (0 <= self.dropout < 1 and self.track_every >= 1):
            raise ValueError(
                "dropout must lie in [0, 1) and track_every be at least 1; "
                f"got {self.dropout!r} and {self.track_every!r}."
            )
        names = (self.layers,) if isinstance(self.layers, str) else tuple(self.layers)
        object.__setattr__(self, "layers", names)

    def init(self, encoder: nnx.Module, layout: Layout) -> Subspaces:
        """The singular vectors of each layer's weight."""
        if self.svd == "randomized":
            return [low_rank.sketch(*w, jax.random.key(0)) for w in self._weights(encoder)]
        return [low_rank.top_subspace(*weight) for weight in self._weights(encoder)]

    def update(
        self, encoder: nnx.Module, batch: Batch, carried: Any, key: PRNGKeyArray, step: StepNumber
    ) -> Subspaces:
        """The singular vectors for this step."""
        weights = self._weights(encoder)
        if self.svd == "exact":
            return [low_rank.top_subspace(*weight) for weight in weights]
        if self.svd == "randomized":
            return [low_rank.sketch(*weight, key) for weight in weights]
        subspaces: Subspaces = jax.lax.cond(
            self.tracks_at(step),
            lambda: [low_rank.track(*w, last) for w, last in zip(weights, carried, strict=True)],
            lambda: carried,
        )
        return subspaces

    def tracks_at(self, step: StepNumber) -> Array:
        """Whether a tracked subspace is updated at this step."""
        spans = step // self.track_every
        speed_up = jnp.where(spans < 5, 4, jnp.where(spans < 15, 2, 1))
        return step % jnp.maximum(self.track_every // speed_up, 1) == 0

    def change_encoder(
        self, encoder: nnx.Module, carried: Subspaces, key: PRNGKeyArray
    ) -> nnx.Module:
        """The weaker encoder."""
        for (layer, rank), subspace in zip(self._layers(encoder), carried, strict=True):
            _truncate(layer, rank, subspace)
        encoder.set_attributes(
            nnx.Dropout, rate=self.dropout, deterministic=False, raise_if_not_found=False
        )
        reseed(encoder, key)
        return encoder

    def _weights(self, encoder: nnx.Module) -> list[tuple[Array, int]]:
        return [(layer.kernel[...], rank) for layer, rank in self._layers(encoder)]

    def _layers(self, encoder: nnx.Module) -> list[tuple[nnx.Linear, int]]:
        layers = [find_layer(encoder, name) for name in self.layers]
        return [(layer, low_rank.kept_rank(layer.kernel[...], self.keep)) for layer in layers]


def _truncate(layer: nnx.Linear, rank: int, subspace: Subspace) -> None:
    """Make the layer compute x·(W·V·Vᵀ), or (x·W)·V·Vᵀ if x has fewer rows than W."""
    weight, dot = layer.kernel[...], layer.dot_general

    def cheaper_dot(inputs: Array, truncated: Array, *arguments: Any, **options: Any) -> Array:
        if math.prod(inputs.shape[:-1]) >= len(weight):
            return dot(inputs, truncated, *arguments, **options)
        # XLA drops the truncated weight, which is then unused.
        outputs = dot(inputs, weight.astype(truncated.dtype), *arguments, **options)
        return low_rank.project(outputs, rank, subspace)

    layer.kernel.set_value(low_rank.project(weight, rank, subspace))
    if type(layer) is nnx.Linear:
        layer.dot_general = cheaper_dot


def find_layer(encoder: nnx.Module, name: str) -> nnx.Linear:
    """The `nnx.Linear` at an attribute of the encoder, or at a dotted path."""
    layers = _linear_layers(encoder)
    layer = layers.get(name, getattr(encoder, name, None))
    if not isinstance(layer, nnx.Linear):
        raise ValueError(
            f"The encoder has no nnx.Linear called {name!r}. Name the layer to truncate; "
            f"it has: {', '.join(layers)}."
        )
    return layer


def layer_name(encoder: nnx.Module, layer: nnx.Linear | str) -> str:
    """The name by which a layer can be found again in a copy of the encoder."""
    if isinstance(layer, str):
        return layer
    for name, own in _linear_layers(encoder).items():
        if own is layer:
            return name
    raise ValueError("The layer to truncate is not an nnx.Linear of the encoder.")


def _linear_layers(encoder: nnx.Module) -> dict[str, nnx.Linear]:
    return {
        ".".join(map(str, path)): module
        for path, module in nnx.iter_modules(encoder)
        if isinstance(module, nnx.Linear)
    }
