"""The mixup view."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import PRNGKeyArray

from jax_ratab.networks.randomness import split
from jax_ratab.pretraining.views.cell_swaps import other_rows
from jax_ratab.pretraining.views.view import Encodings, View


@dataclass(frozen=True)
class Mixup(View):
    """Each encoding is mixed with another row's, by a weight from Beta(`alpha`, `alpha`).

    The larger share is the row's own, or the mixture would be a view of the other row.
    """

    alpha: float = 1.0

    def __post_init__(self) -> None:
        if not self.alpha > 0:
            raise ValueError(f"alpha must be above 0; got {self.alpha!r}.")

    def change_encodings(self, z: Encodings, carried: Any, key: PRNGKeyArray) -> Encodings:
        """The mixtures."""
        share_key, key = split(key)
        share = jax.random.beta(share_key, self.alpha, self.alpha, (len(z), 1))
        return z + jnp.minimum(share, 1 - share) * (z[other_rows(key, len(z), 1)[:, 0]] - z)
