"""A fit of many files on an executor: paths go out to workers, and summaries come back."""

import os
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TypeVar, Unpack

import polars as pl

from polars_aepc.method import PUBLISHED, Settings
from polars_aepc.model import Model
from polars_aepc.streaming.choice import Columns
from polars_aepc.streaming.fit import fit
from polars_aepc.streaming.sources import FrameSource, Job, Pass, S, Source
from polars_aepc.tables import ParameterError, by_name, require
from polars_aepc.tables.files import (
    Paths,
    ReadOptions,
    ScanOptions,
    TableFile,
    combine,
    find_files,
    read_file,
    read_files,
    stack,
)

T = TypeVar("T")

MAX_TASKS = 256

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
    max_tasks: int = MAX_TASKS,
    **options: Unpack[ScanOptions],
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
        options: How to read the files, as in `scan`.
    """
    if max_tasks < 1:
        raise ParameterError(f"max_tasks must be at least 1; got {max_tasks}.")
    reading = ReadOptions(**options, checks_dates=False)
    files = find_files(paths, reading)
    source: Source
    if executor is None:
        table = read_files(files, reading, progress=progress)
        source, index = FrameSource(table.values, table.n_rows), table.index
    else:
        source = remote = FileSource(files, reading, executor, max_tasks)
        index = remote.index
    return fit(source, target, columns, by, settings, index=index, progress=progress)


@dataclass(frozen=True)
class _FileSlice:
    """Some of a file's rows. Its last part has no `length`, so that added rows are noticed."""

    file: TableFile
    offset: int
    length: int | None


class FileSource:
    """A `Source` of files that an executor's workers read.

    Attributes:
        index: As a `Table` has it, and so are the `notices`.
    """

    is_local = is_in_memory = False

    def __init__(
        self,
        files: Sequence[TableFile],
        reading: ReadOptions,
        executor: Executor,
        max_tasks: int,
        rows_per_task: int = _ROWS_PER_TASK,
    ) -> None:
        self._reading, self._executor, self._max_tasks = reading, executor, max_tasks
        files = [_absolute(file) for file in files]
        tasks = (partial(_describe, file, reading, rows_per_task, os.getpid()) for file in files)
        described = [description for _, description in sorted(self._results(tasks))]
        schemas, sizes, cuts, indexes, notices = zip(*described, strict=True)
        self.index: set[str] = set().union(*indexes)
        self.notices = [notice for own in notices for notice in own]
        headers = [
            (str(file), schema.to_frame(eager=False))
            for file, schema in zip(files, schemas, strict=True)
        ]
        self.schema = stack(headers).collect_schema()
        self.rows: int | None = sum(sizes)
        self._parts = [
            _FileSlice(file, start, None if stop is None else stop - start)
            for file, starts in zip(files, cuts, strict=True)
            for start, stop in zip(starts, [*starts[1:], None], strict=True)
        ]

    def summarise(self, one_pass: Pass, empty: Callable[[], S]) -> S:
        """See `Source`. Each slice of a file is a task."""
        reader, total = self._reader(one_pass), empty()
        tasks = (partial(reader.summarise, part, empty) for part in self._parts)
        for _, (summary, rows) in self._results(tasks):
            total.merge(summary)
            one_pass.advance(rows)
        return total

    def run(self, one_pass: Pass, jobs: Sequence[Job[T]]) -> list[T]:
        """See `Source`. Each job is a task, which reads every file."""
        reader, results = self._reader(one_pass), {}
        for number, result in self._results(partial(reader.run, self._parts, job) for job in jobs):
            results[number] = result
            one_pass.advance((self.rows or 0) // len(jobs))
        return [results[number] for number in range(len(jobs))]

    def _reader(self, one_pass: Pass) -> "_SliceReader":
        dtypes = {name: self.schema[name] for name in one_pass.columns}
        return _SliceReader(self._reading, dtypes, one_pass.batch_rows)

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


def _absolute(file: TableFile) -> TableFile:
    """A worker may have another working directory."""
    location = file.location
    return replace(file, location=location.absolute()) if isinstance(location, Path) else file


def _run(task: Callable[[], T], token: str) -> T:
    """The token keeps Dask from reusing the result of an equal task, read from an older file."""
    return task()


def _describe(
    file: TableFile, reading: ReadOptions, rows_per_task: int, driver: int
) -> tuple[pl.Schema, int, list[int], set[str], list[str]]:
    if _IMPORTED_IN == driver != os.getpid():
        raise ParameterError(
            "The executor forks its workers, and Polars hangs in a forked process. Pass "
            'mp_context=multiprocessing.get_context("spawn") to it.'
        )
    table = combine([read_file(file, reading)])
    cuts = table.parts[0].cuts(rows_per_task)
    return table.values.collect_schema(), table.n_rows, cuts, table.index, table.notices()


@dataclass(frozen=True)
class _SliceReader:
    """What a worker runs to read these columns of files."""

    reading: ReadOptions
    dtypes: dict[str, pl.DataType]
    batch_rows: int

    def summarise(self, part: _FileSlice, empty: Callable[[], S]) -> tuple[S, int]:
        counts: list[int] = []
        one_pass = Pass(list(self.dtypes), self.batch_rows, counts.append)
        return FrameSource(self._rows(part)).summarise(one_pass, empty), sum(counts)

    def run(self, parts: Sequence[_FileSlice], job: Job[T]) -> T:
        one_pass = Pass(list(self.dtypes), self.batch_rows, lambda rows: None)
        return job(
            batch for part in parts for batch in FrameSource(self._rows(part)).batches(one_pass)
        )

    def _rows(self, part: _FileSlice) -> pl.LazyFrame:
        rows = combine([read_file(part.file, self.reading)]).values
        require(self.dtypes, rows.collect_schema(), str(part.file))
        if part.offset or part.length:
            rows = rows.slice(part.offset, part.length)
        return rows.select(by_name(name).cast(dtype) for name, dtype in self.dtypes.items())
