"""A workbook's sheet as a `Grid`."""

from pathlib import Path
from typing import Any

import polars as pl

from polars_aepc.errors import TableFileError
from polars_aepc.files.grid import Dialect, Grid, column_names
from polars_aepc.files.header import find_header, head_rows
from polars_aepc.files.options import Reading, option

_ERRORS = {"Div0": "#DIV/0!", "NA": "#N/A", "Name": "#NAME?", "Num": "#NUM!", "Ref": "#REF!"}
_STORED_TIME = r"^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(\.\d+)?$"


def read_xlsx(path: Path, reading: Reading) -> Grid:
    """A sheet is held in memory. A formula gives the value that was last calculated."""
    import fastexcel

    try:
        book = fastexcel.read_excel(path)
        sheet = _choose_sheet(book, path, reading.sheet)
        # As text a number has only nine decimals, and as a float it cannot be told from text.
        floats, flags = (pl.DataFrame(_load(book, sheet.name, t)) for t in ("float", "boolean"))
        text = _with_errors(sheet)
    except fastexcel.FastExcelError as error:
        raise TableFileError(f"{path} cannot be read: {str(error).splitlines()[0]}") from error
    columns = [_spelled(*parts) for parts in zip(text, floats, flags, strict=True)]
    cells = pl.DataFrame([own["cell"].alias(str(j)) for j, own in enumerate(columns)])
    head = cells.head(head_rows(cells.width) + (reading.header_row or 0)).fill_null("").rows()
    header = find_header(head, path, reading.header_row)
    cells.columns = column_names(header, path)
    bodies = {name: own[header.start :] for name, own in zip(cells.columns, columns, strict=True)}
    return Grid(
        path,
        cells[header.start :].lazy(),
        cells.height - header.start,
        header,
        Dialect(has_header=header.names is not None),
        fractions={name for name, own in bodies.items() if own["is_fraction"].any()},
        strings={name for name, own in bodies.items() if own["is_text"].all()},
    )


def _load(book: Any, name: str, dtype: str) -> Any:
    return book.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype)


def _choose_sheet(book: Any, path: Path, name: str | None) -> Any:
    """The first sheet that has anything, unless a later one has more."""
    names = ", ".join(map(repr, book.sheet_names))
    if name is not None:
        if name not in book.sheet_names:
            raise TableFileError(f"{path} has no sheet {name!r}; it has: {names}.")
        return _load(book, name, "string")
    sheets = [_load(book, name, "string") for name in book.sheet_names]
    sheets = [sheet for sheet in sheets if sheet.visible == "visible" and sheet.width]
    if not sheets:
        raise TableFileError(f"{path} is empty.")
    if max(sheets, key=lambda sheet: sheet.width * sheet.height) is not sheets[0]:
        raise TableFileError(
            f"{path} has the sheets {names}, and the first is not the largest. Choose one with "
            f"{option('sheet')}."
        )
    return sheets[0]


def _with_errors(sheet: Any) -> list[pl.Series]:
    """Each column as text. A cell such as #DIV/0! would otherwise pass for an empty one."""
    batch, errors = sheet.to_arrow_with_errors()
    columns = pl.DataFrame(batch).get_columns()
    found: dict[int, dict[int, str]] = {}
    for error in errors.errors if errors else []:
        row, column = error.offset_position
        kind = error.detail.rpartition("(")[2].rstrip(")'")
        found.setdefault(column, {})[row] = _ERRORS.get(kind, "#VALUE!")
    for column, cells in found.items():
        columns[column].scatter(list(cells), list(cells.values()))
    return columns


def _spelled(text: pl.Series, floats: pl.Series, flags: pl.Series) -> pl.DataFrame:
    """Each cell as a CSV would have it, and whether it is stored as a fraction, or as text."""
    cell, x = pl.col("cell"), pl.col("x")
    # Only numbers and booleans can be read as a flag.
    is_flag, is_time = pl.col("flag").is_not_null(), cell.str.contains(_STORED_TIME)
    is_number = is_flag & ~cell.is_in(["true", "false"])
    is_whole = (x % 1 == 0) & (x.abs() < 2**53)
    digits = pl.when(is_whole).then(x.cast(pl.Int64, strict=False).cast(pl.String))
    has_clock = (is_time & ~cell.str.ends_with(" 00:00:00")).any()
    time = (
        pl.when(has_clock).then(cell.str.strip_prefix("1899-12-31 ")).otherwise(cell.str.head(10))
    )
    return pl.DataFrame({"cell": text, "x": floats, "flag": flags}).select(
        cell=pl.when(is_number)
        .then(digits.otherwise(x.cast(pl.String)))
        .when(is_time)
        .then(time)
        .otherwise(cell),
        is_fraction=is_number & ~is_whole,
        is_text=~(is_flag | is_time),
    )
