"""`ratab evaluate`."""

from pathlib import Path
from typing import Annotated, Any

import polars as pl
import typer

from jax_ratab.cli.saved_model import (
    ModelPath,
    Positive,
    Threshold,
    features_of,
    inputs_for,
    load_predictor,
)
from jax_ratab.tasks import WithQuantiles
from polars_aepc import shell
from polars_aepc.display import counted, figure, progress_bar, share
from polars_aepc.tables.files import prepare_output

_USUAL_INTERVAL = 0.9


def evaluate(
    model_path: ModelPath,
    options: shell.FileOptions,
    target: Annotated[
        str | None, shell.column_option("The labels; by default the column that it was fitted to.")
    ] = None,
    weight: Annotated[str | None, shell.column_option("Each row's weight.")] = None,
    threshold: Threshold = None,
    positive: Positive = None,
    interval: Annotated[
        float | None,
        typer.Option(
            help="The coverage of the intervals to judge; 0.9 by default.", metavar="SHARE"
        ),
    ] = None,
    report: Annotated[
        Path | None, shell.output_option("Also save an HTML report.", "--report")
    ] = None,
) -> None:
    """Score a model on labelled rows, beside a constant prediction.

    \b
    Examples:
      ratab evaluate test.csv --model wine.ratab
      ratab evaluate march.csv --model churn.ratab --threshold 0.2 --report march.html
    """
    from jax_ratab.inspection.metrics import compared

    model = load_predictor(model_path, threshold, positive, interval)
    targets = model.target_names_ if target is None else [target]
    weights = [] if weight is None else [weight]
    inputs = inputs_for(model, options, targets, weights)
    if report:
        prepare_output(report, "a report", [*inputs.local, model_path])
    table = inputs.read()
    rows = features_of(table, model, [*targets, *weights])
    y = targets if len(targets) > 1 else targets[0]
    with progress_bar(show=True, delay=1) as show:
        show("Predicting", 0, None, "")
        outcomes = model.outcomes(rows, y, weight)
        metrics, n_rows = compared(outcomes), len(outcomes.truth)
        if interval is None and isinstance(model.predictor_.task, WithQuantiles):
            interval = _USUAL_INTERVAL
        covered = None if interval is None else outcomes.coverage(interval)
        if report:
            from jax_ratab.report import Report

            show("Drawing the report", 0, None, "")
            Report(model, rows, y, weight).save(report, title=shell.title_of(options.files))

    if options.as_json:
        found = {"metrics": metrics_of(metrics, "model")}
        if covered is not None:
            found["metrics"]["interval_coverage"] = covered
        found["constant"] = metrics_of(metrics, "constant")
        shell.print_json({"rows": n_rows, **found, "notices": table.notices()})
        return
    shell.print_notices(table.notices())
    typer.echo(f"Scores on {counted(n_rows, 'labelled row')}")
    print_metrics(model, outcomes, metrics)
    if covered is not None:
        typer.echo(f"Interval coverage: {share(covered)}, where {share(interval)} was asked for")
    if report:
        typer.echo(f"Saved {report}")


def metrics_of(metrics: pl.DataFrame, whose: str) -> dict[str, float]:
    """The `"model"`'s or the `"constant"` prediction's metrics."""
    return dict(metrics.select("metric", whose).rows())


def print_metrics(model: Any, outcomes: Any, metrics: pl.DataFrame) -> None:
    """The table of the metrics, and which class they are about."""
    lines = ([name, *(figure(value, 4) for value in values)] for name, *values in metrics.rows())
    shell.print_table(["metric", "model", "constant"], lines)
    if (positive := getattr(outcomes, "positive", None)) is not None:
        label, threshold = model.classes_.tolist()[positive], model.threshold
        typer.echo(
            f"The positive class is {label!r}, in {share(outcomes.shares[positive])} of the rows. "
            f"It is predicted from a probability of {0.5 if threshold is None else threshold:g}"
        )
        if outcomes.shares[positive] > 0.5:
            typer.echo("For the rarer class, give --positive, or in a fit --set pos_label=CLASS")
