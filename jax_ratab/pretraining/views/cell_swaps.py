"""The views that replace cells with those of other rows, and their base class."""

from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, Int, PRNGKeyArray

from jax_ratab.networks.batch import Batch
from jax_ratab.networks.randomness import split, uniform
from jax_ratab.pretraining.views.view import View


@dataclass(frozen=True)
class CellView(View):
    """Replaces each cell, with probability `corruption`, by that of the `replacements`."""

    corruption: float = 0.3

    def __post_init__(self) -> None:
        if not 0 <= self.corruption <= 1:
            raise ValueError(f"corruption must lie in [0, 1]; got {self.corruption!r}.")

    def replacements(self, batch: Batch, carried: Any, key: PRNGKeyArray) -> Batch:
        """What each cell would become: a row for each of the batch's, or one for all."""
        raise NotImplementedError

    def change_rows(self, batch: Batch, carried: Any, key: PRNGKeyArray) -> Batch:
        """The rows with the chosen cells replaced, each with its missing flag."""
        choice_key, key = split(key)
        chosen = uniform(choice_key, batch.missing.shape) < self.corruption
        masks = by_part(chosen, batch)
        return Batch(*map(jnp.where, masks, self.replacements(batch, carried, key), batch))


@dataclass(frozen=True)
class Shuffling(CellView):
    """Each chosen cell comes from the same column of another row of the batch."""

    def replacements(self, batch: Batch, carried: Any, key: PRNGKeyArray) -> Batch:
        """Each cell's replacement, from a random other row."""
        donors = by_part(other_rows(key, *batch.missing.shape), batch)
        return Batch(
            *(jnp.take_along_axis(p, own, axis=0) for p, own in zip(batch, donors, strict=True))
        )


@dataclass(frozen=True)
class CutMix(CellView):
    """All of a row's chosen cells come from one other row of the batch."""

    def replacements(self, batch: Batch, carried: Any, key: PRNGKeyArray) -> Batch:
        """A random other row for each row."""
        return Batch(*map(jnp.asarray, batch)).take(other_rows(key, batch.n_rows, 1)[:, 0])


def by_part(cells: Array, batch: Batch) -> tuple[Array, Array, Array]:
    """A value for each cell, in the shapes of the batch's numbers, codes and missing flags."""
    n_numeric = batch.numeric.shape[1]
    return cells[:, :n_numeric], cells[:, n_numeric:], cells


def other_rows(key: PRNGKeyArray, n_rows: int, n_draws: int) -> Int[Array, "rows draws"]:
    """Random positions for each row, never its own unless it is alone."""
    offsets = 1 + (uniform(key, (n_rows, n_draws)) * (n_rows - 1)).astype(jnp.int32)
    return (jnp.arange(n_rows)[:, None] + offsets) % n_rows
