"""Rows from files, with what it takes to write them back as they came."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

import polars as pl
import polars.selectors as cs

from polars_aepc.columns import by_name, family, require
from polars_aepc.errors import ColumnError
from polars_aepc.files.grid import Dialect
from polars_aepc.files.options import option

_PREFIX = "\x1f"


def as_written(name: str) -> str:
    """The name under which a column's cells are kept as they were written."""
    return _PREFIX + name


@dataclass(frozen=True)
class Table:
    """One query for both a table's values and their spelling, so that it is read once.

    Attributes:
        source: What to call it in a message.
        rows: The typed columns, and for a text file or a sheet each one's `as_written` too.
        n_rows: How many there are.
        codes: The text columns that hold digits, such as 00123.
        strings: The columns that a workbook stored as text.
    """

    source: str
    rows: pl.LazyFrame
    n_rows: int
    dialect: Dialect = field(default_factory=Dialect)
    codes: Collection[str] = ()
    strings: Collection[str] = ()

    @property
    def values(self) -> pl.LazyFrame:
        """The typed columns."""
        return values_of(self.rows)


def values_of(rows: pl.LazyFrame) -> pl.LazyFrame:
    """The rows without their cells as written."""
    return rows.drop(cs.starts_with(_PREFIX))


def combine(tables: Sequence[Table], is_free: Collection[str]) -> Table:
    """The rows of several tables. It is written back as the first was.

    Args:
        is_free: The columns that may become text, if they are that in any of the tables.
    """
    if len(tables) == 1:
        return tables[0]
    schemas = [table.rows.collect_schema() for table in tables]
    text = {n for schema in schemas for n, dtype in schema.items() if dtype == pl.String}
    text &= {*is_free, *(name for table in tables for name in table.codes)}
    # Cells with two decimal marks cannot go into one file as they are.
    is_alike = len({table.dialect.decimal for table in tables}) == 1
    common = set.intersection(*map(set, schemas))
    frames = []
    for table, schema in zip(tables, schemas, strict=True):
        retyped = [n for n in text if as_written(n) in schema and schema[n] != pl.String]
        rows = table.rows.with_columns(by_name(as_written(name)).alias(name) for name in retyped)
        spare = [n for n in schema if n.startswith(_PREFIX) and not (is_alike and n in common)]
        frames.append((table.source, rows.drop(cs.by_name(spare))))
    return replace(
        tables[0],
        rows=stack(frames),
        n_rows=sum(table.n_rows for table in tables),
        codes=text,
        strings=set.intersection(*(set(table.strings) for table in tables)),
    )


def stack(frames: Sequence[tuple[str, pl.LazyFrame]]) -> pl.LazyFrame:
    """The rows of several named frames, with columns matched by name.

    Integers may meet floats, but numbers may not meet text, which would turn them into text.
    """
    first_source, first = frames[0]
    names = values_of(first).collect_schema()
    seen: dict[str, tuple[str, pl.DataType]] = {}
    for source, frame in frames:
        schema = values_of(frame).collect_schema()
        require(names, schema, source)
        require(schema, names, first_source)
        for name, dtype in schema.items():
            if dtype == pl.Null:
                continue
            other_source, other = seen.setdefault(name, (source, dtype))
            if family(dtype) != family(other):
                hint = f" If it is text, say so with {option('text')}."
                raise ColumnError(
                    f"Column {name!r} is {other} in {other_source} but {dtype} in {source}."
                    + hint * (pl.String in (dtype, other))
                )
    return pl.concat([frame for _, frame in frames], how="diagonal_relaxed")
