"""RaTab's view: the same row through a slightly weaker copy of the encoder."""

from dataclasses import dataclass
from typing import Any

import jax
from flax import nnx
from flax.typing import PathParts
from jaxtyping import Array, Float, Int, PRNGKeyArray

from jax_ratab import low_rank
from jax_ratab.batch import Batch
from jax_ratab.low_rank import Subspace
from jax_ratab.randomness import reseed


@jax.tree_util.register_static
@dataclass(frozen=True)
class RaTabView:
    """Encode with one layer's weight truncated and with dropout on (Eo et al. 2025).

    The truncation is made on a copy, so the encoder's own weight is never overwritten, and
    gradients reach it from both views.

    Attributes:
        layer: Where the `nnx.Linear` to truncate sits in the encoder, as `path_to` gives it.
        keep: The share of the weight's rank that is kept.
        svd: `"exact"` takes an SVD at every step. `"tracked"` takes one at the start, and then
            follows the weight with a subspace iteration every `track_every` steps.
        dropout: The rate given to the encoder's `nnx.Dropout` layers in this view.
    """

    layer: PathParts = ("last_layer",)
    keep: float = 0.7
    svd: low_rank.Method = "tracked"
    dropout: float = 0.1
    track_every: int = 10

    def __post_init__(self) -> None:
        low_rank.check(self.keep, self.svd)

    def init(self, encoder: nnx.Module) -> Subspace:
        """The leading singular vectors of the layer's weight."""
        return low_rank.top_subspace(self._kernel(encoder)[...], self.keep)

    def update(self, encoder: nnx.Module, carried: Subspace, step: Int[Array, ""]) -> Subspace:
        """The singular vectors for this step."""
        if self.svd == "exact":
            return self.init(encoder)
        weight = self._kernel(encoder)[...]
        subspace: Subspace = jax.lax.cond(
            step % self.track_every == 0, lambda: low_rank.track(weight, carried), lambda: carried
        )
        return subspace

    def __call__(
        self, encoder: nnx.Module, batch: Batch, carried: Subspace, key: PRNGKeyArray
    ) -> Float[Array, "rows d"]:
        """The second encoding of each row."""
        weaker: Any = nnx.clone(encoder)
        kernel = self._kernel(weaker)
        kernel.set_value(low_rank.project(kernel[...], carried))
        weaker.set_attributes(
            nnx.Dropout, rate=self.dropout, deterministic=False, raise_if_not_found=False
        )
        reseed(weaker, key)
        z: Array = weaker(batch)
        return z

    def _kernel(self, encoder: nnx.Module) -> nnx.Param[Array]:
        layer = dict(nnx.iter_modules(encoder)).get(self.layer)
        if not isinstance(layer, nnx.Linear):
            raise ValueError(
                f"The encoder has no nnx.Linear at {self.layer}. Name the layer to truncate."
            )
        return layer.kernel


def path_to(layer: nnx.Linear, encoder: nnx.Module) -> PathParts:
    """Where a layer sits in an encoder, so that it can be found again in a copy."""
    for path, module in nnx.iter_modules(encoder):
        if module is layer:
            return path
    raise ValueError("The layer to truncate is not part of the encoder.")
