"""Telling classification from regression."""

from enum import StrEnum

import polars as pl

from jax_ratab.tables.missing import nan_as_null
from polars_aepc.columns import is_text, unnamed

_VALUES_SHOWN = 8


class Task(StrEnum):
    """What kind of thing is predicted."""

    CLASSIFICATION = "classification"
    REGRESSION = "regression"


def infer_task(target: pl.Series) -> tuple[Task, str]:
    """The task that a target suggests, and why.

    >>> infer_task(pl.Series("grade", [3, 4, 5]))[1]
    "'grade' holds whole numbers, taken as amounts: 3, 4, 5"
    """
    values = nan_as_null(unnamed(target)).drop_nulls().unique().sort()
    shown = ", ".join(map(repr, values.head(_VALUES_SHOWN))) + ", ..." * (
        len(values) > _VALUES_SHOWN
    )
    if len(values) == 2:
        return Task.CLASSIFICATION, f"{target.name!r} has two values: {shown}"
    if is_text(target.dtype) or target.dtype == pl.Boolean:
        return Task.CLASSIFICATION, f"{target.name!r} is text: {shown}"
    if target.dtype.is_integer():
        return Task.REGRESSION, f"{target.name!r} holds whole numbers, taken as amounts: {shown}"
    return Task.REGRESSION, f"{target.name!r} holds {len(values):,} different numbers"
