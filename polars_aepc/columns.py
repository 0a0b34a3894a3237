"""Naming columns and checking what they hold."""

from collections.abc import Collection, Iterable, Sequence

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


def stack(frames: Sequence[tuple[str, pl.LazyFrame]]) -> pl.LazyFrame:
    """The rows of several named frames, with columns matched by name.

    Integers may meet floats, but numbers may not meet text, which would turn them into text.
    """
    first_source, first = frames[0]
    names = first.collect_schema().names()
    seen: dict[str, tuple[str, pl.DataType]] = {}
    for source, frame in frames:
        schema = frame.collect_schema()
        require(names, schema, source)
        require(schema, names, first_source)
        for name, dtype in schema.items():
            if dtype == pl.Null:
                continue
            other_source, other = seen.setdefault(name, (source, dtype))
            if _family(dtype) != _family(other):
                raise ColumnError(
                    f"Column {name!r} is {other} in {other_source} but {dtype} in {source}."
                )
    return pl.concat([frame for _, frame in frames], how="diagonal_relaxed")


def _family(dtype: pl.DataType) -> object:
    if isinstance(dtype, pl.Date | pl.Datetime):
        return "date"
    return "number" if dtype.is_numeric() else "text" if is_text(dtype) else dtype.base_type()
