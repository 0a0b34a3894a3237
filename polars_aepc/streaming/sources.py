"""Where a fit's rows come from, and one pass over them."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, Protocol, Self, TypeVar

import polars as pl

from polars_aepc.streaming.threads import Map, threads
from polars_aepc.tables import by_name

T = TypeVar("T")
Job = Callable[[Iterator[pl.DataFrame]], T]
"""Makes something of all the batches."""


class Pass(NamedTuple):
    """What to read, the most rows in a batch, and what to call with each number of rows done."""

    columns: Sequence[str]
    batch_rows: int
    advance: Callable[[int], None]


class Summary(Protocol):
    """What a pass makes of rows. The result does not depend on how the rows are cut up."""

    def add(self, batch: pl.DataFrame, in_parallel: Map) -> None:
        """Count these rows too."""

    def merge(self, other: Self) -> None:
        """Count the other's rows too."""


S = TypeVar("S", bound=Summary)


class Source(Protocol):
    """Rows that can be read again.

    Attributes:
        schema: Their columns.
        rows: How many there are, if that is known without reading them.
        is_local: Whether they are read in this process, so that one summary sees them all.
        is_in_memory: Whether this process holds them all.
    """

    schema: pl.Schema
    rows: int | None
    is_local: bool
    is_in_memory: bool

    def summarise(self, one_pass: Pass, empty: Callable[[], S]) -> S:
        """The summary of all rows."""

    def run(self, one_pass: Pass, jobs: Sequence[Job[T]]) -> list[T]:
        """Each job's result."""


class FrameSource:
    """A frame, read in this process. A LazyFrame's number of `rows` may be known."""

    is_local = True

    def __init__(self, frame: pl.DataFrame | pl.LazyFrame, rows: int | None = None) -> None:
        self._frame, self.is_in_memory = frame, isinstance(frame, pl.DataFrame)
        self.schema = frame.collect_schema()
        self.rows = frame.height if isinstance(frame, pl.DataFrame) else rows

    def summarise(self, one_pass: Pass, empty: Callable[[], S]) -> S:
        """See `Source`."""
        summary = empty()
        with threads() as in_parallel:
            for batch in self.batches(one_pass):
                # With two cores, one is busy reading, and threads only wait for each other.
                summary.add(batch, in_parallel if pl.thread_pool_size() > 2 else map)
        return summary

    def run(self, one_pass: Pass, jobs: Sequence[Job[T]]) -> list[T]:
        """See `Source`."""
        return [job(self.batches(one_pass)) for job in jobs]

    def batches(self, one_pass: Pass) -> Iterator[pl.DataFrame]:
        """The rows, in batches of about equal length."""
        frame, (columns, batch_rows, advance) = self._frame, one_pass
        if isinstance(frame, pl.DataFrame):
            parts = _chunks(pl.DataFrame([frame[name] for name in columns]))
        else:
            parts = frame.select(map(by_name, columns)).collect_batches(engine="streaming")
        for batch in _evened(parts, batch_rows):
            yield batch
            advance(batch.height)


def _chunks(frame: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """A frame's stretches of memory, which NumPy can see without a copy."""
    start = 0
    for length in frame.to_series().chunk_lengths() if frame.width else [frame.height]:
        yield frame.slice(start, length)
        start += length


def _evened(parts: Iterable[pl.DataFrame], most: int) -> Iterator[pl.DataFrame]:
    """The same rows in batches of between half of `most` and `most`, but for the last."""
    waiting: list[pl.DataFrame] = []
    rows = 0
    for part in parts:
        waiting.append(part)
        rows += part.height
        if rows * 2 >= most:
            n_batches = math.ceil(rows / most)
            yield from pl.concat(waiting).iter_slices(math.ceil(rows / n_batches))
            waiting, rows = [], 0
    if rows:
        yield pl.concat(waiting)
