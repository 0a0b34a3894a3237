"""`ratab fit`."""

from pathlib import Path
from typing import Annotated

import typer

import jax_ratab
import polars_aepc as aepc
from jax_ratab.cli.task import Task, infer_task
from polars_aepc.columns import is_text, require
from polars_aepc.files.atomic import check_destination
from polars_aepc.files.read import find_files


def fit(
    files: Annotated[list[Path], typer.Argument(help="CSV or Parquet files to learn from.")],
    target: Annotated[str, typer.Option(help="The column to predict. Empty cells are unlabelled.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="Where to save the model.")],
    task: Annotated[Task | None, typer.Option(help="Overrides the inferred task.")] = None,
    unlabeled: Annotated[Path | None, typer.Option(help="More rows to pre-train on.")] = None,
    val: Annotated[
        Path | None, typer.Option(help="Validation rows, in place of a hold-out.")
    ] = None,
    categorical: Annotated[
        list[str] | None, typer.Option(help="A column to treat as categories. Repeatable.")
    ] = None,
    exclude: Annotated[
        list[str] | None, typer.Option(help="A column to leave out. Repeatable.")
    ] = None,
    members: Annotated[int | None, typer.Option(min=1, help="The size of the ensemble.")] = None,
    seed: Annotated[
        int, typer.Option(min=0, max=2**32 - 1, help="The same seed gives the same model.")
    ] = 0,
) -> None:
    """Train a model on a table and save it.

    Example: ratab fit wine.csv --target quality -o wine.ratab
    """
    check_destination(output, find_files(path for path in (*files, unlabeled, val) if path))
    rows = aepc.scan(files, text=[*(categorical or []), *(exclude or [])]).collect()
    require([target, *(categorical or []), *(exclude or [])], rows.columns, str(files[0]))
    if rows.get_column(target).null_count() == rows.height:
        raise aepc.InputError(f"No row of {files[0]} has a value of {target!r}.")
    text = [name for name, dtype in rows.schema.items() if is_text(dtype)]
    X_unlabeled, X_val = (
        path and aepc.scan(path, text=text).collect() for path in (unlabeled, val)
    )

    task, reason = (task, "set by --task") if task else infer_task(rows.get_column(target))
    typer.echo(f"Task: {task} ({reason})")
    kind = jax_ratab.RaTabRegressor if task == Task.REGRESSION else jax_ratab.RaTabClassifier
    model = kind(categorical=categorical, exclude=exclude, random_state=seed, verbose=True)
    if members:
        model.set_params(n_members=members)
    model.fit(rows, target, X_unlabeled=X_unlabeled, X_val=X_val)
    model.save(output)

    typer.echo(
        f"Learned from {rows.height:,} rows and {len(model.table_encoder_.features_)} columns"
    )
    for name, why in model.table_encoder_.skipped_.items():
        typer.echo(f"Left out {name!r}: {why}")
    if scores := model.validation_:
        guess = "the mean" if task == Task.REGRESSION else "the commonest class"
        typer.echo(
            f"Validation {scores.metric}: {scores.score:.4g} on {scores.rows:,} held-out rows "
            f"(always predicting {guess}: {scores.baseline:.4g})"
        )
    else:
        typer.echo("No validation score: there are too few rows to hold any out")
    typer.echo(f"Saved {output}")
