"""The rows and columns of a CSV file, as text."""

import itertools
from collections import Counter
from pathlib import Path
from typing import Any

import polars as pl

from polars_aepc.errors import TableFileError

_SEPARATORS = [",", ";", "\t", "|"]
_SAMPLE_LINES = 50
_LONGEST_ROW = 1 << 24


def scan_text(path: Path) -> tuple[pl.LazyFrame, str]:
    """Every cell under the header as it is written, and the separator."""
    # Imported here: it takes longer to load than the rest of the package.
    import clevercsv

    try:
        with path.open(encoding="utf-8-sig") as file:
            lines = list(itertools.islice(file, _SAMPLE_LINES))
            line_end = "\r" if file.newlines == "\r" else "\n"
    except UnicodeDecodeError:
        raise TableFileError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    if not (sample := "".join(lines).strip("\n")).strip():
        raise TableFileError(f"{path} is empty.")

    if "\0" in sample:
        raise TableFileError(f"{path} has NUL bytes, so it is not UTF-8 text. Save it as UTF-8.")

    dialect = clevercsv.Detector().detect(sample, delimiters=_SEPARATORS)
    separator = (dialect and dialect.delimiter) or ","
    filled = [i for i, line in enumerate(lines) if line.strip(f" \n{separator}")]
    if not filled:
        raise TableFileError(f"{path} has no header row: it starts with nothing but separators.")
    _check_row_lengths(path, separator)
    rows = pl.scan_csv(
        path,
        separator=separator,
        eol_char=line_end,
        has_header=False,
        skip_lines=filled[0],
        infer_schema=False,
        glob=False,
    )
    names = [(name or "").strip() for name in rows.head(1).collect().row(0)]
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise TableFileError(
            f"{path} has {count} columns named {name!r}. "
            "Its first row must be a header with a different name for each column."
        )
    return rows.slice(1).rename(dict(zip(rows.collect_schema(), names, strict=True))), separator


def without_blank_rows(text: pl.LazyFrame) -> pl.LazyFrame:
    """Drop rows with nothing in them, except from a single column, where they are its nulls."""
    if text.collect_schema().len() == 1:
        return text
    return text.filter(pl.any_horizontal(pl.all().str.strip_chars() != ""))


def _check_row_lengths(path: Path, separator: str) -> None:
    """Polars would fill a short row with nulls, and does not say which row is too long."""
    import pyarrow as pa
    from pyarrow import csv

    ragged = []

    def judge(row: Any) -> str:
        if not row.text.strip(f" {separator}"):
            return "skip"
        ragged.append(row)
        return "error"

    try:
        for _ in csv.open_csv(
            path,
            csv.ReadOptions(
                use_threads=False, autogenerate_column_names=True, block_size=_LONGEST_ROW
            ),
            csv.ParseOptions(
                delimiter=separator, newlines_in_values=True, invalid_row_handler=judge
            ),
            csv.ConvertOptions(include_columns=["f0"], column_types={"f0": pa.binary()}),
        ):
            pass
    except pa.ArrowInvalid as error:
        if not ragged:
            raise TableFileError(f"{path} cannot be read as CSV: {error}") from None
        row = ragged[0]
        raise TableFileError(
            f"{path}: row {row.number} has {row.actual_columns} fields where the first row has "
            f"{row.expected_columns}: {row.text[:60]!r}"
        ) from None
