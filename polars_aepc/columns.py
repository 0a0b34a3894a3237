"""Naming columns and checking what they hold."""

from collections.abc import Collection, Iterable

import polars as pl
import polars.selectors as cs

from polars_aepc.errors import ColumnError

_NAMES_SHOWN = 20


def by_name(name: str) -> pl.Expr:
    """The column of exactly this name; `pl.col` would read `*` and `^a$` as patterns."""
    return cs.by_name(name).as_expr()


def is_text(dtype: pl.DataType) -> bool:
    """Whether the dtype holds text, stored plainly or as codes."""
    return isinstance(dtype, pl.String | pl.Categorical | pl.Enum)


def require(names: Iterable[str], present: Collection[str], where: str) -> None:
    """Raise a `ColumnError` for the first of `names` that is not `present`."""
    for name in names:
        if name not in present:
            shown = ", ".join(list(present)[:_NAMES_SHOWN]) or "no columns"
            more = f" and {len(present) - _NAMES_SHOWN} more" * (len(present) > _NAMES_SHOWN)
            raise ColumnError(f"Column {name!r} is not in {where}; it has: {shown}{more}.")


def as_float64(column: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    """A numeric column in the precision that AEPC computes in; an error for any other."""
    if not (dtype.is_numeric() or dtype == pl.Null):
        raise ColumnError(
            f"Column {column.meta.output_name()!r} is {dtype}, and AEPC needs numbers. "
            "Cast it, or leave it out."
        )
    return column.cast(pl.Float64)
