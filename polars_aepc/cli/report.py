"""`aepc report`."""

from pathlib import Path
from typing import Annotated

import typer

from polars_aepc.cli.fitting import FitOptions
from polars_aepc.cli.options import AsJson, FileOptions, Files
from polars_aepc.cli.printing import print_json
from polars_aepc.files.atomic import check_destination
from polars_aepc.files.find import all_inputs, find_files
from polars_aepc.progress import progress_bar
from polars_aepc.streaming.sources import FrameSource


def report(
    files: Files,
    output: Annotated[Path, typer.Option("--output", "-o", help="Where to save the page.")],
    options: FitOptions,
    file_options: FileOptions,
    as_json: AsJson = False,
) -> None:
    """Show what AEPC would do to each column, in one HTML file that opens offline.

    \b
    Example:
      aepc report wine.csv --target quality -o wine.html
    """
    # Imported here: the other commands should not wait for the plotting library.
    from polars_aepc.report import Report

    options.settings()
    reading = options.reading(file_options)
    found = find_files(files, reading.text)
    check_destination(output, all_inputs(files, found))
    table = file_options.read(found, reading)
    model, left_out = options.fit(FrameSource(table.values, table.n_rows), table.source)
    with progress_bar(show=True) as show:
        show("Drawing", 0, None, "")
        page = Report(model, table.values)
        page.save(output, title=", ".join(path.name for path in files[:3]), left_out=left_out)
    if as_json:
        print_json({"report": output, "columns": page.changes.to_dicts(), "left_out": left_out})
    else:
        typer.echo(f"Saved {output}")
