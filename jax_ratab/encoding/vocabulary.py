"""The values of a column that repeat, and finding a cell among them however it is written."""

import unicodedata
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from jax_ratab.encoding.cleaning import as_strings, blank_as_null
from polars_aepc.tables import MISSING

LEAST_ROWS = 2
"""A value that fewer rows have is never kept, so that a saved model cannot single out a row."""

# Up to this many rows, looking each one up is faster than finding the distinct ones first.
_FEW_ROWS = 1000
_Form = Callable[[str], Hashable]


@dataclass(frozen=True)
class Vocabulary:
    """A column's values as text, most frequent first.

    Attributes:
        stored_as: What the column held in training: `"text"`, `"number"` or `"boolean"`.
    """

    name: str
    values: list[str]
    stored_as: str
    _indexes: dict[_Form, dict[Hashable, int]] = field(
        default_factory=dict, init=False, repr=False, compare=False
    )

    def positions(self, column: pl.Series) -> np.ndarray:
        """Each cell's position among the values: their number if it is new, and −1 if missing."""
        # A reader that guesses types turns "007" into 7 and "TRUE" into true, and 12 beside a gap
        # into 12.0. Where either side is not text, compare parsed values as well as text.
        kinds = sorted({self.stored_as, stored_as(column.dtype)} - {"text"})
        forms, cells = [str, *(_PARSED[kind] for kind in kinds), folded], as_strings(column)
        if len(cells) <= _FEW_ROWS:
            return np.array([self._find(cell, forms) for cell in cells.to_list()], np.int32)
        distinct = cells.unique()
        found = pl.Series([self._find(cell, forms) for cell in distinct.to_list()], dtype=pl.Int32)
        return cells.replace_strict(distinct, found).to_numpy()

    def counts(self, positions: np.ndarray, weight: np.ndarray | None = None) -> np.ndarray:
        """How many of the rows at these `positions` have each value, or their total weight."""
        return np.bincount(positions + 1, weight, len(self.values) + 1)[1 : len(self.values) + 1]

    def _find(self, cell: str | None, forms: list[_Form]) -> int:
        text = unicodedata.normalize("NFC", (cell or "").strip())
        if not text or (self.stored_as != "text" and text.lower() in MISSING):
            return -1
        for form in forms:
            if (position := self._index(form).get(form(text))) is not None:
                return position
        return len(self.values)

    def _index(self, form: _Form) -> dict[Hashable, int]:
        """The first position of each value in this form."""
        if form not in self._indexes:
            index = {form(self.values[i]): i for i in reversed(range(len(self.values)))}
            index.pop(None, None)
            self._indexes[form] = index
        return self._indexes[form]


def common_values(column: pl.Series, most: int) -> tuple[list[str], bool]:
    """The `most` frequent values that enough rows have, and whether there are others."""
    # macOS stores é, and each Korean syllable, as several characters.
    text = blank_as_null(as_strings(column)).str.strip_chars().str.normalize("NFC")
    counts = text.drop_nulls().alias("value").value_counts()
    common = counts.filter(pl.col("count") >= LEAST_ROWS)
    common = common.sort("count", "value", descending=[True, False]).head(most)
    return common.get_column("value").to_list(), common.height < counts.height


def stored_as(dtype: pl.DataType) -> str:
    """The kind of value that a column of this dtype holds."""
    return "number" if dtype.is_numeric() else "boolean" if dtype == pl.Boolean else "text"


def folded(text: str) -> str:
    """The text without differences of case, width or kind of space, to match new values by."""
    return unicodedata.normalize("NFKC", text).lower()


def _number(text: str) -> float | None:
    """An integer stays one, since a float cannot tell keys of 18 digits apart."""
    try:
        return int(text) if text.lstrip("+-").isdigit() else float(text)
    except ValueError:
        return None


def _boolean(text: str) -> bool | None:
    return {"true": True, "false": False}.get(text.lower())


_PARSED: dict[str, _Form] = {"number": _number, "boolean": _boolean}
