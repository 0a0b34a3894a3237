"""From the paths that a user names to the files of a table, and their Hive partitions."""

import glob
import os
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from polars_aepc.errors import TableFileError
from polars_aepc.files import cells
from polars_aepc.files.formats import extension, format_of

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class TableFile:
    """One file of a table.

    Attributes:
        path: Where it is.
        relative: Its place below the folder that holds all that was named.
        partition: The value and dtype of each `key=value` folder on that way.
    """

    path: Path
    relative: Path
    partition: dict[str, tuple[object, pl.DataType]] = field(default_factory=dict)


def listed(paths: Paths) -> list[Path]:
    """One path or several, as a list."""
    return list(map(Path, [paths] if isinstance(paths, str | os.PathLike) else paths))


def find_files(paths: Paths, text: Collection[str] = ()) -> list[TableFile]:
    """The files that `paths` name, with those of each folder or pattern in order of name.

    Partition keys are integers or dates if all their values are, unless they are among `text`.
    """
    roots = []
    found: dict[Path, Path] = {}
    for path in listed(paths):
        root, files = _expand(path)
        roots.append(os.path.abspath(root))  # noqa: PTH100 (a link keeps its own name)
        for file in files:
            if found.setdefault(file.resolve(), file) is not file:
                raise TableFileError(f"{file} is named twice, so its rows would count twice.")
    if not found:
        raise TableFileError("No file was given.")
    common = os.path.commonpath(roots)
    placed = [TableFile(path, Path(os.path.relpath(path, common))) for path in found.values()]
    return _with_partitions(placed, text)


def all_inputs(paths: Paths, files: Iterable[TableFile]) -> list[Path]:
    """What an output must keep clear of: the folders that were named, and every file."""
    return [*listed(paths), *(file.path for file in files)]


def tables_in(folder: Path) -> list[Path]:
    """Leaves out what writers keep unfinished or for themselves: names from `.`, `_` or `~$`."""
    found = []
    for parent, folders, names in os.walk(folder, onerror=_raise, followlinks=True):
        folders[:] = [name for name in folders if not _is_hidden(name)]
        found += [Path(parent, name) for name in names if not _is_hidden(name)]
    # In a folder, a .txt is a note about the tables.
    return sorted(path for path in found if format_of(path) and extension(path) != ".txt")


def _raise(error: OSError) -> None:
    """A folder that cannot be listed would otherwise be skipped, with all its rows."""
    raise error


def _is_hidden(name: str) -> bool:
    return name.startswith((".", "~$")) or (name.startswith("_") and "=" not in name)


def _expand(path: Path) -> tuple[Path, list[Path]]:
    """The folder that the path starts from, and its files."""
    if path.is_dir():
        if not (files := tables_in(path)):
            raise TableFileError(f"The folder {path} holds no table file.")
        return path, files
    if path.exists():
        return path.parent, [path]
    matches = sorted(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
    matches = [match for match in matches if not _is_hidden(match.name)]
    files = [
        file for match in matches for file in (tables_in(match) if match.is_dir() else [match])
    ]
    if not files:
        raise TableFileError(f"{path} does not exist.")
    root = next(parent for parent in path.parents if not glob.has_magic(str(parent)))
    return root, list(dict.fromkeys(files))


def _with_partitions(files: list[TableFile], text: Collection[str]) -> list[TableFile]:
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
    """In a type that spells each value as its folder does, so that `zip=00123` stays text."""
    for reader in (cells.integer, cells.iso_date, cells.boolean):
        read = pl.select(reader(pl.lit(spelled))).to_series()
        if read.cast(pl.String).equals(spelled):
            return read
    return spelled
