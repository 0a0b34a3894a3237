"""What a command checks about an output before it does any work."""

import os
import re
import stat
import zipfile
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Literal

from polars_aepc.tables import InputError
from polars_aepc.tables.files.formats import EXTENSIONS, format_of
from polars_aepc.tables.files.saving.atomic import check_writable, closed_to

Content = Literal["a table", "an AEPC model", "a RaTab model", "an ONNX model", "a report"]

_SIGNATURES: dict[Content, bytes] = {
    "an AEPC model": rb'\s*\{.*"format":\s*"polars_aepc"',
    "a RaTab model": rb"PK\x03\x04.{26}model\.json",
    "an ONNX model": rb"\x08.\x12\x09jax-ratab",
    "a report": rb"<!doctype html>.{,400}content=\"default-src 'none'; script-src",
}
_BYTES_EXAMINED = 1 << 16


def prepare_output(path: Path, content: Content, inputs: Collection[Path]) -> None:
    """Refuse an output that must not be written, and keep it as private as the inputs."""
    check_output(path, content, inputs)
    restrict_umask(inputs, path.parent)


def prepare_folder(path: Path, inputs: Collection[Path]) -> None:
    """Make a folder for outputs, unless it is among the inputs or cannot be written in."""
    check_clear_of_inputs([path], inputs)
    path.mkdir(parents=True, exist_ok=True)
    check_writable(path / "output")


def check_output(path: Path, content: Content, inputs: Collection[Path]) -> None:
    """Refuse an output that cannot be written, is among the inputs, or holds something else."""
    check_clear_of_inputs([path], inputs)
    if content == "a table" and format_of(path.name) is None:
        raise InputError(f"Cannot write {path}: its name must end in {EXTENSIONS}.")
    check_writable(path)
    if not path.exists():
        return
    if not os.access(path, os.W_OK):
        raise InputError(f"Cannot write {path}: it is read-only.")
    if path.stat().st_size and (found := _content_of(path)) != content:
        raise InputError(
            f"Cannot write {path}: it holds {found}, and {content} replaces only another of its "
            "kind. Choose another name, or delete it first."
        )


def check_clear_of_inputs(paths: Iterable[Path], inputs: Collection[Path]) -> None:
    """Refuse an output that is an input or lies inside one, under whatever name or link."""
    sources = {_identity(source): source for source in inputs if source.exists()}
    for path in paths:
        if path.exists() and _identity(path) in sources:
            raise InputError(f"The output {path} is also an input. Choose another name.")
        for folder in path.resolve().parents if sources else []:
            if folder.exists() and (source := sources.get(_identity(folder))):
                raise InputError(f"The output {path} lies inside the input {source}. Move it out.")


def restrict_umask(inputs: Iterable[Path], folder: Path) -> None:
    """From now on, create no file in `folder` that is more readable than any of the inputs."""
    mask = os.umask(0o077)
    for status in (path.stat() for path in inputs if path.exists()):
        mask |= closed_to(status.st_mode)
        # Permissions that were given to one group must not pass to another.
        if not status.st_mode & stat.S_IROTH and status.st_gid != _group_of_new_files(folder):
            mask |= stat.S_IRWXG
    os.umask(mask)


def _group_of_new_files(folder: Path) -> int:
    folder = folder.absolute()
    status = next(path for path in (folder, *folder.parents) if path.exists()).stat()
    return status.st_gid if status.st_mode & stat.S_ISGID else os.getegid()


def _identity(path: Path) -> object:
    status = path.stat()
    # Some Windows drives give every file the number 0.
    return (status.st_dev, status.st_ino) if status.st_ino else path.resolve()


def _content_of(path: Path) -> str:
    with path.open("rb") as file:
        start = file.read(_BYTES_EXAMINED)
    for content, signature in _SIGNATURES.items():
        if re.match(signature, start, re.DOTALL):
            return content
    if format_of(path.name) == "xlsx" and zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as book:
            sheets = [n for n in book.namelist() if re.match(r"xl/\w+sheets/[^/]+\.xml", n)]
        if len(sheets) > 1:
            return "a workbook of several sheets"
    return "a table" if format_of(path.name) else "something else"
