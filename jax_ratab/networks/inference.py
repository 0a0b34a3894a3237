"""Running a trained module over any number of rows."""

from typing import Any

import jax
import numpy as np
from flax import nnx

from jax_ratab.networks.batch import AnyArray, Batch
from jax_ratab.networks.compilation import jit_for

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
        self._module, self._method = nnx.clone(module), method
        self._module.eval()
        parts = nnx.split(self._module)
        self._arrays, self._structure = jax.tree.flatten(parts)
        self._call = jit_for(_call, parts, static_argnums=(0, 1))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._module, self._method)

    def __call__(self, batch: Batch) -> np.ndarray:
        """The output for any number of rows."""
        length = next((length for length in _LENGTHS if batch.n_rows <= length), _LENGTHS[-1])
        outputs = []
        for start in range(0, max(batch.n_rows, 1), length):
            padded = Batch(*(_window(part, start, length) for part in batch))
            output = self._call(self._method, self._structure, self._arrays, padded)
            outputs.append(np.asarray(output)[..., : batch.n_rows - start, :])
        return np.concatenate(outputs, axis=-2)


def _window(cells: AnyArray, start: int, length: int) -> np.ndarray:
    rows = np.asarray(cells)[..., start : start + length, :]
    padded = np.zeros((*rows.shape[:-2], length, rows.shape[-1]), rows.dtype)
    padded[..., : rows.shape[-2], :] = rows
    return padded


def _call(method: str, structure: Any, arrays: list[Any], batch: Batch) -> Any:
    return getattr(nnx.merge(*jax.tree.unflatten(structure, arrays)), method)(batch)


def output_width(module: nnx.Module, batch: Batch) -> int:
    """The length of the module's output for a row, found without running it."""
    arrays, structure = jax.tree.flatten(parts := nnx.split(module))
    call = jit_for(_call, parts, static_argnums=(0, 1))
    return int(call.eval_shape("__call__", structure, arrays, batch.take(slice(1))).shape[-1])
