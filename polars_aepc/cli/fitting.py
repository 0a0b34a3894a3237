"""The fit behind `aepc fit` and `aepc report`, and its options."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import polars as pl

from polars_aepc import shell
from polars_aepc.method import Settings, Sides
from polars_aepc.model import Model
from polars_aepc.streaming.fit import fit
from polars_aepc.streaming.sources import Source
from polars_aepc.tables import InputError, ParameterError, is_text, require
from polars_aepc.tables.files import Table

RuleName = Literal["score", "least_squares", "quantile_clip"]


@dataclass(frozen=True, kw_only=True)
class FitOptions:
    """What to fit, and with which settings."""

    target: Annotated[
        str | None, shell.column_option("Tails that say more about it keep more.")
    ] = None
    columns: Annotated[
        shell.Names, shell.columns_option("Fit these, and not every measurement.")
    ] = None
    exclude: Annotated[shell.Names, shell.columns_option("Leave these as they are.")] = None
    by: Annotated[shell.Names, shell.columns_option("Fit each group of these keys on its own.")] = (
        None
    )
    rule: Annotated[
        RuleName,
        shell.setting_option("The published score, least squares, or a hard clip at 1% and 99%."),
    ] = "score"
    sides: Annotated[Sides, shell.setting_option("Which tails are softened.")] = "both"
    alpha_min: Annotated[
        float | None, shell.setting_option("The least share of an excess to keep.")
    ] = None
    alpha_max: Annotated[float | None, shell.setting_option("The greatest.")] = None
    iqr_multiplier: Annotated[
        float | None, shell.setting_option("IQRs from a quartile to its cap.")
    ] = None

    def settings(self) -> Settings:
        """The constants of the method."""
        names = ("alpha_min", "alpha_max", "iqr_multiplier")
        given = {name: value for name in names if (value := getattr(self, name)) is not None}
        if self.rule != "quantile_clip":
            return Settings(alpha_rule=self.rule, sides=self.sides, **given)
        for name in given:
            raise ParameterError(f"--{name.replace('_', '-')} has no effect on quantile_clip.")
        return Settings.quantile_clip(sides=self.sides)

    def inputs(self, options: shell.FileOptions) -> shell.Inputs:
        """Find the files. A word among numbers is an error in fitted columns and in the target."""
        self.settings()
        text = shell.possible_names(self.exclude) - shell.possible_names(self.by) - {self.target}
        typed = shell.possible_names(self.columns) - text
        checked = None if self.columns is None else [self.target]
        reading = options.reading(text=text, typed=typed, checked=checked, checks_dates=False)
        return shell.Inputs(options, reading)

    def fit(
        self, source: Source, name: str, index: Collection[str]
    ) -> tuple[Model, dict[str, str]]:
        """The model of a source with these `index` columns, and why each other is not in it."""
        if not source.rows:
            raise InputError(f"There is nothing to fit: {name} has no rows.")
        require([] if self.target is None else [self.target], source.schema, name)
        columns, exclude, by = (
            shell.column_names(option, source.schema, name)
            for option in (self.columns, self.exclude, self.by)
        )
        arguments = source, self.target, columns or None, by, self.settings()
        model = fit(*arguments, exclude=exclude, index=index, progress=True)
        roles = dict.fromkeys(by, "a key of the groups") | {self.target: "the target"}
        return model, _left_out(source.schema, model, roles)


def inputs_for(model: Model, options: shell.FileOptions) -> shell.Inputs:
    """Columns get the model's types, since one row cannot show that a key `12` is text."""
    text = {name for name, dtype in model.key_schema.items() if is_text(dtype)}
    reading = options.reading(text=text, typed={*model.columns, *model.by} - text, checked=())
    return shell.Inputs(options, reading)


def read_for(model: Model, inputs: shell.Inputs) -> Table:
    """The files, which must have the model's columns and keys."""
    table = inputs.read()
    require([*model.columns, *model.by], table.values.collect_schema(), table.source)
    return table


def _left_out(schema: pl.Schema, model: Model, roles: Mapping[Any, str]) -> dict[str, str]:
    def reason(dtype: pl.DataType) -> str:
        if dtype.is_numeric():
            return "not among --columns"
        return "text" if is_text(dtype) else "empty" if dtype == pl.Null else "not numbers"

    known, fitted = {**model.skipped, **roles}, set(model.columns)
    return {n: known.get(n) or reason(dtype) for n, dtype in schema.items() if n not in fitted}
