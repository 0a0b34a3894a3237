"""The base class of FT-Transformer and T2G-Former, and the decoder that mirrors them."""

from dataclasses import dataclass
from typing import ClassVar

import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from jax_ratab.networks.batch import Batch, Layout
from jax_ratab.networks.decoder import Reconstruction
from jax_ratab.networks.dropout import Dropout
from jax_ratab.networks.encoders.attention import Attention, linear
from jax_ratab.networks.encoders.tokens import Detokenizer, Tokenizer, Tokens
from jax_ratab.networks.initializers import drawn, filled, on_device

# For each number of blocks: the width, attention's dropout, and the feed-forward part's.
_PUBLISHED = {
    1: (96, 0.10, 0.00),
    2: (128, 0.15, 0.05),
    3: (192, 0.20, 0.10),
    4: (256, 0.25, 0.15),
    5: (320, 0.30, 0.20),
    6: (384, 0.35, 0.25),
}


@dataclass(frozen=True)
class BlockSettings:
    """What a transformer's blocks have in common."""

    attention: type[Attention]
    n_tokens: int
    width: int
    n_heads: int
    attention_dropout: float
    dropout: float


class Block(nnx.Module):
    """Attention, then a ReGLU feed-forward part, each after a norm and added to its input."""

    def __init__(self, design: BlockSettings, *, first: bool, rngs: nnx.Rngs) -> None:
        width, hidden = design.width, 4 * design.width // 3
        self.attention_norm = None if first else _norm(width, rngs)
        self.attention = design.attention(
            design.n_tokens, width, design.n_heads, design.attention_dropout, rngs=rngs
        )
        self.norm = _norm(width, rngs)
        self.expand = linear(width, 2 * hidden, rngs)
        self.dropout = Dropout(design.dropout, rngs=rngs)
        self.contract = linear(hidden, width, rngs)

    def __call__(self, tokens: Tokens, n_queries: int) -> Tokens:
        """The first `n_queries` tokens, having attended to all."""
        tokens = tokens[:, :n_queries] + self.attention(self.normed(tokens), n_queries)
        value, gate = jnp.split(self.expand(self.norm(tokens)), 2, axis=-1)
        return tokens + self.contract(self.dropout(value * nnx.relu(gate)))

    def normed(self, tokens: Tokens) -> Tokens:
        """The tokens as attention sees them."""
        return tokens if self.attention_norm is None else self.attention_norm(tokens)


class Transformer(nnx.Module):
    """Pre-norm blocks over a token for each cell. The encoding is the readout token, normalised.

    Args:
        layout: The columns of the batches that it will see.
        n_blocks: From 1 to 6, it sets the next three to their published values. More are as 6.
        width: The size of a token, and of the output.
        attention_dropout: The rate on the attention weights.
        dropout: The rate in the feed-forward parts.
        n_heads: Attention heads, which must divide the width.
        missing_vectors: Whether a missing number is marked by a learned vector. The published
            models have none, and read it as 0, which is the column's mean.
        n_bins: Piecewise-linear ramps for each numeric column; `adapt` places them.
    """

    attention_type: ClassVar[type[Attention]]

    def __init__(
        self,
        layout: Layout,
        *,
        n_blocks: int = 3,
        width: int | None = None,
        attention_dropout: float | None = None,
        dropout: float | None = None,
        n_heads: int = 8,
        missing_vectors: bool = False,
        n_bins: int = 0,
        rngs: nnx.Rngs,
    ) -> None:
        if n_blocks < 1:
            raise ValueError(f"n_blocks must be at least 1; got {n_blocks!r}.")
        published = _PUBLISHED[min(n_blocks, len(_PUBLISHED))]
        width = published[0] if width is None else width
        if width % n_heads:
            raise ValueError(f"width must be a multiple of the {n_heads} heads; got {width!r}.")
        self.layout = layout
        attention_dropout = published[1] if attention_dropout is None else attention_dropout
        dropout = published[2] if dropout is None else dropout
        self.design = BlockSettings(
            self.attention_type, 1 + layout.n_columns, width, n_heads, attention_dropout, dropout
        )
        self.tokenizer = Tokenizer(
            layout, width, missing_vectors=missing_vectors, n_bins=n_bins, rngs=rngs
        )
        self.blocks = _blocks(self.design, n_blocks, rngs)
        self.norm = _norm(width, rngs)

    def __call__(self, batch: Batch) -> Float[Array, "rows width"]:
        """Encode each row."""
        tokens = self.tokenizer(batch)
        for block in self.blocks:
            tokens = block(tokens, self.n_queries(block))
        z: Array = self.norm(tokens[:, 0])
        return z

    def adapt(self, rows: Batch) -> None:
        """Place any bins by these rows, before any training."""
        if self.tokenizer.bins is not None:
            self.tokenizer.bins.adapt(rows)

    def n_queries(self, block: Block) -> int:
        """How many tokens a block puts out. Of the last one's, only the readout is needed."""
        return 1 if block is self.blocks[-1] else self.design.n_tokens

    @property
    def last_layer(self) -> nnx.Linear:
        """The layer that RaTab truncates: the end of the last feed-forward part."""
        block: Block = self.blocks[-1]
        return block.contract

    def mirror(self, *, rngs: nnx.Rngs) -> "TransformerDecoder":
        """A new decoder with as many blocks, of the same kind."""
        return TransformerDecoder(self.layout, self.design, len(self.blocks), rngs=rngs)


class TransformerDecoder(nnx.Module):
    """A token z·w + b for each column, then blocks like the encoder's, then each token's cell."""

    def __init__(
        self, layout: Layout, design: BlockSettings, n_blocks: int, *, rngs: nnx.Rngs
    ) -> None:
        shape = (design.n_tokens, design.width)
        self.slopes = nnx.Param(drawn(rngs.params(), shape, 1.0))
        self.biases = nnx.Param(on_device(np.zeros(shape)))
        self.blocks = _blocks(design, n_blocks, rngs)
        self.norm = _norm(design.width, rngs)
        self.detokenizer = Detokenizer(layout, design.width, rngs=rngs)

    def __call__(self, z: Float[Array, "rows width"]) -> Reconstruction:
        """Guess the row that each encoding came from."""
        tokens = z[:, None] * self.slopes[...] + self.biases[...]
        for block in self.blocks:
            tokens = block(tokens, tokens.shape[1])
        return self.detokenizer(self.norm(tokens))


def _blocks(design: BlockSettings, count: int, rngs: nnx.Rngs) -> nnx.List[Block]:
    return nnx.List([Block(design, first=index == 0, rngs=rngs) for index in range(count)])


def _norm(width: int, rngs: nnx.Rngs) -> nnx.LayerNorm:
    return nnx.LayerNorm(width, epsilon=1e-5, scale_init=filled(1), bias_init=filled(0), rngs=rngs)
