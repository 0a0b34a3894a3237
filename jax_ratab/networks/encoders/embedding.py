"""Turning the cells of a row into one vector."""

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from jax_ratab.networks.batch import Batch, Layout
from jax_ratab.networks.bins import QuantileBins, measured_rows
from jax_ratab.networks.variables import Gate, Measured

_MOST_ONE_HOT = 48
_VECTOR_SIZE = 16
# The length of a number's ramps when all are 1, whatever their count.
_RAMP_LENGTH = 1.8


class RowEmbedding(nnx.Module):
    """Each number with its ramps, each category's one-hot or learned vector, and the missing flags.

    Ramps let an MLP follow sharp changes along one column. The number itself and its rank are
    inputs too, and favour smooth fits when rows are few. An unknown or missing category is the zero
    vector. A missing flag starts with no effect unless `adapt` saw a gap, so a gap in a column
    that had none in training reads as the column's mean.

    Args:
        layout: The columns.
        n_bins: The ramps of each numeric column.
        gates: Whether each column is multiplied by a learned number, with which a network can
            turn a useless column off all at once.

    Attributes:
        size: The length of the output vector.
    """

    def __init__(self, layout: Layout, n_bins: int, gates: bool, *, rngs: nnx.Rngs) -> None:
        self.layout = layout
        few, many = (np.array(layout.cardinalities, int)[part] for part in self._kinds())
        self.size = self.size_for(layout, n_bins)
        self.bins = QuantileBins(layout.n_numeric, n_bins) if n_bins else None
        self.shares = Measured(jnp.asarray(1 / few.repeat(few), jnp.float32))
        self.categories = nnx.Param(
            jax.random.normal(rngs.params(), (many.sum(), _VECTOR_SIZE)) / _VECTOR_SIZE**0.5
        )
        self.missing_scale = nnx.Param(jnp.zeros(layout.n_columns))
        self.gates = Gate(jnp.ones(layout.n_columns)) if gates else None

    @staticmethod
    def size_for(layout: Layout, n_bins: int) -> int:
        """The `size` that it would have."""
        codes = sum(n if n <= _MOST_ONE_HOT else _VECTOR_SIZE for n in layout.cardinalities)
        return layout.n_numeric * (n_bins + 2 if n_bins else 1) + codes + layout.n_columns

    def adapt(self, rows: Batch) -> None:
        """Measure the numbers' quantiles and the categories' shares, and see which have gaps."""
        self.missing_scale.set_value(jnp.asarray(np.any(rows.missing, axis=0).astype(np.float32)))
        rows = measured_rows(rows)
        if self.bins is not None:
            self.bins.adapt(rows)
        columns, codes = self._one_hot_codes()
        shares = (rows.categorical[:, columns] == codes).mean(axis=0, dtype=np.float32)
        self.shares.set_value(jnp.asarray(shares))

    def __call__(self, batch: Batch) -> Float[Array, "rows size"]:
        """Embed each row."""
        n, counts = self.layout.n_numeric, np.array(self.layout.cardinalities, np.int32)
        gates = jnp.ones(self.layout.n_columns) if self.gates is None else self.gates[...]
        parts = [gates[:n] * batch.numeric]
        if self.bins is not None:
            ramps = gates[:n, None] * self.bins(batch.numeric)
            means = self.bins.means[...]
            # The sum of a cell's ramps is its rank, and the divisor is about its deviation.
            ranks = ramps.sum(axis=-1) / (1.75 * jnp.sum(means * (1 - means), axis=-1) + 0.05)
            scale = _RAMP_LENGTH / means.shape[1] ** 0.5
            parts = [parts[0] / 2, ranks / 2, jax.lax.collapse(scale * ramps, 1)]

        codes, absent = batch.categorical, batch.missing[:, n:]
        known = gates[n:] * ((codes >= 0) & (codes < counts) & ~absent)
        columns, values = self._one_hot_codes()
        parts.append(known[:, columns] * ((codes[:, columns] == values) - self.shares[...]))
        if len(many := self._kinds()[1]):
            own = Batch(batch.numeric[:, :0], codes[:, many], absent[:, many])
            vectors = category_vectors(self.categories[...], Layout(0, tuple(counts[many])), own)
            parts.append(jax.lax.collapse(known[:, many, None] * vectors, 1))
        return jnp.concatenate([*parts, batch.missing * self.missing_scale[...]], axis=-1)

    def _kinds(self) -> tuple[np.ndarray, np.ndarray]:
        """The categorical columns that are one-hot, and those that have learned vectors."""
        is_few = np.array(self.layout.cardinalities, int) <= _MOST_ONE_HOT
        return np.flatnonzero(is_few), np.flatnonzero(~is_few)

    def _one_hot_codes(self) -> tuple[np.ndarray, np.ndarray]:
        """The column and the code of each one-hot input."""
        few = self._kinds()[0]
        counts = np.array(self.layout.cardinalities, int)[few]
        starts = counts.cumsum() - counts
        return few.repeat(counts), np.arange(counts.sum()) - starts.repeat(counts)


def category_vectors(
    table: Float[Array, "codes d"], layout: Layout, batch: Batch
) -> Float[Array, "rows categorical d"]:
    """Each category's row of a table that has every column's codes, or zeros if it has none."""
    codes, counts = batch.categorical, np.array(layout.cardinalities)
    known = (codes >= 0) & (codes < counts) & ~batch.missing[:, layout.n_numeric :]
    vectors = table[jnp.where(known, codes, 0) + counts.cumsum() - counts]
    return jnp.where(known[..., None], vectors, 0)
