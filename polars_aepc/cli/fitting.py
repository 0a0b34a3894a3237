"""The fit behind `aepc fit` and `aepc report`, and its options."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import polars as pl
import typer

from polars_aepc.method.settings import Settings, Sides
from polars_aepc.model.model import Model
from polars_aepc.shell import FileOptions, Names, column_names, possible_names
from polars_aepc.streaming.fit import fit
from polars_aepc.streaming.sources import Source
from polars_aepc.tables import InputError, ParameterError, is_text, require
from polars_aepc.tables.files import ReadOptions, Table, TableFile

Rule = Literal["score", "least_squares", "quantile_clip"]


def _columns(text: str) -> Any:
    return typer.Option(help=f"{text} Repeat it, or use commas.", metavar="COLUMNS")


def _setting(text: str) -> Any:
    return typer.Option(help=text, rich_help_panel="Settings")


@dataclass(frozen=True, kw_only=True)
class FitOptions:
    """What to fit, and with which settings."""

    target: Annotated[
        str | None, typer.Option(help="Tails that say more about it keep more.", metavar="COLUMN")
    ] = None
    columns: Annotated[Names, _columns("Fit these, and not every measurement.")] = None
    exclude: Annotated[Names, _columns("Leave these as they are.")] = None
    by: Annotated[Names, _columns("Fit each group of these keys on its own.")] = None
    rule: Annotated[
        Rule, _setting("The published score, least squares, or a hard clip at 1% and 99%.")
    ] = "score"
    sides: Annotated[Sides, _setting("Which tails are softened.")] = "both"
    alpha_min: Annotated[float | None, _setting("The least share of an excess to keep.")] = None
    alpha_max: Annotated[float | None, _setting("The greatest.")] = None
    iqr_multiplier: Annotated[float | None, _setting("IQRs from a quartile to its cap.")] = None

    def settings(self) -> Settings:
        """The constants of the method."""
        names = ("alpha_min", "alpha_max", "iqr_multiplier")
        given = {name: value for name in names if (value := getattr(self, name)) is not None}
        if self.rule != "quantile_clip":
            return Settings(alpha_rule=self.rule, sides=self.sides, **given)
        for name in given:
            raise ParameterError(f"--{name.replace('_', '-')} has no effect on quantile_clip.")
        return Settings.quantile_clip(sides=self.sides)

    def reading(self, options: FileOptions) -> ReadOptions:
        """A stray word is an error in a column that would be fitted, and in the target."""
        excluded = possible_names(self.exclude) - possible_names(self.by) - {self.target}
        return options.reading(
            text=excluded,
            typed=possible_names(self.columns) - excluded,
            checked=None if self.columns is None else [self.target],
            checks_dates=False,
        )

    def fit(
        self, source: Source, name: str, index: Collection[str]
    ) -> tuple[Model, dict[str, str]]:
        """The model of a source with these `index` columns, and why each other is not in it."""
        if not source.rows:
            raise InputError(f"There is nothing to fit: {name} has no rows.")
        require([] if self.target is None else [self.target], source.schema, name)
        columns, exclude, by = (
            column_names(option, source.schema, name)
            for option in (self.columns, self.exclude, self.by)
        )
        model = fit(
            source,
            self.target,
            columns or None,
            by,
            self.settings(),
            exclude=exclude,
            index=index,
            progress=True,
        )
        roles = dict.fromkeys(by, "a key of the groups") | {self.target: "the target"}
        return model, _left_out(source.schema, model, roles)


def read_for(model: Model, files: Sequence[TableFile], options: FileOptions) -> Table:
    """The files, with the model's columns as numbers and its keys as they were in the fit."""
    table = options.read(files, reading_for(model, options))
    require([*model.columns, *model.by], table.values.collect_schema(), table.source)
    return table


def reading_for(model: Model, options: FileOptions) -> ReadOptions:
    """A file of one row cannot show that its key `12` is text. The model can."""
    text = {name for name, dtype in model.key_schema.items() if is_text(dtype)}
    return options.reading(text=text, typed={*model.columns, *model.by} - text, checked=())


def _left_out(schema: pl.Schema, model: Model, roles: Mapping[Any, str]) -> dict[str, str]:
    def reason(dtype: pl.DataType) -> str:
        if dtype.is_numeric():
            return "not among --columns"
        return "text" if is_text(dtype) else "empty" if dtype == pl.Null else "not numbers"

    known, fitted = {**model.skipped, **roles}, set(model.columns)
    return {n: known.get(n) or reason(dtype) for n, dtype in schema.items() if n not in fitted}
