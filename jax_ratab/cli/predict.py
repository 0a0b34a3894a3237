"""`ratab predict` and `ratab embed`, which add a model's output to a table."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import polars as pl
import typer

import jax_ratab
from polars_aepc import shell
from polars_aepc.display import counted, progress_bar
from polars_aepc.tables import ColumnError, ModelFileError, by_name, require
from polars_aepc.tables.files import Output, prepare_output, write_table

if TYPE_CHECKING:
    from jax_ratab.estimators.base import RaTabModel


ModelPath = Annotated[Path, typer.Option("--model", help="A model that `ratab fit` saved.")]
OutputPath = Annotated[Path, shell.output_option("Its extension picks the format.")]
_Outputs = Callable[[pl.DataFrame], pl.DataFrame]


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
) -> None:
    """Write the input's columns, then `prediction`, and for classes their probabilities.

    \b
    Example:
      ratab predict new.csv --model wine.ratab -o predictions.csv
    """
    model = jax_ratab.load(model_path)
    if isinstance(model, jax_ratab.RaTabEmbedder):
        raise ModelFileError(f"{model_path} was fitted without --target, so it can only embed.")
    add: _Outputs = model.with_predictions
    if interval is not None:
        if not isinstance(model, jax_ratab.RaTabRegressor):
            raise ModelFileError(f"--interval is for a regression; {model_path} predicts classes.")
        add = partial(model.with_predictions, interval=interval)
    _write(model, lambda X: add(X)[:, X.width :], model_path, output, options)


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


def _write(
    model: "RaTabModel", run: _Outputs, model_path: Path, output: Path, options: shell.FileOptions
) -> None:
    from jax_ratab.encoding.categories import Category
    from jax_ratab.encoding.dates import Date
    from jax_ratab.encoding.lazy_columns import pieces_for
    from jax_ratab.encoding.text import Text

    # A file of one row cannot show that its category `12` is text, or what 01/02/2024 means. The
    # model can.
    encoder, used = model.table_encoder_, model.table_encoder_.used_columns
    categories = {f.name: f.stored_as for f in encoder.features_ if isinstance(f, Category)}
    text = {name for name, stored_as in categories.items() if stored_as == "text"}
    text |= {f.name for f in encoder.features_ if isinstance(f, Text)}
    if not options.date_order:
        text |= {f.name for f in encoder.features_ if isinstance(f, Date)} & {*encoder.text_types_}
    reading = options.reading(text=text, typed=set(used) - text - set(categories), checked=())
    inputs = shell.Inputs(options, reading)
    prepare_output(output, "a table", [*inputs.local, model_path])
    table = inputs.read()
    schema = table.values.collect_schema()
    require(used, schema, table.source)

    features = table.values.select(map(by_name, used))
    added = run(features.collect_schema().to_frame()).schema
    if taken := [name for name in added if name in schema]:
        raise ColumnError(f"{table.source} already has a column {taken[0]!r}. Rename it.")
    with progress_bar(show=True, delay=1) as show:
        rows = map(run, pieces_for(features, added))
        notices = table.notices() + write_table(Output(output, table, added, rows, show))
    if options.as_json:
        results = {"rows": table.n_rows, "added": added.names(), "notices": notices}
        shell.print_json({"output": output, **results})
    else:
        shell.print_notices(notices)
        typer.echo(f"Wrote {counted(table.n_rows, 'row')} to {output}")
