"""The compiled part of training: the state of a run, and a chunk of steps on it."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, Protocol, TypeVar

import jax
import jax.numpy as jnp
import optax
from flax import nnx
from jaxtyping import Array, Float, Int, PRNGKeyArray, Scalar

from jax_ratab.networks.batch import Metrics
from jax_ratab.networks.compiling import COMPILER_OPTIONS
from jax_ratab.networks.randomness import split
from jax_ratab.training.batches import Examples
from jax_ratab.training.devices import Placement
from jax_ratab.training.per_member import for_member

T = TypeVar("T")

_MOST_PROGRAMS_COMPILED = 16
_compiled: set[object] = set()


class Objective(Protocol):
    """What is minimised, for one member: a pytree, whose leaves change without compiling."""

    def __call__(
        self, model: Any, examples: Examples, key: PRNGKeyArray, step: Int[Array, ""]
    ) -> Metrics:
        """The `loss` on one batch, and anything else worth recording. `key` fixes any dropout."""


class Variables(NamedTuple):
    """A module's parameters, and its other variables, such as batch statistics."""

    params: Any
    buffers: Any


class TrainState(NamedTuple):
    """All the arrays that a run needs to go on. All but `key` and `step` have a members axis."""

    variables: Variables
    optimizer: optax.OptState
    best: Variables
    best_loss: Float[Array, " members"]
    key: PRNGKeyArray
    step: Int[Array, ""]


class Program(NamedTuple):
    """The parts of a step. Numbers among them are traced, so changing one compiles nothing."""

    graph: nnx.GraphDef[Any]
    objective: Objective
    optimizer: optax.GradientTransformation


def make_room_for(*arguments: Any) -> None:
    """Clear JAX's caches if a step for these arguments would be one program too many.

    JAX never frees compiled code, and a fit on new columns adds 100 MB and 1,400 memory maps of it.
    The kernel's limit on maps would crash a process after some 45 fits. Clearing only our own
    functions is not enough, since a third of the memory belongs to those of `jax.numpy`.
    """
    leaves, structure = jax.tree.flatten(arguments)
    signature = (structure, *map(jnp.shape, leaves))
    if signature not in _compiled and len(_compiled) >= _MOST_PROGRAMS_COMPILED:
        jax.clear_caches()
        _compiled.clear()
    _compiled.add(signature)


@jax.jit
def start(program: Program, placement: Placement, variables: Variables, key: Array) -> TrainState:
    """The state before the first step."""
    n_members = len(jax.tree.leaves(variables)[0])
    optimizer = jax.vmap(
        lambda index, params: for_member(program.optimizer, index, n_members).init(params)
    )(jnp.arange(n_members), variables.params)
    best_loss = jnp.full(n_members, jnp.inf, jnp.float32)
    state = TrainState(variables, optimizer, variables, best_loss, key, jnp.int32(0))
    return _replicated(state, placement)


@partial(jax.jit, static_argnames="n_rows", compiler_options=COMPILER_OPTIONS)
def run_steps(
    program: Program,
    placement: Placement,
    state: TrainState,
    chunk: Examples,
    span: tuple[int, int],
    n_rows: int,
) -> tuple[TrainState, Metrics]:
    """The state after this span of a chunk's steps, and their metrics."""

    # This `jit` lets the step be traced once for both of its uses below.
    @jax.jit
    def one(state: TrainState, index: Array) -> tuple[TrainState, Metrics]:
        return advance(program, state, jax.tree.map(lambda part: part[index, :, :n_rows], chunk))

    def body(index: Array, so_far: tuple[TrainState, Metrics]) -> tuple[TrainState, Metrics]:
        state, metrics = one(so_far[0], index)
        return state, {name: so_far[1][name].at[index].set(metrics[name]) for name in metrics}

    blank = {name: jnp.zeros(len(chunk.weight)) for name in one.eval_shape(state, span[0])[1]}
    state, metrics = jax.lax.fori_loop(*span, body, (state, blank))
    return _replicated((state, metrics), placement)


def advance(program: Program, state: TrainState, examples: Examples) -> tuple[TrainState, Metrics]:
    """One step of every member, and their mean metrics."""
    n_members = len(state.best_loss)

    def member(
        variables: Variables, optimizer: Any, examples: Examples, key: Array, index: Array
    ) -> Any:
        own = for_member(program, index, n_members)

        def loss(params: Any) -> tuple[Scalar, tuple[Metrics, Any]]:
            model = nnx.merge(program.graph, params, variables.buffers, copy=True)
            model.train()
            metrics = own.objective(model, examples, key, state.step)
            return metrics["loss"], (metrics, nnx.state(model, nnx.Not(nnx.Param)))

        gradients, (metrics, buffers) = jax.grad(loss, has_aux=True)(variables.params)
        updates, optimizer = own.optimizer.update(gradients, optimizer, variables.params)
        params = optax.apply_updates(variables.params, updates)
        return Variables(params, buffers), optimizer, metrics

    keys, indices = split(state.key, n_members, state.step), jnp.arange(n_members)
    variables, optimizer, metrics = _over_members(member, *state[:2], examples, keys, indices)
    state = state._replace(variables=variables, optimizer=optimizer, step=state.step + 1)
    return state, jax.tree.map(jnp.mean, metrics)


@jax.jit
def keep_best(state: TrainState, loss: Array) -> tuple[TrainState, Array]:
    """The state with each member's best variables so far, and whether any member improved."""
    better = loss < state.best_loss
    best = jax.tree.map(partial(jax.vmap(jax.lax.select), better), state.variables, state.best)
    return state._replace(best=best, best_loss=jnp.minimum(loss, state.best_loss)), better.any()


def _over_members(function: Callable[..., Any], *arguments: Any) -> Any:
    if len(jax.tree.leaves(arguments)[0]) > 1:
        return jax.vmap(function)(*arguments)
    # Under `vmap`, XLA transposes each weight's gradient after its product, not within it.
    result = function(*jax.tree.map(lambda array: array[0], arguments))
    return jax.tree.map(lambda array: array[None], result)


def _replicated(tree: T, placement: Placement) -> T:
    replicated: T = jax.lax.with_sharding_constraint(tree, placement.everywhere)
    return replicated
