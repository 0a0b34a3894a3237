"""What an expression fit measures about the target, for numbers and for classes."""

from typing import Protocol

import polars as pl

from polars_aepc.method.binding import Bound, pack
from polars_aepc.tables import ColumnError, is_text


class TargetStatistics(Protocol):
    """The statistics that `formulas.target_score` needs."""

    has_classes: bool

    def labels(self, y: pl.Expr) -> pl.Expr:
        """The target column in the form that the other methods take."""

    def is_labelled(self, labels: pl.Expr) -> pl.Expr:
        """True for the rows that have a label; false or null for the others."""

    def totals(self, labels: pl.Expr) -> pl.Expr:
        """One value that sums up the labelled rows, for the two methods below."""

    def overall(self, totals: pl.Expr) -> Bound:
        """The number of `labels`, and their `spread`: the standard deviation, with ddof = 0."""

    def shift(self, totals: pl.Expr, tail_labels: pl.Expr) -> pl.Expr:
        """The distance from the tail's mean to the mean of all labels."""


class _NumberMeans:
    """A `TargetStatistics` that is measured by its mean."""

    has_classes = False

    def labels(self, y: pl.Expr) -> pl.Expr:
        return y.cast(pl.Float64)

    def is_labelled(self, labels: pl.Expr) -> pl.Expr:
        return labels.is_finite()

    def totals(self, labels: pl.Expr) -> pl.Expr:
        # Means are measured from the first label. That keeps the digits of a target near 1e9, and
        # gives a constant one a shift of exactly 0.
        totals = {"labels": labels.len(), "spread": labels.std(ddof=0), "anchor": labels.first()}
        return pack(totals | {"mean": (labels - labels.first()).mean()})

    def overall(self, totals: pl.Expr) -> Bound:
        return {name: totals.struct.field(name).first() for name in ("labels", "spread")}

    def shift(self, totals: pl.Expr, tail_labels: pl.Expr) -> pl.Expr:
        anchor, mean = (totals.struct.field(name).first() for name in ("anchor", "mean"))
        return ((tail_labels - anchor).mean() - mean).abs()


class _ClassShares:
    """A `TargetStatistics` that is measured by the shares of its classes."""

    has_classes = True

    def labels(self, y: pl.Expr) -> pl.Expr:
        return y

    def is_labelled(self, labels: pl.Expr) -> pl.Expr:
        return labels.is_not_null()

    def totals(self, labels: pl.Expr) -> pl.Expr:
        return labels.alias("class").value_counts(name="count").implode()

    def overall(self, totals: pl.Expr) -> Bound:
        _, counts = _classes_and_counts(totals)
        shares = counts / counts.sum()
        return {"labels": counts.sum(), "spread": (shares * (1 - shares)).sum().sqrt()}

    def shift(self, totals: pl.Expr, tail_labels: pl.Expr) -> pl.Expr:
        classes, counts = _classes_and_counts(totals)
        # Counts come in order of first appearance. Putting one row of each class first gives the
        # tail's counts the same order and length as the whole column's.
        in_tail = classes.append(tail_labels).unique_counts() - 1
        return (in_tail / tail_labels.len() - counts / counts.sum()).pow(2).sum().sqrt()


def _classes_and_counts(totals: pl.Expr) -> tuple[pl.Expr, pl.Expr]:
    rows = totals.explode(empty_as_null=False).struct
    return rows.field("class"), rows.field("count")


def for_dtype(name: str, dtype: pl.DataType) -> TargetStatistics:
    """The statistics that suit a target."""
    return _ClassShares() if holds_classes(name, dtype) else _NumberMeans()


def holds_classes(name: str, dtype: pl.DataType) -> bool:
    """Numbers and times are measured by their mean; text and booleans by their class shares."""
    if dtype.is_numeric() or dtype.is_temporal() or dtype == pl.Null:
        return False
    if is_text(dtype) or dtype == pl.Boolean:
        return True
    raise ColumnError(f"The target {name!r} is {dtype}; it must hold numbers, text or booleans.")
