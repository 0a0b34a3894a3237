"""Choosing a blend's shares on held-out rows."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jax_ratab.blending.blend import completed
from jax_ratab.networks.batch import sample_positions
from jax_ratab.tasks import Task
from jax_ratab.tasks.task import padding

_ROUNDS, _STEP = 25, 0.13
# A squared distance of 1 from the prior shares must gain this many standard errors of the loss.
_CAUTION = 2.0
_MOST_CELLS, _LEAST_ROWS = 200_000, 2000


def prior_shares(n_variants: int, n_heads: int) -> np.ndarray:
    """Equal shares for the variants, which together count as two heads."""
    parts = [2 / n_variants] * n_variants + [1] * n_heads
    return np.array([part / (2 + n_heads) for part in parts])


def best_shares(
    task: Task,
    members: Float[np.ndarray, "variants members rows outputs"],
    heads: Sequence[Float[np.ndarray, "rows scores"]],
    target: np.ndarray,
    weight: np.ndarray,
    prior: np.ndarray,
) -> np.ndarray:
    """Greedy selection (Caruana et al. 2004), held near the prior shares where rows are few."""
    shares = prior
    if len(prior) == 1:
        return prior
    some = sample_positions(len(target), max(_MOST_CELLS // members.shape[-1], _LEAST_ROWS))
    rows, weight = some[padding(len(some))], weight[some] / (weight[some].sum() or 1)
    arrays = jax.device_put((members[:, :, rows], [head[rows] for head in heads], target[rows]))

    def towards_each(start: np.ndarray, step: float) -> tuple[np.ndarray, np.ndarray]:
        """The shares and their rows' losses: as they are, and after a step towards each part."""
        candidates = np.vstack([start, (1 - step) * start + step * np.eye(len(start))])
        losses = _losses(task, candidates.astype(np.float32), *arrays)
        return candidates, np.asarray(losses, float)[:, : len(some)]

    losses = towards_each(prior, 0.5)[1]
    slopes = 2 * (losses[1:] - losses[0])
    deviations = slopes - (slopes @ weight)[:, None]
    standard_error = np.linalg.norm(deviations * weight, axis=1).mean()
    for _ in range(_ROUNDS):
        candidates, losses = towards_each(shares, _STEP)
        penalties = _CAUTION * standard_error * np.sum((candidates - prior) ** 2, axis=1)
        if not (best := np.argmin(losses @ weight + penalties)):
            break
        shares = candidates[best]
    return shares


@jax.jit
def _losses(
    task: Task, candidates: Array, members: Array, heads: list[Array], target: Array
) -> Float[Array, "candidates rows"]:
    equal = jnp.full(members.shape[1], 1 / members.shape[1])
    variants = jax.vmap(task.mix, (0, None))(members, equal)
    parts = jnp.stack([*variants, *(completed(head, variants[0]) for head in heads)])
    return jax.vmap(lambda own: task.validation_loss(task.mix(parts, own), target))(candidates)
