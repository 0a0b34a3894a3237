"""Where a fit's rows come from, and one pass over them."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, Protocol, Self, TypeVar

import polars as pl

from polars_aepc.tables import by_name

Map = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]
Advance = Callable[[int], None]


class Batching(NamedTuple):
    """The most rows in a batch, and whether its columns are counted side by side."""

    rows: int
    threaded: bool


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
        whole: Whether one summary sees them all, and none are merged.
    """

    schema: pl.Schema
    rows: int | None
    whole: bool

    def summarise(
        self, columns: Sequence[str], empty: Callable[[], S], batching: Batching, advance: Advance
    ) -> S:
        """One pass over these columns. It calls `advance` with each number of rows done."""


class FrameSource:
    """A frame, read in this process. A LazyFrame's number of `rows` may be known."""

    whole = True

    def __init__(self, frame: pl.DataFrame | pl.LazyFrame, rows: int | None = None) -> None:
        self._frame = frame
        self.schema = frame.collect_schema()
        self.rows = frame.height if isinstance(frame, pl.DataFrame) else rows

    def summarise(
        self, columns: Sequence[str], empty: Callable[[], S], batching: Batching, advance: Advance
    ) -> S:
        """See `Source`."""
        frame, summary = self._frame, empty()
        if isinstance(frame, pl.DataFrame):
            parts = _chunks(pl.DataFrame([frame[name] for name in columns]))
        else:
            parts = frame.select(map(by_name, columns)).collect_batches(engine="streaming")
        with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
            for batch in _evened(parts, batching.rows):
                worth_threads = batching.threaded and batch.height * 16 >= batching.rows
                summary.add(batch, pool.map if worth_threads else map)
                advance(batch.height)
        return summary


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
