"""Which columns a frame fit takes, as far as the schema can say."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

import polars as pl
import polars.selectors as cs

from polars_aepc.tables import ColumnError, require, require_numbers, roles

Columns = str | pl.Expr | Iterable[str] | None
"""Names, or a selector."""

_NO_MEASUREMENT = "No column is a measurement: the table has no numeric column"


class Choice(NamedTuple):
    """The columns to fit, the keys to group by, and the columns left out, with why."""

    columns: list[str]
    by: list[str]
    skipped: dict[str, str]


def choose(
    schema: pl.Schema,
    target: str | None,
    columns: Columns,
    by: Columns,
    exclude: Collection[str],
    index: Collection[str],
) -> Choice:
    """Check the names, and set aside the target, the keys and the `index`."""
    require([] if target is None else [target], schema, "the table")
    keys = _names(schema, by)
    asked = _names(schema, cs.numeric() if columns is None else columns)
    skipped = dict.fromkeys(exclude, "excluded")
    skipped |= {name: "a key of the groups" for name in asked if name in keys}
    if target is not None and target in asked:
        skipped[target] = "the target"
    chosen = [name for name in asked if name not in skipped]
    if not chosen:
        what = _NO_MEASUREMENT if columns is None else "No column was chosen"
        raise ColumnError(f"{what} to fit{', besides ' * bool(skipped)}{', '.join(skipped)}.")
    for name in chosen:
        require_numbers(name, schema[name])
        if columns is None and (name in index or roles.named_like_an_index(name)):
            skipped[name] = roles.AN_INDEX
        elif columns is None and roles.is_integral(schema[name]) and roles.named_like_a_key(name):
            skipped[name] = roles.NAMED_LIKE_A_KEY
    return Choice([name for name in chosen if name not in skipped], keys, skipped)


def _names(schema: pl.Schema, columns: Columns) -> list[str]:
    if isinstance(columns, pl.Expr):
        try:
            return list(cs.expand_selector(schema, columns, strict=False))
        except pl.exceptions.ColumnNotFoundError as error:
            raise ColumnError(str(error).splitlines()[0]) from error
    names = [] if columns is None else [columns] if isinstance(columns, str) else list(columns)
    require(names, schema, "the table")
    return list(dict.fromkeys(names))
