"""Writing a CSV or TSV file, in which the fields that came from one keep their bytes."""

import io
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import polars as pl

from polars_aepc.tables import by_name, is_text, parsers, unnamed
from polars_aepc.tables.files.csv.fields import CsvFile, as_field, unquoted
from polars_aepc.tables.files.formats import extension, open_unzipped
from polars_aepc.tables.files.grids.cell_counts import AMOUNTS, KINDS
from polars_aepc.tables.files.grids.grid import Dialect, is_filled
from polars_aepc.tables.files.grids.part import GridPart
from polars_aepc.tables.files.output import Output, is_not_flat, merged, typed_batches, write_each
from polars_aepc.tables.files.part import Part

# A spreadsheet calculates text that starts with =, + or -, and @ if a call follows. What follows a
# sign is harmless if it is a value, or has no letter or digit.
_FORMULA = r"(?s)^\s*(=.|[+-].*\w|@.*[(|!])"
_BATCH_CELLS = 1 << 20
# These codecs read two sequences of bytes as one character, and can write back only one of them.
_NOT_REVERSIBLE = ("big5", "big5hkscs", "cp932", "cp950", "euc_jp", "shift_jis")


def write_csv(output: Output, draft: Path) -> int:
    """Write it as the first file was written, if that was a text file; else as plain UTF-8.

    Returns:
        How many cells were given a leading `'`, so that a spreadsheet does not calculate them.
    """
    output.check_types(is_not_flat)
    try:
        return _Writer(output).write(draft)
    except UnicodeEncodeError as error:
        text = error.object[error.start : error.end]
        output.refuse(f"the input's encoding has no {text!r}. Write xlsx or Parquet.")


class _Writer:
    def __init__(self, output: Output) -> None:
        self._output, self._n_formulas, parts = output, 0, output.table.parts
        grids = [part for part in parts if isinstance(part, GridPart)]
        self._first = grids[0].grid if grids and grids[0] is parts[0] else None
        self._dialect = self._first.dialect if self._first else Dialect()
        is_tsv = extension(output.path.name) == ".tsv"
        self._separator = "\t" if is_tsv else self._dialect.separator
        self._decimal = next(filter(None, map(_decimal_mark, grids)), ".")
        files = [part.grid.csv for part in grids if part.grid.csv]
        self._encoding, self._bom = _common_encoding(files)
        # Latin-1 reads each byte as a character, and so carries any bytes through unchanged.
        keeps_bytes = self._encoding in _NOT_REVERSIBLE and all(f.separator < "@" for f in files)
        self._byte_codec = "latin-1" if keeps_bytes else self._encoding
        self._as_text = output.text_columns(GridPart)

    def write(self, draft: Path) -> int:
        names = self._output.schema().names()
        with open_unzipped(draft, "wb") as file:
            file.write(self._bom)
            file.write(self._encoded(self._header(names)))
            batches = self._output.batches(self._fields)
            rows = (merged(names, kept, self._formatted(new)) for kept, new in batches)
            write_each(lambda fields: file.write(self._encoded(fields)), rows)
        return self._n_formulas

    def _header(self, names: list[str]) -> pl.DataFrame:
        has_no_names = self._first is not None and self._first.header.names is None
        if has_no_names and names == self._output.table.values.collect_schema().names():
            return pl.DataFrame()
        known = self._dialect.header if self._separator == self._dialect.separator else {}
        others = [name for name in names if name not in known]
        text = pl.DataFrame({"": others}, {"": pl.String})
        spelled = dict(zip(others, self._formatted(text).to_series(), strict=True))
        fields = [self._raw_text(known[name]) if name in known else spelled[name] for name in names]
        return pl.DataFrame({"": self._separator.join(fields)})

    def _fields(self, part: Part) -> Iterable[pl.DataFrame]:
        """The columns to copy from a file, ready to be joined by separators."""
        names = self._output.kept(part)
        if not isinstance(part, GridPart):
            return map(self._formatted, typed_batches(part, names, self._as_text))
        # Numbers with two decimal marks cannot go into one file as they are.
        kinds, has_other_mark = part.types.kinds, _decimal_mark(part) not in (None, self._decimal)
        numbers = [n for n in names if n in kinds and KINDS[kinds[n]].family == "number"]
        swapped = [parsers.swap_marks(by_name(name)) for name in numbers if has_other_mark]
        if part.grid.csv is None:
            text = (rows.with_columns(swapped) for rows in typed_batches(part, names, set(names)))
            return map(self._formatted, text)
        fields = self._written_fields(part, part.grid.csv)
        if part.grid.csv.separator == self._separator and not swapped:
            return fields
        text = (rows.select(unquoted(pl.all())).with_columns(swapped) for rows in fields)
        return (rows.select(as_field(pl.all(), self._separator)) for rows in text)

    def _written_fields(self, part: GridPart, csv: CsvFile) -> Iterator[pl.DataFrame]:
        grid, names = part.grid, part.cells.collect_schema().names()
        batches: Iterable[pl.DataFrame]
        if self._byte_codec != self._encoding:
            csv = replace(csv, encoding=self._byte_codec)
        if grid.fields is None or self._byte_codec != self._encoding:
            batches = csv.fields(names, grid.header.start, grid.n_rows)
        else:
            size = _BATCH_CELLS // len(names)
            batches = grid.fields.head(grid.n_rows).collect_batches(chunk_size=size)
        for fields in batches:
            yield fields.filter(is_filled(unquoted(pl.all()))) if grid.has_blank_rows else fields

    def _formatted(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Values from another format, as CSV fields. Numbers and dates are left to Polars."""
        return pl.DataFrame({own.name: self._field(unnamed(own)) for own in rows})

    def _field(self, column: pl.Series) -> pl.Series:
        dtype, text = column.dtype, pl.first().cast(pl.String)
        if is_text(dtype):
            column = column.cast(pl.String)
            formulas = _formulas(column)
            self._n_formulas += len(formulas)
            column = column.scatter(formulas, "'" + column[formulas]) if len(formulas) else column
            field = column.to_frame().select(as_field(text, self._separator)).to_series()
            keeps_bytes = self._byte_codec != self._encoding
            return field.map_elements(self._raw_text, pl.String) if keeps_bytes else field
        if isinstance(dtype, pl.Duration):
            return column.dt.to_string("iso")
        if self._decimal == "," and (dtype.is_float() or dtype.is_decimal()):
            text = text.str.replace(".", ",", literal=True)
            return column.to_frame().select(as_field(text, self._separator)).to_series()
        return column

    def _raw_text(self, text: str) -> str:
        return text.encode(self._encoding).decode(self._byte_codec)

    def _encoded(self, fields: pl.DataFrame) -> bytes:
        text = io.BytesIO()
        fields.write_csv(
            text,
            include_header=False,
            separator=self._separator,
            line_terminator=self._dialect.line_end,
            quote_style="never",
        )
        utf8 = text.getvalue()
        return utf8 if self._byte_codec == "utf-8" else utf8.decode().encode(self._byte_codec)


def _formulas(column: pl.Series) -> pl.Series:
    """The positions of the text that a spreadsheet would calculate."""
    suspects = column.str.contains(_FORMULA).arg_true()
    if suspects.is_empty():
        return suspects
    text = pl.lit(column[suspects]).str.strip_chars()
    unread = [KINDS[kind].read(text).is_null() for kind in (*AMOUNTS, "duration")]
    return suspects.filter(pl.select(pl.all_horizontal(unread)).to_series())


def _decimal_mark(part: GridPart) -> str | None:
    return "." if part.grid.fractions else part.types.decimal


def _common_encoding(files: list[CsvFile]) -> tuple[str, bytes]:
    """The files' encoding and byte-order mark; or if they differ, UTF-8 that Excel recognises."""
    found = {(file.encoding, file.bom) for file in files}
    if len(found) > 1:
        return "utf-8", "\ufeff".encode()
    return found.pop() if found else ("utf-8", b"")
