"""`ratab check`."""

import polars as pl

import jax_ratab
from jax_ratab.cli.saved_model import ModelPath, features_of, inputs_for
from polars_aepc import shell
from polars_aepc.display import RowCounter, progress_bar

_SHARES = {"missing": "missing", "lower": "low", "upper": "high", "new": "new values"}


def check(model_path: ModelPath, options: shell.FileOptions, strict: shell.Strict = False) -> None:
    """Look for drift: each column's gaps, tails, categories and body, beside the training rows'.

    \b
    Examples:
      ratab check today.csv --model churn.ratab
      ratab check today.csv --model churn.ratab --strict --json
    """
    model = jax_ratab.load(model_path)
    table = inputs_for(model, options).read()
    with progress_bar(show=True, delay=1) as show:
        rows = RowCounter(show, "Checking", table.n_rows).watch(features_of(table, model))
        found = model.check(rows)
    notices = table.notices() + broken_columns(found)
    shell.report_drift(found, _SHARES, notices, as_json=options.as_json, strict=strict)


def broken_columns(found: pl.DataFrame) -> list[str]:
    """A notice for each column that a model's `check` found to be plainly wrong."""
    broken = found.select("column", "broken").drop_nulls()
    return [f"Column {name!r} looks broken: {why}" for name, why in broken.rows()]
