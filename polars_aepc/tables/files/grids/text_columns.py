"""Typing the text columns of a frame, by the rules that type those of a file."""

from functools import cache
from typing import NamedTuple

import polars as pl

from polars_aepc.tables import ColumnError, parsers, unnamed
from polars_aepc.tables.files.grids.cell_counts import AMOUNTS, KINDS
from polars_aepc.tables.files.grids.column_types import find_types
from polars_aepc.tables.files.grids.grid import Grid
from polars_aepc.tables.files.grids.header import Header
from polars_aepc.tables.files.options import ReadOptions

_TEXT = pl.col("text")


class TextType(NamedTuple):
    """How a column's text was read: the name of its `Kind`, and any currency or unit."""

    kind: str
    unit: str | None = None

    def parse(self, column: pl.Series) -> pl.Series:
        """The values of text that is written in this way.

        Later rows may be written more fully than those that were typed, with decimals or a time of
        day. A mark or an order of day and month that the type has fixed still holds.

        Raises:
            ColumnError: A cell is none of these, or has another unit.
        """
        cells = unnamed(column).cast(pl.String).to_frame("text").select(parsers.present(_TEXT))
        for reader in _readers(self):
            values = cells.select(reader).to_series()
            if values.null_count() == cells.to_series().null_count():
                return values.alias(column.name)
        found = cells.filter(values.is_null()).drop_nulls().item(0, 0)
        family, unit = KINDS[self.kind].family, f" in {self.unit!r}" * bool(self.unit)
        raise ColumnError(
            f"Column {column.name!r} should hold {self.kind if family == 'other' else family}s"
            f"{unit}, written as in training, but has {found[:60]!r}."
        )


def type_text(frame: pl.DataFrame) -> tuple[dict[str, TextType], dict[str, str]]:
    """The type of each String column that holds numbers, dates, times or booleans.

    Also gives, for each column for which a file would be refused, why it stays text.
    """
    names = [name for name, dtype in frame.schema.items() if dtype == pl.String]
    if not names:
        return {}, {}
    cells = pl.DataFrame([frame.get_column(name) for name in names]).lazy()
    grid = Grid("the table", cells, frame.height, Header(names, len(names), start=0))
    found = find_types(grid, ReadOptions(checked=()), lambda *_: None)
    types = {name: TextType(kind, found.units.get(name)) for name, kind in found.kinds.items()}
    return types, found.doubts


@cache
def _readers(text_type: TextType) -> list[pl.Expr]:
    """The quickest way to read most cells of the type, and then the way that reads them all."""
    kind, unit = KINDS[text_type.kind], text_type.unit
    quick = kind.read(_TEXT)
    if kind.family == "other":
        return [quick]
    if text_type.kind == "instant":
        return [quick, pl.coalesce(quick, parsers.datetime(_TEXT).dt.replace_time_zone("UTC"))]
    if kind.family == "date":
        wider = (k for name, k in KINDS.items() if name.endswith("datetime"))
        local = [k.read(_TEXT) for k in wider if k.choice in (None, kind.choice)]
        return [quick, pl.coalesce(*local, parsers.instant(_TEXT).dt.replace_time_zone(None))]
    has_comma = kind.choice == ","
    if text_type.kind in AMOUNTS:
        # Planning the query for amounts takes 3 ms, which is most of one row's prediction.
        bare = _TEXT.str.replace(unit or "", "", literal=True).str.strip_chars()
        quick = KINDS["grouped comma number" if has_comma else "grouped number"].read(bare)
        quick = quick / pl.when(_TEXT.str.contains("%", literal=True)).then(100).otherwise(1)
    has_the_unit = parsers.unit(_TEXT).fill_null(unit or "") == (unit or "")
    return [quick, pl.when(has_the_unit).then(KINDS[AMOUNTS[has_comma]].read(_TEXT))]
