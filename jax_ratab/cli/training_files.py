"""The files that `ratab fit` learns from, and the role of each column."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Annotated, Any, NamedTuple, Self

import polars as pl
from typer import Option

from polars_aepc import shell
from polars_aepc.tables import AN_INDEX, InputError, is_text, named_like_an_index, require
from polars_aepc.tables.files import Table, read_files


class TrainingRows(NamedTuple):
    """The rows, with `parameters` for an estimator and `arguments` for its fit.

    Attributes:
        left_out: The columns that have a role other than feature, and that role.
        notices: What the user should know about the reading.
    """

    source: str
    rows: pl.LazyFrame
    parameters: dict[str, Any]
    arguments: dict[str, Any]
    left_out: dict[str, str]
    notices: list[str]


@dataclass(frozen=True, kw_only=True)
class ColumnOptions:
    """The options that name columns, or more files."""

    target: Annotated[
        str | None,
        shell.column_option("What to predict; empty cells are unlabelled. Without it, only embed."),
    ] = None
    unlabeled: Annotated[str | None, Option(help="More rows to pre-train on.", metavar="PATH")] = (
        None
    )
    val: Annotated[str | None, Option(help="Validate on these rows.", metavar="PATH")] = None
    group: Annotated[str | None, shell.column_option("Hold out each of its groups whole.")] = None
    time: Annotated[str | None, shell.column_option("Hold out the rows that are latest by it.")] = (
        None
    )
    weight: Annotated[str | None, shell.column_option("Each row's weight.")] = None
    categorical: Annotated[shell.Names, shell.columns_option("Treat these as categories.")] = None
    exclude: Annotated[shell.Names, shell.columns_option("Leave these out.")] = None

    def with_parameters(self, parameters: dict[str, Any]) -> Self:
        """The same, with any `categorical` or `exclude` that `--set` put in the parameters."""
        return replace(
            self,
            categorical=[*(self.categorical or []), *_names(parameters.get("categorical"))],
            exclude=[*(self.exclude or []), *_names(parameters.get("exclude"))],
        )

    def check(self) -> None:
        """Refuse options that do not go together."""
        given = [
            f"--{name}" for name in ("val", "group", "time") if getattr(self, name) is not None
        ]
        if len(given) > 1:
            raise InputError(f"{' and '.join(given)} each choose the validation rows. Give one.")
        if self.target is None and (given or self.weight is not None):
            raise InputError(f"{[*given, '--weight'][0]} needs --target.")

    def _not_features(self) -> dict[str, str]:
        """The columns, other than the target, whose role keeps them from being features."""
        parts = {self.group: "the groups", self.weight: "the weights"}
        return {name: part for name, part in parts.items() if name is not None}

    def inputs(self, options: shell.FileOptions, text: Collection[str]) -> dict[str, shell.Inputs]:
        """The files for each of `X`, `X_unlabeled` and `X_val`, in which these columns are text."""
        values = {self.target, self.time, self.weight}
        named = (shell.possible_names(self.categorical, self.exclude) - values) | {self.group}
        reading = options.reading(text=[*text, *filter(None, named)])
        others = {"X_unlabeled": self.unlabeled, "X_val": self.val}
        more = {name: replace(options, files=[path]) for name, path in others.items() if path}
        return {name: shell.Inputs(own, reading) for name, own in ({"X": options} | more).items()}

    def read(self, inputs: dict[str, shell.Inputs]) -> TrainingRows:
        """Open the files."""
        named = {"groups": self.group, "time": self.time, "sample_weight": self.weight}
        arguments: dict[str, Any] = {role: n for role, n in named.items() if n is not None}
        table = inputs["X"].read()
        schema = table.values.collect_schema()
        targets = [] if self.target is None else [self.target]
        require([*targets, *arguments.values()], schema, table.source)

        parameters = {}
        for option in ("categorical", "exclude"):
            names = shell.column_names(getattr(self, option), schema, table.source)
            parameters[option] = [n for n in names if n not in (*targets, *self._not_features())]
        # The estimator recognises an unnamed pandas index. Only the file tells of a named one.
        named_index = {name for name in table.index if not named_like_an_index(name)}
        in_use = {*targets, *arguments.values(), *parameters["categorical"], *parameters["exclude"]}
        index = sorted(named_index - in_use)
        parameters["exclude"] += index
        notices = table.notices()
        for argument in list(inputs)[1:]:
            other = _read_alike(inputs[argument], schema)
            arguments[argument], notices = other.values, notices + other.notices()
            required = targets if argument == "X_val" else []
            require(required, other.values.collect_schema(), other.source)
        left_out = self._not_features() | dict.fromkeys(index, AN_INDEX)
        # The estimator would parse a String column of numbers, but leaves a Categorical as it is.
        as_text = {*inputs["X"].reading.text} - {*in_use, *index}
        rows = table.values.cast({n: pl.Categorical for n in as_text if schema.get(n) == pl.String})
        return TrainingRows(table.source, rows, parameters, arguments, left_out, notices)


def _names(value: Any) -> list[str]:
    return list(map(str, value if isinstance(value, list | tuple) else filter(None, [value])))


def _read_alike(inputs: shell.Inputs, schema: pl.Schema) -> Table:
    """Another file, with the column types of the first."""
    text = {*inputs.reading.text, *(name for name, dtype in schema.items() if is_text(dtype))}
    typed = {name for name, dtype in schema.items() if dtype != pl.Null} - text
    alike = replace(inputs.reading, text=text, typed=typed, checked=())
    return read_files(inputs.files, alike, progress=True)
