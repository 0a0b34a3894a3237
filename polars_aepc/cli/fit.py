"""`aepc fit`."""

from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import polars as pl
import typer

from polars_aepc import shell
from polars_aepc.cli.fitting import FitOptions
from polars_aepc.display import counted, figure, share
from polars_aepc.model import Model
from polars_aepc.streaming.cluster import MAX_TASKS, FileSource
from polars_aepc.streaming.sources import FrameSource
from polars_aepc.tables import InputError, TableFileError
from polars_aepc.tables.files import Table, prepare_output

_SECONDS_TO_CONNECT = 10


def fit(
    output: Annotated[Path, shell.output_option("Where to save the model's JSON.")],
    options: FitOptions,
    file_options: shell.FileOptions,
    scheduler: Annotated[
        str | None, typer.Option(help="Read the files on this Dask cluster.", metavar="ADDRESS")
    ] = None,
) -> None:
    """Learn each column's caps and alphas, exactly, from files of any size.

    \b
    Examples:
      aepc fit wine.csv --target quality -o wine.json
      aepc fit sales/ --by region --exclude year,zip -o sales.json
    """
    inputs = options.inputs(file_options)
    prepare_output(output, "an AEPC model", inputs.local)
    if scheduler is None:
        try:
            model, left_out, notices = _fit_here(inputs.read(trusts_first_rows=True), options)
        except (pl.exceptions.PolarsError, TableFileError):
            # A later row is unlike the first ones. Typing all rows reads it, or says what is wrong.
            model, left_out, notices = _fit_here(inputs.read(), options)
    else:
        with _cluster(scheduler) as executor:
            remote = FileSource(inputs.files, inputs.reading, executor, MAX_TASKS)
            model, left_out = options.fit(remote, str(inputs.files[0]), remote.index)
            notices = remote.notices
    model.save(output)

    if file_options.as_json:
        columns = model.summary().to_dicts()
        shell.print_json(
            {"model": output, "columns": columns, "left_out": left_out, "notices": notices}
        )
        return
    shell.print_notices(notices)
    _print_parameters(model)
    shell.print_left_out(left_out)
    typer.echo(f"Saved {output}")


def _fit_here(table: Table, options: FitOptions) -> tuple[Model, dict[str, str], list[str]]:
    source = FrameSource(table.values, table.n_rows)
    return *options.fit(source, table.source, table.index), table.notices()


@contextmanager
def _cluster(address: str) -> Iterator[Executor]:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask: install this package with [dask].") from None
    try:
        client = Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at --scheduler {address}: {error}") from None
    with client:
        yield client.get_executor()  # type: ignore[no-untyped-call]


def _print_parameters(model: Model) -> None:
    if not model.columns:
        typer.echo("No column is a measurement, so nothing will change. Name some with --columns.")
        return
    overall, summary = model.overall.summary(), model.summary()
    title = f"Fitted {counted(overall.height, 'column')} on {counted(overall['rows'][0], 'row')}"
    if model.by:
        title += f" in {counted(summary.height // overall.height, 'group')}. Over all of them:"
    typer.echo(title)
    in_tails = (pl.col("lower_count") + pl.col("upper_count")) / pl.col("rows")
    rows = overall.select(
        "column", "lower_cap", "upper_cap", "lower_alpha", "upper_alpha", in_tails
    )
    shell.print_table(
        ["column", "lower cap", "upper cap", "lower alpha", "upper alpha", "rows beyond"],
        (
            [name, figure(low), figure(high), *(figure(a, 3) for a in alphas), share(beyond)]
            for name, low, high, *alphas, beyond in rows.iter_rows()
        ),
    )
