"""Numbers as piecewise-linear ramps between their quantiles (Gorishniy et al. 2022)."""

from collections.abc import Sequence
from statistics import NormalDist

import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from jax_ratab.networks.batch import AnyArray, Batch, sample_positions
from jax_ratab.networks.initializers import on_device
from jax_ratab.networks.variables import Measured

_ROWS_MEASURED = 20_000
_NARROWEST = 1e-6


class QuantileBins(nnx.Module):
    """A ramp for each bin of each column: 0 below the bin and 1 above it, less its mean.

    Until `adapt` is called, the bins are those of a standard normal.

    >>> bins = QuantileBins(n_columns=1, n_bins=2)
    >>> bins.adapt(Batch.from_arrays([[0], [1], [3]]))
    >>> (bins(np.float32([[2]])) + bins.means[...]).tolist()
    [[[1.0, 0.5]]]
    """

    def __init__(self, n_columns: int, n_bins: int) -> None:
        levels = (np.arange(n_bins + 1) + 0.5) / (n_bins + 1)
        edges = np.tile([NormalDist().inv_cdf(level) for level in levels], (n_columns, 1))
        means = np.tile(1 - (levels[1:] + levels[:-1]) / 2, (n_columns, 1))
        self.edges = Measured(on_device(edges))
        self.means = Measured(on_device(means))

    def adapt(self, rows: Batch) -> None:
        """Put the edges at the quantiles of these rows.

        A common value counts for at most half a bin, so a column that is mostly 0 spends its bins
        on its other values.
        """
        numeric, _, missing = measured_rows(rows)
        edges, means = np.array(self.edges[...]), np.array(self.means[...])
        n_bins = means.shape[1]
        for column, (cells, absent) in enumerate(zip(numeric.T, missing.T, strict=False)):
            values, counts = np.unique(cells[~absent], return_counts=True)
            if len(values):
                weights = np.minimum(counts, max(counts.sum() / n_bins / 2, 1))
                levels = np.linspace(0, 1, n_bins + 1)
                edges[column] = np.quantile(values, levels, weights=weights, method="inverted_cdf")
                means[column] = np.average(_ramps(values, edges[column]), axis=0, weights=counts)
        self.edges.set_value(on_device(edges))
        self.means.set_value(on_device(means))

    def turn_off(self, columns: Sequence[int]) -> None:
        """Make all of these columns' ramps 0."""
        for variable in self.edges, self.means:
            values = np.array(variable[...])
            values[list(columns)] = 0
            variable.set_value(on_device(values))

    def __call__(self, numeric: Float[AnyArray, "rows columns"]) -> Float[Array, "rows columns _"]:
        """Each cell's ramps."""
        return jnp.asarray(_ramps(numeric, self.edges[...]) - self.means[...])


def measured_rows(rows: Batch) -> Batch:
    """Enough of the rows to measure their columns."""
    return Batch(*map(np.asarray, rows)).take(sample_positions(rows.n_rows, _ROWS_MEASURED))


def _ramps(values: AnyArray, edges: AnyArray) -> AnyArray:
    """Equal edges make a bin of no width, whose ramp is 0 everywhere."""
    widths = edges[..., 1:] - edges[..., :-1]
    slopes = (widths > _NARROWEST) / widths.clip(_NARROWEST)
    return ((values[..., None] - edges[..., :-1]) * slopes).clip(0, 1)
