"""Compute an expression once and use it many times, inside another expression.

Polars evaluates an aggregation again wherever it is mentioned, in groups and windows above all.
Packing values into a struct gives them names, as `let` does in other languages, and `pl.field`
reads them.
"""

from collections.abc import Callable, Iterable, Mapping

import polars as pl

Named = Mapping[str, pl.Expr]


def pack(values: Named) -> pl.Expr:
    """A struct with these fields."""
    return pl.struct(value.alias(name) for name, value in values.items())


def let(struct: pl.Expr, steps: Iterable[Named], result: pl.Expr) -> pl.Expr:
    """An elementwise `result` of a struct's fields, after each step has added its own to them."""
    # In Polars 2.2, `struct.eval` loses fields that are used in a `when`.
    for step in (*steps, {"result": result}):
        struct = struct.struct.with_fields(value.alias(name) for name, value in step.items())
    return struct.struct.field("result")


def aggregate(values: Named, body: Callable[[Named], pl.Expr]) -> pl.Expr:
    """The one value that `body` makes of these rows. Scalars among them repeat on every row."""
    fields = {name: pl.element().struct.field(name) for name in values}
    return pack(values).implode().list.agg(body(fields))


def let_scalars(values: Named, body: pl.Expr) -> pl.Expr:
    """An elementwise `body` of `pl.element()`, which is a struct of these aggregations.

    Within a list, `let` runs once for all groups, and Polars need not know that it is a scalar.
    """
    return pack(values).implode().list.eval(body).list.first()


def once(value: pl.Expr) -> pl.Expr:
    """An aggregation that ends in elementwise steps, made one aggregation.

    The streaming engine would repeat its input on every row of a frame, and run the steps on each.
    """
    return value.implode().list.first()
