"""Training a T2G-Former's topology apart from its other parameters."""

from typing import Any

import optax
from flax import nnx

from jax_ratab.networks.encoders.t2g_former import Topology
from jax_ratab.training.optimizer import Optimizer, as_pytree, deferred

_RATE = 0.01


def optimizers_for(model: nnx.Module, optimizer: Optimizer) -> list[Optimizer]:
    """The optimisers to use in turn: a topology trains until validation stalls, then freezes."""
    if not nnx.state(model, Topology):
        return [optimizer]
    return [deferred(_with_topology, as_pytree(optimizer), rate) for rate in (_RATE, 0.0)]


def _with_topology(optimizer: Optimizer, rate: float) -> Optimizer:
    adam = optax.adam(rate)

    def init(params: Any) -> Any:
        topology, others = nnx.split_state(params, Topology, ...)
        return adam.init(topology), optimizer.init(others)

    def update(gradients: Any, state: Any, params: Any) -> Any:
        topology, others = nnx.split_state(gradients, Topology, ...)
        params = nnx.filter_state(params, nnx.Not(Topology))
        moves, adam_state = adam.update(topology, state[0])
        updates, other_state = optimizer.update(others, state[1], params)
        return nnx.merge_state(moves, updates), (adam_state, other_state)

    return Optimizer(init, update)
