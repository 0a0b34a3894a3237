"""The one training loop, for any objective and any source of chunks."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
import optax

# JAX finds LAPACK in SciPy; loading it now lets `threadpool_limits` reach it.
import scipy.linalg  # noqa: F401
from flax import nnx
from jax.tree_util import Partial
from jaxtyping import Array, Float, Int, PRNGKeyArray, Scalar
from threadpoolctl import threadpool_limits

from jax_ratab.ensemble import Ensemble
from jax_ratab.randomness import reseed
from jax_ratab.training.chunks import Examples

M = TypeVar("M")
Metrics = dict[str, Scalar]
Record = dict[str, float]
"""A line of history: `step`, the means of `loss` and its parts, and `validation` if measured."""


class DivergenceError(FloatingPointError):
    """The loss or the weights stopped being finite."""


class Objective(Protocol):
    """What is minimised, for one member: a pytree, whose leaves change without compiling."""

    def init(self, model: Any) -> Any:
        """The arrays that the objective carries from step to step."""

    def update(self, model: Any, carried: Any, step: Int[Array, ""]) -> Any:
        """The carried arrays for this step. No gradient passes through here."""

    def __call__(self, model: Any, examples: Examples, carried: Any, key: PRNGKeyArray) -> Metrics:
        """The `loss` on one batch, and any parts of it worth recording."""


class Weights(NamedTuple):
    """A module's trained parameters, and its other variables, such as batch statistics."""

    params: Any
    buffers: Any


class TrainState(NamedTuple):
    """All that a run needs to go on. Every array but `key` and `step` has a members axis first."""

    weights: Weights
    optimizer: optax.OptState
    carried: Any
    key: PRNGKeyArray
    step: Int[Array, ""]
    best: Weights
    best_loss: Float[Array, " members"]
    best_step: Int[Array, " members"]


@dataclass(frozen=True)
class EarlyStopping:
    """When to stop, and which weights to keep.

    Attributes:
        validate: The held-out loss of the ensemble as a whole, or of each member.
        every: The least number of steps between two validations.
        patience: Stop once no member has improved for this many steps.
    """

    validate: Callable[[Ensemble[Any]], float | np.ndarray]
    every: int
    patience: int


class Trained(NamedTuple, Generic[M]):
    """A trained module, with dropout off, and a `Record` for each chunk of steps."""

    model: M
    history: list[Record]


def train(
    model: Ensemble[Any],
    objective: Objective,
    optimizer: optax.GradientTransformation,
    chunks: Iterable[Examples],
    *,
    steps: int,
    key: PRNGKeyArray,
    stopping: EarlyStopping | None = None,
    on_record: Callable[[Record], None] | None = None,
) -> Trained[Ensemble[Any]]:
    """Train a copy of `model` for `steps`, or until the chunks run out or validation stalls.

    Raises:
        DivergenceError: The loss or the weights became NaN or infinite.
    """
    if steps < 1:
        raise ValueError(f"steps must be at least 1; got {steps!r}.")
    graph, *variables = nnx.split(model.members, nnx.Param, ...)
    init, update = (f if isinstance(f, Partial) else Partial(f) for f in optimizer)
    history: list[Record] = []
    validated = 0

    # BLAS threads spin after each LAPACK call, and take the cores from XLA's own.
    with threadpool_limits(1, user_api="blas"):
        state = _start(graph, objective, init, Weights(*variables), key)
        for chunk in chunks:
            count = min(len(chunk.weight), steps - int(state.step))
            state, metrics, finite = _run_chunk(graph, objective, update, state, chunk, count)
            step = int(state.step)
            _require_finite(bool(finite), "loss", step)
            record: Record = {"step": step, **{k: float(v) for k, v in metrics.items()}}
            stalled = False
            if stopping and (step - validated >= stopping.every or step == steps):
                loss = stopping.validate(_ensemble(graph, state.weights))
                _require_finite(bool(np.isfinite(loss).all()), "validation loss", step)
                state, validated = _keep_best(state, np.float32(loss)), step
                record["validation"] = float(np.mean(loss))
                stalled = step - np.max(np.asarray(state.best_step)) >= stopping.patience
            history.append(record)
            if on_record:
                on_record(record)
            if stalled or step == steps:
                break
    return Trained(_ensemble(graph, state.best if validated else state.weights), history)


def _require_finite(finite: bool, what: str, step: int) -> None:
    if not finite:
        raise DivergenceError(
            f"The {what} became NaN or infinite by step {step}. Lower the learning rate, and check "
            "that the inputs and targets are finite and on a scale near 1."
        )


def _ensemble(graph: nnx.GraphDef[Any], weights: Weights) -> Ensemble[Any]:
    members = nnx.merge(graph, *weights, copy=True)
    members.eval()
    return Ensemble(members)


@jax.jit
def _start(
    graph: nnx.GraphDef[Any], objective: Objective, init: Partial, weights: Weights, key: Array
) -> TrainState:
    optimizer = jax.vmap(init)(weights.params)
    carried = jax.vmap(lambda w: objective.init(nnx.merge(graph, *w)))(weights)
    n_members = len(jax.tree.leaves(weights)[0])
    return TrainState(
        weights,
        optimizer,
        carried,
        key,
        step=jnp.int32(0),
        best=weights,
        best_loss=jnp.full(n_members, jnp.inf, jnp.float32),
        best_step=jnp.zeros(n_members, jnp.int32),
    )


@jax.jit
def _run_chunk(
    graph: nnx.GraphDef[Any],
    objective: Objective,
    update: Partial,
    state: TrainState,
    chunk: Examples,
    count: int,
) -> tuple[TrainState, Metrics, Array]:
    """The state after the chunk's first `count` steps, their mean metrics, and if all is finite."""

    def advance(state: TrainState, index: Array | int) -> tuple[TrainState, Metrics]:
        keys = jax.random.split(jax.random.fold_in(state.key, state.step), len(state.best_loss))
        examples = jax.tree.map(lambda array: array[index], chunk)
        step = jax.vmap(partial(_step, graph, objective, update, state.step))
        weights, optimizer, carried, metrics = step(
            state.weights, state.optimizer, state.carried, examples, keys
        )
        state = state._replace(
            weights=weights, optimizer=optimizer, carried=carried, step=state.step + 1
        )
        return state, jax.tree.map(jnp.mean, metrics)

    def body(index: Array, so_far: tuple[TrainState, Metrics]) -> tuple[TrainState, Metrics]:
        state, metrics = advance(so_far[0], index)
        return state, jax.tree.map(lambda mean, new: mean + new / count, so_far[1], metrics)

    zeros = jax.tree.map(jnp.zeros_like, jax.eval_shape(advance, state, 0)[1])
    state, metrics = jax.lax.fori_loop(0, count, body, (state, zeros))
    return state, metrics, jnp.isfinite(metrics["loss"] + optax.tree.norm(state.weights.params))


def _step(
    graph: nnx.GraphDef[Any],
    objective: Objective,
    update: Partial,
    step: Array,
    weights: Weights,
    optimizer: optax.OptState,
    carried: Any,
    examples: Examples,
    key: PRNGKeyArray,
) -> tuple[Weights, optax.OptState, Any, Metrics]:
    """One member's step on one batch."""
    carried = objective.update(nnx.merge(graph, *weights), carried, step)
    model_key, objective_key = jax.random.split(key)

    def loss(params: Any) -> tuple[Scalar, tuple[Metrics, Any]]:
        model = nnx.merge(graph, params, weights.buffers, copy=True)
        model.train()
        reseed(model, model_key)
        metrics = objective(model, examples, carried, objective_key)
        return metrics["loss"], (metrics, nnx.state(model, nnx.Not(nnx.Param)))

    gradients, (metrics, buffers) = jax.grad(loss, has_aux=True)(weights.params)
    updates, optimizer = update(gradients, optimizer, weights.params)
    params = optax.apply_updates(weights.params, updates)
    return Weights(params, buffers), optimizer, carried, metrics


@jax.jit
def _keep_best(state: TrainState, loss: Array) -> TrainState:
    better = loss < state.best_loss
    best, best_loss, best_step = jax.tree.map(
        lambda new, old: jax.vmap(jax.lax.select)(better, jnp.broadcast_to(new, old.shape), old),
        (state.weights, loss, state.step),
        (state.best, state.best_loss, state.best_step),
    )
    return state._replace(best=best, best_loss=best_loss, best_step=best_step)
