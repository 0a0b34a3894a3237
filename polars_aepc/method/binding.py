"""Compute an expression once and use it many times, inside another expression.

Polars evaluates an aggregation again wherever it is mentioned, in groups and windows above all.
Packing values into a list of structs and working inside that list gives them names, as `let` does
in other languages.
"""

from collections.abc import Callable, Mapping

import polars as pl

Bound = Mapping[str, pl.Expr]
"""Expressions by name, each of which is evaluated only once."""


def pack(values: Bound) -> pl.Expr:
    """A struct with these fields."""
    return pl.struct(value.alias(name) for name, value in values.items())


def aggregate(values: Bound, body: Callable[[Bound], pl.Expr]) -> pl.Expr:
    """The one value that `body` makes of `values`. Scalars among them repeat on every row."""
    return pack(values).implode().list.agg(body(_fields(values)))


def map_rows(values: Bound, body: Callable[[Bound], pl.Expr]) -> pl.Expr:
    """Like `aggregate`, for a `body` that gives a value for each row."""
    rows = pack(values).implode().list.eval(body(_fields(values)))
    return rows.explode(empty_as_null=False)


def _fields(values: Bound) -> Bound:
    return {name: pl.element().struct.field(name) for name in values}
