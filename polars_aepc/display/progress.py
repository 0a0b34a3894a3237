"""A progress bar, for both packages."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

import polars as pl

Update = Callable[[str, float, float | None, str], None]
"""Takes the stage, the amount done, the total if it is known, and a remark."""


def quiet(stage: str, done: float, total: float | None, remark: str) -> None:
    """The `Update` that shows nothing."""


class RowCounter:
    """Counts the rows that go through a query, out of a `total`, and shows how far it is."""

    def __init__(self, show: Update, stage: str, total: int) -> None:
        self._show, self._stage, self._total = show, stage, total
        self._lock = threading.Lock()
        self.rows = 0

    def watch(self, rows: pl.LazyFrame) -> pl.LazyFrame:
        """The same query, counted."""
        return rows.map_batches(
            self._count, projection_pushdown=True, streamable=True, validate_output_schema=False
        )

    def _count(self, batch: pl.DataFrame) -> pl.DataFrame:
        with self._lock:
            self.rows += batch.height
            self._show(self._stage, self.rows, self._total, f"{self.rows:,} rows")
        return batch


@contextmanager
def progress_bar(*, show: bool, delay: float = 0) -> Iterator[Update]:
    """A bar on standard error, if that is a terminal or a notebook, after `delay` seconds."""
    appears = time.monotonic() + delay
    draw: Update | None = None

    def update(stage: str, done: float, total: float | None, remark: str) -> None:
        nonlocal draw
        if show and time.monotonic() >= appears:
            draw = draw or stack.enter_context(_drawing())
            draw(stage, done, total, remark)

    with ExitStack() as stack:
        yield update


@contextmanager
def _drawing() -> Iterator[Update]:
    # Loaded late: it takes longer than a small fit.
    from rich.console import Console
    from rich.progress import Progress, TextColumn

    console = Console(stderr=True)
    visible = console.is_terminal or console.is_jupyter
    columns = (*Progress.get_default_columns(), TextColumn("{task.fields[remark]}"))
    with Progress(*columns, console=console, transient=True, disable=not visible) as progress:

        def draw(stage: str, done: float, total: float | None, remark: str) -> None:
            if [task.description for task in progress.tasks] != [stage]:
                for task in progress.task_ids:
                    progress.remove_task(task)
                progress.add_task(stage, total=total, remark=remark)
            progress.update(progress.task_ids[0], completed=done, remark=remark)

        yield draw
