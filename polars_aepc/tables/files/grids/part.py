"""A text file or a sheet with its columns typed."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Self

import polars as pl
import polars.selectors as cs

from polars_aepc.display import Update
from polars_aepc.tables import by_name
from polars_aepc.tables.files.grids.cell_counts import KINDS
from polars_aepc.tables.files.grids.column_types import ColumnTypes, find_types
from polars_aepc.tables.files.grids.grid import Grid, is_filled
from polars_aepc.tables.files.grids.lossless import changed_by_typing
from polars_aepc.tables.files.grids.totals import check_for_totals
from polars_aepc.tables.files.locations.find import TableFile
from polars_aepc.tables.files.options import ReadOptions
from polars_aepc.tables.files.part import Part


@dataclass(frozen=True, kw_only=True)
class GridPart(Part):
    """A `Part` whose `values` were parsed from the text in `cells`."""

    grid: Grid
    types: ColumnTypes
    cells: pl.LazyFrame

    @classmethod
    def of(cls, file: TableFile, grid: Grid, reading: ReadOptions, show: Update) -> Self:
        """Find the types, and drop what is blank."""
        types = find_types(grid, reading, show)
        names = grid.cells.collect_schema().names()
        # A separator at the end of each row, or a margin, makes a column with no name and no cells.
        header = grid.header.names or [""] * len(names)
        names = [n for n, h in zip(names, header, strict=True) if h.strip() or n not in types.empty]
        values = {name: types.value(name).alias(name) for name in names}
        numeric = [name for name, kind in types.kinds.items() if KINDS[kind].family == "number"]
        if not reading.keep_totals:
            check_for_totals(grid, {name: values[name] for name in numeric})
        cells, n_rows = grid.cells, grid.n_rows
        if grid.has_blank_rows:
            cells = cells.filter(is_filled(pl.all()))
            n_rows = cells.select(pl.len()).collect(engine="streaming").item()
        return cls(
            file=file,
            format="csv" if grid.csv else "xlsx",
            values=_select(cells, list(values.values())),
            n_rows=n_rows,
            grid=grid,
            types=types,
            cells=cells,
        )

    def changed_by_typing(self, names: Sequence[str]) -> set[str]:
        """See `Part`. Text counts too, since its values lose the spaces around them."""
        kinds = {name: self.types.kinds[name] for name in names if name in self.types.kinds}
        text = set(names) - set(kinds) - self.types.empty
        for name in list(kinds) if self.grid.stored else []:
            # A sheet's own types stand: a number is exact, and digits that are text stay text.
            stored = {type(cell) for cell in self.grid.stored[name] if cell is not None}
            if str not in stored or stored == {str}:
                del kinds[name]
                text |= {name} if stored == {str} else set()
        return text | changed_by_typing(self.cells, kinds)

    def select(self, names: Sequence[str], as_text: Collection[str] = ()) -> pl.LazyFrame:
        """See `Part`."""
        columns = [by_name(n) if n in as_text else self.types.value(n).alias(n) for n in names]
        return _select(self.cells, columns)


def _select(cells: pl.LazyFrame, columns: list[pl.Expr]) -> pl.LazyFrame:
    """Select the columns. Empty ones are literals, which alone in `select` would give one row."""
    names = [column.meta.output_name() for column in columns]
    return cells.with_columns(columns).select(cs.by_name(names))
