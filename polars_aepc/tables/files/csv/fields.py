"""A text file's fields exactly as they are written, with their quotes.

Polars reads the values in a file. It cannot say how many fields a row had, or give a field back
byte for byte, which is what finding the header, naming a bad row and copying a column all need.
"""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from polars_aepc.tables import TableFileError
from polars_aepc.tables.files.formats import LONGEST_ROW, open_unzipped
from polars_aepc.tables.files.options import option

_BLOCK_SIZE = 1 << 22
_CONTROL_CHARACTERS = [chr(code) for code in (*range(31, 13, -1), *range(8, 0, -1))]


@dataclass(frozen=True)
class LineBlock:
    """Whole rows, whose delimiters have been replaced by characters that no field holds.

    Attributes:
        separator: What stands for a separator outside quotes.
        row_end: What stands for a line end outside quotes.
        is_standard: Whether Polars splits such rows rightly. It does not if a quote is loose in a
            field, as in `5" nail`, or if a line ends in a bare CR.
        open_quotes: The index of each row that has a quote which is not properly closed.
    """

    text: str
    separator: str
    row_end: str
    is_standard: bool
    open_quotes: list[int]

    def split_rows(self) -> list[list[str]]:
        """The fields of each row."""
        return [row.split(self.separator) for row in self.text.split(self.row_end)[:-1]]

    def rows(self) -> pl.Series:
        """Each row as one string."""
        return pl.Series([self.text[:-1]]).str.split(self.row_end).explode(empty_as_null=False)

    def columns(self, names: list[str]) -> pl.DataFrame:
        """The fields as columns. An empty field is null, and so is one that a short row lacks."""
        header = self.separator.join(map(str, range(len(names)))) + self.row_end
        fields = pl.read_csv(
            (header + self.text).encode(),
            separator=self.separator,
            eol_char=self.row_end,
            quote_char=None,
            infer_schema=False,
            truncate_ragged_lines=True,
        )
        fields.columns = names
        return fields


@dataclass(frozen=True)
class CsvFile:
    """A text file, and how it is divided into fields.

    Attributes:
        name: What to call it in a message.
        path: Where it is on disk.
        bom: The byte-order mark at its start, if it has one.
        quotes_hold_separators: If not, a quote that is still open at the next separator is an
            ordinary character.
    """

    name: str
    path: Path
    encoding: str
    bom: bytes
    separator: str = ","
    quotes_hold_separators: bool = True

    def suits_polars(self) -> bool:
        """Whether Polars can decode it. It takes a file that starts with `x^` for zlib's."""
        with self.path.open("rb") as file:
            return self.encoding == "utf-8" and file.read(2) not in (b"x^", b"x\x01", b"x\xda")

    def blocks(self, size: int = _BLOCK_SIZE) -> Iterator[LineBlock]:
        """All rows, in blocks of about `size` characters."""
        with open_unzipped(self.path) as binary:
            binary.read(len(self.bom))
            file, text, n_rows = io.TextIOWrapper(binary, self.encoding, newline=""), "", 0
            while more := file.read(max(size, len(text))):
                last_line = file.readline(LONGEST_ROW)
                text += more + last_line
                pieces = self._split_at_quotes(text if text[-1] in "\r\n" else text + "\n")
                # If nothing follows the last quoted field, it goes on in the text still to come.
                is_open = not pieces[-1]
                if len(pieces[-2] if is_open else last_line) >= LONGEST_ROW:
                    row = n_rows + self._block(pieces).rows().len()
                    raise TableFileError(
                        f"{self.name}: row {row:,} is over the limit of {LONGEST_ROW:,} characters."
                    )
                if not is_open:
                    block, text = self._block(pieces), ""
                    n_rows += block.text.count(block.row_end)
                    yield block
            if text:
                yield self._block(pieces)

    def fields(self, names: list[str], start: int, n_rows: int) -> Iterator[pl.DataFrame]:
        """The fields of `n_rows` rows, from the row of index `start`, a block at a time."""
        for block in self.blocks():
            fields = block.columns(names)
            wanted = fields.slice(start, n_rows)
            start, n_rows = max(start - fields.height, 0), n_rows - wanted.height
            yield wanted

    def _split_at_quotes(self, text: str) -> list[str]:
        """Text outside quotes and quoted fields in turn, starting and ending with the first."""
        separator = re.escape(self.separator)
        inside = '[^"]' if self.quotes_hold_separators else f'[^"{separator}]'
        # The quote comes before the look-behind, so that the search can skip ahead to it.
        field = rf'"(?<![^{separator}\r\n]")(?:{inside}++|"")*+(?:"(?=[{separator}\r\n])|\Z)'
        return re.split(f"({field})", text) if '"' in text else [text]

    def _block(self, pieces: list[str]) -> LineBlock:
        if not pieces[-1]:
            pieces = [*pieces[:-3], pieces[-3] + '"\n']
        text = "".join(pieces)
        unused = (c for c in _CONTROL_CHARACTERS if c != self.separator and c not in text)
        separator, row_end, joint = (next(unused, "") for _ in range(3))
        if not joint:
            raise TableFileError(f"{self.name} is not text, or needs its {option('encoding')}.")
        outside = joint.join(pieces[::2])
        outside = outside.replace("\r\n", "\n") if "\r" in outside else outside
        has_loose_quotes, has_bare_cr = '"' in outside, "\r" in outside
        outside = outside.replace("\r", "\n").replace("\n", row_end)
        outside = outside.replace(self.separator, separator)
        rows = outside.split(row_end) if has_loose_quotes and self.quotes_hold_separators else []
        open_quotes = [i for i, row in enumerate(rows) if f'{separator}"' in separator + row]
        pieces[::2] = outside.split(joint)
        is_standard = not (has_loose_quotes or has_bare_cr)
        return LineBlock("".join(pieces), separator, row_end, is_standard, open_quotes)


_QUOTED = r'^"(?:[^"]|"")*"$'


def unquoted(field: pl.Expr) -> pl.Expr:
    """A field's text."""
    inside = field.str.slice(1).str.strip_suffix('"').str.replace_all('""', '"', literal=True)
    return pl.when(field.str.contains(_QUOTED)).then(inside).otherwise(field)


def unquote(field: str) -> str:
    """As `unquoted`, for one field."""
    is_quoted = field.startswith('"') and re.fullmatch(_QUOTED, field)
    return field[1:-1].replace('""', '"') if is_quoted else field


def as_field(text: pl.Expr, separator: str) -> pl.Expr:
    """Text as a field, in quotes if it needs them."""
    needs_quotes = text.str.contains_any([separator, '"', "\r", "\n"]) | (text == "")
    escaped = pl.when(needs_quotes).then(text).str.replace_all('"', '""', literal=True)
    return ('"' + escaped + '"').fill_null(text).name.keep()
