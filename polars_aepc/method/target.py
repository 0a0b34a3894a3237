"""What an expression fit measures about the target, for numbers and for classes."""

from collections.abc import Hashable
from functools import cached_property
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

    def totals(self, labels: pl.Expr) -> pl.Expr:
        """One struct that sums up these labelled rows.

        It has the number of `labels`, their standard deviation as `spread`, and what `shift` needs.
        """

    def shift(self, totals: pl.Expr, tail: pl.Expr) -> pl.Expr:
        """The distance from the mean of a list of labels to the mean of all."""

    def explained(self, parts: list[pl.Expr], labels: pl.Expr) -> pl.Expr:
        """A struct of least squares' matrix A, from these rows of the three parts."""


class _NumberMeans:
    """A `TargetStatistics` that is measured by its mean.

    Labels are scaled by a power of two, so that no square overflows or vanishes, and measured from
    an anchor, the first of them. That keeps the digits of a target near 1e9, and gives a constant
    one a spread of exactly 0.
    """

    def labels(self, y: pl.Expr) -> pl.Expr:
        return y.cast(pl.Float64)

    def is_labelled(self, labels: pl.Expr) -> pl.Expr:
        return labels.is_finite()

    def totals(self, labels: pl.Expr) -> pl.Expr:
        return let_scalars({"y": labels.implode()}, self._from_list)

    @cached_property
    def _from_list(self) -> pl.Expr:
        y, largest, mean, spread, scale = map(pl.field, ("y", "largest", "mean", "spread", "scale"))
        plain = {"labels": y.list.len(), "mean": y.list.mean(), "spread": y.list.std(ddof=0)}
        plain["largest"] = pl.max_horizontal(-y.list.min(), y.list.max())
        # Most labels need neither a scale nor an anchor, and those take as long as all the rest.
        is_awkward = ~(largest.is_between(1e-100, 1e100) & (spread > largest / 1000))
        awkward = {
            "scale": pl.when(is_awkward).then(_scale(largest)).otherwise(1.0),
            "y": y.list.head((y.list.len() * is_awkward).fill_null(0)),
        }
        anchor = y.list.first() * scale
        centred = {"y": y * scale - anchor, "anchor": anchor.fill_null(0.0)}
        found = {
            "mean": y.list.mean().fill_null(mean),
            "spread": y.list.std(ddof=0).fill_null(spread),
        }
        found |= {name: pl.field(name) for name in ("labels", "scale", "anchor")}
        return let(pl.element(), [plain, awkward, centred], pack(found))

    def shift(self, totals: pl.Expr, tail: pl.Expr) -> pl.Expr:
        scale, anchor, mean = map(totals.struct.field, ("scale", "anchor", "mean"))
        return ((tail * scale - anchor).list.mean() - mean).abs()

    def explained(self, parts: list[pl.Expr], labels: pl.Expr) -> pl.Expr:
        scale = _scale(labels.abs().max())
        y = labels * scale - labels.first() * scale
        values = {f"c{i}": pl.cov(part, y, ddof=0) for i, part in enumerate(parts)}
        c = [pl.field(name) / pl.field("spread") for name in values]
        entries = pack({f"A{i}{j}": c[i] * c[j] for i, j in PAIRS})
        return let_scalars(values | {"spread": y.std(ddof=0)}, let(pl.element(), [], entries))


def _scale(largest: pl.Expr) -> pl.Expr:
    """A power of two that brings this magnitude near 1."""
    return pl.lit(2.0).pow(-largest.log(2).floor().clip(-1022, 1022))


class _ClassShares:
    """A `TargetStatistics` that is measured by the shares of its classes."""

    def labels(self, y: pl.Expr) -> pl.Expr:
        return y

    def is_labelled(self, labels: pl.Expr) -> pl.Expr:
        return labels.is_not_null()

    def totals(self, labels: pl.Expr) -> pl.Expr:
        y, each = pl.field("y"), pl.element()
        counts = y.list.eval(each.struct[1])
        shares = counts / counts.list.sum()
        found = {"labels": counts.list.sum(), "classes": y.list.eval(each.struct[0])}
        found |= {"shares": shares, "spread": (shares * (1 - shares)).list.sum().sqrt()}
        each_class = labels.alias("class").value_counts().implode()
        return let_scalars({"y": each_class}, let(each, [], pack(found)))

    def shift(self, totals: pl.Expr, tail: pl.Expr) -> pl.Expr:
        classes, shares = map(totals.struct.field, ("classes", "shares"))
        # Counts come in order of first appearance. Putting one row of each class first gives the
        # tail's counts the same order and length as the whole column's.
        counts = classes.list.concat(tail).list.eval(pl.element().unique_counts() - 1)
        return (counts / tail.list.len() - shares).list.eval(pl.element().pow(2)).list.sum().sqrt()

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
