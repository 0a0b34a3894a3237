"""`ratab fit`."""

import logging
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

import jax_ratab
from jax_ratab.cli.options import TrainingOptions
from jax_ratab.cli.task import TaskName, infer_task
from jax_ratab.cli.training_files import ColumnOptions
from jax_ratab.tasks import LossName, Validation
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
    loss: Annotated[
        LossName | None, shell.setting_option("A regression's; squared_error by default.")
    ] = None,
    report: Annotated[
        Path | None, shell.output_option("Also save an HTML report.", "--report")
    ] = None,
) -> None:
    """Train a model on a table of any size, and save it.

    \b
    Examples:
      ratab fit wine.csv --target quality -o wine.ratab --report wine.html
      ratab fit visits/ --target churn --group customer -o churn.ratab
      ratab fit customers.xlsx -o customers.ratab
    """
    # Imported here so that `ratab --help` does not wait for scikit-learn and Plotly.
    from jax_ratab.report import Report

    inputs = roles.inputs(file_options)
    local = [path for own in inputs.values() for path in own.local]
    _check_outputs(output, report, settings.checkpoint, local)
    if settings.checkpoint:
        _silence_orbax()
    source, rows, parameters, arguments, left_out, notices = roles.read(inputs)
    parameters |= settings.parameters()
    given = {"--task": task, "--loss": loss, "--augmentation none": settings.augmentation == "none"}
    given |= {"--effort": settings.effort, "--keep-rows": settings.keep_rows}
    if roles.target is None and any(given.values()):
        raise InputError(f"{next(filter(given.get, given))} needs --target.")
    reason = "set by --task" if task else "there is no --target"
    if loss and task == "classification":
        raise InputError("--loss is for a regression, not for --task classification.")
    if loss:
        task, reason, parameters["loss"] = "regression", "set by --loss", loss
    if roles.target is not None and not task:
        task, reason = infer_task(rows, roles.target, source)
    if not file_options.as_json:
        shell.print_notices(notices)
        typer.echo(f"Task: {task or 'embedding'} ({reason})")

    model: Any
    with _as_notices() as warned:
        if task:
            kind = jax_ratab.RaTabRegressor if task == "regression" else jax_ratab.RaTabClassifier
            model = kind(**parameters)
            findings = Report.fit(model, rows, roles.target, **arguments)
        else:
            model = jax_ratab.RaTabEmbedder(**parameters).fit(rows, **arguments)
            findings = Report(model, rows if report else None)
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
        validation = scores and scores._asdict()
        shell.print_json(
            {"model": output, **results, "validation": validation, "notices": notices + warned}
        )
        return
    shell.print_notices(warned)
    typer.echo(f"Learned from {counted(len(used), 'column')}")
    shell.print_left_out(left_out)
    if task:
        typer.echo(_score_line(scores))
    typer.echo(f"Saved {output}" + f" and {report}" * bool(report))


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
