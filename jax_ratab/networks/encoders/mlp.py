"""The MLP encoder."""

from typing import Literal

from flax import nnx
from jaxtyping import Array, Float

from jax_ratab.networks.batch import Batch, Layout
from jax_ratab.networks.decoder import MLPDecoder
from jax_ratab.networks.dropout import Dropout
from jax_ratab.networks.encoders.embedding import RowEmbedding

Activation = Literal["relu", "silu"]
_ACTIVATIONS = {"relu": nnx.relu, "silu": nnx.silu}


class MLP(nnx.Module):
    """Three linear layers with an activation and dropout between them, over a `RowEmbedding`.

    The defaults give the published MLP.

    Args:
        layout: The columns of the batches that it will see.
        width: The size of the hidden layers and of the output.
        dropout: The rate in fine-tuning. RaTab's second view sets its own.
        activation: `"relu"` or `"silu"`.
        n_bins: Piecewise-linear ramps for each numeric column; `adapt` places them.
        gates: Whether each column has a learned scale.

    >>> batch = Batch.from_arrays([[0.5, -1.0]], [[2]])
    >>> MLP(batch.layout(), width=8, rngs=nnx.Rngs(0))(batch).shape
    (1, 8)
    """

    def __init__(
        self,
        layout: Layout,
        *,
        width: int = 256,
        dropout: float = 0.1,
        activation: Activation = "relu",
        n_bins: int = 0,
        gates: bool = False,
        rngs: nnx.Rngs,
    ) -> None:
        if activation not in _ACTIVATIONS:
            raise ValueError(f"activation must be one of {list(_ACTIVATIONS)}; got {activation!r}.")
        self.layout = layout
        self.activation = activation
        self.embedding = RowEmbedding(layout, n_bins, gates, rngs=rngs)
        self.first_layer = nnx.Linear(self.embedding.size, width, rngs=rngs)
        self.second_layer = nnx.Linear(width, width, rngs=rngs)
        self.last_layer = nnx.Linear(width, width, rngs=rngs)
        self.dropout = Dropout(dropout, rngs=rngs)

    def __call__(self, batch: Batch) -> Float[Array, "rows width"]:
        """Encode each row."""
        hidden = self.dropout(self.activate(self.first_layer(self.embedding(batch))))
        hidden = self.dropout(self.activate(self.second_layer(hidden)))
        return self.last_layer(hidden)

    def activate(self, hidden: Array) -> Array:
        """The activation, which also goes between the encoding and a head."""
        activated: Array = _ACTIVATIONS[self.activation](hidden)
        return activated

    def adapt(self, rows: Batch) -> None:
        """Place the bins and centre the categories by these rows, before any training."""
        self.embedding.adapt(rows)

    def mirror(self, *, rngs: nnx.Rngs) -> MLPDecoder:
        """A new decoder with the three layers in reverse."""
        return MLPDecoder(self.last_layer.out_features, self.layout, n_hidden=2, rngs=rngs)
