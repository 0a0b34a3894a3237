"""`ratab predict` and `ratab embed`, which add a model's output to a table."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import polars as pl
import typer

import jax_ratab
from polars_aepc import shell
from polars_aepc.display import counted, progress_bar
from polars_aepc.tables import ColumnError, ModelFileError, by_name, require
from polars_aepc.tables.files import Output, write_table

if TYPE_CHECKING:
    from jax_ratab.estimators.base import RaTabModel


@dataclass(frozen=True, kw_only=True)
class Job:
    """The arguments of both commands."""

    files: shell.Files
    model: Annotated[Path, typer.Option(help="A model that `ratab fit` saved.")]
    output: Annotated[Path, shell.output_option("Its extension picks the format.")]
    as_json: shell.AsJson = False


def predict(job: Job, options: shell.FileOptions) -> None:
    """Write the input's columns, then `prediction`, and for classes their probabilities.

    \b
    Example:
      ratab predict new.csv --model wine.ratab -o predictions.csv
    """
    model = jax_ratab.load(job.model)
    if isinstance(model, jax_ratab.RaTabEmbedder):
        raise ModelFileError(f"{job.model} was fitted without --target, so it can only embed.")
    _write(job, options, model, lambda rows: model.with_predictions(rows)[:, rows.width :])


def embed(job: Job, options: shell.FileOptions) -> None:
    """Write the input's columns, then each row's vector: `embedding_0`, `embedding_1` and so on.

    \b
    Example:
      ratab embed customers.csv --model customers.ratab -o vectors.parquet
    """
    model = jax_ratab.load(job.model)

    def vectors(rows: pl.DataFrame) -> pl.DataFrame:
        return pl.DataFrame({f"embedding_{i}": x for i, x in enumerate(model.embed(rows).T)})

    _write(job, options, model, vectors)


def _write(
    job: Job, options: shell.FileOptions, model: "RaTabModel", outputs: Callable[..., pl.DataFrame]
) -> None:
    from jax_ratab.encoding.lazy_columns import pieces_for

    # A file of one row cannot show that its category `12` is text. The model can.
    encoder = model.table_encoder_
    reading = options.reading(text=encoder.text_columns, typed=encoder.measured_columns, checked=())
    inputs = shell.Inputs(job.files, options, reading)
    shell.prepare_output(job.output, "a table", [*inputs.local, job.model])
    table, used = inputs.read(), [feature.name for feature in encoder.features_]
    schema = table.values.collect_schema()
    require(used, schema, table.source)

    features = table.values.select(map(by_name, used))
    added = outputs(features.collect_schema().to_frame()).schema
    if taken := [name for name in added if name in schema]:
        raise ColumnError(f"{table.source} already has a column {taken[0]!r}. Rename it.")
    with progress_bar(show=True, delay=1) as show:
        rows = map(outputs, pieces_for(features, added))
        notices = table.notices() + write_table(Output(job.output, table, added, rows, show))
    if job.as_json:
        results = {"rows": table.n_rows, "added": added.names(), "notices": notices}
        shell.print_json({"output": job.output, **results})
    else:
        shell.print_notices(notices)
        typer.echo(f"Wrote {counted(table.n_rows, 'row')} to {job.output}")
