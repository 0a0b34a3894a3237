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

    def inputs(self, files: list[Path]) -> list[Path]:
        """Every file and folder that will be read."""
        groups = [files, *([path] for path in (self.unlabeled, self.val) if path)]
        return [path for paths in groups for path in all_inputs(paths, find_files(paths))]

    def read(self, files: list[Path], options: FileOptions) -> TrainingRows:
        """Open the files. The other two are read with the column types of the first."""
        text = possible_names(self.categorical, self.exclude) - {
            self.target,
            self.time,
            self.weight,
        }
        reading = options.reading(text=text | ({self.group} if self.group else set()))
        table = options.read(find_files(files, reading.text), reading)
        schema = table.values.collect_schema()
        arguments: dict[str, Any] = {
            "groups": self.group,
            "time": self.time,
            "sample_weight": self.weight,
        }
        require(
            [n for n in (self.target, *arguments.values()) if n is not None], schema, table.source
        )
        roles = {self.target, self.group, self.weight}
        parameters = {
            name: [
                n for n in column_names(getattr(self, name), schema, table.source) if n not in roles
            ]
            for name in ("categorical", "exclude")
        }
        text = {name for name, dtype in schema.items() if is_text(dtype)}
        typed = {name for name, dtype in schema.items() if dtype != pl.Null} - text
        typed -= {*parameters["categorical"], *parameters["exclude"]}
        alike = replace(reading, text=text, typed=typed, checked=())
        for name, path in {"X_unlabeled": self.unlabeled, "X_val": self.val}.items():
            arguments[name] = (
                path and read_files(find_files(path, text), alike, progress=True).values
            )
        if self.val and self.target is not None:
            require([self.target], arguments["X_val"].collect_schema(), str(self.val))
        given = {name: value for name, value in arguments.items() if value is not None}
        return TrainingRows(table.source, table.values, parameters, given)
