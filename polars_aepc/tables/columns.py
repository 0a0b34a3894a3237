"""Naming columns and checking what they hold."""

import difflib
from collections.abc import Collection, Iterable

import numpy as np
import polars as pl
import polars.selectors as cs

from polars_aepc.tables.errors import ColumnError

_NAMES_SHOWN = 20


def by_name(name: str) -> pl.Expr:
    """The column of exactly this name; `pl.col` would read `*` and `^a$` as patterns."""
    # Expanding a selector takes time for every column in the frame.
    return cs.by_name(name).as_expr().alias(name) if _is_pattern(name) else pl.col(name)


def unnamed(column: pl.Series) -> pl.Series:
    """The column without its name. Most Series methods use `pl.col`, and so fail on `^a$`."""
    return column.alias("")


def safely_named(column: pl.Series) -> pl.Series:
    """The column, with backticks around a name such as `^a$` that Polars takes for a pattern."""
    return column.alias(f"`{column.name}`") if _is_pattern(column.name) else column


def _is_pattern(name: str) -> bool:
    return name == "*" or (name.startswith("^") and name.endswith("$"))


def is_text(dtype: pl.DataType) -> bool:
    """Whether the dtype holds text, stored plainly or as codes."""
    return isinstance(dtype, pl.String | pl.Categorical | pl.Enum)


def require(names: Iterable[str], present: Collection[str], where: str) -> None:
    """Raise a `ColumnError` for the first of `names` that is not `present`."""
    for name in names:
        if name not in present:
            shown = ", ".join(list(present)[:_NAMES_SHOWN]) or "no columns"
            more = f" and {len(present) - _NAMES_SHOWN} more" * (len(present) > _NAMES_SHOWN)
            raise ColumnError(
                f"Column {name!r} is not in {where}; it has: {shown}{more}.{_hint(name, present)}"
            )


def _hint(name: str, present: Collection[str]) -> str:
    folded = {str(other).casefold(): other for other in present}
    near = difflib.get_close_matches(str(name).casefold(), folded, n=1)
    return f" Did you mean {folded[near[0]]!r}?" if near else ""


def require_numbers(name: str, dtype: pl.DataType) -> None:
    """Raise a `ColumnError` unless AEPC can take the column."""
    if not (dtype.is_numeric() or dtype == pl.Null):
        raise ColumnError(
            f"Column {name!r} is {dtype}, and AEPC needs numbers. Cast it, or leave it out."
        )


def as_float64(column: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    """A numeric column in the precision that AEPC computes in; an error for any other."""
    if not dtype.is_numeric():
        require_numbers(column.meta.output_name(), dtype)
    return column.cast(pl.Float64)


def as_floats(column: pl.Series) -> np.ndarray:
    """A column as a Float64 array, in which null is NaN. It is no copy where it need not be."""
    return (column if column.dtype == pl.Float64 else column.cast(pl.Float64)).rechunk().to_numpy()


def family_of(dtype: pl.DataType) -> object:
    """Equal for dtypes whose values can be compared: all numbers, all text, all dates."""
    if isinstance(dtype, pl.Date | pl.Datetime):
        return "date"
    return "number" if dtype.is_numeric() else "text" if is_text(dtype) else dtype.base_type()


def unused_name(wish: str, taken: Collection[str]) -> str:
    """A name for a working column that no column of the user's has."""
    return unused_name(f"{wish}_", taken) if wish in taken else wish
