"""`aepc check`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from polars_aepc import shell
from polars_aepc.cli.fitting import inputs_for, read_for
from polars_aepc.display import RowCounter, counted, progress_bar, share
from polars_aepc.model import load

_SHARES = {"lower": "below the cap", "upper": "above the cap", "missing": "missing"}


def check(
    model_path: Annotated[Path, typer.Option("--model", help="A model that `aepc fit` saved.")],
    file_options: shell.FileOptions,
    strict: Annotated[
        bool, typer.Option("--strict", help="Exit with status 1 if a column has drifted.")
    ] = False,
) -> None:
    """Look for drift: each column's tails, body and missing values, beside the fitted ones.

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
    for column in columns:
        column["drifted"] = column.pop("moved")
    drifted = [column["column"] for column in columns if column["drifted"]]

    if file_options.as_json:
        shell.print_json({"columns": columns, "drifted": drifted, "notices": table.notices()})
    elif columns:
        shell.print_notices(table.notices())
        typer.echo(
            f"Shares of {counted(columns[0]['rows'], 'row')}, with the fitted ones in brackets"
        )
        shell.print_table(["column", *_SHARES.values(), "body moved by"], map(_line, columns))
        if new := columns[0]["new_group_rows"]:
            typer.echo(f"In groups that the model has not seen: {counted(new, 'row')}")
        typer.echo(f"Drifted (*): {', '.join(map(repr, drifted))}" if drifted else "No drift")
    if strict and drifted:
        raise typer.Exit(1)


def _line(column: dict[str, Any]) -> list[str]:
    cells = {
        kind: f"{share(column[f'{kind}_share'])} ({share(column[f'fitted_{kind}_share'])})"
        for kind in _SHARES
    }
    cells["body"] = share(column["body_shift"])
    return [column["column"], *("* " * (k in column["drifted"]) + v for k, v in cells.items())]
