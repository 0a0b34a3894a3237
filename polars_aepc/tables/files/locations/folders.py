"""Which files in a folder, or under a pattern, make up the table that their writer meant."""

import fnmatch
import glob
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from polars_aepc.tables import TableFileError
from polars_aepc.tables.files.formats import extension, format_of, format_of_content
from polars_aepc.tables.files.locations.urls import Url

PathOrUrl = Path | Url

DELTA_LOG = "_delta_log"

# A table of these kinds keeps old and deleted rows in its folder, and a log says which count.
_LOGS = {DELTA_LOG: "Delta", ".hoodie": "Hudi", "metadata": "Iceberg"}
_SPARK_STREAM_LOG = "_spark_metadata"
_NAMED_LIKE_DATA = re.compile(
    r"""
    ^part[-_.]?\d.*(?<!\.crc)(?<!\.md5)$      # Spark, Hadoop and Dask
    | ^\d{4,}_\d+(\.\w+)?$ | ^[^.]*\d$        # Hive: 000000_0
    | \.(orc|avro|xls[bm]?|ods)$
    | \.(csv|tsv|jsonl|ndjson|parquet|parq|pq)\.(gz|gzip|bz2|xz|zip|zstd?|lz4|snappy|br|deflate)$
    """,
    re.IGNORECASE | re.VERBOSE,
)


def tables_in(folder: PathOrUrl) -> Iterator[PathOrUrl]:
    """The data files below a folder in order of name, with a Delta table as a single entry.

    A file that is named like data is included even if its format is unknown, so that it is refused
    by name and its rows are not silently lost.
    """
    entries = _entries(folder)
    names = {entry.name for entry in entries}
    if names & set(_LOGS) and (kind := _logged_kind(folder)):
        if kind != "Delta":
            raise _unreadable(folder, kind)
        yield folder
        return
    committed = _committed(folder / _SPARK_STREAM_LOG) if _SPARK_STREAM_LOG in names else None
    for entry in (entry for entry in entries if not _is_hidden(entry.name)):
        found = tables_in(entry) if entry.is_dir() else filter(_is_data, [entry])
        yield from (file for file in found if committed is None or file.name in committed)


def matches(folder: PathOrUrl, pattern: Sequence[str]) -> Iterator[PathOrUrl]:
    """What a pattern's parts match below a folder. No wildcard matches a hidden name."""
    if not pattern:
        yield folder
    elif not folder.is_dir():
        return
    elif pattern[0] == "**":
        yield from matches(folder, pattern[1:])
        for entry in _entries(folder) if pattern[1:] else []:
            yield from [] if _is_hidden(entry.name) else matches(entry, pattern)
    else:
        for entry in _entries(folder):
            is_visible = _is_hidden(pattern[0]) or not _is_hidden(entry.name)
            if entry.name == pattern[0] or (is_visible and fnmatch.fnmatch(entry.name, pattern[0])):
                yield from matches(entry, pattern[1:])


def has_wildcard(location: PathOrUrl) -> bool:
    """Whether the location is a pattern."""
    return any(map(glob.has_magic, location.parts))


def check_outside_logged_tables(files: Iterable[PathOrUrl]) -> None:
    """Refuse files that were picked out of a table whose log alone knows which of them count."""
    seen: set[PathOrUrl] = set()
    for file in files:
        folder = file.parent.resolve() if isinstance(file, Path) else file.parent
        while folder not in seen and format_of(file.name) == "parquet":
            seen.add(folder)
            if kind := _logged_kind(folder):
                raise _unreadable(folder, kind)
            folder = folder.parent


def _entries(folder: PathOrUrl) -> list[PathOrUrl]:
    return sorted(folder.iterdir(), key=lambda entry: entry.name)


def _is_hidden(name: str) -> bool:
    """Whether the name is one that writers give to unfinished or internal files."""
    return name.startswith((".", "~$")) or (name.startswith("_") and "=" not in name)


def _is_data(file: PathOrUrl) -> bool:
    # In a folder, a .txt is usually a note about the tables.
    is_table = format_of(file.name) is not None and extension(file.name) != ".txt"
    if is_table or _NAMED_LIKE_DATA.search(file.name):
        return True
    if "." in file.name:
        return False
    with file.open("rb") as content:
        return format_of_content(content.read(4), file.name) is not None


def _logged_kind(folder: PathOrUrl) -> str | None:
    for name, kind in _LOGS.items():
        try:
            log = folder / name
            if log.is_dir() and (kind != "Iceberg" or any(matches(log, ["*.metadata.json"]))):
                return kind
        except PermissionError:
            continue
    return None


def _unreadable(folder: PathOrUrl, kind: str) -> TableFileError:
    remedy = "Name that folder." if kind == "Delta" else "Export its current rows as Parquet."
    return TableFileError(
        f"{folder} is a table in the {kind} format, whose files also hold old and deleted rows. "
        + remedy
    )


def _committed(log: PathOrUrl) -> set[str]:
    """The names of the files that a Spark streaming job has finished."""
    names = set()
    for entry in matches(log, ["*"]):
        with entry.open("rb") as file:
            names.update(re.findall(r'"path":"[^"]*/([^"/]+)"', file.read().decode()))
    return names
