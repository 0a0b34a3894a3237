"""A text file's encoding."""

import codecs
import re
from pathlib import Path

import chardet

from polars_aepc.tables.files.formats import open_unzipped

_SAMPLE_BYTES = 1 << 22
_ASCII_CELLS = re.compile(rb"(?<![^,;\t\n])[\x01-\x7f]*(?:[,;\t\n]|\Z)")


def find_encoding(path: Path) -> str:
    """Python's name for the encoding that chardet finds, or UTF-8 if it finds none."""
    found = chardet.detect(
        _sample(path),
        max_bytes=2 * _SAMPLE_BYTES,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        prefer_superset=True,
    )
    return codecs.lookup(found["encoding"] or "utf-8").name


def _sample(path: Path) -> bytes:
    """The first cells that are not ASCII, each once.

    chardet is made for prose. Given a table as it is, it lets the numbers outweigh the words, and
    takes `°C` over a column of temperatures for Thai.
    """
    with open_unzipped(path) as file:
        blocks = iter(lambda: file.read(_SAMPLE_BYTES) + file.readline(_SAMPLE_BYTES), b"")
        block = next((b for b in blocks if not b.isascii() or b"\0" in b[:2]), b"")
    return b"".join(dict.fromkeys(_ASCII_CELLS.split(block)))
