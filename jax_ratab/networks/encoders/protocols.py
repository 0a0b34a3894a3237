"""What an encoder must have, and what it may add.

The optional methods are looked for on the class, so a layer with the same name is not mistaken for
one.
"""

from collections.abc import Callable
from typing import Protocol, runtime_checkable

from flax import nnx
from jaxtyping import Array, Float

from jax_ratab.networks.batch import Batch, Layout
from jax_ratab.networks.decoder import Decoder


class Encoder(Protocol):
    """An NNX module that gives a vector for each row."""

    def __call__(self, batch: Batch) -> Float[Array, "rows d"]:
        """Encode each row."""


NewEncoder = Callable[..., Encoder]
"""A class or function that is called with a `Layout` and the keyword `rngs`."""


@runtime_checkable
class HasLayout(Protocol):
    """An encoder that knows its columns, so that `pretrain` need not infer them from the rows."""

    layout: Layout


@runtime_checkable
class Adapts(Protocol):
    """An encoder that measures the rows before training."""

    def adapt(self, rows: Batch) -> None:
        """The estimators call this on each new encoder."""


@runtime_checkable
class Mirrors(Protocol):
    """An encoder that works with `decoder="mirror"`."""

    def mirror(self, *, rngs: nnx.Rngs) -> Decoder:
        """A new decoder of the same shape."""


@runtime_checkable
class Activates(Protocol):
    """An encoder with an activation of its own."""

    def activate(self, hidden: Array) -> Array:
        """The activation between an encoding and a linear head."""


@runtime_checkable
class HasFeatures(Protocol):
    """An encoder with a layer that suits a kernel head better than its output does."""

    def features(self, batch: Batch) -> Float[Array, "rows d"]:
        """That layer's output."""


def features_of(encoder: Encoder, batch: Batch) -> Array:
    """What a kernel head measures distances in: the encoder's `features`, or else its output."""
    kind = type(encoder)
    return kind.features(encoder, batch) if issubclass(kind, HasFeatures) else encoder(batch)  # type: ignore[arg-type]


def activated(encoder: Encoder, z: Array) -> Array:
    """Encodings as a linear head takes them: through the encoder's `activate`, or else ReLU."""
    kind = type(encoder)
    return kind.activate(encoder, z) if issubclass(kind, Activates) else nnx.relu(z)  # type: ignore[arg-type]
