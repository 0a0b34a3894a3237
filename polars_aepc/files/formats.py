"""The kinds of table file, which a name's extension tells apart."""

from pathlib import Path
from typing import Literal

Format = Literal["parquet", "ipc", "csv", "xlsx"]

_PLAIN: dict[str, Format] = {
    **dict.fromkeys((".csv", ".tsv", ".txt"), "csv"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys((".arrow", ".feather", ".ipc"), "ipc"),
    ".xlsx": "xlsx",
}
EXTENSIONS = f"{', '.join(_PLAIN)}, or .csv.gz and the like"


def is_gzipped(path: Path) -> bool:
    """Whether the name ends in `.gz`."""
    return path.suffix.lower() == ".gz"


def extension(path: Path) -> str:
    """In lower case, and the one before `.gz` if there is that."""
    return (path.with_suffix("") if is_gzipped(path) else path).suffix.lower()


def format_of(path: Path) -> Format | None:
    """None for a name that is no table's.

    >>> [format_of(Path(name)) for name in ("a.TSV.gz", "a.feather", "a.xlsx.gz")]
    ['csv', 'ipc', None]
    """
    found = _PLAIN.get(extension(path))
    return found if found == "csv" or not is_gzipped(path) else None
