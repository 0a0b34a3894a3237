"""Opening a zip archive, such as a workbook or a saved model, that may be made to expand hugely."""

import os
import zipfile
from pathlib import Path
from typing import IO

from polars_aepc.tables import InputError

PathOrFile = str | os.PathLike[str] | IO[bytes]

_ALWAYS_ALLOWED, _MOST_TIMES_ITS_SIZE, _NEVER_ALLOWED = 64_000_000, 100, 4_000_000_000


def open_zip(path: PathOrFile, name: str, error: type[InputError]) -> zipfile.ZipFile:
    """The archive, unless its entries add up to more than `most_bytes`.

    Read an entry with `read_entry`, or a block at a time: `ZipFile.read` unzips all that there is
    before it looks at the size that the entry declares.
    """
    archive = zipfile.ZipFile(path)
    size, most = sum(entry.file_size for entry in archive.infolist()), most_bytes(path)
    methods = {entry.compress_type for entry in archive.infolist()}
    if size > most:
        archive.close()
        raise error(f"{name} unzips to {size:,} bytes; the limit for its size is {most:,}.")
    if methods - {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
        archive.close()
        raise error(f"{name} is compressed by a method other than deflate.")
    return archive


def read_entry(archive: zipfile.ZipFile, name: str) -> bytes:
    """An entry's bytes, of which there are no more than it declares."""
    with archive.open(name) as entry:
        return entry.read(archive.getinfo(name).file_size)


def most_bytes(path: PathOrFile) -> int:
    """How far an archive of this size may expand."""
    size = Path(path).stat().st_size if isinstance(path, str | os.PathLike) else path.seek(0, 2)
    return min(max(_MOST_TIMES_ITS_SIZE * size, _ALWAYS_ALLOWED), _NEVER_ALLOWED)
