"""Turning functions into a command line, with help, a version, and errors of one line."""

import functools
import inspect
import io
import os
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from dataclasses import is_dataclass
from typing import Annotated, Any, NoReturn

import polars as pl
import typer
from typer.core import TyperGroup

from polars_aepc.shell.options import title_of
from polars_aepc.shell.outputs import check_output_was_named
from polars_aepc.shell.printing import printable
from polars_aepc.tables import InputError, TableFileError
from polars_aepc.tables.files import exiting_on_signals, is_url
from polars_aepc.version import __version__

Command = Callable[..., None]

_MISTAKES = (typer.TyperException, InputError, OSError)


def command_line(
    summary: str, commands: Iterable[Command], mistakes: tuple[type[Exception], ...] = ()
) -> typer.Typer:
    """An app of these commands. A mistake, or one of `mistakes`, gives exit status 2."""

    class Group(TyperGroup):
        def main(self, args: Sequence[str] | None = None, *more: Any, **options: Any) -> Any:
            if isinstance(sys.stdout, io.TextIOWrapper):
                sys.stdout.reconfigure(errors="backslashreplace")
            arguments = sys.argv[1:] if args is None else args
            options["standalone_mode"] = False
            # A command may narrow the umask, and a program that calls it must get its own back.
            os.umask(umask := os.umask(0o077))
            try:
                check_output_was_named(arguments)
                # What is downloaded stays on disk until the process exits in an orderly way.
                with exiting_on_signals() if any(map(is_url, arguments)) else nullcontext():
                    sys.exit(super().main(args, *more, **options))
            except _MISTAKES + mistakes as error:
                _fail(getattr(error, "format_message", error.__str__)())
            except (Exception, pl.exceptions.PanicException) as error:
                if sys.flags.dev_mode:
                    raise
                _fail(f"unexpected {type(error).__name__} (PYTHONDEVMODE=1 shows where): {error}")
            finally:
                os.umask(umask)

    app = typer.Typer(
        cls=Group,
        help=summary,
        add_completion=False,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback(invoke_without_command=True)(_without_a_command)
    for command in commands:
        app.command()(_as_command(command))
    return app


def _fail(message: str) -> NoReturn:
    typer.echo(f"Error: {printable(message.partition(chr(10))[0])}", err=True)
    sys.exit(2)


def _without_a_command(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False,
) -> None:
    if version:
        typer.echo(f"{context.info_name} {__version__}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        typer.echo(context.get_help())


def _as_command(command: Command) -> Command:
    """The function, with an option for each field of any parameter that is a dataclass."""
    groups = {}
    parameters: list[inspect.Parameter] = []
    for name, parameter in inspect.signature(command).parameters.items():
        if isinstance(kind := parameter.annotation, type) and is_dataclass(kind):
            groups[name] = kind, inspect.signature(kind).parameters
            parameters += groups[name][1].values()
        else:
            parameters.append(parameter)

    @functools.wraps(command)
    def run(**given: Any) -> None:
        paths = given.get("files", [])
        for name, (kind, fields) in groups.items():
            given[name] = kind(**{field: given.pop(field) for field in fields})
        try:
            command(**given)
        except (pl.exceptions.ComputeError, pl.exceptions.PanicException) as error:
            # A lazy scan meets the damage in a file's body only when its rows are read.
            raise TableFileError(f"{title_of(paths)} cannot be read: {error}") from error

    parameters = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in parameters]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run
