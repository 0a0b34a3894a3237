"""The options for reading a file, which settle what the file leaves unclear."""

import codecs
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypedDict

from polars_aepc.tables import ParameterError

DecimalMark = Literal[".", ","]
DateOrder = Literal["dmy", "mdy"]


class ScanOptions(TypedDict, total=False):
    """The keywords of `scan`, which describes them."""

    text: Collection[str]
    encoding: str | None
    separator: str | None
    header_row: int | None
    decimal: DecimalMark | None
    date_order: DateOrder | None
    sheet: str | None
    keep_totals: bool
    storage_options: Mapping[str, Any] | None


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """`ScanOptions`, checked, and what a command knows about the columns that it will use.

    Attributes:
        typed: Columns that must not be text, whatever they look like.
        checked: The columns in which a stray word is an error; by default all. Any other is text.
        checks_dates: Whether that goes for columns of dates too.
        trusts_first_rows: Whether decimals and dates are typed by their first rows, which saves
            parsing them twice. A query that then meets another kind of cell fails.
    """

    text: Collection[str] = ()
    encoding: str | None = None
    separator: str | None = None
    header_row: int | None = None
    decimal: DecimalMark | None = None
    date_order: DateOrder | None = None
    sheet: str | None = None
    keep_totals: bool = False
    storage_options: Mapping[str, Any] | None = field(default=None, repr=False)
    typed: Collection[str] = ()
    checked: Collection[str] | None = None
    checks_dates: bool = True
    trusts_first_rows: bool = False

    def __post_init__(self) -> None:
        text = [self.text] if isinstance(self.text, str) else self.text
        object.__setattr__(self, "text", frozenset(text))
        if self.separator in ("tab", r"\t"):
            object.__setattr__(self, "separator", "\t")
        separator = self.separator or ","
        is_one_character = len(separator.encode()) == 1 and separator not in '"\r\n'
        for name, holds, rule in [
            ("separator", is_one_character, "one character"),
            ("header_row", (self.header_row or 0) >= 0, "a row's number, or 0"),
            ("decimal", self.decimal in (None, ".", ","), "'.' or ','"),
            ("date_order", self.date_order in (None, "dmy", "mdy"), "'dmy' or 'mdy'"),
            ("encoding", _is_encoding(self.encoding or "utf-8"), "a name such as cp1252"),
        ]:
            if not holds:
                raise ParameterError(f"{option(name)} must be {rule}; got {getattr(self, name)!r}.")


def option(name: str) -> str:
    """An option as a message names it, for users of the commands and of Python alike.

    >>> option("header_row")
    '--header-row (header_row=)'
    """
    return f"--{name.replace('_', '-')} ({name}=)"


def _is_encoding(name: str) -> bool:
    try:
        return isinstance(codecs.encode("", name), bytes)
    except (LookupError, TypeError):
        return False
