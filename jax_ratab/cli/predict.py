"""`ratab predict` and `ratab embed`, which add a model's output to a table."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import polars as pl
import typer

import jax_ratab
from polars_aepc import ColumnError, ModelFileError
from polars_aepc.display import counted, progress_bar
from polars_aepc.shell import (
    AsJson,
    FileOptions,
    Files,
    output_option,
    prepare_output,
    print_json,
    print_notices,
)
from polars_aepc.tables import by_name, require
from polars_aepc.tables.files import Output, find_files, local_inputs, write_table

if TYPE_CHECKING:
    from jax_ratab.estimators.base import RaTabModel

ModelPath = Annotated[Path, typer.Option("--model", help="A model that `ratab fit` saved.")]
OutputPath = Annotated[Path, output_option("Its extension picks the format.")]


def predict(
    files: Files,
    model_path: ModelPath,
    output: OutputPath,
    options: FileOptions,
    as_json: AsJson = False,
) -> None:
    """Write the input's columns, then `prediction`, and for classes their probabilities.

    \b
    Example:
      ratab predict new.csv --model wine.ratab -o predictions.csv
    """
    model = jax_ratab.load(model_path)
    if isinstance(model, jax_ratab.RaTabEmbedder):
        raise ModelFileError(f"{model_path} was fitted without --target, so it can only embed.")

    def predictions(rows: pl.DataFrame) -> pl.DataFrame:
        return model.with_predictions(rows)[:, rows.width :]

    _write(model, predictions, files, model_path, output, options, as_json)


def embed(
    files: Files,
    model_path: ModelPath,
    output: OutputPath,
    options: FileOptions,
    as_json: AsJson = False,
) -> None:
    """Write the input's columns, then each row's vector: `embedding_0`, `embedding_1` and so on.

    \b
    Example:
      ratab embed customers.csv --model customers.ratab -o vectors.parquet
    """
    model = jax_ratab.load(model_path)

    def vectors(rows: pl.DataFrame) -> pl.DataFrame:
        return pl.DataFrame({f"embedding_{i}": x for i, x in enumerate(model.embed(rows).T)})

    _write(model, vectors, files, model_path, output, options, as_json)


def _write(
    model: "RaTabModel",
    outputs: Callable[[pl.DataFrame], pl.DataFrame],
    files: list[str],
    model_path: Path,
    output: Path,
    options: FileOptions,
    as_json: bool,
) -> None:
    from jax_ratab.encoding.lazy_columns import pieces_for

    used, text = [f.name for f in model.table_encoder_.features_], model.table_encoder_.text_columns
    # A file of one row cannot show that its category `12` is text. The model can.
    reading = options.reading(text=text, typed=model.table_encoder_.measured_columns, checked=())
    found = find_files(files, reading)
    prepare_output(output, "a table", [*local_inputs(files, found), model_path])
    table = options.read(found, reading)
    schema = table.values.collect_schema()
    require(used, schema, table.source)

    features = table.values.select(map(by_name, used))
    added = outputs(features.collect_schema().to_frame()).schema
    if taken := [name for name in added if name in schema]:
        raise ColumnError(f"{table.source} already has a column {taken[0]!r}. Rename it.")
    with progress_bar(show=True, delay=1) as show:
        rows = map(outputs, pieces_for(features, added))
        notices = table.notices() + write_table(Output(output, table, added, rows, show))
    if as_json:
        results = {"rows": table.n_rows, "added": added.names(), "notices": notices}
        print_json({"output": output, **results})
    else:
        print_notices(notices)
        typer.echo(f"Wrote {counted(table.n_rows, 'row')} to {output}")
