"""`aepc report`."""

from pathlib import Path
from typing import Annotated

import typer

from polars_aepc import shell
from polars_aepc.cli.fitting import FitOptions
from polars_aepc.display import progress_bar
from polars_aepc.streaming.sources import FrameSource
from polars_aepc.tables import check_row_count
from polars_aepc.tables.files import prepare_output


def report(
    output: Annotated[Path, shell.output_option("Where to save the page.")],
    options: FitOptions,
    file_options: shell.FileOptions,
) -> None:
    """Show what AEPC would do to each column, in one HTML file that opens offline.

    \b
    Example:
      aepc report wine.csv --target quality -o wine.html
    """
    # Imported here: the other commands should not wait for the plotting library.
    from polars_aepc.report import Report

    inputs = options.inputs(file_options)
    prepare_output(output, "a report", inputs.local)
    table = inputs.read()
    check_row_count(table.n_rows, shell.title_of(file_options.files))
    source = FrameSource(table.values, table.n_rows)
    model, left_out = options.fit(source, table.source, table.index)
    with progress_bar(show=True) as show:
        show("Drawing", 0, None, "")
        page = Report(model, table.values)
        page.save(output, title=shell.title_of(file_options.files), left_out=left_out)
    if file_options.as_json:
        results = {"columns": page.changes.to_dicts(), "left_out": left_out}
        shell.print_json({"report": output, **results, "notices": table.notices()})
    else:
        shell.print_notices(table.notices())
        typer.echo(f"Saved {output}")
