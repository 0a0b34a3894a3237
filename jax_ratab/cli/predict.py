"""`ratab predict`."""

from pathlib import Path
from typing import Annotated

import polars as pl
import typer

import jax_ratab
import polars_aepc as aepc
from polars_aepc.columns import by_name, require
from polars_aepc.files.atomic import check_destination
from polars_aepc.files.read import find_files, read_table
from polars_aepc.files.write import check_format, write_table
from polars_aepc.progress import progress_bar

_ROWS_AT_ONCE = 50_000


def predict(
    files: Annotated[list[Path], typer.Argument(help="CSV or Parquet files with rows to predict.")],
    model: Annotated[Path, typer.Option(help="A model that `ratab fit` saved.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="A .csv, .tsv or .parquet file.")],
) -> None:
    """Write the input's columns, then `prediction`, and for classes their probabilities.

    Example: ratab predict new.csv --model wine.ratab -o predictions.csv
    """
    check_destination(output, [*find_files(files), model])
    check_format(output)
    estimator = jax_ratab.load(model)
    if isinstance(estimator, jax_ratab.RaTabEmbedder):
        raise aepc.ModelFileError(f"{model} holds a RaTabEmbedder, which predicts nothing.")
    used = [feature.name for feature in estimator.table_encoder_.features_]
    table = read_table(files, text=estimator.table_encoder_.text_columns, used=used)
    columns = table.values.collect_schema()
    require(used, columns, str(files[0]))
    rows = table.values.select(map(by_name, used)).collect()

    def predictions(rows: pl.DataFrame) -> pl.DataFrame:
        return estimator.with_predictions(rows)[:, rows.width :]

    parts = [predictions(rows.clear())]
    if taken := [name for name in parts[0].columns if name in columns]:
        raise aepc.ColumnError(f"{files[0]} already has a column {taken[0]!r}. Rename it.")
    with progress_bar(show=True) as update:
        update("Predicting", 0, rows.height, "compiling")
        for part in rows.iter_slices(_ROWS_AT_ONCE):
            parts.append(predictions(part))
            update("Predicting", sum(map(len, parts)), rows.height, "")
    write_table(table, pl.concat(parts), output)
    typer.echo(f"Wrote {rows.height:,} predictions to {output}")
