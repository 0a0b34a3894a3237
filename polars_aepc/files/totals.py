"""Noticing a row of totals under a table, which would pass for its greatest outlier."""

import math

import polars as pl

from polars_aepc.columns import by_name
from polars_aepc.errors import TableFileError
from polars_aepc.files.grid import Grid

_WORDS = r"(?i)^((grand )?totals?|sum|summe|gesamt|totaal|totale|합계|총계|계):?$"
_LAST_ROWS = 20


def check_last_row(grid: Grid, values: pl.LazyFrame) -> None:
    """Refuse a last row that calls itself a total, and holds the sum of some column."""
    last = grid.cells.slice(max(grid.n_rows - _LAST_ROWS, 0)).collect(engine="streaming")
    filled = [(i, row) for i, row in enumerate(last.iter_rows()) if any(row)]
    if not filled:
        return
    index, row = filled[-1]
    if not pl.Series(row, dtype=pl.String).str.strip_chars().str.contains(_WORDS).any():
        return
    numbers = [by_name(n) for n, dtype in values.collect_schema().items() if dtype.is_numeric()]
    sums = values.select(
        pl.struct(sum=x.sum(), last=x.last()).alias(str(j)) for j, x in enumerate(numbers)
    )
    for [found] in sums.collect(engine="streaming"):
        if found["last"] and math.isclose(found["sum"], 2 * found["last"], rel_tol=1e-3):
            number = grid.header.start + grid.n_rows - last.height + index + 1
            raise TableFileError(f"{grid.source}: row {number} is a row of totals. Delete it.")
