"""The MLP encoder."""

from typing import Literal

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float

from jax_ratab.networks.batch import Batch, Layout
from jax_ratab.networks.decoder import MLPDecoder
from jax_ratab.networks.dropout import Dropout
from jax_ratab.networks.encoders.embedding import RowEmbedding
from jax_ratab.networks.initializers import linear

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
        self.first_layer = linear(self.embedding.size, width, rngs)
        self.second_layer = linear(width, width, rngs)
        self.last_layer = linear(width, width, rngs)
        self.dropout = Dropout(dropout, rngs=rngs)

    def __call__(
        self,
        batch: Batch,
        *,
        dropout: Array | None = None,
        column_dropout: Array | None = None,
        noise: Array | None = None,
    ) -> Float[Array, "rows width"]:
        """Encode each row. The keywords are for training, through `finetune(encoder_options=)`.

        Args:
            batch: The rows.
            dropout: A rate in place of its own.
            column_dropout: The share of the cells that are hidden.
            noise: The deviation of what is added to each number.
        """
        scales = None
        if column_dropout is not None:
            scales = (self._draw(batch.missing.shape) >= column_dropout) / (1 - column_dropout)
        if noise is not None:
            added = noise * 12**0.5 * (self._draw(batch.numeric.shape) - 0.5)
            batch = batch._replace(numeric=batch.numeric + added)
        hidden = self.dropout(self.activate(self.features(batch, scales)), dropout)
        hidden = self.dropout(self.activate(self.second_layer(hidden)), dropout)
        return self.last_layer(hidden)

    def features(self, batch: Batch, scales: Array | None = None) -> Float[Array, "rows width"]:
        """The first layer's output, before its activation."""
        # With the gates on the weight's side, the inputs need no gradient, which saves a product.
        kernel = self.embedding.input_gates()[:, None] * self.first_layer.kernel[...]
        assert self.first_layer.bias is not None
        return jnp.add(self.embedding.ungated(batch, scales) @ kernel, self.first_layer.bias[...])

    def _draw(self, shape: tuple[int, ...]) -> Array:
        """Numbers from [0, 1). XLA keeps a sum, where it would draw again for each of the ramps."""
        return self.dropout.draw((2, *shape)).sum(axis=0) % 1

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
