"""Applying fitted parameters to columns: matching by name, dtypes, and the inverse's guard."""

from collections.abc import Callable

import polars as pl

from polars_aepc import formulas
from polars_aepc.binding import map_rows
from polars_aepc.columns import as_float64, require
from polars_aepc.errors import ParameterError
from polars_aepc.formulas import Parameters

Fitted = pl.DataFrame | pl.Expr
"""The one-row frame from `fit`, or a struct expression with one column's parameters."""

# Takes a column, its dtype and its parameters, which are None if the fit left it out.
_Step = Callable[[pl.Expr, pl.DataType, Parameters | None], pl.Expr]


def transform(columns: pl.Expr, fitted: Fitted) -> pl.Expr:
    """Each column softened."""
    return _for_each(columns, fitted, _soften)


def inverse_transform(columns: pl.Expr, fitted: Fitted) -> pl.Expr:
    """Each softened column restored."""
    return _for_each(columns, fitted, _restore)


def tail(columns: pl.Expr, fitted: Fitted) -> pl.Expr:
    """The side of the caps that each value is on."""
    return _for_each(columns, fitted, _tail)


def transform_with(x: pl.Expr, dtype: pl.DataType, fit: pl.Expr) -> pl.Expr:
    """One column softened with an aggregation, which is evaluated only once."""
    return map_rows(
        {"x": x, "fit": fit}, lambda rows: _soften(rows["x"], dtype, _unpack(rows["fit"].first()))
    )


def _soften(x: pl.Expr, dtype: pl.DataType, parameters: Parameters | None) -> pl.Expr:
    if parameters is None:
        return x
    return _keep_float(formulas.soften(as_float64(x, dtype), parameters), dtype)


def _restore(x: pl.Expr, dtype: pl.DataType, parameters: Parameters | None) -> pl.Expr:
    if parameters is None:
        return x
    hard_clip = ((parameters.lower_alpha == 0) & parameters.lower_cap.is_finite()) | (
        (parameters.upper_alpha == 0) & parameters.upper_cap.is_finite()
    )
    message = (
        f"Column {x.meta.output_name()!r} was clipped with alpha = 0, which has no inverse: "
        "the values beyond the caps are gone."
    )
    restored = formulas.restore(as_float64(x, dtype), parameters)
    if hard_clip.meta.root_names():
        # Only the running query knows these alphas. Polars has no expression that raises, but a
        # failed cast quotes its text.
        restored = pl.coalesce(pl.when(hard_clip).then(pl.lit(message)).cast(pl.Float64), restored)
    elif pl.select(hard_clip.any()).item():
        raise ParameterError(message)
    return _keep_float(restored, dtype)


def _tail(x: pl.Expr, dtype: pl.DataType, parameters: Parameters | None) -> pl.Expr:
    if parameters is None:
        present = x.is_not_nan() if dtype.is_float() else x.is_not_null()
        return pl.when(present).then(0).cast(pl.Int8)
    return formulas.tail(as_float64(x, dtype), parameters)


def _keep_float(result: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    return result.cast(dtype) if dtype.is_float() else result


def _for_each(columns: pl.Expr, fitted: Fitted, step: _Step) -> pl.Expr:
    """Apply `step` to each column once a selector has expanded, when its name is known."""
    if not isinstance(fitted, Fitted):
        raise ParameterError(
            f"Parameters must be the DataFrame that aepc.fit selects, or a struct expression; "
            f"got {type(fitted).__name__}. Collect a lazy fit first."
        )
    if isinstance(fitted, pl.DataFrame) and fitted.height != 1:
        raise ParameterError(
            f"The parameters have {fitted.height} rows, not one. For parameters per group, join "
            "them to the frame and pass the struct column as an expression."
        )

    def plan(inputs: list[tuple[pl.Expr, pl.DataType]]) -> pl.Expr:
        x, dtype = inputs[0]
        name = x.meta.output_name()
        if isinstance(fitted, pl.DataFrame):
            return step(x, dtype, _look_up(fitted, name)).alias(name)
        struct, struct_dtype = inputs[1]
        _check_struct(name, struct_dtype)
        return step(x, dtype, _unpack(struct)).alias(name)

    return pl.pipe_with_dtype([columns, fitted] if isinstance(fitted, pl.Expr) else [columns], plan)


def _look_up(fitted: pl.DataFrame, name: str) -> Parameters | None:
    require([name], fitted.columns, "the parameters")
    column = fitted.get_column(name)
    _check_struct(name, column.dtype)
    values = column.item()
    if values is None or values["lower_cap"] is None:
        return None
    return Parameters(*(pl.lit(values[field], pl.Float64) for field in Parameters._fields))


def _check_struct(name: str, dtype: pl.DataType) -> None:
    fields = dtype.to_schema() if isinstance(dtype, pl.Struct) else {}
    if not all(field in fields for field in Parameters._fields):
        raise ParameterError(
            f"The parameters for {name!r} are {dtype}, not the struct that aepc.fit gives "
            f"({', '.join(Parameters._fields)})."
        )


def _unpack(struct: pl.Expr) -> Parameters:
    return Parameters(*(struct.struct.field(field) for field in Parameters._fields))
