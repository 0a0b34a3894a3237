"""`ratab predict` and `ratab embed`, which add a model's output to a table."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import polars as pl
import typer

import jax_ratab
from jax_ratab.cli.check import broken_columns
from jax_ratab.cli.saved_model import (
    ModelPath,
    Positive,
    Threshold,
    features_of,
    inputs_for,
    load_predictor,
)
from polars_aepc import shell
from polars_aepc.display import Update, counted, progress_bar
from polars_aepc.tables import ColumnError, InputError
from polars_aepc.tables.files import Output, prepare_output, write_table

if TYPE_CHECKING:
    from jax_ratab.estimators.base import RaTabModel

OutputPath = Annotated[Path, shell.output_option("Its extension picks the format.")]
_Outputs = Callable[[pl.DataFrame], pl.DataFrame]

# Explaining is slow, so its progress is shown in small steps.
_ROWS_EXPLAINED_AT_ONCE = 200


def predict(
    model_path: ModelPath,
    output: OutputPath,
    options: shell.FileOptions,
    interval: Annotated[
        float | None,
        typer.Option(
            help="Add bounds that hold this share of labels, such as 0.9.", metavar="SHARE"
        ),
    ] = None,
    threshold: Threshold = None,
    positive: Positive = None,
    explain: Annotated[
        bool, typer.Option("--explain", help="Add each column's contribution. It is far slower.")
    ] = False,
    of: Annotated[
        str | None, typer.Option(help="The class or target to explain.", metavar="NAME")
    ] = None,
) -> None:
    """Write the input's columns, then `prediction`, and for classes their probabilities.

    \b
    Examples:
      ratab predict new.csv --model wine.ratab -o predictions.csv
      ratab predict new.csv --model churn.ratab --threshold 0.2 --explain -o calls.xlsx
    """
    if of is not None and not explain:
        raise InputError("--of needs --explain.")
    model = load_predictor(model_path, threshold, positive, interval)
    if explain and of is None and len(model.target_names_) > 1:
        raise InputError(f"--explain needs --of, with one of {model.target_names_}.")
    predictions = model.expr(
        **{"probabilities": True} if hasattr(model, "classes_") else {"interval": interval}
    )

    def run(rows: pl.DataFrame) -> pl.DataFrame:
        added = rows.select(predictions)
        added = added.unnest("prediction") if added.dtypes[0] == pl.Struct else added
        return added.hstack(_contributions(model, rows, added, of)) if explain else added

    _write(model, run, model_path, output, options, _ROWS_EXPLAINED_AT_ONCE if explain else None)


def embed(model_path: ModelPath, output: OutputPath, options: shell.FileOptions) -> None:
    """Write the input's columns, then each row's vector: `embedding_0`, `embedding_1` and so on.

    \b
    Example:
      ratab embed customers.csv --model customers.ratab -o vectors.parquet
    """
    model = jax_ratab.load(model_path)

    def vectors(rows: pl.DataFrame) -> pl.DataFrame:
        return pl.DataFrame({f"embedding_{i}": x for i, x in enumerate(model.embed(rows).T)})

    _write(model, vectors, model_path, output, options)


def _contributions(
    model: Any, rows: pl.DataFrame, predictions: pl.DataFrame, of: str | None
) -> pl.DataFrame:
    """Among more than two classes, each row's own predicted one is explained by default."""
    if of is not None or len(getattr(model, "classes_", [])) <= 2:
        found = model.explain(rows, of=of)
    elif rows.is_empty():
        found = model.explain(rows, of=model.classes_[0])
    else:
        groups = predictions.with_row_index().group_by("prediction").agg("index")
        found = pl.concat(model.explain(rows[own], of=label) for label, own in groups.rows())
        found = found[groups["index"].explode().arg_sort()]
    return pl.DataFrame([column.alias(f"contribution_{column.name}") for column in found])


def _write(
    model: "RaTabModel",
    run: _Outputs,
    model_path: Path,
    output: Path,
    options: shell.FileOptions,
    rows_at_once: int | None = None,
) -> None:
    from jax_ratab.encoding.lazy_columns import pieces_for
    from jax_ratab.inspection.watching import Watcher

    inputs = inputs_for(model, options)
    prepare_output(output, "a table", [*inputs.local, model_path])
    table = inputs.read()
    features, schema = features_of(table, model), table.values.collect_schema()
    added = run(features.collect_schema().to_frame()).schema
    if taken := [name for name in added if name in schema]:
        raise ColumnError(f"{table.source} already has a column {taken[0]!r}. Rename it.")
    watcher = model.summary_ and Watcher(model.table_encoder_, model.summary_)

    def outputs(show: Update) -> Iterator[pl.DataFrame]:
        done = 0
        for piece in pieces_for(features, added):
            if watcher:
                watcher.add(piece)
            for rows in piece.iter_slices(rows_at_once or piece.height):
                show(f"Writing {output.name}", done, table.n_rows, f"{done:,} rows")
                yield run(rows)
                done += rows.height

    with progress_bar(show=True, delay=1) as show:
        notices = table.notices() + write_table(Output(output, table, added, outputs(show)))
    notices += broken_columns(watcher.report()) if watcher else []
    if options.as_json:
        results = {"rows": table.n_rows, "added": added.names(), "notices": notices}
        shell.print_json({"output": output, **results})
    else:
        shell.print_notices(notices)
        typer.echo(f"Wrote {counted(table.n_rows, 'row')} to {output}")
