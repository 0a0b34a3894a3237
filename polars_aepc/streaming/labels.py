"""Sums over the target, for each group, that merge."""

from typing import Self

import numpy as np

Groups = np.ndarray | None
"""Each row's group, or None when all rows form one."""


def sum_by(groups: Groups, values: np.ndarray, n_groups: int) -> np.ndarray:
    """The sum of `values` in each group."""
    if groups is None:
        return np.array([values.sum()])
    return np.bincount(groups, values, n_groups)


def count_by(groups: Groups, n_rows: int, n_groups: int) -> np.ndarray:
    """The number of rows in each group."""
    return np.array([n_rows]) if groups is None else np.bincount(groups, minlength=n_groups)


def spread_over(groups: Groups, values: np.ndarray) -> np.ndarray:
    """Each row's entry of `values`, which has one for each group, in a shape that broadcasts."""
    return values if groups is None else values.take(groups)


class NumberSums:
    """The count, mean and spread of a numeric target. NaN is no label.

    Sums are taken from an anchor that is one of the labels. That keeps the digits of a target near
    1e9, and gives a constant one a spread of exactly 0.
    """

    def __init__(self, n_groups: int) -> None:
        self.count = np.zeros(n_groups, np.int64)
        self.anchor, self.total, self.squares = np.zeros((3, n_groups))

    def add(self, groups: Groups, labels: np.ndarray) -> None:
        """Count these rows too."""
        if (missing := np.isnan(labels)).any():
            groups, labels = None if groups is None else groups[~missing], labels[~missing]
        if not len(labels):
            return
        n_groups = len(self.count)
        if not self.count.all():
            members = np.full(n_groups, labels[0])
            if groups is not None:
                members[groups] = labels
            self.anchor = np.where(self.count > 0, self.anchor, members)
        offsets = labels - spread_over(groups, self.anchor)
        self.count += count_by(groups, len(labels), n_groups)
        self.total += sum_by(groups, offsets, n_groups)
        self.squares += sum_by(groups, np.square(offsets, out=offsets), n_groups)

    def merge(self, other: Self) -> None:
        """Count the other's rows too."""
        self.anchor = np.where(self.count > 0, self.anchor, other.anchor)
        step = other.anchor - self.anchor
        self.squares += other.squares + step * (2 * other.total + other.count * step)
        self.total += other.total + other.count * step
        self.count += other.count

    def spread(self) -> np.ndarray:
        """The standard deviation, with ddof = 0."""
        variance = self.squares / self.count - (self.total / self.count) ** 2
        return np.asarray(np.sqrt(variance.clip(min=0)))

    def shift(self, other: Self) -> np.ndarray:
        """The distance between the two means."""
        offset = other.total / other.count - self.total / self.count
        return np.asarray(abs(other.anchor - self.anchor + offset))


class ClassSums:
    """How many rows each class has. Classes are numbered from 0, and −1 is no label."""

    def __init__(self, n_groups: int, n_classes: int) -> None:
        # The first column takes the unlabelled rows.
        self._counts = np.zeros((n_groups, 1 + n_classes), np.int64)

    def add(self, groups: Groups, labels: np.ndarray) -> None:
        """Count these rows too."""
        places = labels + 1 if groups is None else groups * self._counts.shape[1] + labels + 1
        np.add.at(self._counts.ravel(), places, 1)

    def merge(self, other: Self) -> None:
        """Count the other's rows too."""
        self._counts += other._counts

    @property
    def count(self) -> np.ndarray:
        """The labelled rows."""
        return np.asarray(self._counts[:, 1:].sum(axis=1))

    def shares(self) -> np.ndarray:
        """Each class's share of each group's labelled rows."""
        return np.asarray(self._counts[:, 1:] / self.count[:, None])

    def spread(self) -> np.ndarray:
        """√Σ p(1 − p) over the class shares."""
        shares = self.shares()
        return np.asarray(np.sqrt((shares * (1 - shares)).sum(axis=1)))

    def shift(self, other: Self) -> np.ndarray:
        """The distance between the two vectors of shares."""
        return np.asarray(np.linalg.norm(self.shares() - other.shares(), axis=1))
