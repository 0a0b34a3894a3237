"""Progress bars."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import Progress, TextColumn

from jax_ratab.training.loop import Record


@contextmanager
def progress_bar(stage: str, total: int, *, show: bool) -> Iterator[Callable[[float, str], None]]:
    """A function that takes the amount done and a remark, and draws them on standard error.

    Nothing is drawn unless that is a terminal or a notebook.
    """
    console = Console(stderr=True)
    visible = show and (console.is_terminal or console.is_jupyter)
    columns = (*Progress.get_default_columns(), TextColumn("{task.fields[remark]}"))
    with Progress(*columns, console=console, transient=True, disable=not visible) as progress:
        task = progress.add_task(stage, total=total, remark="compiling")
        yield lambda done, remark: progress.update(task, completed=done, remark=remark)


@contextmanager
def training_bar(stage: str, steps: int, *, show: bool) -> Iterator[Callable[[Record], None]]:
    """A `progress_bar` as the training loop's `on_record`."""
    with progress_bar(stage, steps, show=show) as advance:
        yield lambda record: advance(record["step"], f"loss {record['loss']:.3f}")
