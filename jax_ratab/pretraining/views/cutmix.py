"""The CutMix view."""

from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
from jaxtyping import PRNGKeyArray

from jax_ratab.networks.batch import Batch
from jax_ratab.pretraining.views.cell_view import CellView, other_rows


@dataclass(frozen=True)
class CutMix(CellView):
    """All of a row's chosen cells come from one other row of the batch."""

    def replacements(self, batch: Batch, carried: Any, key: PRNGKeyArray) -> Batch:
        """A donor for each row."""
        return Batch(*map(jnp.asarray, batch)).take(other_rows(key, batch.n_rows, 1)[:, 0])
