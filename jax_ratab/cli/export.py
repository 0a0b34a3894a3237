"""`ratab export`."""

from pathlib import Path
from typing import Annotated

import typer

from jax_ratab.cli.saved_model import ModelPath, Positive, Threshold, load_predictor
from polars_aepc import shell
from polars_aepc.tables.files import prepare_output


def export(
    model_path: ModelPath,
    output: Annotated[Path, shell.output_option("Where to save the ONNX file.")],
    threshold: Threshold = None,
    positive: Positive = None,
) -> None:
    """Write a model as one ONNX file, which ONNX Runtime serves from raw columns.

    \b
    Example:
      ratab export --model churn.ratab -o churn.onnx
    """
    prepare_output(output, "an ONNX model", [model_path])
    load_predictor(model_path, threshold, positive).to_onnx(output)
    typer.echo(f"Saved {output}")
