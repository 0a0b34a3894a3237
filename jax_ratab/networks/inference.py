"""Running a trained module over any number of rows."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
import numpy as np
from flax import nnx

from jax_ratab.networks.batch import AnyArray, Batch
from jax_ratab.networks.compiling import COMPILER_OPTIONS

# Rows are padded to one of these lengths, so a new length seldom compiles anything. More rows at
# once would overflow a CPU's cache, and take twice as long.
_LENGTHS = (16, 256)
_CALLS_AHEAD = 4


def infer(module: nnx.Module, batch: Batch) -> np.ndarray:
    """The module's output with dropout off. Rows are on the last axis but one."""
    return FrozenModule(module)(batch)


class FrozenModule:
    """`infer` for a module that no longer changes, or for another `method` of it.

    It splits the module once, which would otherwise be most of the time that one row takes.
    """

    def __init__(
        self, module: nnx.Module, method: str = "__call__", lengths: Sequence[int] = _LENGTHS
    ) -> None:
        module, self._method, self._lengths = nnx.clone(module), method, lengths
        module.eval()
        self._graph, state = nnx.split(module)
        self._arrays, self._structure = jax.tree.flatten(state)

    def __call__(self, batch: Batch) -> np.ndarray:
        """The output for any number of rows."""
        length = next((own for own in self._lengths if batch.n_rows <= own), self._lengths[-1])
        outputs = []
        for start in range(0, max(batch.n_rows, 1), length):
            padded = Batch(*(_window(part, start, length) for part in batch))
            outputs.append(_call(self._method, self._structure, self._graph, self._arrays, padded))
            # The next rows are prepared while the device works, and few outputs stay on it.
            if len(outputs) > _CALLS_AHEAD:
                outputs[-_CALLS_AHEAD - 1] = np.asarray(outputs[-_CALLS_AHEAD - 1])
        return np.concatenate(outputs, axis=-2)[..., : batch.n_rows, :]


def _window(cells: AnyArray, start: int, length: int) -> np.ndarray:
    rows = np.asarray(cells)[..., start : start + length, :]
    padded = np.zeros((*rows.shape[:-2], length, rows.shape[-1]), rows.dtype)
    padded[..., : rows.shape[-2], :] = rows
    return padded


@partial(jax.jit, static_argnums=(0, 1), compiler_options=COMPILER_OPTIONS)
def _call(method: str, structure: Any, graph: Any, arrays: list[Any], batch: Batch) -> Any:
    return getattr(nnx.merge(graph, jax.tree.unflatten(structure, arrays)), method)(batch)


def output_width(module: nnx.Module, batch: Batch) -> int:
    """The length of the module's output for a row, found without running it."""
    graph, state = nnx.split(module)
    arrays, structure = jax.tree.flatten(state)
    return int(_call.eval_shape("__call__", structure, graph, arrays, batch).shape[-1])
