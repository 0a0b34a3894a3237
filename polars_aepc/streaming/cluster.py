"""A fit of many files on an executor: paths go out to workers, and summaries come back."""

import os
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TypeVar

import polars as pl

from polars_aepc.columns import by_name, require
from polars_aepc.errors import ParameterError
from polars_aepc.files import parquet
from polars_aepc.files.read import Paths, find_files, scan, stack
from polars_aepc.model import Model
from polars_aepc.settings import PUBLISHED, Settings
from polars_aepc.streaming.choice import Columns
from polars_aepc.streaming.fit import fit
from polars_aepc.streaming.sources import Advance, Batching, FrameSource, S, Source

T = TypeVar("T")

_ROWS_PER_TASK = 1 << 22
_IMPORTED_IN = os.getpid()


def fit_files(
    paths: Paths,
    target: str | None = None,
    *,
    executor: Executor | None = None,
    columns: Columns = None,
    by: Columns = None,
    settings: Settings = PUBLISHED,
    progress: bool = True,
    max_tasks: int = 256,
) -> Model:
    """The fit of `frame.aepc.fit` on the rows of many files, which workers read.

    Each pass is a task for each file, or for each few million rows of a Parquet file's row groups.
    The caps do not depend on how the rows are cut up, and the alphas only by rounding.

    Args:
        paths: Files, folders or patterns, as `scan` takes them. Workers must see the same paths.
        target: As in `frame.aepc.fit`, and so are `columns`, `by`, `settings` and `progress`.
        executor: Where tasks run, such as Dask's `client.get_executor()`; by default, here. Worker
            processes must be spawned, since Polars hangs in a forked one.
        max_tasks: How many tasks are out at once. It bounds the summaries waiting to be merged,
            and should be at least the number of tasks that the cluster can run.
    """
    if max_tasks < 1:
        raise ParameterError(f"max_tasks must be at least 1; got {max_tasks}.")
    source: Source = (
        FrameSource(scan(paths))
        if executor is None
        else FileSource(find_files(paths), executor, max_tasks)
    )
    return fit(source, target, columns, by, settings, progress=progress)


@dataclass(frozen=True)
class _Part:
    """Some of a file's rows. Its last part has no `length`, so that added rows are noticed."""

    path: Path
    offset: int
    length: int | None


class FileSource:
    """A `Source` of files that an executor's workers read."""

    whole = False

    def __init__(
        self,
        files: Sequence[Path],
        executor: Executor,
        max_tasks: int,
        rows_per_task: int = _ROWS_PER_TASK,
    ) -> None:
        self._executor, self._max_tasks = executor, max_tasks
        files = [path.absolute() for path in files]
        tasks = (partial(_describe, path, rows_per_task, os.getpid()) for path in files)
        described = [description for _, description in sorted(self._results(tasks))]
        schemas, sizes, cuts = zip(*described, strict=True)
        headers = [schema.to_frame(eager=False) for schema in schemas]
        self.schema = stack(list(zip(map(str, files), headers, strict=True))).collect_schema()
        self.rows: int | None = sum(sizes)
        self._parts = [
            _Part(path, start, None if stop is None else stop - start)
            for path, starts in zip(files, cuts, strict=True)
            for start, stop in zip(starts, [*starts[1:], None], strict=True)
        ]

    def summarise(
        self, columns: Sequence[str], empty: Callable[[], S], batching: Batching, advance: Advance
    ) -> S:
        """See `Source`."""
        dtypes = {name: self.schema[name] for name in columns}
        tasks = (partial(_summarise, part, dtypes, empty, batching) for part in self._parts)
        total = empty()
        for _, (summary, rows) in self._results(tasks):
            total.merge(summary)
            advance(rows)
        return total

    def _results(self, tasks: Iterable[Callable[[], T]]) -> Iterator[tuple[int, T]]:
        """Each task's number and result, as they arrive."""
        numbered = enumerate(tasks)
        out: dict[Future[T], int] = {}
        try:
            while True:
                for number, task in islice(numbered, self._max_tasks - len(out)):
                    out[self._executor.submit(_run, task, uuid.uuid4().hex)] = number
                if not out:
                    return
                done = wait(out, return_when=FIRST_COMPLETED).done
                while done:
                    future = done.pop()
                    yield out.pop(future), future.result()
        finally:
            for future in out:
                future.cancel()


def _run(task: Callable[[], T], token: str) -> T:
    """The token keeps Dask from reusing the result of an equal task, read from an older file."""
    return task()


def _describe(path: Path, rows_per_task: int, driver: int) -> tuple[pl.Schema, int, list[int]]:
    if _IMPORTED_IN == driver != os.getpid():
        raise ParameterError(
            "The executor forks its workers, and Polars hangs in a forked process. Pass "
            'mp_context=multiprocessing.get_context("spawn") to it.'
        )
    rows = scan(path)
    cuts = parquet.cuts(path, rows_per_task) if path.suffix.lower() in parquet.SUFFIXES else [0]
    return rows.collect_schema(), rows.select(pl.len()).collect().item(), cuts


def _summarise(
    part: _Part, dtypes: dict[str, pl.DataType], empty: Callable[[], S], batching: Batching
) -> tuple[S, int]:
    rows = scan(part.path)
    require(dtypes, rows.collect_schema(), str(part.path))
    if part.offset or part.length:
        rows = rows.slice(part.offset, part.length)
    rows = rows.select(by_name(name).cast(dtype) for name, dtype in dtypes.items())
    counts: list[int] = []
    summary = FrameSource(rows).summarise(list(dtypes), empty, batching, counts.append)
    return summary, sum(counts)
