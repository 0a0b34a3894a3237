"""The shuffling view."""

from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
from jaxtyping import PRNGKeyArray

from jax_ratab.networks.batch import Batch
from jax_ratab.pretraining.views.cell_view import CellView, by_part, other_rows


@dataclass(frozen=True)
class Shuffling(CellView):
    """Each chosen cell comes from the same column of another row of the batch."""

    def replacements(self, batch: Batch, carried: Any, key: PRNGKeyArray) -> Batch:
        """A donor for each cell."""
        donors = by_part(other_rows(key, *batch.missing.shape), batch)
        return Batch(
            *(jnp.take_along_axis(p, own, axis=0) for p, own in zip(batch, donors, strict=True))
        )
