"""The one training loop, for any objective and any source of batches."""

import copy
import inspect
import itertools
import os
import re
import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, TypeVar

import jax
import numpy as np
import optax

# JAX finds LAPACK in SciPy; loading it now lets `threadpool_limits` reach it.
import scipy.linalg  # noqa: F401
from flax import nnx
from jax.tree_util import Partial
from jaxtyping import PRNGKeyArray
from threadpoolctl import threadpool_limits

from jax_ratab.encoders.t2g_former import Topology
from jax_ratab.ensemble import Ensemble
from jax_ratab.training import step
from jax_ratab.training.batches import Batches, Examples
from jax_ratab.training.devices import Placement, checksum, local
from jax_ratab.training.history import Record, record_steps, record_validation, steps_done
from jax_ratab.training.step import Objective, Program, TrainState, Weights

M = TypeVar("M")
Folder = str | os.PathLike[str]

STEPS_PER_CHUNK = 20


class DivergenceError(FloatingPointError):
    """The loss or the weights stopped being finite."""


@dataclass(frozen=True)
class EarlyStopping:
    """When to stop, and which weights to keep.

    Attributes:
        validate: The held-out loss of the ensemble as a whole, or of each member.
        every: The least number of steps between two validations.
        patience: Validation has stalled once no member has improved for this many steps. That
            stops the run, unless there is a topology to freeze first.
        rows: The arrays that `validate` reads, which tell this run's checkpoints from another's.
    """

    validate: Callable[[Ensemble[Any]], float | np.ndarray]
    every: int
    patience: int
    rows: Any = None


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
    """What the host knows of a run. `validated`, `improved` and `saved` are step numbers."""

    history: list[Record] = field(default_factory=list)
    validated: int = 0
    improved: int = 0
    saved: int = 0
    topology_rate: float = 0.0
    stopped: bool = False
    rows_checksum: int = 0


def train(
    model: Ensemble[Any],
    objective: Objective,
    optimizer: optax.GradientTransformation,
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
    """Train a copy of `model` for `steps`, or until batches or time run out or validation stalls.

    Raises:
        DivergenceError: The loss or the weights became NaN or infinite.
    """
    if steps < 1:
        raise ValueError(f"steps must be at least 1; got {steps!r}.")
    started = time.monotonic()
    graph, *variables = nnx.split(model.members, Topology, nnx.Param, ...)
    weights, placement = Weights(*variables), Placement.on(devices)
    init, update = (f if isinstance(f, Partial) else Partial(f) for f in optimizer)
    program = Program(graph, objective, init, update)
    progress = Progress(topology_rate=step.TOPOLOGY_RATE if weights.topology else 0.0)
    chunks = _chunks(itertools.islice(batches, steps))
    chunk: Chunk | None = next(chunks)
    checkpoints = None

    with ExitStack() as stack:
        # BLAS threads spin after each LAPACK call, and take the cores from XLA's own. The view's
        # first SVD may still be running, and would round differently by when it lost them.
        jax.block_until_ready(weights)
        stack.enter_context(threadpool_limits(1, user_api="blas"))
        state = step.start(program, placement, *placement.replicate((weights, key)))
        if checkpoint_dir is not None and chunk:
            # Orbax takes seconds to import.
            from jax_ratab.training.checkpoints import open_checkpoints

            settings = steps, stopping and (stopping.every, stopping.patience, stopping.rows)
            name = _run_name(program, state, chunk, (weights, key, settings))
            checkpoints = stack.enter_context(open_checkpoints(checkpoint_dir, name))
            if saved := checkpoints.restore(state):
                state, progress = saved[0], Progress(**saved[1])
                _skip(itertools.chain([chunk], chunks), progress, checkpoint_dir)
                chunk = next(chunks, None)

        while chunk and not progress.stopped:
            examples, epochs = chunk
            state, metrics, finite = step.run_chunk(
                program,
                placement,
                state,
                placement.shard(examples),
                len(epochs),
                progress.topology_rate,
                n_rows=examples.weight.shape[-1],
            )
            # The next rows are read while the devices work.
            chunk = next(chunks, None)
            record_steps(progress.history, epochs, jax.device_get(metrics))
            done = steps_done(progress.history)
            _require_finite(bool(finite), "loss", done)
            if time_limit is not None and placement.agree(
                np.asarray(time.monotonic() - started >= time_limit)
            ):
                chunk = None
            if stopping and (not chunk or done - progress.validated >= stopping.every):
                loss = np.float32(stopping.validate(_ensemble(graph, state.weights)))
                state = _judge(state, placement.agree(np.asarray(loss)), progress, stopping)
            if checkpoints:
                progress.rows_checksum = checksum(examples, progress.rows_checksum)
                if not chunk or progress.stopped or done - progress.saved >= checkpoint_every:
                    progress.saved = done
                    checkpoints.save(done, state, copy.deepcopy(vars(progress)))
            if on_progress:
                on_progress(dict(progress.history[-1]))
    return Trained(_ensemble(graph, state.best if stopping else state.weights), progress.history)


def _chunks(batches: Batches) -> Iterator[Chunk]:
    while group := list(itertools.islice(batches, STEPS_PER_CHUNK)):
        epochs, examples = zip(*group, strict=True)
        filled = examples + examples[:1] * (STEPS_PER_CHUNK - len(group))
        yield Chunk(jax.tree.map(lambda *arrays: np.stack(arrays), *filled), epochs)


def _judge(
    state: TrainState, loss: np.ndarray, progress: Progress, stopping: EarlyStopping
) -> TrainState:
    """Keep the best weights, and note in `progress` whether to freeze the topology or stop."""
    done = progress.validated = steps_done(progress.history)
    _require_finite(bool(np.isfinite(loss).all()), "validation loss", done)
    record_validation(progress.history, float(loss.mean()))
    state, improved = step.keep_best(state, loss)
    if improved:
        progress.improved = done
    elif done - progress.improved >= stopping.patience:
        progress.stopped = not progress.topology_rate
        progress.topology_rate, progress.improved = 0.0, done
    return state


def _run_name(program: Program, state: TrainState, first: Chunk, inputs: Any) -> str:
    """A name that changes with the step's operations, its numbers, its start and its first rows."""
    examples = jax.tree.map(lambda array: array[0], first.examples)
    shapes = jax.tree.map(lambda array: jax.ShapeDtypeStruct(array.shape, array.dtype), state)
    jaxpr = jax.make_jaxpr(inspect.unwrap(step.advance))(program, shapes, examples, 0.0)
    operations = zlib.crc32(re.sub(r"0x[0-9a-f]+", "", str(jaxpr)).encode())
    return f"run-{operations:08x}{checksum((jaxpr.consts, program, first, inputs)):08x}"


def _skip(chunks: Iterator[Chunk], progress: Progress, folder: Folder) -> None:
    """Read past the rows that a checkpoint was trained on."""
    found = 0
    for chunk in itertools.islice(chunks, -(-progress.saved // STEPS_PER_CHUNK)):
        found = checksum(chunk.examples, found)
    if found != progress.rows_checksum:
        raise ValueError(
            f"The checkpoint in {folder} was trained on other rows, or in another order, within "
            f"its {progress.saved} steps. Give the same rows to resume, or another checkpoint_dir."
        )


def _require_finite(finite: bool, what: str, done: int) -> None:
    if not finite:
        raise DivergenceError(
            f"The {what} became NaN or infinite by step {done}. Lower the learning rate, and check "
            "that the inputs and targets are finite and on a scale near 1."
        )


def _ensemble(graph: nnx.GraphDef[Any], weights: Weights) -> Ensemble[Any]:
    members = nnx.merge(graph, *local(weights), copy=True)
    members.eval()
    return Ensemble(members)
