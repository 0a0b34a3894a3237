"""`aepc apply`."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated

import polars as pl
import polars.selectors as cs
import typer

from polars_aepc import frame_transform
from polars_aepc.cli.fitting import read_for, reading_for
from polars_aepc.cli.options import AsJson, FileOptions, Files
from polars_aepc.cli.printing import print_json
from polars_aepc.columns import require
from polars_aepc.files.atomic import check_destination
from polars_aepc.files.find import TableFile, all_inputs, find_files
from polars_aepc.files.formats import format_of
from polars_aepc.files.mirror import Mirror
from polars_aepc.files.options import Reading
from polars_aepc.files.read import read_own_columns, with_partition
from polars_aepc.files.table import values_of
from polars_aepc.files.write import check_format, write_table
from polars_aepc.model import Model, load
from polars_aepc.progress import progress_bar
from polars_aepc.wording import counted

Step = Callable[[pl.LazyFrame, Model], pl.LazyFrame]


def apply(
    files: Files,
    model_path: Annotated[Path, typer.Option("--model", help="A model that `aepc fit` saved.")],
    output: Annotated[
        str,
        typer.Option(
            "--output", "-o", metavar="PATH", help="One table file, or a folder to mirror them in."
        ),
    ],
    file_options: FileOptions,
    inverse: Annotated[bool, typer.Option("--inverse", help="Undo the softening.")] = False,
    as_json: AsJson = False,
) -> None:
    """Soften the model's columns. Rows and other columns come out as they went in.

    Into a folder, each file keeps its name, format and partition, and the same command again does
    only the files that are missing or have changed.

    \b
    Examples:
      aepc apply new.csv --model wine.json -o softened.csv
      aepc apply sales/ --model sales.json -o softened/
    """
    model, destination = load(model_path), Path(output)
    reading = reading_for(model, file_options)
    found = find_files(files, reading.text)
    inputs = [*all_inputs(files, found), model_path]
    step: Step = frame_transform.inverse_transform if inverse else frame_transform.transform
    is_folder = output.endswith(("/", os.sep)) or destination.is_dir()
    if is_folder or (not format_of(destination) and found[0].path not in files):
        job = model_path.read_bytes() + ascii((inverse, file_options)).encode()
        mirror = Mirror(destination, found, job, inputs)
        n_files, n_rows = _fill(mirror, found, reading, model, step)
    else:
        check_destination(destination, inputs)
        check_format(destination)
        table = read_for(model, found, file_options)
        with progress_bar(show=True, delay=1) as show:
            rows = step(table.rows, model)
            n_rows = write_table(table, rows, destination, changed=model.columns, show=show)
        n_files = len(found)

    done_before = len(found) - n_files
    if as_json:
        print_json({"output": output, "rows": n_rows, "files": n_files, "done_before": done_before})
        return
    remark = f"; {counted(done_before, 'file')} needed nothing" * bool(done_before)
    typer.echo(f"Wrote {counted(n_rows, 'row')} to {output}{remark}")


def _fill(
    mirror: Mirror, files: Sequence[TableFile], reading: Reading, model: Model, step: Step
) -> tuple[int, int]:
    """Write the files that are not done. Gives their number, and that of their rows."""
    todo, n_rows = [file for file in files if not mirror.is_done(file)], 0
    with progress_bar(show=True, delay=1) as show:

        def show_part(done: int, stage: str, rows: float, total: float | None, _: str) -> None:
            show("Writing", done + rows / (total or 1), len(todo), str(todo[done].relative))

        for done, file in enumerate(todo):
            table, output = read_own_columns(file, reading), mirror.output(file)
            # A partition's key can pick the group, but cannot be softened: it is a folder's name.
            require(model.columns, table.values.collect_schema(), table.source)
            rows = with_partition(table.rows, file)
            require(model.by, values_of(rows).collect_schema(), table.source)
            rows = step(rows, model).select(cs.by_name(table.rows.collect_schema()))
            output.parent.mkdir(parents=True, exist_ok=True)
            progress = partial(show_part, done)
            n_rows += write_table(table, rows, output, changed=model.columns, show=progress)
            mirror.mark_done(file)
    return len(todo), n_rows
