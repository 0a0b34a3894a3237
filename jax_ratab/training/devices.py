"""Data parallelism: the weights are replicated on every device, and batches are sharded."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec

T = TypeVar("T")


@jax.tree_util.register_static
@dataclass(frozen=True)
class Placement:
    """A 1-D mesh of devices, which may belong to several processes that all hold the same data."""

    mesh: Mesh

    @classmethod
    def on(cls, devices: Sequence[Any] | None) -> Self:
        """These devices, or else those of every process."""
        return cls(Mesh(np.array(jax.devices() if devices is None else devices), ["rows"]))

    @property
    def everywhere(self) -> NamedSharding:
        """A whole copy on each device."""
        return NamedSharding(self.mesh, PartitionSpec())

    def replicate(self, tree: T) -> T:
        """The arrays, whole on each device."""
        self.require_same(tree, "starting weights and seed")
        return self._put(tree, self.everywhere)

    def shard(self, chunk: T) -> T:
        """Shard a chunk's third axis, its rows. They are padded, and the step drops the padding."""
        self.require_same(chunk, "rows")

        def pad(array: np.ndarray) -> np.ndarray:
            n_rows, extra = array.shape[2], -array.shape[2] % self.mesh.size
            return array.take(range(n_rows + extra), axis=2, mode="wrap") if extra else array

        by_rows = NamedSharding(self.mesh, PartitionSpec(None, None, "rows"))
        padded: T = jax.tree.map(pad, chunk)
        return self._put(padded, by_rows)

    def agree(self, value: np.ndarray) -> np.ndarray:
        """The first process's value, so that rounding cannot make them decide differently."""
        if not self.mesh.is_multi_process:
            return value
        return np.asarray(multihost_utils.broadcast_one_to_all(value))

    def require_same(self, tree: Any, what: str) -> None:
        """Raise a `ValueError` in every process unless they all hold these arrays."""
        if self.mesh.is_multi_process:
            sums = multihost_utils.process_allgather(np.uint32(checksum(tree)))
            if len(np.unique(sums)) > 1:
                raise ValueError(f"Every process must be given the same {what}; they differ.")

    def _put(self, tree: T, sharding: NamedSharding) -> T:
        def put(array: Any) -> Any:
            return jax.make_array_from_process_local_data(sharding, array, array.shape)

        is_local = not self.mesh.is_multi_process
        placed: T = jax.device_put(tree, sharding) if is_local else jax.tree.map(put, tree)
        return placed


def unsharded(tree: T) -> T:
    """Replicated arrays as ordinary ones, which are tied to no device."""
    arrays: T = jax.device_put(jax.device_get(tree))
    return arrays


def checksum(tree: Any, start: int = 0) -> int:
    """A CRC of the arrays' bytes, continuing the one in `start`."""
    for leaf in jax.tree.leaves(tree):
        is_key = isinstance(leaf, jax.Array) and jnp.issubdtype(leaf.dtype, jax.dtypes.prng_key)
        array = np.asarray(jax.random.key_data(leaf) if is_key else leaf)
        start = zlib.crc32(array.tobytes(), start)
    return start
