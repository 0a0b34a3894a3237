"""Progress bars for training."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from jax_ratab.training.history import Record
from polars_aepc.progress import progress_bar


@contextmanager
def training_bar(stage: str, steps: int, *, show: bool) -> Iterator[Callable[[Record], None]]:
    """A progress bar as the training loop's `on_progress`."""
    with progress_bar(show=show) as update:
        update(stage, 0, steps, "compiling")
        yield lambda record: update(stage, record["step"], steps, f"loss {record['loss']:.3f}")
