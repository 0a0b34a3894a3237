"""Compiled functions that are freed once they have not been used for a while.

`jax.jit` keeps the code for every shape that a function has seen. A process that fits many tables
would grow by 100 MB with each, and crash at the kernel's limit on memory maps.
"""

from collections.abc import Callable, Hashable
from functools import lru_cache, partial
from typing import Any

import jax
import numpy as np

# A fit uses about fifteen, so this is enough for a few networks.
_FUNCTIONS_KEPT = 64


def jit_for(function: Callable[..., Any], like: Any, **options: Any) -> Any:
    """`jax.jit(function)`, shared by the callers whose `like` has the same structure and shapes."""
    leaves, structure = jax.tree.flatten(like)
    return _jit(function, (structure, *map(np.shape, leaves)), **options)


@lru_cache(_FUNCTIONS_KEPT)
def _jit(function: Callable[..., Any], signature: Hashable, **options: Any) -> Any:
    # JAX holds compiled code for as long as the function lives, so each entry gets its own.
    return jax.jit(partial(function), **options)
