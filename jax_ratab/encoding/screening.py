"""Deciding what each column is read as, which are left out, and which of them AEPC softens."""

from collections.abc import Collection
from typing import Literal, NamedTuple

import polars as pl

from jax_ratab.encoding.categories import FEW_VALUES
from jax_ratab.encoding.cleaning import blank_as_null
from jax_ratab.encoding.numbers import as_numbers, holds_numbers
from jax_ratab.encoding.text import UNSPACED
from polars_aepc import tables
from polars_aepc.tables.files import TextType, type_text

EXCLUDED = "excluded"

_ROWS_TO_JUDGE_TEXT = 10
_TWO_WORDS = rf"\w\W*\s\W*\w|[{UNSPACED}]{{4}}"

Role = Literal["number", "date", "category", "text"]


class ColumnChoice(NamedTuple):
    """What is made of a table's columns.

    Attributes:
        roles: What each column that is used is read as. Text that repeats is a category too.
        skipped: Why each of the others is left out.
        text_types: How to parse those numbers and dates that came as text.
        doubts: Why a column that looks like numbers or dates stays text.
    """

    roles: dict[str, list[Role]]
    skipped: dict[str, str]
    text_types: dict[str, TextType]
    doubts: dict[str, str]


def choose_columns(
    frame: pl.DataFrame,
    n_rows: int,
    categorical: Collection[str],
    text: Collection[str],
    exclude: Collection[str],
) -> ColumnChoice:
    """Judge the columns of a table of `n_rows`, or of this sample of it."""
    named = {*categorical, *text, *exclude}
    text_types, doubts = type_text(pl.DataFrame([c for c in frame if c.name not in named]))
    choice = ColumnChoice({}, {}, {}, doubts)
    for name, column in zip(frame.columns, map(tables.safely_named, frame), strict=True):
        if name in exclude:
            choice.skipped[name] = EXCLUDED
            continue
        check_dtype(column)
        column = text_types[name].parse(column) if name in text_types else column
        wanted: list[Role] = ["category"] if name in categorical else []
        roles = _roles(column, n_rows, [*wanted, "text"] if name in text else wanted)
        if isinstance(roles, str):
            choice.skipped[name] = doubts.pop(name, roles)
            continue
        choice.roles[name] = roles
        if name in text_types and roles != ["category"]:
            choice.text_types[name] = text_types[name]
    return choice


def check_dtype(column: pl.Series) -> None:
    """Refuse a column that no feature can be made of."""
    name, dtype = column.name, column.dtype
    if dtype == pl.Object:
        raise tables.ColumnError(
            f"Column {name!r} must hold values of one type. Cast it, or exclude it."
        )
    if dtype.is_nested() or isinstance(dtype, pl.Binary | pl.BaseExtension):
        raise tables.ColumnError(f"Column {name!r} is {dtype}, which is no feature. Exclude it.")


def is_measurement(column: pl.Series) -> bool:
    """Whether a numeric column is other than a flag or a small code, such as a month."""
    return not tables.ColumnProfile.of(as_numbers(column)).why_a_code()


def _roles(column: pl.Series, n_rows: int, wanted: list[Role]) -> list[Role] | str:
    """What the column is read as, or why it is of no use."""
    dtype = column.dtype
    values = (as_numbers(column) if dtype.is_float() else blank_as_null(column)).drop_nulls()
    if values.is_empty():
        return "empty"
    distinct = values.n_unique()
    if distinct == 1 and len(values) == len(column):
        return "constant"
    if wanted:
        return wanted
    if dtype.is_numeric() and tables.named_like_an_index(column.name):
        return tables.AN_INDEX
    repeats = distinct <= 2 or distinct <= 0.9 * len(values)
    key = distinct > 2 and tables.ColumnProfile.of(values).why_a_key(len(column) / n_rows)
    if key:
        return ["category"] if repeats else key
    if not tables.is_text(dtype):
        return ["number" if holds_numbers(dtype) else "date"]
    if len(values) < _ROWS_TO_JUDGE_TEXT or (repeats and distinct <= FEW_VALUES):
        return ["category"]
    if values.unique().str.contains(_TWO_WORDS).mean() >= 0.5:  # type: ignore[operator]
        return ["category", "text"] if repeats else ["text"]
    return ["category"] if repeats else "text that hardly ever repeats, and is not words"
