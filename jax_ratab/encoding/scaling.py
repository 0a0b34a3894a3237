"""Standardising, in Float64, so that the result is safe in float32."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

# Beyond this many deviations a value grows only logarithmically.
_LINEAR_RANGE = 10.0


@dataclass(frozen=True)
class Scaling:
    """A mean and a standard deviation."""

    mean: float
    scale: float

    @classmethod
    def fit(cls, values: np.ndarray) -> Self:
        """Measure finite values. Constant ones get a scale of 1."""
        if values.min() == values.max():
            return cls(float(values[0]), 1.0)
        # Dividing by a power of two is exact, and keeps the squares within range.
        unit = math.ldexp(0.5, math.frexp(np.abs(values).max())[1])
        return cls(float((values / unit).mean() * unit), float((values / unit).std() * unit))

    def standardise(self, values: np.ndarray) -> np.ndarray:
        """(values − mean) / scale."""
        standard: np.ndarray = (values - self.mean) / self.scale
        return standard

    def restore(self, standard: np.ndarray) -> np.ndarray:
        """The inverse of `standardise`, in Float64."""
        return standard.astype(np.float64) * self.scale + self.mean

    def as_input(self, values: np.ndarray) -> np.ndarray:
        """Standardised values that keep their order, and are never too large for a network."""
        with np.errstate(over="ignore"):
            standard = self.standardise(values)
        sizes = np.abs(standard)
        if (far := sizes > _LINEAR_RANGE).any():
            excess = np.nan_to_num(sizes[far]) - _LINEAR_RANGE
            standard[far] = np.copysign(_LINEAR_RANGE + np.log1p(excess), standard[far])
        return standard


def power_of_two(value: float) -> float:
    """The nearest one, or 1 for 0. As a unit, it hardly ever depends on any few of the rows."""
    return 2.0 ** min(round(math.log2(value or 1)), 1023)
