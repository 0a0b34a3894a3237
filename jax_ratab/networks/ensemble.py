"""Several networks of one shape, held along an array axis."""

from collections.abc import Sequence
from typing import Any, Generic, TypeVar

import jax
import jax.numpy as jnp
from flax import nnx

from jax_ratab.networks.batch import Batch

M = TypeVar("M", bound=nnx.Module)


class Ensemble(nnx.Module, Generic[M]):
    """A module whose every array has a leading axis of members.

    `pretrain` and `finetune` take one wherever they take an encoder, and train its members side by
    side, each on its own order of the rows.

    >>> from jax_ratab import MLP
    >>> batch = Batch.from_arrays([[0.5, -1.0]])
    >>> encoders = [MLP(batch.layout(), width=8, rngs=nnx.Rngs(seed)) for seed in range(3)]
    >>> Ensemble.stack(encoders)(batch).shape
    (3, 1, 8)
    """

    def __init__(self, members: M) -> None:
        self.members = members

    @classmethod
    def stack(cls, modules: Sequence[M]) -> "Ensemble[M]":
        """An ensemble of copies of these modules."""
        stacked = _stack([nnx.state(module) for module in modules])
        return cls(nnx.merge(nnx.graphdef(modules[0]), stacked))

    @property
    def size(self) -> int:
        """The number of members."""
        return len(jax.tree.leaves(nnx.state(self.members))[0])

    def member(self, index: int) -> M:
        """A copy of one member, as a plain module."""
        if not -self.size <= index < self.size:
            raise IndexError(f"There is no member {index} among {self.size}.")
        graph, state = nnx.split(self.members)
        return nnx.merge(graph, _pick(state, index))

    def repeated(self, size: int) -> "Ensemble[M]":
        """An ensemble of this many members, made by copying these in turn."""
        return self.stack([self.member(index % self.size) for index in range(size)])

    def __call__(self, batch: Batch) -> jax.Array:
        """Every member's output, along a leading axis. A batch with one gives each its own rows."""
        graph, state = nnx.split(self.members)

        def call(state: Any, rows: Batch) -> tuple[jax.Array, Any]:
            member: Any = nnx.merge(graph, state, copy=True)
            given = set(map(id, jax.tree.leaves(state)))
            outputs = member(rows)
            changed = nnx.state(member, lambda _, node: id(*jax.tree.leaves(node)) not in given)
            return outputs, changed

        # `nnx.vmap` writes every variable back, which fails for a module that `jax.jit` closes
        # over. Only those that a call changes, such as dropout's counter, need it.
        outputs, changed = jax.vmap(call, (0, 0 if batch.missing.ndim == 3 else None))(state, batch)
        nnx.update(self.members, changed)
        return outputs


# Under `jit` these compile once for a network. Eagerly, they would compile for each of its shapes.
@jax.jit
def _stack(states: list[Any]) -> Any:
    return jax.tree.map(lambda *arrays: jnp.stack(arrays), *states)


@jax.jit
def _pick(state: Any, index: int) -> Any:
    return jax.tree.map(lambda array: array[index], state)
