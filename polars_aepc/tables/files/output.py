"""What is to be written: a table's own columns, beside those that a command changes or adds."""

import itertools
from collections.abc import Callable, Collection, Iterable, Iterator, Sized
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn, TypeVar

import polars as pl

from polars_aepc.display import Update, quiet
from polars_aepc.tables import TableFileError
from polars_aepc.tables.files.part import Part
from polars_aepc.tables.files.table import Table

T = TypeVar("T", bound=Sized)


@dataclass(frozen=True)
class Output:
    """A table to write. The command gives new columns, and a writer copies the rest as is.

    Attributes:
        path: Where it is going, for its format and for messages.
        new_schema: The columns that replace the table's of the same name, or come after them.
        new_rows: Their values, for all rows in order.
    """

    path: Path
    table: Table
    new_schema: pl.Schema
    new_rows: Iterable[pl.DataFrame]
    show: Update = quiet

    def schema(self) -> pl.Schema:
        """All its columns, in order."""
        return pl.Schema({**self.table.values.collect_schema(), **self.new_schema})

    def kept(self, part: Part) -> list[str]:
        """The columns to copy from a file."""
        return [name for name in part.values.collect_schema() if name not in self.new_schema]

    def text_columns(self, *copied_as_written: type[Part]) -> set[str]:
        """The kept columns that are to be written as text, because a type would change them.

        Args:
            copied_as_written: The kinds of part that the writer copies without typing them.
        """
        typed = (part for part in self.table.parts if not isinstance(part, copied_as_written))
        return {name for part in typed for name in part.changed_by_typing(self.kept(part))}

    def batches(self, copy: Callable[[Part], Iterable[T]]) -> Iterator[tuple[T, pl.DataFrame]]:
        """Each batch that `copy` gives of each file, with the other columns of the same rows."""
        new_rows, held, done = iter(self.new_rows), self.new_schema.to_frame(), 0
        stage = f"Writing {self.path.name}"
        for part in self.table.parts:
            end = done + part.n_rows
            keys = [key for key in part.partition() if key.meta.output_name() not in held]
            with part.file.naming_damage():
                for kept in filter(len, copy(part)):
                    while self.new_schema and held.height < len(kept):
                        if (more := next(new_rows, None)) is None:
                            part.file.refuse_as_changed()
                        held = pl.concat([held, more])
                    new = held[: len(kept)] if self.new_schema else pl.DataFrame(height=len(kept))
                    yield kept, new.with_columns(keys) if keys else new
                    held, done = held[len(kept) :], done + len(kept)
                    self.show(stage, done, self.table.n_rows, f"{done:,} rows")
            part.file.check_unchanged()
            if done != end:
                part.file.refuse_as_changed()
        if any(rows.height for rows in itertools.chain([held], new_rows)):
            self.table.parts[-1].file.refuse_as_changed()

    def refuse(self, cause: str) -> NoReturn:
        """Raise the error for what the format cannot hold."""
        raise TableFileError(f"Cannot write {self.path}: {cause}")

    def check_types(self, cannot_hold: Callable[[pl.DataType], bool]) -> None:
        """Refuse the first column of a type that the format cannot hold."""
        for name, dtype in self.schema().items():
            if cannot_hold(dtype):
                self.refuse(
                    f"its format cannot hold column {name!r}, which is {dtype}. Write Parquet."
                )


def typed_batches(part: Part, names: list[str], as_text: Collection[str]) -> Iterable[pl.DataFrame]:
    """A file's columns as Polars has them, for an output of another format."""
    # With no column at all, Polars would give no row either.
    names = names or part.values.collect_schema().names()[:1]
    return part.select(names, as_text).collect_batches(engine="streaming")


def merged(names: Iterable[str], kept: pl.DataFrame, new: Iterable[pl.Series]) -> pl.DataFrame:
    """The columns of these names, each from `new` if it is there."""
    columns = {column.name: column for column in (*kept, *new)}
    return pl.DataFrame({name: columns[name] for name in names})


def write_each(write: Callable[[T], object], batches: Iterable[T]) -> None:
    """Write each batch on another thread, in order, while this one prepares the next."""
    with ThreadPoolExecutor(1) as pool:
        writing: Future[object] | None = None
        for batch in batches:
            if writing:
                writing.result()
            writing = pool.submit(write, batch)
        if writing:
            writing.result()


def is_not_flat(dtype: pl.DataType) -> bool:
    """Whether no cell of a text file or a sheet can hold such a value."""
    return dtype.is_nested() or isinstance(dtype, pl.Binary | pl.Object | pl.BaseExtension)
