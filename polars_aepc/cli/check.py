"""`aepc check`."""

import math
from pathlib import Path
from typing import Annotated, Any

import typer

from polars_aepc import shell
from polars_aepc.cli.fitting import inputs_for, read_for
from polars_aepc.display import RowCounter, counted, progress_bar, share
from polars_aepc.model import load

_SHARES = {"lower": "below the cap", "upper": "above the cap", "missing": "missing"}
_STANDARD_ERRORS = 4
_LEAST_SHIFT = 0.01


def check(
    model_path: Annotated[Path, typer.Option("--model", help="A model that `aepc fit` saved.")],
    file_options: shell.FileOptions,
    strict: Annotated[
        bool, typer.Option("--strict", help="Exit with status 1 if a column has drifted.")
    ] = False,
) -> None:
    """Look for drift: each column's tails and missing values, beside those that were fitted.

    \b
    Examples:
      aepc check today.csv --model wine.json
      aepc check today.csv --model wine.json --strict --json
    """
    model = load(model_path)
    table = read_for(model, inputs_for(model, file_options))
    with progress_bar(show=True, delay=1) as show:
        columns = model.check(
            RowCounter(show, "Checking", table.n_rows).watch(table.values)
        ).to_dicts()
    for column, fitted_rows in zip(columns, model.overall.summary()["rows"], strict=True):
        column["drifted"] = [kind for kind in _SHARES if _has_drifted(column, kind, fitted_rows)]
    drifted = [column["column"] for column in columns if column["drifted"]]

    if file_options.as_json:
        shell.print_json({"columns": columns, "drifted": drifted, "notices": table.notices()})
    elif columns:
        shell.print_notices(table.notices())
        typer.echo(
            f"Shares of {counted(columns[0]['rows'], 'row')}, with the fitted ones in brackets"
        )
        shell.print_table(["column", *_SHARES.values()], map(_line, columns))
        if new := columns[0]["new_group_rows"]:
            typer.echo(f"In groups that the model has not seen: {counted(new, 'row')}")
        typer.echo(f"Drifted (*): {', '.join(map(repr, drifted))}" if drifted else "No drift")
    if strict and drifted:
        raise typer.Exit(1)


def _has_drifted(column: dict[str, Any], kind: str, fitted_rows: int) -> bool:
    """Whether a share has moved by more than chance would, and by enough to matter."""
    found, fitted, rows = column[f"{kind}_share"], column[f"fitted_{kind}_share"], column["rows"]
    if not rows:
        return False
    # The arcsine stabilises the variance, so that one rare value in a short file is no alarm.
    distance = 2 * abs(math.asin(found**0.5) - math.asin(fitted**0.5))
    error = (1 / rows + 1 / fitted_rows) ** 0.5
    return bool(distance > _STANDARD_ERRORS * error and abs(found - fitted) > _LEAST_SHIFT)


def _line(column: dict[str, Any]) -> list[str]:
    return [column["column"]] + [
        "* " * (kind in column["drifted"])
        + f"{share(column[f'{kind}_share'])} ({share(column[f'fitted_{kind}_share'])})"
        for kind in _SHARES
    ]
