"""A text file's encoding."""

import gzip
import re
from functools import partial
from pathlib import Path
from typing import IO, cast

from polars_aepc.errors import TableFileError
from polars_aepc.files.formats import is_gzipped
from polars_aepc.files.options import option

# In order of preference, where the bytes read equally well. EUC-KR is the everyday part of CP949;
# the rest of it would also take the °C of Windows-1252 for a syllable.
_ENCODINGS = ["utf_8", "utf_16", "euc_kr", "cp1252", "cp949"]
_WITH_NULS = ["utf_16", "utf_16_le", "utf_16_be"]
_BLOCK = 1 << 20
# Two bytes below `@` at an even offset end a character in each of those.
_WHOLE_CHARACTERS = re.compile(rb"(?:..)*[\0-?]{2}", re.DOTALL)
_ASCII_RUN = re.compile(rb"([\t-~]{8})(?:[\t-~]{2})+([\t-~]{8})")


def open_bytes(path: Path) -> IO[bytes]:
    """The file, unzipped if its name says so."""
    return cast(IO[bytes], gzip.open(path)) if is_gzipped(path) else path.open("rb")


def find_encoding(path: Path) -> str:
    """UTF-8 if the bytes are that, which others hardly ever are; else what reads most like text."""
    import charset_normalizer

    sample = _telling_bytes(path)
    ours = _WITH_NULS if b"\0" in sample[:16] else _ENCODINGS
    matches = charset_normalizer.from_bytes(
        sample, cp_isolation=ours, threshold=100, preemptive_behaviour=False
    )
    ranks = [
        (name != "utf_8", match.chaos, ours.index(name), name)
        for match in matches
        for name in match.could_be_from_charset
        if name in ours
    ]
    if not ranks:
        raise TableFileError(
            f"{path} is not text in UTF-8, UTF-16, Windows-1252 or CP949. Name its encoding with "
            f"{option('encoding')}."
        )
    return min(ranks)[-1].replace("euc_kr", "cp949")


def _telling_bytes(path: Path) -> bytes:
    """ASCII says nothing about an encoding, and would drown out the bytes that do."""
    with open_bytes(path) as file:
        blocks = iter(partial(file.read, _BLOCK), b"")
        block = next((b for b in blocks if not b.isascii() or b"\0" in b[:16]), b"")
        # The last bytes that tell may be the start of a character.
        block += file.read(_BLOCK)
        whole = _WHOLE_CHARACTERS.match(block) if file.read(1) else None
    return _ASCII_RUN.sub(rb"\1\2", whole[0] if whole else block)
