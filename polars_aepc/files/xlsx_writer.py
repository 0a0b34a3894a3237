"""Writing rows to a workbook, in which text stays text."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from polars_aepc.errors import TableFileError

_MOST_ROWS, _MOST_COLUMNS, _LONGEST_TEXT = 1_048_575, 16_384, 32_767
# Excel keeps 15 digits, and has no dates before these.
_LARGEST_WHOLE, _FIRST_YEAR = 10**15, 1900
_FORMATS = {pl.Date: "yyyy-mm-dd", pl.Datetime: "yyyy-mm-dd hh:mm:ss", pl.Time: "hh:mm:ss"}


def write_xlsx(
    rows: pl.LazyFrame,
    columns: Sequence[pl.Expr],
    gaps: Mapping[str, pl.Expr],
    draft: Path,
    path: Path,
) -> None:
    """One sheet, a row at a time. A value that a cell cannot hold exactly is written as text.

    Args:
        gaps: For some columns, the text to write where they are null.
        draft: Where to write it.
        path: Its name in messages.
    """
    import xlsxwriter

    schema = rows.select(columns).collect_schema()
    if len(schema) > _MOST_COLUMNS:
        _refuse(path, f"{_MOST_COLUMNS:,} columns")
    fallbacks = [gaps.get(name, pl.lit(None)) for name in schema]
    cells = rows.select(e.alias(str(j)) for j, e in enumerate([*columns, *fallbacks]))
    options = {"constant_memory": True, "tmpdir": draft.parent, "use_zip64": True}
    try:
        with xlsxwriter.Workbook(draft, options) as book:
            sheet, bold = book.add_worksheet(), book.add_format({"bold": True})
            styles = {kind: book.add_format({"num_format": f}) for kind, f in _FORMATS.items()}
            formats = [styles.get(dtype.base_type()) for dtype in schema.dtypes()]
            sheet.freeze_panes(1, 0)
            for j, name in enumerate(schema):
                sheet.set_column(j, j, min(max(len(name) + 2, 19 if formats[j] else 10), 40))
                _write_cell(sheet, 0, j, name, bold, path)
            batches = cells.collect_batches(chunk_size=10_000, engine="streaming")
            for i, row in enumerate((row for batch in batches for row in batch.iter_rows()), 1):
                if i > _MOST_ROWS:
                    _refuse(path, f"{_MOST_ROWS:,} rows")
                for j, style in enumerate(formats):
                    value = row[j + len(formats)] if row[j] is None else row[j]
                    _write_cell(sheet, i, j, value, style, path)
    except xlsxwriter.exceptions.FileCreateError as error:
        raise TableFileError(f"Cannot write {path}: {error}") from error


def _write_cell(sheet: Any, i: int, j: int, value: Any, style: Any, path: Path) -> None:
    """XlsxWriter's own `write` would make a formula or a link of text that looks like one."""
    if value is None:
        return
    if isinstance(value, bool):
        sheet.write_boolean(i, j, value)
    elif isinstance(value, str) or not _fits_a_cell(value, is_time=style is not None):
        if len(text := str(value)) > _LONGEST_TEXT:
            _refuse(path, f"{_LONGEST_TEXT:,} characters in a cell")
        # XlsxWriter takes this shape for markup of its own, and would not escape it.
        if text.startswith("<r>") and text.endswith("</r>"):
            sheet.write_rich_string(i, j, text[0], text[1], text[2:])
        else:
            sheet.write_string(i, j, text, style if i == 0 else None)
    elif style is not None:
        sheet.write_datetime(i, j, value, style)
    else:
        sheet.write_number(i, j, value)


def _fits_a_cell(value: Any, *, is_time: bool) -> bool:
    if is_time:
        return getattr(value, "year", _FIRST_YEAR) >= _FIRST_YEAR and not getattr(
            value, "tzinfo", 0
        )
    if isinstance(value, float):
        return math.isfinite(value)
    return bool(abs(value) < _LARGEST_WHOLE and float(f"{value:.15g}") == float(value))


def _refuse(path: Path, most: str) -> None:
    raise TableFileError(
        f"Cannot write {path}: a sheet holds at most {most}. Write CSV or Parquet."
    )
