"""T2G-Former (Yan et al. 2023): attention along a learned graph of the features."""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Bool, Float

from jax_ratab.networks.batch import Batch
from jax_ratab.networks.encoders.attention import Attention, Scores, linear
from jax_ratab.networks.encoders.tokens import Tokens
from jax_ratab.networks.encoders.transformer import Transformer
from jax_ratab.networks.initializers import drawn, on_device


class Topology(nnx.Param[Array]):
    """A parameter that decides which edges exist.

    `pretrain` and `finetune` train these with Adam at 0.01, whatever their optimiser, and freeze
    them when validation first stalls.
    """


class FeatureGraph(NamedTuple):
    """One block's graph. Token 0 is the readout, and the rest are the batch's columns.

    Entry (i, j) is what token i takes from token j. The last block has only the readout's row.

    Attributes:
        edges: Which edges exist. A token that has none attends to all.
        weights: The share of attention, as a mean over the heads and the rows.
    """

    edges: Bool[np.ndarray, "queries tokens"]
    weights: Float[np.ndarray, "queries tokens"]


class GraphAttention(Attention):
    """Symmetric edge weights from the tokens, on a topology that is the same for every row."""

    def __init__(
        self, n_tokens: int, width: int, n_heads: int, dropout: float, *, rngs: nnx.Rngs
    ) -> None:
        super().__init__(n_tokens, width, n_heads, dropout, rngs=rngs)
        shape = (n_tokens, math.ceil(2 * math.log2(n_tokens)))
        self.ends = linear(width, width, rngs)
        self.relation = nnx.Param(on_device(np.ones(width)))
        self.head_columns = Topology(drawn(rngs.params(), shape, shape[1] ** -0.5))
        self.tail_columns = Topology(drawn(rngs.params(), shape, shape[1] ** -0.5))
        self.bias_shift = Topology(on_device(0))

    def scores(self, tokens: Tokens, n_queries: int) -> Scores:
        """(Hx)·diag(r)·(Hx)ᵀ / √d − 10000·(1 − A)."""
        ends = self.ends(tokens)
        absent = 1 - self.adjacency()[:n_queries]
        # In a row with no edge, 10000 would round the scores away. The softmax ignores this shift.
        absent -= jax.lax.stop_gradient(absent.min(axis=-1, keepdims=True))
        return self.compare(ends[:, :n_queries] * self.relation[...], ends) - 10_000 * absent

    def adjacency(self) -> Float[Array, "tokens tokens"]:
        """A = 1[P > 0.5], with P's gradient. No token attends to itself or to the readout."""
        heads, tails = (
            table[...] / jnp.linalg.norm(table[...], axis=-1, keepdims=True)
            for table in (self.head_columns, self.tail_columns)
        )
        allowed = ~np.eye(len(heads), dtype=bool) & (np.arange(len(heads)) > 0)
        # An absent edge gets no attention and so no gradient, and seldom returns. So that no column
        # is lost by chance, all edges exist at first, and the bias moves at a tenth of the rate.
        bias = 1 + self.bias_shift[...] / 10
        chance = jax.nn.sigmoid(heads @ tails.T + bias) * allowed
        return (chance > 0.5) + (chance - jax.lax.stop_gradient(chance))


class T2GFormer(Transformer):
    """A transformer that attends along a learned graph. `Transformer` lists the arguments.

    >>> batch = Batch.from_arrays([[0.5, -1.0]], [[2]])
    >>> encoder = T2GFormer(batch.layout(), n_blocks=2, width=8, rngs=nnx.Rngs(0))
    >>> [graph.edges.shape for graph in encoder.feature_graph(batch)]
    [(4, 4), (1, 4)]
    """

    attention_type = GraphAttention

    def feature_graph(self, batch: Batch) -> list[FeatureGraph]:
        """Each block's graph, with its weights on these rows and dropout off."""
        if not batch.n_rows:
            raise ValueError("A feature graph's weights need at least one row.")
        encoder = nnx.clone(self)
        encoder.set_attributes(deterministic=True)
        parts = (batch.take(slice(start, start + 1024)) for start in range(0, batch.n_rows, 1024))
        edges, totals = zip(*(_graphs(encoder, part) for part in parts), strict=True)
        return [
            FeatureGraph(np.asarray(own), np.sum(total, axis=0) / batch.n_rows)
            for own, *total in zip(edges[0], *totals, strict=True)
        ]


@nnx.jit
def _graphs(encoder: T2GFormer, batch: Batch) -> tuple[list[Array], list[Array]]:
    """Each block's edges, and its weights summed over the rows."""
    tokens, edges, totals = encoder.tokenizer(batch), [], []
    for block in encoder.blocks:
        attention: Any = block.attention
        n_queries = encoder.n_queries(block)
        weights = jax.nn.softmax(attention.scores(block.normed(tokens), n_queries))
        edges.append(attention.adjacency()[:n_queries] > 0)
        totals.append(weights.mean(axis=1).sum(axis=0))
        tokens = block(tokens, n_queries)
    return edges, totals
