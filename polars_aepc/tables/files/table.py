"""The rows of one or more files as one table."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import polars as pl

from polars_aepc.display import counted
from polars_aepc.tables import ColumnError, family_of, require
from polars_aepc.tables.files.grids.part import GridPart
from polars_aepc.tables.files.options import option
from polars_aepc.tables.files.part import Part


@dataclass(frozen=True)
class Table:
    """Files with the same columns. `values` has all their typed rows, with partition columns."""

    parts: Sequence[Part]
    values: pl.LazyFrame

    @property
    def source(self) -> str:
        """What to call it in a message."""
        return str(self.parts[0].file)

    @property
    def n_rows(self) -> int:
        """How many rows it has."""
        return sum(part.n_rows for part in self.parts)

    @property
    def index(self) -> set[str]:
        """The numeric columns that pandas saved as the frame's index."""
        return {name for part in self.parts for name in part.index}

    def notices(self) -> list[str]:
        """What a command should tell its user about the reading."""
        notices = []
        for grid in (part.grid for part in self.parts if isinstance(part, GridPart)):
            if grid.csv and grid.csv.encoding != "utf-8":
                notices.append(f"Read {grid.source} as {grid.csv.encoding} (see --encoding)")
            if grid.n_notes:
                notes = counted(grid.n_notes, "row")
                notices.append(f"Dropped {notes} of notes under the table in {grid.source}")
        return notices


def combine(parts: Sequence[Part], may_become_text: Collection[str] = ()) -> Table:
    """The files as one table. A column in `may_become_text` is text if it is in any file."""
    if len(parts) == 1:
        return Table(parts, parts[0].values.with_columns(parts[0].partition()))
    grids = [part for part in parts if isinstance(part, GridPart)]
    _check_units(grids)
    schemas = [part.values.collect_schema() for part in parts]
    text = {n for schema in schemas for n, dtype in schema.items() if dtype == pl.String}
    text &= {*may_become_text, *(name for part in grids for name in part.types.codes)}
    frames = []
    for part, schema in zip(parts, schemas, strict=True):
        retyped = [name for name in text if schema.get(name, pl.String) != pl.String]
        rows = part.select(schema.names(), retyped) if retyped else part.values
        frames.append((str(part.file), rows.with_columns(part.partition())))
    return Table(parts, stack(frames))


def _check_units(parts: Sequence[GridPart]) -> None:
    seen: dict[str, tuple[str, GridPart]] = {}
    for part in parts:
        for name, unit in part.types.units.items():
            first_unit, first = seen.setdefault(name, (unit, part))
            if unit != first_unit:
                raise ColumnError(
                    f"Column {name!r} is in {first_unit!r} in {first.file} but in {unit!r} in "
                    f"{part.file}. Convert it, or read it as text with {option('text')}."
                )


def stack(frames: Sequence[tuple[str, pl.LazyFrame]]) -> pl.LazyFrame:
    """The rows of several named frames, with columns matched by name.

    Integers may meet floats, but numbers may not meet text, which would turn them into text.
    """
    first_source, first = frames[0]
    names = first.collect_schema()
    seen: dict[str, tuple[str, pl.DataType]] = {}
    for source, frame in frames:
        schema = frame.collect_schema()
        require(names, schema, source)
        require(schema, names, first_source)
        for name, dtype in schema.items():
            if dtype == pl.Null:
                continue
            other_source, other = seen.setdefault(name, (source, dtype))
            if family_of(dtype) != family_of(other):
                hint = f" If it is text, say so with {option('text')}."
                raise ColumnError(
                    f"Column {name!r} is {other} in {other_source} but {dtype} in {source}."
                    + hint * (pl.String in (dtype, other))
                )
    return pl.concat([frame for _, frame in frames], how="diagonal_relaxed")
