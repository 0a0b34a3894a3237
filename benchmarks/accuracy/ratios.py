"""Ratios of losses, averaged over tables, with their spread over seeds."""

from pathlib import Path
from typing import NamedTuple

import polars as pl


class Ratio(NamedTuple):
    """A geometric mean over tables and seeds.

    Attributes:
        spread: The standard deviation, from seed to seed, of the mean over tables.
        better: On how many tables it is below 1.
    """

    mean: float
    spread: float
    better: int

    def __str__(self) -> str:
        return f"{self.mean:.3f} ± {self.spread:.3f}" if self.spread else f"{self.mean:.3g}"

    @property
    def with_wins(self) -> str:
        """The same, and the number of tables in brackets."""
        return f"{self} ({self.better})" if self.spread else str(self)


def read(path: Path) -> pl.DataFrame:
    """A results file."""
    return pl.read_csv(path, infer_schema_length=None)


def geometric_mean(values: pl.Expr) -> pl.Expr:
    """Of those that are not null."""
    return values.log().mean().exp()


def means_by(rows: pl.DataFrame, value: pl.Expr, key: str) -> pl.Series:
    """The geometric mean of `value` for each `key`."""
    return rows.group_by(key).agg(mean=geometric_mean(value))["mean"]


def ratio(rows: pl.DataFrame, value: pl.Expr, seed: str) -> Ratio:
    """Of a `value` that each table has for each seed."""
    by_seed, by_table = (means_by(rows, value, key) for key in (seed, "table"))
    return Ratio(
        rows.select(geometric_mean(value)).item(), by_seed.std() or 0, (by_table < 1).sum()
    )
