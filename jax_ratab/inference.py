"""Running a trained module over any number of rows."""

from typing import Any

import jax
import numpy as np
from flax import nnx

from jax_ratab.batch import Batch

# Rows are padded to one of these lengths, so a new length seldom compiles anything.
_LENGTHS = (16, 1024)


def infer(module: nnx.Module, batch: Batch) -> np.ndarray:
    """The module's output with dropout off. Rows are on the last axis but one."""
    module = nnx.clone(module)
    module.eval()
    graph, state = nnx.split(module)
    length = next((length for length in _LENGTHS if batch.n_rows <= length), _LENGTHS[-1])
    outputs = []
    for start in range(0, max(batch.n_rows, 1), length):
        rows = batch.take(slice(start, start + length))
        padded = Batch(*(np.pad(part, [(0, length - rows.n_rows), (0, 0)]) for part in rows))
        outputs.append(np.asarray(_call(graph, state, padded))[..., : rows.n_rows, :])
    return np.concatenate(outputs, axis=-2)


@jax.jit
def _call(graph: nnx.GraphDef[Any], state: nnx.State[Any, Any], batch: Batch) -> Any:
    return nnx.merge(graph, state)(batch)


def output_width(module: nnx.Module, batch: Batch) -> int:
    """The length of the module's output for a row, found without running it."""
    return int(_call.eval_shape(*nnx.split(module), batch.take(slice(1))).shape[-1])
