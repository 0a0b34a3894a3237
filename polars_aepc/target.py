"""What an expression fit measures about the target, for numbers and for classes."""

from typing import Protocol

import polars as pl

from polars_aepc.columns import is_text
from polars_aepc.errors import ColumnError


class Target(Protocol):
    """The statistics that `formulas.target_score` needs. Null stands for an unlabelled row."""

    def labels(self, y: pl.Expr) -> pl.Expr:
        """The target column in the form that the other two methods take."""

    def spread(self, labels: pl.Expr) -> pl.Expr:
        """The standard deviation, with ddof = 0."""

    def shift(self, labels: pl.Expr, tail_labels: pl.Expr) -> pl.Expr:
        """The distance from the tail's mean to the mean of all labels."""


class _Numbers:
    def labels(self, y: pl.Expr) -> pl.Expr:
        y = y.cast(pl.Float64)
        y = pl.when(y.is_finite()).then(y)
        # Moving to zero keeps the digits of a target near 1e9, and gives a constant one a spread
        # of exactly 0.
        return y - y.min()

    def spread(self, labels: pl.Expr) -> pl.Expr:
        return labels.std(ddof=0)

    def shift(self, labels: pl.Expr, tail_labels: pl.Expr) -> pl.Expr:
        return (tail_labels.mean() - labels.mean()).abs()


class _Classes:
    def labels(self, y: pl.Expr) -> pl.Expr:
        return y

    def spread(self, labels: pl.Expr) -> pl.Expr:
        shares = _shares(labels)
        return (shares * (1 - shares)).sum().sqrt()

    def shift(self, labels: pl.Expr, tail_labels: pl.Expr) -> pl.Expr:
        # Counts come in order of first appearance. Leading with one row of each class lines the
        # tail's counts up with the whole column's, absent classes included.
        one_of_each = labels.drop_nulls().unique(maintain_order=True)
        counts = one_of_each.append(tail_labels.drop_nulls()).unique_counts() - 1
        return (counts / tail_labels.count() - _shares(labels)).pow(2).sum().sqrt()


def _shares(labels: pl.Expr) -> pl.Expr:
    return labels.drop_nulls().unique_counts() / labels.count()


def for_dtype(name: str, dtype: pl.DataType) -> Target:
    """The statistics that suit a target."""
    return _Classes() if holds_classes(name, dtype) else _Numbers()


def holds_classes(name: str, dtype: pl.DataType) -> bool:
    """Numbers and times are measured by their mean; text and booleans by their class shares."""
    if dtype.is_numeric() or dtype.is_temporal() or dtype == pl.Null:
        return False
    if is_text(dtype) or dtype == pl.Boolean:
        return True
    raise ColumnError(f"The target {name!r} is {dtype}; it must hold numbers, text or booleans.")
