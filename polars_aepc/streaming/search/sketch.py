"""Values in bounded memory: all of them while they are few, and then evenly spaced ones."""

import math
from functools import cached_property
from typing import Self

import numpy as np


class Sketch:
    """A set of values that answers questions of rank exactly, or within a proved error.

    To thin sorted values is to keep every k-th, at k times the weight. The count below any limit
    then falls short by less than the new weight. Values are thinned only with others of their own
    weight, so the error grows with the logarithm of their number (Munro and Paterson, 1980).

    Attributes:
        capacity: How many values of one weight it holds.
        error: The most by which a count can fall short.
    """

    def __init__(self, capacity: float = math.inf) -> None:
        self.capacity, self.error = capacity, 0
        self._by_weight: dict[int, list[np.ndarray]] = {}
        self._sizes: dict[int, int] = {}

    def __len__(self) -> int:
        return sum(self._sizes.values())

    def add(self, values: np.ndarray, weight: int = 1) -> None:
        """Hold these values too."""
        vars(self).pop("_ordered", None)
        self._by_weight.setdefault(weight, []).append(values)
        size = self._sizes[weight] = self._sizes.get(weight, 0) + len(values)
        if size > self.capacity:
            # A quarter of the capacity is left, so that several such parts are sorted together.
            step = 2 ** math.ceil(math.log2(4 * size / self.capacity))
            ordered = np.sort(np.concatenate(self._by_weight.pop(weight)))
            del self._sizes[weight]
            self.error += weight * (step - 1)
            self.add(ordered[step - 1 :: step].copy(), weight * step)

    def limit(self, capacity: float) -> None:
        """Thin it to this capacity, if that is less than its own."""
        self.capacity = min(self.capacity, capacity)
        for weight in list(self._sizes):
            self.add(np.empty(0), weight)

    def merge(self, other: Self) -> None:
        """Hold the other's values too."""
        self.limit(other.capacity)
        self.error += other.error
        for weight, parts in other._by_weight.items():
            self.add(np.concatenate(parts), weight)

    def value(self, rank: int, direction: int) -> float:
        """A lower (−1) or an upper (1) bound on the value that has this many before it."""
        values, counts = self._ordered
        rank -= self.error * (direction < 0)
        index = rank if counts is None else counts.searchsorted(rank, "right") - 1
        return (
            float(values[index]) if 0 <= index < len(values) else math.copysign(math.inf, direction)
        )

    def below(self, limit: float, direction: int) -> int:
        """Likewise, a bound on how many values are less than the limit."""
        values, counts = self._ordered
        index = values.searchsorted(limit)
        return int(index if counts is None else counts[index]) + self.error * (direction > 0)

    def between(self, low: float, high: float) -> np.ndarray:
        """A copy of the values that lie strictly between the two, if none were thinned."""
        values, _ = self._ordered
        return values[values.searchsorted(low, "right") : values.searchsorted(high)].copy()

    @cached_property
    def _ordered(self) -> tuple[np.ndarray, np.ndarray | None]:
        """The values in order, and the weight before each, or None if all weights are 1."""
        parts = [part for parts in self._by_weight.values() for part in parts]
        values = np.concatenate([np.empty(0), *parts])
        if not self.error:
            values.sort()
            self._by_weight = {1: [values]}
            return values, None
        weights = np.repeat(list(self._by_weight), [self._sizes[w] for w in self._by_weight])
        order = values.argsort()
        return values[order], np.append(0, weights[order].cumsum())
