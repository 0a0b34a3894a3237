"""Categorical columns: a code for each common value, with rare values pooled."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from jax_ratab.encoding.vocabulary import Vocabulary, common_values, stored_as

MOST_CODES = 1000
FEW_VALUES = 48
"""Up to this many categories, a network learns each one's effect well by itself."""


@dataclass(frozen=True)
class Category(Vocabulary):
    """A column of categories. A value's position is its code.

    Attributes:
        pooled: Whether training had rarer values too. They share the next code with values never
            seen, and without them that code is out of range, which encoders treat as unknown.
    """

    pooled: bool

    @classmethod
    def fit(cls, column: pl.Series) -> Self:
        """Learn the vocabulary."""
        values, pooled = common_values(column, MOST_CODES)
        return cls(column.name, values, stored_as(column.dtype), pooled)

    @property
    def names(self) -> list[str]:
        """It gives one column of codes."""
        return [self.name]

    @property
    def has_many_values(self) -> bool:
        """Whether it has more codes than `FEW_VALUES`."""
        return self.cardinality > FEW_VALUES

    @property
    def cardinality(self) -> int:
        """The number of codes seen in training."""
        return len(self.values) + self.pooled

    def encode(self, column: pl.Series) -> list[np.ndarray]:
        """Each row's code, and −1 where it is missing."""
        return [self.positions(column)]
