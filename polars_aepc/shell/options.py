"""The arguments and options that several commands take."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import asdict, dataclass, field
from typing import Annotated, Any

import typer

from polars_aepc.shell.outputs import local_path
from polars_aepc.tables import ParameterError, require
from polars_aepc.tables.files import DateOrder, DecimalMark, ReadOptions, as_locations

_FILES_HELP = "Files, folders, patterns or URLs: Parquet, Arrow, CSV, TSV, NDJSON, xlsx or Delta."
_JSON_OPTION = typer.Option("--json", help="Print the result as JSON, for scripts.")

Names = list[str] | None
"""An option that repeats, and whose values may be lists with commas."""


def output_option(text: str, *names: str) -> Any:
    """An option that names a file to write, which by default is `--output`."""
    return typer.Option(*names or ("--output", "-o"), help=text, metavar="PATH", parser=local_path)


def title_of(files: Sequence[str]) -> str:
    """The first few files' names, without a URL's query, which may hold a secret."""
    return ", ".join(location.name for location in as_locations(files[:3], ReadOptions()))


def column_option(text: str) -> Any:
    """An option that names one column."""
    return typer.Option(help=text, metavar="COLUMN")


def columns_option(text: str) -> Any:
    """An option whose type is `Names`."""
    return typer.Option(help=f"{text} Repeat it, or use commas.", metavar="COLUMNS")


def setting_option(text: str, *names: str, **options: Any) -> Any:
    """An option that `--help` lists under Settings."""
    return typer.Option(*names, help=text, rich_help_panel="Settings", **options)


def _reading(text: str, metavar: str | None = None, *names: str) -> Any:
    panel = "Reading a CSV or a workbook that is unclear"
    return typer.Option(*names, help=text, metavar=metavar, rich_help_panel=panel)


@dataclass(frozen=True, kw_only=True)
class FileOptions:
    """What every command that reads a table takes: its files, `--json`, and `scan`'s options."""

    # `aepc apply` hashes the repr, so what cannot change a file's output stays out of it.
    files: Annotated[list[str], typer.Argument(help=_FILES_HELP)] = field(repr=False)
    as_json: Annotated[bool, _JSON_OPTION] = field(default=False, repr=False)
    text: Annotated[Names, _reading("Keep these columns as text.", "COLUMNS")] = None
    header_row: Annotated[int | None, _reading("The header's row, or 0 for none.", "N")] = None
    decimal: Annotated[DecimalMark | None, _reading("The decimal mark.")] = None
    date_order: Annotated[DateOrder | None, _reading("What 01/02/2024 means.")] = None
    separator: Annotated[str | None, _reading("One character, or 'tab'.", "CHAR")] = None
    encoding: Annotated[str | None, _reading("Such as cp1252 or shift_jis.", "NAME")] = None
    sheet: Annotated[str | None, _reading("A workbook's sheet.", "NAME")] = None
    keep_totals: Annotated[
        bool, _reading("A row that sums others is data.", None, "--keep-totals")
    ] = field(default=False, repr=False)
    storage_option: Annotated[
        Names,
        typer.Option(help="A credential or setting for URLs. Repeat it.", metavar="KEY=VALUE"),
    ] = field(default=None, repr=False)

    def reading(self, *, text: Iterable[str] = (), **known: Any) -> ReadOptions:
        """These options, with what the command knows about its columns."""
        known |= asdict(self) | {"text": {*text, *possible_names(self.text)}}
        del known["files"], known["as_json"]
        pairs = [pair.partition("=") for pair in known.pop("storage_option") or []]
        if not all(key and sign for key, sign, _ in pairs):
            raise ParameterError("Each --storage-option must be KEY=VALUE.")
        return ReadOptions(**known, storage_options={key: value for key, _, value in pairs})


def possible_names(*options: Names) -> set[str]:
    """Every name that the options might mean. Only the table shows if a name has a comma."""
    values = [value for option in options for value in option or []]
    return {*values, *(name for value in values for name in _split(value))}


def column_names(option: Names, present: Collection[str], source: str) -> list[str]:
    """The columns that an option names.

    >>> column_names(["a, b", "price, EUR"], ["a", "b", "price, EUR"], "the table")
    ['a', 'b', 'price, EUR']
    """
    names = [n for value in option or [] for n in ([value] if value in present else _split(value))]
    require(names, present, source)
    return names


def _split(value: str) -> list[str]:
    return [name.strip() for name in value.split(",")]
