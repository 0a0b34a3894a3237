"""`aepc report`."""

from pathlib import Path
from typing import Annotated

import typer

from polars_aepc.cli.fitting import FitOptions
from polars_aepc.display import progress_bar
from polars_aepc.shell import (
    AsJson,
    FileOptions,
    Files,
    output_option,
    prepare_output,
    print_json,
    print_notices,
    title_of,
)
from polars_aepc.streaming.sources import FrameSource
from polars_aepc.tables import check_row_count
from polars_aepc.tables.files import find_files, local_inputs


def report(
    files: Files,
    output: Annotated[Path, output_option("Where to save the page.")],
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
    found = find_files(files, reading)
    prepare_output(output, "a report", local_inputs(files, found))
    table = file_options.read(found, reading)
    check_row_count(table.n_rows, title_of(files))
    source = FrameSource(table.values, table.n_rows)
    model, left_out = options.fit(source, table.source, table.index)
    with progress_bar(show=True) as show:
        show("Drawing", 0, None, "")
        page = Report(model, table.values)
        page.save(output, title=title_of(files), left_out=left_out)
    if as_json:
        results = {"columns": page.changes.to_dicts(), "left_out": left_out}
        print_json({"report": output, **results, "notices": table.notices()})
    else:
        print_notices(table.notices())
        typer.echo(f"Saved {output}")
