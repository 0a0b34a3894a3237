"""Applying fitted parameters to columns: matching by name, dtypes, and the inverse's guard."""

from collections.abc import Callable

import polars as pl

from polars_aepc.method import Parameters, formulas, let, pack
from polars_aepc.model import Model
from polars_aepc.tables import ParameterError, as_float64, require

Fitted = Model | pl.DataFrame | pl.Expr
"""A model, the one-row frame from `fit`, or a struct expression with one column's parameters."""

Step = Callable[[pl.Expr, pl.DataType, Parameters | None], pl.Expr]
"""Takes a column, its dtype and its parameters, which are None if the fit left it out."""


def with_struct(x: pl.Expr, dtype: pl.DataType, struct: pl.Expr, step: Step) -> pl.Expr:
    """A step with the parameters in a struct, which may be a fit and so is evaluated only once."""
    name = x.meta.output_name()
    fields = {field: pl.field("parameters").struct.field(field) for field in Parameters._fields}
    result = step(pl.field("x").alias(name), dtype, Parameters(*map(pl.field, fields)))
    return let(pack({"x": x, "parameters": struct}), [fields], result)


def soften(x: pl.Expr, dtype: pl.DataType, parameters: Parameters | None) -> pl.Expr:
    """The `Step` of `transform`."""
    if parameters is None:
        return x
    return _keep_float(formulas.soften(as_float64(x, dtype), parameters), dtype)


def restore(x: pl.Expr, dtype: pl.DataType, parameters: Parameters | None) -> pl.Expr:
    """The `Step` of `inverse_transform`, for parameters that are known to be no hard clip."""
    if parameters is None:
        return x
    return _keep_float(formulas.restore(as_float64(x, dtype), parameters), dtype)


def no_inverse(name: str) -> str:
    """Why a hard clip cannot be undone."""
    return (
        f"Column {name!r} was clipped with alpha = 0, which has no inverse: "
        "the values beyond the caps are gone."
    )


def restore_or_fail(x: pl.Expr, dtype: pl.DataType, parameters: Parameters | None) -> pl.Expr:
    """As `restore`, with an error for a hard clip."""
    restored = restore(x, dtype, parameters)
    if parameters is None:
        return restored
    hard_clip, message = formulas.is_hard_clip(parameters), no_inverse(x.meta.output_name())
    if not parameters.lower_alpha.meta.is_literal():
        # Only the running query knows these alphas. Polars has no expression that raises, but a
        # failed cast quotes its text.
        failure = pl.when(hard_clip).then(pl.lit(message)).cast(pl.Float64)
        return _keep_float(pl.coalesce(failure, restored), dtype)
    if pl.select(hard_clip.any()).item():
        raise ParameterError(message)
    return restored


def tail(x: pl.Expr, dtype: pl.DataType, parameters: Parameters | None) -> pl.Expr:
    """The `Step` that gives the side of the caps that each value is on."""
    if parameters is None:
        present = x.is_not_nan() if dtype.is_float() else x.is_not_null()
        return pl.when(present).then(0).cast(pl.Int8)
    return formulas.tail(as_float64(x, dtype), parameters)


def _keep_float(result: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    return result.cast(dtype) if dtype.is_float() else result


def for_each_column(columns: pl.Expr, fitted: Fitted, step: Step) -> pl.Expr:
    """Apply `step` to each column once a selector has expanded, when its name is known."""
    if not isinstance(fitted, Fitted):
        raise ParameterError(
            "Parameters must be a Model, the DataFrame that aepc.fit selects, or a struct "
            f"expression; got {type(fitted).__name__}. Collect a lazy fit first."
        )
    if isinstance(fitted, Model) and fitted.by:
        raise ParameterError(
            f"The model has parameters for each group of {fitted.by}, which an expression cannot "
            "match to rows. Call frame.aepc.transform(model), or pass model.overall."
        )
    if isinstance(fitted, pl.DataFrame) and fitted.height != 1:
        raise ParameterError(
            f"The parameters have {fitted.height} rows, not one. For parameters per group, join "
            "them to the frame and pass the struct column as an expression."
        )

    def plan(inputs: list[tuple[pl.Expr, pl.DataType]]) -> pl.Expr:
        x, dtype = inputs[0]
        name = x.meta.output_name()
        if not isinstance(fitted, pl.Expr):
            return step(x, dtype, _look_up(fitted, name)).alias(name)
        struct, struct_dtype = inputs[1]
        _check_struct(name, struct_dtype)
        return with_struct(x, dtype, struct, step).alias(name)

    return pl.pipe_with_dtype([columns, fitted] if isinstance(fitted, pl.Expr) else [columns], plan)


def _look_up(fitted: Model | pl.DataFrame, name: str) -> Parameters | None:
    if isinstance(fitted, Model):
        return None if name == fitted.target else Parameters.of(fitted.parameters(name))
    require([name], fitted.columns, "the parameters")
    column = fitted.get_column(name)
    _check_struct(name, column.dtype)
    return Parameters.of(column.item())


def _check_struct(name: str, dtype: pl.DataType) -> None:
    fields = dtype.to_schema() if isinstance(dtype, pl.Struct) else {}
    if not all(field in fields for field in Parameters._fields):
        raise ParameterError(
            f"The parameters for {name!r} are {dtype}, not the struct that aepc.fit gives "
            f"({', '.join(Parameters._fields)})."
        )
