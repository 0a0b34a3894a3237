"""The one training loop, for any objective and any source of batches."""

import copy
import itertools
import math
import os
import re
import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, TypedDict, TypeVar

import jax
import numpy as np

# JAX finds LAPACK in SciPy; loading it now lets `threadpool_limits` reach it.
import scipy.linalg  # noqa: F401
from flax import nnx
from jaxtyping import PRNGKeyArray
from threadpoolctl import threadpool_limits

from jax_ratab.networks.ensemble import Ensemble
from jax_ratab.training import step
from jax_ratab.training.batches import Batches, Examples
from jax_ratab.training.devices import Placement, checksum, unsharded
from jax_ratab.training.history import Record, record_steps, steps_done
from jax_ratab.training.optimizer import Optimizer, as_pytree
from jax_ratab.training.step import Objective, Program, TrainState, Variables

M = TypeVar("M")
Folder = str | os.PathLike[str]

STEPS_PER_CHUNK = 20


class DivergenceError(FloatingPointError):
    """The loss or the weights stopped being finite."""


@dataclass(frozen=True)
class EarlyStopping:
    """When to stop, and which weights to keep.

    Attributes:
        validate: The held-out loss: one number, or one for each member.
        every: The least number of steps between two validations. The loss changes more slowly as
            training goes on, so they grow further apart, up to a quarter of the patience.
        patience: Validation has stalled once no member has improved for this many steps.
        fingerprint: What `validate` depends on, which tells this run's checkpoints from another's.
    """

    validate: Callable[[Ensemble[Any]], float | np.ndarray]
    every: int
    patience: int
    fingerprint: Any = None

    def is_due(self, done: int, validated_at: int) -> bool:
        """Whether to validate after this many steps."""
        return done - validated_at >= max(self.every, min(done / 6, self.patience / 4))


class RunOptions(TypedDict, total=False):
    """The keywords that `pretrain` and `finetune` pass on to the loop.

    Attributes:
        time_limit: Seconds after which no more steps are started.
        devices: Those that share each batch; all of them by default.
        checkpoint_dir: Where to save the run as it goes. The same call again resumes it.
        checkpoint_every: The least number of steps between two checkpoints; 500 by default.
        on_progress: Called every 20 steps with the current epoch's record so far.
    """

    time_limit: float | None
    devices: Sequence[Any] | None
    checkpoint_dir: Folder | None
    checkpoint_every: int
    on_progress: Callable[[Record], None] | None


class Trained(NamedTuple, Generic[M]):
    """A trained module, with dropout off, and a `Record` for each epoch."""

    model: M
    history: list[Record]


class Chunk(NamedTuple):
    """Examples with leading axes (steps, members, rows), and the epoch of each real step."""

    examples: Examples
    epochs: Sequence[int]


@dataclass
class Progress:
    """The part of a checkpoint that is not arrays."""

    history: list[Record] = field(default_factory=list)
    validated_at: int = 0
    improved_at: int = 0
    saved_at: int = 0
    n_stalls: int = 0
    rows_checksum: int = 0


def train(
    model: Ensemble[Any],
    objective: Objective,
    optimizers: Sequence[Optimizer],
    batches: Batches,
    *,
    steps: int,
    key: PRNGKeyArray,
    stopping: EarlyStopping | None = None,
    time_limit: float | None = None,
    devices: Sequence[Any] | None = None,
    checkpoint_dir: Folder | None = None,
    checkpoint_every: int = 500,
    on_progress: Callable[[Record], None] | None = None,
) -> Trained[Ensemble[Any]]:
    """Train a copy of `model` for `steps`, or until the batches or the time run out.

    Each time that validation stalls, the next of the `optimizers` takes over the state of the last.
    Training stops early when there is no next one.

    Raises:
        DivergenceError: The loss or the weights became NaN or infinite.
    """
    if steps < 1:
        raise ValueError(f"steps must be at least 1; got {steps!r}.")
    deadline = time.monotonic() + (math.inf if time_limit is None else time_limit)
    graph, *parts = nnx.split(model.members, nnx.Param, ...)
    variables, placement = Variables(*parts), Placement.on(devices)
    programs = [Program(graph, objective, as_pytree(optimizer)) for optimizer in optimizers]
    chunks, progress, checkpoints = _chunks(itertools.islice(batches, steps)), Progress(), None
    chunk: Chunk | None = next(chunks)
    seconds_per_step = math.inf
    step.make_room_for(programs[0], variables, chunk and chunk.examples)

    def steps_in_time() -> int:
        """How many steps to run before looking at the clock again, and 0 once time is up."""
        if deadline == math.inf:
            return STEPS_PER_CHUNK
        left = deadline - time.monotonic()
        fitting = min(max(left / seconds_per_step, 1), STEPS_PER_CHUNK)
        return int(placement.agree(np.asarray(fitting if left > 0 else 0)))

    with ExitStack() as stack:
        # Idle BLAS threads spin after each LAPACK call, and take the cores from XLA's. The view's
        # first SVD must end before they are limited, or its rounding would depend on timing.
        jax.block_until_ready(variables)
        stack.enter_context(threadpool_limits(1, user_api="blas"))
        state = step.start(programs[0], placement, *placement.replicate((variables, key)))
        if checkpoint_dir is not None and chunk:
            # Orbax takes seconds to import.
            from jax_ratab.training.checkpoints import open_checkpoints

            settings = steps, stopping and (stopping.every, stopping.patience, stopping.fingerprint)
            name = _run_name(programs[0], state, chunk, (variables, key, settings))
            checkpoints = stack.enter_context(open_checkpoints(checkpoint_dir, name))
            if saved := checkpoints.restore(state):
                state, progress = saved[0], Progress(**saved[1])
                chunk = _resume(itertools.chain([chunk], chunks), progress, checkpoint_dir)

        while chunk and progress.n_stalls < len(programs):
            (examples, epochs), started = chunk, time.monotonic()
            first = steps_done(progress.history) % STEPS_PER_CHUNK
            end = min(first + max(steps_in_time(), 1), len(epochs))
            program, n_rows = programs[progress.n_stalls], examples.weight.shape[-1]
            state, metrics = step.run_steps(
                program, placement, state, placement.shard(examples), (first, end), n_rows=n_rows
            )
            if checkpoints and first == 0:
                progress.rows_checksum = checksum(examples, progress.rows_checksum)
            # The next rows are read while the devices work.
            chunk = next(chunks, None) if end == len(epochs) else chunk
            metrics = {name: values[first:end] for name, values in jax.device_get(metrics).items()}
            record_steps(progress.history, epochs[first:end], metrics)
            done = steps_done(progress.history)
            _require_finite(metrics["loss"], "loss", done)
            seconds_per_step = (time.monotonic() - started) / (end - first)
            chunk = chunk if steps_in_time() else None
            if chunk and end < len(epochs):
                continue
            if stopping and (not chunk or stopping.is_due(done, progress.validated_at)):
                loss = np.float32(stopping.validate(_ensemble(graph, unsharded(state.variables))))
                state = _judge(state, placement.agree(np.asarray(loss)), progress, stopping)
            is_last = not chunk or progress.n_stalls == len(programs)
            if checkpoints and (is_last or done - progress.saved_at >= checkpoint_every):
                _require_finite(jax.device_get(unsharded(state.variables).params), "weights", done)
                progress.saved_at = done
                checkpoints.save(done, state, copy.deepcopy(vars(progress)))
            if on_progress:
                on_progress(dict(progress.history[-1]))
    variables = unsharded(state.best if stopping else state.variables)
    _require_finite(jax.device_get(variables.params), "weights", steps_done(progress.history))
    return Trained(_ensemble(graph, variables), progress.history)


def _chunks(batches: Batches) -> Iterator[Chunk]:
    while group := list(itertools.islice(batches, STEPS_PER_CHUNK)):
        epochs, examples = zip(*group, strict=True)
        filled = examples + examples[:1] * (STEPS_PER_CHUNK - len(group))
        yield Chunk(jax.tree.map(lambda *arrays: np.stack(arrays), *filled), epochs)


def _judge(
    state: TrainState, loss: np.ndarray, progress: Progress, stopping: EarlyStopping
) -> TrainState:
    """Keep the best variables, and note in `progress` whether validation has stalled."""
    done = progress.validated_at = steps_done(progress.history)
    _require_finite(loss, "validation loss", done)
    record = progress.history[-1]
    record["validation"] = min(float(loss.mean()), record.get("validation", math.inf))
    state, improved = step.keep_best(state, loss)
    if improved:
        progress.improved_at = done
    elif done - progress.improved_at >= stopping.patience:
        progress.n_stalls, progress.improved_at = progress.n_stalls + 1, done
    return state


def _run_name(program: Program, state: TrainState, first: Chunk, inputs: Any) -> str:
    """A checksum of the step's operations, the settings, the initial state and the first rows."""
    examples = jax.tree.map(lambda array: array[0], first.examples)
    shapes = jax.tree.map(lambda array: jax.ShapeDtypeStruct(array.shape, array.dtype), state)
    jaxpr = jax.make_jaxpr(step.advance)(program, shapes, examples)
    operations = zlib.crc32(re.sub(r"0x[0-9a-f]+", "", str(jaxpr)).encode())
    return f"run-{operations:08x}{checksum((jaxpr.consts, program, first, inputs)):08x}"


def _resume(chunks: Iterator[Chunk], progress: Progress, folder: Folder) -> Chunk | None:
    """Read past the rows that a checkpoint was trained on, to the chunk that has the next step."""
    found, n_steps = 0, 0
    for chunk in itertools.islice(chunks, math.ceil(progress.saved_at / STEPS_PER_CHUNK)):
        found, n_steps = checksum(chunk.examples, found), n_steps + len(chunk.epochs)
    if found != progress.rows_checksum:
        raise ValueError(
            f"The checkpoint in {folder} was trained on other rows, or in another order, within "
            f"its {progress.saved_at} steps. To resume, give the same rows; else another folder."
        )
    return chunk if n_steps > progress.saved_at else next(chunks, None)


def _require_finite(arrays: Any, what: str, done: int) -> None:
    if not all(np.isfinite(array).all() for array in jax.tree.leaves(arrays)):
        raise DivergenceError(
            f"The {what} became NaN or infinite by step {done}. Lower the learning rate, and check "
            "that the inputs are on a scale near 1, and that they and the targets are finite."
        )


def _ensemble(graph: nnx.GraphDef[Any], variables: Variables) -> Ensemble[Any]:
    members = nnx.merge(graph, *variables, copy=True)
    members.eval()
    return Ensemble(members)
