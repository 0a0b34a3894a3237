"""A look at a workbook's XML before calamine reads it.

calamine sets aside memory for every cell between A1 and the farthest one, and copies a shared
string into each cell that uses it, so a file of a few kilobytes can abort the process. It also
gives a formula that has no saved value as an empty cell, and a date before 1900 as midnight.
"""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree

import polars as pl

from polars_aepc.tables import TableFileError
from polars_aepc.tables.files.zips import most_bytes, open_zip, read_entry

MOST_CELLS_IF_SPARSE = 10_000_000

_LEAST_SHARE_FILLED = 0.1
_BLOCK_SIZE = 1 << 22


@dataclass
class SheetSurvey:
    """What a sheet holds.

    Attributes:
        height: The number of the last row with a value, and `width` that of the last column.
        filled: How many cells have a value.
        text_bytes: The size of the shared strings in them.
        unsaved: The first formula that has no saved value.
        negative: The negative numbers that have a format, by their row and column from 0.
    """

    height: int = 0
    width: int = 0
    filled: int = 0
    text_bytes: int = 0
    unsaved: str | None = None
    negative: list[pl.DataFrame] = field(default_factory=list)


class Workbook:
    """A workbook's archive.

    Attributes:
        visible: The names of the worksheets that are not hidden, in order.
        counts_from_1904: Whether its dates count from 1904, as on old Macs.
    """

    def __init__(self, path: Path, name: str) -> None:
        self._name, self._most_bytes = name, most_bytes(path)
        self._archive = open_zip(path, name, TableFileError)
        self._names = {
            entry.lower().replace("\\", "/"): entry for entry in self._archive.namelist()
        }
        book, links = self._xml("xl/workbook.xml"), self._xml("xl/_rels/workbook.xml.rels")
        targets = {link.get("Id"): posixpath.join("/xl", link.get("Target", "")) for link in links}
        sheets = book.findall("{*}sheets/{*}sheet")
        self._entries = {
            sheet.get("name", ""): targets[value].lstrip("/")
            for sheet in sheets
            for key, value in sheet.items()
            if key.endswith("}id")
        }
        self.sheet_names = list(self._entries)
        self.visible = [s.get("name", "") for s in sheets if s.get("state", "visible") == "visible"]
        self.counts_from_1904 = _is_set(book, "workbookPr", "date1904")
        self._was_never_calculated = _is_set(book, "calcPr", "fullCalcOnLoad")
        sizes = [own.str.len_bytes() for own in self._elements("xl/sharedStrings.xml", "si")]
        self._string_sizes = pl.concat([pl.Series(dtype=pl.UInt32), *sizes]).cast(pl.Int64)

    def survey(self, sheet: str) -> SheetSurvey:
        """Go through a sheet's cells."""
        found, n_rows, zero, has_other_results = SheetSurvey(), 0, None, False
        for rows in self._elements(self._entries[sheet], "row"):
            cells = _cells(rows, n_rows)
            height, width = cells.select(pl.col("row", "column").max().fill_null(0)).row(0)
            n_rows = max(n_rows + len(rows), height)
            found.height, found.width = max(found.height, height), max(found.width, width)
            found.filled += cells.height
            cell = pl.col("cell")
            value = cell.str.extract(r"<(?:\w+:)?v(?:\s[^>]*)?>([^<]+)<")
            shared = cells.filter(_has_type(cell, "s")).select(value.cast(pl.Int64, strict=False))
            places = shared.to_series().drop_nulls().clip(0, len(self._string_sizes) - 1)
            found.text_bytes += int(self._string_sizes.gather(places).sum())
            formulas = cells.filter(cell.str.contains(r"<(\w+:)?f[\s>/]")).with_columns(value=value)
            # A formula that gives text may give none.
            unsaved = formulas.filter(pl.col("value").is_null() & ~_has_type(cell, "str"))
            found.unsaved = found.unsaved or _first_place(unsaved)
            zero = zero or _first_place(formulas)
            has_other_results |= bool((formulas["value"] != "0").any())
            negative = cells.filter(cell.str.contains(r"""\ss=["'][1-9][^<]*<(\w+:)?v>-"""))
            number = value.cast(pl.Float64, strict=False)
            found.negative.append(negative.select(pl.col("row", "column") - 1, value=number))
        # XlsxWriter saves 0 for every formula, and asks Excel to calculate them.
        if self._was_never_calculated and not has_other_results:
            found.unsaved = found.unsaved or zero
        return found

    def check(self, sheet: str, found: SheetSurvey) -> None:
        """Refuse a sheet that calamine would misread, or could not hold."""
        area = found.height * found.width
        if area > MOST_CELLS_IF_SPARSE and found.filled < _LEAST_SHARE_FILLED * area:
            raise TableFileError(
                f"{self._name}: sheet {sheet!r} has {found.filled:,} cells, strewn as far as "
                f"{cell_name(found.height, found.width)}; the limit for a sheet so empty is an "
                f"area of {MOST_CELLS_IF_SPARSE:,}. Delete the cells outside the table."
            )
        if found.text_bytes > self._most_bytes:
            raise TableFileError(
                f"{self._name}: sheet {sheet!r} has {found.text_bytes:,} bytes of text; the limit "
                f"for its size is {self._most_bytes:,}."
            )
        if found.unsaved:
            raise TableFileError(
                f"{self._name}: cell {found.unsaved} of sheet {sheet!r} is a formula with no saved "
                "value. Open the workbook in a spreadsheet, and save it."
            )

    def _xml(self, entry: str) -> ElementTree.Element:
        return ElementTree.fromstring(read_entry(self._archive, self._names[entry]))

    def _elements(self, entry: str, tag: str) -> Iterator[pl.Series]:
        """The text of an entry's elements of this tag, a few megabytes at a time."""
        if entry.lower() not in self._names:
            return
        with self._archive.open(self._names[entry.lower()]) as file:
            rest = b""
            while more := file.read(max(_BLOCK_SIZE, len(rest))):
                last = re.match(rb"(?s).*</(\w+:)?%b>" % tag.encode(), block := rest + more)
                whole, rest = (last[0], block[last.end() :]) if last else (b"", block)
                text = pl.Series([whole.decode(errors="replace")])
                yield text.str.extract_all(_element(tag, or_empty=True)).explode().drop_nulls()


def cell_name(row: int, column: int) -> str:
    """A cell as Excel calls it, such as `AB3` for row 3 of column 28."""
    from xlsxwriter.utility import xl_col_to_name  # Only an error message needs it.

    return f"{xl_col_to_name(column - 1)}{row}"


def _cells(rows: pl.Series, rows_before: int) -> pl.DataFrame:
    """Each `cell` that is not empty, with its `row` and `column` from 1.

    A row or a cell need not say where it is, and is then the next one.
    """
    cell, index = pl.col("cell"), pl.int_range(1, pl.len() + 1)
    stated = cell.str.extract(r"""^[^>]*\sr=["'](\d+)""").cast(pl.Int64)
    row = index + (stated - index).forward_fill().fill_null(rows_before)
    cells = rows.to_frame("cell").select(cell.str.extract_all(_element("c")), row=row)
    cells = cells.with_columns(column=pl.int_ranges(1, cell.list.len() + 1))
    cells = cells.explode("cell", "column").drop_nulls()
    place = cells["cell"].str.extract(r"""\sr=["'][A-Za-z]+\d+""", 0).str.slice(4)
    letters = place.str.strip_chars_end("0123456789")
    numbers = {own: _column_number(own.upper()) for own in letters.drop_nulls().unique()}
    return cells.with_columns(
        row=pl.coalesce(place.str.slice(letters.str.len_bytes()).cast(pl.Int64), "row"),
        column=pl.coalesce(letters.replace_strict(numbers, default=None).cast(pl.Int64), "column"),
    )


def _column_number(letters: str) -> int:
    return sum((ord(letter) - ord("A") + 1) * 26**i for i, letter in enumerate(letters[:-9:-1]))


def _element(tag: str, *, or_empty: bool = False) -> str:
    name = rf"(?:\w+:)?{tag}"
    empty = rf"<{name}(?:\s[^>]*)?/>|" if or_empty else ""
    return rf"(?s){empty}<{name}(?:\s[^>]*[^/>]|\s)?>.*?</{name}>"


def _has_type(cell: pl.Expr, kind: str) -> pl.Expr:
    return cell.str.contains(rf"""^[^>]*\st=["']{kind}["']""")


def _first_place(cells: pl.DataFrame) -> str | None:
    return cell_name(*cells.select("row", "column").row(0)) if cells.height else None


def _is_set(book: ElementTree.Element, tag: str, attribute: str) -> bool:
    return any(own.get(attribute) in ("1", "true") for own in book.findall(f"{{*}}{tag}"))
