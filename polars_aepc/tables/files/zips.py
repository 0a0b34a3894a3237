"""Opening a zip archive, such as a workbook or a saved model, that may be made to expand hugely."""

import os
import zipfile

from polars_aepc.tables import InputError

_ALWAYS_ALLOWED, _MOST_TIMES_ITS_SIZE, _NEVER_ALLOWED = 64_000_000, 100, 4_000_000_000


def open_zip(path: str | os.PathLike[str], name: str, error: type[InputError]) -> zipfile.ZipFile:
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


def most_bytes(path: str | os.PathLike[str]) -> int:
    """How far an archive of this size may expand."""
    size = os.stat(path).st_size  # noqa: PTH116
    return min(max(_MOST_TIMES_ITS_SIZE * size, _ALWAYS_ALLOWED), _NEVER_ALLOWED)
