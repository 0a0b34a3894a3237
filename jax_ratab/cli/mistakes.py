"""Reporting a user's mistake as one line."""

import functools
from collections.abc import Callable
from typing import ParamSpec

import polars as pl
import typer

from jax_ratab.training.loop import DivergenceError
from polars_aepc import InputError

P = ParamSpec("P")


def reporting_mistakes(command: Callable[P, None]) -> Callable[P, None]:
    """The command, with exit status 2 and no traceback for a fault in its input."""

    @functools.wraps(command)
    def run(*args: P.args, **kwargs: P.kwargs) -> None:
        try:
            command(*args, **kwargs)
        # A lazy scan meets the damage in a file's body only when its rows are read.
        except (InputError, DivergenceError, OSError, pl.exceptions.ComputeError) as error:
            first_line = str(error).partition("\n")[0]
            typer.echo(f"Error: {first_line}", err=True)
            raise typer.Exit(2) from None

    return run
