"""Noticing a row of totals or subtotals, which would pass for the table's greatest outlier.

A total equals the sum of the rows next to it. So do some ordinary rows, such as the 3 in 1, 2, 3,
so a row is refused only if chance is a very unlikely explanation.
"""

import math
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from polars_aepc.tables import TableFileError, unused_name
from polars_aepc.tables.files.grids.grid import Grid, is_filled
from polars_aepc.tables.files.options import option

_CELLS_AT_EACH_END, _MOST_COLUMNS = 50_000, 100
# A total may be followed by a mean and a count, and subtotals may start after a group of one row.
_OUTER_ROWS = 3
_MOST_SUBTOTALS = 8
# A total of unrounded numbers differs a little from the sum of the rounded ones.
_TOLERANCE = 1e-3
# The greatest chance of a coincidence at which a row is refused.
_CHANCE_AT_AN_END, _CHANCE_ELSEWHERE = 1e-3, 1e-7
_CHANCE_OF_A_GAP = 1e-2
_CALLED_A_TOTAL = re.compile(r"\b((sub)?total\w{,2}|totaal|sum(me)?|gesamt|합계|총계|계)\b", re.I)


class _Amounts(NamedTuple):
    """The rows at both ends of a table, with one between that sums the rest if there are more.

    Attributes:
        numbers: Each row's number in the file, or 0 for the one between.
        values: The numeric columns, with 0 where a value is missing.
        has_gap: Whether a row has a blank in a column that nearly all the others fill.
        text: Each row's cells, joined.
    """

    numbers: np.ndarray
    values: np.ndarray
    has_gap: np.ndarray
    text: np.ndarray

    def reversed(self) -> "_Amounts":
        return _Amounts(*(array[::-1] for array in self))


def check_for_totals(grid: Grid, numeric: Mapping[str, pl.Expr]) -> None:
    """Refuse a row that holds the sum of those above or below it, in any `numeric` column."""
    values = [value.cast(pl.Float64) for value in list(numeric.values())[:_MOST_COLUMNS]]
    if not values or grid.n_rows < 3:
        return
    rows = _rows_at_the_ends(grid, [value.alias(str(j)) for j, value in enumerate(values)])
    with np.errstate(all="ignore"):
        if number := _find_total(rows) or _find_total(rows.reversed()):
            raise TableFileError(
                f"{grid.source}: row {number} is a row of totals: it holds the sum of other rows. "
                f"Delete it and any like it; or if it is data, say so with {option('keep_totals')}."
            )


def _rows_at_the_ends(grid: Grid, values: list[pl.Expr]) -> _Amounts:
    n_head = min(max(_CELLS_AT_EACH_END // grid.header.width, 20), grid.n_rows)
    n_tail = min(n_head, grid.n_rows - n_head)
    n_between = grid.n_rows - n_head - n_tail
    number = unused_name("number", grid.cells.collect_schema())
    ends = pl.concat(
        grid.cells.slice(start, length)
        .collect(engine="streaming")
        .with_row_index(number, grid.header.start + start + 1)
        for start, length in [(0, n_head), (grid.n_rows - n_tail, n_tail)][: 1 + bool(n_tail)]
    ).filter(is_filled(pl.exclude(number)))
    cells = ends.drop(number)[:, :_MOST_COLUMNS]
    is_blank = cells.select(pl.all().fill_null("") == "").to_numpy()
    rows = _Amounts(
        ends[number].to_numpy(),
        np.nan_to_num(ends.select(values).to_numpy(), posinf=0, neginf=0),
        (is_blank & (is_blank.sum(axis=0) <= max(0.3 * len(is_blank), 1))).any(axis=1),
        cells.select(pl.concat_str(pl.all(), separator=" ", ignore_nulls=True)).to_numpy()[:, 0],
    )
    if not n_between:
        return rows
    # Summing the rest takes a pass, so it is done only if a first or last row is very large.
    outer = np.abs(np.vstack([rows.values[:_OUTER_ROWS], rows.values[-_OUTER_ROWS:]])).max(axis=0)
    rest = np.full(len(values), np.inf)
    if (2 * outer > np.abs(rows.values[_OUTER_ROWS:-_OUTER_ROWS]).sum(axis=0)).any():
        sums = grid.cells.slice(n_head, n_between).select(value.sum() for value in values)
        rest = sums.collect(engine="streaming").to_numpy()[0]
    place = int(np.searchsorted(rows.numbers, grid.header.start + n_head + 1))
    between: tuple[Any, ...] = (0, rest, False, "")
    return _Amounts(*(np.insert(a, place, x, axis=0) for a, x in zip(rows, between, strict=True)))


def _find_total(rows: _Amounts) -> int | None:
    """The number of the first total, each total being the sum of the rows since the one before."""
    units = _units(rows.values[rows.numbers > 0])
    for first in range(_OUTER_ROWS):
        found: list[int] = []
        chance, start = 1.0, first
        summed = np.ones(len(units), bool)
        while start < len(rows.numbers) and len(found) < _MOST_SUBTOTALS:
            # Subtotals all sum the same columns.
            chances = _chances(_Amounts(*(array[start:] for array in rows)), units)
            chances[:, ~summed] = np.inf
            best = int(chances.min(axis=1).argmin())
            if not (summed := np.isfinite(chances[best])).any():
                break
            chance, start = chance * chances[best].min(), start + best + 1
            found.append(int(rows.numbers[start - 1]))
            # Each row that these totals leave unexplained demands stronger evidence.
            left_over = first + len(rows.numbers) - start
            if chance < max(_CHANCE_AT_AN_END * 0.1**left_over, _CHANCE_ELSEWHERE):
                return found[0]
    return None


def _chances(rows: _Amounts, units: np.ndarray) -> np.ndarray:
    """For each cell that is about the sum of those above, how likely chance is to make it so.

    For any other cell it is infinite.
    """
    x = rows.values
    above, terms = np.cumsum(x, axis=0) - x, np.cumsum(x != 0, axis=0) - (x != 0)
    miss, size = np.abs(x - above), np.abs(x)
    # Numbers of both signs cancel, and then their sum is no rare value.
    is_sum = (miss <= _TOLERANCE * size) & (3 * size > np.cumsum(size, axis=0)) & (terms > 0)
    # A second 999999999 is close to the sum above it too, but misses by all the other terms.
    others = np.cumsum(size, axis=0) - size - np.roll(np.maximum.accumulate(size), 1, axis=0)
    is_sum &= (rows.numbers[:, None] > 0) & ((terms == 1) | (miss <= 0.1 * others))
    # A match in one of many columns is likelier by chance than a match in all of them.
    tries = (x != 0).sum(axis=1, keepdims=True) / is_sum.sum(axis=1, keepdims=True).clip(1)
    # A sum of few terms proves little, however many digits match: all may be multiples of 1/9.
    chances = tries * np.maximum(np.maximum(miss, units) / others / terms, 0.1**terms / 2)
    chances *= np.where(rows.has_gap, _CHANCE_OF_A_GAP, 1)[:, None]
    # A row that repeats the one above is common, and so is a series that doubles.
    doubles = np.abs(2 * np.roll(x, 1, axis=0) - x) <= 10 * _TOLERANCE * size
    chances = np.where((terms > 1) & ~doubles, chances.clip(max=1), 1)
    for i in np.flatnonzero((is_sum & (terms > 1)).any(axis=1)):
        chances[i] *= not _CALLED_A_TOTAL.search(rows.text[i])
    return np.where(is_sum, chances, np.inf)


def _units(values: np.ndarray) -> np.ndarray:
    """For each column, the step that all its values are multiples of, such as 0.01 or 100."""
    scales = 10.0 ** (12 - np.ceil(np.log10(np.abs(values).max(axis=0).clip(math.ulp(1)))))
    units: np.ndarray = np.gcd.reduce(np.rint(values * scales).astype(np.int64), axis=0) / scales
    return units
