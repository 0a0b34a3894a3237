"""Networks from their description, and their weights as named arrays."""

from collections.abc import Callable
from typing import Any, TypeVar

import jax.numpy as jnp
import numpy as np
from flax import nnx

from jax_ratab.archive import Arrays, Document
from jax_ratab.batch import Batch, Layout
from jax_ratab.bins import Measured
from jax_ratab.encoders import ENCODERS
from jax_ratab.ensemble import Ensemble
from jax_ratab.predictor import Predictor

M = TypeVar("M", bound=nnx.Module)

# A table with no numeric column has no edges saved, whatever its number of bins.
_EDGES_ALWAYS_ALLOWED = 1_000_000


def new_encoders(
    network: Document, layout: Layout, rngs: nnx.Rngs, rows: Batch | None = None
) -> Ensemble[Any]:
    """Untrained encoders, as `network` describes them, adapted to the `rows` if they can be."""
    kind = ENCODERS[network["encoder"]]
    encoders = [kind(layout, **network["options"], rngs=rngs) for _ in range(network["members"])]
    if rows is not None and hasattr(kind, "adapt"):
        for encoder in encoders:
            encoder.adapt(rows)
    return Ensemble.stack(encoders)


def encoder_arrays(encoders: Ensemble[Any]) -> Arrays:
    """The weights, on the host, by names such as `encoder.first_layer.kernel`."""
    return _arrays(_variables(encoders.members, "encoder"))


def head_arrays(predictor: Predictor) -> Arrays:
    """What a predictor has beside its encoders."""
    return _arrays(_head_variables(predictor))


def restore_encoders(arrays: Arrays, network: Document, layout: Layout) -> Ensemble[Any]:
    """The inverse of `encoder_arrays`."""
    own = {name: array for name, array in arrays.items() if name.startswith("encoder.")}
    if not _could_hold(own, network, layout):
        raise ValueError("the weights do not fit the network")
    encoders = _shapes_of(lambda: new_encoders(network, layout, nnx.Rngs(0)))
    _fill(_variables(encoders.members, "encoder"), own)
    return encoders


def restore_predictor(arrays: Arrays, encoders: Ensemble[Any], classifies: bool) -> Predictor:
    """The inverse of `head_arrays`."""
    _, width, n_outputs = arrays["head.kernel"].shape
    predictor = Predictor(encoders, width, n_outputs, classifies, nnx.Rngs(0))
    variables = _head_variables(predictor)
    _fill(variables, {name: arrays[name] for name in variables})
    return predictor


def _could_hold(arrays: Arrays, network: Document, layout: Layout) -> bool:
    """A quick check, so that a file which asks for a billion bins does not get to build them."""
    options, n_weights = network["options"], sum(array.size for array in arrays.values())
    n_edges = options.get("n_bins", 0) * max(layout.n_numeric, 1)
    return (
        {len(array) for array in arrays.values()} == {network["members"]}
        and options.get("n_blocks", 0) <= len(arrays)
        and n_edges <= max(n_weights, _EDGES_ALWAYS_ALLOWED)
    )


def _shapes_of(build: Callable[[], M]) -> M:
    """A module with no weights yet: drawing them just to replace them takes seconds."""
    module = nnx.eval_shape(build)
    for _, node in nnx.iter_graph(module):
        if isinstance(node, nnx.RngState):
            blank = node.get_value()
            node.set_value(jnp.zeros(blank.shape, blank.dtype))
    nnx.Module.eval(module)
    return module


def _fill(variables: dict[str, nnx.Variable[Any]], arrays: Arrays) -> None:
    shapes = {name: variable.get_value().shape for name, variable in variables.items()}
    if shapes != {name: array.shape for name, array in arrays.items()}:
        raise ValueError("the weights do not fit the network")
    for name, variable in variables.items():
        if not np.isfinite(arrays[name]).all():
            raise ValueError(f"{name} is not finite")
        variable.set_value(jnp.asarray(arrays[name]))


def _arrays(variables: dict[str, nnx.Variable[Any]]) -> Arrays:
    return {name: np.asarray(variable[...]) for name, variable in variables.items()}


def _head_variables(predictor: Predictor) -> dict[str, nnx.Variable[Any]]:
    return _variables(predictor.networks.members.head, "head") | {"sharpness": predictor.sharpness}


def _variables(module: nnx.Module, prefix: str) -> dict[str, nnx.Variable[Any]]:
    return {
        ".".join(map(str, (prefix, *path))): node
        for path, node in nnx.iter_graph(module)
        if isinstance(node, nnx.Param | Measured)
    }
