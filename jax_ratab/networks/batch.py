"""Rows of a table as arrays."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
import numpy.typing as npt
from jaxtyping import Array, Bool, Float, Int, Scalar

AnyArray = jax.Array | np.ndarray
Weights = Float[AnyArray, " rows"]
Metrics = dict[str, Scalar]


@dataclass(frozen=True)
class Layout:
    """The columns of a `Batch`: how many are numeric, and each categorical one's code count."""

    n_numeric: int
    cardinalities: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        # Compiled functions are looked up by their modules' layouts, which must therefore hash.
        object.__setattr__(self, "cardinalities", tuple(map(int, self.cardinalities)))

    @property
    def n_columns(self) -> int:
        """The number of columns of both kinds."""
        return self.n_numeric + len(self.cardinalities)

    def blank(self) -> "Batch":
        """One row of zeros."""
        return Batch.from_arrays(np.zeros((1, self.n_numeric)), [[0] * len(self.cardinalities)])


class Batch(NamedTuple):
    """What an encoder takes.

    Attributes:
        numeric: Numbers on a scale near 1, and 0 where missing.
        categorical: Codes from 0. A code outside its column's range is an unknown category.
        missing: Which cells are missing: the numeric columns first, then the categorical.
    """

    numeric: Float[AnyArray, "*rows numeric"]
    categorical: Int[AnyArray, "*rows categorical"]
    missing: Bool[AnyArray, "*rows columns"]

    @classmethod
    def from_arrays(
        cls, numeric: npt.ArrayLike | None = None, categorical: npt.ArrayLike | None = None
    ) -> Self:
        """A batch from matrices in which NaN, infinity and negative codes stand for missing cells.

        >>> Batch.from_arrays([[1.5, np.nan]], [[2]]).missing
        array([[False,  True, False]])
        """
        given = [np.shape(part) for part in (numeric, categorical) if part is not None]
        if not given or any(len(shape) != 2 or shape[0] != given[0][0] for shape in given):
            raise ValueError(f"Expected matrices with the same number of rows; got shapes {given}.")
        empty = np.empty((given[0][0], 0))
        numbers = np.asarray(empty if numeric is None else numeric, np.float32)
        codes = np.asarray(empty if categorical is None else categorical, np.int32)
        absent = ~np.isfinite(numbers)
        return cls(np.where(absent, 0, numbers), codes, np.hstack([absent, codes < 0]))

    @property
    def n_rows(self) -> int:
        """The number of rows."""
        n_rows: int = self.missing.shape[-2]
        return n_rows

    def take(self, rows: slice | AnyArray) -> Self:
        """The rows at these positions, or under this mask."""
        return type(self)(*(part[rows] for part in self))

    def layout(self) -> Layout:
        """The smallest layout that has room for this batch's codes."""
        largest = np.max(np.asarray(self.categorical), axis=0, initial=0)
        return Layout(self.numeric.shape[-1], tuple(largest + 1))


def weighted_mean(values: Float[Array, " rows"], weight: Weights | None) -> Scalar:
    """The weighted mean over rows, and 0 if no row has weight."""
    if weight is None:
        return values.mean()
    total = weight.sum()
    return (values * weight).sum() / jnp.where(total > 0, total, 1)


def sample_positions(n_rows: int, most: int) -> np.ndarray:
    """The sorted positions of at most so many rows, chosen at random but always the same."""
    return np.sort(np.random.default_rng(0).choice(n_rows, min(n_rows, most), replace=False))
