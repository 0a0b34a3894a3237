"""Turning the cells of a row into one vector."""

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from jax_ratab.networks.batch import AnyArray, Batch, Layout
from jax_ratab.networks.bins import QuantileBins, measured_rows
from jax_ratab.networks.initializers import drawn, on_device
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
        ramp_scale: Above 1 the ramps count for more, and the number and its rank for less.
    """

    def __init__(self, layout: Layout, n_bins: int, gates: bool, *, rngs: nnx.Rngs) -> None:
        self.layout = layout
        few, many = (np.array(layout.cardinalities, int)[part] for part in self._kinds())
        self.size = self.size_for(layout, n_bins)
        self.bins = QuantileBins(layout.n_numeric, n_bins) if n_bins else None
        self.ramp_scale = Measured(on_device(1))
        self.shares = Measured(on_device(1 / few.repeat(few)))
        self.categories = nnx.Param(
            drawn(rngs.params(), (int(many.sum()), _VECTOR_SIZE), _VECTOR_SIZE**-0.5)
        )
        self.missing_scale = nnx.Param(on_device(np.zeros(layout.n_columns)))
        self.gates = Gate(on_device(np.ones(layout.n_columns))) if gates else None

    @staticmethod
    def size_for(layout: Layout, n_bins: int) -> int:
        """The `size` that it would have."""
        codes = sum(n if n <= _MOST_ONE_HOT else _VECTOR_SIZE for n in layout.cardinalities)
        return layout.n_numeric * (n_bins + 2 if n_bins else 1) + codes + layout.n_columns

    def adapt(self, rows: Batch) -> None:
        """Measure the numbers' quantiles and the categories' shares, and see which have gaps."""
        self.missing_scale.set_value(on_device(np.any(rows.missing, axis=0)))
        rows = measured_rows(rows)
        if self.bins is not None:
            self.bins.adapt(rows)
        columns, codes = self._one_hot_codes()
        shares = (rows.categorical[:, columns] == codes).mean(axis=0, dtype=np.float32)
        self.shares.set_value(on_device(shares))

    def __call__(self, batch: Batch) -> Float[Array, "rows size"]:
        """Embed each row."""
        return self.ungated(batch) * self.input_gates()

    def ungated(self, batch: Batch, scales: AnyArray | None = None) -> Float[Array, "rows size"]:
        """The same before the gates, and with each cell's inputs times any `scales`."""
        n, counts = self.layout.n_numeric, np.array(self.layout.cardinalities, np.int32)
        scales = jnp.ones((1, self.layout.n_columns), jnp.float32) if scales is None else scales
        parts = [scales[:, :n] * batch.numeric]
        if self.bins is not None:
            ramps = scales[:, :n, None] * self.bins(batch.numeric)
            means, emphasis = self.bins.means[...], self.ramp_scale[...]
            # The sum of a cell's ramps is its rank, and the divisor is about its deviation.
            ranks = ramps.sum(axis=-1) / (1.75 * jnp.sum(means * (1 - means), axis=-1) + 0.05)
            ramps *= emphasis * _RAMP_LENGTH / means.shape[1] ** 0.5
            smooth = 0.5 * jax.lax.rsqrt(emphasis)
            parts = [smooth * parts[0], smooth * ranks, jax.lax.collapse(ramps, 1)]

        codes, absent = batch.categorical, batch.missing[:, n:]
        known = scales[:, n:] * ((codes >= 0) & (codes < counts) & ~absent)
        columns, values = self._one_hot_codes()
        parts.append(known[:, columns] * ((codes[:, columns] == values) - self.shares[...]))
        if len(many := self._kinds()[1]):
            own = Batch(batch.numeric[:, :0], codes[:, many], absent[:, many])
            vectors = category_vectors(self.categories[...], Layout(0, tuple(counts[many])), own)
            parts.append(jax.lax.collapse(known[:, many, None] * vectors, 1))
        return jnp.concatenate([*parts, batch.missing], axis=-1)

    def input_gates(self) -> Float[Array, " size"]:
        """What each entry of `ungated` is multiplied by."""
        n_columns = self.layout.n_columns
        gates = jnp.ones(n_columns, jnp.float32) if self.gates is None else self.gates[...]
        return jnp.concatenate([gates[self.columns[:-n_columns]], self.missing_scale[...]])

    @property
    def columns(self) -> np.ndarray:
        """The column that each entry of the output comes from."""
        n, numbers = self.layout.n_numeric, np.arange(self.layout.n_numeric)
        parts = [numbers]
        if self.bins is not None:
            parts += [numbers, numbers.repeat(self.bins.means.shape[-1])]
        parts += [n + self._one_hot_codes()[0], n + self._kinds()[1].repeat(_VECTOR_SIZE)]
        return np.concatenate([*parts, np.arange(self.layout.n_columns)])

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
