"""`aepc check`."""

from pathlib import Path
from typing import Annotated

import typer

from polars_aepc import shell
from polars_aepc.cli.fitting import inputs_for, read_for
from polars_aepc.display import RowCounter, progress_bar
from polars_aepc.model import load

_SHARES = {"lower": "below the cap", "upper": "above the cap", "missing": "missing"}


def check(
    model_path: Annotated[Path, typer.Option("--model", help="A model that `aepc fit` saved.")],
    file_options: shell.FileOptions,
    strict: shell.Strict = False,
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
        found = model.check(RowCounter(show, "Checking", table.n_rows).watch(table.values))
    shell.report_drift(found, _SHARES, table.notices(), as_json=file_options.as_json, strict=strict)
