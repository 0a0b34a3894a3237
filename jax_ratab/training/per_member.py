"""Settings that differ along an ensemble's axis of members, within one compiled step."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias, TypeVar

import jax
import numpy as np
from jaxtyping import Array, Float

from jax_ratab.networks.batch import AnyArray

T = TypeVar("T")
Setting: TypeAlias = float | Sequence[float] | np.ndarray
"""One number for all members, or one for each."""


class PerMember(NamedTuple):
    """A number for each member. The training step replaces it by the member's own."""

    values: Float[AnyArray, " members"]


def traced(setting: Setting) -> float | PerMember:
    """A setting as part of a pytree."""
    values = np.asarray(setting, float)
    return PerMember(values.astype(np.float32)) if values.ndim else float(values)


def for_member(tree: T, index: Array, n_members: int) -> T:
    """The pytree with this member's own settings."""

    def own(node: Any) -> Any:
        if not isinstance(node, PerMember):
            return node
        if node.values.shape != (n_members,):
            raise ValueError(f"A setting has {node.values.size} values for {n_members} members.")
        return node.values[index]

    resolved: T = jax.tree.map(own, tree, is_leaf=lambda node: isinstance(node, PerMember))
    return resolved
