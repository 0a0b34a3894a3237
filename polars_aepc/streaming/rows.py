"""A batch's rows as the arrays that summaries take."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from polars_aepc.streaming.labels import ClassSums, Groups, NumberSums, count_by


@dataclass(frozen=True)
class Scope:
    """How a column's rows are divided and labelled.

    Attributes:
        n_groups: How many groups there are, or None to fit all rows together.
        labelled: Whether there is a target.
        n_classes: How many classes it has, or None for numbers.
    """

    n_groups: int | None
    labelled: bool
    n_classes: int | None

    @property
    def size(self) -> int:
        """How many sets of parameters a column gets."""
        return self.n_groups or 1

    def label_sums(self) -> Any:
        """Empty sums of the kind that suits the target; the two kinds never meet."""
        if self.n_classes is None:
            return NumberSums(self.size)
        return ClassSums(self.size, self.n_classes)


@dataclass(frozen=True)
class Context:
    """The group and label of some rows. The columns of a batch share one, and its sums."""

    scope: Scope
    length: int
    groups: Groups
    labels: np.ndarray | None

    def take(self, index: np.ndarray) -> Self:
        """The rows at these positions."""
        groups, labels = (None if a is None else a.take(index) for a in (self.groups, self.labels))
        return type(self)(self.scope, len(index), groups, labels)

    @cached_property
    def pooled(self) -> Self:
        """The same rows as one group."""
        return replace(self, scope=replace(self.scope, n_groups=None), groups=None)

    @cached_property
    def counts(self) -> np.ndarray:
        """The number of rows in each group."""
        return count_by(self.groups, self.length, self.scope.size)

    @cached_property
    def label_sums(self) -> Any:
        """The sums of the labels in each group."""
        sums = self.scope.label_sums()
        sums.add(self.groups, self.labels)
        return sums


class Rows(NamedTuple):
    """A column's finite values, as Float64, with the group and label of each."""

    x: np.ndarray
    context: Context
    extremes: tuple[float, float] = (math.nan, math.nan)
    """The least and the greatest of a whole batch, as `finite` finds them; NaN for a part."""

    @classmethod
    def finite(cls, x: np.ndarray, context: Context) -> "Rows":
        """The rows of a batch whose value is neither NaN nor infinite."""
        extremes = float(x.min(initial=math.inf)), float(x.max(initial=-math.inf))
        if not len(x) or all(map(math.isfinite, extremes)):
            return cls(x, context, extremes)
        return cls.finite(*cls(x, context).where(np.isfinite(x))[:2])

    @property
    def pooled(self) -> "Rows":
        """The same rows as one group."""
        return self if self.context.groups is None else self._replace(context=self.context.pooled)

    def take(self, index: np.ndarray) -> "Rows":
        """A copy of the rows at these positions."""
        return Rows(self.x.take(index), self.context.take(index))

    def where(self, mask: np.ndarray) -> "Rows":
        """A copy of the rows where `mask` holds."""
        return self.take(mask.nonzero()[0])


def no_rows(scope: Scope) -> Rows:
    """Empty arrays of the types that the scope's rows have."""
    groups = None if scope.n_groups is None else np.empty(0, np.int32)
    labels = np.empty(0, np.float64 if scope.n_classes is None else np.int32)
    return Rows(np.empty(0), Context(scope, 0, groups, labels if scope.labelled else None))


def concatenate(parts: Sequence[Rows]) -> Rows:
    """The rows of one or more parts, in order."""
    if len(parts) == 1:
        return parts[0]

    def joined(arrays: list[Any]) -> np.ndarray | None:
        return None if arrays[0] is None else np.concatenate(arrays)

    x, contexts = np.concatenate([part.x for part in parts]), [part.context for part in parts]
    groups, labels = joined([c.groups for c in contexts]), joined([c.labels for c in contexts])
    return Rows(x, Context(contexts[0].scope, len(x), groups, labels))
