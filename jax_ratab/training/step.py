"""The compiled part of training: the state of a run, and a chunk of steps on it."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, Protocol, TypeVar

import jax
import jax.numpy as jnp
import optax
from flax import nnx
from jax.tree_util import Partial
from jaxtyping import Array, Float, Int, PRNGKeyArray, Scalar

from jax_ratab.losses import Metrics
from jax_ratab.training.batches import Examples
from jax_ratab.training.devices import Placement

T = TypeVar("T")

TOPOLOGY_RATE = 0.01
_TOPOLOGY_ADAM = optax.scale_by_adam()


class Objective(Protocol):
    """What is minimised, for one member: a pytree, whose leaves change without compiling."""

    def __call__(
        self, model: Any, examples: Examples, key: PRNGKeyArray, step: Int[Array, ""]
    ) -> Metrics:
        """The `loss` on one batch, and anything else worth recording. `key` fixes any dropout."""


class Weights(NamedTuple):
    """A module's variables: those of a T2G topology, its other parameters, and the rest."""

    topology: Any
    params: Any
    buffers: Any


class TrainState(NamedTuple):
    """All the arrays that a run needs to go on. The first five have a members axis first."""

    weights: Weights
    optimizer: optax.OptState
    topology_optimizer: optax.OptState
    best: Weights
    best_loss: Float[Array, " members"]
    key: PRNGKeyArray
    step: Int[Array, ""]


class Program(NamedTuple):
    """What stays the same throughout a run. Its numbers change without compiling."""

    graph: nnx.GraphDef[Any]
    objective: Objective
    init: Partial
    update: Partial


@jax.jit
def start(program: Program, placement: Placement, weights: Weights, key: Array) -> TrainState:
    """The state before the first step."""
    n_members = len(jax.tree.leaves(weights)[0])
    state = TrainState(
        weights,
        jax.vmap(program.init, axis_size=n_members)(weights.params),
        jax.vmap(_TOPOLOGY_ADAM.init, axis_size=n_members)(weights.topology),
        best=weights,
        best_loss=jnp.full(n_members, jnp.inf, jnp.float32),
        key=key,
        step=jnp.int32(0),
    )
    return _everywhere(state, placement)


@partial(jax.jit, static_argnames="n_rows")
def run_chunk(
    program: Program,
    placement: Placement,
    state: TrainState,
    chunk: Examples,
    count: int,
    topology_rate: float,
    n_rows: int,
) -> tuple[TrainState, Metrics, Array]:
    """The state after the chunk's first `count` steps, their metrics, and whether it is finite."""

    def one(state: TrainState, index: Array | int) -> tuple[TrainState, Metrics]:
        examples = jax.tree.map(lambda array: array[index, :, :n_rows], chunk)
        result: tuple[TrainState, Metrics] = advance(program, state, examples, topology_rate)
        return result

    def body(index: Array, so_far: tuple[TrainState, Metrics]) -> tuple[TrainState, Metrics]:
        state, metrics = one(so_far[0], index)
        return state, {name: so_far[1][name].at[index].set(metrics[name]) for name in metrics}

    blank = {name: jnp.zeros(len(chunk.weight)) for name in jax.eval_shape(one, state, 0)[1]}
    state, metrics = jax.lax.fori_loop(0, count, body, (state, blank))
    size = optax.tree.norm((state.weights.topology, state.weights.params))
    return _everywhere((state, metrics, jnp.isfinite(metrics["loss"].sum() + size)), placement)


@jax.jit
def advance(
    program: Program, state: TrainState, examples: Examples, topology_rate: Scalar
) -> tuple[TrainState, Metrics]:
    """One step of every member, and their mean metrics."""

    def member(
        weights: Weights, optimizer: Any, topology_optimizer: Any, examples: Examples, key: Array
    ) -> Any:
        def loss(topology: Any, params: Any) -> tuple[Scalar, tuple[Metrics, Any]]:
            model = nnx.merge(program.graph, topology, params, weights.buffers, copy=True)
            model.train()
            metrics = program.objective(model, examples, key, state.step)
            return metrics["loss"], (metrics, nnx.state(model, nnx.Not(nnx.Param)))

        gradients, (metrics, buffers) = jax.grad(loss, (0, 1), has_aux=True)(*weights[:2])
        moves, topology_optimizer = _TOPOLOGY_ADAM.update(gradients[0], topology_optimizer)
        updates, optimizer = program.update(gradients[1], optimizer, weights.params)
        topology = optax.tree.add_scale(weights.topology, -topology_rate, moves)
        weights = Weights(topology, optax.apply_updates(weights.params, updates), buffers)
        return (weights, optimizer, topology_optimizer), metrics

    keys = jax.random.split(jax.random.fold_in(state.key, state.step), len(state.best_loss))
    changed, metrics = _over_members(member, *state[:3], examples, keys)
    state = TrainState._make(changed + state[3:])._replace(step=state.step + 1)
    return state, jax.tree.map(jnp.mean, metrics)


@jax.jit
def keep_best(state: TrainState, loss: Array) -> tuple[TrainState, Array]:
    """The state with each member's best weights so far, and whether any member improved."""
    better = loss < state.best_loss
    best = jax.tree.map(partial(jax.vmap(jax.lax.select), better), state.weights, state.best)
    return state._replace(best=best, best_loss=jnp.minimum(loss, state.best_loss)), better.any()


def _over_members(function: Callable[..., Any], *arguments: Any) -> Any:
    if len(jax.tree.leaves(arguments)[0]) > 1:
        return jax.vmap(function)(*arguments)
    # Under `vmap`, XLA transposes each weight's gradient after its product, not within it.
    result = function(*jax.tree.map(lambda array: array[0], arguments))
    return jax.tree.map(lambda array: array[None], result)


def _everywhere(tree: T, placement: Placement) -> T:
    replicated: T = jax.lax.with_sharding_constraint(tree, placement.everywhere)
    return replicated
