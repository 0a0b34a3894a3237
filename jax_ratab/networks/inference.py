"""Running a trained module over any number of rows."""

from functools import partial
from typing import Any

import jax
import numpy as np
from flax import nnx

from jax_ratab.networks.batch import AnyArray, Batch

# Rows are padded to one of these lengths, so a new length seldom compiles anything.
_LENGTHS = (16, 1024)


def infer(module: nnx.Module, batch: Batch) -> np.ndarray:
    """The module's output with dropout off. Rows are on the last axis but one."""
    return FrozenModule(module)(batch)


class FrozenModule:
    """`infer` for a module that no longer changes, or for another `method` of it.

    It splits the module once, which would otherwise be most of the time that one row takes.
    """

    def __init__(self, module: nnx.Module, method: str = "__call__") -> None:
        module, self._method = nnx.clone(module), method
        module.eval()
        self._graph, state = nnx.split(module)
        self._arrays, self._structure = jax.tree.flatten(state)

    def __call__(self, batch: Batch) -> np.ndarray:
        """The output for any number of rows."""
        length = next((length for length in _LENGTHS if batch.n_rows <= length), _LENGTHS[-1])
        outputs = []
        for start in range(0, max(batch.n_rows, 1), length):
            padded = Batch(*(_window(part, start, length) for part in batch))
            output = _call(self._method, self._structure, self._graph, self._arrays, padded)
            outputs.append(np.asarray(output)[..., : batch.n_rows - start, :])
        return np.concatenate(outputs, axis=-2)


def _window(cells: AnyArray, start: int, length: int) -> np.ndarray:
    rows = np.asarray(cells)[..., start : start + length, :]
    padded = np.zeros((*rows.shape[:-2], length, rows.shape[-1]), rows.dtype)
    padded[..., : rows.shape[-2], :] = rows
    return padded


@partial(jax.jit, static_argnums=(0, 1))
def _call(method: str, structure: Any, graph: Any, arrays: list[Any], batch: Batch) -> Any:
    return getattr(nnx.merge(graph, jax.tree.unflatten(structure, arrays)), method)(batch)


def output_width(module: nnx.Module, batch: Batch) -> int:
    """The length of the module's output for a row, found without running it."""
    graph, state = nnx.split(module)
    arrays, structure = jax.tree.flatten(state)
    return int(_call.eval_shape("__call__", structure, graph, arrays, batch).shape[-1])
