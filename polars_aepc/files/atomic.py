"""Writing a file so that a failure or an interrupt loses nothing."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from polars_aepc.errors import InputError

DRAFT_PREFIX = ".partial-"


def check_destination(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Refuse, before any work is done, a file that cannot be written or would touch an input."""
    check_destinations([path], inputs)
    if not path.parent.is_dir():
        raise InputError(f"Cannot write {path}: the folder {path.parent} does not exist.")
    if path.exists() and not path.is_file():
        raise InputError(f"Cannot write {path}: it exists and is not a file.")


def check_destinations(paths: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Refuse an output that is an input or lies inside one, under whatever name or link."""
    sources = {_identity(source): source for source in inputs if source.exists()}
    for path in paths:
        if path.exists() and _identity(path) in sources:
            raise InputError(f"The output {path} is also an input. Choose another name.")
        for folder in path.resolve().parents if sources else []:
            if folder.exists() and (source := sources.get(_identity(folder))):
                raise InputError(f"The output {path} lies inside the input {source}. Move it out.")


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a path to write to, which takes the place of `path` if the block ends without error."""
    check_destination(path)
    given, path = path, path.resolve()
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=DRAFT_PREFIX) as folder:
        draft = Path(folder) / path.name
        try:
            yield draft
            with draft.open("r+b") as file:
                os.fsync(file.fileno())
        except (OSError, pl.exceptions.ComputeError) as error:
            # Polars has one error for a full disk and for damage in the rows that it is reading.
            if not (isinstance(error, OSError) or "IO error" in str(error)):
                raise
            raise OSError(f"Cannot write {given}: {error}") from error
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
