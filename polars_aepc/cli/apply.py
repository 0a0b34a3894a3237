"""`aepc apply`."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

import polars as pl
import typer

from polars_aepc import shell
from polars_aepc.cli.fitting import inputs_for, read_for
from polars_aepc.display import Update, counted, progress_bar
from polars_aepc.expressions import frame_transform
from polars_aepc.model import Model, load
from polars_aepc.tables import by_name, files, require
from polars_aepc.tables.files import Mirror, Output, ReadOptions, Table, TableFile

Transform = Callable[[pl.LazyFrame, Model], pl.LazyFrame]

_OUTPUT_HELP = "One table file, or a folder to mirror them in."


def apply(
    model_path: Annotated[Path, typer.Option("--model", help="A model that `aepc fit` saved.")],
    output: Annotated[str, typer.Option("--output", "-o", metavar="PATH", help=_OUTPUT_HELP)],
    file_options: shell.FileOptions,
    inverse: Annotated[bool, typer.Option("--inverse", help="Undo the softening.")] = False,
) -> None:
    """Soften the model's columns. Rows and other columns come out as they went in.

    Into a folder, each file keeps its name, format and partition, and the same command again does
    only the files that are missing or have changed.

    \b
    Examples:
      aepc apply new.csv --model wine.json -o softened.csv
      aepc apply sales/ --model sales.json -o softened/
    """
    model, destination = load(model_path), shell.local_path(output)
    given = inputs_for(model, file_options)
    found, named, inputs = given.files, given.named, [*given.local, model_path]
    step: Transform = frame_transform.inverse_transform if inverse else frame_transform.transform
    has_folder = any(location.is_dir() for location in named)
    is_folder = output.endswith(("/", os.sep)) or destination.is_dir()
    is_expanded = has_folder or found[0].location not in named
    if is_folder or (is_expanded and not files.format_of(destination.name)):
        job = model_path.read_bytes() + ascii((inverse, file_options)).encode()
        mirror = Mirror(destination, found, job, inputs, is_whole_folder=has_folder)
        todo = [file for file in found if not mirror.is_done(file)]
        n_rows, notices = _fill(mirror, todo, given.reading, model, step)
    else:
        files.prepare_output(destination, "a table", inputs)
        todo, table = found, read_for(model, given)
        with progress_bar(show=True, delay=1) as show:
            notices = _write(table, step(table.values, model), model, destination, show)
        n_rows = table.n_rows

    done_before = len(found) - len(todo)
    if file_options.as_json:
        counts = {"rows": n_rows, "files": len(todo), "done_before": done_before}
        shell.print_json({"output": output, **counts, "notices": notices})
        return
    shell.print_notices(notices)
    remark = f"; {counted(done_before, 'file')} needed nothing" * bool(done_before)
    typer.echo(f"Wrote {counted(n_rows, 'row')} to {output}{remark}")


def _fill(
    mirror: Mirror, todo: Sequence[TableFile], reading: ReadOptions, model: Model, step: Transform
) -> tuple[int, list[str]]:
    """Write each file's own output. Gives the number of rows, and the notices."""
    n_rows, notices = 0, []
    with progress_bar(show=True, delay=1) as show:

        def show_part(done: int, stage: str, rows: float, total: float | None, _: str) -> None:
            show("Writing", done + rows / (total or 1), len(todo), str(todo[done].relative))

        for done, file in enumerate(todo):
            part, path = files.read_file(file, reading), mirror.output(file)
            # A partition's key can pick the group, but is not written: it is a folder's name.
            table = files.combine([replace(part, file=replace(file, partition={}))])
            rows = files.combine([part]).values
            require(model.columns, table.values.collect_schema(), table.source)
            require(model.by, rows.collect_schema(), table.source)
            path.parent.mkdir(parents=True, exist_ok=True)
            notices += _write(table, step(rows, model), model, path, partial(show_part, done))
            mirror.mark_done(file)
            n_rows += table.n_rows
    return n_rows, notices


def _write(table: Table, rows: pl.LazyFrame, model: Model, path: Path, show: Update) -> list[str]:
    """Write the table with the model's columns taken from `rows`. Gives the notices."""
    new = rows.select(by_name(name) for name in model.columns if model.parameters(name))
    batches = new.collect_batches(engine="streaming", lazy=True)
    output = Output(path, table, new.collect_schema(), batches, show)
    return table.notices() + files.write_table(output)
