"""Standardising, in Float64, so that the result is safe in float32."""

import math
import sys
from dataclasses import dataclass
from typing import Any, Self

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

    def as_input(self, values: Any) -> Any:
        """Standardised values that keep their order, and are never too large; in NumPy or JAX."""
        xp = values.__array_namespace__()
        with np.errstate(over="ignore"):
            standard = self.standardise(values)
        is_far = abs(standard) > _LINEAR_RANGE
        if xp is np and not is_far.any():
            return standard
        excess = xp.clip(abs(standard) - _LINEAR_RANGE, 0, sys.float_info.max)
        return xp.where(is_far, xp.sign(standard) * (_LINEAR_RANGE + xp.log1p(excess)), standard)


def power_of_two(value: float) -> float:
    """The nearest one, or 1 for 0. As a unit, it hardly ever depends on any few of the rows."""
    return 2.0 ** min(round(math.log2(value or 1)), 1023)
