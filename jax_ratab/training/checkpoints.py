"""Saving checkpoints with Orbax, and resuming from them."""

import os
import re
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import jax
import orbax.checkpoint as ocp

from jax_ratab.training.step import TrainState


class Checkpoints:
    """The latest checkpoint of one run: its arrays, and notes that JSON can hold."""

    def __init__(self, manager: ocp.CheckpointManager) -> None:
        self._manager = manager

    def save(self, step: int, state: TrainState, notes: dict[str, Any]) -> None:
        """Start writing. The one before is deleted only once this one is whole."""
        items = {"arrays": ocp.args.StandardSave(_arrays(state)), "notes": ocp.args.JsonSave(notes)}
        with _uninterrupted():
            self._manager.save(step, args=ocp.args.Composite(**items))

    def restore(self, like: TrainState) -> tuple[TrainState, dict[str, Any]] | None:
        """The latest checkpoint, on the devices of `like`, or None if there is none."""
        if (step := self._manager.latest_step()) is None:
            return None
        items = {"arrays": ocp.args.StandardRestore(_arrays(like)), "notes": ocp.args.JsonRestore()}
        saved = self._manager.restore(step, args=ocp.args.Composite(**items))
        leaves, structure = jax.tree.flatten(like)
        arrays = (saved["arrays"].get(str(index), leaf) for index, leaf in enumerate(leaves))
        return jax.tree.unflatten(structure, arrays), saved["notes"]


@contextmanager
def open_checkpoints(folder: str | os.PathLike[str], run: str) -> Iterator[Checkpoints]:
    """The checkpoints of a run, in a subfolder of its name. Leaving waits for the last write.

    Raises:
        OSError: A checkpoint could not be written or read.
    """
    options = ocp.CheckpointManagerOptions(max_to_keep=1, cleanup_tmp_directories=True)
    path = Path(folder).expanduser().resolve() / run
    try:
        manager = ocp.CheckpointManager(path, options=options)
        try:
            yield Checkpoints(manager)
        finally:
            with _uninterrupted():
                manager.close()
    except ValueError as error:
        # This is how TensorStore, which writes Orbax's arrays, reports a full disk.
        if code := re.search(r"os_error_code='(\d+)'", str(error)):
            cause = os.strerror(int(code[1]))
            raise OSError(f"Cannot write a checkpoint in {folder}: {cause}") from error
        raise


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Delay Ctrl-C until the block ends. Inside Orbax it would leave threads waiting forever."""
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGINT) != signal.default_int_handler:
        yield
        return
    received: list[int] = []
    signal.signal(signal.SIGINT, lambda number, _: received.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    if received:
        raise KeyboardInterrupt


def _arrays(state: TrainState) -> dict[str, jax.Array]:
    # Orbax refuses an empty array, such as the embeddings of no categories.
    return {str(index): leaf for index, leaf in enumerate(jax.tree.leaves(state)) if leaf.size}
