"""Giving a module's dropout its randomness from outside."""

import jax
from flax import nnx
from jaxtyping import PRNGKeyArray


def reseed(module: nnx.Module, key: PRNGKeyArray) -> None:
    """Derive each of the module's random streams from `key`.

    `nnx.reseed` needs the streams' names, and gives streams of one name the same key.
    """
    streams = [node for _, node in nnx.iter_graph(module) if isinstance(node, nnx.RngKey)]
    for index, stream in enumerate(streams):
        stream.set_value(jax.random.fold_in(key, index))
