"""Writing a file so that a failure or an interrupt loses nothing."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from polars_aepc.errors import InputError


def check_destination(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Refuse, before any work is done, an output that cannot be written or is an input."""
    if not path.parent.is_dir():
        raise InputError(f"Cannot write {path}: the folder {path.parent} does not exist.")
    if not path.exists():
        return
    if not path.is_file():
        raise InputError(f"Cannot write {path}: it exists and is not a file.")
    if any(source.exists() and path.samefile(source) for source in inputs):
        raise InputError(f"The output {path} is also an input. Choose another name.")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a path to write to, which takes the place of `path` if the block ends without error."""
    check_destination(path)
    path = path.resolve()
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".partial-") as folder:
        draft = Path(folder) / path.name
        yield draft
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
