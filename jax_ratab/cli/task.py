"""Telling classification from regression."""

from typing import Literal

import polars as pl

from polars_aepc.tables import InputError, by_name, is_text

_VALUES_SHOWN = 8

TaskName = Literal["classification", "regression"]


def infer_task(rows: pl.LazyFrame, target: str, source: str) -> tuple[TaskName, str]:
    """The task that a target suggests, and why.

    >>> infer_task(pl.LazyFrame({"grade": [3, 4, 5]}), "grade", "the table")[1]
    "'grade' holds whole numbers, taken as amounts: 3, 4, 5"
    """
    column, dtype = by_name(target), rows.collect_schema()[target]
    column = (column.fill_nan(None) if dtype.is_float() else column).alias("value")
    # Only the lowest few values are kept, so that memory does not grow with their number.
    values = pl.Series("value", dtype=dtype)
    for batch in rows.select(column).drop_nulls().collect_batches(engine="streaming"):
        values = values.append(batch["value"]).unique().sort().head(_VALUES_SHOWN + 1)
    if values.is_empty():
        raise InputError(f"No row of {source} has a value of {target!r}.")
    shown = ", ".join([*map(repr, values.head(_VALUES_SHOWN)), "..."][: len(values)])
    if len(values) == 2:
        return "classification", f"{target!r} has two values: {shown}"
    if is_text(dtype) or dtype == pl.Boolean:
        return "classification", f"{target!r} is text: {shown}"
    if dtype.is_integer():
        return "regression", f"{target!r} holds whole numbers, taken as amounts: {shown}"
    return "regression", f"{target!r} holds numbers"
