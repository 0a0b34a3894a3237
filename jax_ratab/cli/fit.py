"""`ratab fit`."""

import logging
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

import jax_ratab
from jax_ratab.cli.evaluate import metrics_of, print_metrics
from jax_ratab.cli.options import TrainingOptions
from jax_ratab.cli.saved_model import text_columns
from jax_ratab.cli.task import TaskName, choose_task, new_estimator
from jax_ratab.cli.training_files import ColumnOptions
from jax_ratab.tasks import Validation
from polars_aepc import shell
from polars_aepc.display import counted, figure, progress_bar
from polars_aepc.tables import InputError
from polars_aepc.tables.files import prepare_folder, prepare_output


def fit(
    output: Annotated[Path, shell.output_option("Where to save the model.")],
    roles: ColumnOptions,
    settings: TrainingOptions,
    file_options: shell.FileOptions,
    task: Annotated[TaskName | None, typer.Option(help="Overrides the inferred task.")] = None,
    report: Annotated[
        Path | None, shell.output_option("Also save an HTML report.", "--report")
    ] = None,
) -> None:
    """Train a model on a table of any size, and save it.

    \b
    Examples:
      ratab fit wine.csv --target quality -o wine.ratab --report wine.html
      ratab fit visits/ --target churn --group customer -o churn.ratab
      ratab fit march.csv --from churn.ratab --set threshold=0.2 -o new.ratab
      ratab fit customers.xlsx -o customers.ratab
    """
    # Imported here so that `ratab --help` does not wait for scikit-learn and Plotly.
    from jax_ratab.report import Report

    parameters, text = settings.parameters(), set[str]()
    checkpoint, start = (_path(parameters, name) for name in ("checkpoint_dir", "pretrained"))
    roles = roles.with_parameters(parameters)
    if start:
        parameters["pretrained"] = earlier = jax_ratab.load(start)
        targets = getattr(earlier, "target_names_", [])
        text = text_columns(earlier, file_options, targets)
        if roles.target is None and len(targets) == 1:
            roles = replace(roles, target=targets[0])
    roles.check()
    inputs = roles.inputs(file_options, text)
    local = [path for own in inputs.values() for path in own.local]
    _check_outputs(output, report, checkpoint, [*local, start] if start else local)
    if checkpoint:
        _silence_orbax()
    source, rows, columns, arguments, left_out, notices = roles.read(inputs)
    task, reason = choose_task(task, parameters, rows, roles.target, source)
    model = new_estimator(task, parameters | columns, roles.target)
    if not file_options.as_json:
        shell.print_notices(notices)
        typer.echo(f"Task: {task or 'embedding'} ({reason})")

    with _as_notices() as warned:
        if task:
            findings = Report.fit(model, rows, roles.target, **arguments)
        else:
            findings = Report(model.fit(rows, **arguments), rows if report else None)
    warned += [
        f"Read {n!r} as text: it has {why}" for n, why in model.table_encoder_.doubts_.items()
    ]
    model.save(output)
    if report:
        with progress_bar(show=True) as show:
            show("Drawing the report", 0, None, "")
            findings.save(report, title=shell.title_of(file_options.files))

    used, scores = model.table_encoder_.used_columns, findings.validation
    left_out = model.table_encoder_.skipped_ | left_out
    if file_options.as_json:
        results = {"task": task or "embedding", "columns": used, "left_out": left_out}
        results["validation"] = scores and scores._asdict()
        results["metrics"] = scores and metrics_of(findings.metrics, "model")
        shell.print_json({"model": output, **results, "notices": notices + warned})
        return
    shell.print_notices(warned)
    typer.echo(f"Learned from {counted(len(used), 'column')}")
    shell.print_left_out(left_out)
    if task:
        typer.echo(_score_line(findings.headline))
    if scores:
        print_metrics(model, findings.outcomes, findings.metrics)
    typer.echo(f"Saved {output}" + f" and {report}" * bool(report))


def _path(parameters: dict[str, Any], name: str) -> Path | None:
    return None if parameters.get(name) is None else Path(str(parameters[name]))


def _check_outputs(
    output: Path, report: Path | None, checkpoint: Path | None, inputs: list[Path]
) -> None:
    prepare_output(output, "a RaTab model", inputs)
    if report:
        prepare_output(report, "a report", inputs)
        if report.resolve() == output.resolve():
            raise InputError(f"--report and --output are both {output}. Give each its own file.")
    if checkpoint:
        if checkpoint.resolve() in {path.resolve() for path in (output, report) if path}:
            raise InputError(f"--checkpoint is {checkpoint}, which is an output. Name a folder.")
        prepare_folder(checkpoint.expanduser(), inputs)


@contextmanager
def _as_notices() -> Iterator[list[str]]:
    """Collect the warnings about labels. Columns are reported once the fit is done."""
    notices: list[str] = []
    with warnings.catch_warnings():
        show = warnings.showwarning
        warnings.simplefilter("ignore", jax_ratab.ColumnWarning)
        warnings.simplefilter("always", jax_ratab.LabelWarning)
        warnings.showwarning = lambda message, kind, *rest, **more: (
            notices.append(str(message))
            if kind is jax_ratab.LabelWarning
            else show(message, kind, *rest, **more)
        )
        yield notices


def _silence_orbax() -> None:
    """Keep Orbax's threads from each printing a traceback when a write fails."""
    for name in ("absl", "asyncio"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    show = sys.unraisablehook
    sys.unraisablehook = lambda ignored: (
        None if str(ignored.exc_value) == "Event loop is closed" else show(ignored)
    )


def _score_line(scores: Validation | None) -> str:
    if scores is None:
        return "No validation score: there are too few rows to hold any out"
    return (
        f"Validation {scores.metric}: {figure(scores.score, 4)} on {scores.rows:,} held-out rows "
        f"(always predicting {scores.constant}: {figure(scores.baseline, 4)})"
    )
