"""Applying a model to a whole frame, each row with its own group's parameters."""

from typing import TypeVar

import polars as pl

from polars_aepc.expressions import transform as columnwise
from polars_aepc.method import Parameters, is_hard_clip
from polars_aepc.model import Model
from polars_aepc.tables import ParameterError, by_name

Frame = TypeVar("Frame", pl.DataFrame, pl.LazyFrame)


def transform(frame: Frame, model: Model) -> Frame:
    """The model's columns softened."""
    return _apply(frame, _checked(model), columnwise.soften)


def inverse_transform(frame: Frame, model: Model) -> Frame:
    """The model's columns restored."""
    hard_clip = is_hard_clip(Parameters(*map(pl.col, Parameters._fields)))
    for table in (_checked(model).overall.summary(), model.summary()):
        lost = table.filter(hard_clip)["column"]
        if len(lost):
            raise ParameterError(columnwise.no_inverse(lost[0]))
    return _apply(frame, model, columnwise.restore)


def _checked(model: Model) -> Model:
    if not isinstance(model, Model):
        raise ParameterError(
            f"A frame is transformed with the Model from frame.aepc.fit or aepc.load; got "
            f"{type(model).__name__}. Parameters from an expression go to pl.col(...).aepc."
        )
    return model


def _apply(frame: Frame, model: Model, step: columnwise.Step) -> Frame:
    schema = frame.collect_schema()
    rows, parameters = model.match(frame.lazy())
    result = rows.select(
        step(by_name(name), dtype, parameters.get(name)).alias(name)
        for name, dtype in schema.items()
    )
    return result if isinstance(frame, pl.LazyFrame) else result.collect()
