"""The base class of views, and the sum of two views."""

from dataclasses import dataclass
from typing import Any

from flax import nnx
from jaxtyping import Array, Float, Int, PRNGKeyArray

from jax_ratab.networks.batch import Batch, Layout
from jax_ratab.networks.randomness import split

Encodings = Float[Array, "rows d"]
StepNumber = Int[Array, ""] | int


class View:
    """A second encoding of each row, made by changing the rows, the encoder or the encodings.

    A subclass overrides one or more of the three `change_` methods, and `init` and `update` if it
    carries arrays from step to step. Make it a frozen dataclass, so that equal views share their
    compiled code. `first + second` makes the changes of both.

    >>> @dataclass(frozen=True)
    ... class Noise(View):
    ...     scale: float = 0.1
    ...
    ...     def change_rows(self, batch, carried, key):
    ...         noise = self.scale * jax.random.normal(key, batch.numeric.shape)
    ...         return batch._replace(numeric=batch.numeric + noise)
    >>> Noise() + Noise(scale=1)
    Combined(first=Noise(scale=0.1), second=Noise(scale=1))
    """

    def init(self, encoder: nnx.Module, layout: Layout) -> Any:
        """The arrays to carry, as a pytree."""
        return ()

    def update(
        self, encoder: nnx.Module, batch: Batch, carried: Any, key: PRNGKeyArray, step: StepNumber
    ) -> Any:
        """The carried arrays for this step. No gradient passes through them."""
        return carried

    def change_rows(self, batch: Batch, carried: Any, key: PRNGKeyArray) -> Batch:
        """The rows to encode."""
        return batch

    def change_encoder(self, encoder: nnx.Module, carried: Any, key: PRNGKeyArray) -> nnx.Module:
        """The encoder to use. The one given is a copy, which may be edited."""
        return encoder

    def change_encodings(self, z: Encodings, carried: Any, key: PRNGKeyArray) -> Encodings:
        """The encodings to give."""
        return z

    def __call__(
        self, encoder: nnx.Module, batch: Batch, carried: Any, key: PRNGKeyArray
    ) -> Encodings:
        """The second encoding of each row. Gradients reach the encoder, which is not changed."""
        keys = split(key, 3)
        changed: Any = self.change_encoder(nnx.clone(encoder), carried, keys[0])
        z = changed(self.change_rows(batch, carried, keys[1]))
        return self.change_encodings(z, carried, keys[2])

    def __add__(self, other: "View") -> "Combined":
        return Combined(self, other) if isinstance(other, View) else NotImplemented


@dataclass(frozen=True)
class Combined(View):
    """The changes of two views, in that order at each stage."""

    first: View
    second: View

    def init(self, encoder: nnx.Module, layout: Layout) -> Any:
        """What each view carries."""
        return self.first.init(encoder, layout), self.second.init(encoder, layout)

    def update(
        self, encoder: nnx.Module, batch: Batch, carried: Any, key: PRNGKeyArray, step: StepNumber
    ) -> Any:
        """What each view carries into this step."""
        return tuple(
            view.update(encoder, batch, *own, step) for view, *own in self._each(carried, key)
        )

    def change_rows(self, batch: Batch, carried: Any, key: PRNGKeyArray) -> Batch:
        """The rows, after both."""
        for view, *own in self._each(carried, key):
            batch = view.change_rows(batch, *own)
        return batch

    def change_encoder(self, encoder: nnx.Module, carried: Any, key: PRNGKeyArray) -> nnx.Module:
        """The encoder, after both."""
        for view, *own in self._each(carried, key):
            encoder = view.change_encoder(encoder, *own)
        return encoder

    def change_encodings(self, z: Encodings, carried: Any, key: PRNGKeyArray) -> Encodings:
        """The encodings, after both."""
        for view, *own in self._each(carried, key):
            z = view.change_encodings(z, *own)
        return z

    def _each(self, carried: Any, key: PRNGKeyArray) -> list[Any]:
        return list(zip((self.first, self.second), carried, split(key), strict=True))
