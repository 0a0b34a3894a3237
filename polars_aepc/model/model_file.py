"""A model as JSON. docs/formats.md describes the format."""

import json
import math
import re
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from polars_aepc.method import QUARTILES, SIDES, Parameters, Scores, Settings
from polars_aepc.model.keys import Keys
from polars_aepc.tables import ModelFileError
from polars_aepc.tables.files import check_format, to_json, write_text

FORMAT = "polars_aepc"
FORMAT_VERSION = 2

BODY = {
    field: dtype
    for name in QUARTILES
    for field, dtype in (
        (name, pl.Float64),
        (f"below_{name}", pl.Int64),
        (f"above_{name}", pl.Int64),
    )
}
"""Each quartile, and how many values are below it and above it. Format 1 has none of these."""

SCHEMA = pl.Schema(
    [
        ("column", pl.String),
        *((field, pl.Float64) for field in Parameters._fields),
        ("rows", pl.Int64),
        ("missing", pl.Int64),
        *(
            (f"{side}_{field}", pl.Int64 if field == "count" else pl.Float64)
            for side in SIDES
            for field in ("count", *(f"{score}_score" for score in Scores._fields))
        ),
        *BODY.items(),
    ]
)
"""What a model holds about a column, in all rows or in one group."""

Document = dict[str, Any]

_BYTES_BEFORE_THE_FORMAT = 1 << 25


class Contents(NamedTuple):
    """All that a model holds. Both tables have `SCHEMA`.

    Attributes:
        overall: A row for each column, over all rows.
        groups: The keys, and a table that runs through them for each column in turn.
    """

    target: str | None
    settings: Settings
    skipped: dict[str, str]
    overall: pl.DataFrame
    groups: tuple[Keys, pl.DataFrame] | None


def write(path: Path, contents: Contents) -> None:
    """Write the file whole, or leave what was at `path`."""
    write_text(path, to_json(document(contents)) + "\n", errors="strict")


def document(contents: Contents) -> Document:
    """The contents as JSON can hold them."""
    target, settings, skipped, overall, groups = contents
    by: list[Document] = []
    records = []
    if groups is not None:
        by, keys = groups[0].to_json()
        rows = groups[1].to_dicts()
        records = [
            {"key": key, "columns": _records(rows[i :: len(keys)])} for i, key in enumerate(keys)
        ]
    return {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "target": target,
        "settings": asdict(settings),
        "skipped": dict(skipped),
        "columns": _records(overall.to_dicts()),
        "by": by,
        "groups": records,
    }


def read(path: Path) -> Contents:
    """The contents of the model in a file."""
    with path.open("rb") as file:
        start = file.read(_BYTES_BEFORE_THE_FORMAT)
        # A large table given by mistake must not be read into memory.
        if file.peek(1) and not re.match(rb'\s*{[^\0]*"polars_aepc"', start):
            raise ModelFileError(f"{path} is not an AEPC model.")
        content = start + file.read()
    try:
        saved = json.loads(content)
    except (RecursionError, ValueError) as error:
        raise ModelFileError(f"{path} is cut short, or is not JSON ({error}).") from error
    check_format(saved, path, "an AEPC model", FORMAT, FORMAT_VERSION)
    try:
        return contents_of(saved)
    except Exception as error:
        cause = f"{type(error).__name__}: {str(error).partition(chr(10))[0]}"
        raise ModelFileError(f"{path} is damaged ({cause}).") from error


def contents_of(saved: Document) -> Contents:
    """The inverse of `document`, for any format up to this one."""
    names, groups = list(saved["columns"]), None
    if saved["format_version"] == 1:
        for holder in (saved, *saved["groups"]):
            for record in holder["columns"].values():
                record |= dict.fromkeys(BODY)
    if saved["by"]:
        keys = Keys.from_json(saved["by"], [group["key"] for group in saved["groups"]])
        groups = keys, _table(names, [group["columns"] for group in saved["groups"]])
    settings, overall = Settings(**saved["settings"]), _table(names, [saved["columns"]])
    return Contents(saved["target"], settings, dict(saved["skipped"]), overall, groups)


def _records(rows: list[dict[str, Any]]) -> Document:
    # JSON has no infinity.
    spelled = {math.inf: "Infinity", -math.inf: "-Infinity"}
    return {row.pop("column"): {k: spelled.get(v, v) for k, v in row.items()} for row in rows}


def _table(names: list[str], groups: list[Document]) -> pl.DataFrame:
    records = [group[name] for name in names for group in groups]
    fields: Document = {"column": [name for name in names for _ in groups]}
    for field, dtype in list(SCHEMA.items())[1:]:
        values = [record[field] for record in records]
        fields[field] = [float(v) if dtype.is_float() and v is not None else v for v in values]
    table = pl.DataFrame(fields, SCHEMA)

    p = Parameters(*map(pl.col, Parameters._fields))
    usable = (p.lower_cap <= p.upper_cap) & p.upper_cap.is_not_nan()
    usable &= p.lower_alpha.is_between(0, 1) & p.upper_alpha.is_between(0, 1)
    unfitted = pl.all_horizontal(value.is_null() for value in p)
    if (bad := table.filter(~(usable.fill_null(False) | unfitted))).height:
        raise ValueError(f"the caps or alphas of {bad['column'][0]!r} are out of range")
    return table
