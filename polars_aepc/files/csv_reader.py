"""A CSV or TSV file as a `Grid`."""

import codecs
import csv
import io
import itertools
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any

import polars as pl

from polars_aepc.errors import TableFileError
from polars_aepc.files.encoding import find_encoding, open_bytes
from polars_aepc.files.formats import extension, is_gzipped
from polars_aepc.files.grid import Dialect, Grid, column_names
from polars_aepc.files.header import Header, find_header, head_rows
from polars_aepc.files.options import Reading, option
from polars_aepc.progress import Update
from polars_aepc.wording import counted

LONGEST_LINE = 1 << 24

_SEPARATORS = [",", ";", "\t", "|"]
_SAMPLE_LINES, _SAMPLE_LINE_LENGTH = 50, 2000
_BOM = "\ufeff"


def read_csv(path: Path, reading: Reading, show: Update) -> Grid:
    """Every row is checked for its number of fields, so the file is read through."""
    try:
        encoding = codecs.lookup(reading.encoding or find_encoding(path)).name
        with _lines(path, encoding) as lines:
            sample = list(itertools.islice(lines, _SAMPLE_LINES))
        separator = reading.separator or _find_separator(sample, path)
        n_head = head_rows(max((line.count(separator) for line in sample), default=1))
        with _lines(path, encoding) as lines:
            records = _records(lines, separator, strict=False)
            n_head += reading.header_row or 0
            head = [(row, records.line_num) for row in itertools.islice(records, n_head)]
        header = find_header([row for row, _ in head], path, reading.header_row)
        names = column_names(header, path)
        skipped = head[header.start - 1][1] if header.start else 0
        scan = partial(_scan, names=names, separator=separator)
        cells = scan(path, skip_lines=skipped)
        n_rows = (
            _count_rows(path, header, skipped, separator, show) if encoding == "utf-8" else None
        )
        if n_rows is None or not _polars_agrees(cells, n_rows):
            with tempfile.TemporaryFile() as copy:
                n_rows = _copy_rows(path, encoding, header, separator, copy, show)
                # Polars keeps the file open, and it is gone when the query is.
                cells = scan(copy)
        with open_bytes(path) as file:
            has_bom = file.read(3) == codecs.BOM_UTF8
    except UnicodeError as error:
        raise TableFileError(
            f"{path} is not all {encoding} text. Name its encoding with {option('encoding')}."
        ) from error
    except (EOFError, zlib.error, csv.Error) as error:
        raise TableFileError(f"{path} cannot be read: {error}.") from error
    dialect = Dialect(
        separator=separator,
        line_end="\r\n" if sample[0].endswith("\r\n") else "\n",
        # What is written is UTF-8, which Excel only knows by its BOM.
        bom=has_bom or encoding != "utf-8",
        has_header=header.names is not None,
    )
    return Grid(path, cells, n_rows, header, dialect)


@contextmanager
def _lines(path: Path, encoding: str) -> Iterator[Iterator[str]]:
    def checked(file: IO[str]) -> Iterator[str]:
        for number, line in enumerate(iter(partial(file.readline, LONGEST_LINE + 1), ""), 1):
            if len(line) > LONGEST_LINE:
                raise TableFileError(
                    f"{path}: line {number:,} is over the limit of {LONGEST_LINE:,} characters."
                )
            yield line.removeprefix(_BOM) if number == 1 else line

    with io.TextIOWrapper(open_bytes(path), encoding, newline="") as file:
        yield checked(file)


def _records(lines: Iterator[str], separator: str, *, strict: bool) -> Any:
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))
    return csv.reader(lines, delimiter=separator, strict=strict)


def _find_separator(lines: list[str], path: Path) -> str:
    # Imported here: it takes longer to load than the rest of the package.
    import clevercsv

    sample = "\n".join(line[:_SAMPLE_LINE_LENGTH].rstrip("\r\n") for line in lines if line.strip())
    dialect = sample and clevercsv.Detector().detect(sample.replace("\0", ""), _SEPARATORS)
    return (dialect and dialect.delimiter) or ("\t" if extension(path) == ".tsv" else ",")


def _scan(source: Path | IO[bytes], names: list[str], **options: Any) -> pl.LazyFrame:
    return pl.scan_csv(
        source,
        has_header=False,
        schema=dict.fromkeys(names, pl.String),
        # Only blank rows are still too short or too long.
        missing_columns="insert",
        extra_columns="ignore",
        truncate_ragged_lines=True,
        raise_if_empty=False,
        glob=False,
        **options,
    )


def _count_rows(
    path: Path, header: Header, skipped: int, separator: str, show: Update
) -> int | None:
    """None if a row is ragged. Polars would fill a short one with nulls, and say nothing."""
    import pyarrow as pa
    import pyarrow.csv

    n_rows, size = 0, path.stat().st_size

    def judge(row: Any) -> str:
        nonlocal n_rows
        n_rows += 1
        return "error" if row.text.strip(f" \t{separator}") else "skip"

    names = list(map(str, range(header.width)))
    options = (
        pa.csv.ReadOptions(
            use_threads=False, block_size=LONGEST_LINE, skip_rows=skipped, column_names=names
        ),
        pa.csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=judge,
        ),
        pa.csv.ConvertOptions(include_columns=["0"], column_types={"0": pa.binary()}),
    )
    try:
        with pa.input_stream(path, "gzip" if is_gzipped(path) else None) as stream:
            for block, batch in enumerate(pa.csv.open_csv(stream, *options), 1):
                n_rows += batch.num_rows
                total = None if is_gzipped(path) else size
                show(f"Reading {path.name}", block * LONGEST_LINE, total, f"{n_rows:,} rows")
    except (pa.ArrowInvalid, OSError):
        return None
    return n_rows


def _polars_agrees(cells: pl.LazyFrame, n_rows: int) -> bool:
    """It does not for the quote in `5" nail`, or for lines that end in a bare CR."""
    try:
        counts = cells.select(pl.len(), pl.struct(pl.all()).count()).collect(engine="streaming")
    except pl.exceptions.PolarsError:
        return False
    return bool(counts.item(0, 0) == n_rows)


def _copy_rows(
    path: Path, encoding: str, header: Header, separator: str, copy: IO[bytes], show: Update
) -> int:
    """Write the rows of data as tidy UTF-8, or say which of them is wrong. Gives their number."""
    number, text = header.start, io.TextIOWrapper(copy, "utf-8", newline="")
    writer = csv.writer(text, delimiter=separator)
    with _lines(path, encoding) as lines:
        list(itertools.islice(_records(lines, separator, strict=False), header.start))
        try:
            for number, row in enumerate(_records(lines, separator, strict=True), header.start + 1):
                if len(row) != header.width and "".join(row).strip():
                    raise TableFileError(
                        f"{path}: row {number} has {counted(len(row), 'field')}, but the table has "
                        f"{header.width} columns: {separator.join(row)[:60]!r}"
                    )
                writer.writerow(row if len(row) == header.width else [""] * header.width)
                if number % 10_000 == 0:
                    show(f"Reading {path.name}", number, None, f"{number:,} rows")
        except csv.Error:
            raise TableFileError(
                f"{path}: row {number + 1} has a quote that is not closed where its field ends. "
                'Inside a quoted field, a quote is written as "".'
            ) from None
    text.detach().seek(0)
    return number - header.start
