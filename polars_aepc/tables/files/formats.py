"""The kinds of table file, and the names that tell them apart."""

import gzip
import os
from pathlib import Path, PurePath
from typing import IO, Literal, cast

Format = Literal["parquet", "ipc", "csv", "ndjson", "xlsx"]

_PLAIN: dict[str, Format] = {
    **dict.fromkeys((".csv", ".tsv", ".txt"), "csv"),
    **dict.fromkeys((".parquet", ".parq", ".pq"), "parquet"),
    **dict.fromkeys((".arrow", ".feather", ".ipc"), "ipc"),
    **dict.fromkeys((".ndjson", ".jsonl"), "ndjson"),
    ".xlsx": "xlsx",
}
_SIGNATURES: dict[bytes, Format] = {b"PAR1": "parquet", b"ARRO": "ipc"}
_GZIP_LEVEL = 1

LONGEST_ROW = 1 << 24
EXTENSIONS = f"{', '.join(_PLAIN)}, or .csv.gz and the like"


def is_gzipped(name: str) -> bool:
    """Whether the name ends in `.gz`."""
    return name.lower().endswith(".gz")


def extension(name: str) -> str:
    """The extension in lower case, which is the one before `.gz` if there is that."""
    return PurePath(name.lower().removesuffix(".gz")).suffix


def format_of(name: str) -> Format | None:
    """The format that a file's name stands for, if any.

    >>> [format_of(name) for name in ("a.TSV.gz", "a.feather", "a.xlsx.gz")]
    ['csv', 'ipc', None]
    """
    found = _PLAIN.get(extension(name))
    return found if found in ("csv", "ndjson") or not is_gzipped(name) else None


def format_of_content(start: bytes, name: str) -> Format | None:
    """The format of a file with a name like `000000_0` or `a.parquet.gzip`, by its first bytes."""
    # Spark gives its NDJSON the extension of any other JSON.
    return "ndjson" if extension(name) == ".json" else _SIGNATURES.get(start[:4])


def open_unzipped(path: Path, mode: Literal["rb", "wb"] = "rb") -> IO[bytes]:
    """The file's bytes, through gzip if its name says so."""
    if is_gzipped(path.name):
        return cast(IO[bytes], gzip.open(path, mode, _GZIP_LEVEL))
    return path.open(mode)


def has_endless_line(path: Path) -> bool:
    """Whether a line runs far past `LONGEST_ROW`. Polars would hold all of it before it failed."""
    with open_unzipped(path) as file:
        while line := file.readline(LONGEST_ROW):
            if len(line) == LONGEST_ROW:
                return True
            file.seek(LONGEST_ROW, os.SEEK_CUR)
    return False
