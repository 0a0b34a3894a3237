"""A workbook's sheet as a `Grid`."""

import zipfile
from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

import polars as pl
from python_calamine import CalamineError, CalamineWorkbook, CellError

from polars_aepc.tables import TableFileError
from polars_aepc.tables.files.grids.grid import Grid, column_names, is_filled, without_footer
from polars_aepc.tables.files.grids.header import find_header, head_rows
from polars_aepc.tables.files.options import ReadOptions, option
from polars_aepc.tables.files.xlsx.survey import SheetSurvey, Workbook

_DAMAGE = (CalamineError, LookupError, OverflowError, ParseError, RuntimeError, zipfile.BadZipFile)
_DAY_AFTER_9999 = 2_958_466


def read_xlsx(path: Path, name: str, reading: ReadOptions) -> Grid:
    """Read one sheet into memory. A formula gives the value that was last calculated."""
    try:
        book = Workbook(path, name)
        sheet_name, survey = _choose_sheet(book, name, reading.sheet)
        book.check(sheet_name, survey)
        with path.open("rb") as file:
            sheet = CalamineWorkbook.from_filelike(file).get_sheet_by_name(
                sheet_name, load_merged_cells=True
            )
        rows = sheet.to_python(skip_empty_area=False, preserve_errors=True, empty_as_none=True)
    except _DAMAGE as error:
        raise TableFileError(
            f"{name} cannot be read: it is damaged, has a password, or is not an xlsx workbook "
            f"({error})."
        ) from error
    columns: dict[int, list[Any]] = {
        j: list(column)
        for j, column in enumerate(zip(*rows, strict=True))
        if column.count(None) < len(column)
    }
    del rows
    for j, column in columns.items():
        _restore_extreme_dates(column, j, survey, book.counts_from_1904)
    n_head = head_rows(len(columns)) + (reading.header_row or 0)
    head = zip(*(map(_as_text, column[:n_head]) for column in columns.values()), strict=True)
    header = find_header([[cell or "" for cell in row] for row in head], name, reading.header_row)
    _fill_merged_cells(columns, sheet.merged_cell_ranges, header.start, name)

    bodies = (column[header.start :] for column in columns.values())
    margin = min(columns)
    names = column_names(header, name, (j - margin for j in columns))
    stored = dict(zip(names, bodies, strict=True))
    cells = pl.DataFrame({name: _column_as_text(own) for name, own in stored.items()})
    filled = cells.select(is_filled(pl.all())).to_series()
    n_rows = filled.arg_true()[-1] + 1 if filled.any() else 0
    grid = Grid(
        name,
        cells.lazy(),
        n_rows,
        header,
        first_blank=None if filled.all() else filled.arg_min(),
        stored=stored,
        fractions={name for name, own in stored.items() if any(map(_is_fraction, own))},
    )
    return without_footer(grid)


def _choose_sheet(book: Workbook, name: str, wanted: str | None) -> tuple[str, SheetSurvey]:
    """The first sheet that has anything, unless a later one has more."""
    names = ", ".join(map(repr, book.sheet_names))
    if wanted is not None:
        if wanted not in book.sheet_names:
            raise TableFileError(f"{name} has no sheet {wanted!r}; it has: {names}.")
        return wanted, book.survey(wanted)
    sheets = [(sheet, found) for sheet in book.visible if (found := book.survey(sheet)).filled]
    if not sheets:
        raise TableFileError(f"{name} is empty.")
    if max(sheets, key=lambda sheet: sheet[1].filled) is not sheets[0]:
        raise TableFileError(
            f"{name} has the sheets {names}, and the first is not the largest. Choose one with "
            f"{option('sheet')}."
        )
    return sheets[0]


def _restore_extreme_dates(
    column: list[Any], index: int, survey: SheetSurvey, counts_from_1904: bool
) -> None:
    """Mend the dates before the first day, which calamine gives as midnight, and the very last."""
    types = set(map(type, column))
    if time in types:
        start = datetime(1904, 1, 1) if counts_from_1904 else datetime(1899, 12, 30)
        negative = pl.concat(survey.negative).filter(column=index)
        for row, days in negative.select("row", "value").iter_rows():
            if isinstance(column[row], time):
                moment = start + timedelta(milliseconds=round(days * 86_400_000))
                column[row] = moment.date() if days.is_integer() else moment
    if float in types and {date, datetime} & set(map(type, column)):
        for row, cell in enumerate(column):
            if isinstance(cell, float) and _DAY_AFTER_9999 - 1e-8 < cell <= _DAY_AFTER_9999:
                column[row] = datetime.max


def _fill_merged_cells(
    columns: dict[int, list[Any]], ranges: list[Any], start: int, name: str
) -> None:
    """A value that is merged down several rows of data belongs to each of them."""
    ends: dict[int, int] = {}
    for (top, left), (bottom, _) in sorted(ranges):
        if top < ends.get(left, 0):
            raise TableFileError(f"{name} is damaged: its merged cells overlap.")
        ends[left], column = bottom + 1, columns.get(left, [])
        if start <= top < len(column):
            column[top : bottom + 1] = [column[top]] * len(column[top : bottom + 1])


def _column_as_text(column: list[Any]) -> pl.Series:
    if not set(map(type, column)) <= {float, type(None)}:
        return pl.Series(list(map(_as_text, column)), dtype=pl.String)
    # Most columns are numbers alone, which Polars formats ten times as fast.
    return pl.Series(column, dtype=pl.Float64).cast(pl.String).str.strip_suffix(".0")


def _as_text(cell: Any) -> str | None:
    """A cell as a CSV would have it."""
    return _FORMATTERS.get(type(cell), str)(cell)


def _duration_as_text(span: timedelta) -> str:
    hours, rest = divmod(abs(span), timedelta(hours=1))
    return f"{'-' * (span < timedelta())}{hours}:{str(rest).partition(':')[2]}"


def _is_fraction(cell: object) -> bool:
    return isinstance(cell, float) and not (cell.is_integer() and abs(cell) < 1e16)


_FORMATTERS: dict[type, Callable[[Any], str | None]] = {
    float: lambda x: repr(x).removesuffix(".0"),
    bool: lambda flag: "true" if flag else "false",
    timedelta: _duration_as_text,
    CellError: lambda error: str(error.value),
    type(None): lambda _: None,
}
