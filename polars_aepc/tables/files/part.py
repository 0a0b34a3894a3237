"""The rows of one file, with what a writer needs to copy its columns as they came."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import polars as pl
import polars.selectors as cs

from polars_aepc.tables.files.formats import Format
from polars_aepc.tables.files.locations.find import TableFile


@dataclass(frozen=True, kw_only=True)
class Part:
    """One file of a table. Each format that holds more than Polars reads has a subclass.

    Attributes:
        values: The typed columns, without those of the file's partition.
        index: The numeric columns that pandas saved as the frame's index.
    """

    file: TableFile
    format: Format
    values: pl.LazyFrame
    n_rows: int
    index: Collection[str] = ()

    def changed_by_typing(self, names: Sequence[str]) -> set[str]:
        """Those of the columns whose typed values lack something that the file holds."""
        return set()

    def select(self, names: Sequence[str], as_text: Collection[str] = ()) -> pl.LazyFrame:
        """Some columns, of which those in `as_text` are as written if the file is text."""
        return self.values.select(cs.by_name(names))

    def cuts(self, least_rows: int) -> list[int]:
        """The rows at which the file can be cut cheaply into pieces of at least `least_rows`."""
        return [0]

    def partition(self) -> list[pl.Expr]:
        """A constant for each key of the file's partition that is not among its own columns."""
        own = self.values.collect_schema() if self.file.partition else ()
        keys = self.file.partition.items()
        return [
            pl.lit(value, dtype).alias(name) for name, (value, dtype) in keys if name not in own
        ]
