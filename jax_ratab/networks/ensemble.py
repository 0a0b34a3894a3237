"""Several networks of one shape, held along an array axis."""

import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Generic, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from jax_ratab.networks.batch import Batch
from jax_ratab.networks.encoders.protocols import features_of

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
        stacked = jax.tree.map(_stack, *(nnx.state(module) for module in modules))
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
        return nnx.merge(graph, jax.tree.map(partial(_pick, index), state))

    def __call__(self, batch: Batch) -> jax.Array:
        """Every member's output, along a leading axis. A batch with one gives each its own rows."""
        return self.apply(operator.call, batch)

    def features(self, batch: Batch) -> jax.Array:
        """The `features_of` an ensemble of encoders, side by side: (rows, members · width)."""
        return jnp.hstack(list(self.apply(features_of, batch)))

    def apply(self, function: Callable[[Any, Batch], jax.Array], batch: Batch) -> jax.Array:
        """A function of each member and its rows, along a leading axis."""
        graph, state = nnx.split(self.members)

        def call(state: Any, rows: Batch) -> tuple[jax.Array, Any]:
            member: Any = nnx.merge(graph, state, copy=True)
            given = set(map(id, jax.tree.leaves(state)))
            outputs = function(member, rows)
            changed = nnx.state(member, lambda _, node: id(*jax.tree.leaves(node)) not in given)
            return outputs, changed

        # `nnx.vmap` writes every variable back, which fails for a module that `jax.jit` closes
        # over. Only those that a call changes, such as dropout's counter, need it.
        outputs, changed = jax.vmap(call, (0, 0 if batch.missing.ndim == 3 else None))(state, batch)
        nnx.update(self.members, changed)
        return outputs


def _stack(*arrays: jax.Array) -> jax.Array:
    return _by_numpy(lambda xp, *own: xp.stack(own), *arrays)


def _pick(index: int, array: jax.Array) -> jax.Array:
    return _by_numpy(lambda xp, own: own[index], array)


def _by_numpy(function: Callable[..., Any], *arrays: jax.Array) -> jax.Array:
    """Copy arrays with NumPy where it can, since JAX would compile the copy for each shape."""
    result: jax.Array
    if any(isinstance(array, jax.core.Tracer) for array in arrays):
        result = function(jnp, *arrays)
    elif jnp.issubdtype(jax.typeof(arrays[0]).dtype, jax.dtypes.prng_key):
        words = _by_numpy(function, *map(jax.random.key_data, arrays))
        result = jax.random.wrap_key_data(words, impl=jax.random.key_impl(arrays[0]))
    else:
        result = jax.device_put(np.array(function(np, *map(np.asarray, arrays))))
    return result
