"""Separating the target from the features."""

from typing import Any, TypeAlias

import polars as pl

from jax_ratab.encoding.missing import nan_as_null
from polars_aepc.tables import as_target, quoted, require

TargetLike: TypeAlias = Any
"""An array, a Series, or the name of a column of the table."""


def split_target(frame: pl.DataFrame, y: TargetLike) -> tuple[pl.DataFrame, pl.Series]:
    """The features, and the target with null for each unlabelled row.

    A column with the target's name and values is not left among the features.
    """
    if isinstance(y, str):
        require([y], frame.columns, "the table")
        y = frame.get_column(y)
    target = as_target(y, frame.height)
    if target.name in frame.columns and frame.get_column(target.name).equals(target):
        frame = frame[[name for name in frame.columns if name != target.name]]
    return frame, nan_as_null(quoted(target))
