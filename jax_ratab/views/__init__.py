"""Views: ways to make a second encoding of a row for contrastive learning."""

from typing import Any, Protocol

from flax import nnx
from jaxtyping import Array, Float, Int, PRNGKeyArray

from jax_ratab.batch import Batch


class View(Protocol):
    """What pre-training asks of a view. It is a pytree, and sees one ensemble member at a time."""

    def init(self, encoder: nnx.Module) -> Any:
        """The arrays that the view carries from step to step."""

    def update(self, encoder: nnx.Module, carried: Any, step: Int[Array, ""]) -> Any:
        """The carried arrays for this step. No gradient passes through here."""

    def __call__(
        self, encoder: nnx.Module, batch: Batch, carried: Any, key: PRNGKeyArray
    ) -> Float[Array, "rows d"]:
        """The second encoding of each row."""
