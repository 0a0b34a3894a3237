"""Preparing a command's output, before any work is done."""

import glob
import os
from collections.abc import Sequence
from pathlib import Path

import typer

from polars_aepc.tables import InputError
from polars_aepc.tables.files import is_url


def local_path(output: str) -> Path:
    """The path that an option names. `Path` would take `s3://bucket` for a folder named `s3:`."""
    if is_url(output):
        raise typer.BadParameter("an output must be a local path, not a URL.")
    return Path(output)


def check_output_was_named(arguments: Sequence[str]) -> None:
    """Refuse `-o data/*.csv`, from which the shell makes the first table the output."""
    for i, (option, output, following) in enumerate(
        zip(arguments, arguments[1:], arguments[2:], strict=False)
    ):
        path = Path(output)
        if option in ("-o", "--output") and output < following and path.is_file() and path.suffix:
            start = os.path.commonprefix([path.name, Path(following).name])  # noqa: RUF071
            matches = set(path.parent.glob(f"{glob.escape(start)}*{path.suffix}"))
            if len(matches) > 1 and matches == set(map(Path, arguments[i + 1 :][: len(matches)])):
                raise InputError(
                    f"{option} is followed by all of {path.with_name(f'{start}*{path.suffix}')}, "
                    f"so the output's name seems to be missing. If it is {output}, which would be "
                    f"replaced, put {option} after the inputs."
                )
