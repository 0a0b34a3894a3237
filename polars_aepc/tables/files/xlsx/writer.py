"""Writing rows to a workbook, in which text stays text."""

import math
from collections.abc import Iterable, Iterator
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any

import polars as pl
import xlsxwriter
from python_calamine import CellError

from polars_aepc.tables import unnamed
from polars_aepc.tables.files.grids.grid import is_filled
from polars_aepc.tables.files.grids.part import GridPart
from polars_aepc.tables.files.output import Output, is_not_flat, typed_batches
from polars_aepc.tables.files.part import Part

_MOST_ROWS, _MOST_COLUMNS, _LONGEST_TEXT = 1_048_575, 16_384, 32_767
_DIGITS_SHOWN = 15
_DAY = timedelta(days=1)
_FORMATS = {
    date: "yyyy-mm-dd",
    datetime: "yyyy-mm-dd hh:mm:ss",
    time: "hh:mm:ss",
    timedelta: "[h]:mm:ss",
}

_Records = list[dict[str, Any]]


def write_xlsx(output: Output, draft: Path) -> None:
    """One sheet, a row at a time. A value that a cell cannot hold exactly is written as text."""
    schema = output.schema()
    output.check_types(is_not_flat)
    if len(schema) > _MOST_COLUMNS:
        _refuse(output, f"{_MOST_COLUMNS:,} columns")
    if output.table.n_rows > _MOST_ROWS:
        _refuse(output, f"{_MOST_ROWS:,} rows")
    as_text = output.text_columns()
    options = {"constant_memory": True, "tmpdir": draft.parent, "use_zip64": True}
    book = xlsxwriter.Workbook(draft, options)
    sheet, n_rows = _Sheet(book, output), 0
    try:
        sheet.write_header(schema)
        for kept, new in output.batches(lambda part: _copy(part, output.kept(part), as_text)):
            for row, more in zip(kept, _rows(new) or [{}] * len(kept), strict=True):
                row, n_rows = row | more, n_rows + 1
                for j, name in enumerate(schema):
                    sheet.write(n_rows, j, row[name])
        book.close()
    except xlsxwriter.exceptions.FileCreateError as error:
        raise OSError(*error.args[0].args) from error


def _copy(part: Part, names: list[str], as_text: set[str]) -> Iterable[_Records]:
    if not isinstance(part, GridPart):
        return map(_rows, typed_batches(part, names, as_text))
    return _stored_rows(part, names) if part.grid.stored else _parsed_rows(part, names, as_text)


def _stored_rows(part: GridPart, names: list[str]) -> Iterator[_Records]:
    """A sheet's cells, each in the type that it had."""
    is_kept = is_filled(pl.all()) | (not part.grid.has_blank_rows)
    places = part.grid.cells.select(pl.arg_where(is_kept)).collect()
    for batch in places.iter_slices():
        yield [{name: part.grid.stored[name][i] for name in names} for i in batch.to_series()]


def _parsed_rows(part: GridPart, names: list[str], as_text: set[str]) -> Iterator[_Records]:
    """A text file's values. A cell such as NA among numbers has none, and keeps its text."""
    values = [part.types.value(name).alias(name) for name in names if name not in as_text]
    for text in typed_batches(part, names, names):
        rows = zip(_rows(text.with_columns(values)), _rows(text), strict=True)
        yield [{n: cells[n] if row[n] is None else row[n] for n in names} for row, cells in rows]


def _rows(frame: pl.DataFrame) -> _Records:
    columns = [_python_values(unnamed(column)) for column in frame]
    names = frame.columns
    return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]


def _python_values(column: pl.Series) -> list[Any]:
    """The values, with text for a time that Python's types cannot hold."""
    dtype, x = column.dtype, pl.first()
    if not dtype.is_temporal():
        return column.to_list()
    unit = "ns" if dtype == pl.Time else getattr(dtype, "time_unit", None)
    fits = x.to_physical() % 1000 == 0 if unit == "ns" else x.is_not_null()
    if isinstance(dtype, pl.Date | pl.Datetime):
        fits &= x.dt.year().is_between(1, 9999)
    text = x.dt.to_string("iso")
    both = column.to_frame().select(value=pl.when(fits).then(x), text=pl.when(~fits).then(text))
    return [text if value is None else value for value, text in both.iter_rows()]


class _Sheet:
    """Writes cells by type. XlsxWriter's `write` would turn some text into formulas or links."""

    def __init__(self, book: Any, output: Output) -> None:
        self._output, self._sheet = output, book.add_worksheet()
        self._bold = book.add_format({"bold": True})
        self._styles = {kind: book.add_format({"num_format": f}) for kind, f in _FORMATS.items()}

    def write_header(self, schema: pl.Schema) -> None:
        self._sheet.freeze_panes(1, 0)
        for j, (name, dtype) in enumerate(schema.items()):
            least = 19 if dtype.is_temporal() else 10
            self._sheet.set_column(j, j, min(max(len(name) + 2, least), 40))
            self._write_text(0, j, name, self._bold)

    def write(self, i: int, j: int, value: Any) -> None:
        if value is None:
            return
        if isinstance(value, bool):
            self._sheet.write_boolean(i, j, value)
        elif isinstance(value, CellError):
            # A formula that is only the error is the one way that XlsxWriter has to write it.
            self._sheet.write_formula(i, j, value.value, None, value.value)
        elif (number := _as_number(value)) is not None:
            self._sheet.write_number(i, j, _AllDigits(number), self._styles.get(type(value)))
        else:
            self._write_text(i, j, str(value))

    def _write_text(self, i: int, j: int, text: str, style: Any = None) -> None:
        if len(text) > _LONGEST_TEXT:
            _refuse(self._output, f"{_LONGEST_TEXT:,} characters in a cell")
        # XlsxWriter takes this shape for markup of its own, and would not escape it.
        if text.startswith("<r>") and text.endswith("</r>"):
            self._sheet.write_rich_string(i, j, text[0], text[1], text[2:])
        else:
            self._sheet.write_string(i, j, text, style)


class _AllDigits(float):
    """XlsxWriter formats a number with 16 digits, and a float may need 17."""

    def __format__(self, spec: str) -> str:
        return repr(self).removesuffix(".0")


def _as_number(value: Any) -> float | None:
    """The number that a cell stores for the value, if one stands for it exactly."""
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, int | Decimal):
        is_shown = Decimal(f"{value:.{_DIGITS_SHOWN}g}") == value and abs(value) < 10**_DIGITS_SHOWN
        return float(value) if is_shown else None
    if isinstance(value, str) or getattr(value, "tzinfo", None):
        return None
    if isinstance(value, time):
        value = datetime.combine(date.min, value) - datetime.min
    elif isinstance(value, date):
        moment = value if isinstance(value, datetime) else datetime.combine(value, time())
        if moment.year < 1900:
            return None
        # Excel counts from 1 January 1900 as day 1, and counts a 29 February in that year.
        value = moment - datetime(1899, 12, 31) + _DAY * (moment >= datetime(1900, 3, 1))
    # Its times go down to the millisecond.
    return None if value.microseconds % 1000 else float(value / _DAY)


def _refuse(output: Output, most: str) -> None:
    output.refuse(f"a sheet holds at most {most}. Write CSV or Parquet.")
