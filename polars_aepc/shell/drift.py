"""Showing a table of drift, for both `check` commands."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import polars as pl
import typer

from polars_aepc.display import counted, share
from polars_aepc.shell.printing import print_json, print_notices, print_table

Strict = Annotated[
    bool, typer.Option("--strict", help="Exit with status 1 if a column has drifted.")
]


def report_drift(
    found: pl.DataFrame,
    titles: Mapping[str, str],
    notices: Sequence[str],
    *,
    as_json: bool,
    strict: bool,
) -> None:
    """Print what a model's `check` gave, with a column for each kind of share in `titles`."""
    drifted = found.filter("drifted")["column"].to_list()
    columns = found.with_columns(drifted="moved").drop("moved").to_dicts()
    if as_json:
        print_json({"columns": columns, "drifted": drifted, "notices": notices})
    elif columns:
        print_notices(notices)
        typer.echo(
            f"Shares of {counted(columns[0]['rows'], 'row')}, with the fitted ones in brackets"
        )
        header = ["column", *titles.values(), "body moved by"]
        print_table(header, (_line(column, titles) for column in columns))
        if new := columns[0].get("new_group_rows"):
            typer.echo(f"In groups that the model has not seen: {counted(new, 'row')}")
        typer.echo(f"Drifted (*): {', '.join(map(repr, drifted))}" if drifted else "No drift")
    if strict and drifted:
        raise typer.Exit(1)


def _line(column: dict[str, Any], titles: Mapping[str, str]) -> list[str]:
    def beside_the_fitted(kind: str) -> str:
        found, fitted = column[f"{kind}_share"], column[f"fitted_{kind}_share"]
        return "-" if fitted is None else f"{share(found)} ({share(fitted)})"

    cells = {kind: beside_the_fitted(kind) for kind in titles}
    cells["body"] = share(column["body_shift"])
    return [column["column"], *("* " * (k in column["drifted"]) + v for k, v in cells.items())]
