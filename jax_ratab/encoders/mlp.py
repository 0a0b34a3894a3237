"""The MLP encoder."""

from typing import Any

from flax import nnx
from jaxtyping import Array, Float

from jax_ratab.batch import Batch, Layout
from jax_ratab.decoder import MLPDecoder
from jax_ratab.encoders.embedding import RowEmbedding
from jax_ratab.randomness import Dropout


class MLP(nnx.Module):
    """Three linear layers with ReLU and dropout between them, over a `RowEmbedding`.

    Args:
        layout: The columns of the batches that it will see.
        width: The size of the hidden layers and of the output.
        dropout: The rate in fine-tuning. RaTab's second view sets its own.
        n_frequencies: Periodic features for each numeric column; 0 gives the published MLP.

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
        n_frequencies: int = 8,
        rngs: nnx.Rngs,
    ) -> None:
        self.layout = layout
        self.embedding = RowEmbedding(layout, n_frequencies, rngs=rngs)
        self.first_layer = nnx.Linear(self.embedding.size, width, rngs=rngs)
        self.second_layer = nnx.Linear(width, width, rngs=rngs)
        self.last_layer = nnx.Linear(width, width, rngs=rngs)
        self.dropout = Dropout(dropout, rngs=rngs)

    def __call__(self, batch: Batch) -> Float[Array, "rows width"]:
        """Encode each row."""
        hidden = self.dropout(nnx.relu(self.first_layer(self.embedding(batch))))
        hidden = self.dropout(nnx.relu(self.second_layer(hidden)))
        return self.last_layer(hidden)

    def mirror(self, *, rngs: nnx.Rngs) -> MLPDecoder:
        """A new decoder with the three layers in reverse."""
        return MLPDecoder(self.last_layer.out_features, self.layout, n_hidden=2, rngs=rngs)

    @classmethod
    def options(cls, *, n_frequencies: int, **_: Any) -> dict[str, Any]:
        """The estimators' arguments."""
        return {"width": 256, "n_frequencies": n_frequencies}
