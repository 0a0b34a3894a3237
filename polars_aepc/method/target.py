"""What an expression fit measures about the target, for numbers and for classes."""

from collections.abc import Hashable
from typing import Protocol

import polars as pl

from polars_aepc.method.binding import Named, aggregate, let, let_scalars, pack
from polars_aepc.method.least_squares import PAIRS
from polars_aepc.tables import ColumnError, is_text


class TargetStatistics(Hashable, Protocol):
    """The statistics that the two rules need of a target."""

    def labels(self, y: pl.Expr) -> pl.Expr:
        """The target column in the form that the other methods take."""

    def is_labelled(self, labels: pl.Expr) -> pl.Expr:
        """True for the rows that have a label; false or null for the others."""

    def totals(self) -> list[Named]:
        """Steps from the field `y`, a list of all labels, to their `spread` and what `shift` needs.

        The spread is the standard deviation, with ddof = 0.
        """

    def shift(self, tail: pl.Expr) -> pl.Expr:
        """The distance from the mean of a list of labels to the mean of all, after `totals`."""

    def explained(self, parts: list[pl.Expr], labels: pl.Expr) -> pl.Expr:
        """A struct of least squares' matrix A, from these rows of the three parts."""


class _NumberMeans:
    """A `TargetStatistics` that is measured by its mean.

    Labels are taken in a unit that is a power of two near the largest, so that no square overflows
    or vanishes. They are measured from the first label. That keeps the digits of a target near 1e9,
    and gives a constant one a spread of exactly 0.
    """

    def labels(self, y: pl.Expr) -> pl.Expr:
        return y.cast(pl.Float64)

    def is_labelled(self, labels: pl.Expr) -> pl.Expr:
        return labels.is_finite()

    def totals(self) -> list[Named]:
        y = pl.field("y")
        return [
            {"scale": _scale(y.list.min(), y.list.max())},
            {"anchor": y.list.first() * pl.field("scale")},
            {"y": self._centred(y)},
            {"mean": y.list.mean(), "spread": y.list.std(ddof=0)},
        ]

    def shift(self, tail: pl.Expr) -> pl.Expr:
        return (self._centred(tail).list.mean() - pl.field("mean")).abs()

    def explained(self, parts: list[pl.Expr], labels: pl.Expr) -> pl.Expr:
        scale = _scale(labels.min(), labels.max())
        y = labels * scale - labels.first() * scale
        values = {f"c{i}": pl.cov(part, y, ddof=0) for i, part in enumerate(parts)}
        c = [pl.field(name) / pl.field("spread") for name in values]
        entries = pack({f"A{i}{j}": c[i] * c[j] for i, j in PAIRS})
        return let_scalars(values | {"spread": y.std(ddof=0)}, let(pl.element(), [], entries))

    def _centred(self, labels: pl.Expr) -> pl.Expr:
        return labels * pl.field("scale") - pl.field("anchor")


def _scale(least: pl.Expr, greatest: pl.Expr) -> pl.Expr:
    """A power of two that brings the largest of some numbers near 1."""
    exponent = pl.max_horizontal(-least, greatest).log(2).floor().clip(-1022, 1022)
    return pl.lit(2.0).pow(-exponent)


class _ClassShares:
    """A `TargetStatistics` that is measured by the shares of its classes."""

    def labels(self, y: pl.Expr) -> pl.Expr:
        return y

    def is_labelled(self, labels: pl.Expr) -> pl.Expr:
        return labels.is_not_null()

    def totals(self) -> list[Named]:
        y, each = pl.field("y"), pl.element()
        return [
            {"y": y.list.eval(each.alias("class").value_counts(name="count"))},
            {
                "classes": y.list.eval(each.struct[0]),
                "shares": y.list.eval(each.struct[1]) / pl.field("labels"),
            },
            {"spread": pl.field("shares").list.eval(each * (1 - each)).list.sum().sqrt()},
        ]

    def shift(self, tail: pl.Expr) -> pl.Expr:
        # Counts come in order of first appearance. Putting one row of each class first gives the
        # tail's counts the same order and length as the whole column's.
        counts = pl.field("classes").list.concat(tail).list.eval(pl.element().unique_counts() - 1)
        gaps = counts / tail.list.len() - pl.field("shares")
        return gaps.list.eval(pl.element().pow(2)).list.sum().sqrt()

    def explained(self, parts: list[pl.Expr], labels: pl.Expr) -> pl.Expr:
        # A class of share p adds p / (1 − p) times the product of two parts' centred means in it.
        values = {f"m{i}": part.mean().over(labels) - part.mean() for i, part in enumerate(parts)}
        values["others"] = 1 - labels.len().over(labels) / labels.len()

        def entries(v: Named) -> pl.Expr:
            return pack(
                {f"A{i}{j}": (v[f"m{i}"] * v[f"m{j}"] / v["others"]).mean() for i, j in PAIRS}
            )

        return aggregate(values, entries)


_NUMBERS, _CLASSES = _NumberMeans(), _ClassShares()


def for_dtype(name: str, dtype: pl.DataType) -> TargetStatistics:
    """The statistics that suit a target."""
    return _CLASSES if holds_classes(name, dtype) else _NUMBERS


def holds_classes(name: str, dtype: pl.DataType) -> bool:
    """Numbers and times are measured by their mean; text and booleans by their class shares."""
    if dtype.is_numeric() or dtype.is_temporal() or dtype == pl.Null:
        return False
    if is_text(dtype) or dtype == pl.Boolean:
        return True
    raise ColumnError(f"The target {name!r} is {dtype}; it must hold numbers, text or booleans.")
