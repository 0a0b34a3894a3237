"""Categorical columns: a vocabulary, with rare values pooled."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from jax_ratab.encoding.cleaning import blank_as_null, nan_as_null
from polars_aepc.tables import is_text, parsers

_LEAST_ROWS = 2
_MOST_VALUES = 1000
# Up to this many rows, looking values up in a dict is faster than planning a Polars query.
_FEW_ROWS = 1000


@dataclass(frozen=True)
class Category:
    """A column of categories.

    Attributes:
        values: The vocabulary as text, most frequent first; a value's position is its code.
        pooled: Whether training had rarer values too. They share the next code with values never
            seen, and without them that code is out of range, which encoders treat as unknown.
        stored_as: What the column held in training: `"text"`, `"number"` or `"boolean"`.
    """

    name: str
    values: list[str]
    pooled: bool
    stored_as: str

    @classmethod
    def fit(cls, column: pl.Series) -> Self:
        """Learn the vocabulary."""
        counts = _as_text(column).drop_nulls().alias("value").value_counts()
        common = counts.filter(pl.col("count") >= _LEAST_ROWS)
        common = common.sort("count", "value", descending=[True, False]).head(_MOST_VALUES)
        values = common.get_column("value").to_list()
        return cls(column.name, values, len(values) < counts.height, _stored_as(column.dtype))

    @property
    def cardinality(self) -> int:
        """The number of codes seen in training."""
        return len(self.values) + self.pooled

    def encode(self, column: pl.Series) -> np.ndarray:
        """Each row's code, and −1 where it is missing."""
        dtype = column.dtype
        is_plain = is_text(dtype) or dtype.is_integer() or isinstance(dtype, pl.Boolean | pl.Null)
        if is_plain and len(column) <= _FEW_ROWS:
            found = [self._codes.get(value) for value in column.cast(pl.String).to_list()]
            if None not in found:
                return np.array(found, np.int32)
        text, vocabulary = pl.lit(_as_text(column)), pl.lit(pl.Series(self.values, dtype=pl.String))
        # A reader that guesses types turns "007" into 7 and "TRUE" into true, and 12 beside a gap
        # into 12.0. Where either side is not text, compare parsed values as well as text.
        stored_as = {self.stored_as, _stored_as(column.dtype)}
        readers = [lambda text: text, *(_READERS[kind] for kind in sorted(stored_as - {"text"}))]
        codes = pl.coalesce(_position(read(text), read(vocabulary)) for read in [*readers, _folded])
        present = text if self.stored_as == "text" else parsers.present(text)
        codes = pl.when(present.is_null()).then(-1).otherwise(codes.fill_null(len(self.values)))
        return pl.select(codes.cast(pl.Int32)).to_series().to_numpy()

    @cached_property
    def _codes(self) -> dict[str | None, int]:
        return {None: -1} | {value: code for code, value in enumerate(self.values)}


_READERS = {"number": parsers.number, "boolean": parsers.boolean}


def _folded(text: pl.Expr) -> pl.Expr:
    """The text without differences of case, width or kind of space, to match new values by."""
    return text.str.normalize("NFKC").str.to_lowercase()


def _stored_as(dtype: pl.DataType) -> str:
    return "number" if dtype.is_numeric() else "boolean" if dtype == pl.Boolean else "text"


def _as_text(column: pl.Series) -> pl.Series:
    """Each value without spaces around it, or null if it is missing."""
    if isinstance(column.dtype, pl.Duration):
        column = column.dt.total_seconds(fractional=True)
    text = blank_as_null(nan_as_null(column)).cast(pl.String).str.strip_chars()
    # macOS stores é, and each Korean syllable, as several characters.
    return text.str.normalize("NFC")


def _position(values: pl.Expr, vocabulary: pl.Expr) -> pl.Expr:
    """Where each value first occurs in the vocabulary, or null."""
    known = pl.select(value=vocabulary).with_row_index().drop_nulls().unique("value", keep="first")
    return values.replace_strict(
        known["value"], known["index"], default=None, return_dtype=pl.Int32
    )
