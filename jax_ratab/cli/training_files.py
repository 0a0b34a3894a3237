"""The files that `ratab fit` learns from, and the part that each column plays."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import polars as pl
import typer

from polars_aepc import InputError
from polars_aepc.cli.options import FileOptions, Names, column_names, possible_names
from polars_aepc.columns import is_text, require
from polars_aepc.files.find import all_inputs, find_files
from polars_aepc.files.options import Reading
from polars_aepc.files.read import read_files


def _column(text: str) -> Any:
    return typer.Option(help=text, metavar="COLUMN")


def _columns(text: str) -> Any:
    return typer.Option(help=f"{text} Repeat it, or use commas.", metavar="COLUMNS")


class TrainingRows(NamedTuple):
    """The rows, with `parameters` for an estimator and `arguments` for its fit."""

    source: str
    rows: pl.LazyFrame
    parameters: dict[str, Any]
    arguments: dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class Roles:
    """The options that name columns, or more files."""

    target: Annotated[
        str | None, _column("What to predict; empty cells are unlabelled. Without it, only embed.")
    ] = None
    unlabeled: Annotated[Path | None, typer.Option(help="More rows to pre-train on.")] = None
    val: Annotated[Path | None, typer.Option(help="Validate on these rows.")] = None
    group: Annotated[str | None, _column("Hold out each of its groups whole.")] = None
    time: Annotated[str | None, _column("Hold out the rows that are latest by it.")] = None
    weight: Annotated[str | None, _column("Each row's weight.")] = None
    categorical: Annotated[Names, _columns("Treat these as categories.")] = None
    exclude: Annotated[Names, _columns("Leave these out.")] = None

    def __post_init__(self) -> None:
        given = [
            f"--{name}" for name in ("val", "group", "time") if getattr(self, name) is not None
        ]
        if len(given) > 1:
            raise InputError(f"{' and '.join(given)} each choose the validation rows. Give one.")
        if self.target is None and (given or self.weight is not None):
            raise InputError(f"{[*given, '--weight'][0]} needs --target.")

    def not_features(self) -> dict[str, str]:
        """The columns that have another part to play, besides the target."""
        parts = {self.group: "the groups", self.weight: "the weights"}
        return {name: part for name, part in parts.items() if name is not None}

    def inputs(self, files: list[Path]) -> list[Path]:
        """Every file and folder that will be read."""
        groups = [files, *([path] for path in (self.unlabeled, self.val) if path)]
        return [path for paths in groups for path in all_inputs(paths, find_files(paths))]

    def read(self, files: list[Path], options: FileOptions) -> TrainingRows:
        """Open the files."""
        named = {"groups": self.group, "time": self.time, "sample_weight": self.weight}
        arguments: dict[str, Any] = {role: n for role, n in named.items() if n is not None}
        values = {self.target, self.time, self.weight}
        text = (possible_names(self.categorical, self.exclude) - values) | {self.group}
        reading = options.reading(text=filter(None, text))
        table = options.read(find_files(files, reading.text), reading)
        schema = table.values.collect_schema()
        targets = [] if self.target is None else [self.target]
        require([*targets, *arguments.values()], schema, table.source)

        parameters = {}
        for option in ("categorical", "exclude"):
            names = column_names(getattr(self, option), schema, table.source)
            parameters[option] = [n for n in names if n not in (*targets, *self.not_features())]
        if self.unlabeled:
            arguments["X_unlabeled"] = _read_alike(self.unlabeled, schema, reading)
        if self.val:
            arguments["X_val"] = _read_alike(self.val, schema, reading)
            require(targets, arguments["X_val"].collect_schema(), str(self.val))
        return TrainingRows(table.source, table.values, parameters, arguments)


def _read_alike(path: Path, schema: pl.Schema, reading: Reading) -> pl.LazyFrame:
    """Another file, with the column types of the first."""
    text = {*reading.text, *(name for name, dtype in schema.items() if is_text(dtype))}
    typed = {name for name, dtype in schema.items() if dtype != pl.Null} - text
    alike = replace(reading, text=text, typed=typed, checked=())
    return read_files(find_files(path, text), alike, progress=True).values
