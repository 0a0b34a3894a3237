"""From the paths that a user names to the files of a table, and their Hive partitions."""

import os
import re
import zlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NoReturn
from urllib.parse import unquote, urlsplit

import polars as pl

from polars_aepc.tables import InputError, TableFileError, parsers
from polars_aepc.tables.files.locations import folders
from polars_aepc.tables.files.locations.folders import PathOrUrl
from polars_aepc.tables.files.locations.urls import Stamp, Url, is_url
from polars_aepc.tables.files.options import ReadOptions

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

_PYARROW_ERRORS = (OSError, ValueError, NotImplementedError)
_DAMAGE = (*_PYARROW_ERRORS, EOFError, zlib.error, pl.exceptions.PolarsError)
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class TableFile:
    """One file of a table, or the folder of a Delta table.

    Attributes:
        location: Where it is.
        relative: Its place below the folder that holds all that was named.
        stamp: Its size and version when it was found.
        partition: The value and dtype of each `key=value` folder on that way.
    """

    location: PathOrUrl
    relative: Path
    stamp: Stamp
    partition: dict[str, tuple[object, pl.DataType]] = field(default_factory=dict)

    def __str__(self) -> str:
        return str(self.location)

    @contextmanager
    def naming_damage(self) -> Iterator[None]:
        """Turn what a library raises while it reads the file into an error that names the file."""
        try:
            yield
        except _DAMAGE as error:
            self.check_unchanged()
            if isinstance(error, InputError | UnicodeEncodeError):
                raise
            cause = str(error).partition("\n")[0]
            raise TableFileError(f"{self} cannot be read: {cause}") from error

    def check_unchanged(self) -> None:
        """Refuse a local file that has been written to since it was found."""
        is_local_file = isinstance(self.location, Path) and not self.location.is_dir()
        if is_local_file and stamp(self.location) != self.stamp:
            self.refuse_as_changed()

    def refuse_as_changed(self) -> NoReturn:
        """Raise the error for a file whose rows are no longer those that were first read."""
        raise TableFileError(f"{self} changed while it was being read. Try again.")


def find_files(paths: Paths, reading: ReadOptions) -> list[TableFile]:
    """The files that `paths` name, with those of each folder or pattern in order of name.

    Partition keys are integers or dates if all their values are, unless `reading` makes them text.
    """
    named = as_locations(paths, reading)
    roots, found = [], {}
    for location in named:
        root, files = _expand(location)
        roots.append(_absolute_parts(root))
        for file in files:
            if (real := file.resolve() if isinstance(file, Path) else file) in found:
                raise TableFileError(f"{file} is named twice, so its rows would count twice.")
            found[real] = file
    if not found:
        raise TableFileError("No file was given.")
    if list(found.values()) != named[:1]:
        folders.check_outside_logged_tables(found.values())
    depth = len(os.path.commonprefix(roots))  # noqa: RUF071 (these are tuples of names)
    placed = [TableFile(file, _below(file, depth), stamp(file)) for file in found.values()]
    # A shell that expands `**` itself also names the parts that Spark has not finished.
    placed = [file for file in placed if "_temporary" not in file.relative.parts] or placed
    return _with_partitions(placed, reading.text)


def as_locations(paths: Paths, reading: ReadOptions) -> list[PathOrUrl]:
    """One path or URL, or several, as a list."""

    def parse(path: str | os.PathLike[str]) -> PathOrUrl:
        if not is_url(path):
            return Path(path)
        if (url := urlsplit(str(path))).scheme == "file":
            return Path(unquote(url.path))
        return Url.parse(str(path), reading.storage_options)

    return list(map(parse, [paths] if isinstance(paths, str | os.PathLike) else paths))


def stamp(location: PathOrUrl) -> Stamp:
    """What changes when a file, or a Delta table, is written to."""
    if location.is_dir():
        return tuple(map(stamp, folders.matches(location / folders.DELTA_LOG, ["*.json"])))
    if isinstance(location, Url):
        return location.listed if isinstance(location.listed, tuple) else location.stamp()
    status = location.stat()
    return status.st_size, status.st_mtime_ns


def _expand(location: PathOrUrl) -> tuple[PathOrUrl, list[PathOrUrl]]:
    """The folder that the location starts from, and its files."""
    if location.is_dir():
        if not (files := list(folders.tables_in(location))):
            raise TableFileError(f"The folder {location} holds no table file.")
        return location, files
    if location.exists():
        return location.parent, [location]
    root = location
    while folders.has_wildcard(root) and root != root.parent and not root.is_dir():
        root = root.parent
    found = folders.matches(root, location.parts[len(root.parts) :]) if root != location else []
    files = [file for own in found for file in (folders.tables_in(own) if own.is_dir() else [own])]
    if not files:
        raise TableFileError(f"{location} does not exist.")
    return root, sorted(set(files), key=lambda file: file.parts)


def _absolute_parts(location: PathOrUrl) -> tuple[str, ...]:
    if isinstance(location, Url):
        return location.parts
    return Path(os.path.abspath(location)).parts  # noqa: PTH100 (a link keeps its own name)


def _below(file: PathOrUrl, depth: int) -> Path:
    """A file's place, without the folders that all share. The drive `C:` becomes a folder `C`."""
    top, *rest = _absolute_parts(file)
    names = [re.sub(r"[:/\\]", "", top), *rest]
    # A key in a bucket may hold `..`, which must not lead out of a mirrored folder.
    return Path(*(name for name in names[min(depth, len(rest)) :] if name != ".."))


def _with_partitions(files: Sequence[TableFile], text: Collection[str]) -> list[TableFile]:
    keys = [
        {
            unquote(key): None if value == _NULL_PARTITION else unquote(value)
            for key, value in (p.split("=", 1) for p in file.relative.parent.parts if "=" in p)
        }
        for file in files
    ]
    names = dict.fromkeys(name for own in keys for name in own)
    spelled = {name: pl.Series([own.get(name) for own in keys], dtype=pl.String) for name in names}
    typed = {name: own if name in text else _typed(own) for name, own in spelled.items()}
    return [
        replace(file, partition={name: (typed[name][i], typed[name].dtype) for name in keys[i]})
        for i, file in enumerate(files)
    ]


def _typed(spelled: pl.Series) -> pl.Series:
    """A partition's values, typed only if that keeps their text: `zip=00123` stays text."""
    for reader in (parsers.integer, parsers.iso_date, parsers.boolean):
        read = pl.select(reader(pl.lit(spelled))).to_series()
        if read.cast(pl.String).equals(spelled):
            return read
    return spelled
