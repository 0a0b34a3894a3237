"""A `Predictor` as named arrays, and back."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from flax import nnx

from jax_ratab.archive import Arrays, Document
from jax_ratab.batch import Layout
from jax_ratab.encoders import ENCODERS
from jax_ratab.ensemble import Ensemble
from jax_ratab.predictor import Predictor


def new_encoders(network: Document, layout: Layout, rngs: nnx.Rngs) -> Ensemble[Any]:
    """Untrained encoders, as `network` describes them."""
    encoder_type = ENCODERS[network["encoder"]]
    return Ensemble.stack(
        [encoder_type(layout, **network["options"], rngs=rngs) for _ in range(network["members"])]
    )


def to_arrays(predictor: Predictor) -> Arrays:
    """The parameters, on the host, by names such as `encoder.first_layer.kernel`."""
    return {name: np.asarray(param[...]) for name, param in _parameters(predictor).items()}


def from_arrays(arrays: Arrays, network: Document, layout: Layout, classifies: bool) -> Predictor:
    """The predictor that `to_arrays` was given."""
    _, width, n_outputs = arrays["head.kernel"].shape

    def untrained() -> Predictor:
        rngs = nnx.Rngs(0)
        return Predictor(new_encoders(network, layout, rngs), width, n_outputs, classifies, rngs)

    # Only the shapes are built: drawing weights just to replace them takes seconds.
    predictor = nnx.eval_shape(untrained)
    parameters = _parameters(predictor)
    if {n: p.get_value().shape for n, p in parameters.items()} != {
        n: a.shape for n, a in arrays.items()
    }:
        raise ValueError("the weights do not fit the network")
    for name, param in parameters.items():
        param.set_value(jnp.asarray(arrays[name]))
    for _, node in nnx.iter_graph(predictor):
        if isinstance(node, nnx.RngState):
            blank = node.get_value()
            node.set_value(jnp.zeros(blank.shape, blank.dtype))
    nnx.Module.eval(predictor)
    return predictor


def _parameters(predictor: Predictor) -> dict[str, nnx.Param[Any]]:
    return {
        ".".join(map(str, path)): node
        for path, node in nnx.iter_graph(predictor.networks.members)
        if isinstance(node, nnx.Param)
    }
