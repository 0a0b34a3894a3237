"""The estimators' predictor."""

from collections.abc import Mapping, Sequence
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from jax_ratab.blending.head import KernelHead
from jax_ratab.networks.batch import Batch
from jax_ratab.networks.initializers import on_device
from jax_ratab.networks.variables import Measured
from jax_ratab.tasks import Classification, Predictor, Task
from jax_ratab.tasks.task import Outputs, on_host


class Blend(Predictor):
    """A predictor's networks and any kernel heads, mixed in unequal shares.

    Args:
        predictor: The networks and their task, which it takes over.
        heads: The kernel heads, by name.
        shares: One for each variant of the networks, and then for each head in order of name.
    """

    def __init__(
        self, predictor: Predictor, heads: Mapping[str, KernelHead], shares: np.ndarray
    ) -> None:
        self.networks, self.task = predictor.networks, predictor.task
        self.n_variants = predictor.n_variants
        self.heads, self.shares = nnx.Dict(heads), Measured(on_device(shares))

    def __call__(self, batch: Batch) -> Outputs:
        """The pooled outputs: values for a regression, and log probabilities for classes."""
        classifies = isinstance(self.task, Classification)
        heads = [
            self.heads[name](self.encoders, batch, classifies=classifies)
            for name in sorted(self.heads)
        ]
        return _mixed(self.task, self.shares[...], self.n_variants, self.by_member(batch), heads)

    def pooled(
        self, outputs: Float[np.ndarray, "members rows outputs"], heads: Sequence[np.ndarray] = ()
    ) -> np.ndarray:
        """Mix, on the host, equally many members of each variant, and any heads' outputs."""
        shares = np.asarray(self.shares.get_value())[: self.n_variants + len(heads)]
        mix = partial(_mixed_by_row, shares / shares.sum(), self.n_variants)
        return on_host(mix, self.task, outputs.swapaxes(0, 1), *heads)


def completed(head: Array, networks: Outputs) -> Outputs:
    """A head's outputs, and the networks' for those that it lacks, such as quantiles."""
    return jnp.concatenate([head, networks[:, head.shape[1] :]], axis=1)


def _mixed(
    task: Task, shares: Array, n_variants: int, members: Array, heads: Sequence[Array]
) -> Outputs:
    own = shares[:n_variants].repeat(len(members) // n_variants)
    outputs = task.mix(members, own / own.sum())
    if heads:
        parts = jnp.stack([outputs, *(completed(head, outputs) for head in heads)])
        outputs = task.mix(parts, jnp.append(shares[:n_variants].sum(), shares[n_variants:]))
    return task.pool(outputs[None])


@partial(jax.jit, static_argnames="n_variants")
def _mixed_by_row(
    shares: Array, n_variants: int, task: Task, members: Array, *heads: Array
) -> Outputs:
    return _mixed(task, shares, n_variants, members.swapaxes(0, 1), heads)
