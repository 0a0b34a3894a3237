"""The target as arrays, and sums over it that add up across batches."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Self, final

import numpy as np

Groups = np.ndarray | None
"""Each row's group, or None when all rows form one."""


def sum_by(groups: Groups, values: np.ndarray, n_groups: int) -> np.ndarray:
    """The sum of `values` in each group."""
    if groups is None:
        return np.array([values.sum()])
    return np.bincount(groups, values, n_groups)


def spread_over(groups: Groups, values: np.ndarray) -> np.ndarray:
    """Each row's entry of `values`, which has one for each group, in a shape that broadcasts."""
    return values if groups is None else values.take(groups)


@dataclass(frozen=True)
class NumberSums:
    """The count, mean and spread of some numbers, in each group.

    All but the count are in a `unit`, a power of two near the largest number, so that no square
    overflows or vanishes. Sums are taken from an `anchor`, which is one of the numbers. That keeps
    the digits of a target near 1e9, and gives a constant one a spread of exactly 0.
    """

    count: np.ndarray
    unit: np.ndarray
    anchor: np.ndarray
    total: np.ndarray
    squares: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, groups: Groups, n_groups: int) -> Self:
        """The sums of these finite numbers."""
        largest, anchor = np.full(n_groups, np.finfo(np.float64).tiny), np.zeros(n_groups)
        if groups is None:
            count, anchor[:] = np.array([len(values)]), values[:1].sum()
            largest[:] = max(values.max(initial=largest[0]), -values.min(initial=0))
        else:
            count, anchor[groups] = np.bincount(groups, minlength=n_groups), values
            np.maximum.at(largest, groups, abs(values))
        unit = np.ldexp(0.5, np.frexp(largest)[1])
        offsets = values * spread_over(groups, 1 / unit)
        offsets -= spread_over(groups, anchor / unit)
        total = sum_by(groups, offsets, n_groups)
        squares = sum_by(groups, np.square(offsets, out=offsets), n_groups)
        return cls(count, unit, anchor / unit, total, squares)

    def __add__(self, other: Self) -> Self:
        unit = np.maximum(self.unit, other.unit)
        a, b = self._in(unit), other._in(unit)
        anchor = np.where(a.count > 0, a.anchor, b.anchor)
        step = b.anchor - anchor
        squares = a.squares + b.squares + step * (2 * b.total + b.count * step)
        total = a.total + b.total + b.count * step
        return type(self)(a.count + b.count, unit, anchor, total, squares)

    def repeated(self, times: int) -> Self:
        """All the groups, so many times over."""
        return type(self)(*(np.tile(getattr(self, field.name), times) for field in fields(self)))

    def centred(self, values: np.ndarray, groups: Groups) -> np.ndarray:
        """Numbers in the unit, less the anchor."""
        offsets = values / spread_over(groups, self.unit) - spread_over(groups, self.anchor)
        return np.asarray(offsets)

    def spread(self) -> np.ndarray:
        """The standard deviation, with ddof = 0."""
        variance = self.squares / self.count - (self.total / self.count) ** 2
        return np.asarray(np.sqrt(variance.clip(min=0)))

    def shift(self, some: Self) -> np.ndarray:
        """The distance from the mean of `some` of the numbers to the mean of all."""
        some = some._in(self.unit)
        offset = some.total / some.count - self.total / self.count
        return np.asarray(abs(some.anchor - self.anchor + offset))

    def _in(self, unit: np.ndarray) -> Self:
        ratio = self.unit / unit
        scaled = self.anchor * ratio, self.total * ratio, self.squares * ratio**2
        return type(self)(self.count, unit, *scaled)


@dataclass(frozen=True)
class ClassSums:
    """How many rows each class has, as (groups, classes). The methods are `NumberSums`'."""

    counts: np.ndarray

    def __add__(self, other: Self) -> Self:
        return type(self)(self.counts + other.counts)

    @property
    def count(self) -> np.ndarray:
        """The rows of all classes."""
        return np.asarray(self.counts.sum(axis=1))

    def repeated(self, times: int) -> Self:
        """All the groups, so many times over."""
        return type(self)(np.tile(self.counts, (times, 1)))

    def spread(self) -> np.ndarray:
        """√Σ p(1 − p) over the class shares."""
        shares = self._shares()
        return np.asarray(np.sqrt((shares * (1 - shares)).sum(axis=1)))

    def shift(self, some: Self) -> np.ndarray:
        """The distance between the two vectors of shares."""
        return np.asarray(np.linalg.norm(self._shares() - some._shares(), axis=1))

    def _shares(self) -> np.ndarray:
        return np.asarray(self.counts / self.count[:, None])


@final
@dataclass(frozen=True)
class Labels:
    """Some rows' target: Float64, or the numbers of their classes, and the group of each.

    A row has no label where its number is not finite, or its class is −1.
    """

    values: np.ndarray
    n_classes: int | None
    groups: Groups = None
    n_groups: int = 1

    def take(self, index: np.ndarray) -> Self:
        """The rows at these positions."""
        groups = None if self.groups is None else self.groups.take(index)
        return type(self)(self.values.take(index), self.n_classes, groups, self.n_groups)

    def are_known(self) -> np.ndarray:
        """Which rows have a label."""
        return np.isfinite(self.values) if self.n_classes is None else self.values >= 0

    def cells(self) -> np.ndarray:
        """Each row's place in a flat (groups, classes) table."""
        if self.groups is None or self.n_classes is None:
            return self.values
        return np.asarray(self.groups * self.n_classes + self.values)

    @cached_property
    def sums(self) -> Any:
        """The `NumberSums` or `ClassSums` of the labelled rows. A batch's columns share them."""
        known = self.are_known()
        own = self if known.all() else self.take(known.nonzero()[0])
        if self.n_classes is None:
            return NumberSums.of(own.values, own.groups, self.n_groups)
        shape = self.n_groups, self.n_classes
        return ClassSums(np.bincount(own.cells(), minlength=shape[0] * shape[1]).reshape(shape))


def label_statistics(totals: Any, tails: dict[str, Any]) -> dict[str, np.ndarray]:
    """What `formulas.scores` needs of the target, from the sums of all rows and of each tail."""
    found = {"labels": totals.count, "spread": totals.spread()}
    for side, tail in tails.items():
        found |= {f"{side}_labels": tail.count, f"{side}_shift": totals.shift(tail)}
    return found
