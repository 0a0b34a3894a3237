"""Numbering groups and classes, and finding each row's number."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import polars as pl

from polars_aepc.tables import (
    ColumnError,
    by_name,
    family_of,
    is_text,
    require,
    unnamed,
    unused_name,
)

_DTYPES: dict[str, Any] = {
    dtype.__name__: dtype
    for dtype in (
        *(pl.String, pl.Boolean, pl.Null, pl.Decimal, pl.Float16, pl.Float32, pl.Float64),
        *(pl.Int8, pl.Int16, pl.Int32, pl.Int64, pl.Int128),
        *(pl.UInt8, pl.UInt16, pl.UInt32, pl.UInt64, pl.UInt128),
        *(pl.Date, pl.Datetime, pl.Duration, pl.Time),
    )
}
_ARGUMENTS = ("time_unit", "time_zone", "precision", "scale")


def key_column(name: str, dtype: pl.DataType) -> pl.Expr:
    """A column in the form that keys are stored in, with categoricals cast to String."""
    if is_text(dtype):
        return by_name(name).cast(pl.String)
    if dtype.base_type() not in _DTYPES.values():
        raise ColumnError(f"Column {name!r} is {dtype}, which cannot name a group. Cast it.")
    return by_name(name)


@dataclass(frozen=True, eq=False)
class Keys:
    """Distinct rows of some columns, numbered from 0. Null is a value like any other."""

    frame: pl.DataFrame

    def __len__(self) -> int:
        return self.frame.height

    @property
    def names(self) -> Sequence[str]:
        """The columns that make a key."""
        return self.frame.columns

    def attach(self, rows: pl.LazyFrame, values: pl.DataFrame) -> pl.LazyFrame:
        """The rows in their order, each with its key's row of `values`, or nulls for a new key."""
        schema = rows.collect_schema()
        require(self.names, schema, "the table")
        taken = [*schema, *values.columns]
        names = [unused_name(f"key{i}", taken) for i in range(self.frame.width)]
        for name, key in zip(names, self.frame, strict=True):
            dtype = _common_dtype(key.name, schema[key.name], key.dtype)
            rows = rows.with_columns(by_name(key.name).cast(dtype).alias(name))
            values = values.hstack([key.cast(dtype).alias(name)])
        joined = rows.join(values.lazy(), names, "left", nulls_equal=True, maintain_order="left")
        return joined.drop(names)

    def numbers(self, rows: pl.DataFrame) -> pl.Series:
        """Each row's key as Int32, or null for a new key."""
        name = unused_name("number", self.names)
        numbers = pl.int_range(len(self), dtype=pl.Int32, eager=True).to_frame(name)
        keys = rows.lazy().select(map(by_name, self.names))
        return self.attach(keys, numbers).collect(engine="in-memory").get_column(name)

    def to_json(self) -> tuple[list[dict[str, Any]], list[list[Any]]]:
        """Each column's name and dtype, and each key's values."""
        columns = [
            {"name": key.name, "dtype": key.dtype.base_type().__name__}
            | {name: getattr(key.dtype, name) for name in _ARGUMENTS if hasattr(key.dtype, name)}
            for key in self.frame
        ]
        values = [_plain(key).to_list() for key in self.frame]
        return columns, [list(key) for key in zip(*values, strict=True)]

    @classmethod
    def from_json(cls, columns: list[dict[str, Any]], keys: list[list[Any]]) -> Self:
        """The inverse of `to_json`."""
        series = []
        for column, values in zip(columns, zip(*keys, strict=True), strict=True):
            arguments = {name: column[name] for name in _ARGUMENTS if name in column}
            dtype = _DTYPES[column["dtype"]](**arguments)
            plain = pl.Series("", values, _plain(pl.Series(dtype=dtype)).dtype)
            if isinstance(dtype, pl.Datetime):
                plain = plain.str.to_datetime(time_unit=dtype.time_unit).to_physical()
            key = plain.str.to_date() if dtype == pl.Date else plain.cast(dtype)
            series.append(key.alias(column["name"]))
        frame = pl.DataFrame(series)
        if frame.is_duplicated().any():
            raise ValueError("two groups have the same key")
        return cls(frame)


def _plain(key: pl.Series) -> pl.Series:
    """Values that JSON holds exactly. A time with a zone is written in UTC."""
    key, dtype = unnamed(key), key.dtype
    if isinstance(dtype, pl.Datetime):
        return key.to_physical().cast(pl.Datetime(dtype.time_unit)).dt.to_string()
    if dtype.is_float() or isinstance(dtype, pl.Decimal | pl.Date):
        return key.cast(pl.String)
    return key.to_physical()


def _common_dtype(name: str, found: pl.DataType, fitted: pl.DataType) -> pl.DataType:
    """A dtype to compare keys in. Text never matches numbers, which would all seem new groups."""
    found = pl.String() if is_text(found) else found
    if found == fitted:
        return fitted
    zones = {getattr(dtype, "time_zone", None) is None for dtype in (found, fitted)}
    if pl.Null not in (found, fitted) and (family_of(found) != family_of(fitted) or len(zones) > 1):
        raise ColumnError(f"Column {name!r} is {found}, but its groups were {fitted}. Cast it.")
    if isinstance(found, pl.Datetime) and isinstance(fitted, pl.Datetime):
        found = pl.Datetime(found.time_unit, fitted.time_zone)
    both = [pl.LazyFrame(schema={"key": dtype}) for dtype in (found, fitted)]
    return pl.concat(both, how="vertical_relaxed").collect_schema()["key"]
