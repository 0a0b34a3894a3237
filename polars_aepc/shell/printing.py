"""A command's results, on standard output."""

import json
import math
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import typer

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_NAMES_SHOWN = 20


def printable(text: str) -> str:
    r"""Text with its control characters escaped, so that a file cannot control the terminal.

    >>> print(printable("염\x1b[2J"))
    염\x1b[2J
    """
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


def print_json(result: Mapping[str, Any]) -> None:
    """One JSON object, with null for a number that is not finite."""
    typer.echo(json.dumps(_finite(result), indent=2, default=str))


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Names on the left, and then figures. In a pipe no line is cut short."""
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    figures = (Column(name, justify="right") for name in header[1:])
    table = Table(Column(header[0], overflow="fold"), *figures, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    Console(width=None if sys.stdout.isatty() else 10_000).print(table)


def print_left_out(reasons: Mapping[str, str]) -> None:
    """A line for each reason, with its columns."""
    for reason in dict.fromkeys(reasons.values()):
        names = [repr(name) for name in reasons if reasons[name] == reason]
        if len(names) > _NAMES_SHOWN:
            names[_NAMES_SHOWN:] = [f"and {len(names) - _NAMES_SHOWN:,} more (--json lists them)"]
        typer.echo(f"Left out {', '.join(names)}: {reason}")


def print_notices(notices: Iterable[str]) -> None:
    """A line for each thing that the user should know about the reading or the writing."""
    for notice in notices:
        typer.echo(printable(notice))


def _finite(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_finite, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value
